"""The work of `trocar laser fit`, `update` and `predict`: from files to files."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from trocar.core.calibration import Source
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike, refuse_overwriting
from trocar.formats.tables import Table, read_table, table_file, write_table
from trocar.models.ablation import fitting
from trocar.models.ablation.cut_tables import column_for, read_cuts, read_shots, unread_columns
from trocar.models.ablation.depth_model import DEFAULT_MODEL, Band, DepthModel, form_named
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.forms.monotone import Monotone

_DECIMALS = 6


class Fitted(NamedTuple):
    model: DepthModel
    notes: list[str]
    """What was left out or assumed."""


class Predicted(NamedTuple):
    band: Band
    reasons: list[str]
    """Why each row has no depth, or an empty string."""
    notes: list[str]


def fit_file(
    path: PathLike, model: str = DEFAULT_MODEL, setting: Setting | None = None, onto: DepthModel | None = None
) -> Fitted:
    """Fit a table of cuts, or add it to the model `onto`. `setting` stands in for missing columns."""
    form_named(model)
    table = read_table(path)
    stated = setting.stated() if setting else {}
    for name in stated:
        if column := column_for(table, name):
            raise InputError(f"{name} is stated, but so is column {column!r}", "Keep one of them", file=path)
    assumed = onto.coverage.sole_values() if onto else {}
    cuts, places = read_cuts(table, assumed | stated)
    sources = [Source.from_file(table_file(path), len(cuts))]
    last_row = table.place(len(table) - 1) if len(table) else ""
    if onto is None and (cause := fitting.shortfall(cuts)):
        raise InputError(cause, "Add rows after this one, at several exposures", file=path, place=last_row)
    if onto is not None and (not len(cuts) or sources[0].sha256 in {old.sha256 for old in onto.sources}):
        raise InputError("the calibration would learn nothing new", "Give new cuts, with depths", file=path)
    with blamed_on(path):
        fitted = fitting.fit(cuts, model, sources) if onto is None else fitting.update(onto, cuts, sources)

    notes = _reading_notes(table, {name: value for name, value in assumed.items() if name not in stated})
    if len(cuts) < len(table):
        notes.append(f"Rows left out for having no depth or no exposure: {len(table) - len(cuts)}.")
    places = ["an earlier cut"] * (len(onto.cuts or ()) if onto else 0) + places
    if isinstance(fitted.form, Monotone) and fitted.form.set_aside:
        odd = ", ".join(places[row] for row in fitted.form.set_aside)
        notes.append(f"Set aside as too far from all other cuts; check for a slip: {odd}.")
    return Fitted(fitted, notes)


def predict_file(model: DepthModel, path: PathLike, output: PathLike) -> Predicted:
    """Write the table with each row's depth and interval added, or the reason why it has none."""
    refuse_overwriting(output, table_file(path))
    table = read_table(path)
    assumed = model.coverage.sole_values()
    shots, gaps = read_shots(table, assumed)
    band, reasons = model.predict(shots)
    reasons = [gap or reason for gap, reason in zip(gaps, reasons, strict=True)]
    band = Band(*np.where([bool(gap) for gap in gaps], np.nan, band))
    added = {name: part.round(_DECIMALS) for name, part in band._asdict().items()} | {"reason": reasons}
    given = {}
    for name in table.names:
        kept = f"given_{name}" if name.casefold() in added else name
        decimal_comma = table.decimal_mark == "," and name in table.numeric_names
        given[kept] = table.numbers([name])[:, 0] if decimal_comma else table.text(name)
    write_table(output, given | added)
    notes = _reading_notes(table, assumed)
    if (row := next((row for row, reason in enumerate(reasons) if reason), None)) is not None:
        notes.append(f"The first row without a depth is {table.place(row)}: {reasons[row]}.")
    return Predicted(band, reasons, notes)


def _reading_notes(table: Table, assumed: Mapping[str, Any]) -> list[str]:
    notes = list(table.notes)
    if unread := unread_columns(table):
        notes.append(f"Columns that play no part in the depth: {', '.join(unread)}.")
    if taken := [
        f"{name}={value}" for name, value in assumed.items() if value and not column_for(table, name)
    ]:
        notes.append(f"Taken to be as in every calibration cut: {', '.join(taken)}.")
    return notes
