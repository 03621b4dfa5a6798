"""Glints on wet tissue. They move with the viewer, so their disparity is not the surface's."""

from functools import reduce

import cv2
import numpy as np

from trocar.formats.images import Image

_WIDEST_SHARE = 0.08
"""Of the image's width."""
_BRIGHTER_LEVELS = 60
_HALO_PX = 4


def glints(image: Image) -> Image:
    """Non-zero on and around spots of an 8-bit image that are much whiter than their surroundings."""
    # A glint has the lamp's colour, so it shows best in the channel in which the tissue is darkest.
    white = image if image.ndim == 2 else reduce(cv2.min, cv2.split(image))
    side = int(_WIDEST_SHARE * image.shape[1]) | 1
    around = cv2.blur(white, (side, side))
    spots = (cv2.subtract(white, around) > _BRIGHTER_LEVELS).view(np.uint8)
    return cv2.dilate(spots * 255, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _HALO_PX + 1,) * 2))
