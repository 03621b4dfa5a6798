"""Adapting a model while guarding it: which measurements to believe, and when to go back.

A measurement that surprises the model is not learned by it but by a challenger, a copy that expects a change.
The challenger takes over only once it has predicted further measurements much better.
"""

import functools
import math
from collections import deque
from collections.abc import Callable
from enum import StrEnum
from typing import Literal, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import unknown_name
from trocar.estimation.radius import RunningRadius
from trocar.models.tendon.corrections import RecursiveLearner
from trocar.models.tendon.diagnosis import Diagnosis, diagnose
from trocar.models.tendon.learner import Learner, Step
from trocar.models.tendon.model import Model
from trocar.models.tendon.retraining import PaperLearner
from trocar.models.tendon.stillness import StillnessWatch

NO_TIP = np.full(3, np.nan)
Method = Literal["recursive", "paper"]

GATE = 4.0
"""An error of this many times the expected one is a surprise."""
WINS_TO_TAKE_OVER = 2
SURPRISES_TO_FAIL = 6
CHANGED_SIGMAS = 6.0
"""A tip that stays this far from the calibrated model means that the tool has changed."""

_WINNING_SHARE = 0.4
_EVIDENCE, _EVIDENCE_SPACING = 48, 0.03
_CHECKPOINT_EVERY = 10
_DIAGNOSIS_EVERY = 10
_CALM_TO_FORGET = 100


class Verdict(StrEnum):
    """What became of a measurement."""

    ABSENT = ""
    OK = "ok"
    CHANGED = "changed"
    """It was learned, and the tool is no longer as it was calibrated."""
    DOUBTED = "doubted"
    """It was not learned: the tip has rested while the motors moved, or the tracker has only just failed."""
    OUTLIER = "outlier"
    STUCK = "tracker stuck"
    ERRATIC = "tracker erratic"
    """Several in a row are outliers, and no bounded change of the tool explains them."""


class Observation(NamedTuple):
    tip_mm: list[float]
    """Predicted before the measurement was seen."""
    radius95_mm: float
    verdict: Verdict


class Adapter:
    def __init__(self, calibrated: Model, learner: Callable[[Model], Learner] = RecursiveLearner) -> None:
        self.calibrated, self._new_learner = calibrated, learner
        self._sigma_mm = calibrated.parameters.sigma_mm
        self._max_change_mm = calibrated.parameters.max_change_mm
        self.reset()

    @classmethod
    def by_method(cls, calibrated: Model, method: Method, threshold_mm: float | None = None) -> "Adapter":
        """The threshold is the paper's: the error along any axis at which its network is retrained."""
        paper = functools.partial(PaperLearner, threshold_mm=threshold_mm)
        learners: dict[str, Callable[[Model], Learner]] = {"recursive": RecursiveLearner, "paper": paper}
        if method not in learners:
            raise unknown_name("method", method, learners)
        return cls(calibrated, learners[method])

    def reset(self) -> None:
        """Go back to the calibrated model."""
        self.learner = self._new_learner(self.calibrated)
        self.measurements = 0
        """How many have been believed."""
        self.change_mm = 0.0
        """How far they have lately been from the calibrated model."""
        self.diagnosis: Diagnosis | None = None
        """What has changed, once the tool has changed and then moved enough to tell."""
        self._challenger: Learner | None = None
        self._wins = self._surprises = self._calm = self._gathered = 0
        self._checkpoint = self._next_checkpoint = self.learner.copy()
        self._checkpoint_age, self._learned_at_rest = 0, False
        self._watch, self._radius = StillnessWatch(self.calibrated), RunningRadius()
        self._evidence: deque[tuple[Floats, Floats]] = deque(maxlen=_EVIDENCE)

    @property
    def model(self) -> Model:
        return self.learner.model

    @property
    def changed(self) -> bool:
        return bool(self._evidence)

    def roll_back(self) -> None:
        """Go back to the model as it was a little before the tip was last seen to move."""
        self.learner, self._challenger = self._checkpoint.copy(), None
        self._next_checkpoint, self._learned_at_rest = self._checkpoint, False

    def restore(self, learner: Learner) -> None:
        """Go back to a copy of the learner that was kept earlier."""
        self._checkpoint = learner
        self.roll_back()
        self._forget_evidence()

    def explain(self, found: Diagnosis) -> None:
        """Have the learner start afresh from a diagnosis, if that leaves no doubt."""
        if found.change and found.clear and found.unexplained_mm < CHANGED_SIGMAS * self._sigma_mm:
            self.learner.explain(found.change)

    def watch(self, features: Floats, tip_mm: Floats) -> tuple[list[float], Verdict]:
        """Predict the tip, and only look at the measured one for a tracker that has stuck."""
        calibrated, adapted = (model.tip_at(features).tolist() for model in (self.calibrated, self.model))
        step = Step(calibrated, adapted, self._sigma_mm, False)
        stuck = self._is_stuck(features, tip_mm.tolist(), step, self.calibrated.parameters.radius95_mm)
        return adapted, Verdict.STUCK if stuck else Verdict.DOUBTED

    def observe(self, features: Floats, tip_mm: Floats = NO_TIP, revisiting: bool = False) -> Observation:
        """Predict the tip for these features, and then judge the measured one and perhaps learn from it.

        `revisiting` is for the tip of features that have been observed without it.
        """
        tip, watch = tip_mm.tolist(), self._watch
        moved = watch.has_moved(tip)
        doubted = watch.on_probation or (watch.doubting and not moved)
        gate = 0.0 if doubted else GATE
        step = self.learner.step(features, tip_mm, gate, self._max_change_mm, revisiting)
        radius_mm = self._radius.value * step.expected_mm
        if not math.isfinite(sum(tip)):
            return Observation(step.adapted_mm, radius_mm, Verdict.ABSENT)
        if self._is_stuck(features, tip, step, radius_mm):
            verdict = Verdict.STUCK
        elif doubted:
            verdict = Verdict.DOUBTED
        elif step.learned or self._challenger_wins(features, tip_mm, step):
            verdict = self._believe(features, tip_mm, math.dist(tip, step.calibrated_mm), moved)
        else:
            self._surprises += 1
            verdict = Verdict.OUTLIER if self._surprises < SURPRISES_TO_FAIL else Verdict.ERRATIC
        if verdict not in (Verdict.STUCK, Verdict.ERRATIC) and not watch.on_probation:
            self._radius.add(min(math.dist(tip, step.adapted_mm) / step.expected_mm, GATE))
        return Observation(step.adapted_mm, radius_mm, verdict)

    def _is_stuck(self, features: Floats, tip_mm: list[float], step: Step, radius95_mm: float) -> bool:
        self._learned_at_rest = self._learned_at_rest and not self._watch.has_moved(tip_mm)
        self._watch.update(features, tip_mm, step, radius95_mm)
        if self._watch.stuck and (self._learned_at_rest or step.learned):
            self.roll_back()  # The first readings at this spot were stuck too.
        return self._watch.stuck

    def _challenger_wins(self, features: Floats, tip_mm: Floats, incumbent: Step) -> bool:
        winning_mm = _WINNING_SHARE * math.dist(tip_mm, incumbent.adapted_mm)
        if self._challenger is None:
            self._challenger, self._wins = self.learner.copy(), 0
        if not self._wins:
            # A change that is taken back, such as a load, is better forgotten than unlearned.
            if self.changed and math.dist(tip_mm, incumbent.calibrated_mm) < winning_mm:
                self._challenger = self._new_learner(self.calibrated)
            else:
                self._challenger.expect_change()
        step = self._challenger.step(features, tip_mm, math.inf, self._max_change_mm)
        won = step.learned and math.dist(tip_mm, step.adapted_mm) < winning_mm
        self._wins = self._wins + 1 if won else 0
        if self._wins < WINS_TO_TAKE_OVER:
            return False
        self.learner, self.change_mm = self._challenger, math.dist(tip_mm, step.calibrated_mm)
        self._forget_evidence()
        return True

    def _believe(self, features: Floats, tip_mm: Floats, change_mm: float, moved: bool) -> Verdict:
        self._challenger, self._surprises, self._learned_at_rest = None, 0, True
        self.measurements += 1
        self._checkpoint_age += 1
        if moved and self._checkpoint_age >= _CHECKPOINT_EVERY:
            self._checkpoint, self._next_checkpoint = self._next_checkpoint, self.learner.copy()
            self._checkpoint_age = 0
        self.change_mm += 0.2 * (change_mm - self.change_mm)
        far = self.change_mm > CHANGED_SIGMAS * self._sigma_mm
        if not far and not self._evidence:
            return Verdict.OK
        motors = slice(1, 1 + len(self.calibrated.parameters.motors))
        if (
            not self._evidence
            or math.dist(features[motors], self._evidence[-1][0][motors]) > _EVIDENCE_SPACING
        ):
            self._gather(features, tip_mm, far)
        return Verdict.CHANGED

    def _gather(self, features: Floats, tip_mm: Floats, far: bool) -> None:
        """Keep a measurement as evidence, and now and then ask what it points to."""
        self._evidence.append((features.copy(), tip_mm.copy()))
        self._gathered += 1
        self._calm = 0 if far else self._calm + 1
        if self._calm >= _CALM_TO_FORGET:
            self._forget_evidence()
        elif self._gathered % _DIAGNOSIS_EVERY == 0:
            states, tips = map(np.array, zip(*self._evidence, strict=True))
            self.diagnosis = diagnose(self.calibrated, states, tips, self.diagnosis)
            self.explain(self.diagnosis)

    def _forget_evidence(self) -> None:
        self._evidence.clear()
        self.diagnosis, self._gathered, self._calm = None, 0, 0
