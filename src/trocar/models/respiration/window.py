"""The least and greatest of a signal's recent values, at any sampling rate and in fixed memory."""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel

_BINS = 32
_SPAN_S, _BIN, _LOW, _HIGH, _LOWS = range(5)
_HIGHS = _LOWS + _BINS + 1


def new_window(span_s: float) -> Floats:
    """It reaches back by `span_s`, and by up to a 32nd of that more."""
    return np.array([span_s, -math.inf, *np.zeros(2 + 2 * (_BINS + 1))])


@kernel(_nrt=False, forceinline=True)
def extremes(window: Floats, time_s: float, value: float) -> tuple[float, float]:
    """Of the window that ends with this value."""
    number = math.floor(time_s * _BINS / window[_SPAN_S])
    if number > window[_BIN]:
        for passed in range(int(max(window[_BIN] + 1, number - _BINS)), number + 1):
            window[_LOWS + passed % (_BINS + 1)], window[_HIGHS + passed % (_BINS + 1)] = math.inf, -math.inf
        low, high = math.inf, -math.inf
        for slot in range(_BINS + 1):
            low, high = min(low, window[_LOWS + slot]), max(high, window[_HIGHS + slot])
        window[_BIN], window[_LOW], window[_HIGH] = number, low, high
    slot = number % (_BINS + 1)
    window[_LOWS + slot], window[_LOW] = min(window[_LOWS + slot], value), min(window[_LOW], value)
    window[_HIGHS + slot], window[_HIGH] = max(window[_HIGHS + slot], value), max(window[_HIGH], value)
    return window[_LOW], window[_HIGH]
