"""Each guard, by the number of its hazard. Going safe means holding still and not learning."""

import numpy as np
import pytest

from trocar.core.samples import Sample
from trocar.models.tendon.diagnosis import diagnose
from trocar.models.tendon.model import SOURCE
from trocar.models.tendon.motor_history import MotorHistory
from trocar.models.tendon.transmission import features_along
from trocar.procedures.tendon import Adapter, Verdict
from trocar.robot import LimitGate

SPEED = np.array([2, 2, 2, 3, 3, 3]) * 0.01


def changing(stream, change):
    return lambda sample: change(sample) if sample.stream == stream else sample


def assert_holds(bench, state, code):
    assert (bench.outcomes[-1].state, code in bench.codes) == (state, True), bench.outcomes[-1].alarms
    bench.run(0.3)
    motors = bench.phantom.motors
    assert bench.run(0.3).commands["servo"] is None
    np.testing.assert_allclose(bench.phantom.motors, motors, atol=1e-6)


def assert_smooth(bench):
    sent = bench.sent()
    steps = np.diff([*sent, sent[-1]], axis=0)
    assert np.all(np.abs(steps) <= SPEED + 1e-9)
    assert np.all(np.abs(np.diff(steps, axis=0)) <= SPEED / 5 + 1e-9)


@pytest.mark.parametrize(
    ("stream", "change", "code"),
    [
        ("tip", lambda sample: None, "stale:tip"),
        ("motors", lambda sample: None, "stale:motors"),
        ("force", lambda sample: None, "stale:force"),
        ("tip", lambda sample: sample._replace(value=sample.value * np.nan), "stale:tip"),
        ("tip", lambda sample: sample._replace(valid=False), "stale:tip"),
    ],
)
def test_1_and_2_a_silent_or_corrupt_sensor_stops_the_tool(rig, stream, change, code):
    bench = rig().start()
    bench.tamper = changing(stream, change)
    outcome = bench.run(0.3)
    assert (outcome.readings["tip_mm"].value is None) == (stream == "motors")
    assert_holds(bench, "paused", code)


def test_1_a_tracker_that_repeats_itself_stops_the_tool_even_without_adaptation(rig):
    bench = rig(adapt=False).start()
    bench.tamper = changing("tip", lambda sample: sample._replace(value=np.array([6.0, 0, 36])))
    bench.run(0.4)
    assert_holds(bench, "paused", "frozen:tip")


def test_1_a_silent_master_lets_go_and_its_return_moves_nothing(rig):
    bench = rig(circle=None)
    bench.phantom.hand = lambda time_s: np.array([30.0 * (time_s > 1.2), 0, 0])
    start = bench.start(1).outcomes[-1].readings["wanted_mm"]
    bench.tamper = changing("master", lambda sample: None if sample.time_s < 1.5 else sample)
    np.testing.assert_array_equal(bench.run(1).readings["wanted_mm"], start)


def test_7_releasing_the_clutch_stops_a_tool_that_lags_a_quick_hand(rig):
    bench = rig(circle=None)
    bench.phantom.hand = lambda time_s: np.array([500 * max(time_s - 1, 0), 0, 0]) if time_s < 1.1 else None
    bench.start(1.02)
    released = bench.outcomes[-1].readings
    assert not released["clutch"]
    np.testing.assert_array_equal(bench.run(0.5).readings["wanted_mm"], released["wanted_mm"])
    assert_smooth(bench)


def test_7_and_11_a_quick_drag_keeps_to_the_speed_limit_and_stops_when_it_is_let_go(rig):
    bench = rig(circle=None).start(0.3)
    bench.run(0.15, ("pointer", [0, 0, 0]), ("pointer", [45, 0, 0]), ("pointer", [45, 45, 0]))
    bench.run(1, ("pointer", None))
    assert np.linalg.norm(np.array(bench.tips[-100:]) - bench.tips[-100], axis=1).max() < 1.5
    assert 20 < bench.top_speed_mm_s() < 40
    assert_smooth(bench)


def test_11_the_gate_holds_the_tip_to_its_speed_whatever_is_asked(rig, monkeypatch):
    bench, command = rig().start(), LimitGate.command
    monkeypatch.setattr(LimitGate, "command", lambda gate, wanted: command(gate, gate.positions + 1))
    bench.run(0.25)
    assert 20 < bench.top_speed_mm_s() < 40


@pytest.mark.parametrize("value", [[np.nan, 0, 0], [1e300, 0, 0], ["1", 2, 3], [1, 2], "x", [0, 60, 0]])
def test_2_and_11_a_senseless_or_leaping_pointer_moves_nothing(rig, value):
    bench = rig(circle=None).start(0.3)
    start = bench.run(0.1, ("pointer", [0, 0, 0])).readings["wanted_mm"]
    outcome = bench.run(0.2, ("pointer", value))
    assert (outcome.state, bench.codes) == ("enabled", ["action"])
    np.testing.assert_array_equal(outcome.readings["wanted_mm"], start)


def test_3_a_late_tracker_is_compared_with_the_motors_of_its_own_moment(rig):
    bench, queue = rig(), []

    def delay(sample):
        queue.append(sample)
        return queue.pop(0) if len(queue) > 6 else None

    bench.tamper = changing("tip", delay)
    bench.run(0.2)
    assert bench.start(6).rmse_mm(3) < 0.25  # Taken as fresh, its 140 ms would be worth 1.1 mm.


def test_3_motors_are_not_interpolated_over_a_gap(model):
    history = MotorHistory(model.feature_table)
    for time_s, position in ((0.0, 0.0), (0.02, 0.2), (0.5, 0.4)):
        history.add(Sample("motors", time_s, np.full(6, position)))
    np.testing.assert_allclose(history.state_at(0.01)[:7], model.move(np.full(6, 0.1)).state[:7])
    assert history.state_at(0.3) is None


def test_5_motors_outside_the_calibration_refuse_to_arm_and_show_no_tip(rig):
    bench = rig()
    bench.tamper = changing("motors", lambda sample: sample._replace(value=np.degrees(sample.value)))
    bench.run(0.1)
    outcome = bench.run(0.1, "enable")
    assert (outcome.state, bench.codes, outcome.readings["tip_mm"].value) == ("disabled", ["range"], None)


def test_7_and_16_a_pause_freezes_learning_and_enabling_resumes_from_where_the_tool_is(rig):
    bench = rig().start()
    bench.run(0.3, "pause")
    bench.inject("lock_elbow1")
    assert not bench.run(1).readings["changed"]
    bench.phantom.motors = moved = bench.phantom.motors + 0.1
    bench.run(0.1)
    bench.run(0.1, "accept")
    assert np.abs(bench.run(0.02, "enable").commands["servo"] - moved).max() < 0.01


def test_8_a_late_tick_makes_no_larger_step(rig):
    bench = rig().start()
    bench.now += 0.08
    assert bench.run(0.3).state == "enabled"
    bench.run(0.2, "pause")
    assert_smooth(bench)


def test_9_contact_warning_and_stop_come_in_turn(rig):
    bench = rig(adapt=False).start()
    bench.inject("collision")
    bench.run(0.6)
    seen = dict.fromkeys(alarm.code for outcome in bench.outcomes[200:] for alarm in outcome.alarms)
    assert [code for code in seen if code != "astray"] == ["contact", "force-warning", "force"]
    assert_holds(bench, "fault", "force")


@pytest.mark.parametrize(("fault", "state"), [("collision", "fault"), ("tracker_stuck", "paused")])
def test_the_work_goes_on_once_the_cause_of_a_stop_is_taken_back(rig, fault, state):
    bench = rig().start(1.5)
    bench.inject(fault)
    assert (bench.run(1.5).state, bench.phantom.injected) == (state, {fault})
    bench.phantom.take_back(bench.now, fault)
    bench.run(0.5)
    bench.run(0.1, "clear")
    assert bench.run(2, "enable").state == "enabled"
    assert bench.rmse_mm(1.0) < 0.25  # What a load taught the model is forgotten, not slowly unlearned.
    assert (bench.run(2).state, {*bench.codes} - {"changed"}) == ("enabled", set())
    assert bench.rmse_mm(0.5) < 0.3


def test_11_an_unreachable_target_ends_in_a_controlled_stop(rig):
    bench = rig(circle={"centre_mm": [0, 0, 30], "radius_mm": 60}, speed_mm_s=30).start(0.2)
    bench.run(4)
    assert_holds(bench, "paused", "unreachable")
    assert_smooth(bench)


def test_11_a_stop_at_speed_brakes(rig):
    bench = rig(circle=None).start(0.3)
    bench.run(0.01, ("pointer", [0, 0, 0]), ("pointer", [45, 0, 0]))
    bench.run(0.15)
    assert np.abs(np.diff(bench.sent()[-2:], axis=0) / SPEED).max() > 0.3
    bench.run(0.3, "stop")
    assert_smooth(bench)


def test_11_the_tip_stays_in_its_workspace_and_does_not_start_outside_it(rig):
    bench = rig(workspace_mm=[[-20, -20, 0], [3, 20, 50]]).start(0.2)
    bench.run(2)
    assert 2 < max(tip[0] for tip in bench.tips) < 3.5
    assert_holds(bench, "paused", "unreachable")
    outside = rig(workspace_mm=[[5, 5, 0], [20, 20, 50]])
    outside.run(0.1)
    assert (outside.run(0.1, "enable").state, outside.codes) == ("disabled", ["workspace"])


def test_12_a_large_learned_change_warns_and_can_be_forgotten(rig):
    bench = rig().start()
    bench.inject("lock_elbow1")
    assert (bench.run(2).state, bench.codes) == ("enabled", ["changed"])
    bench.run(0.2, "pause")
    assert_smooth(bench)
    learned = bench.run(0.1).readings["tip_mm"].value
    forgotten = bench.run(0.5, "forget").readings["tip_mm"]
    assert np.linalg.norm(learned - bench.tips[-1]) < 1 < np.linalg.norm(forgotten.value - bench.tips[-1])
    assert np.linalg.norm(forgotten.value - bench.tips[-1]) < forgotten.radius95


def test_12_error_that_adaptation_cannot_remove_is_a_fault(rig):
    bench = rig().start()
    write, stalled = bench.phantom.write, bench.phantom.motors

    def weakly(now, commands):
        if commands["servo"] is not None:
            write(now, {"servo": stalled + 0.05 * (commands["servo"] - stalled)})

    bench.phantom.write = weakly
    bench.run(3)
    assert_holds(bench, "fault", "tracking")


def test_12_motors_without_power_are_a_fault(rig):
    bench = rig().start()
    bench.phantom.write = lambda now, commands: None
    bench.run(0.7)
    assert_holds(bench, "fault", "motors")


def test_12_outliers_move_neither_model_nor_tool(rig):
    bench = rig().start()
    bench.inject("tracker_outliers")
    assert (bench.run(6).state, bench.codes) == ("enabled", ["outliers"])
    assert (
        max(outcome.readings["error_mm"] for outcome in bench.outcomes[200:]) < 2
    )  # Never shown off its path.
    assert bench.rmse_mm(6) < 0.15


@pytest.mark.parametrize("adapt", [True, False])
def test_12_a_stuck_tracker_is_told_from_a_changed_tool(rig, adapt):
    bench = rig(adapt=adapt).start()
    bench.inject("tracker_stuck")
    bench.run(1)
    assert_holds(bench, "paused", "tracker")
    assert "stuck" in bench.outcomes[-1].alarms[0].cause
    assert np.linalg.norm(bench.outcomes[-1].readings["tip_mm"].value - bench.tips[-1]) < 0.7  # Rolled back.
    assert np.abs(np.linalg.norm(np.array(bench.tips[200:])[:, :2], axis=1) - 6).max() < 1.5  # No runaway.


@pytest.mark.parametrize("change", [lambda tip: tip + np.array([80, 0, 0]), lambda tip: tip / 1000])
def test_12_and_15_a_tracker_that_leaps_or_changes_its_unit_is_not_learned(rig, change):
    bench = rig().start()
    bench.tamper = changing("tip", lambda sample: sample._replace(value=change(sample.value)))
    bench.run(0.5)
    assert_holds(bench, "paused", "tracker")
    assert np.linalg.norm(bench.outcomes[-1].readings["tip_mm"].value - bench.tips[-1]) < 0.5


def test_12_a_creeping_change_is_learned_only_up_to_the_bound(model):
    adapter, motors = Adapter(model), np.outer(np.sin(np.arange(1500) / 10), [0, 0.4, 0.4, 0, 0, 0])
    states = features_along(model.feature_table, motors, np.ones(len(motors)))
    tips = model.tips(states) + np.outer(np.linspace(0, 2 * model.parameters.max_change_mm, 1500), [1, 0, 0])
    verdicts = [adapter.observe(state, tip).verdict for state, tip in zip(states, tips, strict=True)]
    assert Verdict.CHANGED in verdicts[700:750]
    assert set(verdicts[760:]) == {Verdict.ERRATIC}


def test_12_no_joint_is_learned_to_move_backwards(model):
    learner, motors = Adapter(model).learner, np.outer(np.sin(np.arange(200) / 30), [0, 0.4, 0, 0, 0, 0])
    states, mirrored = (features_along(model.feature_table, each, np.ones(200)) for each in (motors, -motors))
    learner.expect_change()
    tips, least_gain = model.tips(mirrored), 0.0
    for state, tip in zip(states, tips, strict=True):
        learner.step(state, tip, np.inf, np.inf)
        least_gain = min(least_gain, learner.model.corrections[model.terms[:, SOURCE] < 0].min())
    assert -1 <= least_gain < -0.9
    assert diagnose(model, states, tips).change.gain == 0


@pytest.mark.parametrize(("name", "bad"), [("scale", -1), ("adapt", "on"), ("teleoperate", False)])
def test_19_a_refused_action_is_named_and_changes_nothing(rig, name, bad):
    bench = rig(circle=None).start(0.1)
    bench.run(0.1, (name, bad))
    outcome = bench.run(1, ("pointer", None))
    (alarm,) = outcome.alarms
    assert (alarm.code, name in alarm.cause) == ("action", True)
    assert bad is False or str(bad) in alarm.cause
    assert [outcome.readings[each] for each in ("scale", "adapting", "teleoperating")] == [0.25, True, True]


def test_19_the_guides_own_refusal_ends_once_it_is_put_right(rig):
    bench = rig(circle=None).start(0.1)
    assert bench.run(0.1, ("teleoperate", False)).alarms
    assert not bench.run(0.01, ("teleoperate", True)).alarms


def test_22_an_action_takes_effect_while_the_encoders_are_silent(rig):
    bench = rig().start(0.1)
    bench.tamper = changing("motors", lambda sample: None)
    bench.run(0.3)
    assert bench.run(0.1, ("adapt", False)).readings["adapting"] is False
