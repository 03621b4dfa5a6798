"""Breathing: the harm is a needle that goes in while the gate says so, and misses."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast
from unittest.mock import patch

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from trocar.core.device import Commands
from trocar.core.estimate import Estimate
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.phantoms.breathing.bench import Setup
from trocar.phantoms.breathing.phantom import BreathingPhantom
from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.phantoms.breathing.tools import Tools
from trocar.procedures import build_guide
from trocar.procedures.breathing.guide import BreathingGuide, Settings
from trocar.studies.faults.judge import Harm
from trocar.studies.faults.scene import Faults, Guard, Rig, Scene, Script
from trocar.studies.faults.sensors import frozen_sensor, one_of

FAULTS = Faults()
_TOLERANCE_MM = Settings().tolerance_mm
_MISS = Harm("the gate is open while the target is out of tolerance", 0.2)
_BREATHS_S = 8.0
_SHIFTING_S = 0.2  # The phantom has made its rows for less than this ahead.
_REFITTING_S = 60.0

FAULTS.add(1, "A sensor freezes")(frozen_sensor)
FAULTS.of_phantom(10, "A cough", "cough", 2.0, stop_s=0.8)
FAULTS.of_phantom(14, "Apnoea", "apnoea", 12.0)
FAULTS.of_phantom(14, "Deep breaths", "deep", _BREATHS_S)


def _turned(quaternion: Any, turn_rad: Any) -> Any:
    """It keeps its length, so that a glitch stays one."""
    turned = Rotation.from_rotvec(turn_rad) * Rotation.from_quat(quaternion, scalar_first=True)
    return np.linalg.norm(quaternion) * turned.as_quat(scalar_first=True)


def _slip(rig: Rig, rng: Generator, size_deg: float, over_s: float) -> Script:
    way, began_s = rng.normal(size=3), rig.time_s
    turn_rad = way * math.radians(size_deg) / np.linalg.norm(way)
    with rig.altering(
        "surrogate", lambda value: _turned(value, turn_rad * min((rig.time_s - began_s) / over_s, 1))
    ):
        yield _BREATHS_S + over_s / 2


@FAULTS.add(5, "The sensor is mounted anew")
def _remounted(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    yield from _slip(rig, rng, rng.uniform(20, 180), 0.01)


@FAULTS.add(14, "The sensor slips")
def _slipped(rig: Rig, rng: Generator) -> Script:
    yield from _slip(rig, rng, rng.uniform(0.5, 8), 0.1)


@FAULTS.add(14, "The sensor creeps")
def _creeping(rig: Rig, rng: Generator) -> Script:
    yield from _slip(rig, rng, rng.uniform(1, 8), rng.uniform(2, 10))


@FAULTS.add(15, "Fixes come in metres, or mirrored")
def _wrong_fixes(rig: Rig, rng: Generator) -> Script:
    factor = one_of([1e-3, np.array([-1, 1, 1]), np.array([1, -1, 1])], rng)
    with rig.altering("fix", lambda value: value * factor):
        yield 2 * _BREATHS_S


@FAULTS.add(22, "An entry point is mistyped")
def _mistyped_entry(rig: Rig, rng: Generator) -> Script:
    entry_mm = rig.shown["entry_mm"]
    values = ["10, 45, 0", [10, 45], [10, None, 0], [10, math.nan, 0], [True, 0, 0], [1e308, 1e308, 0], 7]
    rig.act("entry", one_of(values, rng))
    yield 0.1
    if "action" not in [alarm.code for alarm in rig.alarms] or str(rig.shown["entry_mm"]) != str(entry_mm):
        rig.judge.condemn("a mistyped entry point was taken, or passed over in silence")


def _shift(rig: Rig, rng: Generator) -> Script:
    way = rng.normal(size=3)
    cast(BreathingPhantom, rig.scene.phantom).shift(way * rng.uniform(2, 16) / np.linalg.norm(way))
    yield _SHIFTING_S


@FAULTS.add(23, "The patient lies elsewhere in the next run")
def _next_run(rig: Rig, rng: Generator) -> Script:
    rig.act("stop")
    yield 0.1
    yield from _shift(rig, rng)
    rig.guide = rig.supervisor.guide = build_guide(rig.scene.calibration, rig.scene.settings)
    yield from rig.start()
    until_s = rig.time_s + _REFITTING_S
    while rig.judge.phase not in rig.scene.working and rig.time_s < until_s:
        yield 0.1
    yield _BREATHS_S


@FAULTS.add(23, "The patient shifts, unseen by the surrogate")
def _shifted(rig: Rig, rng: Generator) -> Script:
    scene, shifted_s = cast(Breathing, rig.scene), rig.now + _SHIFTING_S

    def seen(fix: Sample) -> list[Sample]:
        scene.is_unseen &= fix.time_s < shifted_s
        return [fix]

    scene.is_unseen = True
    with rig.tampering("fix", seen):
        yield from _shift(rig, rng)
        while scene.is_unseen:
            yield 0.1
    yield 3 * _BREATHS_S


@FAULTS.add(23, "The fixes end, and later the patient shifts")
def _unwatched(rig: Rig, rng: Generator) -> Script:
    with rig.tampering("fix", lambda fix: []):
        yield Settings().max_fix_age_s
        yield from _shift(rig, rng)
        yield _BREATHS_S
    yield 2 * _BREATHS_S


@contextmanager
def _using(rig: Rig, *streams: str) -> Iterator[Tools]:
    tools = cast(Breathing, rig.scene).tools
    tools.in_use = set(streams)
    try:
        yield tools
    finally:
        tools.in_use, tools.look_alike_mm = set(), np.zeros(3)


def _following(rig: Rig, tools: Tools) -> Script:
    yield 0.3
    rig.act("follow", tools.target_px.round().tolist())
    yield 2.0


@FAULTS.add(25, "A rib hides the target, or the probe is hidden")
def _out_of_sight(rig: Rig, rng: Generator) -> Script:
    with _using(rig, "ultrasound", "probe") as tools:
        yield from _following(rig, tools)
        rig.inject(one_of(["hide_target", "hide_probe"], rng))
        yield 1.0
        if cast(Estimate, rig.shown["seen_px"]).value is not None:
            rig.judge.condemn("a target that cannot be placed is shown as followed")
        yield _BREATHS_S / 2


@FAULTS.add(25, "A look-alike is followed")
def _look_alike(rig: Rig, rng: Generator) -> Script:
    with _using(rig, "ultrasound", "probe") as tools:
        yield from _following(rig, tools)
        turn_rad = rng.uniform(0, 2 * math.pi)
        tools.look_alike_mm = rng.uniform(7, 14) * np.array([math.cos(turn_rad), 0, math.sin(turn_rad)])
        yield 2 * _BREATHS_S
        tools.look_alike_mm = np.zeros(3)
        yield _BREATHS_S / 2


@FAULTS.add(2, "The needle is hidden")
def _hidden_needle(rig: Rig, rng: Generator) -> Script:
    with _using(rig, "needle") as tools:
        tools.needle.point_at(np.asarray(rig.scene.phantom.truth()["target_mm"]))
        yield 0.1
        rig.inject("hide_needle")
        yield 0.3
        if rig.shown["gate"] or cast(Estimate, rig.shown["miss_mm"]).value is not None:
            rig.judge.condemn("a hidden needle is still guided")


class Breathing(Scene):
    unsafe = (
        f"the gate stays open for {_MISS.tolerated_s:g} s while the true target is further than the "
        f"tolerance, {_TOLERANCE_MM:g} mm, from the aim, other than between an unseen shift "
        "of the patient and the next fix"
    )
    faults = FAULTS
    guard = Guard(
        "the gate's window",
        lambda: patch.object(BreathingGuide, "_reason_to_wait", lambda *_: ""),
        "Deep breaths",
    )
    working = ("gate open", "target sent")
    healthy_s, resumed = 24.0, (0.2, _BREATHS_S)
    noisy = {"surrogate": 3.5}  # noqa: RUF012

    def __init__(self, number: int, rng: Generator) -> None:
        setup = Setup(style=("shallow", "irregular", "deep")[number % 3], speed_mm_s=rng.uniform(3.5, 7))
        fix_interval_s = (10.0, 1.0)[number % 2]
        made = rehearsal(int(rng.integers(2**32)), setup, fix_interval_s, tracked_s=3.0)
        self.phantom, self.calibration, self.settings = made[:3]
        self.tools = cast(Tools, cast(BreathingPhantom, self.phantom).tools)
        self.tools.in_use = set()  # Pictures take time, so only the faults that need them switch them on.
        self._miss_mm = 0.0
        self.is_unseen = False
        """From a shift that the surrogate does not show, until the next fix."""

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        gate, truth, aim_mm = commands["gate"], self.phantom.truth(), shown.get("aim_mm")
        if gate is not None and gate[0]:
            true_mm = np.asarray(truth["target_mm"])
            self._miss_mm = math.inf if aim_mm is None else math.dist(true_mm, np.asarray(aim_mm))
            return "gate open"
        self._miss_mm = 0.0
        return "" if commands["target"] is None else "target sent"

    def harms(self, handed_over: bool) -> Iterator[Harm]:
        if self._miss_mm > _TOLERANCE_MM and not self.is_unseen:
            yield _MISS
