"""How late an arm follows positions, from one small rise while it hovers."""

import numpy as np

MOST_LAG_S = 0.12
_RISE_MM, _RISE_S, _HELD_S, _RESTING_S = 1.0, 0.1, 0.4, 0.04
_ONSET_SHARE = 0.1


class LagMeter:
    """The area between the commanded and the measured rise, over its height, is any linear arm's mean lag."""

    def __init__(self, tick_s: float, *, needed: bool) -> None:
        self._tick_s, self.is_measured = tick_s, not needed
        self.lag_s = 0.0
        """From a command until the motion is measured."""
        self.onset_s = 0.0
        """Until the motion begins. No lead makes up for this part, so it bounds a loop's bandwidth."""
        self.rise_mm = 0.0
        """To be added to the command."""
        self._heights_mm: list[tuple[float, float]] = []

    @property
    def has_begun(self) -> bool:
        return bool(self._heights_mm)

    def update(self, set_mm: float, measured_mm: float) -> None:
        """Call on each tick until it is measured."""
        time_s = len(self._heights_mm) * self._tick_s
        share = min(max(min(time_s, _HELD_S + _RISE_S - time_s) / _RISE_S, 0.0), 1.0)
        self.rise_mm = _RISE_MM * share * share * (3 - 2 * share)
        self._heights_mm.append((set_mm + self.rise_mm, measured_mm))
        if time_s >= _HELD_S + _RISE_S:
            self._measure()

    def interrupt(self) -> None:
        self._heights_mm.clear()
        self.rise_mm = 0.0

    def _measure(self) -> None:
        heights_mm = np.array(self._heights_mm[: round(_HELD_S / self._tick_s)])
        heights_mm -= heights_mm[0]
        risen_mm = heights_mm[-round(_RESTING_S / self._tick_s) :].mean(axis=0)
        self.lag_s = self.onset_s = _HELD_S
        if risen_mm[1] > risen_mm[0] / 2 > 0:
            shares = heights_mm / risen_mm  # Friction may keep an arm a little short.
            self.lag_s = max(float((shares[:, 0] - shares[:, 1]).sum()) * self._tick_s, 0.0)
            asked, seen = (shares > _ONSET_SHARE).argmax(axis=0).tolist()
            self.onset_s = min(max(seen - asked, 0) * self._tick_s, self.lag_s)
        self.is_measured = True
        self.interrupt()
