"""The vector kernels against the textbook recurrences."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from trocar.vision.matching import volume
from trocar.vision.matching.features import describe
from trocar.vision.matching.hints import hint_lanes
from trocar.vision.matching.lanes import LANES


def messages(costs, jumps):
    """Hirschmüller's path cost, less the cell's own, for [step][level][lane]."""
    found = np.zeros_like(costs)
    for step in range(1, len(costs)):
        path = found[step - 1] + costs[step - 1]
        padded = np.pad(path, [(1, 1), (0, 0)], constant_values=999)
        beside = np.minimum(padded[:-2], padded[2:]) + volume.STEP_PENALTY
        found[step] = np.minimum(np.minimum(path, beside) - path.min(axis=0), jumps[step])
    return found


@pytest.mark.parametrize(("steps", "levels"), [(1, 3), (5, 1), (64, 7), (150, 33)])
def test_smoothing_in_place_equals_two_separate_paths(steps, levels):
    rng = np.random.default_rng(steps)
    costs = rng.integers(0, 103, (steps, levels, LANES))
    jumps = np.pad(rng.integers(0, 131, (steps - 1, LANES)), [(1, 1), (0, 0)])
    expected = costs + messages(costs, jumps) + messages(costs[::-1], jumps[::-1])[::-1]
    flat, scratch = costs.astype(np.uint8).ravel(), np.full((levels + steps + 1) * LANES, 77, np.uint8)
    volume.smooth(flat, 0, LANES**2 * levels, steps, levels, jumps.astype(np.uint8), 0, scratch)
    np.testing.assert_array_equal(flat.reshape(costs.shape), (expected + 1) // 2)


@pytest.mark.parametrize(("cells", "lowest"), [(10, 0), (7, -9), (4, 5)])
def test_both_eyes_costs_equal_numpys(cells, lowest):
    levels, cap = 13, volume.COST_CAP
    left, right = np.random.default_rng(cells).integers(0, 16, (2, 2 * cells, 2, 3, LANES), np.uint8)
    own, other = both = np.zeros((2, cells, levels, LANES), np.uint8)
    starts, hints = (0, own.size + LANES // 2), hint_lanes(None, 0, range(levels))
    volume.fill_costs(both.ravel(), *starts, left, right, lowest, levels, *hints)

    def cost(cell, shift):
        if not (0 <= cell < cells and 0 <= 2 * cell - shift < 2 * cells - 1):
            return np.full(LANES, cap)
        a, b = (eye[[x, x + 1], [0, 1]] for eye, x in ((left, 2 * cell), (right, 2 * cell - shift)))
        slopes = np.minimum(np.abs(a[:, 2].astype(int) - b[:, 2]), volume.SLOPE_CAP)
        return np.minimum(2 * (np.bitwise_count(a ^ b)[:, :2].sum((0, 1)) + slopes.sum(0)), cap)

    shifts = range(lowest, lowest + levels)
    np.testing.assert_array_equal(own, [[cost(cell, shift) for shift in shifts] for cell in range(cells)])
    seen = np.array([[cost(x + math.ceil(shift / 2), shift) for shift in shifts] for x in range(cells)])
    np.testing.assert_array_equal(other[..., LANES // 2 :], (seen[..., ::2] + seen[..., 1::2]) / 2)
    assert not other[..., : LANES // 2].any()


def test_census_bits_and_slopes_equal_numpys():
    eye = describe(np.random.default_rng(0).integers(0, 256, (130, 70), np.uint8), is_right=False)
    near, far, slope = eye.planes.transpose(3, 0, 4, 2, 1).reshape(3, -1, 70)[:, :130]
    windows = sliding_window_view(eye.shade.astype(int), (5, 5))[:130]
    brighter = windows > windows[..., 2:3, 2:3]
    bits = [
        brighter[..., 1::2, 1::2].sum((2, 3)) + brighter[..., 2, :].sum(2),
        brighter[..., ::2, ::2].sum((2, 3)),
    ]
    np.testing.assert_array_equal(np.bitwise_count([near, far]), bits)
    rise = (windows[..., 2, 3] - windows[..., 2, 1]) * round(64 * eye.gain) // 256
    np.testing.assert_array_equal(slope, (128 + rise).clip(0, 255))


def test_tiles_are_transposed():
    tiles = np.random.default_rng(0).integers(0, 256, (2, LANES, 5, LANES), np.uint8)
    flat = tiles.flatten()
    volume.transpose_tiles(flat, 0, 2, 5, np.empty(LANES**2, np.uint8))
    np.testing.assert_array_equal(flat.reshape(tiles.shape), tiles.transpose(0, 3, 2, 1))


@pytest.mark.parametrize("levels", [1, 4, 256, 257, 600])
def test_winners_and_their_lead(levels):
    costs = np.random.default_rng(0).integers(1, 250, (9, levels, LANES), np.uint8)
    costs[0, -1] = costs[1, 0] = 0
    winners = np.empty((9, 3, LANES), np.uint8)
    volume.pick_winners(costs.ravel(), 0, 0, levels, winners, 0)
    best = costs.argmin(axis=1)
    distant = np.abs(np.arange(levels)[:, None] - best[:, None]) >= volume.RIVAL_DISTANCE
    np.testing.assert_array_equal(winners[:, 0] + 256 * winners[:, 1].astype(int), best)
    np.testing.assert_array_equal(
        winners[:, 2], np.where(distant, costs, 255).min(axis=1) - costs.min(axis=1)
    )
