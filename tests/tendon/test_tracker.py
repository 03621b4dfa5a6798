"""Hazard 23: a tracker that has moved is never followed, and one that is only noisy is not blamed."""

import copy

import numpy as np
import pytest

from trocar.core.guide import Inputs
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.phantoms import rehearse
from trocar.phantoms.tendon.rehearsal import record_calibration
from trocar.procedures import build_guide, tendon


def shift(bench, shift_mm, over_s=1e-9):
    start_s = bench.now

    def shifted(sample):
        share = np.clip((sample.time_s - start_s) / over_s, 0, 1) * (sample.stream == "tip")
        return sample._replace(value=sample.value + share * np.array(shift_mm)) if share else sample

    bench.tamper = shifted


def off_path_mm(bench):
    return np.abs(np.linalg.norm(np.array(bench.tips[200:])[:, :2], axis=1) - 6).max()


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize("shift_mm", [(5, 0, 0), (0, -5, 0), (0, 8, 0), (0, 0, 5)])
def test_a_shift_pauses_unfollowed_until_the_tracker_is_put_back(rig, shift_mm, adapt):
    bench = rig(adapt=adapt).start()
    shift(bench, shift_mm)
    assert (bench.run(1).state, bench.codes[0]) == ("paused", "tracker")
    assert off_path_mm(bench) < 1.6
    assert bench.top_speed_mm_s() < 40
    assert bench.outcomes[-1].readings["tip_mm"].radius95 > 4.5
    assert bench.run(0.1, "enable").state == "paused"
    shift(bench, (0, 0, 0))
    bench.run(0.2)
    assert bench.start(1).rmse_mm(0.5) < 0.5


@pytest.mark.parametrize("over_s", [0.3, 3])
def test_a_tracker_that_is_pushed_aside_slowly_pauses_and_is_not_remembered(rig, over_s):
    bench = rig().start()
    shift(bench, (4, 4, 0), over_s)
    assert (bench.run(over_s + 1).state, bench.codes[0]) == ("paused", "tracker")
    assert off_path_mm(bench) < 3.5
    assert np.linalg.norm(bench.outcomes[-1].readings["tip_mm"].value - bench.tips[-1]) < 0.7


def test_a_shift_is_noticed_on_a_tool_that_has_changed_already(rig):
    bench = rig().start()
    bench.inject("lock_elbow1")
    assert bench.run(3).state == "enabled"
    shift(bench, (0, 5, 0))
    assert (bench.run(1).state, bench.codes[0]) == ("paused", "tracker")


def test_a_steady_force_does_not_account_for_a_shift(rig):
    bench = rig()
    read = bench.phantom.read
    bench.phantom.read = lambda now: [
        each._replace(value=each.value + 0.5) if each.stream == "force" else each for each in read(now)
    ]
    shift(bench.start(), (4, 4, 0), 1.0)
    assert (bench.run(2).state, bench.codes[0]) == ("paused", "tracker")


def test_a_calibration_that_no_longer_fits_is_acted_on_only_once_the_change_is_accepted(rig):
    bench = rig()
    shift(bench, (5, 0, 0))
    for _ in range(30):
        assert bench.run(0.01, "enable").state == "disabled"
    assert bench.codes == ["tracker"]
    bench.run(0.1, "accept")
    bench.start(3)
    wanted_mm = bench.outcomes[-1].readings["wanted_mm"]
    assert np.linalg.norm((bench.tips[-1] + [5, 0, 0] - wanted_mm)[:2]) < 0.5
    assert bench.top_speed_mm_s() < 40


def test_accepting_one_change_does_not_accept_the_next(rig):
    bench = rig()
    shift(bench, (5, 0, 0))
    bench.run(0.3)
    bench.run(0.1, "accept")
    shift(bench, (5, 5, 0))
    bench.run(0.3)
    assert (bench.run(0.1, "enable").state, bench.codes) == ("disabled", ["tracker"])


def test_a_tracker_that_was_never_compared_with_the_motors_enables_nothing(rig):
    bench = rig()
    bench.tamper = lambda sample: sample._replace(time_s=sample.time_s - 0.1 * (sample.stream == "tip"))
    bench.run(0.05)
    assert (bench.run(0.01, "enable").state, bench.codes) == ("disabled", ["unchecked"])


def test_a_mirrored_tracker_is_a_fault(rig):
    bench = rig().start()
    bench.tamper = lambda each: each._replace(value=each.value * [-1, 1, 1]) if each.stream == "tip" else each
    assert (bench.run(1.5).state, bench.codes[0]) == ("fault", "reversed")


@pytest.mark.parametrize("calibrated_with_it", [True, False])
def test_half_a_millimetre_of_noise_stops_nothing(rig, monkeypatch, calibrated_with_it):
    monkeypatch.setattr("trocar.phantoms.tendon.phantom.TRACKER_NOISE_MM", 0.5)
    bench = rig()
    if calibrated_with_it:
        made = rehearse("tendon", 2)
        bench = type(bench)(made.phantom, made.calibration, made.settings)
    assert bench.start(10).rmse_mm(5) < 0.6


@pytest.mark.parametrize("adapt", [None, "recursive", "paper"])
def test_the_live_guide_and_predict_give_the_same_tips_and_radii(rehearsal, model, adapt):
    """Each tip reaches the guide one tick late, as a row of `predict` sees only earlier tips."""
    log = record_calibration(copy.deepcopy(rehearsal.phantom), seconds=20, seed=3).rows(slice(400))
    guide = build_guide(rehearsal.calibration, {"adapt": bool(adapt), "adaptation": adapt or "recursive"})
    shown, latest = [], {}
    for row, now in enumerate(log.time_s):
        new = {"motors": Sample("motors", now, log.motors[row])}
        if row and np.isfinite(log.tips_mm[row - 1, 0]):
            new["tip"] = Sample("tip", log.time_s[row - 1], log.tips_mm[row - 1])
        latest |= new
        inputs = Inputs(State.ENABLED, {name: [sample] for name, sample in new.items()}, latest)
        shown.append(guide.step(now, inputs).readings["tip_mm"])
    predicted = tendon.predict(model, log, adapt)
    np.testing.assert_allclose([each.value for each in shown], predicted.tips_mm, atol=1e-9)
    np.testing.assert_allclose([each.radius95 for each in shown], predicted.radius95_mm, atol=1e-9)
    assert np.ptp(predicted.radius95_mm) > 0.01
