"""Users' tables as a surrogate and a target on one clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.estimation.signals import Signal
from trocar.formats.tables import Table, read_table, table_file
from trocar.formats.tables.scale import refuse_impossible_scale
from trocar.formats.tables.signals import Timeline, timeline
from trocar.procedures.breathing.columns import refuse_nan, surrogate_names, target_names
from trocar.procedures.breathing.fitting import fit, track
from trocar.procedures.breathing.parameters import DEFAULT_MODEL, Parameters
from trocar.procedures.breathing.sensors import read_surrogate
from trocar.procedures.breathing.surrogates import SurrogateKind, conditioned
from trocar.procedures.breathing.tracker import Track

if TYPE_CHECKING:
    from trocar.estimation.alignment import Alignment

_TARGET_TRAVEL_MM = (0.1, 500.0)
_UNIT_GAP = 200.0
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
        values = self.timeline.spread(np.column_stack(estimate), len(self.table))
        estimates = dict(zip([*self.target_columns, "radius95_mm"], values.T, strict=True))
        return {"time_s": self.table.time_s(), **estimates}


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
        surrogate = _as_stored(table, surrogate, stored.sensor.columns)
        target = _as_stored(target_table, target, stored.target_columns)
    wants_target = stored is None or bool(target or target_file)
    taken = table.select(surrogate) if surrogate and not target_file else ()
    targets = target_names(target_table, target, taken) if wants_target else []
    names = surrogate_names(table, surrogate, None if target_file else targets)
    if not target_file and (shared := [name for name in names if name in targets]):
        raise InputError(f"column {shared[0]!r} is both surrogate and target", "Name each once", file=path)

    if not skip_nan:
        refuse_nan(table, names)
    as_stored = stored is not None and [*map(table.stem, names)] == [*map(table.stem, stored.sensor.columns)]
    kind, used, signal = read_surrogate(table, clock, names, kind, gyro_unit, as_stored=as_stored)
    if stored is not None and kind is SurrogateKind.SIGNAL:
        _refuse_other_scale(table, used, signal, stored)
    written = [target_table.output_name(name, "mm") for name in targets] or (
        stored.target_columns if stored else []
    )
    recording = Recording(table, clock, kind, used, signal, written)
    if unused := [name for name in names if name not in used]:
        recording.notes.append(f"Not used, as they add nothing to the IMU's tilt: {', '.join(unused)}.")
    recording.notes += [*table.notes, *clock.notes]
    if not targets:
        return recording

    target_clock = timeline(target_table) if target_file else clock
    positions_mm = target_table.numbers(targets, "mm")
    if not skip_nan:
        refuse_nan(target_table, targets, "inf")  # Programs write NaN where there was no fix.
    recording.target_table, recording.target_mm = target_table, target_clock.signal(positions_mm)
    known = np.isfinite(positions_mm)
    if partial := np.count_nonzero(known.any(axis=1) & ~known.all(axis=1)):
        recording.notes.append(f"Set aside {partial} true position(s) that lack a coordinate.")
    refuse_impossible_scale(target_table, targets, recording.target_mm.values, _TARGET_TRAVEL_MM, "target")
    if any(target_table.unit(name, "mm") is None for name in targets):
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
    close_s = _SAME_CLOCK_S if sync is Sync.AUTO else 0.0
    try:
        return align(channels, target, max_lag_s=max_lag_s, close_s=close_s)
    except InputError as error:
        error.remedy += ". If both files are on one clock, pass --sync none"
        raise


def _refuse_other_scale(table: Table, names: list[str], signal: Signal, stored: Parameters) -> None:
    """The calibration's first axis gives its own breathing a standard deviation of 1, and a travel of 3."""
    axis, values = np.array(stored.projection.axes[0]), signal.without_missing().values
    if len(axis) != len(names) or not len(values):
        return
    travel = np.ptp(np.percentile(values @ axis, [5, 95]))
    # A held breath moves as little, but it stays at the calibration's level.
    level = np.percentile(np.abs(values) @ np.abs(axis), 95)
    calibrated = np.abs(stored.projection.centre) @ np.abs(axis) + 1
    if travel > _UNIT_GAP or (travel > 0 and max(travel / 3, level / calibrated) < 1 / _UNIT_GAP):
        size = "larger" if travel > 1 else "smaller"
        cause = f"{names[0]!r} is hundreds of times {size} than in the calibration, as in another unit"
        remedy = "State the unit in the column's name in both files, as in skin_z_m, or calibrate again"
        raise InputError(cause, remedy, file=table.path)


def _as_stored(table: Table, given: str | None, stored: Sequence[str]) -> str | None:
    """The calibration's columns in its own order, unless the table lacks them or others are given."""
    try:
        found = table.select(",".join(stored))
    except InputError:
        return given
    return given if given and not set(found) <= set(table.select(given)) else ",".join(found)
