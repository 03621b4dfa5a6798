"""Users' tables of cuts and of settings. Every refusal names the row."""

import difflib
import unicodedata
from collections.abc import Mapping
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError, unknown_name
from trocar.core.units import factor, unit_named
from trocar.core.validation import validated
from trocar.formats.tables import Table, as_table
from trocar.models.ablation.columns import NAMES, UNITS, column_for, unread_columns
from trocar.models.ablation.cuts import DEEPEST_MM, LABELS, NUMBERS, PULSE_NUMBERS, Cuts, Shots
from trocar.models.ablation.dose import MODES, Setting, label


class _Usual(NamedTuple):
    """Where the median of a column that states no unit can be, and the name to suggest otherwise."""

    least: float
    most: float
    otherwise: str


_OF_A_LINE = ("scan_time_ms", "length_mm")
_MISSPELT = 0.82
_USUAL = {
    "depth_mm": _Usual(least=0.005, most=DEEPEST_MM, otherwise="depth_m"),
    "exposure_s": _Usual(least=0.0, most=200.0, otherwise="exposure_ms"),
    "power_w": _Usual(least=0.0, most=500.0, otherwise="power_mw"),
}
_UNIT_GAP, _EXPOSURE_GAP = 100.0, 25.0
"""No real table jumps by such a factor between neighbouring values, and a change of unit mostly does."""


def table_and_setting(data: Any, setting: Mapping[str, Any]) -> tuple[Table, dict[str, Any]]:
    """The table, and the settings that are stated for all of its rows."""
    table, stated = as_table(data), validated(Setting, setting).stated()
    for name in stated:
        if column := column_for(table, name):
            cause = f"{name} is stated, but so is column {column!r}"
            raise InputError(cause, "Keep one of them", file=table.path)
    return table, stated


def reading_notes(table: Table, assumed: Mapping[str, Any]) -> list[str]:
    notes = list(table.notes)
    if unread := unread_columns(table):
        notes.append(f"Columns that play no part in the depth: {', '.join(unread)}.")
    taken = [f"{name}={value}" for name, value in assumed.items() if value and not column_for(table, name)]
    if taken:
        notes.append(f"Taken to be as in every calibration cut: {', '.join(taken)}.")
    return notes


def read_cuts(table: Table, stated: Mapping[str, Any] | None = None) -> tuple[Cuts, list[str]]:
    """The cuts that have a depth and an exposure, and each one's place in the file.

    `stated` gives settings that the table has no column for.
    """
    depth_mm = _required(table, "depth_mm")
    table = table.rows(~np.isnan(depth_mm))
    depth_mm = depth_mm[~np.isnan(depth_mm)]
    _refuse(table, depth_mm < 0, "the depth {:g} mm is negative", "Give depth below the surface", depth_mm)
    remedy = "Use one unit, and state it in the header, as in depth_um"
    _refuse(table, depth_mm > DEEPEST_MM, "mixed units: {:g} is too deep to be mm", remedy, depth_mm)

    _refuse_other_scale(table)
    settings = _settings(table, stated or {})
    for name, other in permutations([name for name in _OF_A_LINE if name in settings], 2):
        cause = f"{name} is missing, though {other} shows that this cut is a line"
        _refuse(table, np.isnan(settings[name]) & (settings[other] > 0), cause, "Fill it in")
    for name, column in settings.items():
        if name in LABELS:
            _refuse(table, column == "", f"the {name} is missing", "Fill it in")
        else:
            _check_amount(table, name, column, needed=name == "power_w")
            settings[name] = np.nan_to_num(column)
    exposure_s = _exposure_s(table, settings)
    _check_amount(table, "exposure_s", exposure_s, needed=False)
    _refuse(table, np.isnan(exposure_s), "the exposure is missing", "Fill it in")

    cuts = Cuts(Shots.of(exposure_s, **settings), depth_mm, *_summaries(table))
    if (pulse_s := cuts.shots.settings.get("pulse_s")) is not None and pulse_s.any():
        unknown = (cuts.shots.settings["mode"] == "rp") & (pulse_s == 0)
        _refuse(table, unknown, "this pulsed cut has no pulse length", "Fill it in")
    exposed = np.flatnonzero(exposure_s > 0)
    return cuts[exposed], [table.place(row) for row in exposed.tolist()]


def read_shots(table: Table, stated: Mapping[str, Any]) -> tuple[Shots, dict[int, str]]:
    """The shots that a table of settings asks about, and by row what any of them leaves out."""
    settings = _settings(table, stated)
    exposure_s = _exposure_s(table, {name: np.nan_to_num(column) for name, column in settings.items()})
    gaps = dict.fromkeys(np.flatnonzero(np.isnan(exposure_s)).tolist(), "exposure_s is missing")
    for name, column in settings.items():
        empty = column == "" if name in LABELS else np.isnan(column)
        if name in LABELS or name == "power_w":
            gaps |= dict.fromkeys(np.flatnonzero(empty).tolist(), f"{name} is missing")
        if name not in LABELS:
            settings[name] = np.where(empty, stated.get(name, 0.0) if name in PULSE_NUMBERS else 0.0, column)
    return Shots.of(np.nan_to_num(exposure_s), **settings), gaps


def _settings(table: Table, stated: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    _refuse_misspelt(table, stated)
    settings: dict[str, NDArray[Any]] = {}
    for name in (*NUMBERS, *LABELS):
        column = _labels(table, name) if name in LABELS else _numbers(table, name)
        if column is not None and (np.any(column != "") if name in LABELS else not np.isnan(column).all()):
            settings[name] = column
    if "duty" in settings:
        remedy = "Give it as a share, such as 0.5, or name the column 'duty (%)'"
        _refuse(table, settings["duty"] > 1, "the duty {:g} is above 1", remedy, settings["duty"])
    if "mode" not in settings and settings.keys() & PULSE_NUMBERS:
        pulsed = settings["pulse_s"] > 0 if "pulse_s" in settings else settings["duty"] % 1 > 0
        settings["mode"] = np.where(pulsed, "rp", "cw")
    return {name: np.full(len(table), value) for name, value in stated.items()} | settings


def _refuse_other_scale(table: Table) -> None:
    for ours, (least, most, example) in _USUAL.items():
        name, unit = column_for(table, ours), UNITS.get(ours)
        if name and not table.unit(name, unit):
            values = _required(table, ours)
            if (values > 0).any() and not least <= (usual := np.median(values[values > 0])) <= most:
                cause = f"it states no unit, and {usual:g} cannot be {unit} in a laser cut"
                remedy = f"State the unit in its name, as in {example} or {ours}"
                raise InputError(cause, remedy, file=table.path, place=f"column {name!r}")


def _refuse_misspelt(table: Table, stated: Mapping[str, Any]) -> None:
    """Otherwise the stated value would quietly take the place of the column's own."""
    unread = {table.stem(name): name for name in unread_columns(table)}
    for ours in stated:
        stem = NAMES[ours][0]
        # Too many real words are one letter from a short name, as `model` is from `mode`.
        if len(stem) > 4 and not column_for(table, ours):
            for near in difflib.get_close_matches(stem, unread, cutoff=_MISSPELT):
                remedy = f"Rename it {ours}, or to something unlike that"
                cause = f"this looks like a misspelling of {ours}"
                raise InputError(cause, remedy, file=table.path, place=f"column {unread[near]!r}")


def _labels(table: Table, ours: str) -> NDArray[Any] | None:
    if (name := column_for(table, ours)) is None:
        return None
    spellings, rows = np.unique(np.array(table.text(name), dtype=str), return_inverse=True)
    # `agar.` is the `agar` of the other rows: spellings that read alike take the commonest one.
    keys = [label(unicodedata.normalize("NFKC", text).rstrip(".")) for text in spellings]
    commonest = {keys[index]: spellings[index] for index in np.argsort(np.bincount(rows), kind="stable")}
    labels = [label(commonest[key]) for key in keys]
    if ours == "mode":
        unknown = np.array([text not in ("", *MODES) for text in labels], dtype=bool)[rows]
        _refuse(table, unknown, "unknown mode {!r}", "Write CW or RP", spellings[rows].tolist())
        labels = [MODES.get(text, "") for text in labels]
    return np.array(labels, dtype=str)[rows]


def _numbers(table: Table, ours: str) -> Floats | None:
    if (name := column_for(table, ours)) is None:
        return None
    unit = UNITS.get(ours)
    # The same quantity may be spread over columns of different units, or have its unit in a column beside it.
    alike = table.numbers([other for other in table.names if table.stem(other) == table.stem(name)], unit)
    depth = column_for(table, "depth_mm")
    if ours == "sd_mm" and depth and not table.unit(name):  # An SD is in the unit of its quantity.
        alike *= factor(table.unit(depth, "mm") or "mm", table.unit(name, "mm") or "mm")
    values: Floats = np.fmax.reduce(alike, axis=1)
    least = np.fmin.reduce(alike, axis=1)
    _refuse(table, np.isinf(values) | np.isinf(least), f"{ours} is infinite", "Correct it")
    differ = least < values - 0.02 * np.abs(values)
    _refuse(table, differ, f"two columns give different values of {ours}", "Keep one, in one unit")
    units = table.find(f"{table.stem(name)}_unit", *(["unit", "units"] if ours == "depth_mm" else []))
    if units and unit:
        written = table.text(units)
        other = np.array(
            [bool(text) and unit_named(text) != (table.unit(name, unit) or unit) for text in written]
        )
        cause = f"mixed units: {{!r}} is not the unit of column {ours}"
        _refuse(table, other, cause, f"Convert it to {table.unit(name, unit) or unit}", written)
    return values


def _required(table: Table, ours: str) -> Floats:
    if (values := _numbers(table, ours)) is None:
        raise unknown_name("column", ours, table.names, file=table.path)
    return values


def _exposure_s(table: Table, settings: Mapping[str, NDArray[Any]]) -> Floats:
    if column_for(table, "exposure_s") or (energy_j := _numbers(table, "energy_j")) is None:
        return _required(table, "exposure_s")
    if "power_w" not in settings:
        cause = "the table gives energy, but neither exposure nor power"
        raise InputError(
            cause, "Add a column exposure_s, or state the power, as in --set power_w=2", file=table.path
        )
    watts = settings["power_w"] * Shots.of(np.ones(len(table)), **settings).duty
    return energy_j / np.where(watts > 0, watts, np.nan)


def _summaries(table: Table) -> tuple[Floats, Floats]:
    """Each row's standard deviation and count."""
    sd_mm, count = _numbers(table, "sd_mm"), _numbers(table, "count")
    if sd_mm is None and (count is None or "mean" not in table.stem(column_for(table, "depth_mm") or "")):
        return np.zeros(len(table)), np.ones(len(table))  # Without an SD, a column `n` only numbers the cuts.
    sd_mm, count = (np.full(len(table), np.nan) if column is None else column for column in (sd_mm, count))
    _refuse(table, np.isnan(count) & (sd_mm > 0), "this mean has an SD but no count", "Give it in a column n")
    count = np.nan_to_num(count, nan=1.0)
    _refuse(
        table, (count < 1) | (count % 1 != 0), "the count {:g} is not 1 or more cuts", "Correct it", count
    )
    _refuse(table, np.isnan(sd_mm) & (count > 1), "this mean has no SD", "Give it in a column sd_mm")
    _refuse(table, (sd_mm < 0) | (sd_mm > DEEPEST_MM), "the SD {:g} mm cannot be", "Correct it", sd_mm)
    return np.nan_to_num(sd_mm), count


def _check_amount(table: Table, name: str, values: Floats, *, needed: bool) -> None:
    _refuse(table, values < 0, f"{name} is {{:g}}, which is negative", "Correct it", values)
    if needed:
        _refuse(table, ~(values > 0), f"{name} is zero or missing", "Fill it in")
    odd = _beyond_gap(values, _EXPOSURE_GAP if name == "exposure_s" else _UNIT_GAP)
    _refuse(table, odd, f"mixed units: {name} {{:g}} is far from the other rows", "Use one unit", values)


def _beyond_gap(values: Floats, gap: float) -> Bools:
    """The smaller side of the widest jump between positive values, if a change of unit would explain it."""
    ordered = np.unique(values[values > 0])
    jumps = ordered[1:] / ordered[:-1]
    if not np.any(jumps > gap):
        return np.zeros(len(values), dtype=bool)
    above = values > ordered[jumps.argmax()]
    below = (values > 0) & ~above
    return np.asarray(above if above.sum() <= below.sum() else below)


def _refuse(table: Table, wrong: Bools, cause: str, remedy: str, values: Any = None) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        shown = cause if values is None else cause.format(values[row])
        raise InputError(shown, remedy, file=table.path, place=table.place(row))
