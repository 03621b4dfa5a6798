"""A volume cut square to the axes of its millimetres, however its own grid is turned."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from trocar.core.arrays import Floats
from trocar.core.frames import apply
from trocar.formats.volumes import Volume

SCREEN_AXES = np.array([[[0, 1, 0], [0, 0, -1]], [[1, 0, 0], [0, 0, -1]], [[1, 0, 0], [0, 1, 0]]], float)
"""For a cut square to x, y and z: the directions right and down on the screen, as 3D Slicer has them."""
_MOST_PIXELS = 640


def mm_to_index(volume: Volume) -> Floats:
    return np.asarray(np.linalg.inv(volume.index_to_mm))


def corners_mm(volume: Volume) -> Floats:
    """The eight outer corners, of which those whose numbers differ in one bit share an edge."""
    ends = [(-0.5, size - 0.5) for size in volume.voxels.shape[::-1]]
    return apply(volume.index_to_mm, np.array(list(product(*ends))))


class Cut(NamedTuple):
    origin_mm: Floats
    """The outer corner of the first pixel."""
    steps_mm: Floats
    """From one pixel to the next, right and down."""
    shape: tuple[int, int]

    @classmethod
    def through(cls, bounds_mm: Floats, axis: int, position_mm: float, finest_mm: float) -> "Cut":
        """Across the whole box between two corners."""
        reach = bounds_mm @ SCREEN_AXES[axis].T
        pixel_mm = max(finest_mm, np.ptp(reach, axis=0).max() / _MOST_PIXELS)
        origin = reach.min(axis=0) @ SCREEN_AXES[axis] + position_mm * np.eye(3)[axis]
        columns, rows = np.maximum(np.ceil(np.ptp(reach, axis=0) / pixel_mm - 1e-6), 1).astype(int).tolist()
        return cls(origin, pixel_mm * SCREEN_AXES[axis], (rows, columns))

    def to_mm(self, pixels: Floats) -> Floats:
        """From (column, row), with the first pixel's centre at (0, 0)."""
        return np.asarray(self.origin_mm + (pixels + 0.5) @ self.steps_mm)

    def of(self, volume: Volume, order: int = 1) -> NDArray[np.float32]:
        """NaN outside the volume. An `order` of 0 takes the nearest voxel."""
        grid = np.moveaxis(np.indices(self.shape, float)[::-1], 0, -1)
        indices = apply(mm_to_index(volume), self.to_mm(grid))[..., ::-1]
        is_inside = ((indices >= -0.5) & (indices <= np.subtract(volume.voxels.shape, 0.5))).all(axis=-1)
        levels = np.full(self.shape, np.nan, np.float32)
        levels[is_inside] = ndimage.map_coordinates(
            volume.voxels, indices[is_inside].T, np.float32, order=order, mode="nearest"
        )
        return levels
