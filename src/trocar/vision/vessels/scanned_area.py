"""The part of a scanner's screen that shows tissue, and whether a linear probe made it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools
from trocar.formats.images import Image

Window = tuple[slice, slice]

FAN = "a curved or sector probe made this picture, and the network knows only linear ones"

_SIDE = 200
"""Of the grid on which the area is found."""
_BLACK, _DIM = 2, 24
_WRITING_STEP = 45
"""Grey levels from one pixel to the next across."""
_LEAST_EDGES, _COLOURED_EDGES = 20, 50
_LEAST_SHARE, _LINED_SHARE = 0.01, 0.5
_FAN_RAD, _FLAT_RAD = math.radians(22), math.radians(58)
"""How far a fan's sides lean out. A linear probe's trapezoid leans less, and a limb in a water bath more."""


class ScannedArea(NamedTuple):
    window: Window
    """The frame, less each margin that has writing in it."""
    inside: Bools
    """Of the window."""
    refusal: str = ""
    """Why the shipped network is not for this picture, if it is not."""

    def cut(self, image: Image) -> Image:
        """The window, black outside the area."""
        return cv2.copyTo(np.ascontiguousarray(image[self.window]), self.inside.view(np.uint8))


def find_scanned_area(image: Image) -> ScannedArea:
    """`image` is grey or RGB uint8. For a stream, give each pixel's brightest value."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    rows, columns = grey.shape
    whole, cell_px = (slice(0, rows), slice(0, columns)), max(max(grey.shape) / _SIDE, 1)
    echoes, bars = _echoes(grey, cell_px)
    if echoes.mean() < _LEAST_SHARE:
        return ScannedArea(whole, np.ones(grey.shape, bool))
    hull = cv2.fillConvexPoly(np.zeros(echoes.shape, np.uint8), cv2.convexHull(cv2.findNonZero(echoes)), 1)
    refusal = FAN if _is_fan(hull, echoes) else ""
    inside, clear, bars = (
        cv2.resize(part, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT) > 0
        for part in (hull, 1 - _grown(hull, 5), bars)
    )
    writing = clear & (bars | _strokes(image, grey))
    window = _span(inside, writing), _span(inside.T, writing.T)
    # A linear probe's picture fades into black, so its echoes bound it only where writing says so.
    is_rectangle = not refusal and not writing[window].any()
    return ScannedArea(window, ((inside | is_rectangle) & ~_colour_bars(image))[window], refusal)


def _strokes(image: Image, grey: Image) -> Bools:
    """Crowds of edges that rise at once. An echo rises over the beam's width, and flow comes in blobs."""
    step = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((1, 2)))
    rise = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 7)))
    sharp = (step > _WRITING_STEP) & (step > rise // 2)
    crowd = cv2.boxFilter(sharp.view(np.uint8), cv2.CV_16U, (31, 15), normalize=False)
    return np.asarray(sharp & (crowd >= np.where(_grown(_vivid(image, 3), 9), _COLOURED_EDGES, _LEAST_EDGES)))


def _vivid(image: Image, least_px: int) -> Image:
    """Patches of strong colour, at least that thick."""
    if image.ndim == 2:
        return np.zeros_like(image)
    vivid = cv2.inRange(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), np.array([0, 128, 60]), np.full(3, 255))
    return cv2.morphologyEx(vivid, cv2.MORPH_OPEN, np.ones((least_px, least_px)))


def _colour_bars(image: Image) -> Bools:
    """Vivid rectangles whose colour changes one way only. They are often drawn over the tissue."""
    bars = np.zeros(image.shape[:2], np.uint8)
    for left, top, width, height, area in cv2.connectedComponentsWithStats(_vivid(image, 7))[2][1:]:
        if min(width, height) >= 7 and area > 0.93 * width * height:
            core = image[top + 2 : top + height - 2, left + 2 : left + width - 2]
            least, most = sorted(core.std(axis=axis).mean() for axis in (0, 1))
            bars[top : top + height, left : left + width] = least < 0.2 * most
    return np.asarray(_grown(bars, 7) > 0)


def _grown(mask: Image, cells: int) -> Image:
    return cv2.dilate(mask, np.ones((cells, cells), np.uint8))


def _echoes(grey: Image, cell_px: float) -> tuple[Image, Image]:
    """On the grid: the large patches that are neither black nor of one grey, and the bars that are."""
    stroke = np.ones((2 * round(cell_px / 1.5) + 1,) * 2, np.uint8)
    unwritten = cv2.morphologyEx(grey, cv2.MORPH_OPEN, stroke)
    small, written = (
        cv2.resize(one, None, fx=1 / cell_px, fy=1 / cell_px, interpolation=cv2.INTER_NEAREST_EXACT)
        for one in (unwritten, grey)
    )
    even, empty = (
        cv2.morphologyEx(one, cv2.MORPH_GRADIENT, np.ones((3, 9))) == 0 for one in (small, written)
    )
    bars = cv2.morphologyEx((even & (small > _DIM)).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 9), np.uint8))
    bars = cv2.dilate(cv2.morphologyEx(bars, cv2.MORPH_CLOSE, np.ones((5, 41))), np.ones((3, 9)))
    lit = ((small > _BLACK) & (bars == 0) & ~empty).view(np.uint8)
    count, parts, sizes, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    )
    areas = sizes[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
    deep = sizes[:, cv2.CC_STAT_HEIGHT] > 0.1 * len(small)
    kept = (areas > 0) & ((areas == areas.max()) | (deep & (areas > 0.15 * areas.max())))
    around = small[~kept[parts] & (small <= _DIM)]
    black = np.median(around) if around.size else 0
    return (kept[parts] & (small > black + _BLACK)).view(np.uint8), bars


def _span(held: Bools, written: Bools) -> slice:
    """Of the rows."""
    first, last = np.flatnonzero(held.any(axis=1))[[0, -1]].tolist()
    return slice(first if written[:first].any() else 0, last + 1 if written[last + 1 :].any() else len(held))


def _is_fan(hull: Image, echoes: Image) -> bool:
    """Whether both sides lean out, all the way down its upper quarter, and echoes fill it up to them."""
    rows, filled = hull[hull.any(axis=1)], echoes[hull.any(axis=1)]
    depths = np.rint(np.multiply(len(rows), (0.04, 0.14, 0.24))).astype(int)
    if not np.diff(depths).all():
        return False
    gaps = [
        (filled[:, ::way].argmax(axis=1) - rows[:, ::way].argmax(axis=1))[: depths[-1]] for way in (1, -1)
    ]
    if np.mean(np.abs(gaps) <= 5) < _LINED_SHARE:
        return False
    margins = np.array([side[depths].argmax(axis=1) for side in (rows, rows[:, ::-1])])
    leans_rad = np.arctan(-np.diff(margins) / np.diff(depths))
    return bool(
        leans_rad.mean() > _FAN_RAD and leans_rad.min() > _FAN_RAD / 2 and leans_rad.max() < _FLAT_RAD
    )
