"""The paper's adaptation: retrain the network on a bounded memory whenever an error passes a threshold."""

import copy
import math
from collections import deque

import numpy as np

from trocar.core.arrays import Floats
from trocar.procedures.tendon.diagnosis import JointChange
from trocar.procedures.tendon.learner import Step
from trocar.procedures.tendon.model import Model
from trocar.procedures.tendon.regression import locate_tips

MEMORY = 10
_DAMPING = 1.0
_ITERATIONS = 3


class PaperLearner:
    """Levenberg-Marquardt over all of the network's weights. The memory and threshold are our choices."""

    def __init__(self, calibrated: Model, threshold_mm: float | None = None) -> None:
        self.model = calibrated.copy(network=True)
        self.threshold_mm = threshold_mm or calibrated.parameters.noise_mm
        self.converged = True
        """Whether the last measurement was within the threshold along every axis."""
        self._calibrated = calibrated
        self._memory: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)

    def copy(self) -> "PaperLearner":
        twin = copy.copy(self)
        twin.model, twin._memory = self.model.copy(network=True), self._memory.copy()
        return twin

    def expect_change(self) -> None:
        self._memory.clear()

    def explain(self, change: JointChange) -> None:
        """The paper's network knows no joints."""

    def step(
        self, features: Floats, tip_mm: Floats, gate: float, max_change_mm: float, revisiting: bool = False
    ) -> Step:
        calibrated, adapted = self._calibrated.tip_at(features), self.model.tip_at(features)
        spread_mm = math.sqrt(3) * self._calibrated.parameters.sigma_mm
        learned = (
            math.dist(tip_mm, adapted) < gate * spread_mm and math.dist(tip_mm, calibrated) < max_change_mm
        )
        if learned:
            self._memory.append((features.copy(), tip_mm.copy()))
            self.converged = bool(np.abs(tip_mm - adapted).max() <= self.threshold_mm)
            if not self.converged:
                self._retrain()
        return Step(calibrated.tolist(), adapted.tolist(), spread_mm, learned)

    def _retrain(self) -> None:
        """Only steps that lower the error over the memory are kept."""
        features, tips = (np.array(part) for part in zip(*self._memory, strict=True))
        network, damping = self.model.network, _DAMPING
        for _ in range(_ITERATIONS):
            activations = network.activations(features)
            predicted, jacobians = locate_tips(self.model.chain, self.model.drives(features))
            errors = (tips - predicted).T
            by_sums = network.sensitivities(activations, jacobians.transpose(1, 0, 2))
            # With far fewer errors than weights the step is solved among the errors, layer by layer.
            layers = [
                (
                    np.tile(np.column_stack([given, np.ones(len(tips))]), (3, 1)),
                    by_sum.reshape(errors.size, -1),
                )
                for given, by_sum in zip(activations, by_sums, strict=False)
            ]
            gram = sum((given @ given.T) * (by_sum @ by_sum.T) for given, by_sum in layers)
            pull = np.linalg.solve(
                gram + damping * np.trace(gram) / errors.size * np.eye(errors.size), errors.ravel()
            )
            before = network.weights.copy()
            for layer, (given, by_sum) in zip(network.layers, layers, strict=True):
                layer += given.T @ (by_sum * pull[:, None])
            left = tips - self.model.tips(features)
            if not np.sum(left**2) < np.sum(errors**2):
                network.weights[:], damping = before, 10 * damping
            elif np.abs(left[-1]).max() <= self.threshold_mm:
                return
