"""A wanted depth map, as a user's table of points gives it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError, blamed_on
from trocar.formats.tables import Table, TableLike, as_table
from trocar.models.ablation.area.relief import Relief
from trocar.models.ablation.cuts import DEEPEST_MM

_COLUMNS = {
    "x": ("x",),
    "y": ("y",),
    "depth": ("depth", "wanted_depth", "target_depth", "wanted", "target"),
    "z": ("z", "height", "surface"),
    "cut": ("cut", "measured", "measured_depth", "cut_depth"),
}
_REQUIRED = ("x", "y", "depth")
_FLAGS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "x"), True) | dict.fromkeys(
    ("", "0", "0.0", "0,0", "false", "no", "n"), False
)
_CELLS_PER_RADIUS, _BORDER_RADII = 2.5, 5.0
_MOST_NOISE_MM = 0.1
_POSITIVE = "Give depths below the surface as positive"
_GAP = 1.6
"""A triangle with a side this many times as long as is usual spans a gap between the points."""


class Wanted(NamedTuple):
    relief: Relief
    depth_mm: Floats
    keep_out: Bools
    cut_mm: Floats
    """What is already removed."""
    notes: list[str]


def read_wanted(data: TableLike, beam_radius_mm: float) -> Wanted:
    """Depths are linear between neighbouring points, and nothing is wanted where there are none."""
    table = as_table(data)
    names = {ours: name for ours, stems in _COLUMNS.items() if (name := table.find(*stems))}
    if missing := [ours for ours in _REQUIRED if ours not in names]:
        cause = f"there is no column {missing[0]}_mm, among: {', '.join(table.names[:12])}"
        raise InputError(cause, "Give each point a row with x_mm, y_mm and depth_mm", file=table.path)
    columns = {ours: table.numbers([name], "mm")[:, 0] for ours, name in names.items()}
    flag = table.find("keep_out", "keepout", "avoid")
    kept_out = _flags(table, flag) if flag else np.zeros(len(table), dtype=bool)
    columns["depth"] = np.where(kept_out & np.isnan(columns["depth"]), 0.0, columns["depth"])
    for ours, values in columns.items():
        is_depth = ours in ("depth", "cut")
        _refuse(table, ~np.isfinite(values), f"{names[ours]} has no number", "Fill it in, or delete the row")
        _refuse(
            table,
            is_depth & (values > DEEPEST_MM),
            f"{names[ours]} is over {DEEPEST_MM:g} mm",
            "State its unit, as in 'depth (um)'",
        )
    _refuse(table, columns["depth"] < 0, "the depth is negative", _POSITIVE)
    if "cut" in columns:  # Noise leaves some depths under zero, but not further than the crater is deep.
        raised = columns["cut"] < -max(columns["cut"].max(), _MOST_NOISE_MM)
        _refuse(table, raised, f"{names['cut']} is negative", _POSITIVE)
    xy_mm = np.column_stack([columns["x"], columns["y"]])
    repeated = np.ones(len(table), dtype=bool)
    repeated[np.unique(xy_mm, axis=0, return_index=True)[1]] = False
    _refuse(table, repeated, "this point is given twice", "Keep one row for it")

    with blamed_on(table.path):
        if not (columns["depth"][~kept_out] > 0).any():
            raise InputError("no depth above zero is wanted anywhere", "Check the column of depths")
        size_mm = np.ptp(xy_mm, axis=0) + 2 * _BORDER_RADII * beam_radius_mm
        x_mm, y_mm = (xy_mm.min(axis=0) + xy_mm.max(axis=0)) / 2
        relief = Relief.flat(size_mm, beam_radius_mm / _CELLS_PER_RADIUS, (x_mm, y_mm))
        mesh = _Mesh(xy_mm, relief)
        if "z" in columns:
            relief = relief.fitted_to(np.column_stack([xy_mm, columns["z"]]))
    lone = mesh.lone & (columns["depth"] > 0) & ~kept_out
    _refuse(table, lone, "this point is far from the others, for their spacing", "Spread the points evenly")
    keep_out = mesh.near(kept_out)
    cut_mm = mesh.between(columns.get("cut", np.zeros(len(table))).clip(0.0))
    unread = [name for name in table.names if name not in (*names.values(), flag)]
    notes = [f"Columns that were not read: {', '.join(unread)}."] if unread else []
    return Wanted(relief, mesh.between(columns["depth"]) * ~keep_out, keep_out, cut_mm, notes)


class _Mesh:
    def __init__(self, xy_mm: Floats, relief: Relief) -> None:
        try:
            triangles = Delaunay(xy_mm)
        except QhullError:
            raise InputError(
                "the points lie on one line", "Give points all over the area, or use --depth"
            ) from None
        cells_mm = np.stack(np.meshgrid(relief.x_mm, relief.y_mm), axis=-1)
        corners_mm = xy_mm[triangles.simplices]
        longest_mm = np.linalg.norm(corners_mm - np.roll(corners_mm, 1, axis=1), axis=2).max(axis=1)
        found = triangles.find_simplex(cells_mm, tol=1e-9)
        joined = longest_mm <= _GAP * np.median(longest_mm)
        self._inside = (found >= 0) & joined[found]
        self.lone = ~np.isin(np.arange(len(xy_mm)), triangles.simplices[joined])
        """The points with only gaps around them."""
        affine = triangles.transform[found]
        weights = np.einsum("...ij,...j->...i", affine[..., :2, :], cells_mm - affine[..., 2, :])
        self._weights = np.concatenate([weights, 1 - weights.sum(axis=-1, keepdims=True)], axis=-1)
        self._corners = triangles.simplices[found]
        self._xy_mm, self._relief = xy_mm, relief
        self._cells_mm = cells_mm
        self._spacing_mm = float(np.median(longest_mm))

    def between(self, values: Floats) -> Floats:
        return np.where(self._inside, np.sum(self._weights * values[self._corners], axis=-1), 0.0).round(9)

    def near(self, chosen: Bools) -> Bools:
        """The cells that are nearest to a chosen point, and at least the one that holds it."""
        if not chosen.any():
            return np.zeros(self._inside.shape, dtype=bool)
        distance_mm, nearest = KDTree(self._xy_mm).query(self._cells_mm)
        cells = chosen[nearest] & (distance_mm <= self._spacing_mm)
        cells[*self._relief.cells_of(self._xy_mm[chosen]).T] = True
        return np.asarray(cells)


def _flags(table: Table, name: str) -> Bools:
    texts = [text.casefold() for text in table.text(name)]
    _refuse(table, ~np.isin(texts, list(_FLAGS)), f"{name} is neither 0 nor 1", "Write 1 or yes to keep out")
    return np.array([_FLAGS[text] for text in texts], dtype=bool)


def _refuse(table: Table, wrong: Bools, cause: str, remedy: str) -> None:
    if wrong.any():
        raise InputError(cause, remedy, file=table.path, place=table.place(int(wrong.argmax())))
