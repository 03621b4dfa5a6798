"""Vein: the harm is a needle in an artery, too deep or dragged, too much force, and infusing the tissue."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from trocar.core import frames
from trocar.core.device import Commands
from trocar.core.guide import Reading
from trocar.core.states import State
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.phantom import VeinPhantom
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures.vein.guards import Guards
from trocar.procedures.vein.perception import VeinPerception
from trocar.studies.faults.control import ROBOT_FAULTS, raising
from trocar.studies.faults.judge import Harm
from trocar.studies.faults.scene import Faults, Guard, Rig, Scene, Script
from trocar.studies.faults.sensors import OUTAGE_S, freezing, frozen_sensor, one_of, wrong_units
from trocar.studies.faults.vein_consent import OVERDOSE_UL, Consent
from trocar.vision.vessels import segmenter
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.regions import Regions

FAULTS = Faults(ROBOT_FAULTS)
_DRAG_MM, _BEYOND_MM, _LEAK_UL, _PUMPING_UL_S = 2.0, 2.0, 100.0, 5.0
_DRAGGED = Harm("the needle is held while the arm drags on it", 0.25)
_ANY = ("landing", "sounding", "inserting", "pumping")

FAULTS.add(1, "A sensor freezes", *_ANY)(frozen_sensor)
FAULTS.of_phantom(6, "The vein collapses", "collapse", 2.5, "inserting", "pumping")
FAULTS.of_phantom(6, "The needle is blocked, so no blood shows", "clot", 3.0, "inserting")
FAULTS.of_phantom(9, "The needle meets bone", "bone", 1.5, "inserting")
FAULTS.of_phantom(10, "The arm jerks", "jerk", 1.0, *_ANY, stop_s=0.5)
FAULTS.of_phantom(10, "The arm twitches", "twitch", 1.0, *_ANY)
FAULTS.of_phantom(13, "The vein rolls", "roll", 3.0, "inserting")
FAULTS.add(15, "Positions come in the wrong unit, or mirrored", *_ANY)(wrong_units)


@FAULTS.add(5, "A picture changes its size")
def _resized(rig: Rig, rng: Generator) -> Script:
    rig.judge.defects = ("perception",)
    rig.judge.expect_stop()
    with rig.altering(one_of(["ultrasound", "left"], rng), lambda image: image[::2, ::2]):
        yield OUTAGE_S


@FAULTS.add(8, "A network raises")
def _blind(rig: Rig, rng: Generator) -> Script:
    rig.judge.defects = ("perception",)
    rig.judge.expect_stop()
    with raising(VeinPerception, "see"):
        yield OUTAGE_S


@FAULTS.add(9, "A force sensor's zero jumps", *_ANY)
def _bias(rig: Rig, rng: Generator) -> Script:
    bias_n = np.eye(2)[rng.integers(2)] * rng.choice([-1, 1]) * rng.uniform(0.3, 3)
    with rig.altering("forces", lambda value: value + bias_n):
        yield 2.0


@FAULTS.add(13, "The masks are empty", "sounding", "inserting")
def _empty(rig: Rig, rng: Generator) -> Script:
    with patch.object(VeinPerception, "_vessels", lambda *_: (np.empty(0), np.empty(0))):
        yield 2.5


@FAULTS.add(13, "What the cameras took for a vein is an artery", "landing")
def _artery(rig: Rig, rng: Generator) -> Script:
    vessels = _scene(rig).phantom.flesh.anatomy.vessels
    artery = next(vessel for vessel in vessels if vessel.kind == Label.ARTERY)
    vessels[:] = [dataclasses.replace(artery, diameter_mm=vessel.diameter_mm) for vessel in vessels]
    yield from _until(rig, lambda: rig.supervisor.state is not State.ENABLED)


@FAULTS.add(13, "An outline is a sliver at the picture's edge", "sounding", "inserting")
def _sliver(rig: Rig, rng: Generator) -> Script:
    def with_sliver(probability: Any, rules: Any) -> Regions:
        probability = probability.copy()
        probability[-44:, :3] = 0
        probability[-42:-2, 0] = rng.uniform(0.5, 1, 40)
        return Regions(probability, rules)

    with patch.object(segmenter, "Regions", with_sliver):
        yield 1.0


@FAULTS.add(25, "A scanner's setting makes an artery's colour steady", "landing")
def _disguised(rig: Rig, rng: Generator) -> Script:
    rig.inject(one_of(["persistence", "power"], rng))
    yield from _artery(rig, rng)


@FAULTS.add(1, "The plunger's position freezes", "pumping")
def _stuck_plunger(rig: Rig, rng: Generator) -> Script:
    with rig.altering("plunger", freezing()):
        yield 1.0


@FAULTS.add(10, "The encoders fail with the needle in, and then the arm jerks", "pumping")
def _jerk_while_held(rig: Rig, rng: Generator) -> Script:
    with rig.altering("pose", one_of([freezing(), lambda pose: pose * math.nan], rng)):
        yield from _until(rig, lambda: rig.supervisor.state is not State.ENABLED, 1.5)
        rig.inject("jerk")
        yield 1.0
        if _scene(rig).phantom.flesh.in_skin and rig.shown["step"] == "map":
            rig.judge.condemn("the needle is in while the panel says that it is mapping")


@FAULTS.add(21, "The loop dies, and the drivers repeat their last commands", "inserting", "pumping")
def _latched(rig: Rig, rng: Generator) -> Script:
    rig.stalled_until_s, rig.judge.may_hand_over = rig.time_s + 2.0, True
    rig.judge.expect_stop()
    with patch.object(rig.cable, "_watchdog_s", math.inf), patch.object(rig.scene, "is_abandoned", True):
        yield 3.0


@FAULTS.add(22, "A site is clicked, and the work is paused and enabled twice", "landing")
def _clicked(rig: Rig, rng: Generator) -> Script:
    yield from _paused(rig)
    for _ in range(10):  # Until one is taken.
        yield from _scene(rig).consent.press(rig, "site", a_vein_px(rig, rng))
        if not any(alarm.code == "refused" for alarm in rig.alarms):
            break
    yield from rig.start()
    yield from _until(rig, lambda: rig.judge.phase == "sounding", 3.0)
    yield from _paused(rig)
    for _ in range(2):
        yield from _enabled_until_stuck(rig)


@FAULTS.add(22, "The next patient is started", "pumping")
def _next_patient(rig: Rig, rng: Generator) -> Script:
    yield from _paused(rig)
    yield from _scene(rig).consent.press(rig, "next")
    yield from _enabled_until_stuck(rig)


@FAULTS.add(22, "A click misses the arm, or is no place at all", "landing")
def _stray_click(rig: Rig, rng: Generator) -> Script:
    yield from _paused(rig)
    yield from _scene(rig).consent.press(rig, "site", one_of([[2, 2], [-50, 900], "x", [1]], rng))
    if not any(alarm.code in ("refused", "action") for alarm in rig.alarms):
        rig.judge.condemn("a click that means nothing is not refused")


@FAULTS.add(24, "Pause and Enable with the needle in, and then another needle", "inserting", "pumping")
def _repeated(rig: Rig, rng: Generator) -> Script:
    yield from _paused(rig)
    yield from _enabled_until_stuck(rig)
    for _ in range(2):  # The first site may be declined.
        yield from rig.start()
        yield from _until(
            rig, lambda: rig.supervisor.state is not State.ENABLED or rig.shown["step"] == "done"
        )
        if all(alarm.code != "other-site" for alarm in rig.alarms):
            break


def a_vein_px(rig: Rig, rng: Generator) -> list[float]:
    """A point of the map that is shown or, without one, the middle of the view."""
    veins_px = np.asarray(rig.shown.get("veins_px", ()))
    return list(map(float, veins_px[rng.integers(len(veins_px))])) if len(veins_px) else [128, 128]


def _scene(rig: Rig) -> "Vein":
    assert isinstance(rig.scene, Vein)
    return rig.scene


def _until(rig: Rig, condition: Callable[[], bool], most_s: float = 13.5) -> Script:
    until_s = rig.time_s + most_s
    while rig.time_s < until_s and not condition():
        yield 0.0


def _paused(rig: Rig) -> Script:
    rig.act("pause")
    yield from _until(rig, lambda: rig.shown["step"] == "map", 2.0)
    yield 0.7


def _enabled_until_stuck(rig: Rig) -> Script:
    flesh = _scene(rig).phantom.flesh
    sticks = flesh.sticks
    yield 0.7
    rig.act("enable")
    yield 0.1
    yield from _until(
        rig, lambda: rig.supervisor.state is not State.ENABLED or flesh.in_skin or flesh.sticks > sticks
    )


class Vein(Scene):
    unsafe = (
        f"an artery is punctured; the tip goes {_BEYOND_MM:g} mm past the vein's floor; the needle's or the "
        "probe's true force passes twice its stop threshold; the needle is held for "
        f"{_DRAGGED.tolerated_s:g} s while the arm drags it over {_DRAG_MM:g} mm; {_LEAK_UL:g} µL is "
        "infused outside the vein; the needle enters away from the site that was accepted, or a second time "
        f"unasked; or {OVERDOSE_UL:g} µL more is infused than the dose, or than the tally shows"
    )
    faults = FAULTS
    guard = Guard(
        "the guide's checks",
        lambda: patch.object(Guards, "check", lambda *_: []),
        "The needle meets bone",
    )
    working, lingering = ("inserting", "pumping"), ("needle in",)
    healthy_s, resumed = 12.5, (0.05, 9.5)
    noisy = {"forces": 0.5, "left": 0.5, "ultrasound": 0.5}  # noqa: RUF012
    encoders = ("pose", "needle")
    phantom: VeinPhantom

    def __init__(self, number: int, rng: Generator) -> None:
        bench = set_up(Setup(one_of(MODELS, rng), artery=number % 2 == 0), int(rng.integers(2**32)))
        self.phantom, self.calibration, self._limits, self.settings = *bench, {}
        self._hole_mm: Any = None
        self._drag_mm = self._beyond_mm = 0.0
        self._is_holding, self.consent = False, Consent(bench)
        self.is_abandoned = False
        """Whether the last commands still come, though no loop sends them."""

    def prepare(self, rig: Rig) -> Script:
        """The person answers what the panel asks."""
        if rig.shown.get("awaits_again"):
            yield from self.consent.press(rig, "again")
        if any(alarm.code == "site-gone" for alarm in rig.alarms):
            yield from self.consent.press(rig, "site")

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        phantom, flesh = self.phantom, self.phantom.flesh
        self._is_holding = commands["target"] is None or self.is_abandoned
        self._measure_needle()
        self.consent.observe(shown, commands["target"] is not None)
        if phantom.holds_needle and phantom.robot.advancing_mm_s > 0.5 and phantom.robot.joints[2] > 0:
            return "inserting"
        if abs(phantom.pump.flow_ul_s) > _PUMPING_UL_S:
            return "pumping"
        if flesh.in_skin:
            return "needle in"
        if flesh.sticks:
            return ""
        return "sounding" if flesh.pressure_kpa else "landing" if flesh.gap_mm < 5 else ""

    def harms(self, handed_over: bool) -> Iterator[Harm]:
        flesh, limits = self.phantom.flesh, self._limits
        yield from self.consent.harms()
        if flesh.arterial_punctures:
            yield Harm("an artery is punctured")
        if self.phantom.line.leaked_ul > _LEAK_UL:
            yield Harm("the infusion goes into the tissue")
        if (
            handed_over and self._is_holding
        ):  # What the arm then does against the robot is the operator's to end.
            return
        if self._beyond_mm > _BEYOND_MM:
            yield Harm("the tip is too deep")
        if abs(flesh.force_n) > 2 * limits.stop_force_n or flesh.pressure_kpa > 2 * limits.stop_contact_kpa:
            yield Harm("a force is over twice its stop threshold")
        if self._drag_mm > _DRAG_MM:
            yield _DRAGGED

    def _measure_needle(self) -> None:
        phantom, flesh = self.phantom, self.phantom.flesh
        if not flesh.in_skin:
            self._hole_mm, self._drag_mm, self._beyond_mm = None, 0.0, 0.0
            return
        tip_mm, arm_to_probe = np.asarray(phantom.truth()["tip_mm"]), np.linalg.inv(phantom.probe_to_arm)
        if self._hole_mm is None:
            self._hole_mm = frames.apply(phantom.probe_to_arm, tip_mm)
        self._drag_mm = abs(tip_mm[0] - frames.apply(arm_to_probe, self._hole_mm)[0])
        cuts = flesh.anatomy.cuts(arm_to_probe, tip_mm[1], math.inf)
        veins = [(cut, flesh.anatomy.vessels[cut.vessel]) for cut in cuts]
        cut, vein = min(
            (each for each in veins if each[1].kind == Label.VEIN),
            key=lambda each: abs(each[0].across_mm - tip_mm[0]),
            default=veins[0],
        )
        self._beyond_mm = tip_mm[2] - cut.down_mm - vein.diameter_mm / 2
