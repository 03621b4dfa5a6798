"""One tool's poses from any file, for calibrating, and two such logs paired with each other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.core.frames import frames_of, is_rigid, names_two_frames
from trocar.core.samples import Kind
from trocar.core.units import factor
from trocar.estimation.poses import is_known, paired
from trocar.formats.address import Address
from trocar.formats.points import missing_note
from trocar.formats.sources import open_source
from trocar.formats.tables import Table, read_streams
from trocar.formats.tables.poses import Poses, find_poses, no_poses, polled_again
from trocar.formats.tables.recorded import holds_streams
from trocar.formats.tables.stacked import read_stacked
from trocar.formats.tracking import Tracking

_ARRAYS = (".mat", ".h5", ".hdf5")
_OTHER_LAYOUTS = {
    "a NumPy array": ".npy .npz",
    "a Python pickle": ".pkl .pickle",
    "a tree of settings or messages": ".json .jsonl .yaml .yml .xml",
    "a C3D motion capture": ".c3d",
    "a Motive take": ".tak",
    "one ITK transform": ".tfm",
}


class PoseLog(NamedTuple):
    path: Path
    name: str
    poses: Floats
    """NaN for one that is missing."""
    time_s: Floats
    states_unit: bool
    notes: Sequence[str]

    @property
    def tool(self) -> str:
        return frames_of(self.name)[0] if names_two_frames(self.name) else "Stylus"


def read_log(
    path: PathLike, name: str | None = None, unit: str | None = None, rotation: str | None = None
) -> PoseLog:
    """The poses that `name` or `FILE:NAME` picks, or the only ones.

    Among several of PLUS's it is the stylus, against the reference if that was in view.
    `unit` and `rotation` are for a table that leaves them open.
    """
    file = Address.parse(path).file
    remedy = "Save the poses in one table, a row each, with the columns x_mm, y_mm, z_mm, qw, qx, qy, qz"
    if holds_streams(file):
        return _from_streams(path, name)
    if file.is_dir():
        raise InputError("this is a folder of files, and no log of poses", remedy, file=file)
    for layout, suffixes in _OTHER_LAYOUTS.items():
        if file.suffix.lower() in suffixes.split():
            raise InputError(f"this is {layout}, which is not read as poses", remedy, file=file)
    return _from_tables(path, name, unit, rotation)


def pair_logs(first: PoseLog, second: PoseLog, by_row: bool = False) -> tuple[Floats, Floats, list[str]]:
    """By their stamps if both have any, and otherwise row by row. The last item says what was done."""
    if by_row or not (np.isfinite(first.time_s).any() and np.isfinite(second.time_s).any()):
        return first.poses, second.poses, ["The logs were paired row by row."]
    one, other, reached = paired(first.time_s, first.poses, second.time_s, second.poses)
    if reached.sum() < min(4, len(first.poses), len(second.poses)):
        spans = " and ".join(
            f"{np.nanmin(log.time_s):.2f} to {np.nanmax(log.time_s):.2f} s" for log in (first, second)
        )
        cause = f"their stamps, {spans}, meet at only {reached.sum()} poses"
        raise InputError(cause, "Put them on one clock, or give --by-row if their rows correspond")
    note = f"The logs of {len(first.poses)} and {len(second.poses)} poses were paired by time"
    left_out = f"; {(~reached).sum()} had no partner and were left out" if not reached.all() else ""
    return one, other, [f"{note}, at {len(reached)} stamps{left_out}."]


def _from_streams(path: PathLike, name: str | None) -> PoseLog:
    source = open_source(path)
    if not source.of_kind(Kind.POSE):
        raise InputError("there are no poses", "See what it holds with 'trocar inspect'", file=path)
    tracking = Tracking(source)
    if name is None and "StylusToTracker" in tracking.streams:
        reference = tracking.streams.get("ReferenceToTracker")
        name = "StylusToReference" if reference and reference.valid.any() else "StylusToTracker"
    stream = tracking.recorded(name)
    log = PoseLog(source.path, stream.name, stream.array(), stream.time_s, True, source.notes)
    return _checked(log, lambda index: f"sample {index + 1}")


def _from_tables(path: PathLike, name: str | None, unit: str | None, rotation: str | None) -> PoseLog:
    def by_name(tables: dict[str, Table]) -> dict[str, tuple[Table, str, Poses]]:
        return {
            f"{part}/{tool}" if len(tables) > 1 else tool: (table, tool, poses)
            for part, table in tables.items()
            for tool, poses in find_poses(table, rotation).items()
        }

    def spelt(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    file, part, rate_hz = Address.parse(path)
    stacked = read_stacked(file)
    with _naming_arrays(file):
        tables = read_streams(file if part else path) if stacked is None else {"": stacked}
    found = by_name(tables)
    if part and spelt(part) in map(spelt, found):
        name = part
    elif part:
        if list(tables) == [""] and found and file.suffix.lower() not in _ARRAYS:
            raise unknown_name("pose", part, found, file=file)
        found = by_name(tables := read_streams(path))
    if not found:
        with _naming_arrays(file):
            raise no_poses(max(tables.values(), key=len))
    chosen = [key for key in found if name is None or spelt(name) in map(spelt, [key, *key.split("/")])]
    if not chosen:
        raise unknown_name("pose stream", str(name), found, file=file)
    if len(chosen) > 1:
        remedy = f"Name one of {', '.join(chosen)}, as in {file.name}:{chosen[0]}"
        raise InputError("there is more than one pose stream", remedy, file=file)

    table, tool, (poses, position, columns) = found[chosen[0]]
    bare = [table.unit(column) is None for column in position]
    poses[:, :3, 3] *= np.where(bare, factor(unit or "mm", "mm"), 1)
    time_s = np.arange(len(table)) / rate_hz if rate_hz else _stamps(table, columns)
    rows = np.flatnonzero(~polled_again(table, tool, poses))
    notes = list(table.notes)
    if len(rows) < len(table):
        notes.append(f"Poses of {tool} that repeat a frame were left out: {len(table) - len(rows)}.")
    log = PoseLog(file, tool, poses[rows], time_s[rows], bool(unit or not any(bare)), notes)
    return _checked(log, lambda index: table.place(rows[index]))


@contextmanager
def _naming_arrays(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if file.suffix.lower() in _ARRAYS:
            error.remedy += ". A 4x4xN array is not read: save it as N rows of 16, as by reshape(T, 16, [])'"
        raise


def _stamps(table: Table, pose_names: list[str]) -> Floats:
    """Under no header, a first column that rises may be a counter, or part of the pose."""
    if table.time_name and table.time_name not in pose_names:
        time_s = table.time_s()
        if table.has_header or not (np.diff(time_s) == 1).all():
            return time_s
    return np.full(len(table), np.nan)


def _checked(log: PoseLog, place: Callable[[int], str]) -> PoseLog:
    if not (known := is_known(log.poses)).any():
        remedy = "Check its status column, that no column is empty, and that its quaternions have length 1"
        raise InputError(f"every sample of {log.name} is missing or invalid", remedy, file=log.path)
    for index in np.flatnonzero(known).tolist():
        if not is_rigid(pose := log.poses[index]):
            cause = f"{log.name} is {'mirrored' if np.linalg.det(pose) < 0 else 'scaled or sheared'}"
            raise InputError(cause, "Give rigid poses", file=log.path, place=place(index))
    missing = missing_note(log.path, log.poses, place, "poses")
    return log._replace(notes=[*log.notes, *missing])
