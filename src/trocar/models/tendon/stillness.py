"""Noticing a tracker that has stuck but still jitters, which would otherwise be learned as a dead tool."""

import math

from trocar.core.arrays import Floats
from trocar.models.tendon.diagnosis import least_motion_mm
from trocar.models.tendon.learner import Step
from trocar.models.tendon.model import Model

STILL_SIGMAS = 6.0
"""A tip has moved once it is this many noise deviations from where it rested."""
FAR_SIGMAS = 12.0
"""To expect a resting tip this many held-out deviations away is more than being wrong about backlash."""
SOUND_TO_TRUST, LONGEST_PROBATION = 10, 50
"""A tracker that has stuck is believed again after the first number of unsurprising tips in a row or, in
case the tool changed meanwhile, after the second number of any.
"""


class StillnessWatch:
    """While the tip rests and the motors move, nothing is learned. If that goes on, the tracker is stuck,
    unless a single seized joint would explain it.
    """

    def __init__(self, calibrated: Model) -> None:
        self._calibrated, parameters = calibrated, calibrated.parameters
        self._still_mm = STILL_SIGMAS * parameters.noise_mm
        self._far_mm = max(FAR_SIGMAS * parameters.sigma_mm, 0.1 * parameters.size_mm)
        self._rest_mm = [math.inf] * 3
        self._rested: tuple[Floats, list[float]] | None = None
        self._gone_far = self.doubting = self.stuck = False
        self._sound, self._since_stuck = 0, LONGEST_PROBATION

    @property
    def on_probation(self) -> bool:
        return self._since_stuck < LONGEST_PROBATION

    def has_moved(self, tip_mm: list[float]) -> bool:
        return math.dist(tip_mm, self._rest_mm) > self._still_mm

    def update(self, features: Floats, tip_mm: list[float], step: Step, radius95_mm: float) -> None:
        if self.on_probation:
            self._sound = self._sound + 1 if math.dist(tip_mm, step.adapted_mm) < radius95_mm else 0
            self._since_stuck += 1 if self._sound < SOUND_TO_TRUST else LONGEST_PROBATION
        self._classify(features, tip_mm, step)
        if self.stuck:
            self._sound = self._since_stuck = 0

    def _classify(self, features: Floats, tip_mm: list[float], step: Step) -> None:
        if self._rested is None or self.has_moved(tip_mm):
            self._rest_mm, self._rested = tip_mm, (features.copy(), step.calibrated_mm)
            self._gone_far = self.doubting = self.stuck = False
            return
        rest_features, rest_calibrated_mm = self._rested
        if self.stuck or math.dist(step.calibrated_mm, rest_calibrated_mm) <= 2 * self._still_mm:
            return
        self._gone_far |= math.dist(step.adapted_mm, tip_mm) > self._far_mm
        if self._gone_far:
            self.stuck = least_motion_mm(self._calibrated, rest_features, features) > 2 * self._still_mm
        self.doubting = self.stuck or not self._gone_far
