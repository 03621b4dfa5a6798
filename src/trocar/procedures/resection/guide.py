"""The live resection: the guides of `scan`, `breathing` and `tendon` as one, under a workflow.

The arm sets the tick. All else runs at a fifth of its rate, each job on a tick of its own.
"""

import math
from collections.abc import Mapping

import numpy as np

from trocar.core.alarms import Alarm, Lingering, Severity
from trocar.core.calibration import Calibration
from trocar.core.composite import Composite, next_turn_s
from trocar.core.errors import InputError
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.core.ports import OFF, ON
from trocar.core.samples import Sample, Value
from trocar.core.states import State
from trocar.procedures.breathing import guide as breathing
from trocar.procedures.resection import alarms
from trocar.procedures.resection.calibration import Parts
from trocar.procedures.resection.interface import INTERFACE, PASSED_ON
from trocar.procedures.resection.perception import Sight
from trocar.procedures.resection.ports import ports
from trocar.procedures.resection.route import STEP_S
from trocar.procedures.resection.settings import Settings
from trocar.procedures.resection.stages import PROMPTS, WITH_TOOL, Stage
from trocar.procedures.resection.workflow import Workflow
from trocar.procedures.scan import guide as scan
from trocar.procedures.tendon import guide as tendon

__all__ = ["ResectionGuide", "Settings", "build"]

_ORGAN_S, _TOOL_S, _GAUGE_S, _PERMIT_S, _DISPLAY_S = (turn * scan.TICK_S for turn in range(5))
_MAPS_EVERY_S = 0.4
_MARKER_MOVED = ("organ.moved", "organ.far-fix")
_STAGES = [np.array([float(stage)]) for stage in Stage]


def build(calibration: Calibration, settings: Settings) -> "ResectionGuide":
    parts = calibration.parameters_as(Parts)
    if settings.measure == "stereo" and parts.stereo is None:
        remedy = 'Fit it again with --stereo, or set measure = "oct"'
        raise InputError("the calibration has no camera", remedy, place="settings.measure")
    return ResectionGuide(parts, settings)


class _Turn:
    def __init__(self, period_s: float, turn_s: float) -> None:
        self._period_s, self._turn_s, self._due_s = period_s, turn_s, -math.inf

    def has_come(self, now: float) -> bool:
        now += scan.TICK_S / 2
        if self._due_s - self._period_s <= now < self._due_s:
            return False
        self._due_s = next_turn_s(now, self._period_s, self._turn_s)
        return True


class ResectionGuide:
    interface = INTERFACE
    tick_s = scan.TICK_S

    def __init__(self, parts: Parts, settings: Settings) -> None:
        self._parts, self._settings = parts, settings
        self._guides = Composite(
            {
                "scan": scan.build(parts.scan, settings.scan),
                "organ": breathing.build(parts.breathing, settings.organ_settings),
                "tool": tendon.build(parts.tendon, settings.tool_settings),
            },
            turns_s={"organ": _ORGAN_S, "tool": _TOOL_S},
        )
        self.inputs, self.outputs = ports(self._guides, settings)
        self.workflow = Workflow(parts, settings, self._guides)
        self._steering, self._gauging, self._permitting = (
            _Turn(STEP_S, turn_s) for turn_s in (_ORGAN_S, _GAUGE_S, _PERMIT_S)
        )
        self._drawing = _Turn(_MAPS_EVERY_S, _DISPLAY_S)
        self._for_tool: dict[str, Sample] = {}
        self._goals: list[Sample] = []
        self._poses: list[Sample] = []
        self._alarms: list[Alarm] = []
        self._refusal = Lingering()
        self._is_armed = self._is_permitted = False
        self._objection = ""

    def perception(self) -> Sight:
        return Sight(self._parts, self._settings)

    def step(self, now: float, inputs: Inputs) -> Decision:
        workflow, enabled = self.workflow, inputs.state is State.ENABLED
        cutter = workflow.cutting.cutter
        for action in inputs.actions:
            self._act(now, action)
        parts = self._guides.step(now, self._for_parts(inputs))
        if inputs.new:
            self._take(now, inputs, parts.readings)
        # Permission is given only to a raised foot, so nothing but a new press ever restarts the beam.
        self._is_armed = enabled and (self._is_armed or not cutter.pedal_is_down)
        if self._steering.has_come(now):
            self._steer(now, inputs, parts)
        if self._gauging.has_come(now):
            self._gauge()
        raised = [*parts.alarms, *self._alarms, *self._refusal.at(now)]
        if enabled and "scan" in self._guides.held:  # That lift is how the workflow parks the arm.
            raised = [alarm for alarm in raised if alarm.code != "scan.lifting"]
        is_cutting = workflow.stage is Stage.CUT and self._is_armed and cutter.pedal_is_down
        if not is_cutting or any(alarm.severity >= Severity.PAUSE for alarm in raised):
            self._is_permitted, self._objection = False, ""
        elif self._permitting.has_come(now):
            self._decide_beam(now, parts.readings)
        cutter.permit(now, self._is_permitted)
        if enabled and not self._is_armed and workflow.stage in WITH_TOOL:
            raised.append(alarms.HELD)
        if self._drawing.has_come(now) and workflow.stage in WITH_TOOL:
            workflow.cutting.show_crater(workflow.review.prescription)
        commands = self._commands(parts.commands)
        commands["power"] = np.array([workflow.cutting.excavation.power_w])
        commands["permit"] = ON if self._is_permitted else OFF
        return Decision(self._readings(parts.readings), commands, raised, self._commands(parts.safe_commands))

    def _act(self, now: float, action: Action) -> None:
        try:
            self.workflow.act(action.name, action.value)
            self._refusal.clear()
        except ValueError as error:
            self._refusal.show(now, alarms.refused(str(error)))

    def _for_parts(self, inputs: Inputs) -> Inputs:
        """The tool's tracked tip is the fibre's, and its goal comes from the cutter."""
        new = {name: samples for name, samples in inputs.new.items() if "." in name}
        if poses := inputs.new.get("fibre"):
            new["tool.tip"] = [
                Sample("tool.tip", each.time_s, np.asarray(each.value)[:3, 3]) for each in poses
            ]
            self._for_tool["tool.tip"] = new["tool.tip"][-1]
        elif "fibre" not in inputs.latest:
            self._for_tool.pop("tool.tip", None)
        if self._goals:
            new["tool.goal"], self._goals = self._goals, []
        actions, self.workflow.for_parts = self.workflow.for_parts, []
        return Inputs(inputs.state, new, {**inputs.latest, **self._for_tool}, actions)

    def _take(self, now: float, inputs: Inputs, parts: Mapping[str, Reading]) -> None:
        workflow, new = self.workflow, inputs.new
        self._poses += new.get("fibre", ())
        for sample in new.get("footswitch", ()):
            workflow.cutting.cutter.pedal(sample)
        if "organ.fix" in new:
            workflow.frame.check(new["organ.fix"][-1])
        if "scan.image" in new and "scan.image_to_mesh" in parts:
            workflow.place(new["scan.image"][-1], parts["scan.image_to_mesh"])
        if "findings" in new and "volume" in new:
            workflow.take_findings(new["findings"][-1], new["volume"][-1])
        seen = new.get("surface" if self._settings.measure == "stereo" else "oct")
        if seen and inputs.state is State.ENABLED and workflow.stage is Stage.MEASURE:
            workflow.cutting.measure(now, seen[-1], workflow.review.prescription)

    def _steer(self, now: float, inputs: Inputs, parts: Decision) -> None:
        workflow, cutter = self.workflow, self.workflow.cutting.cutter
        marker_mm = parts.commands.get("organ.target")
        if marker_mm is not None:
            workflow.frame.follow(now, np.asarray(marker_mm))
        workflow.watch_marker(any(alarm.code in _MARKER_MOVED for alarm in parts.alarms))
        workflow.instruments.watch(now, inputs.latest)
        self._alarms = workflow.advance(now, inputs.state is State.ENABLED, parts.readings)
        if marker_mm is None:
            self._alarms = [*self._alarms, alarms.ORGAN_LOST]
        cutter.advance(now, workflow.stage is Stage.CUT and self._is_armed and cutter.pedal_is_down)
        self._for_tool.pop("tool.goal", None)
        if (
            workflow.stage in WITH_TOOL
            and marker_mm is not None
            and (goal_mm := cutter.goal_mm()) is not None
        ):
            self._goals = [Sample("tool.goal", now, workflow.frame.in_tracker(goal_mm))]
            self._for_tool["tool.goal"] = self._goals[0]

    def _gauge(self) -> None:
        workflow, poses, self._poses = self.workflow, self._poses, []
        for pose in poses if workflow.stage >= Stage.BRING_TOOL else ():
            workflow.cutting.cutter.track(workflow.frame.fibre(pose), workflow.cutting.excavation.crater)

    def _decide_beam(self, now: float, parts: Mapping[str, Reading]) -> None:
        cutting, prescription = self.workflow.cutting, self.workflow.review.prescription
        is_wanted = cutting.cutter.wants_beam()
        self._objection = cutting.objection(now, prescription, parts) if is_wanted else ""
        self._is_permitted = is_wanted and not self._objection

    def _commands(self, parts: Mapping[str, Value | None]) -> dict[str, Value | None]:
        commands = {name: value for name, value in parts.items() if not name.startswith("organ.")}
        commands["stage"] = _STAGES[self.workflow.stage]
        return commands

    def _readings(self, parts: Mapping[str, Reading]) -> dict[str, Reading]:
        workflow, cutter = self.workflow, self.workflow.cutting.cutter
        readings: dict[str, Reading] = {
            "stage": workflow.stage.word,
            "prompt": self._objection or PROMPTS[workflow.stage],
            "firing": self._is_permitted,
            **workflow.shown,
            **workflow.review.shown,
            **workflow.cutting.shown,
            **{name: parts[name] for name in PASSED_ON if name in parts},
        }
        if workflow.stage in WITH_TOOL and cutter.fibre:
            readings["tip_mm"], readings["spot_mm"] = cutter.fibre.tip_mm, cutter.spot_mm
        if workflow.stage is Stage.CUT and cutter.off_path_mm < math.inf:
            readings["off_path_mm"] = cutter.off_path_mm
        return readings
