"""A needle's echo and tip, sought beside the line along which it is expected.

Steel is a narrow ridge across that line: a streak where the needle lies in the picture's plane, and a spot
where it crosses it. Fascia and vessel walls are as bright, but run on to either side.
"""

import math
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Floats
from trocar.formats.images import Image

_LEAST_SPECKLES = 2.0
"""How far the ridge must stand above both of its sides, in standard deviations of the picture's speckle.
More is asked of a wider search, which has more chances of a bright speckle."""
_BRIGHTEST_SHARE = 0.97
_OF_THE_PEAK, _NEWNESS = 0.5, 1.5


class Echo(NamedTuple):
    """Places are (column, row)."""

    centre_px: Floats
    tip_px: Floats
    """Its end in the direction of travel."""


def find_needle(
    image: Image,
    start_px: Floats,
    end_px: Floats,
    within_px: float,
    width_px: float,
    before: Image | None = None,
) -> Echo | None:
    """The needle travels from `start_px` towards `end_px`, no further than `within_px` from that line.

    `image` is 8-bit, and may have colour Doppler. `width_px` is about how wide the echo is. `before` is a
    frame of the same place without the needle, whose bright spots are then passed over.
    """
    length_px = math.dist(start_px, end_px)
    ahead = (end_px - start_px) / length_px
    aside, side, half = np.array([ahead[1], -ahead[0]]), math.ceil(width_px), math.ceil(within_px)
    to_picture = np.c_[aside, ahead, start_px - aside * (half + 2 * side)]
    size = 2 * (half + 2 * side) + 1, math.ceil(length_px) + 1

    def along_line(picture: Image) -> Image:
        return cv2.warpAffine(picture, to_picture, size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    smooth = _smoothed(image, width_px)
    strip = along_line(smooth)
    # Each side is the mean of a stretch, and may lie a little ahead or behind, as on a curved wall.
    beside = cv2.dilate(cv2.blur(strip, (side | 1, 1)), np.ones((side // 2 | 1, 1)))
    offset, middle = side + side // 2, slice(2 * side, -2 * side)
    ridge = strip[:, middle] - np.maximum(*(np.roll(beside, way, 1)[:, middle] for way in (offset, -offset)))
    speckle = 1.48 * np.median(np.abs(smooth[::3, side::3] - smooth[::3, :-side:3])) / math.sqrt(2)
    level = strip[:, middle]
    if before is not None:
        earlier = cv2.dilate(along_line(_smoothed(before, width_px)), np.ones((3, 3)))[:, middle]
        ridge = np.minimum(ridge, _NEWNESS * (level - earlier))
    row, column = np.unravel_index(np.argmax(ridge + level), ridge.shape)
    is_bright = level[row, column] >= np.quantile(smooth[::3, ::3], _BRIGHTEST_SHARE)
    least = _LEAST_SPECKLES + 0.7 * math.log(max(ridge.size / width_px**2, 1))
    if not is_bright or ridge[row, column] < least * max(speckle, 2):
        return None
    excess = level - (level[row, column] - _OF_THE_PEAK * ridge[row, column])
    pieces = cv2.connectedComponents(((excess > 0) & (ridge > 0)).view(np.uint8))[1]
    rows, columns = np.nonzero(pieces == pieces[row, column])
    places, weights = np.c_[columns + 2 * side, rows, np.ones(len(rows))], excess[rows, columns]
    is_last = rows > rows.max() - width_px / 2
    centre, tip = (np.average(places[some], 0, weights[some]) for some in (slice(None), is_last))
    return Echo(to_picture @ centre, to_picture @ tip)


def _smoothed(image: Image, width_px: float) -> Image:
    grey = image if image.ndim == 2 else reduce(cv2.min, cv2.split(image))  # Colour is no echo.
    return cv2.GaussianBlur(grey.astype(np.float32), (0, 0), width_px / 6)
