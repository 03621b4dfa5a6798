"""Users' tables as a surrogate and a target on one clock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.estimation.signals import Signal
from trocar.formats.tables import Table, read_table, table_file
from trocar.formats.tables.signals import Timeline, timeline
from trocar.procedures.breathing.columns import read_surrogate, surrogate_names, target_names
from trocar.procedures.breathing.fitting import fit, track
from trocar.procedures.breathing.parameters import DEFAULT_MODEL, Parameters
from trocar.procedures.breathing.surrogates import Conditioner, SurrogateKind
from trocar.procedures.breathing.tracker import Track

if TYPE_CHECKING:
    from trocar.estimation.alignment import Alignment

_SAME_CLOCK_S = 0.3  # An organ lags or leads the skin by up to this, which the model learns by itself.


class Sync(StrEnum):
    AUTO = "auto"
    """By correlation, unless the stamps already agree."""
    CORRELATION = "correlation"
    TAP = "tap"
    NONE = "none"


@dataclass
class Recording:
    table: Table
    timeline: Timeline
    kind: SurrogateKind
    surrogate_columns: list[str]
    surrogate: Signal
    target_columns: list[str]
    target_mm: Signal | None = None
    """On the surrogate's clock."""
    target_table: Table | None = None
    alignment: "Alignment | None" = None
    notes: list[str] = field(default_factory=list)

    def fit(self, model: str = DEFAULT_MODEL, latency_s: float = 0.0) -> Calibration:
        if self.target_mm is None or self.target_table is None:
            raise InputError("there is no target to calibrate against", "Name its columns")
        tables = dict.fromkeys([self.table, self.target_table])
        return fit(
            self.surrogate,
            self.target_mm,
            kind=self.kind,
            model=model,
            latency_s=latency_s,
            surrogate_columns=self.surrogate_columns,
            target_columns=self.target_columns,
            sources=[Source.from_file(table_file(table.path), len(table)) for table in tables],
        )

    def track(
        self, calibration: Calibration | None, model: str = DEFAULT_MODEL, latency_s: float = 0.0
    ) -> Track:
        return track(
            self.surrogate,
            self.target_mm,
            calibration=calibration,
            kind=self.kind,
            model=model,
            latency_s=latency_s,
        )

    def columns(self, estimate: Track) -> dict[str, Floats]:
        """The output table, with a row for each of the surrogate table's."""
        names = ["time_s", *self.target_columns, "radius95_mm"]
        values = [self.timeline.time_s, *estimate.position_mm.T, estimate.radius95_mm]
        return {
            name: self.timeline.spread(column, len(self.table))
            for name, column in zip(names, values, strict=True)
        }


def read_recording(
    path: PathLike,
    surrogate: str | None = None,
    target: str | None = None,
    *,
    target_file: PathLike | None = None,
    sync: Sync = Sync.AUTO,
    max_lag_s: float = np.inf,
    kind: SurrogateKind | None = None,
    gyro_unit: str | None = None,
    skip_nan: bool = False,
    stored: Parameters | None = None,
) -> Recording:
    """With a `stored` calibration, its columns are the default and the target may be absent."""
    table = read_table(path)
    target_table = read_table(target_file) if target_file else table
    clock = timeline(table)
    if stored is not None:
        kind = stored.sensor.kind
        surrogate = surrogate or _if_present(table, stored.sensor.columns)
        target = target or _if_present(target_table, stored.target_columns)
    wants_target = stored is None or bool(target or target_file)
    taken = table.select(surrogate) if surrogate and not target_file else ()
    targets = target_names(target_table, target, taken) if wants_target else []
    names = surrogate_names(table, surrogate, () if target_file else targets)
    if not target_file and (shared := [name for name in names if name in targets]):
        raise InputError(f"column {shared[0]!r} is both surrogate and target", "Name each once", file=path)

    kind, names, values = read_surrogate(table, names, table.time_s(), kind, gyro_unit)
    if not skip_nan:
        refuse_nan(table, names, values)
    written = [target_table.output_name(name, "mm") for name in targets] or (
        stored.target_columns if stored else []
    )
    recording = Recording(table, clock, kind, names, clock.signal(values), written)
    recording.notes += [*table.notes, *clock.notes]
    if not targets:
        return recording

    target_clock = timeline(target_table) if target_file else clock
    positions_mm = target_table.numbers(targets, "mm")
    refuse_nan(target_table, targets, np.where(np.isnan(positions_mm), 0.0, positions_mm))
    recording.target_table, recording.target_mm = target_table, target_clock.signal(positions_mm)
    if any(target_table.unit(name) is None for name in targets):
        recording.notes.append("The target's columns state no unit, and were taken as millimetres.")
    if target_file:
        recording.notes += [*target_table.notes, *target_clock.notes]
        with blamed_on(target_file):
            recording.alignment = synchronise(recording.surrogate, kind, recording.target_mm, sync, max_lag_s)
        if recording.alignment is not None:
            recording.target_mm = Signal(
                recording.alignment.on_a(target_clock.time_s), recording.target_mm.values
            )
    return recording


def synchronise(
    surrogate: Signal, kind: SurrogateKind, target: Signal, sync: Sync, max_lag_s: float = np.inf
) -> "Alignment | None":
    """How the target's clock relates to the surrogate's."""
    if sync is Sync.NONE:
        return None
    from trocar.estimation.alignment import align, align_by_taps

    channels = conditioned(surrogate, kind)
    if sync is Sync.TAP:  # Conditioning removes a tap along with the glitches.
        return align_by_taps(surrogate, target, motions=(channels, target))
    return align(channels, target, max_lag_s=max_lag_s, close_s=_SAME_CLOCK_S if sync is Sync.AUTO else 0.0)


def conditioned(surrogate: Signal, kind: SurrogateKind) -> Signal:
    conditioner = Conditioner(kind, surrogate.values.shape[1], surrogate.interval_s)
    return Signal(surrogate.time_s, conditioner.run(*surrogate))


def refuse_nan(table: Table, names: Sequence[str], values: Floats) -> None:
    """An empty cell is a missing sample, but a written NaN or infinity means that something went wrong."""
    for name, column in zip(names, values.T, strict=True):
        if np.isfinite(column).all():
            continue
        if (written := table.cells[name].cast(str).str.contains(r"(?i)^\s*[-+]?(nan|inf)")).any():
            row = int(written.arg_max() or 0)
            cause = f"column {name!r} holds {table.text(name)[row]}"
            remedy = "Empty the cell to mark a missing sample, or pass --skip-nan"
            raise InputError(cause, remedy, file=table.path, place=table.place(row))


@contextmanager
def blamed_on(path: PathLike) -> Iterator[None]:
    """Name the file in errors that were raised on its arrays."""
    try:
        yield
    except InputError as error:
        error.file = error.file or path
        raise


def _if_present(table: Table, names: Sequence[str]) -> str | None:
    try:
        return ",".join(table.select(",".join(names)))
    except InputError:
        return None
