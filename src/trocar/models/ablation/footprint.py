"""Where a path's dose lands on a grid over the surgical field."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats, Ints
from trocar.models.ablation.dose import energy_density_j_mm2

MOST_VERTICES = 256
_CELLS_PER_RADIUS = 5
_MOST_CELLS_ACROSS = 800
_MOST_STEPS = 4000
_REACH_CELLS = 8
_LEAST_SHARE = 0.02


class Grid(NamedTuple):
    """A square, centred on the origin, with a margin for the beam."""

    field_mm: float
    cell_mm: float

    @classmethod
    def for_beam(cls, field_mm: float, beam_radius_mm: float) -> "Grid":
        """A beam too fine for the grid is taken as wider, which overstates its neighbours' dose."""
        return cls(field_mm, max(beam_radius_mm / _CELLS_PER_RADIUS, field_mm / _MOST_CELLS_ACROSS))

    @property
    def across(self) -> int:
        return 2 * (math.ceil(self.field_mm / 2 / self.cell_mm) + _REACH_CELLS) + 1


class Footprint(NamedTuple):
    """Dose as a share of that in the middle of an equally long straight line. A crossing gets 2."""

    vertices_mm: Floats
    length_mm: float
    cells: Ints
    shares: Floats
    along: Ints
    """Indices into `cells` of the places on the path itself, evenly spaced from its start to its end."""
    places_mm: Floats

    def swept_mm2(self, beam_radius_mm: float) -> float:
        """The area that the beam passes over. A raster's is that of its box."""
        box_mm2 = float(np.prod(np.ptp(self.vertices_mm, axis=0) + 2 * beam_radius_mm))
        return min(1 / energy_density_j_mm2(1.0, beam_radius_mm, self.length_mm), box_mm2)


def straight(length_mm: float) -> list[list[float]]:
    return [[-length_mm / 2, 0.0], [length_mm / 2, 0.0]]


def raster(corners: ArrayLike, spacing_mm: float) -> Floats:
    """To and fro along x over the box between two corners, with lines at most this far apart."""
    (left, top), (right, bottom) = np.sort(np.asarray(corners, dtype=float), axis=0)
    lines = 1 + math.ceil(min((bottom - top) / spacing_mm - 1e-9, MOST_VERTICES))
    x_mm = np.resize([left, right, right, left], 2 * lines)
    return np.column_stack([x_mm, np.linspace(top, bottom, lines).repeat(2)])


def footprint_of(vertices: ArrayLike, grid: Grid) -> Footprint:
    """For a Gaussian beam running to and fro at constant speed. An impossible path is a ValueError."""
    vertices_mm = np.array(vertices, dtype=float)
    if vertices_mm.ndim != 2 or vertices_mm.shape[1] != 2 or not 0 < len(vertices_mm) <= MOST_VERTICES:
        raise ValueError(f"a path is 1 to {MOST_VERTICES} points of x and y")
    if not np.all(np.abs(vertices_mm) <= grid.field_mm / 2):
        raise ValueError(f"the path leaves the field, which is {grid.field_mm:g} mm wide")
    arc_mm = np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(vertices_mm, axis=0).T))])
    length_mm = float(arc_mm[-1])
    steps = max(1, math.ceil(length_mm / grid.cell_mm))
    if steps > _MOST_STEPS:
        raise ValueError(f"a path is at most {_MOST_STEPS * grid.cell_mm:g} mm long")
    edges_and_middles_mm = np.linspace(0.0, length_mm, 2 * steps + 1)
    points_mm = np.column_stack([np.interp(edges_and_middles_mm, arc_mm, axis) for axis in vertices_mm.T])
    places_mm, strides_mm = points_mm[1::2], np.diff(points_mm[::2], axis=0)

    # From here on lengths are in cells.
    places = places_mm / grid.cell_mm + grid.across // 2
    nearest = np.rint(places).astype(np.int64)
    near = nearest[:, :, None] + np.arange(-_REACH_CELLS, _REACH_CELLS + 1)
    beam = _beam(near - places[:, :, None])
    flat = near[:, 1, :, None] * grid.across + near[:, 0, None, :]
    first = flat.min()
    doses = np.bincount((flat - first).ravel(), (beam[:, 1, :, None] * beam[:, 0, None, :]).ravel())
    doses = doses / _beam((np.arange(steps) - (steps - 1) / 2) * length_mm / steps / grid.cell_mm).sum()

    # A cell that the path runs through stands for the path itself, not for its own centre a little aside.
    on_path = nearest[:, 1] * grid.across + nearest[:, 0] - first
    offsets = nearest - places
    forward = strides_mm / np.maximum(np.hypot(*strides_mm.T), 1e-12)[:, None]
    aside = np.sqrt(np.maximum(np.sum(offsets**2, axis=1) - np.sum(offsets * forward, axis=1) ** 2, 0.0))
    doses[on_path] = doses[on_path] / _beam(aside)
    cells = np.flatnonzero(doses >= _LEAST_SHARE)
    return Footprint(
        vertices_mm, length_mm, cells + first, doses[cells], np.searchsorted(cells, on_path), places_mm
    )


def _beam(distance_cells: Floats) -> Floats:
    return np.exp(-2 * (distance_cells / _CELLS_PER_RADIUS) ** 2)
