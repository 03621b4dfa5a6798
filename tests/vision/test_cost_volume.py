"""The vector kernels against the textbook recurrences."""

import numpy as np
import pytest

from trocar.vision.matching import volume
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
    np.testing.assert_array_equal(flat.reshape(costs.shape), np.minimum(expected, 255) // 2)


def test_tiles_are_transposed():
    tiles = np.random.default_rng(0).integers(0, 256, (2, LANES, 5, LANES), np.uint8)
    flat = tiles.flatten()
    volume.transpose_tiles(flat, 0, 2, 5, np.empty(LANES**2, np.uint8))
    np.testing.assert_array_equal(flat.reshape(tiles.shape), tiles.transpose(0, 3, 2, 1))


def test_winners_and_their_lead_beyond_256_levels():
    costs = np.random.default_rng(0).integers(0, 250, (9, 300, LANES), np.uint8)
    winners = np.empty((9, 3, LANES), np.uint8)
    volume.pick_winners(costs.ravel(), 0, 0, 300, winners, 0)
    best = costs.argmin(axis=1)
    distant = np.abs(np.arange(300)[:, None] - best[:, None]) >= volume.RIVAL_DISTANCE
    assert best.max() > 255
    np.testing.assert_array_equal(winners[:, 0] + 256 * winners[:, 1].astype(int), best)
    np.testing.assert_array_equal(
        winners[:, 2], np.where(distant, costs, 255).min(axis=1) - costs.min(axis=1)
    )
