"""Filling the voxels between frames, by PLUS's methods. Only measured voxels inform a hole."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats, Ints, kernel
from trocar.ultrasound.reconstruction_settings import HoleFilling

Voxels = NDArray[np.float32]

_HOLE, _MEASURED, _WALL = 0, 1, 2
_DIRECTIONS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])


def fill_holes(values: Voxels, weights: Voxels, methods: Sequence[HoleFilling]) -> Bools:
    """Fill in place where `weights` is zero, and return which voxels were filled."""
    measured, known = values.copy(), weights > 0
    empty = ~known
    for method in methods:
        if method.type == "STICK":
            total, weight = _sticks(measured, known, method)
        else:
            total, weight = _neighbourhood(measured, weights, method)
        filled = empty & (weight > 0)
        np.divide(total, weight, out=values, where=filled)
        empty &= ~filled
    return ~empty & ~known


def _sticks(values: Voxels, known: Bools, method: HoleFilling) -> tuple[Voxels, Voxels]:
    """Interpolate along the shortest lines through a hole that have a measured voxel at each end."""
    state = np.pad(known.astype(np.uint8), 1, constant_values=_WALL)
    strides = _DIRECTIONS @ np.array(state.strides)
    by_length = sorted(
        ((steps + 1) * math.hypot(*direction), number, steps)
        for number, direction in enumerate(_DIRECTIONS.tolist())
        for steps in range(2, method.stick_length_limit)
    )
    total, weight = np.zeros((2, *state.shape), np.float32)
    _lay_sticks(
        np.pad(values, 1).ravel(),
        state.ravel(),
        np.flatnonzero(state == _MEASURED),
        strides,
        np.array(by_length).reshape(-1, 3),
        method.stick_length_limit,
        method.number_of_sticks_to_use,
        total.ravel(),
        weight.ravel(),
    )
    return total[1:-1, 1:-1, 1:-1], weight[1:-1, 1:-1, 1:-1]


@kernel()
def _lay_sticks(
    values: Voxels,
    state: NDArray[np.uint8],
    starts: Ints,
    strides: Ints,
    by_length: Floats,
    limit: int,
    wanted: int,
    total: Voxels,
    weight: Voxels,
) -> None:
    """Sticks are laid shortest first, so a hole takes the first `wanted` that cross it, and any as short."""
    reach = np.zeros((len(strides), len(starts)), np.uint8)
    for direction, stride in enumerate(strides):
        for number, start in enumerate(starts):
            steps = 1
            while steps < limit and state[start + steps * stride] == _HOLE:
                steps += 1
            if state[start + steps * stride] == _MEASURED:
                reach[direction, number] = steps
    used = np.zeros(len(state), np.uint8)
    longest = np.zeros(len(state), np.float32)
    for kind in range(len(by_length)):
        length, direction, steps = (
            np.float32(by_length[kind, 0]),
            int(by_length[kind, 1]),
            int(by_length[kind, 2]),
        )
        stride = strides[direction]
        for number, start in enumerate(starts):
            if reach[direction, number] != steps:
                continue
            first, last = values[start], values[start + steps * stride]
            for step in range(1, steps):
                hole = start + step * stride
                if used[hole] < wanted or longest[hole] == length:
                    total[hole] += (first + (last - first) * step / steps) / length
                    weight[hole] += 1 / length
                    used[hole] += 1
                    longest[hole] = length


def _neighbourhood(values: Voxels, weights: Voxels, method: HoleFilling) -> tuple[Voxels, Voxels]:
    """A weighted mean of the measured voxels in a cube, where enough of the cube is measured."""
    from scipy import ndimage

    def summed(field: Any, profile: Floats) -> Any:
        if profile.ndim == 3:
            return ndimage.correlate(field, profile, mode="constant")
        for axis in range(3):
            field = ndimage.correlate1d(field, profile, axis, mode="constant")
        return field

    known = (weights > 0).astype(np.float32)
    offsets = np.arange(method.size) - method.size // 2
    if method.type == "NEAREST_NEIGHBOR":
        total, weight = np.zeros((2, *values.shape), np.float32)
        for size in range(3, method.size + 1, 2):
            unreached = weight == 0
            total[unreached] = summed(values, np.ones(size))[unreached]
            weight[unreached] = summed(known, np.ones(size))[unreached]
        count = weight
    else:
        if method.type == "DISTANCE_WEIGHT_INVERSE":
            distance = np.linalg.norm(np.meshgrid(offsets, offsets, offsets), axis=0)
            profile = 1 / np.where(distance > 0, distance, np.inf)
        else:
            profile = np.exp(-0.5 * (offsets / method.stdev) ** 2)
        trust = weights if method.type == "GAUSSIAN_ACCUMULATION" else known
        total, weight = summed(values * trust, profile), summed(trust, profile)
        count = summed(known, np.ones(method.size))
    return total, weight * (count > method.minimum_known_voxels_ratio * method.size**3)
