"""The baseline that a control engineer would try first: a fixed model with integral feedback."""

import copy
import math

from trocar.core.arrays import Floats
from trocar.procedures.tendon import Model
from trocar.procedures.tendon.diagnosis import JointChange
from trocar.procedures.tendon.learner import Step


class FeedbackLearner:
    """Shifts the fixed model by a share of each error. The tip is compared with the motors of its own moment,
    as in a Smith predictor, so the tracker's delay costs it no more than it costs adaptation.
    """

    def __init__(self, calibrated: Model, gain: float) -> None:
        self.model, self.converged = calibrated.copy(), True
        self._calibrated, self._gain = calibrated, gain

    def copy(self) -> "FeedbackLearner":
        twin = copy.copy(self)
        twin.model = self.model.copy()
        return twin

    def expect_change(self) -> None:
        """Its gain is fixed."""

    def explain(self, change: JointChange) -> None:
        """It knows no joints."""

    def step(
        self, features: Floats, tip_mm: Floats, gate: float, max_change_mm: float, revisiting: bool = False
    ) -> Step:
        calibrated, shifted = self._calibrated.tip_at(features), self.model.tip_at(features)
        learned = math.dist(tip_mm, calibrated) < max_change_mm
        if learned:
            self.model.corrections[:3] += self._gain * (tip_mm - shifted)  # The base's three offsets.
        return Step(calibrated.tolist(), shifted.tolist(), self.model.parameters.sigma_mm, learned)
