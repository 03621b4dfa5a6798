"""What the matcher uses of one eye: census bits, slopes, colour edges and the places where it is blind."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import kernel
from trocar.formats.images import Image
from trocar.vision.matching.lanes import LANES, rise, spread, store, with_census_bit
from trocar.vision.matching.volume import transpose_tiles
from trocar.vision.matching.workers import aligned_bytes

MARGIN = 2
"""Pixels around `Eye.shade`, as far as the census reaches."""

_USUAL_BRIGHTNESS = 190
_ROW_JUMP, _COLUMN_JUMP, _LEAST_JUMP = 80, 130, 12
_BLOCK_COLUMN_JUMP = 65
"""Half, since a block's cost is the mean of two rows."""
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
    """Between the left eye's cells, or the right eye's blocks."""
    column_jumps: Image
    blind: Image
    """Non-zero in cells that show a highlight or the black border of an endoscope."""


def tiles_for(cells: int) -> int:
    return -(-cells // LANES)


def describe(image: Image, is_right: bool) -> Eye:
    if image.shape[0] % 2 or image.shape[1] % 2:
        image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
    rows, columns = image.shape[0] // 2, image.shape[1] // 2
    cells = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    channels = cv2.split(cells)
    sample = channels[len(channels) // 2][::4, ::4].copy()
    # The brighter half leaves out black borders, whose size says nothing of the exposure.
    brighter = sample >= int(cv2.mean(sample)[0])
    gain = _USUAL_BRIGHTNESS / max(cv2.mean(sample, brighter.view(np.uint8))[0], 16)

    strips, tiles = tiles_for(rows), tiles_for(2 * columns)
    height, width = 2 * strips * LANES + 2 * MARGIN, 2 * columns + 2 * MARGIN
    # The census reads whole vectors, and so past the last row.
    shade = np.empty(height * width + LANES, np.int16)[:-LANES].reshape(height, width)
    _shade(image.reshape(2 * rows, -1), shade, np.empty((3, width + 2), np.int16))
    planes = aligned_bytes(strips * tiles * LANES**2 * 6)
    _census(shade, round(64 * gain), strips, tiles, planes)
    transpose_tiles(planes, 0, strips * tiles, 6, aligned_bytes(LANES**2))
    planes = planes.reshape(strips, -1, 2, 3, LANES)[:, : 2 * columns]

    blind = _blind(channels, gain)
    if is_right:
        channels = [channel[::2] for channel in channels]
    across = reduce(cv2.max, [cv2.absdiff(channel[:, 1:], channel[:, :-1]) for channel in channels])
    down = reduce(cv2.max, [cv2.absdiff(channel[1:], channel[:-1]) for channel in channels])
    row_jumps = _jumps(cv2.transpose(across), _ROW_JUMP, gain)
    column_jumps = _jumps(down, _BLOCK_COLUMN_JUMP if is_right else _COLUMN_JUMP, gain)
    return Eye(shade, gain, planes, cells, row_jumps, column_jumps, blind)


def _jumps(edges: Image, largest: int, gain: float) -> Image:
    """The penalty for a jump in depth, which is cheap where the colour jumps too."""
    penalties = np.maximum(largest / (1 + np.arange(256) * (gain / _HALVING_EDGE)), _LEAST_JUMP)
    jumps = cv2.LUT(edges, penalties.astype(np.uint8))
    # A slab of blocks may begin at any half of a vector.
    spare = -edges.shape[1] % LANES + LANES
    return cv2.copyMakeBorder(jumps, 1, 1, 0, spare, cv2.BORDER_CONSTANT, value=0)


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
        for x, y in corners:
            if dark[y, x] == 1:
                cv2.floodFill(dark, None, (x, y), (2,))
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
def _census(shade: Image, gain_256ths: int, strips: int, tiles: int, planes: Image) -> None:
    """Which of 16 neighbours are brighter, and the slope, as tiles whose steps are rows of cells."""
    width = shade.shape[1]
    near_offsets = (-width - 1, width - 1, -width + 1, width + 1, -1, 1, -2, 2)
    far_offsets = (-2 * width - 2, -2, 2 * width - 2, -2 * width, 2 * width, 2 - 2 * width, 2, 2 * width + 2)
    for y in range(2 * strips * LANES):
        for tile in range(tiles):
            centre = (y + MARGIN) * width + MARGIN + tile * LANES
            near = far = spread(0)
            for bit in range(8):
                near = with_census_bit(near, shade, centre + near_offsets[bit], centre)
                far = with_census_bit(far, shade, centre + far_offsets[bit], centre)
            at = ((y // (2 * LANES) * tiles + tile) * 2 * LANES + y % (2 * LANES)) * 3 * LANES
            store(planes, at, near)
            store(planes, at + LANES, far)
            store(planes, at + 2 * LANES, rise(shade, centre - 1, centre + 1, gain_256ths))
