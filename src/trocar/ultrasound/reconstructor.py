"""A volume that grows a frame at a time, live or from a file."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.formats.volumes import Volume
from trocar.ultrasound.reconstruction_settings import ReconstructionSettings

MOST_VOXELS = 1 << 28
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BORDER = 1
"""Voxels on each side, which spare the kernels a test for each of a pixel's eight neighbours."""


class Grid(NamedTuple):
    """The box of voxels that a `Reconstructor` fills."""

    origin_mm: tuple[float, ...]
    """The centre of the first voxel."""
    size: tuple[int, ...]
    """Voxels along x, y and z."""

    @classmethod
    def from_settings(cls, settings: ReconstructionSettings) -> "Grid":
        if not settings.fixes_grid or settings.output_extent is None:
            raise InputError("the volume has no bounds", "Set OutputOrigin and OutputExtent, or pass a Grid")
        first, last = np.reshape(settings.output_extent, (3, 2)).T
        origin_mm = settings.output_origin + first * settings.output_spacing
        return cls(tuple(origin_mm.tolist()), tuple((last - first + 1).tolist()))

    @classmethod
    def around(cls, poses: Floats, shape: tuple[int, ...], settings: ReconstructionSettings) -> "Grid":
        """The grid that holds the clip rectangle of frames of `shape` at each of `poses`."""
        rows, columns = _clip_rectangle(shape, settings)
        ends = itertools.product((columns.start, columns.stop - 1), (rows.start, rows.stop - 1), [0], [1])
        corners_mm = (poses @ np.array(list(ends)).T)[:, :3]
        low, high = corners_mm.min(axis=(0, 2)), corners_mm.max(axis=(0, 2))
        size = np.round((high - low) / settings.output_spacing) + 1
        return cls(tuple(low.tolist()), tuple(map(int, size)))


class Reconstructor:
    """Call `add` for each frame and `volume` whenever one is wanted.

    With linear interpolation PLUS rounds a voxel's mean to the frames' type after every pixel, and so does
    this, so that the volumes agree. `exact_mean` rounds once, which does not favour the first frames.
    """

    def __init__(
        self, settings: ReconstructionSettings, grid: Grid | None = None, *, exact_mean: bool = False
    ) -> None:
        self._exact_mean = exact_mean
        self.settings = settings
        self.grid = grid or Grid.from_settings(settings)
        size = [length + 2 * _BORDER for length in self.grid.size]
        if min(self.grid.size) < 1 or math.prod(size) > MOST_VOXELS:
            raise InputError(
                f"the volume would be {' x '.join(map(str, self.grid.size))} voxels; the most is 2^28",
                "Use a larger OutputSpacing, and check that the transforms are in millimetres",
            )
        self._size = np.array(size)
        self._cells = np.zeros(2 * math.prod(size), np.float32)
        self._index_to_mm = np.diag([*settings.output_spacing, 1.0])
        self._index_to_mm[:3, 3] = self.grid.origin_mm
        self._mm_to_cell = np.linalg.inv(self._index_to_mm)
        # The kernels take the voxel below a point, which half a voxel further on is the nearest one.
        self._mm_to_cell[:3, 3] += _BORDER + (0 if settings.interpolation == "LINEAR" else 0.5)
        self._mask = np.zeros((0, 0), bool)
        self._dtype: np.dtype[Any] = np.dtype(np.uint8)

    def add(self, image: NDArray[Any], image_to_reference: Floats) -> bool:
        """Put in a frame whose pixel (column, row, 0, 1) lies at `image_to_reference` times that, in mm.

        Colour becomes grey. A pose with NaN in it adds nothing and gives False.
        """
        from trocar.ultrasound import pasting

        if not np.isfinite(image_to_reference).all():
            return False
        self._dtype = image.dtype
        if self._mask.shape != image.shape[:2]:
            self._mask = _clip_mask(image.shape, self.settings)
        rows, _ = _clip_rectangle(image.shape, self.settings)
        pixels = np.ascontiguousarray(image[rows] if image.ndim == 2 else image[rows, :, :3] @ _LUMA).view()
        pixels.flags.writeable = False  # Or Numba compiles twice, for files' pixels and for writable ones.
        usable = self._mask[rows]
        if self.settings.pixel_rejection_threshold is not None:
            usable = usable & (pixels >= self.settings.pixel_rejection_threshold)
        if pixels.dtype.kind == "f":
            usable = usable & np.isfinite(pixels)
        to_cell = self._mm_to_cell @ image_to_reference
        to_cell[:, 3] += rows.start * to_cell[:, 1]
        arguments = self._cells, self._size, pixels, usable, to_cell
        linear = self.settings.interpolation == "LINEAR"
        if self.settings.compounding_mode != "MEAN":
            pasting.replace(*arguments, linear, self.settings.compounding_mode == "MAXIMUM")
        elif linear:
            pasting.add_linear(*arguments, pixels.dtype.kind != "f" and not self._exact_mean)
        else:
            pasting.add_nearest(*arguments)
        return True

    @property
    def weights(self) -> NDArray[np.float32]:
        """How much was measured in each voxel; zero in a hole."""
        return self._voxels[..., 1]

    def section(self, index: Any) -> NDArray[np.float32]:
        """A copy of the voxels at an index into z, y and x, with no hole filled."""
        voxels = self._voxels[index]
        if self.settings.interpolation == "LINEAR":
            return np.array(voxels[..., 0])
        return np.asarray(voxels[..., 0] / np.maximum(voxels[..., 1], 1))

    def volume(self, fill: bool = True) -> Volume:
        """The volume so far, in the frames' type. A live preview can skip the slower hole filling."""
        from trocar.ultrasound.holes import fill_holes

        values, weights = self.section(slice(None)), self.weights
        if fill and self.settings.hole_filling:
            fill_holes(values, weights, self.settings.hole_filling)
        voxels = values if self._dtype.kind == "f" else np.rint(values, out=values)
        return Volume(voxels.astype(self._dtype), self._index_to_mm.copy())

    @property
    def _voxels(self) -> NDArray[np.float32]:
        inner = slice(_BORDER, -_BORDER)
        return self._cells.reshape(*self._size[::-1], 2)[inner, inner, inner]


def _clip_rectangle(shape: tuple[int, ...], settings: ReconstructionSettings) -> tuple[slice, slice]:
    """Rows and columns. As in PLUS, the pixel at origin plus size is inside."""
    if not all(settings.clip_rectangle_size):
        return slice(0, shape[0]), slice(0, shape[1])
    (left, top), (width, height) = settings.clip_rectangle_origin, settings.clip_rectangle_size
    rows = slice(max(top, 0), min(top + height + 1, shape[0]))
    columns = slice(max(left, 0), min(left + width + 1, shape[1]))
    if rows.start >= rows.stop or columns.start >= columns.stop:
        cause = f"the clip rectangle lies outside the image of {shape[1]} x {shape[0]} pixels"
        raise InputError(cause, "Correct ClipRectangleOrigin and ClipRectangleSize")
    return rows, columns


def _clip_mask(shape: tuple[int, ...], settings: ReconstructionSettings) -> Bools:
    mask = np.zeros(shape[:2], bool)
    mask[_clip_rectangle(shape, settings)] = True
    if any(settings.fan_angles_deg):
        across = np.arange(shape[1]) - settings.fan_origin_pixel[0]
        down = np.arange(shape[0])[:, None] - settings.fan_origin_pixel[1]
        trim = settings.optimization.upper() in ("FULL", "PARTIAL")
        mask &= np.degrees(np.arctan2(across - trim, down)) >= min(settings.fan_angles_deg)
        mask &= np.degrees(np.arctan2(across + trim, down)) <= max(settings.fan_angles_deg)
        mask &= np.hypot(abs(across) + trim, down) <= settings.fan_radius_stop_pixel
        mask &= np.hypot(abs(across) + trim, down) >= settings.fan_radius_start_pixel
    return mask
