"""Forecasting every signal column of a table."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.units import UNITS
from trocar.estimation.forecasting import Forecaster
from trocar.estimation.signals import Signal
from trocar.formats.tables import Table, read_table
from trocar.formats.tables.signals import signal_names, timeline
from trocar.models.respiration.columns import refuse_nan
from trocar.models.respiration.surrogates import SurrogateKind, conditioned

_COORDINATE = re.compile(r"((t|pos|position|m|marker|target|fix)_?\d*_?)?[xyz]_?\d*|lr|si|ap")


class Forecast(NamedTuple):
    columns: dict[str, Floats]
    """`time_s`, each signal's forecast for `horizon_s` after that time, and `radius95_mm`."""
    scored: Signal
    """The columns of length as they were measured or, with none, the first other signal."""
    scored_names: list[str]
    scored_ahead: Floats
    radius95: Floats
    in_mm: bool
    """Whether those are lengths. If not, `radius95` is in their own unit, and `radius95_mm` is empty."""
    notes: list[str]


def forecast_table(
    path: PathLike, horizon_s: float, columns: str | None = None, skip_nan: bool = False
) -> Forecast:
    table = read_table(path)
    clock = timeline(table)
    names = table.select(columns) if columns else signal_names(table)
    if not skip_nan:
        refuse_nan(table, names)
    groups, notes = _groups(table, names)
    ahead: dict[str, tuple[str, Floats]] = {}
    results = []
    for unit, group in groups:
        signal = clock.signal(table.numbers(group, unit))
        forecast, radius = _forecast(signal, horizon_s)
        if np.isnan(radius).all():
            cause = f"too little to learn from: {signal.present.sum()} whole rows over {signal.span_s:.1f} s"
            remedy = "Give ten seconds or more at 1 Hz or faster, and only columns that are filled"
            raise InputError(cause, remedy, file=path)
        for name, column in zip(group, clock.spread(forecast, len(table)).T, strict=True):
            ahead[name] = table.output_name(name, unit or "mm"), column
        results.append((signal, forecast, radius))
    in_mm, (signal, forecast, radius) = groups[0][0] == "mm", results[0]
    if not in_mm:
        notes.append(
            f"No column is a length, so radius95_mm is empty. The errors are of {', '.join(groups[0][1])}."
        )
    written = {
        "time_s": table.time_s(),
        **dict(ahead[name] for name in names),
        "radius95_mm": clock.spread(radius if in_mm else np.full_like(radius, np.nan), len(table)),
    }
    scored = [ahead[name][0] for name in groups[0][1]]
    return Forecast(written, signal, scored, forecast, radius, in_mm, [*notes, *table.notes, *clock.notes])


def _groups(table: Table, names: list[str]) -> tuple[list[tuple[str | None, list[str]]], list[str]]:
    """The columns that share a unit, and so are forecast together, with the lengths first; and notes."""
    by_unit: dict[str | None, list[str]] = defaultdict(list)
    for name in names:
        unit = table.unit(name)
        by_unit["mm" if unit and UNITS[unit].quantity == "length" else unit].append(name)
    unstated, notes = by_unit.pop(None, []), []
    if "mm" not in by_unit and (
        axes := [name for name in unstated if _COORDINATE.fullmatch(table.stem(name))]
    ):
        by_unit["mm"], unstated = axes, [name for name in unstated if name not in axes]
        notes.append(f"Taken as millimetres, being coordinates with no unit: {', '.join(axes)}.")
    groups = sorted(by_unit.items(), key=lambda group: group[0] != "mm")
    if unstated:
        groups.append((None, unstated))
        notes.append(f"Not counted as lengths, unless named like {unstated[0]}_mm: {', '.join(unstated)}.")
    return groups, notes


def _forecast(signal: Signal, horizon_s: float) -> tuple[Floats, Floats]:
    """Spikes are left out. Where a row lacks a column, each of the others is forecast alone."""
    forecaster = Forecaster(signal.values.shape[1], horizon_s)
    ahead, radius = forecaster.run(*conditioned(signal, SurrogateKind.SIGNAL))
    alone = np.isfinite(signal.values) & ~signal.present[:, None]
    radius[alone.any(axis=1)] = 0.0
    for column in np.flatnonzero(alone.any(axis=0)):
        rows = alone[:, column]
        own, own_radius = _forecast(Signal(signal.time_s, signal.values[:, [column]]), horizon_s)
        ahead[rows, column], radius[rows] = own[rows, 0], np.hypot(radius[rows], own_radius[rows])
    ahead[np.isnan(radius)] = np.nan
    return ahead, radius
