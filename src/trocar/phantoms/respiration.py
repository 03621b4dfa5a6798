"""The phantoms' breathing motion. x runs along the skin towards the feet, and z out of the body.

Every breath has the waveform of Lujan et al. (Medical Physics 26, 1999): rest + depth * sin(phase / 2)^power,
which dwells at the end of exhalation. `Breaths` draws each breath anew; `SteadyBreathing` varies smoothly.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from trocar.core.arrays import Floats
from trocar.estimation.signals import Signal

EXCURSION_MM = np.array([8.10, 0.8, 2.53])
"""The publication's mean motions from MRI along its two axes; the sideways 0.8 mm is ours."""
SPEED_MM_S = 3.54

_AXIS_LAG_S = np.array([0.0, 0.1, 0.25])
_KEPT_BREATHS = 20
_COUGH_MM = np.array([-9.0, 1.0, 4.0])


class Style(NamedTuple):
    depth: float
    """As a multiple of the publication's breath."""
    scatter: float
    """The breath-to-breath SD of depth and duration, as a share."""
    drift_mm: float
    """The SD of the resting position's wander over a minute."""


STYLES = {
    "shallow": Style(depth=1.0, scatter=0.10, drift_mm=0.3),  # As the publication calls its volunteers'.
    "deep": Style(depth=2.5, scatter=0.10, drift_mm=0.8),
    "irregular": Style(depth=1.3, scatter=0.30, drift_mm=1.0),
}

Motion = Callable[[Floats], Floats]
"""The displacement in millimetres at each of some times."""

_Level = TypeVar("_Level", float, Floats)


def _waveform(cos_phase: _Level, power: int) -> _Level:
    level: _Level = ((1 - cos_phase) / 2) ** (power / 2)
    return level


class SteadyBreathing:
    """15 breaths a minute along one axis, about a mean near zero. Depth and period vary by about a tenth."""

    def __init__(self, depth_mm: float, rng: np.random.Generator) -> None:
        self._depth_mm = depth_mm
        self._phases: list[float] = rng.uniform(0, 2 * math.pi, 4).tolist()

    def at(self, time_s: float) -> float:
        start, pace, jitter, depth = self._phases
        phase = start + math.pi / 2 * time_s + 0.4 * math.sin(time_s / 3.7 + pace)
        shape = _waveform(math.cos(phase + 0.1 * math.sin(time_s / 1.9 + jitter)), power=3)
        return self._depth_mm * ((1 + 0.1 * math.sin(time_s / 2.9 + depth)) * shape - 0.45)


class Breaths:
    """A liver's breaths, each with its own duration, shape, and depth on every axis.

    Time may not go back by more than a few breaths, since older ones are forgotten.
    """

    def __init__(self, style: Style, speed_mm_s: float, rng: np.random.Generator) -> None:
        self._style, self._rng = style, rng
        self._period_s = 2 * EXCURSION_MM[0] * style.depth / speed_mm_s
        self._starts_s = [-self._period_s * (1 + rng.random())]
        self._rests_mm = [np.zeros(3)]
        self._depths_mm: list[Floats] = []
        self._peak_shares: list[float] = []

    def __call__(self, time_s: Floats) -> Floats:
        while self._starts_s[-1] <= time_s.max():
            self._add_breath()
        first = max(int(np.searchsorted(self._starts_s, time_s.min() - _AXIS_LAG_S.max())) - 1, 0)
        if first > 2 * _KEPT_BREATHS:
            for past in (self._starts_s, self._rests_mm, self._depths_mm, self._peak_shares):
                del past[: first - _KEPT_BREATHS]
            first = _KEPT_BREATHS
        starts_s, rests_mm = np.array(self._starts_s[first:]), np.array(self._rests_mm[first:])
        lagged_s, axis = time_s[:, None] - _AXIS_LAG_S, np.arange(3)
        breath = np.searchsorted(starts_s, lagged_s, side="right") - 1
        share = (lagged_s - starts_s[breath]) / np.diff(starts_s)[breath]
        peak = np.array(self._peak_shares[first:])[breath]
        skewed = np.where(share < peak, share / peak, (1 - share) / (1 - peak))  # Inhaling is the quicker.
        shape = _waveform(np.cos(np.pi * skewed), power=4)
        rest_mm = rests_mm[breath, axis] * (1 - share) + rests_mm[breath + 1, axis] * share
        moved_mm: Floats = rest_mm + np.array(self._depths_mm[first:])[breath, axis] * shape
        return moved_mm

    def _add_breath(self) -> None:
        style, rng = self._style, self._rng
        duration_s = self._period_s * float(np.exp(rng.normal(0, style.scatter)))
        own_per_axis = np.exp(rng.normal(0, style.scatter) + rng.normal(0, style.scatter / 2, 3))
        self._depths_mm.append(EXCURSION_MM * style.depth * own_per_axis)
        self._peak_shares.append(rng.uniform(0.40, 0.48))
        self._starts_s.append(self._starts_s[-1] + duration_s)
        wander_mm = rng.normal(0, style.drift_mm * np.sqrt(duration_s / 60), 3) * (1.0, 0.3, 0.5)
        self._rests_mm.append(self._rests_mm[-1] * np.exp(-duration_s / 300) + wander_mm)


def replayed(trace_mm: Signal) -> Motion:
    """A measured trace of x, y and z, played forwards and then backwards for as long as is needed."""
    trace_mm = trace_mm.without_missing()
    span_s = trace_mm.span_s
    return lambda time_s: trace_mm.at(trace_mm.time_s[-1] - np.abs(time_s % (2 * span_s) - span_s), np.inf)


def cough_mm(since_s: Floats) -> Floats:
    """Three quick thrusts of the diaphragm."""
    thrusts = sum(
        size * np.exp(-(((since_s - at_s) / 0.09) ** 2)) for at_s, size in ((0.3, 1), (0.7, 0.8), (1.1, 0.5))
    )
    return np.outer(thrusts, _COUGH_MM)
