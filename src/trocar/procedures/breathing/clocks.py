"""Aligning the clocks of two tables, either of which may come from an IMU."""

import math

from trocar.core.errors import blamed_on
from trocar.core.files import PathLike
from trocar.estimation.alignment import Alignment, align, align_by_taps
from trocar.estimation.signals import Signal
from trocar.formats.tables import read_table
from trocar.formats.tables.signals import timeline
from trocar.procedures.breathing.columns import motion_names
from trocar.procedures.breathing.sensors import read_surrogate
from trocar.procedures.breathing.surrogates import conditioned


def sync_tables(
    a: PathLike,
    b: PathLike,
    columns_a: str | None = None,
    columns_b: str | None = None,
    *,
    tap: bool = False,
    max_lag_s: float = math.inf,
    notes: list[str] | None = None,
) -> Alignment:
    """What was left out or assumed while reading is added to `notes`."""
    notes = [] if notes is None else notes
    (raw_a, motion_a), (raw_b, motion_b) = _read(a, columns_a, notes), _read(b, columns_b, notes)
    with blamed_on(f"{a} and {b}"):
        if tap:
            return align_by_taps(raw_a, raw_b, motions=(motion_a, motion_b))
        return align(motion_a, motion_b, max_lag_s=max_lag_s)


def _read(path: PathLike, columns: str | None, notes: list[str]) -> tuple[Signal, Signal]:
    table = read_table(path)
    clock = timeline(table)
    kind, _, raw = read_surrogate(table, clock, motion_names(table, columns))
    notes += [f"{table.path.name}: {note}" for note in (*table.notes, *clock.notes)]
    return raw, conditioned(raw, kind)
