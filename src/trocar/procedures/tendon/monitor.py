"""What the encoders, the tracker and the force sensor say of the tool."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from trocar.core.alarms import Alarm
from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.core.samples import Sample
from trocar.models.tendon import Adapter, Estimator, Verdict
from trocar.models.tendon.agreement import Agreement
from trocar.models.tendon.motor_history import MotorHistory
from trocar.procedures.tendon import guards
from trocar.procedures.tendon.settings import TOLERANCE_MM, Settings

_OUTLIERS_TO_TELL, _OUTLIERS_S = 3, 5.0


class ToolMonitor:
    def __init__(self, adapter: Adapter, settings: Settings) -> None:
        model, self.adapter, self.adapting = adapter.model, adapter, settings.adapt
        self.history = MotorHistory(model.feature_table, model.limits)
        self.tolerance_mm = settings.tolerance_mm or max(TOLERANCE_MM, model.parameters.radius95_mm)
        self._estimator, self._force, self._axes = Estimator(adapter), settings.force, len(settings.axes)
        load_n = settings.force.contact_n / 2 if settings.force else math.inf
        self.agreement = Agreement(self._estimator, self.tolerance_mm, load_n)
        kept = math.ceil(2 * settings.tracker_max_age_s / settings.tick_s)
        self.wanted: deque[tuple[float, Floats]] = deque(maxlen=kept)
        """Where the tip was to be at each recent time, since a tracked tip comes late."""
        self.error_mm: float | None = None
        self.replaced_s = -math.inf
        """When the model last changed suddenly."""
        self._tips: deque[Sample] = deque(maxlen=64)
        self._verdict = Verdict.ABSENT
        self._wild_mm: Floats | None = None
        self._sound_mm: Floats = np.full(3, np.inf)
        self._outliers_s = deque([-math.inf], maxlen=_OUTLIERS_TO_TELL)

    def receive(self, new: Mapping[str, Sequence[Sample]]) -> None:
        for sample in new.get("motors", ()):
            self.history.add(sample)
        self._tips.extend(new.get("tip", ()))

    def discard_tips(self) -> None:
        self._tips.clear()

    def estimate(self) -> Estimate:
        tip_mm, radius95_mm = self._estimator.estimate(self.history.newest.state)
        return Estimate.within(np.array(tip_mm), radius95_mm)

    def check_force(self, wrench: Sample | None) -> list[Alarm]:
        if self._force is None or wrench is None:
            return []
        self.agreement.force_n = np.asarray(wrench.value)[:3]
        return guards.force_alarms(self._force, math.hypot(*self.agreement.force_n.tolist()))

    def check_tips(self, now: float, enabled: bool) -> list[Alarm]:
        """Take the tips that the motors' samples have caught up with. Learning stops whenever motion does."""
        learner = self.adapter.learner
        while self._tips and self._tips[0].time_s <= self.history.newest.time_s:
            sample = self._tips.popleft()
            state, tip_mm = self.history.state_at(sample.time_s), np.array(sample.value, dtype=float)
            if state is None:
                continue
            admitted = self.agreement.admits(state, tip_mm, enabled, self.adapting)
            self._verdict = self._estimator.measure(state, tip_mm, admitted and enabled and self.adapting)
            # A tip that disagrees says nothing of where the tool is until further ones bear it out.
            wild = not admitted and not self.agreement.in_doubt
            if admitted:
                self._count_outlier(now, tip_mm)
            self._wild_mm = tip_mm if wild else None
            wanted = next((point for at, point in reversed(self.wanted) if at <= sample.time_s), None)
            if enabled and wanted is not None and not wild:
                self.error_mm = math.dist(wanted[: self._axes], tip_mm[: self._axes])
        alarms = guards.tracker_alarms(self._verdict) if enabled or self.agreement.in_doubt else []
        alarms += self.agreement.check(now, enabled)
        if now - self._outliers_s[0] < _OUTLIERS_S:
            alarms.append(guards.OUTLIERS)
        if self.adapter.learner is not learner:
            self.replaced_s = now
        return [*alarms, guards.change_alarm(self.adapter.diagnosis)] if self.adapter.changed else alarms

    def _count_outlier(self, now: float, tip_mm: Floats) -> None:
        """The last tip was one if this tip is back where the one before it was."""
        wild_mm, sound_mm, self._sound_mm = self._wild_mm, self._sound_mm, tip_mm
        if wild_mm is not None and math.dist(tip_mm, sound_mm) < math.dist(tip_mm, wild_mm) / 2:
            self._outliers_s.append(now)
