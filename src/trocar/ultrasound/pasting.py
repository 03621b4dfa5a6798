"""Kernels that put a frame's pixels into voxels.

A voxel is a pair of float32, a value and a weight, in a flat array with a border around the volume.
A pixel that is clipped or outside the volume goes to the border's first cell.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats, Ints, kernel
from trocar.ultrasound.cells import blend, count, prefetch

Cells = NDArray[np.float32]

_ONE = np.float32(1)
_ROUNDER = np.float32(1.5 * 2**23)
"""Adding this to a float32 and taking it off again rounds it to a whole number."""
_LEAST_WEIGHT = 0.125
"""As in PLUS, a maximum or latest value reaches only the voxels that are at least this near."""
_ROWS_AHEAD, _FETCH_EVERY = 12, 5
"""A voxel spans several pixels each way, and waiting for it to come from memory would take half the time."""
_LANES = 16
"""Neighbouring pixels share a voxel and would wait for each other's sums, so distant ones take turns."""


@kernel(fastmath=True, forceinline=True)
def _locate(
    row: int, pixels: Any, usable: Bools, to_index: Floats, size: Ints, index: Any, values: Any, parts: Any
) -> None:
    """For each pixel of a row: the cell of the voxel below it, its value, and its offset from that voxel."""
    x0 = np.float32(to_index[0, 1] * row + to_index[0, 3])
    y0 = np.float32(to_index[1, 1] * row + to_index[1, 3])
    z0 = np.float32(to_index[2, 1] * row + to_index[2, 3])
    dx, dy, dz = np.float32(to_index[0, 0]), np.float32(to_index[1, 0]), np.float32(to_index[2, 0])
    last_x, last_y, last_z = np.float32(size[0] - 1), np.float32(size[1] - 1), np.float32(size[2] - 1)
    per_row, per_slice = np.int32(2 * size[0]), np.int32(2 * size[0] * size[1])
    for column in range(pixels.shape[1]):
        along = np.float32(np.int32(column))
        x, y, z = x0 + along * dx, y0 + along * dy, z0 + along * dz
        inside = (min(x, y, z) >= np.float32(0)) & (x < last_x) & (y < last_y) & (z < last_z)
        low_x, low_y, low_z = np.floor(x), np.floor(y), np.floor(z)
        cell = np.int32(2 * np.int32(low_x) + per_row * np.int32(low_y) + per_slice * np.int32(low_z))
        index[column] = cell if inside & usable[row, column] else 0
        values[column] = pixels[row, column]
        if parts is not None:
            parts[0, column], parts[1, column], parts[2, column] = x - low_x, y - low_y, z - low_z


@kernel(fastmath=True)
def add_nearest(cells: Cells, size: Ints, pixels: Any, usable: Bools, to_index: Floats) -> None:
    """A voxel's value is the sum of its pixels."""
    span = -(-pixels.shape[1] // _LANES)
    index, values = np.zeros(span * _LANES, np.uint32), np.zeros(span * _LANES, np.float32)
    for row in range(len(pixels)):
        if row % _FETCH_EVERY == 0 and row + _ROWS_AHEAD < len(pixels):
            _locate(row + _ROWS_AHEAD, pixels, usable, to_index, size, index, values, None)
            for ahead in range(0, len(index), _FETCH_EVERY):
                prefetch(cells, index[ahead])
        _locate(row, pixels, usable, to_index, size, index, values, None)
        for start in range(span):
            for lane in range(_LANES):
                column = np.uint64(start + lane * span)
                count(cells, index[column], values[column])


@kernel()
def add_linear(cells: Cells, size: Ints, pixels: Any, usable: Bools, to_index: Floats, rounds: bool) -> None:
    """A voxel's value is the running mean of its pixels, which `rounds` keeps whole at every step."""
    span = -(-pixels.shape[1] // _LANES)
    index, values = np.zeros(span * _LANES, np.uint32), np.zeros(span * _LANES, np.float32)
    parts = np.zeros((3, len(index)), np.float32)
    per_row, per_slice = np.uint64(2 * size[0]), np.uint64(2 * size[0] * size[1])
    rounder = _ROUNDER if rounds else np.float32(0)
    for row in range(len(pixels)):
        if row % _FETCH_EVERY == 0 and row + _ROWS_AHEAD < len(pixels):
            _locate(row + _ROWS_AHEAD, pixels, usable, to_index, size, index, values, None)
            for ahead in range(0, len(index), _FETCH_EVERY):
                for step in (np.uint64(0), per_row, per_slice, per_row + per_slice):
                    prefetch(cells, index[ahead] + step)
        _locate(row, pixels, usable, to_index, size, index, values, parts)
        for start in range(span):
            for lane in range(_LANES):
                column = np.uint64(start + lane * span)
                cell, value = index[column], values[column]
                if cell:
                    starts = (np.uint64(cell), cell + per_row, cell + per_slice, cell + per_row + per_slice)
                    blend(
                        cells, starts, (parts[0, column], parts[1, column], parts[2, column]), value, rounder
                    )


@kernel(fastmath=True)
def replace(
    cells: Cells, size: Ints, pixels: Any, usable: Bools, to_index: Floats, linear: bool, only_brighter: bool
) -> None:
    """A voxel's value is its latest or its brightest pixel."""
    index, values = np.zeros(pixels.shape[1], np.uint32), np.zeros(pixels.shape[1], np.float32)
    parts = np.zeros((3, len(index)), np.float32)
    for row in range(len(pixels)):
        _locate(row, pixels, usable, to_index, size, index, values, parts)
        for column in range(len(index)):
            if index[column] == 0:
                continue
            x, y, z, value = parts[0, column], parts[1, column], parts[2, column], values[column]
            for corner in range(8 if linear else 1):
                right, down, deep = corner & 1, corner >> 1 & 1, corner >> 2
                weight = (x if right else 1 - x) * (y if down else 1 - y) * (z if deep else 1 - z)
                cell = index[column] + 2 * (right + size[0] * (down + size[1] * deep))
                if (not linear or weight >= _LEAST_WEIGHT) and not (
                    only_brighter and cells[cell + 1] and cells[cell] >= value
                ):
                    cells[cell], cells[cell + 1] = value, _ONE
