"""Glints on wet tissue. They move with the viewer, so their disparity is not the surface's."""

from functools import reduce

import cv2
import numpy as np

from trocar.formats.images import Image

_SMALL_PX, _AROUND_PX = 80, 15
_BRIGHTER_LEVELS = 60
_HALO_PX = 4


def glints(image: Image) -> Image:
    """Non-zero on and around spots of an 8-bit image that are much whiter than their surroundings."""
    # A glint has the lamp's colour, so it shows best in the channel in which the tissue is darkest.
    white = image if image.ndim == 2 else reduce(cv2.min, cv2.split(image))
    # A median, since a cluster of glints would raise a mean and so hide its fainter ones.
    small = cv2.resize(white, (_SMALL_PX, _SMALL_PX), interpolation=cv2.INTER_NEAREST)
    around = cv2.resize(cv2.medianBlur(small, _AROUND_PX), white.shape[::-1])
    spots = (cv2.subtract(white, around) > _BRIGHTER_LEVELS).view(np.uint8)
    return cv2.dilate(spots * 255, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _HALO_PX + 1,) * 2))
