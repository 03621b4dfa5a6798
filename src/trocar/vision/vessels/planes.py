"""From a picture to the planes that a network takes, the same in training as at run time."""

import cv2
import numpy as np

from trocar.formats.images import Image
from trocar.vision.vessels.labels import Planes

ULTRASOUND_SIDE = 192
INFRARED_SIDE = 256

_LIT = 60
_LEAST_GREY_SHARE = 0.1
"""Of the lit pixels. With less grey than this, the colour is a tint of the whole picture."""
_STROKE = np.ones((2, 2), np.uint8)


def shrink(image: Image, size: tuple[int, int]) -> Image:
    """To (columns, rows). Averaging by a whole factor and then interpolating is quick, and hardly aliases."""
    factor = round(0.75 * min(image.shape[1] / size[0], image.shape[0] / size[1]))
    if factor > 1:
        rows, columns = image.shape[:2]
        below, beside = -rows % factor, -columns % factor
        padded = (
            cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else image
        )
        small = cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        across, down = columns / factor / size[0], rows / factor / size[1]
        places = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
        return cv2.warpAffine(
            small, places, size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        )
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def ultrasound_planes(image: Image, size: tuple[int, int]) -> Image:
    """B-mode and flow speed as uint8 (rows, columns, 2), from a grey or RGB uint8 picture.

    Flow's direction is dropped: red and blue swap with the probe's tilt, so they say nothing of a vessel's kind.
    """
    small = shrink(image, size)
    if small.ndim == 2:
        return cv2.merge([small, np.zeros_like(small)])
    red, green, blue = cv2.split(small)
    most = cv2.max(cv2.max(red, green), blue)
    chroma = most - cv2.min(cv2.min(red, green), blue)
    grey, lit = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), most > _LIT
    coloured = lit & (chroma > most >> 1)
    tinted = np.count_nonzero(lit & (chroma < most >> 3)) < _LEAST_GREY_SHARE * np.count_nonzero(lit)
    if tinted or not coloured.any():
        return cv2.merge([grey, np.zeros_like(grey)])
    # Scanners' maps brighten with speed, and then turn yellow or cyan.
    speed = cv2.addWeighted(most, 0.55, green, 0.55, -25) * _without_graphics(coloured.view(np.uint8))
    return cv2.merge([grey * ~coloured, speed])


def _without_graphics(coloured: Image) -> Image:
    """Text and outlines are thin, and a colour bar is a long filled rectangle."""
    solid = cv2.morphologyEx(cv2.erode(coloured, _STROKE), cv2.MORPH_DILATE, _STROKE, anchor=(0, 0))
    for outline in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if len(outline) <= 8:
            left, top, width, height = cv2.boundingRect(outline)
            box = solid[top : top + height, left : left + width]
            if max(width, height) >= max(2 * min(width, height), 8) and box.mean() > 0.93:
                box[:] = 0
    return solid


def brightness(image: Image, size: tuple[int, int]) -> Planes:
    """A near-infrared picture, about 1 where it is brightest. Veins may be a level deep, so nothing is rounded."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    small = shrink(grey.astype(np.float32), size)
    sample = np.sort(small[::8, ::8], axis=None)
    return np.asarray(small / max(sample[int(0.95 * len(sample))], 16), np.float32)


def relief(bright: Planes) -> Planes:
    """Each pixel against its surroundings, compressed so that faint veins count beside strong edges."""
    around = cv2.blur(cv2.blur(bright, (13, 13)), (13, 13))
    contrast = (bright - around) / (around + 0.1)
    return np.asarray(2 * contrast / (np.abs(contrast) + 0.03), np.float32)
