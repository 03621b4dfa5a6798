"""How far the tip may be from the model on another run, from the commands alone.

    expected^2 = held-out RMSE^2 + the tip's variance under the weights' posterior + shift between runs^2
    radius = expected * (the conformal radius of the held-out errors / their RMSE)

The posterior is wide wherever the calibration could not have told, as for motors that always moved together.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel
from trocar.models.tendon.learning import Learned
from trocar.models.tendon.model import BY_DRIVE, VALUES, WORK_ROWS, Arrays, Model, place, uncorrected
from trocar.models.tendon.parameters import Doubt, Visited

_DRAWS, _LANDMARKS = 16, 128
_WORTH = 0.05
"""A run's errors are mostly systematic, so its rows say this much of what independent ones would."""
_SHIFT_REACH = 0.01
"""Cables settle differently in each run: by this share of the tool's reach, and within its hysteresis."""
_STRAY_SHIFTS, _WIDEST_GAP = 4.0, 0.6


def assess_doubt(learned: Learned, features: Floats, held_out_mm: float, reach_mm: float) -> Doubt:
    deviation, (told, axes) = learned.solution.prior.deviation, np.linalg.eigh(learned.solution.curvature)
    root = deviation[deviation > 0, None] * axes / np.sqrt(1 + _WORTH * told.clip(0))
    draws = root @ np.random.default_rng(0).normal(0, _DRAWS**-0.5, (len(root), _DRAWS))
    return Doubt(
        weights=np.argwhere(deviation).tolist(),
        draws=draws.tolist(),
        held_out_mm=held_out_mm,
        shift_mm=min(_SHIFT_REACH * reach_mm, learned.hysteresis_mm(features)),
    )


def visited(positions: Floats, doubt: Doubt, guessed_size_mm: float | None) -> Visited:
    """Landmarks among these rows of scaled positions, each the furthest from those before it.

    Away from them a nominal chain errs as between runs. A guessed one errs by its workspace's size, since
    other chains fit the same rows, which its posterior does not know.
    """
    stray_mm = 2 * guessed_size_mm if guessed_size_mm else _STRAY_SHIFTS * doubt.shift_mm
    chosen, distances = [0], np.linalg.norm(positions - positions[0], axis=1)
    for _ in range(min(_LANDMARKS, len(np.unique(positions, axis=0)) // 3) - 1):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(positions - positions[chosen[-1]], axis=1))
    return Visited(landmarks=positions[chosen].tolist(), spacing=float(distances.max()), stray_mm=stray_mm)


class CalibratedRadius:
    def __init__(self, model: Model) -> None:
        doubt = model.parameters.doubt
        seen = model.parameters.visited or Visited(landmarks=[[]], spacing=0, stray_mm=0)
        self.multiple = model.parameters.radius95_mm / doubt.held_out_mm
        """Of the expected RMS error."""
        self._given = (
            model.arrays,
            np.array(doubt.weights, dtype=np.int64).reshape(-1, 2),
            self.multiple * np.array(doubt.draws or [[]], dtype=float),
            np.array(seen.landmarks, dtype=float),
            (self.multiple * math.hypot(doubt.held_out_mm, doubt.shift_mm), seen.spacing, seen.stray_mm),
        )

    def along(self, features: Floats) -> tuple[Floats, Floats]:
        """The calibrated tips and their radii, for rows of features."""
        found = _tips_and_radii(*self._given, features)
        return found[:, :3], found[:, 3]

    def at(self, features: Floats) -> tuple[list[float], float]:
        *tip_mm, radius_mm = _tips_and_radii(*self._given, features[None]).tolist()[0]
        return tip_mm, radius_mm


@kernel(fastmath=True)
def _tips_and_radii(
    model: Arrays,
    weights: Ints,
    draws: Floats,
    landmarks: Floats,
    numbers: tuple[float, float, float],
    features: Floats,
) -> Floats:
    least_mm, spacing, stray_mm = numbers
    found, work = np.empty((len(features), 4)), np.empty((WORK_ROWS, model[3].sum()))
    moves = np.empty((len(model[2]), draws.shape[1]))
    for row in range(len(features)):
        uncorrected(model, features[row], work[VALUES])
        place(model, model[6], found[row], work)
        moves[:] = 0.0
        for index in range(len(weights)):
            move, draw, feature = moves[weights[index, 0]], draws[index], features[row, weights[index, 1]]
            for each in range(len(draw)):
                move[each] += draw[each] * feature
        nearest = 1e30
        for landmark in landmarks:
            squared = 0.0
            for motor in range(len(landmark)):
                squared += (features[row, 1 + motor] - landmark[motor]) ** 2
            nearest = min(nearest, squared)
        squared = least_mm**2 + (stray_mm * min(max(0.0, math.sqrt(nearest) - spacing), _WIDEST_GAP)) ** 2
        for axis in range(3):
            for each in range(moves.shape[1]):
                effect = 0.0
                for drive in range(len(moves)):
                    effect += work[BY_DRIVE + axis, drive] * moves[drive, each]
                squared += effect**2
        found[row, 3] = math.sqrt(squared)
    return found
