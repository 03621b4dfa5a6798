"""The picture arithmetic of following: texture, weighted correlation, and its peak."""

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats

Field = NDArray[np.float32]

PEAK_REACH = 3
"""A peak is interpolated from the scores this far on each side of it."""

_POWERS = np.arange(2 * PEAK_REACH + 1)
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_POWERS - float(PEAK_REACH), increasing=True))
_DERIVATIVE = np.diag(_POWERS[1:].astype(float), 1)
_DERIVATIVES = np.array([np.eye(len(_POWERS)), _DERIVATIVE, _DERIVATIVE @ _DERIVATIVE])


def blurred(field: Field, sigma: float) -> Field:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma))


def texture(brightness: Field, window: float) -> Field:
    """Without shading, and with contrast evened out, so that a flashing vessel cannot outvote the rest."""
    detail = brightness - blurred(brightness, window / 4)
    energy = blurred(detail * detail, 0.15 * window)
    return np.asarray(detail / np.sqrt(energy + energy.mean() + 1e-20))


def patch_at(field: Field, centre: Floats, half: int) -> Field:
    """By a polynomial. OpenCV's cubic moves a ramp by up to 0.05, which a learnt template would add up."""
    cell = np.round(centre).astype(int)
    reach = np.arange(-half - PEAK_REACH, half + PEAK_REACH + 1)
    near = field.take(cell[1] + reach, 0, mode="clip").take(cell[0] + reach, 1, mode="clip")
    across, down = (centre - cell)[:, None] ** _POWERS @ _TO_COEFFICIENTS
    return np.array(cv2.sepFilter2D(near, -1, across, down)[PEAK_REACH:-PEAK_REACH, PEAK_REACH:-PEAK_REACH])


def standardised(patch: Field, weights: Field) -> Field:
    """With a mean of 0 and a variance of 1, under weights that sum to 1."""
    centred = patch - np.vdot(patch, weights)
    return np.asarray(centred / np.sqrt(np.vdot(centred * centred, weights) + 1e-12))


def correlations(field: Field, template: Field, weights: Field) -> Field:
    """The weighted correlation coefficient, at each place where the template fits inside the field."""
    mean = cv2.matchTemplate(field, weights, cv2.TM_CCORR)
    square = cv2.matchTemplate(field * field, weights, cv2.TM_CCORR)
    product = cv2.matchTemplate(field, standardised(template, weights) * weights, cv2.TM_CCORR)
    return np.asarray(product / np.sqrt(np.maximum(square - mean * mean, 1e-4)))


def summit(scores: Field) -> tuple[Floats, Floats] | None:
    """Uphill from the middle: the peak's offset as column and row, and its curvature, if there is one."""
    middle = row = column = len(scores) // 2
    while (best := int(scores[row - 1 : row + 2, column - 1 : column + 2].argmax())) != 4:
        row, column = row + best // 3 - 1, column + best % 3 - 1
        if max(abs(row - middle), abs(column - middle)) > middle - PEAK_REACH:
            return None
    # A parabola through three scores would pull the peak towards whole pixels.
    near = scores[row - PEAK_REACH : row + PEAK_REACH + 1, column - PEAK_REACH : column + PEAK_REACH + 1]
    coefficients, offset = _TO_COEFFICIENTS @ near @ _TO_COEFFICIENTS.T, np.zeros(2)
    for _ in range(3):
        across, down = (value**_POWERS @ _DERIVATIVES for value in offset)
        slopes = down @ coefficients @ across.T
        curvature = -np.array([[slopes[0, 2], slopes[1, 1]], [slopes[1, 1], slopes[2, 0]]])
        if curvature[0, 0] <= 0 or np.linalg.det(curvature) <= 0:
            return None
        offset = (offset + np.linalg.solve(curvature, [slopes[0, 1], slopes[1, 0]])).clip(-1, 1)
    return offset + np.array([column, row]) - middle, curvature


def correlation(one: Field, other: Field, weights: Field) -> float:
    return float(np.vdot(standardised(one, weights) * standardised(other, weights), weights))
