"""Whether the tracker agrees with the model and, if not, whether the tool or the tracker has changed.

One tip cannot tell: a moved tracker and a joint that has jumped look alike. But a tracker's shift is the same
at every pose, and a joint's fault is not. So tips that disagree are set aside, unlearned, while the tool
sways about its target. They are followed only once a joint, a felt load or the operator accounts for them.
"""

import math
from collections import deque

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.models.tendon.diagnosis import STOPPED_GAIN, Diagnosis, diagnose
from trocar.models.tendon.estimator import PERSISTENT, Estimator
from trocar.models.tendon.model import DRIVE, SOURCE

JUMP_RADII = 1.5
"""Of the adapted radius, which one sound tip in twenty passes."""
SWAY_MM, SWAY_S = 1.0, 0.4
"""Half the default tolerance, at up to 16 mm/s. A jump that stays the same gets one sway, all else two."""
_SETTLED, _FORCES_KEPT = 50, 10
_EVIDENCE, _JUDGED_EVERY, _LEARNED_AT_ONCE = 64, 4, 20
_EXPLAINED_SHARE = 0.5

_UNCHECKED = Alarm(
    Severity.PAUSE,
    "unchecked",
    "The tracker has not yet confirmed where the tip is",
    "Check that the tracker sees the tip, and that its clock agrees with the robot's",
)
_REVERSED = Alarm(
    Severity.FAULT,
    "reversed",
    "The tracked tip moves against the tool: the tracker is mirrored or turned",
    "Check the tracker's axes, then clear the fault",
)


class Agreement:
    """Each tip is held against the present model, which shows a jump, and against the last one that was
    accounted for, the reference, which shows a drift that learning would follow step by step.
    """

    def __init__(self, estimator: Estimator, tolerance_mm: float, load_n: float) -> None:
        """`load_n` is the least change of force that accounts for a displaced tip."""
        self._estimator, self._adapter = estimator, estimator.adapter
        self._tolerance_mm, self._load_n = tolerance_mm, load_n
        self._usual_mm2 = 3 * self._adapter.calibrated.parameters.sigma_mm**2
        """The model's own squared error."""
        self.force_n: Floats = np.zeros(3)
        """Kept up to date by the guide, where there is a sensor."""
        self._forces_n: deque[Floats] = deque(maxlen=_FORCES_KEPT)
        self._evidence: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_EVIDENCE)
        self._departure_mm = self._accepted_mm = np.zeros(3)
        """From the calibration: of the last tip, and of the last one that was accepted as the tool's."""
        self._jumped = False
        self._checked, self._agreeing, self._disagreeing = False, 0, 0
        self._moving_since_s = math.inf
        self._set_reference()

    @property
    def in_doubt(self) -> bool:
        return bool(self._evidence)

    def _set_reference(self) -> None:
        """The present model is the one to measure drift from."""
        self._reference, self._reference_n = self._adapter.learner.copy(), self.force_n
        self._relearning = False

    def forget(self) -> None:
        """Return to the calibration."""
        accounted_for = self._adapter.changed and not self.in_doubt
        self._adapter.reset()
        self._set_reference()
        if accounted_for:  # The tracker is no more in doubt than it was.
            self.accept()

    def accept(self) -> None:
        """The present disagreement is the tool's, and may be learned. A further jump is again in doubt."""
        self._accepted_mm, self._relearning, self._agreeing = self._departure_mm, True, 0
        self._forces_n.extend([self.force_n] * _FORCES_KEPT)
        self._end_doubt()

    def admits(self, features: Floats, tip_mm: Floats, moving: bool, adapting: bool) -> bool:
        """Take each tip, and say whether it may be learned."""
        predicted_mm = self._adapter.model.tip_at(features)
        self._departure_mm = tip_mm - self._adapter.calibrated.tip_at(features)
        drift_mm = max(self._tolerance_mm, self._estimator.calibrated_radius95_mm)
        jump_mm = min(max(self._tolerance_mm, JUMP_RADII * self._estimator.expected_radius95_mm), drift_mm)
        fits = math.dist(tip_mm, predicted_mm) <= jump_mm
        if self._relearning:
            agrees = fits or math.dist(self._departure_mm, self._accepted_mm) <= jump_mm
        else:
            agrees = fits and not self._has_drifted(features, tip_mm, drift_mm)
        self._agreeing = self._agreeing + 1 if agrees and fits else 0
        self._disagreeing = 0 if agrees else self._disagreeing + 1
        if agrees:
            self._settle(moving)
        elif self._disagreeing >= PERSISTENT:
            self._jumped = self._jumped if self.in_doubt else not fits
            self._evidence.append((features, tip_mm, predicted_mm))
            if self._a_load_explains():
                self.accept()
            elif moving and (found := self._joint_that_explains()):
                if adapting:
                    self._learn_from_evidence(found)
                self.accept()
        return agrees and not self.in_doubt

    def check(self, now: float, moving: bool) -> list[Alarm]:
        self._moving_since_s = min(self._moving_since_s, now) if moving and self.in_doubt else math.inf
        if not self.in_doubt:
            return [] if self._checked else [_UNCHECKED]
        within_reach = math.hypot(*self._departure_mm) < self._adapter.calibrated.parameters.max_change_mm
        waited_s = now - self._moving_since_s
        sways = 1 if self._jumped and waited_s >= SWAY_S and not self._scatter() else 2
        if moving and within_reach and waited_s < sways * SWAY_S:
            cause = "The tracked tip has left the model. Checking whether the tool or the tracker has changed"
            return [Alarm(Severity.WARNING, "checking", cause, "Wait a moment, or pause")]
        if moving:
            self._adapter.restore(self._reference)  # What was learned since may be the tracker's drift.
            if within_reach and self._moves_backwards():
                return [_REVERSED]
        cause = "The tracked tip is not where the model has it: the tracker, the base or the tool has shifted"
        remedy = "Put the tracker back. If it is in its place, the tool has changed: press Accept the change"
        return [Alarm(Severity.PAUSE, "tracker", cause, remedy)]

    def sway_mm(self, now: float) -> Floats:
        """To add to the aim. A joint that displaced the tip in this direction also moves it so."""
        turn = 2 * math.pi * max(now - self._moving_since_s, 0.0) / SWAY_S
        size_mm = min(SWAY_MM, self._tolerance_mm / 2) * math.sin(turn)
        return -size_mm * self._direction()

    def _direction(self) -> Floats:
        _, tip_mm, predicted_mm = self._evidence[0]
        return (tip_mm - predicted_mm) / (math.dist(tip_mm, predicted_mm) + 1e-9)

    def _end_doubt(self) -> None:
        self._evidence.clear()
        self._moving_since_s = math.inf

    def _settle(self, moving: bool) -> None:
        if not self._checked:
            self._checked, self._reference_n = True, self.force_n
        self._forces_n.append(self.force_n)
        if self._agreeing >= PERSISTENT:
            self._end_doubt()
        if self._relearning and moving:
            self._accepted_mm = self._departure_mm
            if self._agreeing >= _SETTLED:
                self._set_reference()

    def _a_load_explains(self) -> bool:
        """The force must have changed when the tip did: a steady one accounts for nothing."""
        if not self._checked:
            return False
        return (
            math.dist(self.force_n, self._forces_n[0] if self._jumped else self._reference_n) > self._load_n
        )

    def _has_drifted(self, features: Floats, tip_mm: Floats, bound_mm: float) -> bool:
        calibrated, found = self._adapter.calibrated, self._adapter.diagnosis
        reference_mm = math.dist(tip_mm, self._reference.model.tip_at(features))
        # A change that no one thing explains, such as friction, scatters the tips without shifting them.
        scatter_mm = found.unexplained_mm if found and not found.clear else 0.0
        if min(reference_mm, math.dist(self._departure_mm, self._accepted_mm)) <= bound_mm + scatter_mm:
            return False
        if found and found.change and found.clear and found.unexplained_mm < bound_mm / 2:
            # To turn the first joint is to turn the tracker, so only its seizing is the tool's for sure.
            first = calibrated.terms[calibrated.terms[:, SOURCE] < 0, DRIVE].min()
            if found.change.drive != first or found.change.gain < STOPPED_GAIN:
                self._set_reference()
                return False
        return True

    def _parts(self) -> list[Floats]:
        """The features, tracked tips and modelled tips that have been set aside."""
        return [np.array(part) for part in zip(*self._evidence, strict=True)]

    def _scatter(self) -> float:
        """The squared error that a moved, mirrored or creeping tracker leaves, or 0 if the model's own."""
        _, tracked, modelled = (part - np.mean(part, axis=0) for part in self._parts())
        aligned = np.linalg.norm(modelled.T @ tracked, "nuc")  # Procrustes: by the best turn or reflection.
        scatter = float(np.sum(tracked**2) + np.sum(modelled**2) - 2 * aligned) / len(tracked)
        if not self._jumped and len(tracked) > 2:  # A tracker that crept away may be creeping still.
            creep_mm2 = np.polyfit(np.arange(len(tracked)), tracked - modelled, 1, full=True)[1]
            scatter = min(scatter, float(creep_mm2.sum()) / len(tracked))
        return scatter if scatter > self._usual_mm2 else 0.0

    def _joint_that_explains(self) -> Diagnosis | None:
        due = len(self._evidence) >= 2 * _JUDGED_EVERY and self._disagreeing % _JUDGED_EVERY == 0
        if not due or not (scatter := self._scatter()):
            return None
        features, tips_mm, _ = self._parts()
        found = diagnose(self._adapter.calibrated, features, tips_mm)
        return found if found.change and found.unexplained_mm**2 < _EXPLAINED_SHARE * scatter else None

    def _learn_from_evidence(self, found: Diagnosis) -> None:
        """The tips of the sway show how the joint responds, which later ones would take a second to."""
        for features, tip_mm, _ in list(self._evidence)[-_LEARNED_AT_ONCE:]:
            self._estimator.measure(features, tip_mm)
        # A new learner counts as a sudden change, which is made up for slowly.
        self._adapter.learner = self._adapter.learner.copy()
        self._adapter.explain(found)

    def _moves_backwards(self) -> bool:
        _, tracked, modelled = self._parts()
        tracked, modelled = tracked @ self._direction(), modelled @ self._direction()
        return bool(np.var(tracked + modelled) < _EXPLAINED_SHARE * np.var(tracked))
