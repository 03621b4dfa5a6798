"""Laying a measured crater on the expected one."""

import numpy as np
from scipy import ndimage, signal

from trocar.core.arrays import Floats
from trocar.procedures.resection.calibration import FIELD

_SLIDE_SD_MM, _BLUR_MM, _ROUNDS = 0.5, 0.4, 3
_ALIKE, _CLEARLY_BETTER = 0.6, 1.5


def slide_onto(expected_mm: Floats, places_mm: Floats, depths_mm: Floats, known_mm: Floats) -> Floats:
    """The shift that lays measured depths on the expected ones, whatever their scale and offset.

    A crater that is too small to show its place leaves it as `known_mm`.
    """
    cells = np.ravel_multi_index(tuple(FIELD.cells_of(places_mm).T), expected_mm.shape)
    sums_mm, counts = (
        _blurred(np.bincount(cells, weights, expected_mm.size).astype(float).reshape(expected_mm.shape))
        for weights in (depths_mm - np.median(depths_mm), np.ones(len(cells)))
    )
    seen, expected_mm = counts > counts.max() / 8, _blurred(expected_mm)
    found_mm = seen * sums_mm / np.maximum(counts, 1e-9)
    slide_mm = _roughly(expected_mm, found_mm, known_mm)
    rows, columns = 2 * np.array(np.nonzero(seen[::2, ::2]))
    places_mm = np.column_stack([FIELD.x_mm[columns], FIELD.y_mm[rows]])
    maps = (*np.gradient(expected_mm, FIELD.cell_mm)[::-1], expected_mm, np.ones(expected_mm.shape))
    prior = np.diag([_SLIDE_SD_MM**-2] * 2 + [1.0, 1e-6])
    for _ in range(_ROUNDS):
        terms = np.array([FIELD.at(each, places_mm + slide_mm) for each in maps])
        *step_mm, scale, _ = np.linalg.solve(
            terms @ terms.T + prior, terms @ found_mm[rows, columns] + prior[2]
        )
        slide_mm = slide_mm + np.clip(np.divide(step_mm, max(scale, 0.3)), -1.0, 1.0)
    return slide_mm


def _roughly(expected_mm: Floats, found_mm: Floats, known_mm: Floats) -> Floats:
    """Steps along the slopes cannot find a crater that lies beside the expected one."""
    overlaps = signal.correlate(expected_mm, found_mm, "same", "fft")
    row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
    least = max(
        _ALIKE * float(np.linalg.norm(expected_mm) * np.linalg.norm(found_mm)),
        _CLEARLY_BETTER * FIELD.at(overlaps, known_mm).item(),
    )
    return np.array([FIELD.x_mm[column], FIELD.y_mm[row]]) if overlaps[row, column] > least else known_mm


def _blurred(values: Floats) -> Floats:
    return np.asarray(ndimage.gaussian_filter(values, _BLUR_MM / FIELD.cell_mm))
