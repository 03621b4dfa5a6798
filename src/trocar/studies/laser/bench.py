"""The paper's three experiments at the bench, cut on the phantom and analysed as the paper does."""

from typing import Any

import numpy as np
from scipy.stats import ttest_ind_from_stats

from trocar.core.arrays import Floats
from trocar.estimation.scores import rms
from trocar.models.ablation.builtin import LINE_MM, table1, table2
from trocar.models.ablation.cross_validation import held_out_band
from trocar.models.ablation.depth_model import MODELS, fit_unscored
from trocar.phantoms.laser.source import trial_cut
from trocar.procedures.laser import Cuts

Rows = list[dict[str, Any]]
TRAINING_CUTS = 28


def repeat_on_phantom(published: Cuts, random: np.random.Generator) -> Cuts:
    """As many cuts at each setting as the paper made, summarised as it does."""
    shots, depths_mm = published.shots, []
    for row, count in enumerate(published.count.astype(int)):
        names = {"power_w", "scan_time_ms", "length_mm", "pulse_s"} & shots.settings.keys()
        setting = {name: float(shots.settings[name][row]) for name in names}
        depths_mm.append([trial_cut(random, "agar", shots.exposure_s[row], **setting) for _ in range(count)])
    means_mm, sds_mm = np.array([(np.mean(row), np.std(row, ddof=1)) for row in depths_mm]).T
    return Cuts(shots, means_mm, sds_mm, published.count)


def delivery_mode(random: np.random.Generator) -> tuple[Rows, Rows]:
    """Each cell with its significance, and each mode's line in exposure."""
    published = table1()
    simulated = repeat_on_phantom(published, random)
    shots = published.shots
    cells = [
        {
            "energy_j": shots.beam_on_s[row] * shots.settings["power_w"][row],
            "mode": shots.settings["mode"][row].upper(),
            **_summary(simulated, published, row),
        }
        for row in range(len(published))
    ]
    for continuous in range(3):
        for name, cuts in (("p", simulated), ("paper_table_p", published)):
            pair = [
                (cuts.depth_mm[row], cuts.sd_mm[row], cuts.count[row]) for row in (continuous, continuous + 3)
            ]
            cells[continuous + 3][name] = ttest_ind_from_stats(*pair[0], *pair[1], equal_var=False).pvalue
    lines = []
    for data, cuts in (("simulated", simulated), ("paper", published)):
        for mode in ("cw", "rp"):
            own = cuts[shots.settings["mode"] == mode]
            model = fit_unscored(own, "linear")
            intercept_mm, rate_mm_s = model.form.model_dump()["coefficients"]
            line = {"intercept_mm": intercept_mm, "rate_mm_s": rate_mm_s}
            error = _nmse_percent(model.band(own.shots).depth_mm, own)
            lines.append({"data": data, "mode": mode.upper(), **line, "nmse_percent": error})
    return sorted(cells, key=lambda cell: cell["energy_j"]), lines


def scan_time(random: np.random.Generator) -> tuple[Rows, Rows]:
    """Each cell, and each model's error in fitting the cells and in predicting one left out."""
    published = table2()
    simulated = repeat_on_phantom(published, random)
    shots = published.shots
    cells = [
        {
            "exposure_s": shots.exposure_s[row],
            "scan_time_ms": shots.settings["scan_time_ms"][row],
            **_summary(simulated, published, row),
        }
        for row in range(len(published))
    ]
    fits = [
        {
            "data": data,
            "model": name,
            "nmse_percent": _nmse_percent(fit_unscored(cuts, name).band(shots).depth_mm, cuts),
            "leave_one_out_rmse_mm": rms(held_out_band(cuts, name).depth_mm - cuts.depth_mm),
        }
        for data, cuts in (("simulated", simulated), ("paper", published))
        for name in MODELS
    ]
    return cells, fits


def muscle_cuts(random: np.random.Generator) -> Cuts:
    """The paper's 54 cuts, at random exposures."""
    exposures_s = random.uniform(0.5, 5.0, 54)
    depths_mm = [trial_cut(random, "chicken muscle", time_s, LINE_MM) for time_s in exposures_s]
    return Cuts.of(depths_mm, exposures_s, power_w=3, scan_time_ms=100, length_mm=LINE_MM)


def muscle_fits(cuts: Cuts) -> Rows:
    is_training = np.arange(len(cuts)) < TRAINING_CUTS
    training, validation = cuts[is_training], cuts[~is_training]
    rows = []
    for name in MODELS:
        model = fit_unscored(training, name)
        fitted_mm, (depth_mm, low_mm, high_mm) = (
            model.band(training.shots).depth_mm,
            model.band(validation.shots),
        )
        rows.append(
            {
                "model": name,
                "rate_mm_s": np.polyfit(training.shots.exposure_s, fitted_mm, 1)[0],
                "training_rmse_mm": rms(fitted_mm - training.depth_mm),
                "validation_rmse_mm": rms(depth_mm - validation.depth_mm),
                "coverage95": np.mean((low_mm <= validation.depth_mm) & (validation.depth_mm <= high_mm)),
            }
        )
    published = {"rate_mm_s": 0.28, "training_rmse_mm": 0.14, "validation_rmse_mm": 0.10}
    return [*rows, {"model": "paper, on real muscle", **published}]


def _summary(simulated: Cuts, published: Cuts, row: int) -> dict[str, float]:
    mean_mm, sd_mm = simulated.depth_mm[row], simulated.sd_mm[row]
    paper = {"paper_mean_mm": published.depth_mm[row], "paper_sd_mm": published.sd_mm[row]}
    return {"mean_mm": mean_mm, "sd_mm": sd_mm, "cv_percent": 100 * sd_mm / mean_mm, **paper}


def _nmse_percent(depth_mm: Floats, cuts: Cuts) -> float:
    return 100 * (rms(depth_mm - cuts.depth_mm) / rms(cuts.depth_mm)) ** 2
