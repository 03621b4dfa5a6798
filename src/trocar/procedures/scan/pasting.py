"""Kernels that put a frame's pixels into voxels.

A voxel is a pair of float32, a value and a weight, in a flat array with a border around the volume.
A pixel that is clipped or outside the volume goes to the border's first cell.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats, Ints, kernel

Cells = NDArray[np.float32]

_ONE = np.float32(1)
_TINY = 2.0**-100
_ROUNDER = np.float32(1.5 * 2**23)
"""Adding this to a float32 and taking it off again rounds it to a whole number."""
_LEAST_WEIGHT = 0.125
"""As in PLUS, a maximum or latest value reaches only the voxels that are at least this near."""
_LANES = 4
"""Neighbouring pixels share a voxel and would wait for each other's sums, so distant ones take turns."""


def _vector(builder: Any, numbers: Sequence[Any]) -> Any:
    vector = ir.VectorType(ir.FloatType(), len(numbers))(None)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _address(context: Any, builder: Any, cells: Any, arguments: Any, lanes: int) -> Any:
    data = context.make_array(cells)(context, builder, arguments[0]).data
    return builder.bitcast(
        builder.gep(data, [arguments[1]]), ir.VectorType(ir.FloatType(), lanes).as_pointer()
    )


def _shuffled(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


@intrinsic  # type: ignore[untyped-decorator]
def _count(typing_context: Any, cells: Any, index: Any, value: Any) -> Any:
    """Add `value` to a voxel's sum and 1 to its weight as one vector operation, which Numba would split."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, cells, arguments, 2)
        added = _vector(builder, [arguments[2], ir.FloatType()(1)])
        builder.store(builder.fadd(builder.load(address, align=4), added), address, align=4)

    return types.void(cells, types.uintp, types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def _blend(typing_context: Any, cells: Any, index: Any, value: Any, x: Any, share: Any, rounder: Any) -> Any:
    """Move the running means of two neighbours towards `value`, with weights `share * (1 - x, x)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, cells, arguments, 4)
        value, x, share, rounder = arguments[2:]
        rest = builder.fsub(ir.FloatType()(1), x)
        added = builder.fmul(_vector(builder, [rest, rest, x, x]), _vector(builder, [share] * 4))
        old = builder.load(address, align=4)
        weights = builder.fadd(_shuffled(builder, old, old, [1, 1, 3, 3]), added)
        gain = builder.fdiv(added, builder.fadd(weights, old.type([_TINY] * 4)))
        means = builder.fadd(old, builder.fmul(builder.fsub(_vector(builder, [value] * 4), old), gain))
        rounders = _vector(builder, [rounder] * 4)
        means = builder.fsub(builder.fadd(means, rounders), rounders)
        builder.store(_shuffled(builder, means, weights, [0, 5, 2, 7]), address, align=4)

    return types.void(cells, types.uintp, *[types.float32] * 4), generate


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
        _locate(row, pixels, usable, to_index, size, index, values, None)
        for start in range(span):
            for lane in range(_LANES):
                column = np.uint64(start + lane * span)
                _count(cells, index[column], values[column])


@kernel()
def add_linear(cells: Cells, size: Ints, pixels: Any, usable: Bools, to_index: Floats, rounds: bool) -> None:
    """A voxel's value is the running mean of its pixels, which `rounds` keeps whole at every step."""
    span = -(-pixels.shape[1] // _LANES)
    index, values = np.zeros(span * _LANES, np.uint32), np.zeros(span * _LANES, np.float32)
    parts = np.zeros((3, len(index)), np.float32)
    per_row, per_slice = np.uint64(2 * size[0]), np.uint64(2 * size[0] * size[1])
    rounder = _ROUNDER if rounds else np.float32(0)
    for row in range(len(pixels)):
        _locate(row, pixels, usable, to_index, size, index, values, parts)
        for start in range(span):
            for lane in range(_LANES):
                column = np.uint64(start + lane * span)
                cell, value = index[column], values[column]
                if cell:
                    x, y, z = parts[0, column], parts[1, column], parts[2, column]
                    _blend(cells, cell, value, x, (_ONE - y) * (_ONE - z), rounder)
                    _blend(cells, cell + per_row, value, x, y * (_ONE - z), rounder)
                    _blend(cells, cell + per_slice, value, x, (_ONE - y) * z, rounder)
                    _blend(cells, cell + per_row + per_slice, value, x, y * z, rounder)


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
