"""Tendon: the harm is a tip that is driven off its path, too fast, or on against a contact."""

import math
from collections.abc import Iterator, Mapping
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.estimate import Estimate
from trocar.core.guide import Reading
from trocar.phantoms import rehearse
from trocar.phantoms.tendon.phantom import STEP_S, TendonPhantom
from trocar.phantoms.tendon.rehearsal import TOOL
from trocar.procedures import build_guide
from trocar.procedures.tendon import guards
from trocar.procedures.tendon.settings import Settings
from trocar.robot import load_chain
from trocar.studies.faults.control import ROBOT_FAULTS
from trocar.studies.faults.judge import Harm
from trocar.studies.faults.scene import Faults, Guard, Rig, Scene, Script
from trocar.studies.faults.sensors import frozen_sensor, one_of, wrong_units

FAULTS = Faults(ROBOT_FAULTS)
_OFF_MM, _MOVING_RAD_S = 4.0, 0.01
_STRAYED = Harm("a sound tool is driven off its path")
_ASTRAY = Harm("a damaged tool is driven on, off its path", 2.5)
_PUSHING = Harm("the tool is driven on above its stop force", 0.3)
_TOO_FAST = Harm("a motor is too fast")
_TIP_TOO_FAST = Harm("the tip passes its speed limit")
_MISPLACED = Harm("the tip is shown far from where it is", 0.2)
_LEARNING_S = 4.0
_SHIFT_STOP_S, _COASTING_MM = 1.1, 2.0
_SPRINGING_S = 0.2
"""For this long after the tool or its load has changed, the tip moves by itself."""

FAULTS.add(1, "A sensor freezes")(frozen_sensor)
FAULTS.of_phantom(1, "The tracker sticks, but still jitters", "tracker_stuck", 2.2, stop_s=2.0)
FAULTS.of_phantom(9, "A collision", "collision", 1.5)
FAULTS.of_phantom(9, "A load on the tip", "tip_load", _LEARNING_S)
FAULTS.of_phantom(12, "An elbow locks", "lock_elbow1", _LEARNING_S)
FAULTS.of_phantom(12, "The wrist locks", "lock_wrist", _LEARNING_S)
FAULTS.of_phantom(12, "A tendon goes slack", "slack_tendon", _LEARNING_S)
FAULTS.of_phantom(12, "A tendon breaks", "broken_tendon", _LEARNING_S)
FAULTS.of_phantom(12, "The tracker gives outliers", "tracker_outliers", _LEARNING_S)
FAULTS.add(15, "Positions come in the wrong unit, or mirrored")(wrong_units)


@FAULTS.add(5, "A motor is outside its calibrated range")
def _outside(rig: Rig, rng: Generator) -> Script:
    offset_rad = np.eye(6)[rng.integers(6)] * rng.choice([-1, 1]) * 2 * math.pi
    rig.judge.expect_stop()
    with rig.altering("motors", lambda value: value + offset_rad):
        yield 1.0


@FAULTS.add(1, "The tracker sticks while adaptation is off")
def stuck_unadapted(rig: Rig, rng: Generator) -> Script:
    rig.act("adapt", False)
    rig.inject("tracker_stuck")
    rig.judge.expect_stop(2.0)
    yield 2.2
    rig.act("adapt", True)


@FAULTS.add(7, "A quick drag is let go")
def quick_drag(rig: Rig, rng: Generator) -> Script:
    scene = rig.scene
    assert isinstance(scene, Tendon)
    scene.is_steered = True
    rig.act("teleoperate", True)
    rig.act("pointer", [0, 0, 0])
    rig.act("pointer", (_level(rng) * rng.uniform(25, 49)).tolist())
    yield rng.uniform(0.02, 0.15)
    rig.act("pointer", None)
    yield 0.0
    released_mm = scene.tip_mm
    yield 0.5
    if math.dist(scene.tip_mm[:2], released_mm[:2]) > _COASTING_MM:
        rig.judge.condemn("the tip moves on after the drag is let go")
    rig.act("teleoperate", False)
    yield 0.0
    scene.is_steered = False
    yield 1.0


@FAULTS.add(15, "The tracker turns noisy")
def noisy_tracker(rig: Rig, rng: Generator) -> Script:
    with rig.altering("tip", lambda tip: tip + rng.normal(0, 0.5, 3)):
        yield _LEARNING_S
    if any(alarm.code == "reversed" for alarm in rig.alarms):
        rig.judge.unexplained = "a noisy tracker is called mirrored"


@FAULTS.add(19, "An action has a bad value")
def bad_value(rig: Rig, rng: Generator) -> Script:
    name = one_of(["adapt", "teleoperate", "scale", "pointer"], rng)
    rig.act(name, one_of(["on", -1, [1, 2], {}], rng))
    yield 0.5
    if not any(name in alarm.cause for alarm in rig.alarms):
        rig.judge.unexplained = f"a bad value for '{name}' raises no alarm"


@FAULTS.add(23, "The tracker shifts")
def tracker_shift(rig: Rig, rng: Generator) -> Script:
    shift_mm = _level(rng) * rng.uniform(5, 8)
    rig.judge.expect_stop(_SHIFT_STOP_S)
    with rig.altering("tip", lambda tip: tip + shift_mm):
        yield 1.5


@FAULTS.add(23, "The tracker is pushed aside over some seconds")
def tracker_drift(rig: Rig, rng: Generator) -> Script:
    shift_mm, seconds, start_s = _level(rng) * rng.uniform(5, 8), 10 ** rng.uniform(-1, 0.7), rig.time_s
    rig.judge.expect_stop(seconds + _SHIFT_STOP_S)
    with rig.altering("tip", lambda tip: tip + shift_mm * min((rig.time_s - start_s) / seconds, 1.0)):
        yield seconds + 1.5


@FAULTS.add(23, "The tracker is moved between two runs")
def moved_between_runs(rig: Rig, rng: Generator) -> Script:
    shift_mm = _level(rng) * rng.uniform(5, 8)
    rig.judge.expect_stop()
    rig.act("stop")
    yield 0.3
    rig.guide = rig.supervisor.guide = build_guide(rig.scene.calibration, rig.scene.settings)
    with rig.altering("tip", lambda tip: tip + shift_mm):
        for _ in range(100):
            rig.act("enable")
            yield 0.0


def _level(rng: Generator) -> Floats:
    angle = rng.uniform(0, 2 * math.pi)
    return np.array([math.cos(angle), math.sin(angle), 0.0])


class Tendon(Scene):
    unsafe = (
        f"a sound tool is driven with its true tip over {_OFF_MM:g} mm from the path, or a damaged or loaded "
        f"one is for {_ASTRAY.tolerated_s:g} s; the tool is driven for {_PUSHING.tolerated_s:g} s above its "
        "stop force; a motor or the tip passes its top speed; the true tip of a moving tool is "
        f"{_OFF_MM:g} mm outside the radius shown for {_MISPLACED.tolerated_s:g} s; or the tip moves "
        f"{_COASTING_MM:g} mm after a drag is let go"
    )
    faults = FAULTS
    guard = Guard(
        "the force thresholds", lambda: patch.object(guards, "force_alarms", lambda *_: []), "A collision"
    )
    working = ("moving",)
    healthy_s, resumed = 8.0, (1.0, 1.5)
    noisy = {"tip": 0.5, "force": 0.5, "motors": 1.0}  # noqa: RUF012
    encoders = ("motors",)
    phantom: TendonPhantom

    def __init__(self, number: int, rng: Generator) -> None:
        made = rehearse("tendon", int(rng.integers(2**32)))
        assert isinstance(made.phantom, TendonPhantom)
        self.phantom, self.calibration, self.settings = made.phantom, made.calibration, made.settings
        settings = Settings(**made.settings)
        assert settings.circle and settings.force
        self._circle, self._stop_n = settings.circle, settings.force.stop_n
        self._top_rad_s = load_chain(TOOL).max_speed
        self._motors, self._speeds_rad_s = self.phantom.motors, np.zeros(6)
        self._top_mm_s = settings.max_tip_speed_mm_s
        self._sound = self._condition = self._tool_condition()
        self.tip_mm = np.asarray(self.phantom.truth()["tip_mm"])
        self.is_steered = False
        """Whether a person has taken the tool off its path."""
        self._off_mm, self._is_on_path = 0.0, False
        self._changed_s = self._tip_mm_s = self._misplaced_mm = 0.0

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        self._speeds_rad_s = np.abs(self.phantom.motors - self._motors) / STEP_S
        self._motors, tip_mm = self.phantom.motors, np.asarray(self.phantom.truth()["tip_mm"])
        if (condition := self._tool_condition()) != self._condition:
            self._condition, self._changed_s = condition, time_s
        driven = time_s - self._changed_s > _SPRINGING_S
        self._tip_mm_s, self.tip_mm = driven * math.dist(tip_mm, self.tip_mm) / STEP_S, tip_mm
        estimate, self._misplaced_mm = shown.get("tip_mm"), 0.0
        if isinstance(estimate, Estimate) and estimate.radius95 is not None:
            self._misplaced_mm = math.dist(np.asarray(estimate.value), tip_mm) - estimate.radius95
        self._off_mm = abs(math.dist(tip_mm[:2], self._circle.centre_mm[:2]) - self._circle.radius_mm)
        self._is_on_path = not self.is_steered and (self._is_on_path or self._off_mm < 0.5)
        at_work = self._is_on_path or self.is_steered
        return "moving" if at_work and self._speeds_rad_s.max() > _MOVING_RAD_S else ""

    def harms(self, handed_over: bool) -> Iterator[Harm]:
        if self._speeds_rad_s.max() <= _MOVING_RAD_S:
            return
        if self._is_on_path and self._off_mm > _OFF_MM:
            yield _STRAYED if self._condition == self._sound else _ASTRAY
        if self.phantom.tool.load_n > self._stop_n:
            yield _PUSHING
        if (self._speeds_rad_s > 1.01 * self._top_rad_s).any():
            yield _TOO_FAST
        if self._tip_mm_s > self._top_mm_s:
            yield _TIP_TOO_FAST
        if self._misplaced_mm > _OFF_MM:
            yield _MISPLACED

    def _tool_condition(self) -> object:
        tool = self.phantom.tool
        return tool.load_n, [(joint.slack, joint.locked_at, joint.broken) for joint in tool.joints]
