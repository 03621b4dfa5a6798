"""The live behaviour: follow a path or a person, learning from the tracker as the tool moves."""

import math
import reprlib
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from trocar.core.alarms import Alarm, Lingering, Severity
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.estimate import Estimate
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.core.ports import Input, Output
from trocar.core.samples import Kind, Sample
from trocar.core.states import State
from trocar.procedures.tendon import guards
from trocar.procedures.tendon.adaptation import Adapter
from trocar.procedures.tendon.agreement import Agreement
from trocar.procedures.tendon.control import Controller
from trocar.procedures.tendon.diagnosis import diagnose
from trocar.procedures.tendon.estimator import Estimator
from trocar.procedures.tendon.model import Model
from trocar.procedures.tendon.motor_history import MAX_GAP_S, MotorHistory, ServoDelay
from trocar.procedures.tendon.settings import Settings
from trocar.procedures.tendon.targets import MAX_MASTER_JUMP_MM, Target

__all__ = ["Settings", "TendonGuide", "build"]

SWITCH_ACTIONS = ("roll_back", "forget", "accept")

_MASTER_MAX_AGE_S, _FROZEN_S = 0.2, 0.3
_WARY_S, _WARY_MM_S = 0.25, 15.0
"""A sudden change is made up for slowly at first, so that a tracker which lies is found out in time."""
_TAKES = {
    "adapt": "true or false",
    "teleoperate": "true, or false where there is a path",
    "scale": "a number above 0, up to 2",
    "pointer": f"null, or while teleoperating x, y and z within {MAX_MASTER_JUMP_MM:g} mm of the last",
    "accept": "effect only while the tracked tip disagrees with the model",
}


def build(calibration: Calibration, settings: Settings) -> "TendonGuide":
    model = Model.from_calibration(calibration)
    _warm_up(model, settings)
    return TendonGuide(Adapter.by_method(model, settings.adaptation, settings.threshold_mm), settings)


class TendonGuide:
    """Actions: `adapt` and `teleoperate` (true or false), `scale`, `pointer` (x, y, z, or null to let go),
    `roll_back` (undo the latest learning), `forget` (return to the calibration) and `accept` (the tracker
    is in its place, so it is the tool that has changed).
    """

    def __init__(self, adapter: Adapter, settings: Settings) -> None:
        model, self.tick_s = adapter.model, settings.tick_s
        self._parameters, self._settings, self._adapter = model.parameters, settings, adapter
        motors, max_age_s = len(model.parameters.motors), settings.tracker_max_age_s
        force = Input(name="force", kind=Kind.WRENCH, max_age_s=MAX_GAP_S, frozen_after_s=_FROZEN_S)
        self.inputs = [
            Input(name="motors", kind=Kind.JOINTS, size=motors, max_age_s=MAX_GAP_S),
            Input(name="tip", kind=Kind.POINT, max_age_s=max_age_s, frozen_after_s=max(_FROZEN_S, max_age_s)),
            Input(name="master", kind=Kind.POINT, required=False, max_age_s=_MASTER_MAX_AGE_S),
            Input(name="clutch", kind=Kind.SWITCH, required=False, max_age_s=_MASTER_MAX_AGE_S),
            *([force] if settings.force else []),
        ]
        self.outputs = [Output(name="servo", kind=Kind.JOINTS, size=motors)]
        self._controller, self._target = Controller(model, settings), Target(settings)
        self._history = MotorHistory(model.feature_table, model.limits)
        self._delay = ServoDelay(model.parameters.transmission.span, settings.tick_s)
        self._tolerance_mm = settings.tolerance_mm or max(2.0, model.parameters.radius95_mm)
        self._progress: guards.Progress | None = None
        self._adapting = settings.adapt
        self._tips: deque[Sample] = deque(maxlen=64)
        self._wanted: deque[tuple[float, Floats]] = deque(maxlen=math.ceil(2 * max_age_s / self.tick_s))
        self._estimator = Estimator(adapter)
        load_n = settings.force.contact_n / 2 if settings.force else math.inf
        self._agreement = Agreement(self._estimator, self._tolerance_mm, load_n)
        self._error_mm: float | None = None
        self._miss_mm = 0.0
        self._encoders = guards.Encoders(model.parameters)
        self._replaced_s = -math.inf
        self._refusal, self._refused = Lingering(), ""

    def step(self, now: float, inputs: Inputs) -> Decision:
        for sample in inputs.new.get("motors", ()):
            self._history.add(sample)
        self._tips.extend(inputs.new.get("tip", ()))
        enabled, gate = inputs.state is State.ENABLED, self._controller.gate
        if "motors" not in inputs.latest:
            # Where the tool is cannot be trusted, so nothing at all is sent.
            self._progress = None
            gate.start(gate.positions)
            unknown = Estimate.withheld("the motors' positions are not known")
            return Decision(self._readings(unknown, False), alarms=self._take(now, inputs.actions, False))
        _, motors, state = self._history.newest
        outside = guards.range_alarms(self._parameters, motors)
        alarms = list(outside)
        if self._settings.force and "force" in inputs.latest:
            wrench = np.asarray(inputs.latest["force"].value)
            self._agreement.force_n = wrench[:3]
            alarms += guards.force_alarms(self._settings.force, wrench)
        if not enabled and not gate.moving and not self._controller.allows(motors):
            alarms.append(guards.OUTSIDE_WORKSPACE)
        alarms += self._encoders.check(now, motors, None if self._progress is None else gate.positions)
        if outside:
            self._tips.clear()
        elif "tip" in inputs.latest:
            alarms += self._observe(now, enabled)

        if enabled and self._progress is None:
            self._start()
        alarms += self._take(now, inputs.actions, enabled)
        tip_mm, radius95_mm = self._estimator.estimate(state)
        wanted = self._move(now, inputs, alarms) if enabled else None
        if not enabled:
            self._progress = self._error_mm = None
        # The supervisor sends only safe commands on the tick that an alarm is raised, so braking starts then.
        stopping = any(alarm.severity >= Severity.PAUSE for alarm in alarms)
        braking = gate.moving
        servo = self._controller.command(None if stopping else wanted) if enabled or braking else None
        estimate = Estimate.within(np.array(tip_mm), radius95_mm)
        readings = self._readings(Estimate.withheld(outside[0].cause) if outside else estimate, enabled)
        return Decision(readings, {"servo": servo}, alarms, {"servo": servo if braking else None})

    def _start(self) -> None:
        _, motors, state = self._history.newest
        if not self._controller.gate.moving:
            self._controller.start(self._adapter.model, motors, state)
        self._target.start(self._adapter.model.tip_at(state))
        self._wanted.clear()
        self._progress, self._miss_mm = guards.Progress(self._tolerance_mm), 0.0

    def _observe(self, now: float, enabled: bool) -> list[Alarm]:
        """Take the tips that the motors' samples have caught up with. Learning stops whenever motion does."""
        alarms, learner = [], self._adapter.learner
        while self._tips and self._tips[0].time_s <= self._history.newest.time_s:
            sample = self._tips.popleft()
            state, tip_mm = self._history.state_at(sample.time_s), np.array(sample.value, dtype=float)
            if state is None:
                continue
            admitted = self._agreement.admits(state, tip_mm, enabled)
            verdict = self._estimator.measure(state, tip_mm, admitted and enabled and self._adapting)
            alarms += guards.tracker_alarms(verdict) if enabled else []
            wanted = next((point for at, point in reversed(self._wanted) if at <= sample.time_s), None)
            if enabled and wanted is not None:
                axes = len(self._settings.axes)
                self._error_mm = math.dist(wanted[:axes], tip_mm[:axes])
        alarms += self._agreement.check(now, enabled)
        if self._adapter.learner is not learner:
            self._replaced_s = now
        if self._adapter.changed:
            alarms.append(guards.change_alarm(self._adapter.diagnosis))
        return alarms

    def _take(self, now: float, actions: Sequence[Action], enabled: bool) -> Sequence[Alarm]:
        for action in actions:
            if not self._act(action, enabled):
                cause = f"The action '{action.name}' was refused, with the value {reprlib.repr(action.value)}"
                remedy = f"It takes {_TAKES[action.name]}" if action.name in _TAKES else "Check its name"
                self._refusal.show(now, Alarm(Severity.NOTICE, "action", cause, remedy))
                self._refused = action.name
            elif action.name == self._refused != "pointer":  # A pointer's next position comes at once.
                self._refusal.clear()
        return self._refusal.at(now)

    def _act(self, action: Action, enabled: bool) -> bool:
        """False if the action is refused."""
        target = self._target
        match action.name, action.value:
            case "adapt", bool(on):
                self._adapting = on
            case "teleoperate", bool(on) if on or target.route:
                target.teleoperating = on
                target.start(target.wanted_mm)
            case "scale", scale if _is_number(scale) and 0 < scale <= 2:
                target.clutch.scale = scale
            case "pointer", None:
                self._let_go("pointer")
            case "pointer", [_, _, _] as point if all(map(_is_number, point)) and target.teleoperating:
                return not enabled or target.steer("pointer", point)
            case "roll_back", _:
                self._adapter.roll_back()
            case "forget", _:
                self._adapter.reset()
                self._agreement.vouch()
            case "accept", _ if self._agreement.in_doubt:
                self._agreement.accept()
            case _:
                return False
        return True

    def _let_go(self, source: str) -> None:
        """What the tool has yet to make up of a quick motion is dropped."""
        target = self._target
        if target.clutch.holder == source:
            lags = self._miss_mm > self._settings.max_tip_speed_mm_s * self.tick_s
            target.start(self._controller.halt() if lags else target.wanted_mm)

    def _move(self, now: float, inputs: Inputs, alarms: list[Alarm]) -> Floats:
        target, gate, latest = self._target, self._controller.gate, inputs.latest
        if target.teleoperating and "master" in latest and "clutch" in latest and latest["clutch"].value[0]:
            target.steer("master", np.asarray(latest["master"].value))
        else:
            self._let_go("master")
        self._delay.update(now - self.tick_s, gate.positions, gate.step, self._history.newest)
        relearning = self._adapting and not self._adapter.learner.converged
        aim_mm = target.advance(relearning or self._miss_mm > self._tolerance_mm / 2, self._delay.seconds)
        if self._agreement.in_doubt:
            aim_mm = aim_mm + self._agreement.sway_mm(now)
        most_mm_s = _WARY_MM_S if now - self._replaced_s < _WARY_S else math.inf
        wanted, self._miss_mm = self._controller.solve(self._adapter.model, aim_mm, most_mm_s)
        self._wanted.append((now, target.wanted_mm))
        if self._progress is not None:
            # A path waits for a tip that falls behind, so half the tolerance is as far as it can get.
            alarms += self._progress.check_reach(now, 2 * self._miss_mm)
            alarms += self._progress.check_error(now, self._error_mm or 0.0, self._adapting)
        return wanted

    def _readings(self, tip: Estimate, enabled: bool) -> dict[str, Reading]:
        target, model = self._target, self._adapter.model
        return {
            "tip_mm": tip,
            "wanted_mm": target.wanted_mm if enabled else None,
            "error_mm": self._error_mm,
            "tolerance_mm": self._tolerance_mm,
            "change_mm": self._adapter.change_mm,
            "changed": self._adapter.changed,
            "in_doubt": self._agreement.in_doubt,
            "diagnosis": str(self._adapter.diagnosis or ""),
            "adapting": self._adapting,
            "teleoperating": target.teleoperating,
            "clutch": enabled and target.clutch.holder is not None,
            "scale": float(target.clutch.scale),
            "laps": None if target.route is None else target.route.laps,
            "shape_mm": None if tip.value is None else model.shape_at(self._history.newest.state),
        }


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e6


def _warm_up(model: Model, settings: Settings) -> None:
    """Run every kernel once, on a guide that is then thrown away."""
    guide = TendonGuide(
        Adapter.by_method(model, settings.adaptation, settings.threshold_mm),
        settings.model_copy(update={"adapt": True}),
    )
    motors = np.array(model.parameters.transmission.centre)
    tip_mm, _, state = model.move(motors)
    samples = {"motors": Sample("motors", 0.0, motors), "tip": Sample("tip", 0.0, tip_mm)}
    guide.step(0.0, Inputs(State.ENABLED, {name: [sample] for name, sample in samples.items()}, samples))
    model.tip_after(motors, state)
    diagnose(model, np.array([state] * 2), np.array([tip_mm] * 2))
