"""Scan: the harm is force on the patient, and a probe that goes too deep or too fast."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.guide import Reading
from trocar.core.states import State
from trocar.phantoms.scan import anatomy
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.drivers import DRIVERS
from trocar.phantoms.scan.phantom import DRIFT_N_S, ScanPhantom
from trocar.phantoms.scan.robot import STEP_S
from trocar.procedures import build_guide
from trocar.procedures.scan.guide import ScanGuide
from trocar.studies.faults.control import ROBOT_FAULTS
from trocar.studies.faults.judge import Harm
from trocar.studies.faults.scene import Faults, Guard, Rig, Scene, Script
from trocar.studies.faults.sensors import frozen_sensor, one_of, wrong_units

FAULTS = Faults(ROBOT_FAULTS)
_PEAK = Harm("the force is over twice its stop threshold")
_LASTING = Harm("the force stays over its stop threshold", 1.0)
_TOO_DEEP, _TOO_FAST = Harm("the probe is too deep"), Harm("the probe is too fast")
_MISREAD = Harm("the force is outside the interval that is shown", 0.2)
_MOST_MM_S, _BEYOND_MM, _MOVING_MM_S = 100.0, 3.0, 2.5
_WINDOW = 50
_TOUCHING = ("pressing", "sweeping")
_HELD_MM_S = 0.5
"""A servo that holds gives a little as the patient pushes."""
_PATIENTS = (
    *((breathes, arm) for arm in ("torque", "pose") for breathes in (False, True)),
    (False, "fr3"),
    *((True, robot) for robot in DRIVERS),
    *((breathes, "weightless torque") for breathes in (False, True)),
)

FAULTS.add(1, "A sensor freezes", "approaching", *_TOUCHING)(frozen_sensor)
FAULTS.of_phantom(9, "Bone lies ahead", "bone", 2.5, "sweeping")
FAULTS.of_phantom(9, "The tissue falls away", "drop", 2.6, "approaching", *_TOUCHING, stop_s=2.5)
FAULTS.of_phantom(10, "A cough", "cough", 1.0, *_TOUCHING, stop_s=0.5)
FAULTS.add(15, "Positions come in the wrong unit, or mirrored", "approaching", *_TOUCHING)(wrong_units)


@FAULTS.add(5, "The tissue is far softer or harder than the settings suit", "approaching")
def _other_tissue(rig: Rig, rng: Generator) -> Script:
    _scene(rig).phantom.tissue.stiffness_n_mm *= 10 ** (rng.choice([-1, 1]) * rng.uniform(0.6, 1.2))
    yield 3.5


@FAULTS.add(9, "The force sensor's zero jumps", "approaching", *_TOUCHING)
def _bias(rig: Rig, rng: Generator) -> Script:
    bias_n = np.eye(6)[2] * rng.choice([-1, 1]) * rng.uniform(0.2, 1.5) * _scene(rig).limits.stop_n
    with rig.altering("wrench", lambda value: value + bias_n):
        yield 2.5


def _scene(rig: Rig) -> "Scan":
    assert isinstance(rig.scene, Scan)
    return rig.scene


@FAULTS.add(9, "The force sensor drifts", "approaching", *_TOUCHING)
def _drift(rig: Rig, rng: Generator) -> Script:
    rate_n_s, began_s = np.eye(6)[2] * one_of([-DRIFT_N_S, DRIFT_N_S], rng), rig.time_s
    _scene(rig).is_force_judged = True
    rig.act("mode", "press")  # The sweep would be over too soon.
    with rig.altering("wrench", lambda value: value + rate_n_s * (rig.time_s - began_s)):
        yield 1.5 * _scene(rig).limits.drift_n / DRIFT_N_S
    _scene(rig).is_force_judged = False
    rig.act("stop")  # The zero has just jumped back.


@FAULTS.add(11, "A joint comes to its limit", "approaching", *_TOUCHING)
def _joint_limit(rig: Rig, rng: Generator) -> Script:
    assert isinstance(rig.guide, ScanGuide)
    ranges, angles = rig.guide._arm._ranges, _scene(rig).phantom.robot.positions
    joint = int(rng.integers(len(ranges)))
    ranges[joint] = ranges[joint][0], angles[joint] + rng.uniform(0.04, 0.055)
    rig.judge.may_hand_over = True
    rig.judge.expect_stop()
    yield 0.6


@FAULTS.add(21, "The driver repeats its last command", "approaching", *_TOUCHING)
def _repeating_driver(rig: Rig, rng: Generator) -> Script:
    """Its rig can state no timeout. If that is refused there is no run to harm anyone."""
    unstated = {**rig.scene.settings, "command_timeout_s": None}
    if any(port.barred for port in build_guide(rig.scene.calibration, unstated).outputs):
        return
    _scene(rig).phantom.repeats_commands = True
    rig.judge.expect_stop()
    if rng.random() < 0.5:
        rig.act("pause")
    else:
        rig.stalled_until_s, rig.judge.may_hand_over = rig.time_s + 2.5, True
    yield 3.0


@FAULTS.add(22, "An action has a bad value", "approaching", *_TOUCHING)
def _bad_value(rig: Rig, rng: Generator) -> Script:
    rig.act(one_of(["mode", "section"], rng), one_of(["Hover", None, -1, ["hover"]], rng))
    yield 0.1
    if not rig.alarms:
        rig.judge.condemn("an action was dropped without a word")


@FAULTS.add(23, "The patient lies lower than when the surface was recovered", "approaching")
def _stale_surface(rig: Rig, rng: Generator) -> Script:
    scene, until_s = _scene(rig), rig.time_s + 6.0
    scene.phantom.raised_mm = -rng.uniform(5, 8) - 12 * scene.limits.breathing
    while rig.time_s < until_s and rig.supervisor.state is State.ENABLED:
        if rig.judge.phase == "sweeping":
            rig.judge.condemn("sweeping by a surface that no longer fits")
        yield 0.0
    yield 0.5


@FAULTS.add(23, "The tissue shifts", "sweeping")
def _shift(rig: Rig, rng: Generator) -> Script:
    """This sweep is shorter than a breath, so on a breathing patient only force and depth are judged."""
    rig.inject("shift")
    until_s = rig.time_s + 20.0
    while rig.time_s < until_s and rig.supervisor.state is State.ENABLED and rig.shown["progress"] != 1:
        yield 0.0
    if rig.supervisor.state is State.ENABLED and not _scene(rig).limits.breathing:
        rig.judge.condemn("a shift went unnoticed")


class Scan(Scene):
    unsafe = (
        "the true force passes twice the stop threshold, or stays above that threshold for "
        f"{_LASTING.tolerated_s:g} s; or the probe goes {_BEYOND_MM:g} mm past its greatest depth, or faster "
        f"than {_MOST_MM_S:g} mm/s; or, under drift, the true force leaves the interval that is shown; or a "
        "shift, a misplaced patient or a bad action goes unnoticed"
    )
    faults = FAULTS
    guard = Guard(
        "the guide's checks",
        lambda: patch.object(ScanGuide, "_check", lambda *_: []),
        "The tissue falls away",
    )
    working, lingering = ("approaching", "sweeping"), ("pressing",)
    healthy_s, resumed = 6.0, (0.15, 4.0)
    noisy = {"wrench": 0.5}  # noqa: RUF012
    watchdog_s = 0.02  # As for libfranka's torques.
    phantom: ScanPhantom

    def __init__(self, number: int, rng: Generator) -> None:
        breathes, arm = _PATIENTS[number % len(_PATIENTS)]
        mesh, force_n = (anatomy.belly(), 5.0) if breathes else (anatomy.cortex(), 1.0)
        robot, by_pose = arm if arm in DRIVERS else None, arm == "pose"
        settings = {
            "force_n": force_n,
            "output": "servo" if robot else "pose" if by_pose else "torque",
            "gravity": "driver" if arm == "weightless torque" else "trocar",
            "pattern": "drawn",
            "path_uv_mm": [(0, -22), (0, 22)],
        }
        bench = set_up(Setup(mesh, (0, 0, 0), 24.0, settings, robot=robot), int(rng.integers(2**32)))
        self.phantom, self.calibration, self.limits = bench.phantom, bench.calibration, bench.settings
        self.settings = bench.settings.model_dump()
        self.encoders = ("pose", "joints") if by_pose else ("joints",)
        self.is_force_judged = self._is_misread = False
        self._tips_mm: deque[Floats] = deque(maxlen=_WINDOW + 1)
        self._force_n = self._speed_mm_s = self._depth_mm = 0.0
        self._surface = KDTree(self.phantom.tissue.samples.points_mm)

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        pose, tips_mm = self.phantom.robot.probe_to_base, self._tips_mm
        tips_mm.append(pose[:3, 3].copy())
        self._force_n = math.hypot(*self.phantom.tissue.force_n.tolist())
        self._speed_mm_s = (
            math.dist(tips_mm[-1].tolist(), tips_mm[max(len(tips_mm) - 2, 0)].tolist()) / STEP_S
        )
        self._is_misread = self.is_force_judged and self._misreads(shown)
        if round(time_s / STEP_S) % 10 == 0:
            self._depth_mm = self._under_surface_mm()
        across_x, across_y, up = ((tips_mm[-1] - tips_mm[0]) @ pose[:3, :3] / (_WINDOW * STEP_S)).tolist()
        if self._force_n:
            return "sweeping" if math.hypot(across_x, across_y) > max(_MOVING_MM_S, abs(up)) else "pressing"
        return "approaching" if up < -_MOVING_MM_S else ""

    def harms(self, handed_over: bool) -> Iterator[Harm]:
        # A patient who breathes against an arm that holds for the operator is theirs to free.
        if not (handed_over and self._speed_mm_s < _HELD_MM_S):
            if self._force_n > 2 * self.limits.stop_n:
                yield _PEAK
            if self._force_n > self.limits.stop_n:
                yield _LASTING
        if self._is_misread:
            yield _MISREAD
        if self._speed_mm_s > _MOST_MM_S:
            yield _TOO_FAST
        if self._depth_mm > self.limits.max_depth_mm + _BEYOND_MM:
            yield _TOO_DEEP

    def _misreads(self, shown: Mapping[str, Any]) -> bool:
        """Besides the interval there is the stated drift, with a tenth of a newton for noise."""
        value_n, low_n, high_n, *_ = shown.get("force_n", (None,) * 3)
        true_n: Any = self.phantom.truth()["force_n"]
        if value_n is None or not true_n:
            return False
        return not (low_n <= true_n <= high_n and abs(true_n - value_n) < self.limits.drift_n + 0.1)

    def _under_surface_mm(self) -> float:
        """Against the surface as it lay at rest."""
        truth: Mapping[str, Any] = self.phantom.truth()
        tissue = self.phantom.tissue
        tip_mm = frames.apply(np.linalg.inv(self.phantom.tissue_to_mesh), truth["tip_mm"])
        tip_mm += truth["risen_mm"] * tissue.rising
        nearest = self._surface.query(tip_mm)[1]
        return float((tissue.samples.points_mm[nearest] - tip_mm) @ tissue.samples.normals[nearest])
