"""The tracked needle, against closed forms and the phantom's truth."""

import math

import numpy as np
import pytest
from breathing.live import is_open
from breathing.test_pictures import Run, injecting
from scipy.spatial.transform import Rotation

from trocar.core.estimate import Estimate
from trocar.core.guide import Action, Inputs
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.procedures.breathing.settings import Settings
from trocar.procedures.breathing.tracked_needle import TrackedNeedle


@pytest.mark.parametrize("seed", range(5))
def test_the_readings_are_a_points_distances_from_a_line_however_the_marker_is_mounted(seed):
    rng, tip_to_needle, pose = np.random.default_rng(seed), np.eye(4), np.eye(4)
    axis = rng.normal(size=3)
    tip_to_needle[:3, 3] = 120 * axis / np.linalg.norm(axis) + rng.normal(0, 15, 3)
    pose[:3, :3], pose[:3, 3] = Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 200, 3)
    settings = Settings(needle_calibration={"matrix": tip_to_needle.tolist()}, needle_axis=axis.tolist())
    needle = TrackedNeedle(settings, settings.needle_calibration)
    needle.take(Inputs(State.ENABLED, {}, {"needle": Sample("needle", 0.0, pose)}))
    forward = pose[:3, :3] @ axis / np.linalg.norm(axis)
    sideways = np.cross(forward, rng.normal(size=3))
    target_mm = (pose @ tip_to_needle)[:3, 3] + 40 * forward + 9 * sideways / np.linalg.norm(sideways)
    shown = needle.readings({"target_mm": Estimate.within(target_mm, 2.0), "aim_mm": None})
    lengths_mm = [shown[name].value for name in ("advance_mm", "miss_mm", "distance_mm")]
    assert lengths_mm == pytest.approx([40, 9, 41])
    assert shown["miss_mm"].high95 - 9 == pytest.approx(math.hypot(2, 1, 40 * math.tan(math.radians(1))))


def test_the_gate_waits_for_a_needle_that_would_miss_and_steering_right_moves_the_aim_left():
    run = Run(9, {8: lambda run, now: run.phantom.operate(now, "steer", [2, 0])}, tracked_s=10, clicks=False)
    assert not any(map(is_open, run.during(0)))
    assert "steer it" in run.ticks[-1][0].readings["gate_reason"]
    before, after = (run.during(at_s)[0].readings["aim_across_mm"] for at_s in (8, 8.99))
    assert after - before == pytest.approx([-2, 0], abs=0.3)


def test_a_hidden_needle_has_no_readings_and_closes_the_gate():
    run = Run(14, {7: injecting("hide_needle")}, tracked_s=14)
    for outcome in run.during(7.3, 10):
        assert (is_open(outcome), outcome.readings["miss_mm"].value) == (False, None)
    assert any(map(is_open, run.during(10)))


def test_the_final_error_is_the_true_one_within_its_bound_and_stays():
    def advancing(speed_mm_s):
        return lambda run, now: run.phantom.operate(now, "advance", speed_mm_s)

    run = Run(6, {3: advancing(20), 4: advancing(0), 4.5: lambda run, now: [Action("placed")]}, tracked_s=3)
    assert run.during(4.4)[0].readings["final_error_mm"].value is None
    truth, final = run.ticks[450][1], run.ticks[-1][0].readings["final_error_mm"]
    assert final.low95 < math.dist(truth["tip_mm"], truth["target_mm"]) < final.high95 < final.low95 + 3
