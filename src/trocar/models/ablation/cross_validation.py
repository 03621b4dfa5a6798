"""A model's error on cuts that it has not seen."""

from typing import Any

import numpy as np

from trocar.estimation.scores import rms
from trocar.models.ablation.cuts import Cuts
from trocar.models.ablation.depth_model import DEFAULT_MODEL, Band, fit_unscored

_FOLDS, _FOLDS_WHEN_MANY = 12, 3
_MANY_ROWS = 1000


def held_out_band(cuts: Cuts, model: str = DEFAULT_MODEL) -> Band:
    """Each row's depth from a model fitted without it, even if it lies outside the other rows."""
    folds = np.random.default_rng(0).permutation(len(cuts)) % _fold_count(cuts)
    found = np.empty((3, len(cuts)))
    for fold in range(folds.max() + 1):
        left_out = folds == fold
        found[:, left_out] = fit_unscored(cuts[~left_out], model).band(cuts.shots[left_out])
    return Band(*found)


def held_out_scores(cuts: Cuts, model: str) -> dict[str, Any]:
    singles_mm, band = cuts.singles().depth_mm, held_out_band(cuts, model)
    _, low_mm, high_mm = np.repeat(band, cuts.count.astype(np.int64), axis=1)
    return {
        "method": "leave one row out" if len(cuts) <= _FOLDS else f"{_fold_count(cuts)}-fold, by row",
        "rmse_mm": rms(band.depth_mm - cuts.depth_mm),
        "coverage95": float(np.mean((low_mm <= singles_mm) & (singles_mm <= high_mm))),
    }


def _fold_count(cuts: Cuts) -> int:
    return _FOLDS if len(cuts) <= _MANY_ROWS else _FOLDS_WHEN_MANY
