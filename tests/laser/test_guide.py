"""The guide and supervisor on the phantom. Hazards are numbered as in docs/safety.md."""

import numpy as np
import pytest
from laser.gauge_rig import REFUSALS, GaugeRig

from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.estimation.scores import rms
from trocar.phantoms.laser.rig import LaserPhantom
from trocar.phantoms.laser.source import trial_cut
from trocar.phantoms.laser.tissue import MATERIALS
from trocar.procedures import build_guide
from trocar.procedures.laser import Cuts, fit, load
from trocar.procedures.laser.guide import LaserGuide, Settings
from trocar.runtime.loop import simulate
from trocar.studies.laser.task import calibrate_and_attempt

EVEN = MATERIALS["chicken muscle"]._replace(rate_scatter=0.0)


@pytest.fixture(scope="module")
def model():
    """Of tissue that varies little, so that the interval cannot hide an error in the dose."""
    exposure_s, power_w, length_mm = np.array(
        np.meshgrid([0.3, 1, 2, 4, 6, 8], [2, 3, 6], [4.6, 12])
    ).reshape(3, -1)
    random = np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(MATERIALS, "even", EVEN)
        rows = zip(exposure_s, length_mm, power_w, strict=True)
        depth_mm = [
            trial_cut(random, "even", time_s, length, power_w=power) for time_s, length, power in rows
        ]
    return fit(
        Cuts.of(depth_mm, exposure_s, power_w=power_w, length_mm=length_mm, mode="cw", tissue="muscle")
    )


class Rig(GaugeRig):
    """`lag_s` is the interlock's true latency; None is a laser that is only watched."""

    def __init__(self, model, *, lag_s=0.02, **settings):
        given = {
            "interlocked": lag_s is not None,
            "steered": True,
            "field_mm": 12,
            "threshold_mm": 9,
            **settings,
        }
        super().__init__(
            LaserGuide(model, Settings(setting={"power_w": 3, "length_mm": 4.6}, **given)),
            LaserPhantom(material=EVEN, field_mm=(12, 8), interlock_latency_s=lag_s, video=False),
        )


def test_passes_pauses_and_changes_of_power_add_up(model):
    rig = Rig(model)
    rig.cut(1.0)
    rig.cut(0.5)
    assert rig.depth.value == pytest.approx(model.estimate(1.5, power_w=3, length_mm=4.6).value, rel=1e-3)
    rig.pedal(True)
    rig.run(0.5)
    rig.run(1.0, Action("setting", {"power_w": 6}))
    rig.pedal(False)
    rig.run(0.2)
    assert rig.outcome.readings["beam_on_s"] == pytest.approx(3.0)
    assert rig.outcome.readings["energy_j"] == pytest.approx(2 * 3 + 6, abs=0.05)
    assert rig.depth.value == pytest.approx(rig.phantom.depth_mm, rel=0.06)
    rig.run(0.1, Action("new_site"))
    assert rig.depth[:3] == (0, 0, 0)
    assert rig.phantom.depth_mm == 0


def test_a_path_that_crosses_itself_is_twice_as_deep_there(model):
    rig = Rig(model)
    rig.run(0.1, Action("path", [[-2, 0], [1.5, 0], [1.5, 1.5], [0, 1.5], [0, -2]]))
    rig.cut(3.0)
    crossing_mm, side_mm = (rig.phantom.specimen.depth_at(np.array(point)) for point in ([0, 0], [0, -1.2]))
    assert crossing_mm > 1.8 * side_mm
    assert rig.depth.value == pytest.approx(crossing_mm, rel=0.12)
    assert np.median(rig.outcome.readings["profile_mm"]) == pytest.approx(side_mm, rel=0.1)


def test_a_curve_or_a_slant_is_as_deep_as_a_straight_line_of_its_length(model):
    angles = np.linspace(0, np.pi, 60)
    expected_mm = model.estimate(2.0, power_w=3, length_mm=2 * np.pi).value
    for path in (
        2 * np.column_stack([np.cos(angles), np.sin(angles)]),
        np.outer([-np.pi, np.pi], [0.8, 0.6]) + 0.017,
    ):
        rig = Rig(model)
        rig.run(0.1, Action("path", path.tolist()))
        rig.cut(2.0)
        assert rig.outcome.readings["profile_mm"][6:-6] == pytest.approx(expected_mm, rel=0.01)


def test_hazard_6_a_new_path_stops_on_the_depth_where_it_crosses_an_old_one(model):
    rig = Rig(model, auto_stop=True)
    rig.cut(2.0)
    rig.run(0.1, Action("path", [[1, -2.3], [1, 2.3]]))
    rig.cut(3.0)
    assert rig.phantom.specimen.depth_at(np.array([1, 0])) == pytest.approx(0.85, abs=0.09)
    assert len(rig.outcome.readings["earlier_mm"])


@pytest.mark.parametrize("latency_s", [0.02, 0.25])
def test_hazard_6_the_automatic_stop_allows_for_latency(model, latency_s):
    rig = Rig(model, lag_s=latency_s, auto_stop=True, latency_s=latency_s, max_latency_s=0.3)
    rig.run(0.4, Action("setting", {"power_w": 6}))
    assert "target" in rig.cut(3.0)
    assert rig.depth.value == pytest.approx(0.85, abs=0.01)
    reached_mm = rig.phantom.depth_mm
    rig.cut(0.5)
    assert rig.phantom.depth_mm == reached_mm


def test_the_automatic_stop_counts_pulses_as_the_laser_makes_them(demo):
    _, calibration, settings, _ = demo
    settings = {
        **settings,
        "setting": {**settings["setting"], "mode": "rp", "pulse_s": 0.2},
        "target_mm": 0.4,
    }
    phantom = LaserPhantom(material=EVEN, video=False)
    phantom.operate(0.2, "footswitch", True)
    *_, last = simulate(build_guide(calibration, settings), phantom, 4.0)
    assert last.outcome.readings["depth_mm"].value == pytest.approx(0.4, abs=0.01)
    assert phantom.depth_mm == pytest.approx(0.4, abs=0.05)


def test_hazard_6_the_upper_bound_stops_at_the_threshold_at_the_worst_latency_after_a_warning(model):
    rig = Rig(model, lag_s=0.1, target_mm=0.5, threshold_mm=1.0)
    rig.run(0.2, Action("setting", {"power_w": 6}))
    rig.pedal(True)
    warned_s = 0.0
    while rig.permitted:
        warned_s += 0.005 * ("near-threshold" in rig.run(0.005))
    assert warned_s == pytest.approx(0.4, abs=0.02)
    assert "threshold" in rig.run(0.5)
    assert rig.outcome.state == "paused"
    assert 0.8 < rig.phantom.depth_mm < rig.depth.high95 < 0.95
    rig.pedal(False)
    rig.run(0.1)
    rig.run(0.1, Action("enable"))
    assert not rig.permitted


@pytest.mark.parametrize("edge", [0, 1, 2, 3])
@pytest.mark.parametrize("latency_s", [0.02, None])
def test_hazard_4_the_true_depth_stays_under_the_bound_when_the_link_dies_at_an_edge(model, edge, latency_s):
    rig = Rig(model, lag_s=latency_s)
    for index in range(4):
        if index == edge:
            rig.muted = {"footswitch"}
        rig.pedal(index % 2 == 0)
        rig.run(0.15)
        for _ in range(20):
            rig.run(0.05)
            assert rig.depth.low95 <= rig.phantom.depth_mm <= rig.depth.high95
        if index == edge:
            assert rig.depth.value is None
            assert not rig.permitted
            rig.muted = set()
    assert "dose-uncertain" in rig.run(0.1)
    assert rig.depth.low95 <= rig.phantom.depth_mm <= rig.depth.high95


def test_hazard_4_the_bound_grows_until_the_beam_is_known_to_be_off(model):
    grown_mm = []
    for latency_s in (0.02, None):
        rig = Rig(model, lag_s=latency_s)
        rig.cut(1.0)
        rig.phantom.inject(rig.now, "footswitch-silent")
        rig.run(0.3)
        before_mm = rig.depth.high95
        rig.run(1.0)
        grown_mm.append(rig.depth.high95 - before_mm)
    assert grown_mm == pytest.approx([0, 0.29], abs=0.04)


@pytest.mark.parametrize(
    "setting", [{"power_w": 6.5}, {"power_w": 1.5}, {"tissue": "fat"}, {"mode": "rp"}, {"scan_time_ms": 50}]
)
def test_hazard_5_leaving_the_calibrated_settings_mid_cut_stops_and_shows_no_number(model, setting):
    rig = Rig(model)
    rig.pedal(True)
    rig.run(1.0)
    assert "setting-range" in rig.run(0.2, Action("setting", setting))
    assert rig.depth.value is None
    assert 0.15 < rig.depth.low95 < rig.phantom.depth_mm
    rig.pedal(False)
    rig.run(0.1)
    rig.run(0.1, Action("enable"))
    assert not rig.permitted


def test_hazard_5_a_cut_made_at_an_uncalibrated_power_stays_unknown(model):
    rig = Rig(model, lag_s=None)
    rig.phantom.inject(rig.now, "power-knob")
    assert "setting-range" in rig.cut(0.5)
    assert "exposure-range" in rig.run(0.3, Action("setting", {"power_w": 4}))
    assert rig.depth.value is None


def test_hazard_5_past_the_longest_exposure_there_is_only_a_lower_bound(model):
    stopped, watched = Rig(model), Rig(model, lag_s=None)
    for rig in (stopped, watched):
        assert "exposure-range" in rig.cut(9.0)
        assert not rig.permitted
    assert stopped.outcome.readings["beam_on_s"] == pytest.approx(8.0, abs=0.15)
    assert watched.depth.value is watched.depth.high95 is None
    assert 1.9 < watched.depth.low95 < watched.phantom.depth_mm


def test_hazard_5_a_built_in_calibration_refuses_any_other_laser():
    chicken = load("fichera-chicken")
    with pytest.raises(InputError, match="only for the laser"):
        LaserGuide(chicken, Settings())
    for name, state in (("Zeiss Opmilas CO2 25", "enabled"), ("ours", "disabled")):
        guide = LaserGuide(chicken, Settings(setting={"laser": name}))
        *_, last = simulate(guide, LaserPhantom(video=False), 0.2)
        assert last.outcome.state == state


def test_hazard_1_a_power_readout_that_goes_silent_stops_the_beam(model):
    rig = Rig(model)
    rig.muted = {"power"}
    assert "power-lost" in rig.cut(2.0)
    assert rig.phantom.depth_mm < 0.35


def test_hazard_16_a_held_pedal_cannot_rearm(model):
    rig = Rig(model, auto_stop=True, target_mm=0.2)
    rig.pedal(True)
    rig.run(1.0)
    stopped_mm = rig.phantom.depth_mm
    assert "pedal-held" in rig.run(0.5, Action("target", 0.8))
    rig.run(0.1, Action("stop"))
    rig.run(0.5, Action("enable"))
    assert rig.phantom.depth_mm == stopped_mm
    rig.pedal(False)
    rig.run(0.1)
    rig.cut(0.5)
    assert rig.phantom.depth_mm > stopped_mm + 0.1


def test_hazard_8_permission_expires_at_the_laser_when_the_loop_stalls(model):
    rig = Rig(model)
    rig.pedal(True)
    rig.run(1.0)
    rig.now += 2.0
    assert "overrun" in rig.run(0.2)
    assert rig.phantom.depth_mm < min(0.35, rig.depth.high95)


def test_hazard_2_an_incredible_measurement_counts_only_if_it_is_deeper(model):
    rig = Rig(model)
    rig.cut(2.0)
    before = rig.depth
    rig.run(0.1, samples=[Sample("depth", rig.now, np.array([np.nan]))])
    assert "measurement" in rig.run(0.1, samples=[Sample("depth", rig.now, np.array([0.05]))])
    assert rig.depth == before
    assert "measurement" in rig.run(0.1, Action("measured", 1.2))
    assert rig.depth.low95 < 1.2 < rig.depth.high95


def test_hazard_3_a_late_measurement_is_compared_with_the_depth_at_its_own_time(model):
    rig = Rig(model)
    rig.pedal(True)
    rig.run(1.0)
    measured = Sample("depth", rig.now, np.array([rig.phantom.depth_mm]))
    rig.run(1.0)
    assert "measurement" not in rig.run(0.1, samples=[measured])
    assert rig.depth.value == pytest.approx(rig.phantom.depth_mm, abs=0.04)


@pytest.mark.parametrize(
    "action",
    [
        Action("target", 20),
        Action("target", "deep"),
        Action("threshold", float("nan")),
        Action("setting", 3),
        Action("setting", {"power_w": -1}),
        Action("setting", {"length_mm": 12}),
        Action("path", [[0, 0], [1, 0]]),
        Action("path", [[0, 0], [7, 0]]),
        Action("path", [[0, 0], [None, 5]]),
        Action("path", "line"),
        Action("measured", None),
        Action("fire"),
    ],
)
def test_hazard_15_a_bad_action_changes_nothing(model, action):
    rig = Rig(model)
    before = rig.outcome
    assert rig.run(0.05, action) in REFUSALS
    np.testing.assert_equal(dict(rig.outcome.readings), dict(before.readings))


def test_the_map_cannot_be_cleared_or_moved_while_the_beam_may_be_on(model):
    rig = Rig(model)
    rig.pedal(True)
    rig.run(1.0)
    rig.run(0.1, Action("new_site"), Action("path", [[0, -2.5], [0, 2.5]]))
    assert rig.depth.value > 0.25
    assert rig.outcome.readings["length_mm"] == 4.6


def test_the_task_with_one_measurement_halves_the_error():
    found = [calibrate_and_attempt(2, seed) for seed in range(8)]
    errors = {
        name: rms(np.array([cut.true_mm for each in found for cut in each[name]]) - 0.85) for name in found[0]
    }
    assert (
        errors["automatic stop, one measurement"]
        < 0.65 * errors["automatic stop"]
        < 0.5 * errors["unassisted"]
    )
    stops = [cut.shown.value for each in found for name in each if "stop" in name for cut in each[name]]
    assert stops == pytest.approx([0.85] * 32, abs=0.01)
