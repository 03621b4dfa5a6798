"""Each way in which a scan can go wrong ends safely, with its reason. Numbers are those of docs/safety.md."""

import numpy as np
import pytest
from numba import typeof

from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.tissue import TissueKind
from trocar.procedures import build_guide
from trocar.runtime.loop import simulate
from trocar.studies.scan.hazards import FAULT_S, meet
from trocar.studies.scan.simulation import run_scan
from trocar.ultrasound import Preview, pasting


def bench_of(tissue=None, **settings):
    return set_up(Setup(cortex(), (0, 0, 0), 10, settings, tissue))


def at(time_s, *actions):
    return lambda now: actions if round(now, 4) == time_s else ()


def tampered(bench, change):
    """`change(sample)` gives what arrives in a sample's place."""
    read = bench.phantom.read
    bench.phantom.read = lambda now: [change(sample) for sample in read(now)]
    return bench


def assert_lifts_along_the_axis(log, code, peak_n):
    assert log.alarm.code == code
    assert log.columns["force_n"].max() < peak_n
    assert log.columns["force_n"][-1] == 0
    assert log.columns["d_mm"][-1] == pytest.approx(10, abs=0.3)
    lifting = log.stack("u_mm", "v_mm", "d_mm")[log.during("lift")]
    assert np.ptp(lifting[:, :2], axis=0).max() < 0.6
    assert np.diff(lifting[20:, 2]).max() / 0.01 < 15


@pytest.mark.parametrize(("fault", "code"), [("silence", "stale:wrench"), ("freeze", "frozen:wrench")])
def test_hazard_1_a_failed_force_sensor_lifts_the_probe_and_blanks_the_force(fault, code):
    log = meet(fault)
    assert_lifts_along_the_axis(log, code, 1.2)
    assert np.isnan(log.columns["measured_force_n"][log.columns["time_s"] > FAULT_S + 0.06]).all()


def test_hazard_1_frozen_encoders_make_the_arm_hold():
    log = meet("encoders")
    assert log.alarm.code == "tracking"
    assert log.columns["time_s"][-1] < FAULT_S + 0.05
    assert not log.during("lift").any()


def test_hazard_2_without_usable_joints_the_arm_holds_and_does_not_lift_blind():
    def corrupt(sample):
        bad = sample.stream == "joints" and sample.time_s > 3.5
        return sample._replace(value=sample.value * np.nan) if bad else sample

    log = run_scan(tampered(bench_of(), corrupt), seconds=4)
    assert log.alarm.code == "stale:joints"
    assert np.ptp(log.columns["z_mm"][log.columns["time_s"] > 3.55]) == 0
    assert log.columns["force_n"].max() < 1.2


def test_hazard_2_a_view_without_points_is_ignored():
    bench = bench_of(mode="hover")
    tampered(bench, lambda each: each._replace(value=np.empty(0)) if each.stream == "points" else each)
    bench.phantom.operate(0.0, "camera", True)
    *_, last = simulate(build_guide(bench.calibration, {"mode": "hover"}), bench.phantom, 0.1)
    assert [alarm.code for alarm in last.outcome.alarms] == ["points-ignored"]


def test_hazard_5_a_leaf_beyond_the_folds_is_refused():
    with pytest.raises(InputError, match="leaf_mm is -55 mm"):
        build_guide(bench_of().calibration, {"leaf_mm": -55, "max_depth_mm": 60})


def test_hazard_5_it_will_not_start_away_from_the_region():
    bench = bench_of()
    bench.phantom.robot.positions[6] += 1.3
    bench.phantom.robot.drive(np.zeros(7), np.zeros(3))
    log = run_scan(bench, seconds=0.2)
    assert log.alarm.code == "off-patch"
    assert log.during("idle").all()


def test_hazard_8_no_kind_of_frame_makes_the_loop_wait_for_the_compiler(monkeypatch):
    signatures = set()
    monkeypatch.setattr(pasting, "add_nearest", lambda *given: signatures.add(tuple(map(typeof, given))))
    bench = bench_of(image_to_probe=np.eye(4).tolist())
    build_guide(bench.calibration, bench.settings.model_dump())
    preview = Preview(bench.patch.surface, np.eye(4), 0.0, 40.0)
    preview.note(0.0, np.eye(4))
    for frame in (np.ones((9, 9), np.uint8), np.ones((9, 9), np.uint16), np.ones((9, 9, 3), np.uint8)):
        assert preview.add(Sample("image", 0.0, frame), 0.01) is not None
    assert len(signatures) == 1


@pytest.mark.parametrize("mode", ["press", "touch", "hands-on"])
def test_hazard_9_the_probe_does_not_land_on_a_keep_out(mode):
    bench = set_up(Setup(cortex(), (0, 0, 0), 24, {"mode": mode}))
    under_mm = bench.phantom.truth()["tip_mm"] - 10 * bench.phantom.truth()["axis"]
    guide = build_guide(bench.calibration, {"mode": mode, "keep_out_balls_mm": [(*under_mm, 3)]})
    outcomes = [tick.outcome for tick in simulate(guide, bench.phantom, 1.0)]
    assert {outcome.readings["phase"] for outcome in outcomes} <= {"idle", "hover"}
    assert [alarm.code for alarm in outcomes[-1].alarms] == ["kept-out"]


def flown_over(bench, keep_outs, seconds):
    """From the start of one path to that of another, on the far side."""
    settings = {"pattern": "drawn", "path_uv_mm": [(0, 20), (2, 20)], "keep_out_uv_mm": keep_outs}
    return [
        tick.outcome for tick in simulate(build_guide(bench.calibration, settings), bench.phantom, seconds)
    ]


def test_hazard_9_the_probe_goes_around_a_keep_out_on_its_way_to_the_sweep():
    bench = set_up(Setup(cortex(), (0, 0, 0), 24, {"pattern": "drawn", "path_uv_mm": [(0, -20), (2, -20)]}))
    outcomes = flown_over(bench, [[(-3, -3), (3, -3), (3, 3), (-3, 3)]], 4.5)
    places = np.array([each.readings["uvd_mm"][:2] for each in outcomes])
    assert np.linalg.norm((np.abs(places) - 3).clip(0), axis=1).min() > np.hypot(15, 12) / 2
    assert places[-1] == pytest.approx((0, 20), abs=1)


def test_hazard_9_with_no_way_around_a_keep_out_the_probe_stays():
    bench = set_up(Setup(cortex(), (0, 0, 0), 24, {"pattern": "drawn", "path_uv_mm": [(0, -20), (2, -20)]}))
    last = flown_over(bench, [[(-40, -6), (40, -6), (40, -4), (-40, -4)]], 1.0)[-1]
    assert last.readings["uvd_mm"] == pytest.approx((0, -20, 10), abs=1)
    assert [alarm.code for alarm in last.alarms] == ["no-way"]


def test_hazard_9_bone_in_the_way():
    assert_lifts_along_the_axis(meet("bone"), "force", 4.5)


def test_hazard_9_landing_on_something_too_stiff():
    log = run_scan(bench_of(TissueKind(3.0, 0.0), force_n=5, max_stiffness_n_mm=2))
    assert_lifts_along_the_axis(log, "bone", 5.0)


def test_hazard_9_lost_contact_is_not_chased():
    log = meet("drop")
    assert_lifts_along_the_axis(log, "lost-contact", 1.2)
    assert log.columns["d_mm"].min() > -8.5


def test_hazard_9_a_missing_surface_is_not_sought_without_bound():
    log = run_scan(bench_of(TissueKind(0.0, 0.0), max_depth_mm=6, max_surface_error_mm=20))
    assert_lifts_along_the_axis(log, "too-deep", 0.1)
    assert log.columns["d_mm"].min() > -6.3


def test_hazard_9_a_biased_sensor_is_noticed_before_contact():
    bench = bench_of(force_n=5)
    bench.phantom.inject(0.0, "bias")
    log = run_scan(bench, seconds=0.5)
    assert log.alarm.code == "sensor-bias"
    assert not log.during("approach").any()


def test_hazard_9_a_biased_sensor_that_reads_no_pull_is_not_zeroed():
    def bias(sample):
        return (
            sample._replace(value=sample.value + 1.5 * np.eye(6)[0]) if sample.stream == "wrench" else sample
        )

    log = run_scan(tampered(bench_of(force_n=5), bias), seconds=0.8)
    assert (log.alarm.code, log.during("approach").any()) == ("sensor-bias", False)


def test_hazard_9_a_zero_that_jumps_to_a_pull_is_not_taken_for_lost_contact():
    log = meet("bias", stop_force_n=3)
    assert_lifts_along_the_axis(log, "sensor-bias", 1.6)
    assert log.columns["time_s"][log.during("sweep")][-1] < FAULT_S + 0.1
    assert "zero has jumped" in log.alarm.cause


def test_hazard_9_a_warning_comes_before_the_stop():
    bench = bench_of(leaf_mm=-11, max_depth_mm=12)
    ticks = simulate(build_guide(bench.calibration, bench.settings.model_dump()), bench.phantom, 3)
    codes = [tick.outcome.alarms[0].code for tick in ticks if tick.outcome.time_s > 0 and tick.outcome.alarms]
    assert list(dict.fromkeys(codes)) == ["near-force", "force"]


def test_hazard_10_a_cough_is_not_followed():
    log = meet("cough", force_n=2, stop_force_n=6)
    assert_lifts_along_the_axis(log, "motion", 5.0)
    assert log.columns["time_s"][log.during("sweep")][-1] < FAULT_S + 0.15


@pytest.mark.parametrize("output", ["torque", "pose"])
def test_hazard_11_a_singular_pose(output):
    # With no checks of the zero, so that the alarm finds the probe on the move.
    assert_lifts_along_the_axis(meet("singular", output=output, max_drift_n_s=0), "singular", 1.2)


def test_hazard_11_joints_in_another_order_than_the_arms_file_are_noticed_on_an_arm_that_takes_poses():
    def reverse(sample):
        return sample._replace(value=sample.value[::-1]) if sample.stream == "joints" else sample

    log = run_scan(tampered(bench_of(output="pose"), reverse), seconds=0.2)
    assert log.alarm.code == "other-arm"
    assert log.during("idle").all()


@pytest.mark.parametrize("output", ["torque", "pose"])
def test_hazard_11_a_joint_near_its_limit(output):
    bench = bench_of(output=output)
    elbow, start = bench.calibration.parameters["arm"]["links"][3]["hinge"], bench.phantom.robot.positions[3]
    elbow["range_rad"] = (start - 0.05, start + 0.05)
    assert run_scan(bench, seconds=0.1).alarm.code == "joint-limit"


def test_hazard_11_a_blocked_arm_stops_pushing():
    bench, pushes = bench_of(), []
    bench.phantom.robot.drive = lambda torques, _: pushes.append(torques)
    log = run_scan(bench, seconds=2)
    assert log.alarm.code == "tracking"
    assert len(pushes) < 400
    assert np.abs(pushes[-1] - pushes[0]).max() < 30


def test_hazard_11_with_no_supply_the_arm_gets_no_more_energy_than_the_tank_held():
    bench, works = bench_of(power_w=0, speed_mm_s=20), []
    robot = bench.phantom.robot
    drive, before = robot.drive, robot.positions.copy()

    def measured(torques, force):
        gravity = robot._servo.update(robot.positions, np.zeros(7)) or robot._servo.bias_nm
        drive(torques, force)
        works.append((torques - gravity) @ (robot.positions - before))
        before[:] = robot.positions

    robot.drive, robot._model.dof_damping = measured, 40.0  # Treacle, which takes work to stir.
    log = run_scan(bench)
    assert log.alarm.code == "energy"
    assert 0.8 < np.cumsum(works).max() < 1.02


def test_hazard_16_stop_lifts_and_enabling_waits_for_that_then_resumes_the_sweep():
    stop, early, late = at(4.5, Action("stop")), at(4.8, Action("enable")), at(7.0, Action("enable"))
    log = run_scan(bench_of(), lambda now: (*stop(now), *early(now), *late(now)), seconds=10.5)
    time_s, sweep = log.columns["time_s"], log.during("sweep")
    assert log.during("idle")[(time_s > 6.5) & (time_s < 7)].all()
    places = log.stack("u_mm", "v_mm")
    assert places[sweep & (time_s > 7)][0] == pytest.approx(places[sweep & (time_s < 7)][-1], abs=0.3)


@pytest.mark.parametrize(
    "action",
    [("mode", "Hover"), ("mode", ["hover"]), ("section", 41), ("section", "deep"), ("section", True)],
)
def test_hazard_22_a_bad_value_is_answered_and_changes_nothing(action):
    bench = bench_of(image_to_probe=np.eye(4).tolist())
    guide = build_guide(bench.calibration, bench.settings.model_dump())
    *_, last = simulate(guide, bench.phantom, 0.25, at(0.01, Action(*action)))
    assert [alarm.code for alarm in last.outcome.alarms] == ["action"]
    assert (last.outcome.readings["mode"], last.outcome.readings["section_mm"]) == ("sweep", 15)


def test_hazard_22_a_section_of_no_volume_is_answered():
    bench = bench_of()
    guide = build_guide(bench.calibration, bench.settings.model_dump())
    *_, last = simulate(guide, bench.phantom, 0.05, at(0.01, Action("section", 10)))
    assert [alarm.remedy for alarm in last.outcome.alarms] == ["Set image_to_probe"]
