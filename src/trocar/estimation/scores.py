"""The figures by which errors are reported."""

import math

import numpy as np
from numpy.typing import ArrayLike


def percentile(values: ArrayLike, percent: float) -> float:
    """Of the values that are known; NaN if none is."""
    known = np.asarray(values, float)[np.isfinite(values)]
    return float(np.percentile(known, percent)) if known.size else math.nan


def rms(values: ArrayLike) -> float:
    """The root mean square; NaN of no values."""
    squares = np.square(values)
    return math.sqrt(np.mean(squares)) if squares.size else math.nan
