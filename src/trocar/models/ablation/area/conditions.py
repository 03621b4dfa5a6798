"""Which ways of delivering a dose have a known rate, from the calibration or from a measured crater."""

import math
from collections.abc import Callable, Sequence

from trocar.models.ablation.area.beam import Beam, Sweep
from trocar.models.ablation.coverage import Coverage

_SPEED, _INCIDENCE_DEG, _DEFOCUS_MM, _WIDENING, _DEPTH = 1.5, 15.0, 3.0, 1.15, 1.15
"""How far a condition may stray from one that is covered, as a factor where it has no unit. All are ours."""
_SLOWEST_MM_S = 0.1
_WORTH_SAYING = 0.01
_AREAS = "an area of many passes"
_WORDS: Sequence[Callable[[float], str]] = (
    lambda log_speed: f"a beam that moves at {math.exp(log_speed):.0f} mm/s",
    lambda angle_rad: f"a beam {math.degrees(angle_rad):.0f}° from square to the tissue",
    lambda mm: f"tissue {abs(mm):.0f} mm {'beyond' if mm > 0 else 'short of'} the focus",
    lambda _: "a crater deeper than any calibration cut",
)


class _Condition:
    """The range of one that is covered, and its sums over the beam time since the last measurement."""

    def __init__(self, low: float, high: float, tolerance: float) -> None:
        self._low, self._high, self._tolerance = low, high, tolerance
        self.forget()

    def covers(self, value: float) -> bool:
        return self._low - self._tolerance <= value <= self._high + self._tolerance

    def note(self, value: float, seconds: float) -> None:
        self._seconds += seconds
        self._sum += seconds * value
        self._squares += seconds * value**2
        if not self.covers(value):
            self._outside_s += seconds
            self._outside_sum += seconds * value

    def uncovered(self, coming: float | None) -> float | None:
        """A typical value of those that were not covered, or else the coming one if that is not."""
        if self._outside_s > _WORTH_SAYING * self._seconds:
            return self._outside_sum / self._outside_s
        return None if coming is None or self.covers(coming) else coming

    def cover(self, *, as_well: bool) -> None:
        mean = self._sum / self._seconds
        reach = 2 * math.sqrt(max(self._squares / self._seconds - mean**2, 0.0))
        self._low = min(self._low if as_well else math.inf, mean - reach)
        self._high = max(self._high if as_well else -math.inf, mean + reach)

    def forget(self) -> None:
        self._seconds = self._sum = self._squares = self._outside_s = self._outside_sum = 0.0


class Conditions:
    """`depth_share` is the depth under the beam, over that at which the calibration ends."""

    def __init__(self, coverage: Coverage, beam: Beam) -> None:
        slowest, fastest = math.inf, -math.inf
        length, scan = (coverage.numbers.get(name) for name in ("length_mm", "scan_time_ms"))
        if length and scan:
            slowest = _log_speed(2e3 * length.low / scan.high if scan.high else 0.0)
            fastest = _log_speed(2e3 * length.high / scan.low if scan.low else 0.0)
        widened_mm = beam.radius_mm * math.sqrt(_WIDENING**2 - 1) / max(beam.spread_rad, 1e-9)
        self._all = (
            _Condition(slowest, fastest, math.log(_SPEED)),
            _Condition(0.0, 0.0, math.radians(_INCIDENCE_DEG)),
            _Condition(0.0, 0.0, min(_DEFOCUS_MM, widened_mm)),
            _Condition(0.0, 0.0, math.log(_DEPTH)),
        )
        self._measured = self._dosed = self._dosed_area = False

    def covers(self, sweep: Sweep, depth_share: float) -> bool:
        return (self._measured or sweep.is_line) and all(
            map(_Condition.covers, self._all, _values(sweep, depth_share))
        )

    def note(self, sweep: Sweep, depth_share: float, seconds: float) -> None:
        self._dosed, self._dosed_area = True, self._dosed_area or not sweep.is_line
        for condition, value in zip(self._all, _values(sweep, depth_share), strict=True):
            condition.note(value, seconds)

    def measured(self) -> None:
        """The dose since the last measurement has shown its rate, so its usual conditions are covered.

        The calibration's are covered no longer, since the rate may have been learned far from them.
        """
        if self._dosed:
            for condition in self._all:
                condition.cover(as_well=self._measured)
                condition.forget()
            self._measured, self._dosed = True, False

    def reasons(self, coming: Sweep | None = None, depth_share: float = 0.0) -> list[str]:
        """What is not covered about the dose since the last measurement, or about one that is to come."""
        values = _values(coming, depth_share) if coming else [None] * len(self._all)
        found = map(_Condition.uncovered, self._all, values)
        said = [words(value) for words, value in zip(_WORDS, found, strict=True) if value is not None]
        is_area = self._dosed_area or (coming and not coming.is_line)
        return [_AREAS, *said] if is_area and not self._measured else said


def _log_speed(speed_mm_s: float) -> float:
    return math.log(max(speed_mm_s, _SLOWEST_MM_S))


def _values(sweep: Sweep, depth_share: float) -> Sequence[float]:
    return (
        _log_speed(sweep.speed_mm_s),
        sweep.incidence_rad,
        sweep.defocus_mm,
        math.log(max(depth_share, 1.0)),
    )
