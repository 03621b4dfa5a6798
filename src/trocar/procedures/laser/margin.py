"""The guarded depth, to which the safety threshold applies."""

import numpy as np
from scipy.special import exprel, stdtridf, stdtrit

from trocar.core.arrays import Floats
from trocar.procedures.laser.depth_model import Band, DepthModel

RISK = 0.001
"""The share of cuts in the calibrated tissue that may be deeper than their guarded depth."""
_UNEVENNESS = 1.05
"""A line's deepest place over the one place that a section or a probe sees, which no calibration shows."""
_EFFECTIVE_SHARE, _FEW = 5 / 9, 4.0
"""Scatter that grows with depth is learned mostly from the deep cuts. This is Kish's effective sample size
for evenly spread depths. With few degrees of freedom the fit's own priors already widen the interval."""
_NO_OVERFLOW = 50.0


def guarded_mm(model: DepthModel, band: Band, measured_mm: float = 0.0) -> Floats:
    """What all but `RISK` of cuts stay under, all along their line, for a band that rises with beam time.

    It is Student's t, with the calibration's degrees of freedom. `measured_mm` of the cut has been seen.
    """
    quantile, relative = model.form.scatter.quantile, model.relative_scatter
    freedom = stdtridf(0.975, quantile)
    sds = stdtrit(max(_EFFECTIVE_SHARE * freedom, min(freedom, _FEW)), 1 - RISK)
    depth_mm, _, high_mm = band
    # A table may not show that scatter grows with depth, so it is taken to.
    sd_mm = np.maximum((high_mm - depth_mm) / quantile, relative * (depth_mm - measured_mm))
    # Rates are log-normal, so the upper tail is longer than a normal one with the same SD.
    tail = sds * np.minimum(sd_mm / np.maximum(depth_mm, 1e-9), relative)
    bound_mm = _UNEVENNESS * (depth_mm + sds * sd_mm * exprel(np.minimum(tail, _NO_OVERFLOW)))
    # Tissue never heals, so what bounds a longer cut bounds a shorter one.
    return np.asarray(np.minimum.accumulate(bound_mm[::-1])[::-1])
