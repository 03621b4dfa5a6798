"""Which ways of delivering a dose have a known rate, from the calibration or from a measured crater."""

import math
from itertools import compress

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.ablation.area.beam import Beam, Sweep
from trocar.models.ablation.coverage import Coverage

_SPEED, _INCIDENCE_DEG, _DEFOCUS_MM, _WIDENING, _DEPTH = 1.5, 15.0, 3.0, 1.15, 1.15
"""How far a condition may stray from one that is covered, as a factor where it has no unit. All are ours."""
_SLOWEST_MM_S = 0.1
_WORTH_SAYING = 0.01
_AREAS = "an area of many passes"


class Conditions:
    def __init__(self, coverage: Coverage, beam: Beam) -> None:
        defocus_mm = min(
            _DEFOCUS_MM, beam.radius_mm * math.sqrt(_WIDENING**2 - 1) / max(beam.spread_rad, 1e-9)
        )
        self._tolerances = np.array(
            [math.log(_SPEED), math.radians(_INCIDENCE_DEG), defocus_mm, math.log(_DEPTH)]
        )
        self._low = np.array([math.inf, 0.0, 0.0, -math.inf])
        self._high = np.array([-math.inf, 0.0, 0.0, 0.0])
        length, scan = (coverage.numbers.get(name) for name in ("length_mm", "scan_time_ms"))
        if length and scan and scan.high:
            self._low[0] = math.log(max(2e3 * length.low / scan.high, _SLOWEST_MM_S))
            self._high[0] = math.log(max(2e3 * length.high / scan.low, _SLOWEST_MM_S))
        self._measured = False
        self._forget()

    def covers(self, sweep: Sweep, depth_share: float) -> bool:
        """`depth_share` is the depth under the beam, over that at which the calibration ends."""
        return (self._measured or sweep.is_line) and not self._outside(_values(sweep, depth_share)).any()

    def note(self, sweep: Sweep, depth_share: float, seconds: float) -> None:
        values = _values(sweep, depth_share)
        outside = self._outside(values)
        self._seconds += seconds
        self._area_s += 0.0 if sweep.is_line else seconds
        self._sums += seconds * np.array([values, values**2, outside, outside * values])

    def measured(self) -> None:
        """The dose since the last measurement has shown its rate, so its usual conditions are covered."""
        if self._seconds:
            mean, square = self._sums[:2] / self._seconds
            reach = 2 * np.sqrt(np.maximum(square - mean**2, 0.0))
            low, high = mean - reach, mean + reach
            # The rate is now that of these conditions, which may not be the calibration's.
            self._low = np.minimum(self._low, low) if self._measured else low
            self._high = np.maximum(self._high, high) if self._measured else high
            self._measured = True
        self._forget()

    def reasons(self, coming: Sweep | None = None, depth_share: float = 0.0) -> list[str]:
        """What is not covered about the dose since the last measurement, or about one that is to come."""
        outside_s, sums = self._sums[2:]
        outside, values = outside_s > _WORTH_SAYING * self._seconds, sums / np.maximum(outside_s, 1e-12)
        is_area = self._area_s > 0
        if coming:
            next_values = _values(coming, depth_share)
            values = np.where(outside, values, next_values)
            outside, is_area = outside | (self._outside(next_values) > 0), is_area or not coming.is_line
        speed, incidence_rad, defocus_mm, _ = values
        words = (
            f"a beam that moves at {math.exp(speed):.0f} mm/s",
            f"a beam {math.degrees(incidence_rad):.0f}° from square to the tissue",
            f"tissue {abs(defocus_mm):.0f} mm {'beyond' if defocus_mm > 0 else 'short of'} the focus",
            "a crater deeper than any calibration cut",
        )
        said = list(compress(words, outside))
        return [_AREAS, *said] if is_area and not self._measured else said

    def _outside(self, values: Floats) -> Floats:
        return np.asarray(
            (values < self._low - self._tolerances) | (values > self._high + self._tolerances), dtype=float
        )

    def _forget(self) -> None:
        self._seconds, self._area_s, self._sums = 0.0, 0.0, np.zeros((4, len(self._tolerances)))


def _values(sweep: Sweep, depth_share: float) -> Floats:
    speed = math.log(max(sweep.speed_mm_s, _SLOWEST_MM_S))
    return np.array([speed, sweep.incidence_rad, sweep.defocus_mm, math.log(max(depth_share, 1.0))])
