"""Users' tables and arrays as a surrogate and a target on one clock."""

import os
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, blamed_on
from trocar.core.validation import Schema, validated
from trocar.estimation.signals import Signal
from trocar.formats.tables import Table, TableLike, as_table, table_file
from trocar.formats.tables.scale import refuse_impossible_scale
from trocar.formats.tables.signals import timeline
from trocar.models.respiration.columns import refuse_nan, surrogate_names, target_names
from trocar.models.respiration.parameters import Parameters
from trocar.models.respiration.recording import Recording
from trocar.models.respiration.sensors import read_surrogate
from trocar.models.respiration.surrogates import SurrogateKind, conditioned

if TYPE_CHECKING:
    from trocar.estimation.alignment import Alignment

Data = TableLike | tuple[ArrayLike, ArrayLike] | Recording
Target = str | Sequence[str] | tuple[ArrayLike, ArrayLike] | None

_TARGET_TRAVEL_MM = (0.1, 500.0)
_UNIT_GAP = 200.0
_SAME_CLOCK_S = 0.3  # An organ lags or leads the skin by up to this, which the model learns by itself.


class Sync(StrEnum):
    AUTO = "auto"
    """By correlation, unless the stamps already agree."""
    CORRELATION = "correlation"
    TAP = "tap"
    NONE = "none"


class Options(Schema):
    """The commands' options for reading."""

    surrogate: str | list[str] | None = None
    target: str | list[str] | None = None
    target_file: TableLike = None
    sync: Sync = Sync.AUTO
    max_lag_s: float = Field(np.inf, allow_inf_nan=True)
    kind: SurrogateKind | None = None
    gyro_unit: str | None = None
    skip_nan: bool = False


def as_recording(
    data: Data, target: Target, calibration: Calibration | None = None, **options: Any
) -> Recording:
    """With a calibration, its columns are the default and the target may be absent."""
    if isinstance(data, Recording):
        return data
    stored = calibration.parameters_as(Parameters) if calibration else None
    if not isinstance(data, tuple):
        return _read(data, validated(Options, {"target": target, **options}), stored)
    kind = validated(Options, options).kind or SurrogateKind.SIGNAL
    if unused := options.keys() - {"kind"}:
        raise InputError(f"{min(unused)} is of no use with arrays", "Leave it out, or give a table")
    surrogate, target_mm = _signal(data, "surrogate"), None if target is None else _signal(target, "target")
    return Recording(surrogate, target_mm, kind, target_columns=stored.target_columns if stored else ())


def _read(data: TableLike, options: Options, stored: Parameters | None) -> Recording:
    table, apart = as_table(data), options.target_file is not None
    target_table = as_table(options.target_file) if apart else table
    clock, kind = timeline(table), options.kind
    surrogate, target = (
        ",".join(n) if isinstance(n, list) else n for n in (options.surrogate, options.target)
    )
    if stored is not None:
        kind = stored.sensor.kind
        surrogate = _as_stored(table, surrogate, stored.sensor.columns)
        target = _as_stored(target_table, target, stored.target_columns)
    wants_target = stored is None or bool(target or apart)
    taken = table.select(surrogate) if surrogate and not apart else ()
    targets = target_names(target_table, target, taken) if wants_target else []
    names = surrogate_names(table, surrogate, None if apart else targets)
    if not apart and (both := [name for name in names if name in targets]):
        raise InputError(f"{both[0]!r} is both surrogate and target", "Name each once", file=table.path)

    if not options.skip_nan:
        refuse_nan(table, names)
    as_stored = stored is not None and [*map(table.stem, names)] == [*map(table.stem, stored.sensor.columns)]
    kind, used, signal = read_surrogate(table, clock, names, kind, options.gyro_unit, as_stored=as_stored)
    if stored is not None and kind is SurrogateKind.SIGNAL:
        _refuse_other_scale(table, used, signal, stored)
    written = [target_table.output_name(name, "mm") for name in targets]
    written = written or (stored.target_columns if stored else [])
    sources = [_source(*each) for each in ((data, table), (options.target_file, target_table))[: 1 + apart]]
    recording = Recording(signal, None, kind, used, written, sources, (table.time_s(), clock))
    if unused := [name for name in names if name not in used]:
        recording.notes.append(f"Not used, as they add nothing to the IMU's tilt: {', '.join(unused)}.")
    recording.notes += [*table.notes, *clock.notes]
    if not targets:
        return recording

    target_clock = timeline(target_table) if apart else clock
    positions_mm = target_table.numbers(targets, "mm")
    if not options.skip_nan:
        refuse_nan(target_table, targets, "inf")  # Programs write NaN where there was no fix.
    recording.target_mm = target_mm = target_clock.signal(positions_mm)
    known = np.isfinite(positions_mm)
    if partial := np.count_nonzero(known.any(axis=1) & ~known.all(axis=1)):
        recording.notes.append(f"Set aside {partial} true position(s) that lack a coordinate.")
    refuse_impossible_scale(target_table, targets, target_mm.values, _TARGET_TRAVEL_MM, "target")
    if any(target_table.unit(name, "mm") is None for name in targets):
        recording.notes.append("The target's columns state no unit, and were taken as millimetres.")
    if apart:
        recording.notes += [*target_table.notes, *target_clock.notes]
        with blamed_on(target_table.path):
            recording.alignment = alignment = _alignment(recording, target_mm, options)
        if alignment is not None:
            recording.target_mm = Signal(alignment.on_a(target_mm.time_s), target_mm.values)
    return recording


def _alignment(recording: Recording, target: Signal, options: Options) -> "Alignment | None":
    surrogate, sync = recording.surrogate, options.sync
    if sync is Sync.NONE:
        return None
    from trocar.estimation.alignment import align, align_by_taps

    channels = conditioned(surrogate, recording.kind)
    if sync is Sync.TAP:  # Conditioning removes a tap along with the glitches.
        return align_by_taps(surrogate, target, motions=(channels, target))
    close_s = _SAME_CLOCK_S if sync is Sync.AUTO else 0.0
    try:
        return align(channels, target, max_lag_s=options.max_lag_s, close_s=close_s)
    except InputError as error:
        error.remedy += ". If both files are on one clock, pass --sync none"
        raise


def _signal(pair: Any, name: str) -> Signal:
    try:
        time_s, values = pair
        return Signal.checked(time_s, values, name)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"the {name} is not times and numbers", "Give it as (time_s, values)") from None


def _source(given: object, table: Table) -> Source:
    if isinstance(given, str | os.PathLike):
        return Source.from_file(table_file(table.path), len(table))
    return Source(name=table.path.name, rows=len(table))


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
