"""A rough disparity map from elsewhere, as a cost that tips the balance where the images leave it open."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools, kernel
from trocar.formats.images import Image
from trocar.vision.matching.lanes import LANES, distance, least, load, minus, plus, spread, store

HINT_COST = 2
"""Of lying outside the tolerance: as much as one differing census bit."""


class Hint(NamedTuple):
    """Maps of the left image."""

    disparity_px: Image
    sure: Bools
    tolerance_px: float

    def add_to_costs(self, volume: Image, start: int, strip: int, search: range) -> None:
        """`start` is where that strip of rows begins in the volume."""
        cells = np.s_[2 * strip * LANES : 2 * (strip + 1) * LANES : 2, ::2]
        step = math.ceil(len(search) / 256)  # Levels that share a value, so that it fits a byte.
        expected = np.rint((self.disparity_px[cells] - search.start) / step).clip(0, 255).astype(np.uint8)
        expected, penalties = (
            cv2.transpose(cv2.copyMakeBorder(each, 0, LANES - len(each), 0, 0, cv2.BORDER_CONSTANT, value=0))
            for each in (expected, self.sure[cells] * np.uint8(HINT_COST))
        )
        _add(volume, start, len(search), step, expected, penalties, min(round(self.tolerance_px / step), 255))


@kernel(_nrt=False, error_model="numpy")
def _add(
    volume: Image, start: int, levels: int, step: int, expected: Image, penalties: Image, free: int
) -> None:
    for cell in range(len(expected)):
        centre, penalty = load(expected, cell * LANES), load(penalties, cell * LANES)
        for value in range((levels + step - 1) // step):
            away = distance(spread(value), centre)
            cost = least(minus(away, least(away, spread(free))), penalty)
            for level in range(value * step, min((value + 1) * step, levels)):
                at = start + (cell * levels + level) * LANES
                store(volume, at, plus(load(volume, at), cost))
