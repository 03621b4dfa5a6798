"""Lists of points: tables, 3D Slicer's markups, and point clouds. What states RAS is turned to LPS."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.frames import Axes, to_lps
from trocar.core.units import factor
from trocar.estimation.poses import is_known
from trocar.formats.markups import read_fiducials, read_markups, stated_axes
from trocar.formats.meshes import MODEL_SUFFIXES, Mesh, Model, read_model, without_missing
from trocar.formats.tables import Table, read_table
from trocar.formats.tables.delimited import read_delimited
from trocar.formats.tables.pose_names import position_groups
from trocar.formats.text import read_text

CLOUD_SUFFIXES = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_OTHER_LAYOUTS = {
    ".pp": "MeshLab's picked points",
    ".mps": "an MITK point set",
    ".acsv": "a 3D Slicer 4 annotation",
    ".mrb": "a 3D Slicer scene",
    ".mrml": "a 3D Slicer scene",
    ".tag": "an MNI tag file",
}


class Points(NamedTuple):
    path: Path
    positions_mm: Floats
    """NaN for one that is missing."""
    place: Callable[[int], str]
    """Where a point is in the file."""
    labels: Sequence[str] = ()
    axes: Axes = None
    """What the file states. The positions are LPS if it states either."""
    states_unit: bool = False
    notes: Sequence[str] = ()


def is_table(path: PathLike) -> bool:
    """Whether a list of points is one that `points_of` reads."""
    return Path(path).suffix.lower() not in (".json", ".fcsv", *MODEL_SUFFIXES, *_OTHER_LAYOUTS)


def read_points(path: PathLike, unit: str | None = None) -> Points:
    """`unit` is for a file that states none."""
    suffix = Path(path).suffix.lower()
    if suffix in _OTHER_LAYOUTS:
        remedy = "Save the points as .mrk.json, or as a table with the columns x, y and z"
        raise InputError(f"this is {_OTHER_LAYOUTS[suffix]}, which is not read", remedy, file=path)
    if suffix in MODEL_SUFFIXES:
        mesh, axes, _, notes = read_model(path)
        if len(mesh.triangles):
            raise InputError("this is a surface, and no list of points", "Mark points on it", file=path)
        positions = mesh.vertices_mm * factor(unit or "mm", "mm")
        return Points(Path(path), positions, _numbered, (), axes, bool(unit), notes)
    if is_table(path):
        return points_of(_table(path), unit)
    positions, places, labels, axes = (read_markups if suffix == ".json" else read_fiducials)(Path(path))
    if not len(positions):
        raise InputError("the markups have no points", "Place them, and save again", file=path)
    return Points(Path(path), positions, places.__getitem__, labels, axes, True)


def read_surface(path: PathLike) -> Model:
    """A mesh, or a point cloud from any list of points."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*CLOUD_SUFFIXES, *_TABLE_SUFFIXES):
        return read_model(path)
    table = _table(path)
    points = points_of(table)
    normals = None
    named = [group.ordered() for group in table.groups if group.quantity in ("n", "normal")]
    if names := named[0] if named else [] if table.has_header else table.numeric_names[3:][-3:]:
        columns = table.numbers(names)
        # Without a header, colours stand in the same place.
        is_unit = len(names) == 3 and np.mean(abs(np.linalg.norm(columns, axis=1) - 1) < 0.01) > 0.9
        normals = columns if is_unit else None
    cloud = Mesh(points.positions_mm, np.empty((0, 3), np.int64))
    turned = None if normals is None else normals * to_lps(points.axes).diagonal()[:3]
    return without_missing(path, Model(cloud, points.axes, turned, points.notes))


def points_of(table: Table, unit: str | None = None) -> Points:
    names, axes = _point_columns(table)
    bare = [table.unit(name) is None for name in names]
    positions = table.numbers(names, "mm") * np.where(bare, factor(unit or "mm", "mm"), 1)
    positions *= to_lps(axes).diagonal()[:3]
    if defined := table.find("defined"):
        positions[table.numbers([defined])[:, 0] == 0] = np.nan
    label = table.find("label", "name", "landmark")
    labels = table.text(label) if label else ()
    return Points(table.path, positions, table.place, labels, axes, bool(unit or not any(bare)), table.notes)


def missing_note(path: Path, samples: Floats, place: Callable[[int], str], noun: str) -> list[str]:
    """A sentence that counts the samples with a missing number, if there are any."""
    rows = np.flatnonzero(~is_known(samples))
    listed = ", ".join(map(place, rows[:3].tolist())) + ", ..." * (len(rows) > 3)
    counted = f"{len(rows)} of {len(samples)} {noun}"
    return [f"{path.name}: left out {counted} as missing or invalid ({listed})."] if len(rows) else []


def pair_points(moving: Points, fixed: Points) -> tuple[Floats, Floats, list[str]]:
    """By label where the labels of one are all among the other's, and otherwise in order.

    The last item says what was done.
    """
    notes = []
    for points in (moving, fixed):
        notes += [*points.notes, *missing_note(points.path, points.positions_mm, points.place, "points")]
    if moving.axes or fixed.axes:
        told = {
            "RAS": "states RAS, and was turned to LPS",
            "LPS": "states LPS",
            None: "is taken as it stands",
        }
        notes.append(f"{'; '.join(f'{points.path.name} {told[points.axes]}' for points in (moving, fixed))}.")
    first, second = ({label: row for row, label in enumerate(points.labels)} for points in (moving, fixed))
    shared = [label for label in first if label in second]
    are_distinct = len(first) == len(moving.positions_mm) and len(second) == len(fixed.positions_mm)
    if not are_distinct or len(shared) < min(len(first), len(second)) or list(first) == list(second):
        return moving.positions_mm, fixed.positions_mm, notes
    alone = [label for label in first | second if label not in shared]
    notes.append("The points were paired by label" + (f", without {', '.join(alone)}." if alone else "."))
    rows = [first[label] for label in shared], [second[label] for label in shared]
    return moving.positions_mm[rows[0]], fixed.positions_mm[rows[1]], notes


def _table(path: PathLike) -> Table:
    if Path(path).suffix.lower() != ".pts":
        return read_table(path)
    # Its first line counts the points.
    return read_delimited(Path(path), re.sub(r"\A\s*\d+ *(?=\n)", "", read_text(path, limits.TABLE_BYTES)))


def _numbered(index: int) -> str:
    return f"point {index + 1}"


def _point_columns(table: Table) -> tuple[list[str], Axes]:
    spellings: dict[Axes, tuple[str, ...]] = {
        "LPS": ("l left", "p posterior", "s superior"),
        "RAS": ("r right", "a anterior", "s superior"),
    }
    for axes, spelt in spellings.items():
        if len(names := [name for stems in spelt if (name := table.find(*stems.split()))]) == 3:
            return names, axes
    found = position_groups(table)
    found = [group for group in found if not group.quantity] or found
    if len(found) == 1:
        names = found[0].ordered()
    elif found:
        listed = "; ".join(", ".join(group.ordered()) for group in found)
        raise InputError(
            f"there are several sets of points: {listed}", "Name one x, y and z", file=table.path
        )
    else:
        names = table.numeric_names
        if not table.has_header and table.path.suffix.lower() in CLOUD_SUFFIXES:
            names = names[:3]
        elif len(names) == 4 and (np.diff(table.numbers(names[:1])[:, 0]) == 1).all():
            names = names[1:]
    if len(names) != 3:
        cause = "it is not clear which columns are the points"
        raise InputError(cause, "Name them x, y and z", file=table.path)
    in_name = re.search(r"(?i)(?<![a-z])(ras|lps)(?![a-z])", names[0])
    header = f"space={in_name[1]}" if in_name else "\n".join(map(" ".join, table.preamble))
    return names, stated_axes(header)
