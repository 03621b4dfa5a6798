"""Calibrations from the figures of Fichera et al., Int J Med Robot 12:53-61 (2016), doi:10.1002/rcs.1656.

They hold for that paper's laser alone, so each names it, and a guide refuses any other.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from trocar.core.calibration import Calibration, Source
from trocar.core.files import PathLike
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import Cuts
from trocar.models.ablation.fitted import FittedModel
from trocar.models.ablation.fitting import fit
from trocar.models.ablation.forms.published import LeastSquares
from trocar.models.ablation.forms.scatter import Scatter, quantile95

LASER = "zeiss opmilas co2 25"
LINE_MM = 4.6


def table1() -> Cuts:
    """Fixed spots in agar at 6, 10 and 15 J: continuous, then pulsed."""
    return Cuts.of(
        depth_mm=[1.619, 2.215, 3.075, 1.410, 1.869, 2.241],
        sd_mm=[0.266, 0.267, 0.254, 0.162, 0.206, 0.356],
        count=10,
        exposure_s=[3, 5, 7.5, 6, 10, 15],
        mode=np.repeat(["cw", "rp"], 3),
        pulse_s=0.5,
        power_w=2,
        scan_time_ms=0,
        length_mm=0,
        tissue="agar",
        laser=LASER,
    )


def table2() -> Cuts:
    """Scanned lines in agar."""
    return Cuts.of(
        depth_mm=[0.50, 0.63, 0.86, 0.52, 0.77, 0.75, 0.65, 0.69, 0.78, 0.59, 0.72, 1.04],
        sd_mm=[0.064, 0.037, 0.073, 0.028, 0.056, 0.041, 0.030, 0.045, 0.065, 0.066, 0.081, 0.072],
        count=[9] * 9 + [8, 9, 9],
        exposure_s=np.repeat([3, 4, 5, 6], 3),
        scan_time_ms=np.tile([30, 50, 100], 4),
        mode="cw",
        power_w=3,
        length_mm=LINE_MM,
        tissue="agar",
        laser=LASER,
    )


def _chicken() -> FittedModel:
    """The paper gives the slope and errors of its 54 cuts, but no intercept: we take that as zero."""
    rate_mm_s, exposures_s = 0.28, np.array([0.5, 5.0])
    sd_mm = ((28 * 0.14**2 + 26 * 0.10**2) / 52) ** 0.5
    setting = {"power_w": 3, "scan_time_ms": 100, "length_mm": LINE_MM}
    ends = Cuts.of(
        rate_mm_s * exposures_s, exposures_s, **setting, mode="cw", tissue="chicken muscle", laser=LASER
    )
    training = np.column_stack([np.ones(28), np.linspace(0.5, 5.0, 28)])
    form = LeastSquares(
        coefficients=[0.0, rate_mm_s],
        covariance=(sd_mm**2 * np.linalg.inv(training.T @ training)).tolist(),
        scatter=Scatter(fixed_mm=sd_mm, quantile=quantile95(52)),
    )
    held_out = {"method": "as published, on 26 validation cuts", "rmse_mm": 0.10}
    return FittedModel(
        form, Coverage.of(ends), None, held_out, [Source(name="Fichera 2016, Figure 10", rows=54)]
    )


BUILTIN: dict[str, Callable[[], FittedModel]] = {
    "fichera-agar-spot": lambda: fit(table1(), sources=[Source(name="Fichera 2016, Table 1", rows=6)]),
    "fichera-agar-scan": lambda: fit(table2(), sources=[Source(name="Fichera 2016, Table 2", rows=12)]),
    "fichera-chicken": _chicken,
}


def load(name_or_path: PathLike) -> FittedModel:
    """A calibration file, or a built-in calibration by its name."""
    name = str(name_or_path)
    if name in BUILTIN and not Path(name).is_file():
        return BUILTIN[name]()
    return FittedModel.from_calibration(Calibration.load(name, "laser"), name)
