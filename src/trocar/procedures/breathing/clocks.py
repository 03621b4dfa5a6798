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
) -> Alignment:
    (raw_a, motion_a), (raw_b, motion_b) = _read(a, columns_a), _read(b, columns_b)
    with blamed_on(f"{a} and {b}"):
        if tap:
            return align_by_taps(raw_a, raw_b, motions=(motion_a, motion_b))
        return align(motion_a, motion_b, max_lag_s=max_lag_s)


def _read(path: PathLike, columns: str | None) -> tuple[Signal, Signal]:
    table = read_table(path)
    kind, _, raw = read_surrogate(table, timeline(table), motion_names(table, columns))
    return raw, conditioned(raw, kind)
