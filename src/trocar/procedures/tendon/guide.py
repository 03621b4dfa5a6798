"""The live behaviour: follow a path, a goal or a person, learning from the tracker as the tool moves."""

from collections.abc import Sequence

import numpy as np

from trocar.core.alarms import Alarm, Lingering, Severity
from trocar.core.calibration import Calibration
from trocar.core.estimate import Estimate
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.models.tendon import Adapter, Model
from trocar.models.tendon.diagnosis import diagnose
from trocar.models.tendon.excitation import Plan
from trocar.procedures.tendon import guards
from trocar.procedures.tendon.collection import PLAN, CollectionGuide
from trocar.procedures.tendon.interface import INTERFACE
from trocar.procedures.tendon.monitor import ToolMonitor
from trocar.procedures.tendon.motion import Motion
from trocar.procedures.tendon.ports import ports
from trocar.procedures.tendon.settings import Settings
from trocar.procedures.tendon.targets import MAX_MASTER_JUMP_MM

__all__ = ["Settings", "TendonGuide", "build"]

_REFUSALS = {
    "teleoperate": (
        "there is no path or goal to follow, so you can only teleoperate",
        "Give the rig a circle, a path or a goal",
    ),
    "pointer": (
        f"the pointer steers only while you teleoperate, and by at most {MAX_MASTER_JUMP_MM:g} mm at a time",
        "Switch Teleoperate on, and drag more slowly",
    ),
    "accept": ("the tracker agrees with the model, so there is no change to accept", "Carry on"),
}


def build(calibration: Calibration, settings: Settings) -> "TendonGuide | CollectionGuide":
    if calibration.model == PLAN:
        return CollectionGuide(calibration.parameters_as(Plan), settings)
    model = Model.from_calibration(calibration)
    _warm_up(model, settings)
    return TendonGuide(Adapter.by_method(model, settings.adaptation, settings.threshold_mm), settings)


class TendonGuide:
    interface = INTERFACE

    def __init__(self, adapter: Adapter, settings: Settings) -> None:
        motors, self.tick_s = adapter.model.parameters.motors, settings.tick_s
        self._ranges = [(motor.column, motor.lower, motor.upper) for motor in motors]
        self.inputs, self.outputs = ports(settings, len(motors), settings.require_goal)
        self._adapter, self._monitor = adapter, ToolMonitor(adapter, settings)
        self._motion = Motion(self._monitor, settings)
        self._refusal, self._refused = Lingering(), ""

    def step(self, now: float, inputs: Inputs) -> Decision:
        monitor, motion, enabled = self._monitor, self._motion, inputs.state is State.ENABLED
        monitor.receive(inputs.new)
        for goal in inputs.new.get("goal", ()):
            motion.target.set_goal(goal)
        if "motors" not in inputs.latest:
            motion.abandon()
            unknown = Estimate.withheld("the motors' positions are not known")
            return Decision(self._readings(unknown, False), alarms=self._take(now, inputs.actions, False))
        outside = guards.range_alarms(self._ranges, monitor.history.newest.motors, *guards.UNCALIBRATED)
        alarms = list(outside)
        alarms += monitor.check_force(inputs.latest.get("force"))
        alarms += motion.check(now, enabled)
        if outside:
            monitor.discard_tips()
        elif "tip" in inputs.latest:
            alarms += monitor.check_tips(now, enabled)
        motion.set_running(enabled)
        alarms += self._take(now, inputs.actions, enabled)
        tip = monitor.estimate()
        wanted, troubles = motion.solve(now, inputs.latest) if enabled else (None, [])
        alarms += troubles
        # The supervisor sends only safe commands on the tick that an alarm is raised, so braking starts then.
        stopping = any(alarm.severity >= Severity.PAUSE for alarm in alarms)
        braking = motion.controller.gate.moving
        servo = motion.controller.command(None if stopping else wanted) if enabled or braking else None
        readings = self._readings(Estimate.withheld(outside[0].cause) if outside else tip, enabled)
        return Decision(readings, {"servo": servo}, alarms, {"servo": servo if braking else None})

    def _take(self, now: float, actions: Sequence[Action], enabled: bool) -> Sequence[Alarm]:
        for action in actions:
            if not self._act(action, enabled):
                cause, remedy = _REFUSALS[action.name]
                self._refusal.show(now, Alarm(Severity.NOTICE, "action", f"Not done: {cause}", remedy))
                self._refused = action.name
            elif action.name == self._refused != "pointer":  # A pointer's next position comes at once.
                self._refusal.clear()
        return self._refusal.at(now)

    def _act(self, action: Action, enabled: bool) -> bool:
        """False if the present state does not allow the action."""
        target, agreement = self._motion.target, self._monitor.agreement
        match action.name, action.value:
            case "adapt", on:
                self._monitor.adapting = on
            case "teleoperate", on:
                return target.teleoperate(on)
            case "scale", scale:
                target.clutch.scale = scale
            case "pointer", None:
                self._motion.let_go("pointer")
            case "pointer", point if target.teleoperating:
                return not enabled or target.steer("pointer", point)
            case "roll_back", _:
                self._adapter.roll_back()
            case "forget", _:
                agreement.forget()
            case "accept", _ if agreement.in_doubt:
                agreement.accept()
            case _:
                return False
        return True

    def _readings(self, tip: Estimate, enabled: bool) -> dict[str, Reading]:
        adapter, monitor, target = self._adapter, self._monitor, self._motion.target
        return {
            "tip_mm": tip,
            "wanted_mm": target.wanted_mm if enabled else None,
            "error_mm": monitor.error_mm,
            "tolerance_mm": monitor.tolerance_mm,
            "change_mm": adapter.change_mm,
            "changed": adapter.changed,
            "in_doubt": monitor.agreement.in_doubt,
            "diagnosis": str(adapter.diagnosis or ""),
            "adapting": monitor.adapting,
            "teleoperating": target.teleoperating,
            "clutch": enabled and target.clutch.holder is not None,
            "scale": float(target.clutch.scale),
            "laps": None if target.route is None else target.route.laps,
            "shape_mm": None if tip.value is None else adapter.model.shape_at(monitor.history.newest.state),
        }


def _warm_up(model: Model, settings: Settings) -> None:
    """Run every kernel once, on a guide that is then thrown away."""
    adapter = Adapter.by_method(model, settings.adaptation, settings.threshold_mm)
    guide = TendonGuide(adapter, settings.model_copy(update={"adapt": True}))
    motors = np.array(model.parameters.transmission.centre)
    tip_mm, _, state = model.move(motors)
    samples = {"motors": Sample("motors", 0.0, motors), "tip": Sample("tip", 0.0, tip_mm)}
    guide.step(0.0, Inputs(State.ENABLED, {name: [sample] for name, sample in samples.items()}, samples))
    model.tip_after(motors, state)
    diagnose(model, np.array([state] * 2), np.array([tip_mm] * 2))
