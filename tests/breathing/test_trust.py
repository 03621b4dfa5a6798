"""A calibration counts only for as long as the fixes of this run bear it out."""

import numpy as np
import pytest
from breathing.live import assert_safe, between, is_open, run

from trocar.core.states import State
from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.procedures import build_guide
from trocar.procedures.breathing import Signal, fit, track
from trocar.runtime.loop import simulate


def run_with_fixes(seconds, change, fix_interval_s=1.0, shift_mm=(0, 0, 0)):
    """`change` gives the samples that take each fix's place."""
    phantom, calibration, settings, _ = rehearsal(
        1, fix_interval_s=fix_interval_s, tracked_s=0, with_tools=False
    )
    phantom.shift(np.array(shift_mm))
    read = phantom.read
    phantom.read = lambda now: [
        new for old in read(now) for new in (change(old) if old.stream == "fix" else [old])
    ]
    ticks = simulate(build_guide(calibration, settings), phantom, seconds)
    return [(tick.outcome, phantom.truth()["target_mm"]) for tick in ticks]


def codes(outcome):
    return [alarm.code for alarm in outcome.alarms]


def test_no_bound_is_claimed_and_nothing_is_sent_before_the_first_fix():
    ticks = run_with_fixes(22, lambda fix: [fix] * (fix.time_s > 15), fix_interval_s=16)
    for outcome in between(ticks, 1, 16):
        assert (is_open(outcome), outcome.commands["target"]) == (False, None)
        assert "take a fix" in outcome.readings["target_mm"].reason
        assert outcome.readings["target_mm"].radius95 is outcome.readings["excursion_mm"].low95 is None
        assert outcome.readings["depth_mm"].value is outcome.readings["aim_mm"] is None
    assert any(map(is_open, between(ticks, 16, 22)))


@pytest.mark.parametrize(("shift_mm", "alarms"), [(3, []), (8, ["misfit"]), (40, ["misfit"])])
def test_a_patient_who_lies_further_over_is_found_by_fixes_before_the_gate_opens(shift_mm, alarms):
    ticks = run_with_fixes(30, lambda fix: [fix], shift_mm=(0, shift_mm, 0))
    assert codes(between(ticks, 2.5, 30)[0]) == alarms
    assert any(map(is_open, between(ticks, 20, 30)))
    assert_safe(ticks)
    for outcome, true_mm in ticks:
        if (target := outcome.readings["target_mm"]).radius95 is not None:
            assert np.linalg.norm(target.value - true_mm) < 2.5


def test_a_shift_during_a_run_pauses_at_the_next_fix_until_fixes_agree():
    ticks = run(30, "shift", at_s=11.5, fix_interval_s=1.0)
    for outcome in between(ticks, 12.1, 18):
        assert (outcome.state, codes(outcome)[0]) == (State.PAUSED, "moved")
        assert outcome.readings["target_mm"].value is None
    last, true_mm = ticks[-1]
    assert last.state is State.PAUSED
    assert np.linalg.norm(last.readings["target_mm"].value - true_mm) < 1.5


def test_the_gate_closes_when_the_last_fix_is_old_and_opens_with_the_next():
    ticks = run(48, fix_interval_s=40)
    assert any(map(is_open, between(ticks, 24, 30)))
    assert all("take a fix" in each.readings["gate_reason"] for each in between(ticks, 30.1, 40))
    assert any(map(is_open, between(ticks, 40, 48)))


def test_fixes_in_a_wrong_frame_are_never_believed_however_well_they_agree():
    def mirrored(fix):
        return [fix._replace(value=fix.value * (1, -1, 1)) if 8 < fix.time_s < 25 else fix]

    ticks = run_with_fixes(45, mirrored)
    for outcome in between(ticks, 9.1, 25):
        assert (codes(outcome)[0], outcome.readings["target_mm"].value) == ("far-fix", None)
    last, true_mm = ticks[-1]
    assert np.linalg.norm(last.readings["target_mm"].value - true_mm) < 1.5


@pytest.mark.parametrize("model", ["adaptive", "linear"])
def test_the_radius_takes_in_a_fix_that_the_model_has_not_believed(bellows, model):
    columns, true_mm = bellows
    time_s, surrogate = columns["time_s"], Signal(columns["time_s"], columns["belt"])
    calibration = fit(surrogate.before(60), Signal(time_s, true_mm).before(60), model=model)
    true_mm = true_mm + np.outer(time_s > 75, [8, 0, 0])
    estimate = track(surrogate, Signal(time_s[::100], true_mm[::100]), calibration=calibration)
    errors_mm = np.linalg.norm(estimate.position_mm - true_mm, axis=1)
    assert errors_mm[801:900].min() > 5
    assert np.mean(errors_mm[801:] <= estimate.radius95_mm[801:]) > 0.95
