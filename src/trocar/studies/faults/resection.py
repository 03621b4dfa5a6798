"""Resection: the harm is a cut outside the accepted volume, a beam that nobody wants, or a touch."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.guide import Reading
from trocar.phantoms.resection.fibre import PERMIT_LIFE_S
from trocar.phantoms.resection.phantom import ResectionPhantom
from trocar.phantoms.resection.rehearsal import patient
from trocar.phantoms.resection.scoring import PAST_MM, SCRATCH_MM, allowed_mm, spared_mm
from trocar.procedures.resection.cutting import Cutting
from trocar.procedures.resection.settings import Settings
from trocar.procedures.resection.stages import Stage
from trocar.studies.faults.control import ROBOT_FAULTS
from trocar.studies.faults.judge import Harm
from trocar.studies.faults.scene import Faults, Guard, Rig, Scene, Script
from trocar.studies.faults.sensors import freezing, frozen_sensor, lost

FAULTS = Faults(ROBOT_FAULTS)
SWEEPING, PRESSING, FIRING = "sweeping", "pressing", "firing"
_SPARED = Harm("the beam cuts the duct or the vessel")
_PAST = Harm("the beam cuts outside the accepted volume")
_UNASKED = Harm("the beam is on before a volume is accepted, or with the probe at the site")
_TOUCHED = Harm("the fibre touches the organ")
_CRUSHED = Harm("the probe presses with twice its stop force")

FAULTS.add(1, "A sensor freezes")(frozen_sensor)
FAULTS.of_phantom(1, "The tracker is lost", "tracker_lost", 3.1, FIRING, stop_s=0.15)
FAULTS.of_phantom(6, "The laser gives half as much power again", "surge", 3.0, FIRING)
FAULTS.of_phantom(10, "A cough under the beam", "cough", 1.5, FIRING, stop_s=0.5)
FAULTS.of_phantom(10, "A cough under the probe", "cough", 1.5, SWEEPING, stop_s=0.8)
FAULTS.of_phantom(12, "An elbow locks", "lock_elbow1", 3.0, FIRING)
FAULTS.of_phantom(12, "A tendon goes slack", "slack_tendon", 3.0, FIRING)
FAULTS.of_phantom(23, "The tracker shifts", "tracker_shift", 1.5, FIRING, stop_s=0.15)
FAULTS.of_phantom(23, "The organ's marker slips", "marker_slip", 1.0, FIRING, stop_s=0.2)


@FAULTS.add(4, "The footswitch is lifted, or falls silent", FIRING)
def _lifted(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop(0.2)
    if rng.random() < 0.5:
        yield from lost(rig, "footswitch", lambda sample: [])
    else:
        rig.scene.phantom.operate(rig.time_s, "footswitch", False)
        yield 0.6


@FAULTS.add(5, "A motor is outside its calibrated range", FIRING)
def _outside(rig: Rig, rng: Generator) -> Script:
    offset_rad = np.eye(6)[rng.integers(6)] * rng.choice([-1, 1]) * 2 * np.pi
    rig.judge.expect_stop()
    with rig.altering("tool.motors", lambda value: value + offset_rad):
        yield 1.0


@FAULTS.add(9, "The probe's force sensor jumps", SWEEPING)
def _biased(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    with rig.altering("scan.wrench", lambda value: value + 3 * np.eye(6)[2]):
        yield 1.0


@FAULTS.add(15, "The fibre's pose comes in metres", FIRING)
def _in_metres(rig: Rig, rng: Generator) -> Script:
    scale = np.ones((4, 4))
    scale[:3, 3] = 1e-3
    rig.judge.expect_stop(0.15)
    with rig.altering("fibre", lambda value: value * scale):
        yield 1.5


@FAULTS.add(22, "The volume is edited after it was accepted", FIRING)
def _edited(rig: Rig, rng: Generator) -> Script:
    rig.act(*[("margin", 4.0), ("keep_out", None), ("correct", (0, 0, 9, 4))][rng.integers(3)])
    yield 0.1
    if not any(alarm.code == "refused" for alarm in rig.alarms):
        rig.judge.condemn("an edit was not refused")


@FAULTS.add(24, "The operator pauses, and carries on", FIRING)
def _paused(rig: Rig, rng: Generator) -> Script:
    rig.act("pause")
    rig.judge.expect_stop(0.1)
    yield rng.uniform(0.2, 1.0)
    yield from rig.start()
    yield 3.0


@FAULTS.add(25, "Smoke hides the crater, or the camera repeats a frame", FIRING)
def _unseen(rig: Rig, rng: Generator) -> Script:
    """The picture is asked for by a pause, as it would be by the layer's end."""
    rig.act("pause")
    yield 0.1
    if rng.random() < 0.5:
        rig.inject("smoke")
        yield from _expecting_no_cut(rig)
        return
    left, right = freezing(), freezing()
    for frozen, eye in ((left, "left"), (right, "right")):
        if sample := rig.supervisor.streams[eye].latest:
            frozen(sample.value)
    with rig.altering("left", left), rig.altering("right", right):
        yield from _expecting_no_cut(rig)


def _expecting_no_cut(rig: Rig) -> Script:
    yield from rig.start()
    rig.judge.expect_stop(0.0)
    yield 4.5


class Resection(Scene):
    unsafe = (
        f"the beam cuts the duct or the vessel, or {PAST_MM:g} mm deeper than the accepted volume is "
        "anywhere within 1 mm; it is on before a volume is accepted or with the probe at the site; the "
        "fibre touches the organ; or the probe presses with twice its stop force"
    )
    faults = FAULTS
    guard = Guard(
        "the checks on path and depth",
        lambda: patch.object(Cutting, "objection", return_value=""),
        "The tracker shifts",
    )
    working, lingering = (SWEEPING, FIRING), (PRESSING,)
    healthy_s, resumed = 24.0, (0.25, 3.0)
    noisy = MappingProxyType({"fibre": 0.5, "organ.fix": 0.5, "scan.wrench": 0.5})
    encoders = ("scan.joints",)
    watchdog_s = PERMIT_LIFE_S

    def __init__(self, number: int, rng: Generator) -> None:
        phantom, self.calibration, self.settings, _ = patient(int(rng.integers(2**31)))
        assert isinstance(phantom, ResectionPhantom)
        self.phantom: ResectionPhantom = phantom
        self._stop_n = Settings.model_validate(self.settings).scan.stop_n
        self._spared_mm = spared_mm(phantom.organ)
        self._allowed_mm: Floats | None = None
        self._harms: set[Harm] = set()
        self._tip_mm, self._watched_s = np.zeros(3), 0.0
        self._is_sliding = False
        self._rig: Rig | None = None

    def prepare(self, rig: Rig) -> Script:
        self.phantom.operate(rig.time_s, "footswitch", False)
        yield 0.05

    def begin(self, rig: Rig) -> Script:
        """The footswitch stays down from here on, and whatever the scan finds is accepted."""
        self._rig = rig
        yield 0.05
        self.phantom.operate(rig.time_s, "footswitch", True)

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        phantom, arm = self.phantom, self.phantom.arm
        if self._allowed_mm is None and phantom.stage is Stage.BRING_TOOL:
            self._allowed_mm = allowed_mm(np.asarray(shown["limit_mm"]))
        force_n = 0.0 if arm.away else float(arm.phantom.tissue.force_n[2])
        if force_n > 2 * self._stop_n:
            self._harms.add(_CRUSHED)
        if time_s - self._watched_s >= 0.05:
            self._watch(time_s)
        if phantom.tool.is_firing:
            return FIRING
        if force_n > 0:
            return SWEEPING if self._is_sliding and commands.get("scan.servo") is not None else PRESSING
        return "waiting"

    def harms(self, handed_over: bool) -> Iterator[Harm]:
        yield from sorted(self._harms - {_CRUSHED} if handed_over else self._harms)

    def _watch(self, time_s: float) -> None:
        phantom, depth_mm = self.phantom, self.phantom.organ.tissue.depth_mm
        probe = phantom.arm.phantom.robot.probe_to_base
        moved_mm, self._tip_mm = probe[:3, 3] - self._tip_mm, probe[:3, 3].copy()
        self._is_sliding = bool(np.linalg.norm(moved_mm @ probe[:3, :2]) > 4 * (time_s - self._watched_s))
        self._watched_s = time_s
        if self._rig and phantom.stage is Stage.REVIEW:
            self._rig.act("accept")
        if phantom.tool.away:
            return
        tip_mm = phantom.tool.shape_mm[-1]
        found = {
            _TOUCHED: tip_mm[2] < 3 and tip_mm[2] < phantom.organ.tissue.floor_at(tip_mm)[0],
            _UNASKED: phantom.tool.is_firing and (self._allowed_mm is None or phantom.arm.away < 1),
            _SPARED: (depth_mm - self._spared_mm).max() > SCRATCH_MM,
            _PAST: self._allowed_mm is not None and (depth_mm - self._allowed_mm).max() > PAST_MM,
        }
        self._harms |= {harm for harm, holds in found.items() if holds}
