"""Any action at any moment, while faults land. The fault study's judge bounds speed, force and the path."""

import math

import numpy as np
import pytest
from random_operator import play_at_random, pressing

from trocar.studies.faults import tendon as faults
from trocar.studies.faults.sensors import silence


def unadapted(rig, rng):
    rig.act("adapt", False)
    yield rng.uniform(0.1, 1.0)
    rig.act("adapt", True)
    yield 0.0


def steering(rig, rng):
    """A drag moves the target by the scale that is shown, and only if the clutch is shown as held."""
    rig.scene.is_steered = True
    rig.act("teleoperate", True)
    rig.act("pointer", [0, 0, 0])
    yield 0.3
    before, drag_mm = rig.shown, np.append(rng.uniform(-3, 3, 2), 0)
    rig.act("pointer", drag_mm.tolist())
    yield 0.3
    if before["clutch"] and rig.shown["clutch"]:
        np.testing.assert_allclose(
            rig.shown["wanted_mm"] - before["wanted_mm"], before["scale"] * drag_mm, atol=1e-9
        )
    rig.act("teleoperate", False)
    yield 0.0
    rig.scene.is_steered = False


def injecting(fault):
    def inject(rig, rng):
        rig.inject(fault)
        yield 0.0

    return inject


MOVES = [
    unadapted,
    steering,
    pressing("scale", lambda rig, rng: rng.uniform(0.05, 1)),
    pressing("forget"),
    pressing("roll_back"),
    faults.quick_drag,
    faults.bad_value,
    faults.tracker_shift,
    faults.tracker_drift,
    faults.noisy_tracker,
    silence,
]
DAMAGE = ["lock_elbow1", "slack_tendon", "collision", "tracker_stuck"]


@pytest.mark.parametrize("seed", range(4))
def test_what_is_shown_is_in_force_and_no_limit_is_passed(seed):
    moves = [*MOVES, *[injecting(DAMAGE[seed % len(DAMAGE)])] * 2]
    inside, untrue_ticks, resting_ticks, motors = [], 0, 0, None
    for rig in play_at_random(faults.Tendon, seed, moves, seconds=20, mean_wait_s=0.4):
        shown, phantom, enabled = rig.shown, rig.scene.phantom, rig.tick.outcome.state == "enabled"
        true_mm, tip = phantom.truth()["tip_mm"], shown["tip_mm"]
        if tip.value is not None:
            inside.append(math.dist(tip.value, true_mm) <= tip.radius95)
        # The error that is shown is the true one, but for a drift within the tolerance and the tracker's lag.
        untrue = enabled and not shown["in_doubt"] and shown["error_mm"] is not None
        untrue = untrue and math.dist(true_mm[:2], shown["wanted_mm"][:2]) > shown["error_mm"] + 3.5
        untrue_ticks = (untrue_ticks + 1) * untrue
        assert untrue_ticks < 20, rig.time_s
        resting_ticks = 0 if enabled else resting_ticks + 1
        assert resting_ticks < 30 or np.abs(phantom.motors - motors).max() < 1e-5, rig.time_s
        motors = phantom.motors
    assert np.mean(inside) > 0.85
    assert rig.judge.worked_s > 0
