"""The beam, and all that must stop it."""

from dataclasses import replace

import numpy as np
import pytest
from resection.bench import codes, run

from trocar.core.guide import Action
from trocar.phantoms.resection import imaging
from trocar.phantoms.resection.organ import ON_FIELD
from trocar.procedures.resection.stages import Stage


def last_fired_s(theatre, seconds):
    """After how long the true beam was last on, up to any stop."""
    start_s, fired_s = theatre.now, [0.0]

    def note(outcome):
        fired_s.append(theatre.phantom.tool.is_firing * (theatre.now - start_s))

    outcomes = run(theatre, seconds, note)
    return max(fired_s), outcomes


def test_the_gauge_has_the_crater_in_the_frame_of_the_breathing_tissue(firing):
    shifts_mm = []
    run(firing, 1.0, lambda outcome: shifts_mm.append(firing.phantom.shift_mm))
    true_mm = firing.phantom.organ.tissue.depth_mm[ON_FIELD]
    gauge_mm = firing.guide.workflow.cutting.excavation.crater.depth_mm
    centres = [np.tensordot(np.indices(each.shape), each) / each.sum() / 4 for each in (true_mm, gauge_mm)]
    assert np.abs(shifts_mm).max() > 2 > 0.8 > np.linalg.norm(np.subtract(*centres))
    assert 0.5 < gauge_mm.sum() / true_mm.sum() < 2


def test_the_beam_goes_off_with_the_footswitch_and_the_route_waits(firing):
    firing.surgeon = lambda now: ()
    firing.phantom.operate(firing.now, "footswitch", False)
    _, outcomes = last_fired_s(firing, 0.4)
    assert not any(each.commands["permit"][0] for each in outcomes[15:])
    assert np.linalg.norm(outcomes[-1].readings["spot_mm"] - outcomes[75].readings["spot_mm"]) < 0.8


@pytest.mark.parametrize(
    ("fault", "within_s", "code"),
    [
        ("cough", 0.45, "organ."),
        ("tracker_lost", 0.11, "stale:fibre"),
        ("tracker_shift", 0.09, ""),
        ("marker_slip", 0.11, "organ.moved"),
    ],
)
def test_a_mishap_withdraws_permission(firing, fault, within_s, code):
    firing.phantom.inject(firing.now, fault)
    fired_s, _ = last_fired_s(firing, within_s + 0.3)
    assert fired_s <= within_s and (not code or firing.stops[0].startswith(code))


def test_the_beam_needs_the_tool_on_its_path_and_the_bound_inside_the_accepted_volume(firing):
    cutting, plan = firing.guide.workflow.cutting, firing.guide.workflow.review.prescription
    cutter, now = cutting.cutter, firing.now
    assert "disagree" in cutting.objection(now, plan, {"tool.in_doubt": True})
    for objection, aside_mm, late_s, limit_mm in (
        ("", 0.0, 0.0, 9.0),
        ("upper bound", 0.0, 0.0, 0.1),
        ("off its path", 1.5, 0.0, 9.0),
        ("not tracked", 0.0, 0.1, 9.0),
    ):
        cutter.track(cutter.fibre._replace(tip_mm=cutter.fibre.tip_mm + np.array([0, aside_mm, 0])), None)
        found = cutter.objection(
            now + late_s, cutting.excavation.crater, np.full(plan.limit_mm.shape, limit_mm)
        )
        assert objection in found and bool(found) == bool(objection)


def test_after_a_stop_a_held_footswitch_fires_nothing_and_a_new_press_carries_on(firing):
    depth_mm, surgeon = firing.phantom.organ.tissue.depth_mm, firing.surgeon
    firing.surgeon, firing.wishes = lambda now: (), [Action("pause")]
    firing.lifts_foot = False
    held = run(firing, 3, lambda outcome: firing.stops and outcome.readings["layer"] == 2)
    before_mm = depth_mm.copy()
    assert codes(run(firing, 1)[-1]) == ["pedal-held"] and (depth_mm == before_mm).all()
    assert held[-1].readings["removed"] > 0.01, "the dose so far is kept"
    firing.phantom.operate(firing.now, "footswitch", False)
    run(firing, 0.05)
    firing.surgeon = surgeon
    run(firing, 1, lambda outcome: (depth_mm > before_mm).any())
    assert (depth_mm > before_mm).any()


def test_a_locked_elbow_pauses_once_and_names_the_tool(firing):
    firing.phantom.inject(firing.now, "lock_elbow1")
    run(firing, 4, lambda outcome: firing.stops)
    assert firing.stops[0] in ("tool-changed", "tool.tracker")


def test_neither_instrument_works_with_the_other_in_its_way(firing, unscanned):
    firing.phantom.arm.away = 0.05
    run(unscanned, 0.6)
    unscanned.phantom.tool.away = 0.2
    for theatre, code in ((firing, "probe-in-the-way"), (unscanned, "tool-in-the-way")):
        run(theatre, 0.1)
        assert theatre.stops == [code]


def test_a_tip_about_to_touch_pauses(firing):
    relief = firing.guide.workflow.cutting.excavation.crater.relief
    firing.guide.workflow.cutting.excavation.crater.relief = replace(relief, height_mm=relief.height_mm + 9)
    run(firing, 0.05)
    assert firing.stops == ["too-near"]


def test_a_measurement_corrects_the_gauge_whatever_the_cameras_registration(firing):
    organ, workflow = firing.phantom.organ, firing.guide.workflow
    excavation, plan = workflow.cutting.excavation, workflow.review.prescription
    expected_mm = excavation.crater.depth_mm
    x_mm, y_mm = np.meshgrid(organ.tissue.x_mm[8:-8:2], organ.tissue.y_mm[8:-8:2])

    def seen(slide_mm):
        places_mm = np.column_stack([x_mm.ravel() + slide_mm, y_mm.ravel()])
        relief = excavation.crater.relief
        return np.column_stack(
            [places_mm, relief.at(relief.height_mm, places_mm) - 1.5 * expected_mm.ravel()]
        )

    assert not excavation.measure(seen(0.0)[:500], plan), "most of the site is hidden"
    assert not excavation.measure(seen(3.0), plan) and excavation.is_displaced
    assert excavation.measure(seen(0.5), plan)
    assert np.abs(excavation.crater.depth_mm - 1.5 * expected_mm).max() < 0.3 * expected_mm.max()


@pytest.mark.parametrize("hindrance", ["smoke", "repeated frame"])
def test_no_layer_is_cut_unless_the_crater_was_seen(firing, monkeypatch, hindrance):
    eyes = [firing.supervisor.streams[eye].latest.value for eye in ("left", "right")]
    if hindrance == "smoke":
        firing.phantom.inject(firing.now, "smoke")
        monkeypatch.setattr("trocar.procedures.resection.cutting._PATIENCE_S", 0.2)
        firing.guide.workflow.cutting.stage = Stage.MEASURE
    else:
        monkeypatch.setattr(imaging, "photographs", lambda *_: eyes)
        firing.guide.workflow.cutting.start(firing.now)
    outcomes = run(firing, 2, lambda outcome: firing.stops)
    assert firing.stops[0] in ("unseen", "frozen:left") and outcomes[-1].readings["layer"] == 1


def test_the_operator_may_finish_early_and_is_told_what_is_left(firing):
    firing.wishes.append(Action("finish"))
    firing.finish()
    outcome = run(firing, 0.1)[-1]
    assert (outcome.readings["stage"], outcome.commands["permit"][0]) == ("done", 0)
