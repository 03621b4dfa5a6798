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
from trocar.procedures.tendon.diagnosis import diagnose
from trocar.procedures.tendon.estimator import PERSISTENT, Estimator

JUMP_RADII = 1.5
"""Of the adapted radius, which one sound tip in twenty passes."""
SWAY_MM, SWAY_S = 1.0, 0.4
"""Half the default tolerance, at up to 16 mm/s. An error that has varied in one sway gets a second."""
_SETTLED, _FORCES_KEPT = 25, 10
_EVIDENCE, _JUDGED_EVERY = 64, 4
_EXPLAINED_SHARE = 0.5

_UNCHECKED = Alarm(
    Severity.PAUSE,
    "unchecked",
    "No tracked tip has yet been compared with the calibration",
    "Check that the tracker and the motors both arrive, with stamps on one clock",
)
_REVERSED = Alarm(
    Severity.FAULT,
    "reversed",
    "The tracked tip moves against the tool: the tracker is mirrored or turned",
    "Check the tracker's axes, then clear the fault",
)


class Agreement:
    """Each tip is held against the present model, which shows a jump, and against the last one that was
    vouched for, which shows a drift that learning would follow step by step.
    """

    def __init__(self, estimator: Estimator, tolerance_mm: float, load_n: float) -> None:
        """`load_n` is the least change of force that accounts for a displaced tip."""
        self._estimator, self._adapter = estimator, estimator.adapter
        self._tolerance_mm, self._load_n = tolerance_mm, load_n
        self._sigma_mm = self._adapter.calibrated.parameters.sigma_mm
        self.force_n: Floats = np.zeros(3)
        """Kept up to date by the guide, where there is a sensor."""
        self._forces_n: deque[Floats] = deque(maxlen=_FORCES_KEPT)
        self._evidence: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_EVIDENCE)
        self._error_mm: Floats = np.zeros(3)
        self._checked, self._agreeing, self._disagreeing = False, 0, 0
        self._moving_since_s = math.inf
        self.vouch()

    @property
    def in_doubt(self) -> bool:
        return bool(self._evidence)

    def vouch(self) -> None:
        """The present model is the one to measure drift from."""
        self._vouched, self._vouched_n = self._adapter.learner.copy(), self.force_n
        self._accepted_mm: Floats | None = None

    def accept(self) -> None:
        """The present disagreement is the tool's, and may be learned. A further jump is again in doubt."""
        self._accepted_mm, self._agreeing = self._error_mm, 0
        self._forces_n.extend([self.force_n] * _FORCES_KEPT)
        self._end_doubt()

    def admits(self, features: Floats, tip_mm: Floats, moving: bool) -> bool:
        """Take each tip, and say whether it may be learned."""
        predicted_mm = self._adapter.model.tip_at(features)
        error_mm = tip_mm - predicted_mm
        drift_mm = max(self._tolerance_mm, self._estimator.calibrated_radius95_mm)
        jump_mm = min(max(self._tolerance_mm, JUMP_RADII * self._estimator.expected_radius95_mm), drift_mm)
        fits = math.hypot(*error_mm) <= jump_mm
        if self._accepted_mm is None:
            agrees = fits and not self._has_drifted(features, tip_mm, drift_mm)
        else:
            agrees = fits or math.dist(error_mm, self._accepted_mm) <= jump_mm
        self._agreeing = self._agreeing + 1 if agrees and fits else 0
        self._disagreeing = 0 if agrees else self._disagreeing + 1
        if agrees:
            self._settle(error_mm, moving)
        elif self._disagreeing >= PERSISTENT:
            self._error_mm = error_mm
            self._evidence.append((features, tip_mm, predicted_mm))
            if self._a_load_explains(jumped=not fits) or (moving and self._a_joint_explains()):
                self.accept()
        return agrees and not self.in_doubt

    def check(self, now: float, moving: bool) -> list[Alarm]:
        self._moving_since_s = min(self._moving_since_s, now) if moving and self.in_doubt else math.inf
        if not self.in_doubt:
            return [] if self._checked else [_UNCHECKED]
        within_reach = math.hypot(*self._error_mm) < self._adapter.calibrated.parameters.max_change_mm
        waited_s = now - self._moving_since_s
        if moving and within_reach and (waited_s < SWAY_S or (waited_s < 2 * SWAY_S and self._scatter())):
            cause = "The tracked tip has left the model. Checking whether the tool or the tracker has changed"
            return [Alarm(Severity.WARNING, "checking", cause, "Wait a moment, or pause")]
        if moving:
            self._adapter.restore(self._vouched)  # What was learned since may be the tracker's drift.
            if within_reach and self._moves_backwards():
                return [_REVERSED]
        cause = "The tracked tip is not where the model has it: the tracker, the base or the tool has shifted"
        remedy = "Put it back or calibrate again. Accept the change only if the tracker is in its place"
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

    def _settle(self, error_mm: Floats, moving: bool) -> None:
        if not self._checked:
            self._checked, self._vouched_n = True, self.force_n
        self._forces_n.append(self.force_n)
        if self._agreeing >= PERSISTENT:
            self._end_doubt()
        if self._accepted_mm is not None and moving:
            self._accepted_mm = error_mm
            if self._agreeing >= _SETTLED:
                self.vouch()

    def _a_load_explains(self, jumped: bool) -> bool:
        """The force must have changed when the tip did: a steady one accounts for nothing."""
        if not self._checked:
            return False
        return math.dist(self.force_n, self._forces_n[0] if jumped else self._vouched_n) > self._load_n

    def _has_drifted(self, features: Floats, tip_mm: Floats, bound_mm: float) -> bool:
        if math.dist(tip_mm, self._vouched.model.tip_at(features)) <= bound_mm:
            return False
        found = self._adapter.diagnosis
        if found and found.change and found.clear and found.unexplained_mm < bound_mm / 2:
            self.vouch()
            return False
        return True

    def _scatter(self) -> float:
        """The squared error that a shift would leave, or 0 if the model's own error accounts for that."""
        scatter = float(np.var([tip - predicted for _, tip, predicted in self._evidence], axis=0).sum())
        return scatter if scatter > 3 * self._sigma_mm**2 else 0.0

    def _a_joint_explains(self) -> bool:
        due = len(self._evidence) >= 2 * _JUDGED_EVERY and self._disagreeing % _JUDGED_EVERY == 0
        if not due or not (scatter := self._scatter()):
            return False
        features, tips_mm, _ = map(np.array, zip(*self._evidence, strict=True))
        found = diagnose(self._adapter.calibrated, features, tips_mm)
        return found.change is not None and found.unexplained_mm**2 < _EXPLAINED_SHARE * scatter

    def _moves_backwards(self) -> bool:
        _, tracked, modelled = (np.array(part) for part in zip(*self._evidence, strict=True))
        tracked, modelled = tracked @ self._direction(), modelled @ self._direction()
        return bool(np.var(tracked + modelled) < _EXPLAINED_SHARE * np.var(tracked))
