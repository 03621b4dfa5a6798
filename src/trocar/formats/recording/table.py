"""A recording as the columns of a table, so that users calibrate from what they recorded."""

import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.core.estimate import Estimate
from trocar.core.ports import Input
from trocar.core.samples import Kind
from trocar.core.streams import StreamMonitor
from trocar.core.supervisor import Outcome
from trocar.formats.recording.messages import MOST_NUMBERS_LISTED, Decoder, decode_sample
from trocar.formats.recording.reader import Recording

_POSITION = ("x_mm", "y_mm", "z_mm")
_QUATERNION = ("qw", "qx", "qy", "qz")
_PARTS: dict[Kind | None, tuple[str, ...]] = {
    Kind.POINT: _POSITION,
    Kind.ORIENTATION: _QUATERNION,
    Kind.POSE: _POSITION + _QUATERNION,
    Kind.IMU: (*(f"acc_{axis}_m_s2" for axis in "xyz"), *(f"gyr_{axis}_rad_s" for axis in "xyz")),
    Kind.WRENCH: (*(f"force_{axis}_n" for axis in "xyz"), *(f"torque_{axis}_nmm" for axis in "xyz")),
}


class _Series:
    """Timed vectors of one size, packed as they come, since an hour holds millions."""

    def __init__(self) -> None:
        self._numbers = array.array("d")
        self._width = 0

    def add(self, time_s: float, value: Any) -> None:
        row = [time_s, *value.ravel().tolist()] if isinstance(value, np.ndarray) else [time_s, value]
        self._width = self._width or len(row)
        if len(row) == self._width:
            self._numbers.extend(row)

    def times_and_values(self) -> tuple[Floats, Floats]:
        rows = np.array(self._numbers).reshape(-1, self._width)
        return rows[:, 0], rows[:, 1:]


def recording_columns(recording: Recording) -> dict[str, Floats]:
    """`time_s`, each numeric input, then `command_*` and `reading_*`. NaN marks an empty cell.

    There is a row for each sample of the busiest input. Another input's sample shares the nearest row, or
    gets its own where none is near. Invalid, malformed and repeated samples are left out. Commands and
    readings are those that stood when the row was measured.
    """
    run = recording.run
    inputs, decided, ticks_s = _collect(recording)
    streams = {name: inputs[name].times_and_values() for name in run.inputs if name in inputs}
    time_s, rows = shared_rows({name: times for name, (times, _) in streams.items()})
    columns = {"time_s": time_s}
    for name, (_, values) in streams.items():
        columns |= spread(name, run.inputs[name], values, rows[name], len(time_s))
    # The last tick strictly before: one that reads a sample decides after that sample was measured.
    standing_s = np.concatenate([[-np.inf], ticks_s])[np.searchsorted(ticks_s, time_s)]
    for name in sorted(decided, key=lambda name: not name.startswith("command_")):
        times, values = decided[name].times_and_values()
        found = np.minimum(np.searchsorted(times, standing_s), len(times) - 1)
        present = np.flatnonzero(times[found] == standing_s)
        kind = run.outputs.get(name.removeprefix("command_"))
        columns |= spread(name, kind, values[found[present]], present, len(time_s))
    return columns


def _collect(recording: Recording) -> tuple[dict[str, _Series], dict[str, _Series], Floats]:
    monitors = {
        name: StreamMonitor(Input(name=name, kind=kind))
        for name, kind in recording.run.inputs.items()
        if kind not in (Kind.IMAGE, Kind.TEXT)
    }
    inputs: dict[str, _Series] = defaultdict(_Series)
    decided: dict[str, _Series] = defaultdict(_Series)
    ticks_s = array.array("d")
    decoder = Decoder()
    for entry in recording.entries():
        for stream, data in entry.inputs:
            if stream in monitors and monitors[stream].accept(
                entry.time_s, sample := decode_sample(stream, data)
            ):
                inputs[stream].add(sample.time_s, sample.value)
        if recording.run.procedure:  # The readings of a rig that only records are its inputs again.
            outcome = decoder.outcome(entry.decision)
            ticks_s.append(outcome.time_s)
            for name, value in _numeric(outcome):
                decided[name].add(outcome.time_s, value)
    return inputs, decided, np.array(ticks_s)


def _numeric(outcome: Outcome) -> Iterator[tuple[str, Any]]:
    named: dict[str, Any] = {f"command_{name}": value for name, value in outcome.commands.items()}
    for name, reading in outcome.readings.items():
        if isinstance(reading, Estimate):
            named[f"reading_{name}"] = reading.value
            named |= {f"reading_{bound}_{name}": getattr(reading, bound) for bound in Estimate._fields[1:4]}
        else:
            named[f"reading_{name}"] = reading
    for name, value in named.items():
        if isinstance(value, int | float) or (
            isinstance(value, np.ndarray) and value.size <= MOST_NUMBERS_LISTED
        ):
            yield name, value


def shared_rows(stamps: Mapping[str, Floats]) -> tuple[Floats, dict[str, Ints]]:
    """The rows' times, and the row of each stream's samples."""
    if not stamps:
        return np.empty(0), {}
    base = max(stamps.values(), key=len)
    reach_s = 0.75 * np.median(np.diff(base)) if len(base) > 1 else 0.0
    moved = {}
    for name, times in stamps.items():
        nearest = base[np.searchsorted((base[1:] + base[:-1]) / 2, times)]
        shared = np.concatenate([[False], np.diff(nearest) == 0, [False]])
        # Samples that would land on one row each keep their own time, so none is lost and none reordered.
        stays = shared[:-1] | shared[1:] | (np.abs(nearest - times) > reach_s)
        moved[name] = np.where(stays, times, nearest)
    time_s = np.unique(np.concatenate(list(moved.values())))
    return time_s, {name: np.searchsorted(time_s, times) for name, times in moved.items()}


def spread(name: str, kind: Kind | None, values: Floats, rows: Ints, length: int) -> dict[str, Floats]:
    """Named columns of `length` cells, with `values` in `rows` and NaN elsewhere."""
    if kind is Kind.POSE:
        values = _position_and_quaternion(values.reshape(-1, 4, 4))
    width = values.shape[1]
    names = [name] if width == 1 else [f"{name}_{part}" for part in _PARTS.get(kind, range(1, width + 1))]
    cells = np.full((width, length), np.nan)
    cells[:, rows] = values.T
    return dict(zip(names, cells, strict=True))


def _position_and_quaternion(poses: Floats) -> Floats:
    from scipy.spatial.transform import Rotation

    if not len(poses):
        return np.empty((0, 7))
    quaternions = Rotation.from_matrix(poses[:, :3, :3]).as_quat(canonical=True, scalar_first=True)
    return np.hstack([poses[:, :3, 3], quaternions])
