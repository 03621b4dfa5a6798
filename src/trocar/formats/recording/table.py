"""A recording as the columns of a table, so that users calibrate from what they recorded."""

from collections.abc import Mapping

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.core.samples import Kind
from trocar.formats.recording.history import History, read_history
from trocar.formats.recording.reader import Recording
from trocar.formats.streams import Stream

_POSITION = ("x_mm", "y_mm", "z_mm")
_QUATERNION = ("qw", "qx", "qy", "qz")
_PARTS: dict[Kind | None, tuple[str, ...]] = {
    Kind.POINT: _POSITION,
    Kind.ORIENTATION: _QUATERNION,
    Kind.POSE: _POSITION + _QUATERNION,
    Kind.IMU: (*(f"acc_{axis}_m_s2" for axis in "xyz"), *(f"gyr_{axis}_rad_s" for axis in "xyz")),
    Kind.WRENCH: (*(f"force_{axis}_n" for axis in "xyz"), *(f"torque_{axis}_nmm" for axis in "xyz")),
}


def recording_columns(recording: Recording) -> dict[str, Floats]:
    return history_columns(whole_history(recording))


def whole_history(recording: Recording) -> History:
    return read_history(recording, recording.run.numeric_inputs, whole=True)


def history_columns(history: History) -> dict[str, Floats]:
    """`time_s`, each numeric input, then `command_*` and `reading_*`. NaN marks an empty cell.

    There is a row for each sample of the busiest input. Another input's sample shares the nearest row, or
    gets its own where none is near. Invalid, malformed and repeated samples are left out. Commands and
    readings are those that stood when the row was measured.
    """
    run, streams = history.recording.run, {}
    for name, times_s in history.measured_s.items():
        if not history.inputs[name].is_list and (measured := history.inputs[name].at(times_s)).shown.any():
            streams[name] = times_s[measured.shown], measured.value[measured.shown]
    time_s, rows = shared_rows({name: times for name, (times, _) in streams.items()})
    columns = {"time_s": time_s}
    for name, (_, values) in streams.items():
        columns |= spread(name, run.inputs[name], values, rows[name], len(time_s))
    if not run.procedure:  # The readings of a rig that only records are its inputs again.
        return columns
    for prefix, quantities, kinds in (
        ("command", history.commands, run.outputs),
        ("reading", history.readings, {}),
    ):
        for name, quantity in quantities.items():
            # A tick that reads a sample decides after that sample was measured.
            stood = quantity.at(time_s, just_before=True)
            if quantity.width and not quantity.is_list:
                present = np.flatnonzero(~np.isnan(stood.value).all(axis=1))
                columns |= spread(
                    f"{prefix}_{name}", kinds.get(name), stood.value[present], present, len(time_s)
                )
            columns |= {f"{prefix}_{bound}_{name}": getattr(stood, bound) for bound in quantity.bounds_given}
    return columns


def stream_columns(stream: Stream, rows: Ints, length: int) -> dict[str, Floats]:
    """Each valid sample in its row. A sample whose row is negative is left out."""
    kept = stream.valid & (rows >= 0)
    values = stream.array().reshape(len(stream), -1)[kept]
    return spread(stream.name.strip("/").replace("/", "_"), stream.kind, values, rows[kept], length)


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
