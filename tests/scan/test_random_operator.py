"""Whatever is pressed and whatever goes wrong, what is shown is in force and no limit is passed."""

from typing import get_args

import numpy as np
import pytest
from random_operator import play_at_random, pressing

from trocar.core.states import State
from trocar.procedures.scan.settings import Mode
from trocar.studies.faults.scan import Scan
from trocar.studies.faults.sensors import one_of

MODES = get_args(Mode)


def injecting(fault):
    def move(rig, rng):
        rig.inject(fault)
        yield 0.0

    move.__name__ = fault
    return move


def once(fault):
    """A second shift or drift would start with a jump back."""

    def move(rig, rng):
        if fault not in vars(rig).setdefault("injected", set()):
            rig.injected.add(fault)
            rig.inject(fault)
        yield 0.0

    move.__name__ = fault
    return move


def looking(rig, rng):
    rig.scene.phantom.operate(rig.time_s, "camera", True)
    yield 0.0


MOVES = [
    *[pressing("mode", lambda rig, rng: one_of([*MODES, "Sweep", None], rng))] * 3,
    *map(once, ("drift", "shift")),
    *map(injecting, ("cough", "silence", "freeze")),
    looking,
]


def check(seed, seconds):
    """The limits on force, depth and speed are the fault study's, which `play_at_random` asserts."""
    mode, idle_s, misread_s, phases = "sweep", 0.0, 0.0, set()
    for rig in play_at_random(Scan, seed, MOVES, seconds=seconds, mean_wait_s=1.5):
        phantom, shown, tick = rig.scene.phantom, rig.shown, rig.tick
        phantom.repeats_commands = phantom.takes_poses
        truth, phase, pose = phantom.truth(), shown["phase"], phantom.robot.probe_to_base
        phases.add(phase)

        for action in tick.actions:
            if action.name == "mode" and action.value in MODES:
                mode = action.value
            elif action.name == "mode":
                assert "bad-action" in [alarm.code for alarm in rig.alarms]
        mode = "hover" if mode == "sweep" and shown["progress"] == 1 and shown["mode"] == "hover" else mode
        assert shown["mode"] == mode
        assert phase not in ("sweep", "touch", "hands-on") or phase == mode
        assert tick.outcome.state is State.ENABLED or phase in ("idle", "lift")

        idle_s = idle_s + 0.002 if phase == "idle" else 0.0
        if idle_s < 0.2:
            held_mm = pose[:3, 3].copy()
        assert np.abs(pose[:3, 3] - held_mm).max() < 0.01

        # The gauge's filter lags a cough, and a sensor is known to have frozen after 50 ms.
        _, low_n, high_n, *_ = shown["force_n"]
        is_misread = low_n is not None and not low_n <= truth["force_n"] <= high_n
        misread_s = misread_s + 0.002 if is_misread else 0.0
        assert misread_s < 0.2

        if rig.ticks % 10 == 2 and "arm_mm" in shown:
            assert shown["arm_mm"][-1] == pytest.approx(pose[:3, 3], abs=0.5)
    return phases


@pytest.mark.parametrize("seed", range(4))
def test_what_is_shown_is_in_force_and_no_limit_is_passed(seed):
    assert "approach" in check(seed, 12)
