"""Depth against dose, read from a calibration's straight lines."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.models.ablation.curve import tabulate
from trocar.models.ablation.depth_model import DepthModel
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.margin import RISK, guarded_mm

GUARDED_SDS = float(ndtri(1 - RISK))
_FAR = 1e4


class Response(NamedTuple):
    """Past the calibration's longest cut it goes on at its mean rate."""

    dose_s_mm2: Floats
    depth_mm: Floats
    deepest_mm: float
    """Where the calibration ends."""
    doubt: float
    """The SD of the log of a new specimen's rate, which gives a typical line its guarded depth."""

    @classmethod
    def of(cls, model: DepthModel, setting: Setting, radius_mm: float) -> "Response":
        """A setting that the calibration does not cover is an InputError."""
        setting = line_setting(model, setting)
        if isinstance(curve := tabulate(model, setting), str):
            raise InputError(curve, "Change the setting, or calibrate for it")
        length_mm, depth_mm = max(setting.length_mm or 0.0, 1e-6), curve.band.depth_mm
        # The dose in the middle of a line, for each second. That of a fixed spot is its limit.
        middle = (
            math.erf(length_mm / radius_mm / math.sqrt(2)) * math.sqrt(2 / math.pi) / radius_mm / length_mm
        )
        typical = min(int(np.searchsorted(depth_mm, model.typical_mm)), len(depth_mm) - 1)
        doubt = math.log(guarded_mm(model, curve.band)[typical] / depth_mm[typical]) / GUARDED_SDS
        dose_s_mm2, far_mm = (
            np.append(part, _FAR * part[-1]) for part in (middle * curve.beam_on_s, depth_mm)
        )
        return cls(dose_s_mm2, far_mm, float(depth_mm[-1]), doubt)

    def deepening_mm(self, depth_mm: Floats, dose_s_mm2: Floats) -> Floats:
        """A place goes on from the dose that this setting needs to reach its depth."""
        after_mm = np.interp(self._dose_for(depth_mm) + dose_s_mm2, self.dose_s_mm2, self.depth_mm)
        return np.asarray(np.maximum(after_mm - depth_mm, 0.0))

    def dose_to_deepen(self, depth_mm: Floats, by_mm: Floats) -> Floats:
        return self._dose_for(depth_mm + by_mm) - self._dose_for(depth_mm)

    def _dose_for(self, depth_mm: Floats) -> Floats:
        return np.interp(depth_mm, self.depth_mm, self.dose_s_mm2)


def line_setting(model: DepthModel, setting: Setting) -> Setting:
    """The calibrated line that stands for an area: of middling length and scan time, unless stated."""
    numbers = model.coverage.numbers
    if "length_mm" not in numbers:
        cause = "the calibration does not record how long its lines were, so their dose is unknown"
        raise InputError(cause, "Fit it again with a column length_mm, or with --set length_mm=...")
    spans = {name: numbers[name] for name in ("length_mm", "scan_time_ms") if name in numbers}
    middling = {name: math.sqrt(span.low * span.high) for name, span in spans.items()}
    return model.complete(Setting(**(middling | setting.stated())))
