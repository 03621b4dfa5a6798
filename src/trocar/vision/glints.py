"""Glints on wet tissue. They move with the viewer, so their disparity is not the surface's."""

from functools import reduce

import cv2
import numpy as np

from trocar.formats.images import Image

_SMALL_PX, _AROUND_PX = 80, 15
_BRIGHTER_LEVELS = 60
_HALO_PX = 4
_MATTE_PX, _BRIGHTER_SHARE, _NOISE_LEVELS = 64, 0.06, 6


def glints(image: Image) -> Image:
    """Non-zero on and around spots of an 8-bit image that are much whiter than their surroundings."""
    # A glint has the lamp's colour, so it shows best in the channel in which the tissue is darkest.
    white = image if image.ndim == 2 else reduce(cv2.min, cv2.split(image))
    # A median, since a cluster of glints would raise a mean and so hide its fainter ones.
    small = cv2.resize(white, (_SMALL_PX, _SMALL_PX), interpolation=cv2.INTER_NEAREST)
    around = cv2.resize(cv2.medianBlur(small, _AROUND_PX), white.shape[::-1])
    spots = (cv2.subtract(white, around) > _BRIGHTER_LEVELS).view(np.uint8)
    return cv2.dilate(spots * 255, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _HALO_PX + 1,) * 2))


def matte(grey: Image) -> Image:
    """An 8-bit picture of skin with its glints painted over. Skin's own marks are dark, so any spot that
    is even a little brighter than all around it is a glint."""
    size = grey.shape[::-1]
    small = cv2.resize(grey, (_MATTE_PX, _MATTE_PX), interpolation=cv2.INTER_AREA)
    around = cv2.medianBlur(small, 5)
    for _ in range(2):  # Where glints crowd, they raise even a median.
        around = cv2.medianBlur(cv2.min(small, around), 5)
    most = cv2.convertScaleAbs(cv2.dilate(around, np.ones((3, 3))), None, 1 + _BRIGHTER_SHARE, _NOISE_LEVELS)
    spots = cv2.morphologyEx((grey > cv2.resize(most, size)).view(np.uint8), cv2.MORPH_OPEN, np.ones((1, 2)))
    spots = cv2.dilate(spots, np.ones((max(size) // 100 * 2 + 1,) * 2))
    return cv2.copyTo(cv2.resize(around, size), spots, grey.copy())
