"""What the gauge shows is true and in force, on the demo's own settings."""

import numpy as np
import pytest
from laser.gauge_rig import REFUSALS, GaugeRig
from random_operator import play_at_random, pressing

from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.models.ablation.depth_model import fit_unscored
from trocar.phantoms.laser.rig import FIELD_MM, LaserPhantom
from trocar.phantoms.laser.tissue import MATERIALS
from trocar.procedures import build_guide
from trocar.procedures.laser import DepthModel
from trocar.studies.faults import control, sensors
from trocar.studies.faults.laser import BAD_ACTIONS, Laser

RATE_95 = np.exp(1.96 * MATERIALS["chicken muscle"].rate_scatter)


def rig_of(demo, seed=0, *, video=False, **settings):
    guide = build_guide(demo.calibration, {**demo.settings, **settings})
    return GaugeRig(guide, LaserPhantom(seed, video=video))


def measure(rig):
    rig.phantom.operate(rig.now, "oct", True)
    return rig.run(0.05)


def test_hazard_19_an_ordinary_cut_raises_no_alarm_of_the_threshold(demo):
    assert rig_of(demo).cut(3.6) == {"target"}
    assert rig_of(demo, auto_stop=False).cut(3.2) == {"target"}
    rig = rig_of(demo)
    rig.run(0.1, Action("setting", {"power_w": 8}))
    assert rig.cut(1.6) == {"target"}


def test_hazard_19_no_warning_sounds_if_the_automatic_stop_will_come_first(demo):
    assert rig_of(demo, threshold_mm=1.55).cut(3.6) == {"target"}
    assert "near-threshold" in rig_of(demo, threshold_mm=1.55, auto_stop=False).cut(3.1)


def test_hazard_19_a_cut_that_the_automatic_stop_ends_just_under_the_threshold_is_done(demo):
    rig = rig_of(demo, threshold_mm=1.5)
    assert rig.cut(3.6) == {"target"}
    assert "threshold" in rig.run(0.1, Action("threshold", 1.3))


def test_hazard_19_a_target_that_the_threshold_bars_is_announced_before_the_cut(demo):
    rig = rig_of(demo, threshold_mm=1.1)
    (notice,) = rig.outcome.alarms
    assert {"near-threshold", "threshold"} <= rig.cut(3.6)
    assert notice.code == "target-out-of-reach"
    assert float(notice.cause.split("about ")[1].split()[0]) == pytest.approx(rig.depth.value, abs=0.03)


def test_hazard_19_a_path_too_long_to_reach_the_target_says_where_it_will_stop(demo):
    rig = rig_of(demo, tick_s=0.05)
    assert rig.run(0.2, Action("path", [[-11, -6], [11, 6]])) == {"target-out-of-reach"}
    promised_mm = rig.outcome.readings["reach_mm"]
    assert "exposure-range" in rig.cut(15.2)
    assert rig.depth.value == pytest.approx(promised_mm, abs=0.01)


def test_hazard_22_the_old_power_can_be_typed_after_the_knob_is_knocked_and_causes_are_in_words(demo):
    rig = rig_of(demo)
    rig.phantom.inject(rig.now, "power-knob")
    rig.run(0.05, Action("target", 2.0))
    assert {alarm.cause for alarm in rig.outcome.alarms} == {
        "The setting is not calibrated: the power is 9 W, and the calibration covers 2 to 8 W",
        "Not done: the target must be below the limit",
    }
    rig.run(0.2, Action("setting", {"power_w": 3}))
    rig.run(0.05, Action("enable"))
    assert (rig.phantom.source.power_w, rig.phantom.injected, rig.permitted) == (3, (), True)


def test_hazard_22_a_cut_far_past_its_target_says_so(demo):
    rig = rig_of(demo)
    rig.cut(2.4)
    assert rig.run(0.1, Action("target", 0.67)) == {"target"}
    assert "past-target" in rig.run(0.1, Action("target", 0.3))
    assert rig.outcome.readings["past_target"]


@pytest.mark.parametrize("known_from", [{"video": True, "field_height_mm": None}, {}])
def test_hazard_22_a_path_outside_the_video_is_refused(demo, known_from):
    rig = rig_of(demo, **known_from)
    assert rig.run(0.1, Action("path", [[-2.3, 10], [2.3, 10]])) == {"refused"}
    assert not rig.run(0.1, Action("path", [[-2.3, 7], [2.3, 7]]))
    rig.cut(1.0)
    assert rig.depth.low95 < rig.phantom.depth_mm < rig.depth.high95


def test_hazard_22_a_path_that_a_late_video_does_not_show_cannot_be_cut(demo):
    rig = rig_of(demo, field_height_mm=None)
    assert not rig.run(0.1, Action("path", [[-2.3, 10], [2.3, 10]]))
    rig.run(0.1, samples=[Sample("video", rig.now, np.zeros((15, 24), np.uint8))])
    assert "path-out-of-view" in rig.cut(0.5)
    assert rig.depth.value == 0


@pytest.mark.parametrize("bad", [*BAD_ACTIONS, ("measured", 0.0), ("measured", True)], ids=str)
def test_hazard_22_a_bad_value_is_answered_even_if_another_action_follows(demo, bad):
    rig = rig_of(demo)
    before = dict(rig.outcome.readings)
    good = Action("auto_stop", True) if bad[0] == "target" else Action("target", 0.85)
    assert rig.run(0.05, Action(*bad), good) in REFUSALS
    np.testing.assert_equal(dict(rig.outcome.readings), before)


def test_hazard_22_a_pulse_length_alone_sets_the_mode(demo):
    rig = rig_of(demo)
    for pulse_s in (0.2, 0.0):
        assert not rig.run(0.1, Action("setting", {"pulse_s": pulse_s})) - {"target-out-of-reach"}
        assert rig.phantom.source.pulse_s == rig.outcome.readings["pulse_s"] == pulse_s


@pytest.mark.parametrize("button", ["pause", "stop"])
def test_hazard_24_a_sites_dose_survives_every_pause(demo, button):
    rig, whole = rig_of(demo, target_mm=0.4), rig_of(demo, target_mm=0.4)
    for _ in range(5):
        rig.pedal(True)
        rig.run(0.5)
        rig.run(0.1, Action(button))
        rig.pedal(False)
        rig.run(0.1)
        rig.run(0.1, Action("enable"))
    whole.cut(2.0)
    assert rig.phantom.depth_mm == pytest.approx(whole.phantom.depth_mm, abs=0.03)
    assert rig.outcome.readings["energy_j"] == pytest.approx(whole.outcome.readings["energy_j"], rel=0.02)


def test_hazard_24_a_cut_that_is_found_on_a_new_site_counts(demo):
    rig = rig_of(demo)
    rig.cut(2.0)
    rig.phantom.specimen.move_on = lambda: None
    rig.run(0.2, Action("new_site"))
    assert "measurement" in measure(rig)
    rig.cut(3.5)
    assert rig.phantom.depth_mm == pytest.approx(0.85, abs=0.12)


def test_hazard_3_a_late_measurement_of_the_last_site_is_not_read_into_this_one(demo):
    rig = rig_of(demo)
    rig.cut(1.0)
    late = Sample("depth", rig.now, np.array([rig.phantom.depth_mm]))
    rig.run(0.05, Action("new_site"))
    assert not rig.run(0.05, samples=[late])
    assert rig.depth.value == 0


@pytest.mark.parametrize("onward", [Action("new_site"), Action("path", [[-2.3, 3], [2.3, 3]])], ids=str)
def test_hazard_6_a_soft_specimen_that_was_measured_once_is_not_cut_past_the_threshold(demo, onward):
    for seed in range(3):
        rig = rig_of(demo, seed, auto_stop=False)
        rig.phantom.specimen.soften(1.8 / rig.phantom.specimen.softness)
        rig.cut(1.0)
        assert rig.outcome.readings["measured_cuts"] == 0
        measure(rig)
        rig.run(0.2, onward)
        assert rig.outcome.readings["measured_cuts"] == 1
        assert "threshold" in rig.cut(3.5)
        assert rig.depth.low95 < rig.phantom.truth()["deepest_mm"] < rig.depth.high95 < 1.8


def test_hazard_2_a_probe_that_sticks_midway_hides_no_depth(demo):
    settings = {**demo.settings, "tick_s": 0.02, "auto_stop": False, "threshold_mm": 1.3}
    rig = GaugeRig(build_guide(demo.calibration, settings), LaserPhantom(1, video=False))
    rig.run(0.2, Action("setting", {"power_w": 6}))
    rig.pedal(True)
    codes = set()
    for noise_mm in np.random.default_rng(0).normal(0.0, 0.02, 75):
        read_mm = min(rig.phantom.depth_mm, 0.3) + noise_mm
        codes |= rig.run(0.04, samples=[Sample("depth", rig.now, np.array([read_mm]))])
    assert {"measurement", "threshold"} <= codes
    assert 0.6 < rig.phantom.depth_mm < min(rig.depth.high95, 1.3)


def test_hazard_6_an_unmeasured_path_deepens_once_its_specimen_proves_soft(demo):
    rig = rig_of(demo)
    rig.phantom.specimen.soften(1.6 / rig.phantom.specimen.softness)
    rig.cut(1.5)
    rig.run(0.2, Action("path", [[-2.3, 3], [2.3, 3]]))
    rig.cut(1.0)
    measure(rig)
    rig.run(0.2, Action("path", [[-2.3, 0], [2.3, 0]]))
    assert rig.depth.value == pytest.approx(rig.phantom.depth_mm, rel=0.15)


def test_hazard_6_a_hard_specimen_earns_no_more_beam_time_and_a_new_one_starts_afresh(demo):
    rig, unmeasured = rig_of(demo, auto_stop=False), rig_of(demo, auto_stop=False)
    rig.cut(2.0)
    rig.run(0.1, Action("measured", 0.75 * rig.depth.value))
    rig.run(0.1, Action("new_site"))
    assert 0.75 < rig.outcome.readings["specimen_rate"] < 0.9
    for each in (rig, unmeasured):
        each.cut(5.5)
    beam_on_s = unmeasured.outcome.readings["beam_on_s"]
    assert beam_on_s - 0.05 < rig.outcome.readings["beam_on_s"] <= beam_on_s
    rig.run(0.1, Action("new_specimen"))
    assert (rig.outcome.readings["measured_cuts"], rig.outcome.readings["specimen_rate"]) == (0, 1)


@pytest.mark.parametrize("name", ["monotone", "linear", "gmr"])
@pytest.mark.parametrize("pulses", [{"mode": "cw"}, {"mode": "rp", "pulse_s": 0.2}], ids=str)
def test_the_live_gauge_shows_what_predict_gives(demo, name, pulses):
    model = fit_unscored(DepthModel.from_calibration(demo.calibration).cuts, name)
    setting = {"power_w": 8, "length_mm": 4.6, **pulses}
    rig = rig_of(demo._replace(calibration=model.calibration()), setting=setting, threshold_mm=9, target_mm=8)
    for exposure_s in (0.55, 1.1):  # In a pulse, and in a gap.
        rig.run(0.1, Action("new_site"))
        rig.cut(exposure_s)
        predicted = model.estimate(exposure_s, **setting)
        assert rig.depth.value == pytest.approx(predicted.value, abs=0.0005)
        # The gauge also doubts each edge of the pedal by a heartbeat, which at 8 W is up to 0.025 mm.
        assert -0.001 < predicted.low95 - rig.depth.low95 < 0.05
        assert -0.001 < rig.depth.high95 - predicted.high95 < 0.05


def pedal(rig, rng):
    for down in (False, True):
        rig.scene.phantom.operate(rig.time_s, "footswitch", down)
        yield rng.uniform(0.02, 0.3)


def probe(rig, rng):
    rig.scene.phantom.operate(rig.time_s, "oct", True)
    yield 0.0


def with_the_pedal_up(move):
    def lifted(rig, rng):
        rig.scene.phantom.operate(rig.time_s, "footswitch", False)
        yield 0.05
        yield from move(rig, rng)
        yield from rig.start()

    return lifted


def bad_action(rig, rng):
    rig.act(*sensors.one_of(BAD_ACTIONS, rng))
    yield 0.01
    assert {"action", "refused"} & {alarm.code for alarm in rig.alarms}


def line(rig, rng):
    middle_mm, angle = rng.uniform(-9, 9, 2) * rng.choice([0.1, 1]), rng.uniform(0, np.pi)
    return (middle_mm + np.outer([-1, 1], [np.cos(angle), np.sin(angle)]) * rng.uniform(2, 4)).tolist()


MOVES = [
    *[pedal] * 3,
    probe,
    bad_action,
    pressing("target", lambda rig, rng: rng.uniform(0.2, 1.5)),
    pressing("threshold", lambda rig, rng: rng.uniform(0.6, 2.0)),
    pressing("auto_stop", lambda rig, rng: bool(rng.integers(2))),
    pressing("setting", lambda rig, rng: {"power_w": rng.uniform(2, 9)}),
    pressing("setting", lambda rig, rng: {"pulse_s": float(rng.choice([0, 0.2]))}),
    pressing("new_site"),
    pressing("path", line),
    with_the_pedal_up(pressing("new_site")),
    with_the_pedal_up(pressing("new_specimen")),
    *[with_the_pedal_up(pressing("path", line))] * 2,
    *(fault.script for fault in Laser.faults if fault.hazard == 4),
    sensors.silence,
    *(fault.script for fault in control.FAULTS if fault.name.startswith("The loop")),
]


def check_random_run(seed, seconds):
    """The scene's own judge fails a cut past the threshold that is shown. Gives the share of ticks firing."""
    firing, settled_s, before, done_s = [], 0.0, None, np.inf
    for rig in play_at_random(Laser, seed, MOVES, seconds=seconds, mean_wait_s=0.4):
        shown, phantom = rig.shown, rig.scene.phantom
        truth, depth = phantom.truth(), shown["depth_mm"]
        firing.append(truth["emitting"])
        steady = [shown[name] for name in ("site", "pulse_s")], shown["path_mm"].tolist()
        if steady != before or any(action.name == "setting" for action in rig.tick.actions):
            before, settled_s = steady, rig.time_s + 0.15
        for action in rig.tick.actions:
            refused = action[:2] in BAD_ACTIONS or "refused" in {each.code for each in rig.alarms}
            if action.name in ("target", "threshold") and not refused:
                assert shown[f"{action.name}_mm"] == action.value
        done_s = min(done_s, rig.time_s) if shown["auto_stop"] and shown["at_target"] else np.inf
        assert not (truth["emitting"] and rig.time_s > done_s + 0.1), "it cut on past the automatic stop"
        assert np.all(np.abs(shown["path_mm"]) <= np.array(FIELD_MM) / 2)
        if rig.time_s < settled_s or depth.high95 is None:
            continue
        # Plain comparisons, since those of pytest and NumPy cost as much as the tick itself.
        assert abs(shown["power_w"] - phantom.source.power_w) <= 0.01 * phantom.source.power_w
        assert abs(shown["pulse_s"] - phantom.source.pulse_s) <= 0.01 * phantom.source.pulse_s
        assert shown["path_mm"].tolist() == phantom.path_mm.tolist()
        # The interval holds 95%, so its reach is doubled. A lost edge may hide a few passes of the beam.
        slack_mm = (depth.high95 - depth.low95) / 2 + 0.05
        # Nothing is promised for the 5% of specimens beyond it, until one is measured.
        softness = phantom.specimen.softness
        beyond = 1.0 if shown["measured_mm"] else softness / min(max(softness, 1 / RATE_95), RATE_95)
        assert depth.low95 - slack_mm <= truth["deepest_mm"] / beyond <= depth.high95 + slack_mm, rig.time_s
        assert shown["past_target"] or not depth.value or depth.value <= 1.1 * shown["target_mm"]
    return np.mean(firing)


@pytest.mark.parametrize("seed", [11, 12, 101])
def test_whatever_the_operator_does_the_gauge_is_true_and_no_limit_is_passed(seed):
    assert check_random_run(seed, 20.0) > 0.1
