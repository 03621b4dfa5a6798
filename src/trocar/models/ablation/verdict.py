"""Whether a calibration is good enough to gauge a cut by."""

import numpy as np

from trocar.formats.report import Verdict, source_of
from trocar.models.ablation.depth_model import DepthModel

_ERROR_SHARE = 0.2
"""At the paper's 0.85 mm, this is half the error of its best user without a gauge."""
_GUARDED_OVER_DEPTH = 2.5
_TOLERANCE = (
    f"a held-out error within {_ERROR_SHARE:.0%} of a typical cut, and a guarded depth within "
    f"{_GUARDED_OVER_DEPTH:g} times that cut"
)


def verdict_on(model: DepthModel) -> Verdict:
    from trocar.models.ablation.margin import guarded_mm  # SciPy is slow to import; `predict` needs none.

    error_mm, typical_mm = model.held_out["rmse_mm"], model.typical_mm
    share = error_mm / typical_mm
    finding = f"On cuts left out of the fit the error is {error_mm:.2f} mm, {share:.0%} of a typical cut"
    good = share <= _ERROR_SHARE
    remedy = "Give a column to each setting and tissue that varied, check the depths, and add cuts"
    if good and model.cuts is not None:
        band = model.band(model.cuts.shots[np.abs(model.cuts.depth_mm - typical_mm).argsort()[:1]])
        depth_mm, needed_mm = band.depth_mm[0], guarded_mm(model, band)[0]
        good = needed_mm <= _GUARDED_OVER_DEPTH * depth_mm
        finding += f". Unmeasured, a cut of {depth_mm:.2f} mm needs a safety threshold of {needed_mm:.2f} mm"
        remedy = "Add cuts: 'trocar laser plan' says which would help most"
    return Verdict(
        bool(good),
        finding,
        remedy,
        _TOLERANCE,
        source_of(*(source.name for source in model.sources)),
    )
