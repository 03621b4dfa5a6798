"""Fitting a depth model to measured cuts, and adding cuts to one."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trocar.core.calibration import Source
from trocar.core.errors import InputError, blamed_on
from trocar.formats.tables import TableLike, table_file
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cross_validation import held_out_scores
from trocar.models.ablation.cut_tables import read_cuts, reading_notes, table_and_setting
from trocar.models.ablation.cuts import Cuts
from trocar.models.ablation.depth_model import DEFAULT_MODEL, form_named
from trocar.models.ablation.fitted import FittedModel
from trocar.models.ablation.forms.monotone import Monotone

FEWEST_CUTS = 4
MOST_CUTS = 100_000
MOST_LABELS = 24


def fit(
    data: Cuts | TableLike, model: str = DEFAULT_MODEL, sources: Sequence[Source] = (), **setting: Any
) -> FittedModel:
    """Fit `monotone`, `linear` or `gmr` to a table of cuts, and score it on rows held out in turn.

    Keywords state settings that have no column, as in `fit(frame, power_w=3)`.
    """
    if isinstance(data, Cuts) and not setting:
        return _fit(data, model, sources)
    return _from_table(data, setting, model, sources, onto=None)


def update(
    model: FittedModel, data: Cuts | TableLike, sources: Sequence[Source] = (), **setting: Any
) -> FittedModel:
    """Learn from newly measured cuts, even a single one. The valid range grows to take them in."""
    if isinstance(data, Cuts) and not setting:
        return _fit(_joined(model, data), model.name, [*model.sources, *sources])
    return _from_table(data, setting, model.name, sources, onto=model)


def _from_table(
    data: Any, setting: Mapping[str, Any], model: str, sources: Sequence[Source], onto: FittedModel | None
) -> FittedModel:
    table, stated = table_and_setting(data.columns() if isinstance(data, Cuts) else data, setting)
    assumed = onto.coverage.sole_values() if onto else {}
    cuts, places = read_cuts(table, assumed | stated)
    if isinstance(data, str | os.PathLike):
        source = Source.from_file(table_file(data), len(cuts))
    else:
        digest = hashlib.sha256(repr(cuts.columns()).encode()).hexdigest()
        source = Source(name=table.path.name, rows=len(cuts), sha256=digest)
    notes = reading_notes(table, {name: value for name, value in assumed.items() if name not in stated})
    if len(cuts) < len(table):
        notes.append(f"Rows left out for having no depth or no exposure: {len(table) - len(cuts)}.")
    with blamed_on(table.path):
        if onto is None:
            _require_enough(cuts, table.place(len(table) - 1) if len(table) else "")
            fitted = fit(cuts, model, sources or [source])
        elif not len(cuts) or source.sha256 in {old.sha256 for old in onto.sources}:
            raise InputError("the calibration would learn nothing new", "Give new cuts, with depths")
        else:
            fitted = update(onto, cuts, sources or [source])
            places = ["an earlier cut"] * len(onto.cuts or ()) + places
    if isinstance(fitted.form, Monotone) and fitted.form.set_aside:
        odd = ", ".join(places[row] for row in fitted.form.set_aside)
        notes.append(f"Set aside as too far from all other cuts; check for a slip: {odd}.")
    return replace(fitted, notes=notes)


def _fit(cuts: Cuts, model: str, sources: Sequence[Source]) -> FittedModel:
    if not np.isfinite([cuts.depth_mm, cuts.shots.exposure_s]).all() or (cuts.depth_mm < 0).any():
        raise InputError("a depth or exposure is negative or missing", "Leave that cut out")
    cuts = cuts[cuts.shots.beam_on_s > 0]
    _require_enough(cuts)
    if cuts.count.sum() > MOST_CUTS:
        raise InputError(f"there are more than {MOST_CUTS} cuts", "Fit a sample of them")
    coverage = Coverage.of(cuts)
    if any(len(known) > MOST_LABELS for known in coverage.labels.values()):
        raise InputError(f"there are more than {MOST_LABELS} tissues or lasers", "Split the table")
    form = form_named(model).fit(cuts, coverage)
    return FittedModel(form, coverage, cuts, held_out_scores(cuts, model), sources)


def _joined(model: FittedModel, cuts: Cuts) -> Cuts:
    if model.cuts is None:
        remedy = "Fit your own cuts with 'trocar laser fit'"
        raise InputError("this calibration holds no cuts to add to", remedy)
    old = model.cuts.columns()
    new = {name: [value] * len(cuts) for name, value in model.coverage.sole_values().items()} | cuts.columns()
    for columns in (old, new):
        if "mode" in columns and "rp" not in columns["mode"] and "pulse_s" in old | new:
            columns["pulse_s"] = [0.0] * len(columns["mode"])
    if unmatched := sorted(old.keys() ^ new.keys()):
        cause = f"only one of the calibration and the new cuts records {unmatched[0]}"
        raise InputError(cause, "Give both the same settings")
    return Cuts.of(**{name: [*old[name], *new[name]] for name in old})


def _require_enough(cuts: Cuts, last_row: str = "") -> None:
    if (count := int(cuts.count.sum())) < FEWEST_CUTS:
        cause = f"too few cuts: there are {count} with a depth and an exposure, and {FEWEST_CUTS} are needed"
    elif len(cuts) < 2:
        cause = "too few rows: one mean cannot be checked against another"
    elif not cuts.depth_mm.any():
        cause = "every depth is zero"
    else:
        return
    raise InputError(cause, "Add cuts, at several exposures", place=last_row)
