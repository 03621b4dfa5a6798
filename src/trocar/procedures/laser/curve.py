"""A model's depth against beam time at one setting, as a table that is quick to read both ways."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.procedures.laser.cuts import Shots
from trocar.procedures.laser.depth_model import Band, DepthModel
from trocar.procedures.laser.dose import Setting, beam_on_s

POINTS = 257
_TILT_MM = np.linspace(0.0, 1e-7, POINTS)


class Curve(NamedTuple):
    beam_on_s: Floats
    """From zero to the longest that the calibration covers, evenly spaced in its square root."""
    band: Band
    """Each part starts at zero and strictly rises."""

    @property
    def longest_s(self) -> float:
        return float(self.beam_on_s[-1])

    def scaled(self, rate: float) -> "Curve":
        return Curve(self.beam_on_s, Band(*(rate * part for part in self.band)))

    def time_to(self, depth_mm: float, part: Floats) -> float:
        """The beam time at which a part of the band reaches a depth; infinite if that is past the table."""
        return float(np.interp(depth_mm, part, self.beam_on_s, right=np.inf))


def tabulate(model: DepthModel, setting: Setting) -> Curve | str:
    """The curve, or why the calibration does not cover the setting."""
    setting = model.complete(setting)
    if reason := model.coverage.objections(model.shots(0.0, setting)).get(0):
        return reason
    coverage = model.coverage
    longest_s = min(coverage.longest_beam_on_s, beam_on_s(coverage.longest_exposure_s, *setting.pulses))
    curve = _tabulate_to(longest_s, model, setting)
    deepest_s = curve.time_to(coverage.deepest_mm, curve.band.depth_mm)
    return _tabulate_to(deepest_s, model, setting) if deepest_s < longest_s else curve


def rising(band: Band) -> Band:
    """The nearest band that a real cut could follow: no depth before any exposure, and no healing after."""
    parts = np.maximum(band, 0.0)
    parts[:, 0] = 0.0
    return Band(*(np.maximum.accumulate(parts, axis=1) + _TILT_MM))


def _tabulate_to(longest_s: float, model: DepthModel, setting: Setting) -> Curve:
    times_s = longest_s * np.linspace(0.0, 1.0, POINTS) ** 2
    return Curve(times_s, rising(model.band(Shots.by_beam_time(times_s, setting))))
