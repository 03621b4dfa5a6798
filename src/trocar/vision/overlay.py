"""Text and symbols that a console has laid over both eyes, which would be matched as if they were tissue."""

import cv2
import numpy as np

from trocar.core.arrays import Bools
from trocar.formats.images import Image
from trocar.vision.pairs import grey, shrunk

_STEEP = 40  # Grey levels between neighbours in a row.
_WINDOW_CELLS = (5, 5)
_LEAST_SHARE_OF_PIXELS, _LEAST_SHARE_OF_EDGES = 0.02, 0.6


def overlay(left: Image, right: Image) -> Image | None:
    """255 on and around it, in a pair from `checked_pair` as it was captured. None if there is none.

    It shows as steep edges that lie on the very same pixels in both eyes.
    """
    own, other = (_edges(grey(eye)) for eye in (left, right))
    shared, either = _density(cv2.bitwise_and(own, other)), _density(cv2.bitwise_or(own, other))
    found = (shared > _LEAST_SHARE_OF_PIXELS) & (shared > _LEAST_SHARE_OF_EDGES * either)
    if not found.any():
        return None
    cells = cv2.dilate(found * np.uint8(255), np.ones(_WINDOW_CELLS, np.uint8))
    return cv2.resize(cells, left.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def covered(left: Image, right: Image, disparity: Image) -> Bools:
    """Where a pixel or its match lies under the mask of its eye."""
    width = disparity.shape[1]
    partner = np.clip(np.arange(width, dtype=np.float32) - disparity, 0, width - 1).astype(np.int32)
    return np.asarray((left | np.take_along_axis(right, partner, axis=1)) > 0)


def _edges(image: Image) -> Image:
    steps = cv2.absdiff(image, cv2.copyMakeBorder(image[:, 1:], 0, 0, 0, 1, cv2.BORDER_REPLICATE))
    return cv2.threshold(steps, _STEEP, 255, cv2.THRESH_BINARY)[1]


def _density(marks: Image) -> Image:
    """Around each cell of 4x4 pixels. OpenCV halves ten times as fast as it shrinks by any other factor."""
    return cv2.blur(shrunk(shrunk(marks, 2), 2) / np.float32(255), _WINDOW_CELLS)
