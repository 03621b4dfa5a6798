"""`trocar study vein-tissues`: which of the fifteen tissue properties matter most."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import qmc

from trocar.core.arrays import Floats
from trocar.formats.report import Plot, Report
from trocar.phantoms.vein.bench import Setup
from trocar.phantoms.vein.tissues import MODELS, Tissue
from trocar.studies.runner import run_trials
from trocar.studies.vein import tallies
from trocar.studies.vein.trials import ACCESS_ONLY, Patient, cannulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DIAMETERS_MM, _MOST_MOBILITY_MM = (0.7, 2.5), 3.0
_BLIND_REPEATS = 3
_NOTES = (
    "Properties vary independently, on a Latin hypercube over the sixteen models' ranges. The guide seldom "
    f"fails within those, so here diameters are {_DIAMETERS_MM[0]} to {_DIAMETERS_MM[1]} mm, and mobility "
    f"reaches {_MOST_MOBILITY_MM:g} mm.",
    "An effect is the change in first-stick success from a property's least to its greatest value, by linear "
    "regression on all fifteen, with White's 95% margin. Of fifteen, one may pass its margin by chance.",
)


def run(seed: int, trials: int = 128) -> Report:
    low, high = Tissue(*np.min(MODELS, axis=0)), Tissue(*np.max(MODELS, axis=0))
    low = low._replace(diameter_mm=_DIAMETERS_MM[0])
    high = high._replace(diameter_mm=_DIAMETERS_MM[1], mobility_mm=_MOST_MOBILITY_MM)
    shares = qmc.LatinHypercube(len(low), seed=seed).random(trials)
    tissues = [Tissue(*row) for row in qmc.scale(shares, low, high).tolist()]
    successes = np.array(run_trials(_succeed, tissues, seed))
    (effects, margins), (blind, blind_margins) = (_effects(shares, each) for each in successes.T)
    order = np.argsort(-np.abs(effects))
    rows = [
        {
            "property": Tissue._fields[index],
            "range": [low[index], high[index]],
            "effect": effects[index],
            "margin95": margins[index],
            "effect_without_imaging": blind[index],
            "its_margin95": blind_margins[index],
        }
        for index in order
    ]

    def draw(figure: "Figure") -> None:
        axes, places = figure.add_subplot(xlabel="change in first-stick success"), np.arange(len(order))
        axes.barh(places - 0.2, effects[order], 0.4, xerr=margins[order], label="trocar")
        axes.barh(places + 0.2, blind[order], 0.4, xerr=blind_margins[order], label="no imaging")
        axes.set_yticks(places, [Tissue._fields[index] for index in order])
        axes.invert_yaxis()
        axes.legend()

    figures = {
        **tallies.ORDINARY,
        "trials": trials,
        **tallies.share("first_stick_success", successes[:, 0].astype(bool).tolist()),
        "matters_most": rows[0]["property"],
    }
    plots = [Plot("From each property's least to its greatest value", draw)]
    return Report("Tissue properties", "simulated", figures, {"effects": rows}, _NOTES, plots)


def _succeed(tissue: Tissue, seed: int) -> tuple[float, float]:
    setup = Setup(tissue, ACCESS_ONLY)
    blind = [cannulate(Patient(setup, "no imaging", False), seed + each) for each in range(_BLIND_REPEATS)]
    return cannulate(Patient(setup, retry=False), seed).first_stick, sum(
        each.first_stick for each in blind
    ) / len(blind)


def _effects(shares: Floats, successes: Floats) -> tuple[Floats, Floats]:
    design = np.c_[shares, np.ones(len(shares))]
    solver = np.linalg.pinv(design)
    slopes = solver @ successes
    inflation = len(design) / max(len(design) - design.shape[1], 1)
    variances = solver**2 @ (successes - design @ slopes) ** 2 * inflation
    return slopes[:-1], 1.96 * np.sqrt(variances[:-1])
