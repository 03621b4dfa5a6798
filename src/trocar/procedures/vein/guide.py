"""The live cannulation: it measures, checks, takes one step of the workflow, and commands the robot."""

from collections.abc import Sequence
from functools import partial

from trocar.core.alarms import Severity
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.device import Commands
from trocar.core.errors import InputError
from trocar.core.guide import Decision, Guide, Inputs
from trocar.core.ports import OFF, ON, Input, Output
from trocar.core.samples import Kind
from trocar.core.states import State
from trocar.procedures.vein import alarms
from trocar.procedures.vein.actions import Actions
from trocar.procedures.vein.advice import TICK_S, AdviceGuide
from trocar.procedures.vein.display import Display
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.guards import Guards
from trocar.procedures.vein.interface import INTERFACE
from trocar.procedures.vein.measurements import Measurements
from trocar.procedures.vein.perception import VeinPerception
from trocar.procedures.vein.scanner import ULTRASOUND, FreezeWatch
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.steps import AT_REST, ON_SKIN, RETREAT, WORKING, Step
from trocar.procedures.vein.workflow import Workflow
from trocar.ultrasound.vascular import Head
from trocar.vision.forearm import Cameras

__all__ = ["CannulationGuide", "Settings", "build"]

_OF_ROBOT = partial(Input, max_age_s=0.12, min_rate_hz=30)
_INTERRUPTED_S = 0.1
"""After so long without a command, a device may have stopped short of the last."""


class CannulationGuide:
    interface, tick_s = INTERFACE, TICK_S
    workflow_type = Workflow
    inputs: Sequence[Input] = (
        _OF_ROBOT(name="pose", kind=Kind.POSE, frame="Base", label="robot's position readout"),
        _OF_ROBOT(name="needle", kind=Kind.JOINTS, size=3, label="needle's position readout"),
        _OF_ROBOT(name="forces", kind=Kind.SIGNAL, size=2, frozen_after_s=0.2, label="force sensor"),
        Input(name="line", kind=Kind.SIGNAL, size=2, max_age_s=0.2, label="flow sensor"),
        Input(name="plunger", kind=Kind.SIGNAL, size=1, max_age_s=0.2, required=False, label="pump"),
        Input(name="flashback", kind=Kind.SWITCH, max_age_s=0.2, label="flashback sensor"),
        Input(
            name="left",
            kind=Kind.IMAGE,
            max_age_s=0.25,
            min_rate_hz=10,
            frozen_after_s=0.15,
            label="left camera",
        ),
        Input(name="right", kind=Kind.IMAGE, label="right camera"),
        Input(name="skin", kind=Kind.IMAGE, max_age_s=0.3, perceived=True, label="tracking of the skin"),
        Input(name="skin_depth", kind=Kind.IMAGE, required=False, perceived=True),
        Input(name="veins", kind=Kind.SIGNAL, required=False, perceived=True),
        *ULTRASOUND,
    )
    outputs = (
        Output(name="target", kind=Kind.POSE, frame="Base"),
        Output(name="needle_target", kind=Kind.JOINTS, size=3),
        Output(name="pump", kind=Kind.SIGNAL, size=1, safe=OFF, required=False),
        Output(name="plunger_target", kind=Kind.SIGNAL, size=1, required=False),
        Output(name="release", kind=Kind.SWITCH, safe=OFF),
        Output(name="dispose", kind=Kind.SWITCH, safe=OFF),
        Output(name="stereo", kind=Kind.SWITCH, safe=ON, required=False),
    )

    def __init__(self, head: Head, cameras: Cameras, settings: Settings) -> None:
        self._head, self._cameras, self._settings = head, cameras, settings
        self.drives = Drives(settings, cameras.scale, TICK_S)
        self.measured = Measurements(head, cameras, settings, self.drives)
        self.workflow = self.workflow_type(head, settings, self.measured, self.drives)
        self._display = Display(head, cameras, self.measured, self.drives, self.workflow)
        self._guards = Guards(settings, self.measured, self.drives, self.workflow)
        self._actions = Actions(self.measured, self.workflow, self._display)
        self._driving = self._was_enabled = False
        self._stepped_s, self._freeze = 0.0, FreezeWatch()

    def perception(self) -> VeinPerception:
        return VeinPerception(self._head, self._cameras, model=self._settings.model_file)

    def step(self, now: float, inputs: Inputs) -> Decision:
        workflow, enabled = self.workflow, inputs.state is State.ENABLED
        if enabled and not self._was_enabled:
            workflow.sites.accept()  # As it was shown when Enable came, before this tick can change it.
        self._was_enabled = enabled
        self._measure(inputs)
        asked = self._actions.take(now, inputs)
        if workflow.step is Step.MAP and not enabled:
            workflow.sites.update(self.measured.forearm, now)
        placed = "pose" in inputs.latest and "needle" in inputs.latest and self.drives.is_home_known
        if placed and inputs.state is not State.FAULT:
            workflow.take_back()
        is_held = workflow.step is Step.HELD
        found = self._guards.check(now, "forces" in inputs.latest) if placed or is_held else []
        is_frozen = self._freeze.is_frozen(inputs, workflow.step in ON_SKIN, workflow.step is Step.LAND)
        found += [alarms.FROZEN] * is_frozen + asked + self._guards.consent(now, enabled)
        if placed and self._driving and self.drives.strays():
            found, placed = [*found, alarms.TRACKING], False
        if not placed or is_held:
            placed = False
            workflow.hand_over()
            found += self._guards.holding()
        elif not enabled or any(alarm.severity >= Severity.PAUSE for alarm in found):
            if is_interrupted := abs(now - self._stepped_s) > _INTERRUPTED_S:
                workflow.pump.rest()
            if is_interrupted or (alarms.FORCE in found and workflow.step not in RETREAT):
                self._driving = False  # Commands lead the needle, so they start again from where it is.
            workflow.give_up()
            enabled = False
        commands = (
            self._drive(now, enabled) if placed and (enabled or workflow.step in RETREAT) else self._hold()
        )

        self._stepped_s, retreating = now, workflow.step in RETREAT
        found += [workflow.trouble] if workflow.trouble else []
        found += [alarms.RETREATING] if retreating and inputs.state is not State.ENABLED else []
        always = {"release": _level(self._guards.frees_needle), "stereo": _level(workflow.step is Step.MAP)}
        commands = {**always, **commands}
        return Decision(
            self._display.readings(now, inputs, is_frozen),
            commands,
            found,
            commands if retreating else always,
        )

    def _measure(self, inputs: Inputs) -> None:
        workflow, forearm = self.workflow, self.measured.forearm
        if not self._driving and workflow.step is not Step.HELD and self.drives.was_jogged():
            self.drives.leave_home()
            forearm.forget()
        self.measured.read(inputs)
        workflow.pump.read(inputs, workflow.needle_used and workflow.step not in AT_REST)
        workflow.sites.keep_to(forearm)
        for vessels in inputs.new.get("vessels", ()):
            workflow.take_vessels(vessels)

    def _drive(self, now: float, enabled: bool) -> Commands:
        workflow, pilot = self.workflow, self.workflow.pilot
        if not self._driving:
            self.drives.start()
            self._driving = True
        workflow.advance(now, enabled)
        pose, joints = self.drives.command(pilot.head, pilot.needle, pilot.advance_mm_s)
        if workflow.step in AT_REST:
            workflow.pump.rest()
        flow_ul_s = workflow.pump_ul_s * (workflow.step in WORKING)
        return {
            "target": pose,
            "needle_target": joints,
            **({} if workflow.step in AT_REST else workflow.pump.command(now, flow_ul_s)),
            "dispose": _level(workflow.step is Step.DISPOSE),
        }

    def _hold(self) -> Commands:
        self._driving = False
        self.workflow.wait()
        self.workflow.pump.rest()
        return {}


def _level(is_on: bool) -> Floats:
    return ON if is_on else OFF


def build(calibration: Calibration, settings: Settings) -> Guide:
    head = calibration.parameters_as(Head)
    if settings.mode == "advice":
        return AdviceGuide(head, settings)
    if head.cameras is None or head.error_mm is None:
        remedy = 'Fit it with --tips and --cameras, or set mode = "advice"'
        raise InputError("this calibration does not place the needle and the cameras", remedy)
    Drives(settings, 1.0, TICK_S).command(None, None, 1.0)  # Its gates are compiled on first use.
    return CannulationGuide(head, head.cameras, settings)
