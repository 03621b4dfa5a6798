"""Which ways of delivering a dose have a known rate, from the calibration or from a measured crater."""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.ablation.area.beam import Sweep
from trocar.models.ablation.coverage import Coverage

_TOLERANCES = np.array([math.log(1.5), math.radians(15), math.log(1.15), math.log(1.15)])
"""Of log speed, incidence, log radius and log depth. They are ours."""
_SLOWEST_MM_S = 0.1
_WORTH_SAYING = 0.01
_AREAS = "the calibration is of single lines, and no area has been measured"


class Conditions:
    def __init__(self, coverage: Coverage, radius_mm: float) -> None:
        self._low = np.array([math.inf, 0.0, math.log(radius_mm), -math.inf])
        self._high = np.array([-math.inf, 0.0, math.log(radius_mm), 0.0])
        length, scan = (coverage.numbers.get(name) for name in ("length_mm", "scan_time_ms"))
        if length and scan and scan.high:
            self._low[0] = math.log(max(2e3 * length.low / scan.high, _SLOWEST_MM_S))
            self._high[0] = math.log(max(2e3 * length.high / scan.low, _SLOWEST_MM_S))
        self._areas = False
        self._forget()

    def covers(self, sweep: Sweep, depth_share: float) -> bool:
        """`depth_share` is the depth under the beam, over that at which the calibration ends."""
        return self._areas and not self._outside(_values(sweep, depth_share)).any()

    def note(self, sweep: Sweep, depth_share: float, seconds: float) -> None:
        values = _values(sweep, depth_share)
        outside = self._outside(values)
        self._seconds += seconds
        self._sums += seconds * np.array([values, values**2, outside, outside * values])

    def change_setting(self) -> None:
        """What was measured at one setting does not cover the next."""
        self._areas = False

    def measured(self) -> None:
        """The dose since the last measurement has shown its rate, so its usual conditions are covered."""
        if self._seconds:
            mean, square = self._sums[:2] / self._seconds
            reach = 2 * np.sqrt(np.maximum(square - mean**2, 0.0))
            self._low, self._high = np.minimum(self._low, mean - reach), np.maximum(self._high, mean + reach)
            self._areas = True
        self._forget()

    @property
    def reasons(self) -> list[str]:
        """What is not covered about the dose since the last measurement."""
        outside_s, sums = self._sums[2:]
        speed, incidence, radius, _ = sums / np.maximum(outside_s, 1e-12)
        words = (
            f"the beam moves at about {math.exp(speed):.3g} mm/s",
            f"the beam meets the tissue {math.degrees(incidence):.0f}° from square",
            f"at this distance the beam is {2 * math.exp(radius):.2g} mm wide",
            "the crater is deeper than any calibration cut",
        )
        said = [
            word
            for word, time_s in zip(words, outside_s, strict=True)
            if time_s > _WORTH_SAYING * self._seconds
        ]
        return said if self._areas else [_AREAS, *said]

    def _outside(self, values: Floats) -> Floats:
        return np.asarray(
            (values < self._low - _TOLERANCES) | (values > self._high + _TOLERANCES), dtype=float
        )

    def _forget(self) -> None:
        self._seconds, self._sums = 0.0, np.zeros((4, len(_TOLERANCES)))


def _values(sweep: Sweep, depth_share: float) -> Floats:
    speed, radius = math.log(max(sweep.speed_mm_s, _SLOWEST_MM_S)), math.log(sweep.radius_mm)
    return np.array([speed, sweep.incidence_rad, radius, math.log(max(depth_share, 1.0))])
