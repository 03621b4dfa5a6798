"""From the volume to what is accepted."""

from dataclasses import replace

import numpy as np
import pytest
from resection.bench import codes, run, sweep_by_hand
from scipy.spatial import KDTree

from trocar.core.guide import Action
from trocar.phantoms.resection.organ import ON_FIELD
from trocar.procedures.resection.calibration import FIELD
from trocar.procedures.resection.prescription import grown
from trocar.ultrasound.superficial import Findings

X_MM, Y_MM = np.meshgrid(FIELD.x_mm, FIELD.y_mm)


def ask(theatre, name, value=None):
    theatre.wishes.append(Action(name, value))
    return run(theatre, 0.02)[-1]


def test_the_volume_shows_the_lesion_and_the_vessel_where_they_are(reviewing):
    organ, plan = reviewing.phantom.organ, reviewing.guide.workflow.review.prescription
    lesion_mm, vessel_mm = organ.lesion_mm[ON_FIELD], organ.vessel_mm[ON_FIELD]
    assert 2 * np.minimum(plan.lesion_mm, lesion_mm).sum() / (plan.lesion_mm + lesion_mm).sum() > 0.7
    assert np.minimum(plan.wanted_mm, lesion_mm).sum() > 0.99 * lesion_mm.sum()
    assert (plan.limit_mm <= np.maximum(vessel_mm - 0.8, 0)).all()
    assert not plan.limit_mm[organ.duct[ON_FIELD]].any()


def test_a_margin_round_a_half_ball_is_a_larger_half_ball():
    def half_ball(radius_mm):
        return np.sqrt(np.maximum(radius_mm**2 - X_MM**2 - Y_MM**2, 0))

    found_mm = np.maximum(grown(np.where(half_ball(3) > 0, half_ball(3), -np.inf), 1.5), 0)
    assert found_mm[half_ball(4) > 0] == pytest.approx(half_ball(4.5)[half_ball(4) > 0], abs=0.06)
    assert not found_mm[half_ball(4.51) == 0].any()


@pytest.mark.parametrize("seed", range(3))
def test_the_accepted_volume_keeps_its_clearance_from_vessels_and_keep_outs(reviewing, seed):
    rng, plan = np.random.default_rng(seed), reviewing.guide.workflow.review.prescription
    vessel_mm = np.where(np.abs(X_MM - rng.uniform(-3, 3)) < 1, rng.uniform(1, 4), np.inf)
    x_mm, y_mm = rng.uniform(-4, 4, 2)
    plan = replace(plan, lesion_mm=3.0 * (np.hypot(X_MM, Y_MM) < 6), vessel_mm=vessel_mm)
    plan = replace(plan, keep_outs_mm=((x_mm, y_mm, 1.0),))
    spared_mm = np.where(np.hypot(X_MM - x_mm, Y_MM - y_mm) <= 1, 0, vessel_mm)
    spared = np.dstack([X_MM, Y_MM, spared_mm])[np.isfinite(spared_mm)]
    floor = np.dstack([X_MM, Y_MM, plan.limit_mm])[plan.limit_mm > 0]
    assert KDTree(spared).query(floor)[0].min() == pytest.approx(1.2, abs=0.02)
    assert (plan.wanted_mm <= plan.limit_mm).all()
    assert not plan.limit_mm[np.hypot(X_MM - x_mm, Y_MM - y_mm) < 2].any()  # Nor is anything cut under it.


def test_what_the_probe_has_not_seen_is_not_cut(unscanned):
    sweep_by_hand(unscanned, until_mm=1.0)
    unscanned.wishes.append(Action("correct", (0, 0, 5, 2)))
    outcome = run(unscanned, 0.1)[-1]
    assert outcome.readings["limit_mm"].any() and not outcome.readings["limit_mm"][X_MM > 1].any()
    assert "spared" in codes(outcome)


def test_corrections_are_in_force_at_once_and_only_what_was_shown_is_accepted(reviewing):
    before = reviewing.last.outcome.readings
    wider = ask(reviewing, "margin", 2.0).readings
    assert wider["planned_mm3"] > 1.5 * before["planned_mm3"]
    assert ask(reviewing, "correct", (-3, 2, 1, 2.5)).readings["lesion_mm"][56, 36] == 2.5
    assert ask(reviewing, "keep_out", (-3, 2, 1)).readings["limit_mm"][56, 36] == 0
    assert ask(reviewing, "keep_out").readings["limit_mm"][56, 36] > 2.5
    late = ask(reviewing, "accept", int(wider["revision"]))
    assert (late.readings["stage"], codes(late)) == ("review", ["refused"])
    assert ask(reviewing, "accept", int(late.readings["revision"])).readings["stage"] != "review"
    edited = ask(reviewing, "margin", 4.0)
    assert (edited.readings["margin_mm"], codes(edited)) == (2.0, ["refused"])


def test_a_marker_that_slips_before_there_is_a_crater_calls_for_a_new_scan(reviewing):
    ask(reviewing, "accept")
    reviewing.phantom.inject(reviewing.now, "marker_slip")
    outcome = run(reviewing, 0.3)[-1]
    assert (outcome.readings["stage"], outcome.readings["scans"]) == ("bring probe", 2)
    assert codes(outcome)[0] == "organ.moved" and "outdated" in codes(outcome)


def test_an_empty_outline_cannot_be_accepted(reviewing):
    assert codes(ask(reviewing, "correct", (0, 0, 12, 0))) == ["no-lesion"]
    assert ask(reviewing, "accept").readings["stage"] == "review"


def test_the_last_scan_tells_how_much_of_the_outline_is_left(reviewing):
    workflow, organ = reviewing.guide.workflow, reviewing.phantom.organ
    lesion_mm = workflow.review.prescription.lesion_mm
    organ.tissue.depth_mm[:, :104] = 3.0
    workflow.has_cut = True
    sweep_by_hand(reviewing)
    left = lesion_mm[X_MM >= 0].sum() / lesion_mm.sum()
    assert 0.2 < left < 0.8 and workflow.review.shown["remaining"] == pytest.approx(left, abs=0.1)


def test_a_last_scan_that_saw_nothing_claims_nothing_removed(reviewing):
    review = reviewing.guide.workflow.review
    review.take_last_scan(Findings(*np.zeros((3, *X_MM.shape))), np.zeros((36, *X_MM.shape), np.uint8))
    assert review.shown["remaining"] == 1
