"""Each hazard of docs/safety.md that concerns a cannulation, judged by the phantom's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from trocar.core.states import State
from trocar.phantoms.vein.flesh import Place
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.faults.control import raising
from trocar.ultrasound.vascular import Lumen
from trocar.vision.vessels.labels import Label

TOUGH = MODELS[1]._replace(diameter_mm=2.0, tenting_mm=9.0)


def assert_retreats(run):
    """The needle goes no deeper than latency takes it, comes out along its own line, and the probe lifts."""
    start = len(run.truths)
    run.reach("map")
    out = [each.commands["needle_target"] for each in run.outcomes[start:-1]]
    assert np.ptp(np.array(out)[:, :2], axis=0) == pytest.approx([0, 0], abs=0.1)
    depths_mm = [truth["tip_mm"][2] for truth in run.truths[start - 1 :]]
    assert max(depths_mm) < depths_mm[0] + 0.5
    assert np.ptp([each.commands["plunger_target"] for each in run.outcomes[start:-1]]) == 0
    assert (run.truths[-1]["in_skin"], run.phantom.flesh.gap_mm > 5) == (False, True)
    assert run.last.state is not State.ENABLED


def changed(stream, change):
    return lambda sample: sample._replace(value=change(sample.value)) if sample.stream == stream else sample


@pytest.mark.parametrize(("fault", "code"), [("silence", "stale:forces"), ("freeze", "frozen:ultrasound")])
def test_a_failed_sensor_withdraws_the_needle_and_blanks_its_reading(session, fault, code):
    run = session(at="skin")
    run.inject(fault)
    assert code in run.stop().codes
    assert run.last.readings["force_n" if fault == "silence" else "depth_mm"].value is None
    assert_retreats(run)


def test_a_picture_that_is_plain_black_in_the_air_is_no_fault(session):
    run = session(enabled=False)
    run.tamper = changed("ultrasound", lambda image: image * (run.phantom.flesh.gap_mm < 1.5))
    assert run.run(0.3).act("enable").reach("confirm").run(0.3).codes == []


def test_without_a_pose_the_needle_is_let_go_and_nothing_moves_until_the_operator_asks(session):
    run = session(at="skin")
    run.tamper = changed("pose", lambda pose: pose * np.nan)
    assert {"stale:pose", "freed", "held"} <= set(run.stop().codes)
    assert run.run(0.04).phantom.freed_in_skin
    assert run.run(0.3).last.commands["needle_target"] is None
    run.tamper = lambda sample: sample
    assert run.run(0.1).act("clear").act("enable").last.commands["needle_target"] is None
    run.phantom.robot.joints[2] = -8  # Drawn back and lifted by hand.
    run.phantom.robot.probe_to_base[2, 3] -= 10
    assert run.run(0.1).act("clear").run(0.1).last.readings["step"] == "map"


def test_a_flashback_sensor_that_is_stuck_on_keeps_the_needle_out(session):
    run = session(at="land")
    run.tamper = changed("flashback", np.ones_like)
    assert (run.stop().codes, run.truths[-1]["sticks"]) == (["wet"], 0)


def test_poses_that_come_later_than_pictures_stop_it(session):
    run, queue = session(at="confirm"), []

    def delayed(sample):
        if sample.stream != "pose":
            return sample
        queue.append(sample)
        return queue.pop(0) if len(queue) > 5 else None

    run.tamper = delayed
    assert "unwatched" in run.until(lambda each: each.state is not State.ENABLED, 1).codes


def test_a_dead_pump_does_not_pass_for_an_infusion(session):
    run = session(at="infuse")
    run.tamper = changed("line", np.zeros_like)
    assert run.until(lambda each: each.state is not State.ENABLED, 1).codes[0] == "no-flow"


def test_a_picture_of_another_size_than_calibrated_is_a_fault(session):
    run = session(at="confirm")
    run.tamper = changed("ultrasound", lambda image: image[:120])
    assert run.stop().last.state is State.FAULT
    assert "160x120 pixels, and was calibrated at 160x160" in run.last.alarms[0].cause


def test_a_change_of_the_scanners_depth_is_a_fault_where_the_link_states_the_scale(session):
    run = session(at="confirm")
    run.tamper = lambda sample: sample._replace(spacing_mm=(18.5 / 160,) * 2)
    assert run.run(0.2).codes == []
    run.tamper = lambda sample: sample._replace(spacing_mm=(20 / 160,) * 2)
    assert run.run(0.2).last.state is State.FAULT
    assert "pixels of 0.125 by 0.125 mm" in run.last.alarms[0].cause


def test_a_wall_that_never_gives_is_pushed_no_deeper_than_the_cap_and_not_tried_again(session):
    run = session(TOUGH, max_attempts=1, at="insert")
    vein = min(run.phantom.flesh.sections(9), key=lambda section: abs(section.across_mm))
    assert run.stop().codes[0] == "no-puncture"
    assert max(truth["tip_mm"][2] for truth in run.truths) < vein.down_mm - vein.height_mm / 2 + 2.6
    assert_retreats(run)
    assert (run.run(1).truths[-1]["sticks"], run.last.state) == (1, State.PAUSED)

    run.act("again").act("enable")
    assert (run.last.state, "attempts" in run.codes) == (State.PAUSED, True)


def test_a_lost_operator_ends_a_draw(session):
    run = session(at="draw")
    run.attentive = False
    assert ("lease" in run.stop().codes, run.truths[-1]["infused_ul"]) == (True, 0)
    assert_retreats(run)


def test_a_high_force_brings_a_warning_and_bone_a_fault(session):
    run = session(MODELS[3], at="skin")
    for extra_n in (0.5, 1.0, 1.3, 1.55, 1.7, 1.85, 1.95):  # A step would be taken for bone.
        run.tamper = changed("forces", lambda forces, extra_n=extra_n: forces + np.array([extra_n, 0]))
        run.run(0.02)
    assert (run.run(0.04).codes, run.last.state) == (["near-force"], State.ENABLED)
    run.tamper = lambda sample: sample
    run.inject("bone")
    assert (run.stop().codes[0], run.last.state) == ("force", State.FAULT)
    assert_retreats(run)


def test_a_probe_that_is_pressed_too_hard_is_a_fault(session):
    run = session(at="land")
    run.tamper = changed("forces", lambda forces: forces + np.array([0, 2.5]))
    assert (run.run(0.04).codes[0], run.last.state) == ("force", State.FAULT)


def test_a_biased_sensor_keeps_it_from_starting(session):
    run = session(enabled=False)
    run.inject("bias")
    assert (run.run(0.1).act("enable").codes, run.last.state) == (["sensor-bias"], State.DISABLED)


def test_a_probe_that_reads_a_pull_lifts_and_does_not_press_to_make_it_up(session):
    run = session(at="confirm").run(0.5)
    run.tamper = changed("forces", lambda forces: forces - np.array([0, 0.3]))
    assert run.until(lambda each: each.state is not State.ENABLED, 0.1).codes[0] == "sensor-bias"
    assert run.run(0.2).phantom.flesh.pressure_kpa < 1


def test_a_jump_of_the_zero_hidden_by_the_squeeze_brings_no_needle_to_a_flattened_vein(session):
    run = session(at="confirm")
    run.until(lambda _: run.phantom.flesh.pressure_kpa > 5.5, 5)
    run.tamper = changed("forces", lambda forces: forces - np.array([0, 0.55]))
    run.until(lambda each: each.readings["step"] != "confirm")
    assert run.last.readings["step"] == "lift"


def test_a_probe_that_feels_no_skin_goes_no_deeper_than_its_bound(session):
    run = session(enabled=False)
    run.tamper = changed("forces", lambda forces: forces * (1, 1e-3))
    assert run.run(1).act("enable").until(
        lambda each: each.state is not State.ENABLED or run.phantom.flesh.gap_mm < -14
    ).codes == ["no-contact"]


@pytest.mark.parametrize("step", ["place", "confirm", "draw"])
def test_a_twitch_stops_the_robot_within_two_frames_and_it_waits_for_stillness(session, step):
    run = session(at=step).run(0.1 if step == "place" else 0.7)
    run.inject("jerk" if step == "place" else "twitch")
    began_s = run.last.time_s
    assert "motion" in run.stop().codes
    assert run.last.time_s - began_s < 2 * 0.06 + 0.06 + 1e-6  # Two frames, and the second one's latency.
    assert run.run(0.1).phantom.freed_in_skin == (step == "draw")
    assert run.reach("map").act("clear").act("enable").last.state is not State.ENABLED
    assert run.run(1).act("again").act("enable").last.state is State.ENABLED


def test_enabling_waits_until_the_arm_has_been_still_for_a_second(session):
    run = session(enabled=False)
    run.inject("twitch")
    run.until(lambda _: "motion" in run.codes, 1).run(0.8)
    assert (run.act("clear").act("enable").last.state is State.ENABLED, run.codes) == (False, ["motion"])
    assert run.run(1).act("clear").act("enable").last.state is State.ENABLED


def test_a_covered_camera_stops_it_and_says_that_there_is_no_map(session):
    run = session(at="confirm")
    run.tamper = changed(
        "left", lambda image: np.random.default_rng(image[0]).integers(0, 3, image.shape, np.uint8)
    )
    assert "motion" in run.stop().codes
    run = session(enabled=False)
    run.tamper = lambda sample: None if sample.stream == "right" else sample
    run.run(0.1).act("next").until(lambda _: "no-map" in run.codes, 5)


def test_frozen_encoders_make_it_hold_and_it_retracts_only_once_they_work(session):
    run = session(at="skin")
    run.inject("encoders")
    assert (run.stop().codes[0], run.last.commands["needle_target"]) == ("tracking", None)
    assert ("refused" in run.act("retract").codes, run.last.readings["step"]) == (True, "held")
    run.run(3).act("retract").reach("map").run(1.2).act("clear").act("again").act("enable")
    assert run.reach("place").phantom.needles == 2


def test_an_arm_that_drifts_out_of_reach_is_not_chased(session):
    run = session(mode="track", at="follow")
    run.phantom.motion._jerks.append((run.last.time_s, 5.0, np.array([0, 0, 60.0])))
    assert run.until(lambda each: each.state is not State.ENABLED, 6).codes[0] == "out-of-reach"
    assert run.phantom.robot.probe_to_base[2, 3] < -20 + 60.1


def test_a_limb_with_only_arteries_is_declined(session):
    run = session(enabled=False)
    vessels = run.phantom.flesh.anatomy.vessels
    vessels[:] = [
        replace(each, kind=Label.ARTERY, speed_mm_s=300, closing_kpa=25, pulse=0.05) for each in vessels
    ]
    run.run(0.3).act("site", run.last.readings["site_px"][0].tolist())
    assert run.act("enable").stop().codes == ["declined"]
    assert (run.truths[-1]["sticks"], run.last.readings["attempts"]) == (0, 0)


def test_a_vein_that_vanishes_is_not_pursued(session):
    run = session(MODELS[3], at="skin")
    noise = np.random.default_rng(0)
    run.tamper = changed("ultrasound", lambda image: noise.integers(100, 103, image.shape, np.uint8))
    run.guide.workflow.target.vessel.seen_s -= 0.3
    assert run.stop().codes[0] == "lost-vein"
    assert not any(wall.load for wall in run.phantom.flesh.walls)
    assert_retreats(run)


def test_an_artery_that_comes_into_the_way_of_a_dented_wall_stops_the_needle(session):
    run = session(TOUGH, max_attempts=1, at="insert")
    target = run.until(lambda _: run.guide.workflow.target.is_dented).guide.workflow.target
    top_mm = target.vessel.top_mm + 1.6
    artery = Lumen(99, Label.ARTERY, "", 0.0, top_mm + 1, 2.0, 2.0, (2, 2, 0), False)
    target.see([artery], run.last.time_s, run.guide.workflow.pilot.offset_mm[0])
    run.stop()
    assert max(truth["tip_mm"][2] for truth in run.truths) < top_mm - 0.5


@pytest.mark.parametrize("step", ["insert", "check"])
def test_a_needle_that_cannot_get_where_it_is_going_is_not_left_in(session, step):
    run = session(at="skin").reach(step)
    insertion, drives = run.guide.workflow.insertion, run.guide.drives
    about_mm = 0.7 * insertion.path.wall_mm  # The goal wavers here, always away from the tip.
    insertion._deepest_mm = lambda: about_mm + (0.2 if drives.tip_depth_mm < about_mm else -0.2)
    assert run.until(lambda each: each.state is not State.ENABLED, 4.5).codes[0] == "lost-vein"


@pytest.mark.parametrize("step", ["insert", "check"])
def test_a_needle_that_clearance_drives_out_of_the_skin_does_not_stick_again(session, step):
    run = session(at="skin")
    run.until(lambda _: run.guide.workflow.target.is_dented).reach(step)
    insertion = run.guide.workflow.insertion
    insertion._deepest_mm = lambda: -0.5
    run.phantom.flesh.walls[:] = [replace(wall, place=Place.BESIDE) for wall in run.phantom.flesh.walls]
    run.until(lambda _: not run.phantom.flesh.in_skin, 3)
    del insertion._deepest_mm
    assert run.run(2).truths[-1]["sticks"] == 1
    assert "lost-vein" in run.codes


def test_a_rolling_vein_is_not_dragged_after(session):
    run = session(MODELS[12], at="skin")
    run.inject("roll")
    run.phantom.flesh.walls[:] = [replace(wall, skew=0.9) for wall in run.phantom.flesh.walls]
    assert run.stop().truths[-1]["worst_drag_mm"] < 1.8
    assert run.truths[-1]["drawn_ul"] == 0


def test_a_tip_that_has_slid_past_is_drawn_back_under_the_skin_and_enters(session):
    run = session(at="skin")
    flesh = run.phantom.flesh
    run.until(lambda _: any(wall.load for wall in flesh.walls))
    next(wall for wall in flesh.walls if wall.load).place = Place.BESIDE
    truth = run.until(lambda each: each.readings["step"] in ("draw", "withdraw"), 6).truths[-1]
    assert (truth["in_vein"], truth["sticks"], run.guide.workflow.insertion.was_redirected) == (True, 1, True)


def test_arterial_pressure_in_the_line_is_a_fault_before_any_infusion(session):
    run = session(at="skin")
    run.tamper = changed("line", lambda line: line + np.array([0, 10 * (run.phantom.flesh.opening > 0)]))
    assert (run.until(lambda each: each.state is not State.ENABLED, 6).codes[0], run.last.state) == (
        "arterial",
        State.FAULT,
    )
    assert_retreats(run)


@pytest.mark.parametrize(
    ("step", "codes"), [("insert", ("no-flashback", "no-puncture")), ("draw", ("no-flow",))]
)
def test_a_blocked_needle_fails_the_attempt(session, step, codes):
    run = session(at=step)
    run.inject("clot")
    assert run.until(lambda each: each.state is not State.ENABLED, 6).codes[0] in codes
    assert run.truths[-1]["infused_ul"] == 0


def test_an_infusion_that_leaves_the_vein_is_cut_short(session):
    run = session(at="infuse")
    run.inject("collapse")
    assert run.until(lambda each: each.state is not State.ENABLED, 3).codes[0] == "infiltration"
    assert run.run(0.2).truths[-1]["leaked_ul"] < 25


def test_enabling_waits_until_the_retreat_is_over(session):
    run = session(at="skin").act("pause")
    assert (run.act("enable").last.state, "retreating" in run.codes) == (State.PAUSED, True)
    assert_retreats(run)


@pytest.mark.parametrize("setting", ["persistence", "power"])
def test_an_artery_whose_colour_is_steady_is_not_entered(session, setting):
    run = session(MODELS[2], seed=2, enabled=False)
    vessels = run.phantom.flesh.anatomy.vessels
    vessels[:] = [replace(vessels[-1], diameter_mm=each.diameter_mm) for each in vessels]
    run.inject(setting)
    run.act("enable").until(lambda each: "squeezed" in each.readings["doubt"] or run.codes, 9)
    run.until(lambda _: run.guide.workflow.confirmation.squeeze.has_failed, 5).run(0.6)
    candidate = run.guide.workflow.target.vessel  # Speckle can be outlined for a frame or two.
    assert (run.last.readings["step"], bool(candidate and candidate.is_solid)) == ("confirm", False)


def test_after_an_interruption_needle_and_plunger_do_not_catch_up_with_old_commands(session):
    run = session(at="infuse").run(0.2)
    with raising(run.guide, "step"):
        run.run(0.3)
    before = run.phantom.pump.plunger_ul
    assert run.run(0.3).phantom.pump.plunger_ul == before

    run = session(at="skin")
    with raising(run.guide, "step"):
        run.run(0.3)
    start = len(run.truths) - 1
    depths_mm = [truth["tip_mm"][2] for truth in run.run(0.3).truths[start:]]
    assert max(depths_mm) < depths_mm[0] + 0.005


def test_a_touch_on_the_way_to_the_site_stops_the_probe_long_before_the_stop_force(session):
    run = session(at="place")
    run.tamper = changed("forces", lambda forces: forces + np.array([0, 0.3]))
    assert run.stop().codes[0] == "touched"
