"""How far a row is from what a model has learned from, and so how wide its radius must be.

The curves are ours, and follow the errors between real dVRK runs.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.estimation.recursive import learn, spread
from trocar.procedures.tendon.parameters import Parameters, Visited

_NOVELTY_ROWS = 20
_USUAL_NOVELTY = 1.3
"""Later rows of the calibration's own run reach this."""
_MOST_LANDMARKS = 128
_WIDEST_GAP = 0.6


def visited(positions: Floats, stray_mm: float) -> Visited:
    """Landmarks among these rows of scaled positions, each the furthest from those before it."""
    chosen, distances = [0], np.linalg.norm(positions - positions[0], axis=1)
    for _ in range(min(_MOST_LANDMARKS, len(np.unique(positions, axis=0)) // 3) - 1):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(positions - positions[chosen[-1]], axis=1))
    return Visited(landmarks=positions[chosen].tolist(), spacing=float(distances.max()), stray_mm=stray_mm)


class CalibratedRadius:
    """The radius that the commands alone give. It is wider where recent motion is unlike the calibration's,
    or the pose is one that it never visited.
    """

    def __init__(self, parameters: Parameters) -> None:
        seen = parameters.visited or Visited(landmarks=[[]], spacing=0, stray_mm=0)
        self._familiarity, self._landmarks = np.array(parameters.familiarity), np.array(seen.landmarks)
        self._numbers = (
            parameters.radius95_mm,
            seen.spacing,
            seen.stray_mm,
            parameters.widest_mm or math.inf,
            parameters.run.shift_mm if parameters.run else 0.0,
        )
        self._recent = np.ones(2)  # The recent novelty, and over how many rows.

    def along(self, features: Floats) -> Floats:
        """For these rows, which follow those of the last call."""
        return _radii(self._familiarity, self._landmarks, self._numbers, self._recent, features)


class Leverage:
    """How much wider an adapted radius is in a row unlike the earlier ones that it was learned from.

    A tracker may see only one phase of a repeated motion, and its errors then say little of the others.
    """

    def __init__(self, parameters: Parameters) -> None:
        # Before any measurement, the calibration counts as one.
        self._covariance = len(parameters.familiarity) * np.array(parameters.familiarity)
        self._gain = np.empty(len(self._covariance))
        self._usual, self._count = 0.0, 0

    def widening(self, features: Floats) -> float:
        leverage = spread(self._covariance, features, self._gain)
        return math.sqrt(leverage / self._usual) if leverage > self._usual > 0 else 1.0

    def add(self, features: Floats) -> None:
        self._count = min(self._count + 1, _NOVELTY_ROWS)
        self._usual += (_count_in(self._covariance, features, self._gain) - self._usual) / self._count


@kernel()
def _count_in(covariance: Floats, features: Floats, gain: Floats) -> float:
    leverage = spread(covariance, features, gain)
    learn(np.zeros((len(gain), 0)), covariance, gain, gain[:0], 1.0 + leverage)
    return leverage


@kernel()
def _radii(
    familiarity: Floats,
    landmarks: Floats,
    numbers: tuple[float, float, float, float, float],
    recent: Floats,
    features: Floats,
) -> Floats:
    radius_mm, spacing, stray_mm, widest_mm, shift_mm = numbers
    radii_mm, scratch = np.empty(len(features)), np.empty(len(familiarity))
    for row in range(len(features)):
        recent[1] = min(recent[1] + 1, _NOVELTY_ROWS)
        recent[0] += (spread(familiarity, features[row], scratch) - recent[0]) / recent[1]
        rising = recent[0] + 0.5 * max(0.0, recent[0] - _USUAL_NOVELTY)
        nearest = math.inf
        for landmark in landmarks:
            squared = 0.0
            for motor in range(len(landmark)):
                squared += (features[row, 1 + motor] - landmark[motor]) ** 2
            nearest = min(nearest, squared)
        by_motion_mm = radius_mm * max(1.0, min(rising, 2.5 + 0.6 * recent[0] ** 0.5))
        by_pose_mm = radius_mm + stray_mm * min(math.sqrt(nearest) - spacing, _WIDEST_GAP)
        radii_mm[row] = math.hypot(min(max(by_motion_mm, by_pose_mm), widest_mm), shift_mm)
    return radii_mm
