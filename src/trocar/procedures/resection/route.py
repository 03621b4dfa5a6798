"""A layer's passes as one motion, with a turn between each and the next."""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from trocar.core.arrays import Bools, Floats
from trocar.models.ablation import Layer

STEP_S = 0.01
_TURN_S = 0.14
"""A tendon-driven tool needs about this long to reverse, and to take up its backlash."""


class Route(NamedTuple):
    """A row for each step."""

    spots_mm: Floats
    cutting: Bools

    @classmethod
    def of(cls, layer: Layer, speed_mm_s: float) -> "Route":
        """It starts and ends at rest."""
        times_s, points_mm, velocities = [0.0], [layer.passes[0].points_mm[0]], [np.zeros(3)]
        spans_s: list[float] = []
        for each in layer.passes:
            along = np.gradient(each.points_mm * (1, 1, 0), each.times_s, axis=0)
            gap_mm = (each.points_mm[0] - points_mm[-1]) * (1, 1, 0)
            goes_on = velocities[-1] @ along[0] > 0 and gap_mm @ along[0] > 0
            start_s = times_s[-1] + (STEP_S if goes_on else _TURN_S) + math.hypot(*gap_mm) / speed_mm_s
            times_s += (start_s + each.times_s).tolist()
            points_mm += list(each.points_mm)
            velocities += list(along)
            spans_s += start_s, times_s[-1]
        spline = CubicHermiteSpline(
            [*times_s, times_s[-1] + _TURN_S], [*points_mm, points_mm[-1]], [*velocities, np.zeros(3)]
        )
        steps_s = np.arange(0.0, times_s[-1] + _TURN_S, STEP_S)
        return cls(spline(steps_s), np.searchsorted(spans_s, steps_s) % 2 == 1)
