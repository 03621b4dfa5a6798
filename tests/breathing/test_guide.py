import numpy as np
import pytest
from breathing.live import assert_safe, between, is_open, run

from trocar.core.guide import Action
from trocar.core.states import State
from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.procedures import build_guide
from trocar.runtime.loop import simulate


@pytest.mark.parametrize("seed", range(3))
def test_quiet_breathing_opens_the_gate_once_a_breath_with_no_alarm(seed):
    ticks = run(60, seed=seed)
    settled = between(ticks, 12, 60)
    assert not any(outcome.alarms for outcome in settled)
    gate = np.array([is_open(outcome) for outcome in settled])
    assert 0.3 < gate.mean() < 0.7
    assert 9 <= np.sum(np.diff(gate.astype(int)) > 0) <= 12
    assert all(0.25 < outcome.readings["phase"] < 0.75 for outcome in settled if is_open(outcome))
    assert settled[-1].readings["breaths_per_min"] == pytest.approx(13.1, abs=1.5)
    estimates = [(outcome.readings["target_mm"], true_mm) for outcome, true_mm in ticks[100:]]
    assert (
        np.mean([np.linalg.norm(each.value - true_mm) <= each.radius95 for each, true_mm in estimates]) > 0.95
    )
    assert_safe(ticks)


@pytest.mark.parametrize("at_s", [12.0, 13.1, 14.2, 15.3])
@pytest.mark.parametrize(
    ("fault", "code", "within_s"),
    [("cough", "jolt", 0.5), ("slip", "jolt", 0.3), ("silence", "stale:surrogate", 0.2)],
)
def test_sudden_trouble_withdraws_the_target_in_every_phase_and_stays_paused(fault, code, within_s, at_s):
    ticks = run(at_s + 8, fault, at_s)
    first = between(ticks, at_s + within_s, 99)[0]
    assert code in [alarm.code for alarm in first.alarms]
    assert first.readings["target_mm"].value is None
    assert first.readings["gate_reason"]
    for outcome in between(ticks, at_s + within_s, 99):
        assert (outcome.state, outcome.commands["target"], is_open(outcome)) == (State.PAUSED, None, False)
    assert_safe(ticks)


@pytest.mark.parametrize(
    ("fault", "code", "reason"),
    [
        ("apnoea", "apnoea", "stopped"),
        ("deep", "beyond", "beyond"),
        ("freeze", "frozen:surrogate", "not arriving"),
    ],
)
def test_breathing_that_leaves_the_pattern_closes_the_gate_and_says_why(fault, code, reason):
    ticks = run(40, fault)
    alarmed = [outcome for outcome, _ in ticks if code in [alarm.code for alarm in outcome.alarms]]
    assert reason in alarmed[0].readings["gate_reason"]
    assert not any(map(is_open, alarmed))
    assert_safe(ticks)


def test_a_breath_beyond_the_calibration_widens_the_radius():
    ticks = run(22, "deep", fix_interval_s=99)
    radii_mm = [
        [o.readings["target_mm"].radius95 or 0 for o in between(ticks, *span)] for span in ((5, 12), (14, 22))
    ]
    assert max(radii_mm[1]) > 2 * max(radii_mm[0])


def test_after_a_cough_the_target_returns_but_after_a_slip_only_fixes_bring_it_back():
    assert run(30, "cough")[-1][0].readings["target_mm"].value is not None
    last = run(40, "slip", fix_interval_s=99)[-1][0]
    assert "slipped" in last.readings["target_mm"].reason
    last, true_mm = run(70, "slip", fix_interval_s=1.0)[-1]
    assert np.linalg.norm(last.readings["target_mm"].value - true_mm) < 1.5


def test_a_radius_over_the_tolerance_keeps_the_gate_shut():
    outcomes = between(run(15, tolerance_mm=0.3), 1, 15)
    assert not any(map(is_open, outcomes))
    assert "uncertain" in outcomes[-1].readings["gate_reason"]


@pytest.mark.parametrize(
    "bad",
    ["here", "123", [1, 2], [1, None, 3], [1, np.nan, 3], [True, 2, 3], ["1", 2, 3], [1e308, 1e308, 0], 7],
)
def test_the_entry_point_can_be_moved_and_a_bad_one_is_answered_with_an_alarm(bad):
    last, true_mm = run(1.5, at_s=1, actions=[Action("entry", [0, 0, 0]), Action("entry", bad)])[-1]
    assert last.readings["depth_mm"].value == pytest.approx(np.linalg.norm(true_mm), abs=1.5)
    assert [alarm.code for alarm in last.alarms] == ["action"]
    assert repr(bad) in last.alarms[0].cause


def test_after_a_slip_taking_a_fix_on_the_phantom_opens_the_gate_again():
    phantom, calibration, settings, _ = rehearsal(0, fix_interval_s=1e3, tracked_s=4, with_tools=False)

    def script(now):
        if round(now, 2) == 5:
            phantom.inject(now, "slip")
        phantom.operate(now, "fix", round(now, 2) == 15)
        return [Action("enable")]

    guide = build_guide(calibration, settings)
    ticks = [(tick.outcome, None) for tick in simulate(guide, phantom, 26, script)]
    assert not any(map(is_open, between(ticks, 6, 15)))
    assert any(map(is_open, between(ticks, 18, 26)))
