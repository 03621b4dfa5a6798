"""Calibrating the head, from a picture's scale or from the needle's echo at known places."""

from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.ultrasound.vascular.head import Head

LEAST_TIPS, GOOD_ERROR_MM, MOST_ERROR_MM = 6, 0.25, 0.5
_WIDTHS_MM = (2.0, 150.0)
_DEPTHS_MM = (2.0, 400.0)
_MOST_SCALE_RATIO = 1.5
STATE_UNIT = "Give lengths in millimetres, or state the tips' unit, as in across_m and depth_m"
_LEAST_SCATTER = 0.03
"""Of the picture's size. Tips that lie nearer to one line say nothing of the scale across it."""


def scaled_picture(shape: tuple[int, int], spacing_mm: Sequence[float] | None) -> Floats:
    """`pixel_to_probe` from a pixel's width and height alone, with the origin at the picture's top middle."""
    if spacing_mm is None:
        raise InputError("the picture's scale is unknown", "Give --spacing, or --tips")
    across, down = spacing_mm
    return np.array([[across, 0, across * (1 - shape[1]) / 2], [0, down, down / 2]])


def check_scale(head: Head, spacing_mm: Sequence[float] | None) -> None:
    """Lengths in the wrong unit show as a picture of an unlikely size, or one far from its stated scale."""
    if not _WIDTHS_MM[0] <= head.width_mm <= _WIDTHS_MM[1]:
        remedy = "Give lengths in millimetres" if head.error_mm is None else STATE_UNIT
        raise InputError(f"the picture would be {head.width_mm:.3g} mm wide", remedy)
    if head.error_mm is None:
        return
    pixel_mm, shape = head.spacing_mm, head.shape
    if not _DEPTHS_MM[0] <= (depth_mm := pixel_mm[1] * shape[0]) <= _DEPTHS_MM[1]:
        raise InputError(f"the picture would be {depth_mm:.3g} mm deep", STATE_UNIT)
    if spacing_mm is not None and abs(np.log(pixel_mm / spacing_mm)).max() > np.log(_MOST_SCALE_RATIO):
        sizes = [f"{across:.3g} by {down:.3g} mm" for across, down in (pixel_mm, spacing_mm)]
        cause = f"the tips make a pixel {sizes[0]}, and the picture's own scale is {sizes[1]}"
        raise InputError(cause, f"{STATE_UNIT}. If the tips are right, give their scale with --spacing")


def fit_tips(pixels: Floats, places_mm: Floats, shape: tuple[int, int]) -> tuple[Floats, float, Floats]:
    """Least squares for `(across, down) = A (column, row, 1)`, in mm. Gives A, and its RMS and each tip's
    error when that tip is left out: the residual over one less its leverage."""
    remedy = f"Give {LEAST_TIPS} or more, at several depths and places across"
    if len(pixels) < LEAST_TIPS:
        raise InputError(f"there are only {len(pixels)} tips", remedy)
    if (outside := ((pixels < -1) | (pixels > shape[::-1])).any(axis=1)).any():
        column, row = pixels[outside.argmax()]
        cause = (
            f"the tip at column {column:g} and row {row:g} is outside the picture of {shape[1]} by {shape[0]}"
        )
        raise InputError(cause, "Give the picture in which the tips were marked")
    design = np.c_[pixels, np.ones(len(pixels))]
    solver = np.linalg.pinv(design)
    leverage = np.einsum("ij,ji->i", design, solver)
    if np.linalg.eigvalsh(np.cov(pixels.T))[0] < (_LEAST_SCATTER * max(shape)) ** 2 or leverage.max() > 0.99:
        raise InputError("the tips lie on one line, or all but one do", remedy)
    matrix = solver @ places_mm
    left_out_mm = np.linalg.norm(design @ matrix - places_mm, axis=1) / (1 - leverage)
    error_mm = float(np.sqrt(np.mean(left_out_mm**2)))
    if error_mm > MOST_ERROR_MM:
        cause = f"the tips disagree by {error_mm:.2g} mm, and a small vein allows {MOST_ERROR_MM}"
        column, row = pixels[left_out_mm.argmax()]
        raise InputError(cause, f"Check the one at column {column:g} and row {row:g}, which fits worst")
    return matrix.T, error_mm, left_out_mm
