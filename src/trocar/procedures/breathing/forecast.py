"""Forecasting every signal column of a table."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.units import UNITS
from trocar.estimation.forecasting import Forecaster
from trocar.estimation.signals import Signal
from trocar.formats.tables import read_table
from trocar.formats.tables.signals import signal_names, timeline
from trocar.procedures.breathing.columns import refuse_nan
from trocar.procedures.breathing.surrogates import SurrogateKind, conditioned


class Forecast(NamedTuple):
    columns: dict[str, Floats]
    """`time_s`, each signal's forecast for `horizon_s` after that time, and `radius95_mm`."""
    lengths: Signal
    """The columns that the radius speaks of, as they were measured."""
    lengths_ahead: Floats
    radius95_mm: Floats
    notes: list[str]


def forecast_table(
    path: PathLike, horizon_s: float, columns: str | None = None, skip_nan: bool = False
) -> Forecast:
    table = read_table(path)
    clock = timeline(table)
    names = table.select(columns) if columns else signal_names(table)
    if not skip_nan:
        refuse_nan(table, names)
    # Columns of one quantity are forecast together, since they move together and their errors compare.
    groups: dict[str | None, list[str]] = defaultdict(list)
    for name in names:
        unit = table.unit(name)
        groups["mm" if unit is None or UNITS[unit].quantity == "length" else unit].append(name)

    ahead: dict[str, tuple[str, Floats]] = {}
    empty = np.empty((len(clock.rows), 0))
    lengths, lengths_ahead, radius_mm = clock.signal(empty), empty, np.full(len(empty), np.nan)
    for unit, group in groups.items():
        signal = clock.signal(table.numbers(group, unit))
        forecast, radius = _forecast(signal, horizon_s)
        if np.isnan(radius).all():
            cause = f"too little to learn from: {signal.present.sum()} whole rows over {signal.span_s:.1f} s"
            remedy = "Give ten seconds or more at 1 Hz or faster, and only columns that are filled"
            raise InputError(cause, remedy, file=path)
        for name, column in zip(group, clock.spread(forecast, len(table)).T, strict=True):
            ahead[name] = table.output_name(name, unit or "mm"), column
        if unit == "mm":
            lengths, lengths_ahead, radius_mm = signal, forecast, radius
    written = {
        "time_s": table.time_s(),
        **dict(ahead[name] for name in names),
        "radius95_mm": clock.spread(radius_mm, len(table)),
    }
    return Forecast(written, lengths, lengths_ahead, radius_mm, [*table.notes, *clock.notes])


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
