"""What the matcher uses of one eye: census bits, slopes, colour edges and the places where it is blind."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import kernel
from trocar.formats.images import Image
from trocar.vision.matching.lanes import LANES

MARGIN = 2
"""Pixels around `Eye.shade`, as far as the census reaches."""

_USUAL_BRIGHTNESS = 190
_ROW_JUMP, _COLUMN_JUMP, _LEAST_JUMP = 80, 130, 12
_HALVING_EDGE = 10
_HIGHLIGHT = 250
_BLACK = 20
_BORDER_NOISE = 5
_DIM_GAIN = 3
"""In an image that needs more gain than this, the tissue itself nears black, so black is judged strictly."""


class Eye(NamedTuple):
    shade: Image
    """Lightly blurred brightness in 16ths of a grey level, with a margin."""
    gain: float
    """What brings this eye to the usual brightness."""
    planes: Image
    """[strip][column][row parity][near census bits, far census bits, slope][lane]"""
    cells: Image
    """The mean colour of each 2x2 pixels."""
    row_jumps: Image
    column_jumps: Image
    blind: Image
    """Non-zero in cells that show a highlight or the black border of an endoscope."""


def tiles_for(cells: int) -> int:
    return -(-cells // LANES)


def describe(image: Image) -> Eye:
    if image.shape[0] % 2 or image.shape[1] % 2:
        image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
    rows, columns = image.shape[0] // 2, image.shape[1] // 2
    cells = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    channels = cv2.split(cells)
    sample = channels[len(channels) // 2][::4, ::4]
    # The brighter half leaves out black borders, whose size says nothing of the exposure.
    gain = _USUAL_BRIGHTNESS / max(float(sample[sample >= sample.mean()].mean()), 16)

    strips = tiles_for(rows)
    shade = np.empty((2 * strips * LANES + 2 * MARGIN, 2 * columns + 2 * MARGIN), np.int16)
    _shade(image.reshape(2 * rows, -1), shade, np.empty((3, shade.shape[1] + 2), np.int16))
    planes = np.empty((strips, 2 * columns, 2, 3, LANES), np.uint8)
    _census(cv2.transpose(shade[0::2]), cv2.transpose(shade[1::2]), round(64 * gain), planes)

    across = reduce(cv2.max, [cv2.absdiff(channel[:, 1:], channel[:, :-1]) for channel in channels])
    down = reduce(cv2.max, [cv2.absdiff(channel[1:], channel[:-1]) for channel in channels])
    row_jumps = _jumps(cv2.transpose(across), _ROW_JUMP, gain)
    return Eye(
        shade, gain, planes, cells, row_jumps, _jumps(down, _COLUMN_JUMP, gain), _blind(channels, gain)
    )


def _jumps(edges: Image, largest: int, gain: float) -> Image:
    """The penalty for a jump in depth, which is cheap where the colour jumps too."""
    penalties = np.maximum(largest / (1 + np.arange(256) * (gain / _HALVING_EDGE)), _LEAST_JUMP)
    jumps = cv2.LUT(edges, penalties.astype(np.uint8))
    return cv2.copyMakeBorder(jumps, 1, 1, 0, -edges.shape[1] % LANES, cv2.BORDER_CONSTANT, value=0)


def _blind(channels: Sequence[Image], gain: float) -> Image:
    """Highlights move with the viewer and the border stays with the lens: neither tells of the surface."""
    blind: Image = (reduce(cv2.min, channels) >= _HIGHLIGHT).view(np.uint8)
    brightest = reduce(cv2.max, channels)
    rows, columns = brightest.shape
    dimness = min(_DIM_GAIN / gain, 1)
    corners = [(x, y) for x in (0, columns - 1) for y in (0, rows - 1) if brightest[y, x] <= _BLACK * dimness]
    if len(corners) >= 2:
        black = max(int(brightest[y, x]) for x, y in corners) + int(_BORDER_NOISE * dimness)
        dark = (brightest <= black).view(np.uint8)
        for corner in corners:
            cv2.floodFill(dark, None, corner, (2,))
        blind = cv2.max(blind, cv2.dilate((dark == 2).view(np.uint8), np.ones((3, 3), np.uint8)))
    return cv2.dilate(blind, np.ones((3, 3), np.uint8))


@kernel(_nrt=False)
def _shade(image: Image, shade: Image, lines: Image) -> None:
    """Red + 2 green + blue, blurred by 1-2-1 each way, which keeps fine shading that 8 bits round away."""
    width = shade.shape[1] - 2 * MARGIN
    for y in range(-2, shade.shape[0]):
        source = image[min(max(y + 1 - MARGIN, 0), image.shape[0] - 1)]
        below, above, middle = lines[(y + 2) % 3], lines[(y + 3) % 3], lines[(y + 4) % 3]
        if len(source) == width:
            for x in range(width):
                below[x + MARGIN + 1] = 4 * source[x]
        else:
            for x in range(width):
                below[x + MARGIN + 1] = source[3 * x] + 2 * np.int16(source[3 * x + 1]) + source[3 * x + 2]
        for x in range(MARGIN + 1):
            below[x], below[-1 - x] = below[MARGIN + 1], below[-2 - MARGIN]
        if y >= 0:
            for x in range(len(above)):
                above[x] += 2 * middle[x] + below[x]
            out = shade[y]
            for x in range(len(out)):
                out[x] = np.int16(above[x] + 2 * above[x + 1] + above[x + 2]) >> 2


@kernel(_nrt=False)
def _census(even: Image, odd: Image, gain_256ths: int, planes: Image) -> None:
    """From the shade's even and odd rows, transposed: which of 16 neighbours are brighter, and the slope."""
    for strip in range(planes.shape[0]):
        for x in range(planes.shape[1]):
            for parity in range(2):
                # a holds the rows 2 above, level and 2 below; b holds those 1 above and 1 below.
                a, b = (odd, even) if parity else (even, odd)
                top = strip * LANES
                far_left, left, mid = a[x, top:], a[x + 1, top:], a[x + 2, top:]
                right, far_right = a[x + 3, top:], a[x + 4, top:]
                b_left, b_right = b[x + 1, top + parity :], b[x + 3, top + parity :]
                near, far, slope = (
                    planes[strip, x, parity, 0],
                    planes[strip, x, parity, 1],
                    planes[strip, x, parity, 2],
                )
                for y in range(len(near)):
                    centre = mid[y + 1]
                    near[y] = (
                        (b_left[y] > centre) | (b_left[y + 1] > centre) << 1
                        | (b_right[y] > centre) << 2 | (b_right[y + 1] > centre) << 3
                        | (left[y + 1] > centre) << 4 | (right[y + 1] > centre) << 5
                        | (far_left[y + 1] > centre) << 6 | (far_right[y + 1] > centre) << 7
                    )  # fmt: skip
                for y in range(len(far)):
                    centre = mid[y + 1]
                    far[y] = (
                        (far_left[y] > centre) | (far_left[y + 1] > centre) << 1
                        | (far_left[y + 2] > centre) << 2
                        | (mid[y] > centre) << 3 | (mid[y + 2] > centre) << 4
                        | (far_right[y] > centre) << 5 | (far_right[y + 1] > centre) << 6
                        | (far_right[y + 2] > centre) << 7
                    )  # fmt: skip
                for y in range(len(slope)):
                    rise = np.int32(np.int32(right[y + 1] - left[y + 1]) * np.int32(gain_256ths)) >> 8
                    slope[y] = min(max(np.int32(rise + 128), np.int32(0)), np.int32(255))
