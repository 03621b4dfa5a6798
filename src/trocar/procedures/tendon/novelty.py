"""How far a row is from what a model has learned from, and so how wide its radius must be.

The curves are ours, and follow the errors between real dVRK runs.
"""

import math

import numpy as np

from trocar.core.arrays import Bools, Floats, kernel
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


def calibrated_radius95_mm(parameters: Parameters, features: Floats) -> Floats:
    """Wider where recent motion is unlike the calibration's, or the pose is one that it never visited."""
    novelty = np.einsum("ri,ri->r", features @ np.array(parameters.familiarity), features)
    radius_mm = parameters.radius95_mm * _widening(novelty)
    if seen := parameters.visited:
        gaps = np.minimum(_nearest(features, np.array(seen.landmarks)) - seen.spacing, _WIDEST_GAP)
        radius_mm = np.maximum(radius_mm, parameters.radius95_mm + seen.stray_mm * gaps)
    return np.minimum(radius_mm, parameters.widest_mm or math.inf)


def beyond_measured(parameters: Parameters, features: Floats, learned: Bools) -> Floats:
    """How much wider an adapted radius is in a row unlike the earlier ones that it was learned from.

    A tracker may see only one phase of a repeated motion, and its errors then say little of the others.
    """
    # Before any measurement, the calibration counts as one.
    return _leverage(len(parameters.familiarity) * np.array(parameters.familiarity), features, learned)


@kernel()
def _widening(novelty: Floats) -> Floats:
    widening, recent = np.empty(len(novelty)), 1.0
    for row in range(len(novelty)):
        recent += (novelty[row] - recent) / min(row + 2, _NOVELTY_ROWS)
        rising = recent + 0.5 * max(0.0, recent - _USUAL_NOVELTY)
        widening[row] = max(1.0, min(rising, 2.5 + 0.6 * recent**0.5))
    return widening


@kernel()
def _nearest(features: Floats, landmarks: Floats) -> Floats:
    nearest = np.full(len(features), math.inf)
    for row in range(len(features)):
        for landmark in landmarks:
            squared = 0.0
            for motor in range(len(landmark)):
                squared += (features[row, 1 + motor] - landmark[motor]) ** 2
            nearest[row] = min(nearest[row], math.sqrt(squared))
    return nearest


@kernel(error_model="numpy")
def _leverage(covariance: Floats, features: Floats, learned: Bools) -> Floats:
    widening, gain, no_weights = (
        np.ones(len(features)),
        np.empty(len(covariance)),
        np.zeros((len(covariance), 0)),
    )
    usual, count = 0.0, 0
    for row in range(len(features)):
        leverage = spread(covariance, features[row], gain)
        if count:
            widening[row] = math.sqrt(max(1.0, leverage / usual))
        if learned[row]:
            count += 1
            usual += (leverage - usual) / min(count, _NOVELTY_ROWS)
            learn(no_weights, covariance, gain, gain[:0], 1.0 + leverage)
    return widening
