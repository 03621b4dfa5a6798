"""The needle enters the site that was accepted, once, and a patient gets one dose. The phantom judges."""

import numpy as np
import pytest

from trocar.core import frames
from trocar.core.states import State
from trocar.phantoms.vein.tissues import MODELS


def ring(run):
    """The ring's centre on the phantom's own skin, in the arm's frame."""
    optics = run.phantom.optics
    camera_to_arm = run.phantom.probe_to_arm @ optics.camera_to_probe
    ray = np.r_[(run.last.readings["site_px"][0] - 127.5) / optics.cameras.focal_px, 1]
    points_mm = frames.apply(camera_to_arm, np.arange(130, 190, 0.25)[:, None] * ray)
    return next(each for each in points_mm if run.phantom.flesh.anatomy.height_mm(each) < 0)


def assert_enters_at(run, site_mm):
    hole_mm = frames.apply(run.enter_skin().phantom.probe_to_arm, run.truths[-1]["tip_mm"])
    assert (np.abs(hole_mm - site_mm) < (7, 3, 3)).all()


def other_vein(run):
    automatic, veins = run.last.readings["site_px"][0], run.last.readings["veins_px"]
    is_other = (np.abs(veins[:, 0] - automatic[0]) > 25) & (np.abs(veins[:, 1] - 140) < 25)
    return veins[is_other][run.last.readings["vein_suitability"][is_other].argmax()].tolist()


def test_a_click_snaps_to_its_vein_and_one_that_means_nothing_is_refused(session):
    run = session(enabled=False)
    automatic, wanted = run.last.readings["site_px"][0], other_vein(run)
    chosen = run.act("site", [wanted[0] + 6.0, wanted[1]]).run(0.1).last.readings["site_px"][0]
    assert (np.linalg.norm(chosen - wanted) < 6, run.codes) == (True, [])
    between = ((automatic + chosen) / 2).tolist()
    for astray in ([2, 2], [128, 230], between):
        assert run.act("site", wanted).codes == []
        assert run.act("site", astray).codes == ["refused"]
        assert np.linalg.norm(run.last.readings["site_px"][0] - chosen) < 8
    run.act("site", wanted)
    for nonsense in ("x", [1], [True, None], [10**400, 1], [np.nan, 1]):
        assert run.act("site", nonsense).codes == ["action"]
        assert repr(nonsense)[:9] in run.last.alarms[0].cause
        assert np.linalg.norm(run.last.readings["site_px"][0] - chosen) < 8
    assert abs(run.act("site", None).last.readings["site_px"][0, 0] - chosen[0]) > 15


def test_actions_at_the_wrong_time_are_refused(session):
    run = session(enabled=False)
    assert "Another needle was not taken" in run.act("again").last.alarms[0].cause
    assert "Next patient was not taken" in run.act("enable").reach("land").act("next").last.alarms[0].cause
    assert run.act("site", [100, 100]).last.state is State.PAUSED


def test_no_enable_is_taken_before_a_ring_has_been_shown(session):
    run = session(enabled=False).act("next")
    run.until(lambda outcome: "site_px" in outcome.readings)
    assert (run.act("enable").last.state, run.codes) == (State.DISABLED, ["no-site"])


def test_a_clicked_site_survives_a_pause_and_two_enables(session):
    run = session(enabled=False)
    site_mm = ring(run.act("site", other_vein(run)))
    run.act("enable").reach("confirm").pause().act("enable").run(0.5).act("enable")
    assert_enters_at(run, site_mm)


def test_a_clicked_site_that_is_lost_is_not_replaced(session):
    run = session(enabled=False)
    run.act("site", other_vein(run)).inject("jerk")
    assert (run.run(1.5).act("enable").codes, run.last.state) == (["site-gone"], State.DISABLED)
    assert run.act("site", None).run(0.3).act("enable").last.state is State.ENABLED


def test_after_next_patient_the_needle_enters_the_ring(session):
    run = session(at="skin").pause().act("next").run(0.6)
    site_mm = ring(run)
    assert_enters_at(run.act("enable"), site_mm)


def test_a_vein_outside_the_ring_is_offered_and_not_entered(session):
    run = session(MODELS[0])
    run.phantom.flesh.anatomy._points_mm[:, 1] += 5.5  # The veins are not where the cameras see them.
    first_mm = ring(run)
    assert (run.stop().codes, run.truths[-1]["sticks"]) == (["other-site"], 0)
    second_mm = ring(run.run(0.3))
    assert second_mm[1] - first_mm[1] == pytest.approx(5.5, abs=1.5)
    assert_enters_at(run.act("enable"), second_mm)


@pytest.mark.parametrize("pump_times_out", [False, True])
def test_a_pause_in_the_infusion_brings_no_second_stick_unasked_and_then_only_the_rest(
    session, pump_times_out
):
    run = session(at="infuse", **({"pump_times_out": True} if pump_times_out else {})).run(0.8).pause()
    phantom = run.phantom

    def tally():
        shown = run.last.readings["drawn_ul"], run.last.readings["infused_ul"]
        assert shown == pytest.approx((phantom.all_drawn_ul, phantom.all_infused_ul), abs=5)
        return shown

    drawn_ul, infused_ul = tally()
    assert 100 < infused_ul < 200
    assert (run.act("enable").last.state, run.codes) == (State.PAUSED, ["stuck"])
    if pump_times_out:
        return
    run.act("again").act("enable").until(lambda each: each.readings["step"] == "lift" or run.codes, 15)
    while run.last.readings["attempts"] < 2 and run.stop().codes == ["other-site"]:
        run.run(0.3).act("enable").reach("lift")
    assert (run.truths[-1]["sticks"], run.last.readings["attempts"]) == (2, 2)
    assert tally() == (pytest.approx(drawn_ul + 20, abs=20), pytest.approx(250, abs=2))
    assert run.act("again").codes == ["refused"]


@pytest.mark.parametrize("step", ["draw", "infuse"])
def test_the_last_command_pumps_no_more_however_long_the_driver_repeats_it(session, step):
    run = session(at=step).run(0.3)
    phantom, before_ul = run.phantom, run.phantom.pump.plunger_ul
    phantom.views = ()
    phantom.read(run.last.time_s + 5)
    assert 0 < abs(phantom.pump.plunger_ul - before_ul) < 15


def test_a_pump_that_gives_no_position_must_be_known_to_time_out(session):
    for times_out, codes in ((False, ["no-plunger", "stale:plunger"]), (True, ["stale:plunger"])):
        run = session(enabled=False, pump_times_out=times_out)
        run.tamper = lambda sample: None if sample.stream == "plunger" else sample
        assert (run.run(0.3).act("enable").codes, run.last.state is State.ENABLED) == (codes, times_out)


def test_a_plunger_that_does_not_follow_is_a_fault(session):
    run = session(at="draw")
    run.tamper = lambda sample: (
        sample._replace(value=np.full(1, 3000.0)) if sample.stream == "plunger" else sample
    )
    assert run.until(lambda each: each.state is State.FAULT, 0.6).codes[0] == "plunger"
