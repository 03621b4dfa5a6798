"""A rough disparity map from elsewhere, as a cost that tips the balance where the images leave it open."""

from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools
from trocar.formats.images import Image
from trocar.vision.matching.lanes import LANES

HINT_COST = 2
"""Of lying outside the tolerance: as much as one differing census bit."""


class Hint(NamedTuple):
    """Maps of the left image."""

    disparity_px: Image
    sure: Bools
    tolerance_px: float


def hint_lanes(hint: Hint | None, strip: int, search: range) -> tuple[Image, int, int]:
    """The last three arguments of `volume.fill_costs`, for one strip of rows."""
    if hint is None:
        return np.empty((0, 2 * LANES), np.uint8), 0, 0
    cells = np.s_[2 * strip * LANES : 2 * (strip + 1) * LANES : 2, ::2]
    dropped_bits = ((len(search) - 1) >> 8).bit_length()
    levels = np.rint(hint.disparity_px[cells] - search.start) / 2**dropped_bits
    planes = np.zeros((2, LANES, levels.shape[1]), np.uint8)
    planes[0, : len(levels)], planes[1, : len(levels)] = levels.clip(0, 255), hint.sure[cells] * HINT_COST
    tolerance = min(round(hint.tolerance_px / 2**dropped_bits), 255)
    return cv2.transpose(planes.reshape(2 * LANES, -1)), dropped_bits, tolerance
