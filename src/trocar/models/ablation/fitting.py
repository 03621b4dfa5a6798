"""Fitting a depth model, with its error on cuts that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trocar.core.calibration import Source
from trocar.core.errors import InputError
from trocar.estimation.scores import rms
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import Cuts
from trocar.models.ablation.depth_model import DEFAULT_MODEL, Band, DepthModel, form_named

FEWEST_CUTS = 4
MOST_CUTS = 100_000
MOST_LABELS = 24
_FOLDS = 12
_FOLDS_WHEN_MANY = 3
_MANY_ROWS = 1000


def fit(cuts: Cuts, model: str = DEFAULT_MODEL, sources: Sequence[Source] = ()) -> DepthModel:
    """Fit one of `monotone`, `linear` and `gmr`, and score it on rows held out in turn."""
    if not np.isfinite([cuts.depth_mm, cuts.shots.exposure_s]).all() or (cuts.depth_mm < 0).any():
        raise InputError("a depth or exposure is negative or missing", "Leave that cut out")
    cuts = cuts[cuts.shots.beam_on_s > 0]
    if cause := shortfall(cuts):
        raise InputError(cause, "Add cuts, at several exposures")
    if cuts.count.sum() > MOST_CUTS:
        raise InputError(f"there are more than {MOST_CUTS} cuts", "Fit a sample of them")
    if any(len(known) > MOST_LABELS for known in Coverage.of(cuts).labels.values()):
        raise InputError(f"there are more than {MOST_LABELS} tissues or lasers", "Split the table")
    singles, band = cuts.singles(), held_out_band(cuts, model)
    rows = np.repeat(np.arange(len(cuts)), cuts.count.astype(np.int64))
    inside = (band.low95_mm[rows] <= singles.depth_mm) & (singles.depth_mm <= band.high95_mm[rows])
    held_out = {
        "method": "leave one row out" if len(cuts) <= _FOLDS else f"{_fold_count(cuts)}-fold, by row",
        "rmse_mm": rms(band.depth_mm - cuts.depth_mm),
        "coverage95": float(inside.mean()),
    }
    return replace(fit_unscored(cuts, model), held_out=held_out, sources=sources)


def update(model: DepthModel, cuts: Cuts, sources: Sequence[Source] = ()) -> DepthModel:
    """Learn from newly measured cuts, even a single one. The valid range grows to take them in."""
    if model.cuts is None:
        raise InputError(
            "this calibration holds no cuts to add to", "Fit your own cuts with 'trocar laser fit'"
        )
    old, new = model.cuts.columns(), cuts.columns()
    new = {name: [value] * len(cuts) for name, value in model.coverage.sole_values().items()} | new
    for columns in (old, new):
        if "mode" in columns and "rp" not in columns["mode"] and "pulse_s" in old | new:
            columns["pulse_s"] = [0.0] * len(columns["mode"])
    if unmatched := sorted(old.keys() ^ new.keys()):
        cause = f"only one of the calibration and the new cuts records {unmatched[0]}"
        raise InputError(cause, "Give both the same settings")
    joined = Cuts.of(**{name: [*old[name], *new[name]] for name in old})
    return fit(joined, model.name, [*model.sources, *sources])


def shortfall(cuts: Cuts) -> str | None:
    """Why these cuts are too few to fit, if they are."""
    count = int(cuts.count.sum())
    if count < FEWEST_CUTS:
        return f"too few cuts: there are {count} with a depth and an exposure, and {FEWEST_CUTS} are needed"
    if len(cuts) < 2:
        return "too few rows: one mean cannot be checked against another"
    return None if cuts.depth_mm.any() else "every depth is zero"


def fit_unscored(cuts: Cuts, model: str = DEFAULT_MODEL) -> DepthModel:
    coverage = Coverage.of(cuts)
    return DepthModel(form_named(model).fit(cuts, coverage), coverage, cuts)


def held_out_band(cuts: Cuts, model: str = DEFAULT_MODEL) -> Band:
    """Each row's depth from a model fitted without it, even if it lies outside the other rows."""
    folds = np.random.default_rng(0).permutation(len(cuts)) % _fold_count(cuts)
    found = np.empty((3, len(cuts)))
    for fold in range(folds.max() + 1):
        left_out = folds == fold
        found[:, left_out] = fit_unscored(cuts[~left_out], model).band(cuts.shots[left_out])
    return Band(*found)


def _fold_count(cuts: Cuts) -> int:
    return _FOLDS if len(cuts) <= _MANY_ROWS else _FOLDS_WHEN_MANY
