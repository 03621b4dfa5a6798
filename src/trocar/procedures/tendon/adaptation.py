"""Adapting a model while guarding it: which measurements to believe, and when to go back.

A measurement that surprises the model is not learned by it but by a challenger, a copy that expects a change.
The challenger takes over only once it has predicted further measurements much better.
"""

import bisect
import functools
import math
from collections import deque
from collections.abc import Callable
from enum import StrEnum
from typing import Literal, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.procedures.tendon.corrections import RecursiveLearner
from trocar.procedures.tendon.diagnosis import Diagnosis, diagnose, least_motion_mm
from trocar.procedures.tendon.learner import Learner, Step
from trocar.procedures.tendon.model import Model
from trocar.procedures.tendon.retraining import PaperLearner

NO_TIP = np.full(3, np.nan)
Method = Literal["recursive", "paper"]

GATE_RADII = 2.5
"""An error of this many 95% radii is a surprise."""
WINS_TO_TAKE_OVER = 2
SURPRISES_TO_FAIL = 6
CHANGED_SIGMAS = 6.0
"""A tip that stays this far from the calibrated model means that the tool has changed."""
STILL_SIGMAS, FAR_SIGMAS = 5.0, 12.0
"""A tracker is stuck if it stays within the first while the tip should have gone further than the second."""

_SCORES = 200
_WIDEST_GATE = 12.0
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
        self._calibrated, self._new_learner = calibrated, learner
        self._sigma_mm = calibrated.parameters.sigma_mm
        self._max_change_mm = calibrated.parameters.max_change_mm
        self._still_mm = STILL_SIGMAS * calibrated.parameters.noise_mm
        self._far_mm = max(FAR_SIGMAS * self._sigma_mm, 0.1 * calibrated.parameters.size_mm)
        self.reset()

    @classmethod
    def by_method(cls, calibrated: Model, method: Method, threshold_mm: float | None = None) -> "Adapter":
        """The threshold is the paper's: the error along any axis at which its network is retrained."""
        paper = functools.partial(PaperLearner, threshold_mm=threshold_mm)
        return cls(calibrated, {"recursive": RecursiveLearner, "paper": paper}[method])

    def reset(self) -> None:
        """Go back to the calibrated model."""
        self.learner = self._new_learner(self._calibrated)
        self.measurements = 0
        """How many have been believed."""
        self.change_mm = 0.0
        """How far they have lately been from the calibrated model."""
        self.diagnosis: Diagnosis | None = None
        """What has changed, once the tool has changed and then moved enough to tell."""
        self._challenger: Learner | None = None
        self._wins = self._surprises = self._calm = self._gathered = 0
        self._checkpoint = self._next_checkpoint = self.learner.copy()
        self._checkpoint_age = 0
        self._rest_mm, self._asked_at_mm, self._rest_features = [math.inf] * 3, [math.inf] * 3, NO_TIP
        self._stuck = False
        self._scores: deque[float] = deque()
        self._sorted_scores: list[float] = []
        self._radius, self._caution = 2.0, 1.0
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
        self._next_checkpoint = self._checkpoint

    def observe(self, features: Floats, tip_mm: Floats = NO_TIP) -> Observation:
        """Predict the tip for these features, and then judge the measured one and perhaps learn from it."""
        tip = tip_mm.tolist()
        moved = math.dist(tip, self._rest_mm) > self._still_mm
        gate = 0.0 if self._stuck and not moved else min(GATE_RADII * self._radius, _WIDEST_GATE)
        step = self.learner.step(features, tip_mm, gate, self._max_change_mm)
        radius_mm = self._caution * self._radius * step.spread_mm
        if not math.isfinite(sum(tip)):
            verdict = Verdict.ABSENT
        elif self._is_stuck(features, tip, moved, step):
            verdict = Verdict.STUCK
        elif step.learned or self._challenger_wins(features, tip_mm, step):
            verdict = self._believe(features, tip_mm, math.dist(tip, step.calibrated_mm), moved)
        else:
            self._surprises += 1
            verdict = Verdict.OUTLIER if self._surprises < SURPRISES_TO_FAIL else Verdict.ERRATIC
        if verdict not in (Verdict.ABSENT, Verdict.STUCK, Verdict.ERRATIC):
            self._score(math.dist(tip, step.adapted_mm) / step.spread_mm)
        return Observation(step.adapted_mm, radius_mm, verdict)

    def _is_stuck(self, features: Floats, tip: list[float], moved: bool, step: Step) -> bool:
        if moved:
            self._rest_mm, self._rest_features, self._stuck = tip, features.copy(), False
            self._asked_at_mm = step.calibrated_mm
        elif not self._stuck and math.dist(step.calibrated_mm, self._asked_at_mm) > self._far_mm:
            self._asked_at_mm = step.calibrated_mm
            self._stuck = least_motion_mm(self._calibrated, self._rest_features, features) > self._far_mm
            if self._stuck:
                self.roll_back()  # The readings before this one were stuck too.
        return self._stuck

    def _challenger_wins(self, features: Floats, tip_mm: Floats, incumbent: Step) -> bool:
        if self._challenger is None:
            self._challenger, self._wins = self.learner.copy(), 0
        if not self._wins:
            self._challenger.expect_change()
        step = self._challenger.step(features, tip_mm, math.inf, self._max_change_mm)
        won = step.learned and math.dist(tip_mm, step.adapted_mm) < 0.4 * math.dist(
            tip_mm, incumbent.adapted_mm
        )
        self._wins = self._wins + 1 if won else 0
        if self._wins < WINS_TO_TAKE_OVER:
            return False
        self.learner, self.change_mm = self._challenger, math.dist(tip_mm, step.calibrated_mm)
        self._forget_evidence()
        return True

    def _believe(self, features: Floats, tip_mm: Floats, change_mm: float, moved: bool) -> Verdict:
        self._challenger, self._surprises = None, 0
        self.measurements += 1
        self._checkpoint_age += 1
        if moved and self._checkpoint_age >= _CHECKPOINT_EVERY:
            self._checkpoint, self._next_checkpoint = self._next_checkpoint, self.learner.copy()
            self._checkpoint_age = 0
        self.change_mm += 0.2 * (change_mm - self.change_mm)
        far = self.change_mm > CHANGED_SIGMAS * self._sigma_mm
        if not far and not self._evidence:
            return Verdict.OK
        motors = slice(1, 1 + len(self._calibrated.parameters.motors))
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
            found = self.diagnosis = diagnose(
                self._calibrated, *map(np.array, zip(*self._evidence, strict=True))
            )
            if found.change and found.clear and found.unexplained_mm < CHANGED_SIGMAS * self._sigma_mm:
                self.learner.explain(found.change)

    def _forget_evidence(self) -> None:
        self._evidence.clear()
        self.diagnosis, self._gathered, self._calm = None, 0, 0

    def _score(self, score: float) -> None:
        """Keep the radius at the 95th percentile of recent errors, each over its expected size."""
        # The percentile is slow to notice that things have got worse, so each miss also widens it for a while.
        missed = score > self._caution * self._radius
        self._caution = min(4.0, max(1.0, self._caution * (1.25 if missed else 0.97)))
        if len(self._scores) == _SCORES:
            del self._sorted_scores[bisect.bisect_left(self._sorted_scores, self._scores.popleft())]
        self._scores.append(score)
        bisect.insort(self._sorted_scores, score)
        count = len(self._scores)
        measured = self._sorted_scores[min(count, math.ceil(0.95 * (count + 1))) - 1]
        self._radius = max(measured, 2.0 - 0.05 * count, 0.5)
