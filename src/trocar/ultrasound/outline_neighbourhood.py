"""The part of a volume round a lesion, with its speckle smoothed to suit the lesion's size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from trocar.core.arrays import Bools, Floats
from trocar.core.frames import apply
from trocar.formats.volumes import Volume
from trocar.ultrasound.outline_surface import Surface, sphere
from trocar.ultrasound.slices import mm_to_index

_REACH = 4.0


class Neighbourhood:
    def __init__(self, volume: Volume, surface: Surface, blur: float) -> None:
        """`blur` is a share of the surface's radius."""
        spacing_mm, size = volume.spacing_mm[::-1], volume.voxels.shape
        middle = apply(mm_to_index(volume), surface.centre)[::-1].clip(0, np.subtract(size, 1))
        reach = _REACH * surface.radius / spacing_mm + 2
        low, high = (middle - reach).clip(0).astype(int), np.minimum(middle + reach + 1, size).astype(int)
        blur_voxels = blur * surface.radius / spacing_mm
        block = np.clip(blur_voxels.astype(int), 1, high - low)
        count = (high - low) // block
        part = volume.voxels[tuple(map(slice, low, low + count * block))]
        blocks = part.reshape(np.column_stack([count, block]).ravel())
        levels = np.nan_to_num(blocks.mean(axis=(1, 3, 5), dtype=np.float32))
        swept = _swept(levels, part)
        sums, weights = (
            ndimage.gaussian_filter(each, np.maximum(blur_voxels / block, 0.6), mode="nearest", truncate=3)
            for each in (levels * swept, swept.astype(np.float32))
        )
        self._levels = np.where(swept, sums / np.maximum(weights, 1e-6), np.nan)
        block_to_index = np.eye(4)
        block_to_index[:3] = np.column_stack([np.diag(block[::-1]), (low + (block - 1) / 2)[::-1]])
        self._mm_to_block = mm_to_index(Volume(levels, volume.index_to_mm @ block_to_index))

    def along(self, surface: Surface, steps: Floats) -> Floats:
        """For each ray, the brightness at `exp(steps)` times the surface's radius. NaN where unknown."""
        points = surface.centre + surface.spokes(sphere(3)[0])[:, None] * np.exp(steps)[:, None]
        places = np.moveaxis(apply(self._mm_to_block, points)[..., ::-1], -1, 0)
        return np.asarray(ndimage.map_coordinates(self._levels, places, float, order=1, cval=np.nan))


def _swept(levels: NDArray[np.float32], voxels: NDArray[Any]) -> Bools:
    """A reconstruction is zero where the probe never passed. A cyst may be too, but tissue encloses it."""
    is_drawing = ((voxels == 0) | (voxels == voxels.max())).all()
    if is_drawing or levels.all():
        return np.ones(levels.shape, bool)
    is_blank = ndimage.binary_opening(levels == 0, np.ones((2, 2, 2)))
    pieces, _ = ndimage.label(np.pad(is_blank, 1, constant_values=True))
    # A block at the sweep's edge is partly blank.
    return np.asarray(ndimage.binary_erosion(pieces[1:-1, 1:-1, 1:-1] != pieces[0, 0, 0], border_value=1))
