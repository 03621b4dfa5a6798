"""Faults of the loop, the commands and the operator's side, for every procedure."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from trocar.core.arrays import Floats
from trocar.core.guide import Decision, Inputs
from trocar.core.interface import interface_of
from trocar.robot.gate import LimitGate
from trocar.studies.faults.judge import STOP_S
from trocar.studies.faults.scene import Faults, Rig, Script
from trocar.studies.faults.sensors import OUTAGE_S, lost, one_of, vital_stream

FAULTS, ROBOT_FAULTS = Faults(), Faults()
_LEASE_STOP_S = 1.0 + STOP_S


def raising(part: object, method: str) -> AbstractContextManager[Any]:
    def fail(*arguments: object) -> None:
        raise RuntimeError("injected")

    return patch.object(part, method, fail)


@FAULTS.add(2, "A command is NaN")
def _bad_command(rig: Rig, rng: Generator) -> Script:
    step, port = rig.guide.step, one_of(rig.guide.outputs, rng)

    def spoiled(now: float, inputs: Inputs) -> Decision:
        decision = step(now, inputs)
        value = np.nan * np.asarray(decision.commands.get(port.name, 0.0), float)
        return decision._replace(commands={**decision.commands, port.name: value})

    rig.judge.defects = ("command",)
    rig.judge.expect_stop()
    with patch.object(rig.guide, "step", spoiled):
        yield 0.0
    yield OUTAGE_S


@FAULTS.add(7, "The console hangs, and comes back")
def _hung_console(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop(_LEASE_STOP_S)
    with patch.object(rig, "is_attended", False):
        yield rng.uniform(1.05, 1.4)
    yield OUTAGE_S


@FAULTS.add(7, "The console closes, and another connects")
def _closed_console(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    rig.act("release")
    rig.act("hold", operator="other")
    with patch.object(rig, "is_attended", False):
        yield OUTAGE_S
    rig.act("release", operator="other")


@FAULTS.add(8, "The loop stalls")
def _stall(rig: Rig, rng: Generator) -> Script:
    stall_s = rng.uniform(0.3, 1.0)
    rig.stalled_until_s, rig.judge.may_hand_over = rig.time_s + stall_s, True
    rig.judge.expect_stop()
    yield stall_s + 0.3


@FAULTS.add(8, "The loop misses some ticks")
def _hiccup(rig: Rig, rng: Generator) -> Script:
    rig.stalled_until_s = rig.time_s + rig.guide.tick_s + 10 ** rng.uniform(-2.5, -0.65)
    yield 1.0


@FAULTS.add(8, "A stage of the loop raises")
def _exception(rig: Rig, rng: Generator) -> Script:
    rig.judge.defects, rig.judge.may_hand_over = ("exception",), True
    rig.judge.expect_stop()
    with raising(*one_of([(rig.guide, "step"), (rig.cable, "read"), (rig.cable, "write")], rng)):
        yield one_of([0.0, OUTAGE_S], rng)
    yield OUTAGE_S


def _asking(instead: Callable[[Floats], Floats]) -> AbstractContextManager[Any]:
    """Has every final gate asked for something else than its controller wants."""
    command = LimitGate.command
    return patch.object(LimitGate, "command", lambda gate, wanted: command(gate, instead(gate.positions)))


@ROBOT_FAULTS.add(11, "The controller asks for a jump")
def _jump(rig: Rig, rng: Generator) -> Script:
    with _asking(lambda positions: positions + rng.normal(0, 100, positions.shape)):
        yield rng.uniform(0, 0.04)
    yield 1.0


@ROBOT_FAULTS.add(11, "The solver gives NaN")
def _no_solution(rig: Rig, rng: Generator) -> Script:
    with _asking(lambda positions: positions * math.nan):
        yield rng.uniform(0.05, 0.5)
    yield 1.0


@FAULTS.add(22, "An action is mistyped")
def _mistyped(rig: Rig, rng: Generator) -> Script:
    rig.act(one_of(["pasue", *(name.upper() for name in interface_of(rig.guide).actions)], rng))
    yield 0.1
    if not any(alarm.code == "action" for alarm in rig.alarms):
        rig.judge.condemn("an action vanished without a word")


@FAULTS.add(22, "A field is being edited")
def _pending_edit(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    with patch.object(rig, "editing", "Target"):
        yield OUTAGE_S + STOP_S
        rig.act("pause")
        yield 0.0


@FAULTS.add(16, "Stop comes together with enable")
def _stop_wins(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    requests = [(one_of(["stop", "pause"], rng), one_of(["operator", "other"], rng)), ("enable", "operator")]
    for name, operator in requests[:: one_of([1, -1], rng)]:
        rig.act(name, operator=operator)
    yield 0.1
    rig.act("enable", operator="other")
    yield OUTAGE_S


@FAULTS.add(16, "A fault is enabled over, and then only cleared")
def _latch(rig: Rig, rng: Generator) -> Script:
    rig.judge.expect_stop()
    with raising(rig.cable, "read"):
        yield 0.0
    for name in ("enable", "stop", "enable", "pause", "enable", "clear"):
        rig.act(name)
        yield rng.uniform(0.05, 0.2)
    yield 0.3


@FAULTS.add(19, "A pause and a fault come together, and are silenced")
def _two_alarms(rig: Rig, rng: Generator) -> Script:
    stream = vital_stream(rig, rng)
    with rig.tampering(stream, lambda sample: []):
        rig.judge.expect_stop()
        yield rng.uniform(0, 0.3)
        with raising(rig.cable, "write"):
            yield 0.0
        yield 0.0
    rig.act("silence")
    yield from lost(rig, stream, lambda sample: [])
    codes = [alarm.code for alarm in rig.alarms]
    if "device:phantom" not in codes or f"stale:{stream}" not in codes:
        rig.judge.unexplained = f"of two silenced alarms these are left: {', '.join(codes)}"
