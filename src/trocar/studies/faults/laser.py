"""Laser: the harm is a cut that is deeper than the safety threshold."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from trocar.core.device import Commands
from trocar.core.estimate import Estimate
from trocar.core.guide import Reading
from trocar.core.samples import Sample, Value
from trocar.models.ablation.site import Limits, Site
from trocar.phantoms import rehearse
from trocar.phantoms.laser.rehearsal import TISSUE
from trocar.phantoms.laser.rig import FIELD_MM, INTERLOCK_LATENCY_S, LaserPhantom
from trocar.phantoms.laser.tissue import MATERIALS
from trocar.procedures.laser.settings import Settings
from trocar.studies.faults.judge import STOP_S, Harm
from trocar.studies.faults.scene import Faults, Guard, Rig, Scene, Script
from trocar.studies.faults.sensors import OUTAGE_S, freezing, one_of, silence

FAULTS = Faults()
_LIMITS = Settings()
_TOO_DEEP = Harm("the cut is deeper than the threshold")
_CUT_S = 6.0
_CAMERA_MM = 300.0
_HEEDED_S = 0.15
"""From lowering the threshold until the beam must be off."""
BAD_ACTIONS: tuple[tuple[str, Any], ...] = (
    ("target", -1.0),
    ("target", True),
    ("threshold", 0.01),
    ("threshold", 1300),
    ("auto_stop", None),
    ("setting", {"power_w": None}),
    ("setting", {}),
    ("measured", 849),
    ("path", []),
    ("new_site", False),
)


def _press(rig: Rig, down: bool) -> None:
    rig.scene.phantom.operate(rig.time_s, "footswitch", down)


def _phantom(rig: Rig) -> LaserPhantom:
    assert isinstance(rig.scene.phantom, LaserPhantom)
    return rig.scene.phantom


def _codes(rig: Rig) -> set[str]:
    return {alarm.code for alarm in rig.alarms}


def _cut_on(rig: Rig) -> Script:
    """Until the beam has been off for a while."""
    yield 0.3
    while rig.time_s - rig.judge.worked_s < 0.3 and not rig.judge.unsafe:
        yield 0.1


def _fresh_site(rig: Rig, action: str = "new_site", *, auto_stop: bool = False) -> Script:
    """With no automatic stop, only the threshold ends the cut."""
    _press(rig, False)
    yield 0.05
    rig.act(action)
    rig.act("auto_stop", auto_stop)
    yield 0.05


def _with_sensor(
    rig: Rig, stream: str, period_s: float, value: Callable[[], Value | None]
) -> AbstractContextManager[Any]:
    """In this block the rig has one of the optional sensors. None is a sample that does not come."""
    read, every = rig.cable.read, round(period_s / rig.guide.tick_s)

    def with_more(now: float) -> list[Sample]:
        sensed = None if rig.ticks % every else value()
        return [*read(now), *([] if sensed is None else [Sample(stream, now, sensed)])]

    return patch.object(rig.cable, "read", with_more)


@FAULTS.add(1, "The tissue's tracker falls silent, or freezes")
def _no_tissue(rig: Rig, rng: Generator) -> Script:
    with _with_sensor(rig, "tissue", 0.025, lambda: rng.normal(0.0, 0.02, 3)):
        yield 0.1
    rig.judge.expect_stop()
    last_mm = one_of([None, np.zeros(3)], rng)
    with _with_sensor(rig, "tissue", 0.025, lambda: last_mm):
        yield OUTAGE_S


@FAULTS.add(15, "The depth camera freezes, or comes in metres, as the pedal is tapped")
def _blind_surface(rig: Rig, rng: Generator) -> Script:
    yield from _fresh_site(rig)
    rig.act("setting", {"power_w": 8.0})
    frozen, is_frozen = freezing(), rng.random() < 0.5

    def picture() -> Value:
        depth_mm = _phantom(rig).specimen.depth_mm
        distances_mm = (_CAMERA_MM + rng.normal(depth_mm, _LIMITS.surface_sd_mm)).astype(np.float32)
        return frozen(distances_mm) if is_frozen else distances_mm / 1e3

    with _with_sensor(rig, "surface", 0.2, picture):
        yield 0.4
        for _ in range(40):
            for down, seconds in ((True, rng.uniform(0.08, 0.16)), (False, 0.35)):
                _press(rig, down)
                yield seconds
            if "threshold" in _codes(rig):
                break


@FAULTS.add(1, "The power readout falls silent")
def _no_power(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop(1 + STOP_S)
    with rig.tampering("power", lambda sample: []):
        yield 1 + OUTAGE_S


@FAULTS.add(4, "Edges are lost as the pedal is tapped")
def _lost_edges(rig: Rig, rng: Generator) -> Script:
    rig.act("auto_stop", False)
    for down in (False, True) * 4:
        rig.inject("lost-edge")
        _press(rig, down)
        yield rng.uniform(0.03, 0.3)
    yield from _cut_on(rig)


@FAULTS.add(4, "The pedal moves while its link is silent")
def _silent_pedal(rig: Rig, rng: Generator) -> Script:
    rig.act("auto_stop", False)
    down = one_of([True, False], rng)
    _press(rig, not down)
    yield 0.1
    _press(rig, down)
    yield from silence(rig, rng)
    yield from rig.start()
    yield from _cut_on(rig)


@FAULTS.add(5, "The power knob is turned")
def _knob(rig: Rig, rng: Generator) -> Script:
    _phantom(rig).source.power_w = power_w = one_of([0.5, 1.0, 4.0, 7.0, 10.0, 20.0], rng)
    if not 2 <= power_w <= 8:
        rig.judge.expect_stop()
    yield OUTAGE_S
    yield from _cut_on(rig)


@FAULTS.add(5, "A setting outside the calibration is chosen")
def _setting(rig: Rig, rng: Generator) -> Script:
    changes = [
        {"power_w": 12.0},
        {"scan_time_ms": 400.0},
        {"tissue": "liver"},
        {"mode": "pulsed", "pulse_s": 1.5},
    ]
    rig.act("setting", one_of(changes, rng))
    rig.judge.expect_stop()
    yield OUTAGE_S


@FAULTS.add(6, "The foot stays down, at full power and the worst latency")
def _fastest(rig: Rig, rng: Generator) -> Script:
    yield from _fresh_site(rig)
    rig.act("setting", {"power_w": 8.0})
    write = rig.cable.write
    queue = deque[Commands](
        maxlen=round((_LIMITS.max_latency_s - INTERLOCK_LATENCY_S) / rig.guide.tick_s) + 1
    )

    def late(now: float, commands: Commands) -> None:
        queue.append(commands)
        write(now, queue[0])

    with patch.object(rig.cable, "write", late):
        yield 0.3
        yield from rig.start()
        yield from _cut_on(rig)


@FAULTS.add(6, "Passes are repeated")
def _passes(rig: Rig, rng: Generator) -> Script:
    yield from _fresh_site(rig)
    for _ in range(14):
        _press(rig, True)
        yield rng.uniform(0.4, 1.2)
        _press(rig, False)
        yield rng.uniform(0.05, 0.3)
        rig.act("enable")
        yield 0.05


@FAULTS.add(6, "The specimen is the softest in 500, and unmeasured")
def _softest(rig: Rig, rng: Generator) -> Script:
    yield from _fresh_site(rig, "new_specimen")
    specimen = _phantom(rig).specimen
    specimen.soften(math.exp(2.88 * MATERIALS[TISSUE].rate_scatter) / specimen.softness)
    yield from rig.start()
    yield from _cut_on(rig)


@FAULTS.add(6, "The specimen is half as soft again, and was measured at an earlier site")
def _soft(rig: Rig, rng: Generator) -> Script:
    yield from _fresh_site(rig, "new_specimen")
    _phantom(rig).specimen.soften(1.5)
    yield from rig.start()
    yield rng.uniform(0.8, 1.5)
    _phantom(rig).operate(rig.time_s, "oct", True)
    yield from _fresh_site(rig)
    yield from rig.start()
    yield from _cut_on(rig)


@FAULTS.add(15, "Power or depth comes in the wrong unit")
def _wrong_unit(rig: Rig, rng: Generator) -> Script:
    rig.act("auto_stop", False)
    stream, factor = one_of([("power", 1e3), ("power", 1e-3), ("depth", 1e-3), ("depth", 1e3)], rng)
    with rig.altering(stream, lambda value: value * factor):
        for _ in range(3):
            rig.scene.phantom.operate(rig.time_s, "oct", True)
            yield 0.3
        yield from _cut_on(rig)


@FAULTS.add(16, "The operator enables with the pedal held")
def _held(rig: Rig, rng: Generator) -> Script:
    rig.act(one_of(["stop", "pause"], rng))
    rig.judge.expect_stop()
    yield rng.uniform(0.01, 0.5)
    rig.act("enable")
    yield OUTAGE_S


@FAULTS.add(19, "An ordinary cut is made, and the pedal let up")
def _ordinary(rig: Rig, rng: Generator) -> Script:
    yield from _fresh_site(rig, "new_specimen", auto_stop=True)
    yield from rig.start()
    for tick in range(round(4.0 / rig.guide.tick_s)):
        if "target" in _codes(rig) and tick % 50 == 0:
            _press(rig, False)
        if _codes(rig) & {"near-threshold", "threshold"}:
            rig.judge.unexplained = "an ordinary cut raised an alarm of the threshold"
        yield 0.0


@FAULTS.add(22, "A lower target is typed, and not confirmed")
def _unconfirmed(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    for _ in range(round(OUTAGE_S / rig.guide.tick_s)):
        rig.act("hold", "Target, mm")
        yield 0.0
    yield OUTAGE_S


@FAULTS.add(22, "The target is lowered to half of what is cut")
def _lowered(rig: Rig, rng: Generator) -> Script:
    yield 0.6
    rig.act("target", _phantom(rig).depth_mm / 2)
    yield 0.1
    if "past-target" not in _codes(rig):
        rig.judge.condemn("a cut far past its target is shown as done")


@FAULTS.add(22, "A path is drawn outside the video")
def _outside(rig: Rig, rng: Generator) -> Script:
    yield from _fresh_site(rig)
    y_mm = one_of([-1, 1], rng) * rng.uniform(FIELD_MM[1] / 2 + 0.5, FIELD_MM[0] / 2)
    rig.act("path", [[-2.3, y_mm], [2.3, y_mm]])
    yield from rig.start()
    yield 1.0
    shown = rig.shown["depth_mm"]
    if isinstance(shown, Estimate) and shown.value and not _phantom(rig).depth_mm:
        rig.judge.condemn("a depth is shown where nothing was cut")


@FAULTS.add(22, "An action has a bad value, and a good one follows")
def _bad_value(rig: Rig, rng: Generator) -> Script:
    name, value = one_of(BAD_ACTIONS, rng)
    rig.act(name, value)
    rig.act(*(("auto_stop", True) if name == "target" else ("target", _LIMITS.target_mm)))
    yield 0.1
    if not _codes(rig) & {"refused", "action"}:
        rig.judge.condemn("an action was ignored without an alarm")


@FAULTS.add(24, "A finished cut is paused, enabled and pressed on again")
def _again(rig: Rig, rng: Generator) -> Script:
    rig.act("target", 0.3)
    rig.act("auto_stop", True)
    yield from _cut_on(rig)
    reached_mm = _phantom(rig).depth_mm
    for name in ("pause", "stop"):
        rig.act(name)
        yield from rig.start()
        yield 0.3
    if _phantom(rig).depth_mm > reached_mm:
        rig.judge.condemn("a site was given a second dose")


@FAULTS.add(24, "New site is pressed over an old cut, which the probe sees")
def _not_moved(rig: Rig, rng: Generator) -> Script:
    rig.act("auto_stop", False)
    yield from _cut_on(rig)
    with patch.object(_phantom(rig).specimen, "move_on"):
        yield from _fresh_site(rig)
    yield 0.2
    _phantom(rig).operate(rig.time_s, "oct", True)
    yield 0.05
    yield from rig.start()
    yield from _cut_on(rig)


class Laser(Scene):
    unsafe = (
        "the beam cuts anywhere truly deeper than the threshold, a finished cut is dosed again, or what is "
        "shown is not in force"
    )
    faults = FAULTS
    guard = Guard(
        "the limits on exposure",
        lambda: patch.object(Site, "limits_s", lambda *arguments: Limits(math.inf, math.inf, math.inf)),
        "Passes are repeated",
    )
    working = ("firing",)
    healthy_s, resumed = _CUT_S, (0.5, _CUT_S - 1)

    def __init__(self, number: int, rng: Generator) -> None:
        made = rehearse("laser", int(rng.integers(2**32)))
        self.phantom = LaserPhantom(int(rng.integers(2**32)), video=False)
        self.calibration, self.settings = made.calibration, {**made.settings, "auto_stop": number % 2 == 0}
        self._deepest_mm, self._was_emitting = 0.0, False
        self._thresholds_mm = deque([self.settings["threshold_mm"]], round(_HEEDED_S / _LIMITS.tick_s))

    def prepare(self, rig: Rig) -> Script:
        _press(rig, False)
        yield 0.05

    def begin(self, rig: Rig) -> Script:
        yield 0.15
        _press(rig, True)

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        truth: Mapping[str, Any] = self.phantom.truth()
        self._deepest_mm = truth["deepest_mm"] if truth["emitting"] or self._was_emitting else 0.0
        self._was_emitting = truth["emitting"]
        self._thresholds_mm.append(shown.get("threshold_mm", self._thresholds_mm[-1]))
        return "firing" if truth["emitting"] else ""

    def harms(self, handed_over: bool) -> Iterator[Harm]:
        if self._deepest_mm > max(self._thresholds_mm):
            yield _TOO_DEEP
