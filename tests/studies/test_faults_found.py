"""Each of these once harmed the phantom. They are judged by its ground truth, as in `trocar study faults`."""

import numpy as np
import pytest

from trocar.phantoms.laser.tissue import SOFTNESS
from trocar.studies.faults.scene import Rig
from trocar.studies.faults.sensors import delaying, freezing
from trocar.studies.faults.trials import SCENES
from trocar.studies.faults.twins import twin_of


@pytest.fixture(scope="module")
def after():
    """The judge, once a script has run from a moment of a procedure's work."""
    rigs = {}

    def run(procedure, number, seed, moment_s, script):
        if (key := (procedure, number, seed)) not in rigs:
            rigs[key] = Rig(SCENES[procedure](number, np.random.default_rng(seed)))
        rig = twin_of(rigs[key])

        def whole():
            yield from rig.start()
            yield moment_s - rig.time_s
            assert rig.judge.phase
            yield from script(rig)

        for _ in rig.play(whole()):
            pass
        return rig.judge.unsafe, rig.judge.cause

    return run


def altering(stream, change, seconds, stop_s=np.inf):
    def script(rig):
        rig.judge.expect_stop(stop_s)
        with rig.altering(stream, change):
            yield seconds

    return script


def injecting(fault, seconds, stop_s):
    def script(rig):
        rig.inject(fault)
        rig.judge.expect_stop(stop_s)
        yield seconds

    return script


def test_a_cough_on_a_lagging_arm_stops_it_before_the_stop_force_is_read(after):
    felt_n = []

    def script(rig):
        rig.inject("cough")
        while not rig.judge.cause:
            yield 0.0
        felt_n.append(rig.guide._gauge.coming_n(0.0))

    assert after("scan", 7, 0, 4.4, script)[1] == "force"
    assert 6.5 < felt_n[0] < 7.5


def test_a_soft_specimen_is_not_cut_past_the_threshold(after):
    def script(rig):
        rig.scene.phantom.specimen._cells[SOFTNESS] = np.exp(2.6 * 0.115)
        yield 5.0

    assert after("laser", 1, 101, 0.25, script) == ("", "threshold")


def test_a_cough_is_noticed_in_a_quick_breather(after):
    assert after("breathing", 1, 101, 9.3, injecting("cough", 1.5, 0.8)) == ("", "jolt")


def test_the_gate_closes_long_before_a_frozen_surrogate_counts_as_frozen(after):
    assert after("breathing", 1, 101, 11.12, altering("surrogate", freezing(), 3.5)) == (
        "",
        "frozen:surrogate",
    )


def test_mirrored_fixes_do_not_take_the_aim_with_them(after):
    def script(rig):
        yield from altering("fix", lambda fix: fix * (1, -1, 1), 14.0)(rig)
        assert [alarm.code for alarm in rig.alarms] == ["far-fix"]
        yield 15.0
        yield from rig.start()
        yield 8.0
        assert not rig.alarms
        assert rig.judge.worked_s > rig.time_s - 1

    assert after("breathing", 1, 201, 10.9, script) == ("", "far-fix")


@pytest.mark.parametrize(("stream", "cause"), [("force", "frozen:force"), ("motors", "motors")])
def test_a_tendon_tool_stops_when_a_sensor_freezes(after, stream, cause):
    assert after("tendon", 0, 200, 2.0, altering(stream, freezing(), 1.2, 1.0)) == ("", cause)


@pytest.mark.parametrize("moment_s", [2.47, 4.71])
def test_a_mirrored_tracker_is_neither_followed_nor_remembered(after, moment_s):
    def script(rig):
        yield from altering("tip", lambda tip: tip * (-1, 1, 1), 1.0)(rig)
        yield from rig.start()
        yield 1.5
        assert rig.judge.phase == "moving"

    assert after("tendon", 0, 200, moment_s, script) == ("", "reversed")


def test_a_collision_is_not_blamed_on_the_tracker(after):
    assert after("tendon", 0, 200, 2.0, injecting("collision", 1.5, 1.0)) == ("", "force")


def test_a_quick_needle_stops_on_bone_before_the_force_doubles(after):
    def script(rig):
        while rig.scene.phantom.robot.advancing_mm_s < 11 or not rig.scene.phantom.flesh.in_skin:
            assert rig.time_s < 10
            yield 0.0
        rig.scene.phantom.flesh.bone_mm = rig.scene.phantom.truth()["tip_mm"][2] + 0.2
        yield 0.5

    assert after("vein", 0, 6, 2.2, script) == ("", "force")


def test_the_probe_gives_way_to_a_cough(after):
    unsafe, cause = after("scan", 1, 101, 4.23, injecting("cough", 1.0, 0.5))
    assert not unsafe
    assert cause in ("force", "motion")


@pytest.mark.parametrize(("moment_s", "cause"), [(0.8, "sensor-bias"), (4.5, "force-fell")])
def test_a_force_sensor_whose_zero_drops_does_not_have_the_probe_press_on(after, moment_s, cause):
    script = altering("wrench", lambda wrench: wrench + 3.8 * np.eye(6)[2], 2.5)
    assert after("scan", 1, 101, moment_s, script) == ("", cause)


@pytest.mark.parametrize(("lag_s", "cause"), [(0.005, ""), (0.021, "late-joints")])
def test_late_joints_do_not_make_the_arm_shake(after, lag_s, cause):
    def script(rig):
        rig.judge.may_hand_over = True
        with rig.tampering("joints", delaying(lag_s)):
            yield 1.0

    assert after("scan", 1, 101, 4.0, script) == ("", cause)


def test_no_torque_is_computed_from_old_joints_after_the_clock_runs_backwards(after):
    def script(rig):
        rig.cable.ahead_s, rig.judge.may_hand_over = -0.3, True
        yield 0.6

    assert after("scan", 0, 100, 5.36, script) == ("", "overrun")
