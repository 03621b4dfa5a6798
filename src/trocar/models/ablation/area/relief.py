"""The uncut surface, as heights on a grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RBFInterpolator, RectBivariateSpline
from scipy.ndimage import map_coordinates

from trocar.core.arrays import Floats, Ints
from trocar.core.errors import InputError

Window = tuple[slice, slice]
WHOLE: Window = (slice(None), slice(None))
MOST_CELLS = 1_000_000
_PATCHES_ACROSS = 16


@dataclass(frozen=True)
class Relief:
    height_mm: Floats
    """Rows run along y and columns along x, as in every map on this grid."""
    cell_mm: float
    centre_mm: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def flat(
        cls, size_mm: ArrayLike, cell_mm: float, centre_mm: tuple[float, float] = (0.0, 0.0)
    ) -> "Relief":
        columns, rows = 2 * np.ceil(np.asarray(size_mm) / 2 / cell_mm - 1e-9) + 1
        if not rows * columns <= MOST_CELLS:
            cause = f"the area needs over {MOST_CELLS:,} cells of {cell_mm:.3g} mm"
            raise InputError(cause, "Check that its sizes are in mm, or split it")
        return cls(np.zeros((int(rows), int(columns))), cell_mm, centre_mm)

    @classmethod
    def of_points(
        cls,
        points_mm: Floats,
        size_mm: ArrayLike,
        cell_mm: float,
        centre_mm: tuple[float, float] = (0.0, 0.0),
    ) -> "Relief":
        """A thin plate through the middles of patches of points, which leaves out their noise and strays."""
        flat, patch_mm = cls.flat(size_mm, cell_mm, centre_mm), np.max(size_mm) / _PATCHES_ACROSS
        inside = np.all(np.abs(points_mm[:, :2] - centre_mm) <= np.divide(size_mm, 2) + patch_mm, axis=1)
        points_mm = points_mm[inside & np.isfinite(points_mm[:, 2])]
        middles_mm = _patch_middles(points_mm, patch_mm)
        if len(middles_mm) < 3 or np.linalg.matrix_rank(middles_mm[:, :2] - middles_mm[0, :2]) < 2:
            raise InputError("the surface's points do not span the area", "Check their frame and units")
        plate = RBFInterpolator(middles_mm[:, :2], middles_mm[:, 2], smoothing=patch_mm**2)
        x_mm, y_mm = (np.linspace(axis[0], axis[-1], _PATCHES_ACROSS + 1) for axis in (flat.x_mm, flat.y_mm))
        coarse_mm = plate(np.stack(np.meshgrid(x_mm, y_mm), axis=-1).reshape(-1, 2)).reshape(len(y_mm), -1)
        return cls(RectBivariateSpline(y_mm, x_mm, coarse_mm)(flat.y_mm, flat.x_mm), cell_mm, centre_mm)

    def fitted_to(self, points_mm: Floats) -> "Relief":
        """Another surface on the same grid."""
        size_mm = self.cell_mm * (np.array(self.height_mm.shape[::-1]) - 1)
        return self.of_points(points_mm, size_mm, self.cell_mm, self.centre_mm)

    @cached_property
    def x_mm(self) -> Floats:
        return self._axis(self.height_mm.shape[1], self.centre_mm[0])

    @cached_property
    def y_mm(self) -> Floats:
        return self._axis(self.height_mm.shape[0], self.centre_mm[1])

    @cached_property
    def highest_mm(self) -> float:
        return float(self.height_mm.max())

    @cached_property
    def slopes(self) -> Floats:
        """Each cell's rise along x and along y."""
        return np.stack([np.gradient(self.height_mm, self.cell_mm, axis=axis) for axis in (1, 0)], axis=-1)

    @cached_property
    def steepness(self) -> Floats:
        return np.asarray(np.linalg.norm(self.slopes, axis=-1))

    def at(self, values: Floats, xy_mm: ArrayLike) -> Floats:
        """A map's values between its cells. Outside the grid they are those of its edge."""
        places = self._places(np.atleast_2d(xy_mm))
        return np.asarray(map_coordinates(values, places.T, order=1, mode="nearest", output=float))

    def cells_of(self, xy_mm: Floats) -> Ints:
        """The nearest row and column, which may lie off the grid."""
        return np.rint(self._places(xy_mm)).astype(np.int64)

    def at_point(self, values: Floats, x_mm: float, y_mm: float) -> float:
        """As `at`, and far quicker for one point."""
        down, across = self._place(x_mm, y_mm)
        row, column = min(int(down), len(values) - 2), min(int(across), values.shape[1] - 2)
        (a, b), (c, d) = values[row : row + 2, column : column + 2].tolist()
        upper, lower = a + (across - column) * (b - a), c + (across - column) * (d - c)
        return float(upper + (down - row) * (lower - upper))

    def slope_at(self, x_mm: float, y_mm: float) -> list[float]:
        down, across = self._place(x_mm, y_mm)
        return list(self.slopes[round(down), round(across)].tolist())

    def holds(self, x_mm: float, y_mm: float) -> bool:
        rows, columns = self.height_mm.shape
        across_mm, down_mm = abs(x_mm - self.centre_mm[0]), abs(y_mm - self.centre_mm[1])
        return bool(2 * across_mm <= columns * self.cell_mm and 2 * down_mm <= rows * self.cell_mm)

    def window(self, x_mm: Sequence[float], y_mm: Sequence[float], reach_mm: float) -> Window:
        """The cells within reach of the box around some points."""
        top, left = self._place(min(x_mm) - reach_mm, min(y_mm) - reach_mm)
        bottom, right = self._place(max(x_mm) + reach_mm, max(y_mm) + reach_mm)
        return slice(int(top), math.ceil(bottom) + 1), slice(int(left), math.ceil(right) + 1)

    def _place(self, x_mm: float, y_mm: float) -> tuple[float, float]:
        """In rows and columns, kept on the grid."""
        rows, columns = self.height_mm.shape
        down = (y_mm - self.centre_mm[1]) / self.cell_mm + (rows - 1) / 2
        across = (x_mm - self.centre_mm[0]) / self.cell_mm + (columns - 1) / 2
        return min(max(down, 0.0), rows - 1), min(max(across, 0.0), columns - 1)

    def _places(self, xy_mm: Floats) -> Floats:
        return np.asarray((xy_mm[..., 1::-1] - (self.y_mm[0], self.x_mm[0])) / self.cell_mm)

    def _axis(self, count: int, centre_mm: float) -> Floats:
        return centre_mm + self.cell_mm * (np.arange(count) - (count - 1) / 2)


def _patch_middles(points_mm: Floats, patch_mm: float) -> Floats:
    """For each square patch, the mean of its points but for those of outlying height."""
    keys = np.floor(points_mm[:, :2] / patch_mm) @ [1, 1e6]
    _, patches, counts = np.unique(keys, return_inverse=True, return_counts=True)
    order = np.lexsort((points_mm[:, 2], patches))
    patches = patches[order]
    rank = (np.arange(len(order)) - (np.cumsum(counts) - counts)[patches] + 0.5) / counts[patches]
    kept = np.abs(rank - 0.5) <= 0.35
    sums_mm = np.column_stack([np.bincount(patches, kept * axis) for axis in points_mm[order].T])
    return np.asarray(sums_mm / np.bincount(patches, kept)[:, None])
