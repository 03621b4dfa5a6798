"""Poses in tables: a position beside a rotation, or the numbers of a matrix."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.core.frames import is_rigid
from trocar.estimation.poses import pose_matrices
from trocar.formats.tables.names import unique
from trocar.formats.tables.pose_names import Form, PoseColumns, numbered_columns, pose_columns
from trocar.formats.tables.table import Table

_ORDERS = tuple(map("".join, itertools.permutations("XYZ")))
ROTATIONS = {3: ("vector", *_ORDERS), 4: ("wxyz", "xyzw"), 9: ("rows", "columns")}
"""How a rotation of so many numbers may be meant. `ZYX` turns about z, then the new y, then the newest x."""

_MEANT = {"quaternion": "wxyz", "matrix": "rows", "vector": "vector", "roll": "ZYX"}
_HINTS = {
    3: "vector (as in Universal Robots and OpenCV), or an order of Euler angles such as ZYX",
    4: "wxyz, or xyzw (as in ROS and TUM files)",
    9: "rows, or columns",
}
_ROW_START = re.compile(r"(?i)(\D*)([01x])(_?)\2 \1\2\3[12y]")
_SAMPLE_ROWS = 100
_MOST_SEARCHED_COLUMNS = 100
_STACKED_NAMES = [f"m{row}{column}" for row in range(4) for column in range(4)]


class Poses(NamedTuple):
    matrices: Floats
    """A 4x4 matrix in millimetres for each row. A missing pose is NaN."""
    position: list[str]
    columns: list[str]


def read_poses(table: Table) -> dict[str, Floats]:
    return {name: poses.matrices for name, poses in find_poses(table).items()}


def find_poses(table: Table, rotation: str | None = None) -> dict[str, Poses]:
    """By tool. `rotation`, one of `ROTATIONS`, is for a table whose names leave that open."""
    found = []
    for columns in pose_columns(table):
        if meant := _meant(table, columns, rotation):
            found.append((columns.name, _composed(table, columns, meant)))
    found = found or list(_matrices(table))
    if not found and (unnamed := _unnamed(table)) and (meant := _meant(table, unnamed, rotation)):
        found = [("pose", _composed(table, unnamed, meant))]
    return dict(zip(unique([name for name, _ in found]), (poses for _, poses in found), strict=True))


def no_poses(table: Table) -> InputError:
    """Why `find_poses` finds none."""
    if doubtful := next(iter(pose_columns(table)), None) or _unnamed(table):
        cause = f"the columns {', '.join(doubtful.rotation)} do not say how their rotation is meant"
        return InputError(cause, f"Give --rotation {_HINTS[len(doubtful.rotation)]}", file=table.path)
    remedy = "Name the columns x, y, z, qw, qx, qy, qz, or give the 12 or 16 numbers of rigid matrices"
    listed = ", ".join(table.names[:20]) + ", ..." * (len(table.names) > 20)
    return InputError(f"there are no poses among the columns {listed}", remedy, file=table.path)


def polled_again(table: Table, name: str, poses: Floats) -> Bools:
    """The rows in which a tracker that was asked too soon gave its last frame once more."""
    again = np.zeros(len(table), bool)
    counter = table.find(f"{name}_frame", "frame", "frame_number")
    if counter and counter in table.numeric_names and table.time_name:
        same_frame = np.diff(table.numbers([counter])[:, 0]) == 0
        again[1:] = same_frame & (poses[1:] == poses[:-1]).all(axis=(1, 2))
    return again


def unstacked(table: Table) -> Table:
    """Matrices of three or four rows, one below another, get a row each. Any other table is left as it is."""
    if not 4 <= len(table.names) <= 6 or len(names := (head := _head(table)).numeric_names[-4:]) < 4:
        return table
    cells = _lenient(head, names)
    for rows in (4, 3):
        blocks = cells[: len(cells) // rows * rows].reshape(-1, 4 * rows)
        if len(blocks) > 1 and _mostly_rigid(blocks) is not None:
            whole = len(table) // rows * rows
            numbers = table.numbers(names)[:whole].reshape(-1, 4 * rows)
            firsts = table.rows((np.arange(len(table)) % rows == 0) & (np.arange(len(table)) < whole))
            note = "The last matrix is cut off and was left out." if whole < len(table) else ""
            # Only the last column is a length.
            unit = f" ({stated})" if (stated := table.heading(names[3]).stated) else ""
            spelt = [name + unit * name.endswith("3") for name in _STACKED_NAMES]
            joined = firsts.with_columns(dict(zip(spelt, numbers.T, strict=False)), note)
            return replace(joined, cells=joined.cells.drop(names))
    return table


def _meant(table: Table, columns: PoseColumns, rotation: str | None) -> str | None:
    if columns.form in _MEANT and columns.form != "roll":
        return _MEANT[columns.form]
    if rotation in ROTATIONS[len(columns.rotation)]:
        return rotation
    is_vicon = table.find("sub_frame") and not any("euler" in name.casefold() for name in columns.rotation)
    return "vector" if is_vicon and columns.form == "angles" else _MEANT.get(columns.form)


def _composed(table: Table, columns: PoseColumns, meant: str) -> Poses:
    if columns.form == "quaternion":
        # In `x, y, z, w, x, y, z`, only the numbers tell to which three the w belongs.
        other = [columns.rotation[0], *columns.position]
        if _are_unit(_head(table), other) and not _are_unit(_head(table), columns.rotation):
            columns = columns._replace(position=columns.rotation[1:], rotation=other)
    positions, names = table.numbers(columns.position, "mm"), columns.rotation
    if len(names) == 4:
        matrices = pose_matrices(positions, np.roll(table.numbers(names), int(meant == "xyzw"), axis=1))
    elif len(names) == 9:
        turns = table.numbers(names).reshape(-1, 3, 3)
        matrices = np.tile(np.eye(4), (len(table), 1, 1))
        matrices[:, :3, :3], matrices[:, :3, 3] = turns.mT if meant == "columns" else turns, positions
        matrices[~turns.any(axis=(1, 2))] = np.nan
    else:
        angles = table.numbers(names, "rad")
        if not table.unit(names[0]) and (abs(angles) > 2 * np.pi + 0.01).any():
            angles = np.radians(angles)
        # Unnamed angles stand in the order in which they turn.
        by_axis = meant != "vector" and columns.name
        turns = angles[:, ["XYZ".index(axis) for axis in meant]] if by_axis else angles
        matrices = pose_matrices(positions, quaternions_of(turns, meant))
        matrices[~np.c_[positions, angles].any(axis=1)] = np.nan
    return Poses(matrices, columns.position, [*columns.position, *names])


def quaternions_of(angles_rad: Floats, meant: str) -> Floats:
    """w, x, y, z from rotation vectors, or from Euler angles in the order in which they turn."""
    from scipy.spatial.transform import Rotation

    known = np.isfinite(angles_rad).all(axis=1, keepdims=True)
    angles = np.where(known, angles_rad, 0)
    turns = Rotation.from_rotvec(angles) if meant == "vector" else Rotation.from_euler(meant, angles)
    return np.where(known, turns.as_quat(scalar_first=True), np.nan)


def _matrices(table: Table) -> Iterator[tuple[str, Poses]]:
    """Numbered sets of 16 or 12 columns, or else any such run, whose numbers are rigid matrices."""
    numeric = table.numeric_names
    if len(numeric) < 12:
        return
    candidates = [(name, names) for name, names in numbered_columns(table) if len(names) in (12, 16)]
    if len(numeric) <= _MOST_SEARCHED_COLUMNS:
        candidates += [("", numeric[at : at + n]) for n in (16, 12) for at in range(len(numeric) - n + 1)]
    sample = table.rows(np.arange(len(table)) % -(-len(table) // _SAMPLE_ROWS) == 0)
    cells, column = _lenient(sample, numeric), {name: index for index, name in enumerate(numeric)}
    found, taken = [], set[str]()
    for name, names in candidates:
        if not (taken.isdisjoint(names) and column.keys() >= {*names}):
            continue
        if (by_columns := _mostly_rigid(cells[:, list(map(column.__getitem__, names))])) is not None:
            taken.update(names)
            position = names[12:15] if by_columns else names[3:12:4]
            matrices = _as_matrices(table.numbers(names), by_columns)
            matrices[:, :3, 3] = table.numbers(position, "mm")
            matrices[~matrices[:, :3, :3].any(axis=(1, 2))] = np.nan
            found.append((name, Poses(matrices, position, names)))
    for name, poses in found:
        yield name if name and len(found) > 1 else "pose", poses


def _unnamed(table: Table) -> PoseColumns | None:
    """A position and a rotation side by side, perhaps after a time or a counter."""
    names = table.numeric_names
    sizes = [size for size in (9, 4, 3) if 0 <= len(names) - 3 - size <= 1 + (size > 3)]
    for size in sizes:
        first = len(names) - 3 - size
        for at, turn in ((first, first + 3), (first + size, first)):
            is_placed = not table.has_header or (
                table.stem(names[at]) == "x" and table.stem(names[turn])[:1] != "q"
            )
            if is_placed if size == 3 else _are_unit(_head(table), names[turn : turn + size]):
                # `r11, r12` and `Rxx, Rxy` are a row.
                by_rows = size == 9 and _ROW_START.fullmatch(" ".join(names[turn : turn + 2]))
                form: Form = "matrix" if by_rows else "open"
                return PoseColumns("", names[at : at + 3], names[turn : turn + size], form)
    return None


def _are_unit(table: Table, names: list[str]) -> bool:
    """Whether most known rows have the length of a quaternion, or of a rotation's nine numbers."""
    lengths = np.linalg.norm(_lenient(table, names), axis=1) / (np.sqrt(3) if len(names) == 9 else 1)
    return bool(2 * np.sum(abs(lengths - 1) < 0.01) > np.sum(lengths > 0))


def _mostly_rigid(rows: Floats) -> bool | None:
    """Whether rigid matrices are listed column by column, or None if these are none."""
    rows = rows[np.isfinite(rows).all(axis=1) & rows[:, :11].any(axis=1)]
    if not (abs(np.linalg.norm(rows[:, :3], axis=1) - 1) < 0.01).any():  # Quick, for wide tables.
        return None
    for by_columns in (False, True)[: 1 + (rows.shape[1] == 16)]:
        if 2 * sum(map(is_rigid, _as_matrices(rows, by_columns))) > len(rows):
            return by_columns
    return None


def _as_matrices(rows: Floats, by_columns: bool) -> Floats:
    matrices = np.tile(np.eye(4), (len(rows), 1, 1))
    matrices[:, : rows.shape[1] // 4] = rows.reshape(len(rows), rows.shape[1] // 4, 4)
    return matrices.mT.copy() if by_columns else matrices


def _head(table: Table) -> Table:
    return replace(table, cells=table.cells.head(_SAMPLE_ROWS), lines=table.lines[:_SAMPLE_ROWS])


def _lenient(table: Table, names: list[str]) -> Floats:
    """For telling a layout. A stray word is refused when its column is read."""
    try:
        return table.numbers(names)
    except InputError:
        return table.cells.select(pl.col(names).cast(pl.Float64, strict=False)).to_numpy().astype(float)
