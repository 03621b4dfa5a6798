"""From two views' stripes to disparity, by normalised cross-correlation of windows along epipolar lines."""

import cv2
import numpy as np

from trocar.core.arrays import kernel
from trocar.vision.stripes import Map

_RADIUS_PX = 5


def correlate_stripes(left: Map, right: Map, shifts: int) -> tuple[Map, Map]:
    """The left view's disparity in [0, shifts - 1], and the correlation there (about 1 at best).

    `left` and `right` are (patterns, height, width), each the chance that a pixel is white. Both results are
    the top of a parabola through the best shift and its neighbours.
    """
    margin, inner, window = (_RADIUS_PX,) * 2, slice(_RADIUS_PX, -_RADIUS_PX), (2 * _RADIUS_PX + 1,) * 2
    codes = [np.pad(2 * view - 1, ((0, 0), margin, margin)) for view in (left, right)]
    energies = [cv2.boxFilter(np.square(code).sum(axis=0), -1, window, normalize=False) for code in codes]
    scales = [1 / np.sqrt(energy[inner, inner] + 1e-3) for energy in energies]
    return _best_shifts(codes[0], codes[1], scales[0], scales[1], shifts)


@kernel(fastmath=True)
def _best_shifts(left: Map, right: Map, left_scale: Map, right_scale: Map, shifts: int) -> tuple[Map, Map]:
    height, width = left_scale.shape
    patterns, padded_height, padded_width = left.shape
    side = padded_height - height + 1
    disparity, peak = np.zeros((height, width), np.float32), np.full((height, width), -1, np.float32)
    # Only the window's own rows of products are held, so memory does not grow with the height.
    products = np.zeros((side, shifts, padded_width), np.float32)
    scores = np.full((shifts, width), -1, np.float32)
    columns = np.empty(padded_width, np.float32)
    for row in range(padded_height):
        for shift in range(min(shifts, width)):
            newest = products[row % side, shift, shift:]
            newest[:] = 0
            for pattern in range(patterns):
                own, other = left[pattern, row, shift:], right[pattern, row]
                for x in range(len(newest)):
                    newest[x] += own[x] * other[x]
        y = row - side + 1
        if y < 0:
            continue
        best, found = peak[y], disparity[y]
        for shift in range(min(shifts, width)):
            columns[:] = 0
            for held in range(side):
                for x in range(padded_width):
                    columns[x] += products[held, shift, x]
            score, own_scale = scores[shift, shift:], left_scale[y, shift:]
            score[:] = 0
            for step in range(side):
                ahead = columns[shift + step :]
                for x in range(len(score)):
                    score[x] += ahead[x]
            for x in range(len(score)):
                score[x] *= own_scale[x] * right_scale[y, x]
            for x in range(width):
                better = scores[shift, x] > best[x]
                found[x] = shift if better else found[x]
                best[x] = max(best[x], scores[shift, x])
        for x in range(width):
            shift = int(found[x])
            if 0 < shift < min(shifts - 1, x):
                before, after = scores[shift - 1, x], scores[shift + 1, x]
                fraction = (after - before) / (2 * (2 * best[x] - before - after) + 1e-9)
                found[x] += fraction
                best[x] += (after - before) * fraction / 4
    return disparity, peak
