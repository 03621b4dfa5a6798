"""The bright spots of a picture, of which some are wires. Sizes are shares of the picture's longer side."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats

MOST_SPOTS = 48

_WORKING_PX = 400
_BLUR = (0.006, 0.0035)
"""Across and down: a beam is wider than its pulse is long."""
_BACKGROUND = 0.08
_LONGEST = 0.2
_FAINTEST = 0.03
"""Of the brightest spot."""
_LEVELS = (0.5, 0.8)
_MOST_PEAKS = 120
_PRINTED_PX = 0.02


def bright_spots(picture: NDArray[Any]) -> Floats:
    """Rows of column, row and strength, strongest first, padded with NaN to twice `MOST_SPOTS`."""
    shrink = max(1, round(max(picture.shape[:2]) / _WORKING_PX))
    relief = _relief(picture, shrink)
    is_peak = (relief >= cv2.dilate(relief, np.ones((3, 3), np.uint8))) & (relief > _FAINTEST * relief.max())
    rows, columns = np.divmod(np.flatnonzero(is_peak), relief.shape[1])
    taken = np.zeros(relief.shape, bool)
    spots = np.full((2 * MOST_SPOTS, 3), np.nan)
    found = []
    for peak in np.argsort(-relief[rows, columns], kind="stable")[:_MOST_PEAKS]:
        if not taken[rows[peak], columns[peak]] and (spot := _spot(relief, taken, columns[peak], rows[peak])):
            found.append(spot)
    found = found[: len(spots)]
    spots[: len(found)] = np.reshape(found, (-1, 3))
    spots[:, :2] = (spots[:, :2] + 0.5) * shrink - 0.5
    return spots


def likeliest(spots: Floats) -> Floats:
    """Each frame's `MOST_SPOTS` best. Text and marks on the screen, which never stir, count as faint."""
    places = spots[..., 0] + 1j * spots[..., 1]
    others = places[np.linspace(0, len(spots) - 1, 7).astype(int)]
    repeats = [
        sum((abs(frame[:, None] - other) < _PRINTED_PX).any(1) for other in others) for frame in places
    ]
    spots = spots.copy()
    spots[np.array(repeats) > len(others) / 2, 2] *= _FAINTEST
    order = np.argsort(-spots[..., 2], axis=1)[:, :MOST_SPOTS, None]
    return np.take_along_axis(spots, order, axis=1)


def _relief(picture: NDArray[Any], shrink: int) -> NDArray[np.float32]:
    """The smoothed picture above its surroundings."""
    grey = np.atleast_3d(picture)[..., :3]
    grey = grey.mean(axis=2, dtype=np.float32) if grey.shape[2] > 1 else grey[..., 0].astype(np.float32)
    height, width = (max(1, size // shrink) for size in grey.shape)
    small = cv2.resize(
        grey[: height * shrink, : width * shrink], (width, height), interpolation=cv2.INTER_AREA
    )
    size = max(height, width)
    smooth = cv2.GaussianBlur(small, (0, 0), sigmaX=_BLUR[0] * size, sigmaY=_BLUR[1] * size)
    square = np.ones((int(_BACKGROUND * size) | 1,) * 2, np.uint8)
    return np.asarray(cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, square), np.float32)


def _spot(
    relief: NDArray[np.float32], taken: NDArray[np.bool_], column: int, row: int
) -> tuple[float, float, float] | None:
    """The centroid above half the peak, or higher where that joins a brighter spot. None for a line."""
    longest = _LONGEST * max(relief.shape)
    top, left = max(0, row - int(longest) - 1), max(0, column - int(longest) - 1)
    near = np.s_[top : row + int(longest) + 2, left : column + int(longest) + 2]
    peak = float(relief[row, column])
    for level in (share * peak for share in _LEVELS):
        above = (relief[near] > level).view(np.uint8)
        x, y, width, height = cv2.floodFill(above, None, (int(column - left), int(row - top)), 2, flags=8)[3]
        box = np.s_[top + y : top + y + height, left + x : left + x + width]
        inside = above[y : y + height, x : x + width] == 2
        if max(width, height) > longest or taken[box][inside].any():
            continue
        taken[box] |= inside
        weights = (relief[box] - level) * inside
        across, down = weights.sum(axis=0) @ np.arange(width), weights.sum(axis=1) @ np.arange(height)
        return left + x + across / weights.sum(), top + y + down / weights.sum(), peak
    return None
