"""Logs that are short, lopsided or unlike the calibration."""

from dataclasses import replace

import numpy as np
import pytest

from trocar.core.errors import InputError
from trocar.formats.tables import read_table, write_table
from trocar.procedures import tendon

PSM = tendon.load_tool("dvrk-psm")


def fitted(log, tool=PSM):
    return tendon.Model.from_calibration(tendon.fit(log, tool).calibration)


def every_tenth(log):
    return replace(log, tips_mm=np.where(np.arange(len(log.motors))[:, None] % 10, np.nan, log.tips_mm))


def mean_and_coverage(predicted, log):
    errors_mm = np.linalg.norm(predicted.tips_mm - log.tips_mm, axis=1)
    scored = np.isfinite(errors_mm)
    return errors_mm[scored].mean(), np.mean(errors_mm[scored] <= predicted.radius95_mm[scored])


def arc_log(pulls):
    """One 100 mm arc, bent by tendons spaced evenly round it."""
    angles = np.linspace(0, 2 * np.pi, pulls.shape[1], endpoint=False)
    bend = pulls @ np.column_stack([np.cos(angles), np.sin(angles)]) / (5 * len(angles))
    angle = np.linalg.norm(bend, axis=1, keepdims=True) + 1e-9
    tips_mm = 100 * np.hstack([(1 - np.cos(angle)) * bend / angle**2, np.sin(angle) / angle])
    return tendon.Log(pulls, tips_mm + np.random.default_rng(0).normal(0, 0.1, tips_mm.shape))


def test_a_short_real_log_is_fitted(dvrk):
    model, later = fitted(dvrk("pick_place").rows(slice(35))), dvrk("pick_place").rows(slice(400, 600))
    mean_mm, coverage = mean_and_coverage(tendon.predict(model, later), later)
    assert mean_mm < 2.25  # The nominal model, with an offset from 1,280 rows.
    assert coverage > 0.9


def test_moving_each_motor_in_turn_makes_no_outliers_of_the_last():
    found = tendon.fit(arc_log(np.kron(np.eye(6), 5 * np.sin(np.linspace(0, 4 * np.pi, 80))[:, None])))
    assert not found.outliers.any()
    assert "throughout" in found.calibration.held_out["method"]
    assert found.calibration.held_out["mean_mm"] < 0.3


def test_a_tracker_that_moved_for_the_last_fifth_is_refused(dvrk):
    log = dvrk("pick_place").rows(slice(400))
    with pytest.raises(InputError, match="last fifth"):
        tendon.fit(replace(log, tips_mm=log.tips_mm + 30.0 * (np.arange(400) >= 320)[:, None]), PSM)


def test_an_idle_motor_may_differ_a_little_but_not_move():
    log = arc_log(np.random.default_rng(0).uniform(-3, 3, (100, 3)))
    model = fitted(replace(log, motors=np.column_stack([log.motors, np.full(100, 0.5)])), [])
    asked = tendon.Log(np.column_stack([log.motors[:2], [0.5001, 2.0]]), log.tips_mm[:2])
    predicted = tendon.predict(model, asked)
    np.testing.assert_allclose(predicted.tips_mm[0], log.tips_mm[0], atol=0.5)
    assert predicted.reasons == ["", "motor_4 is far outside the calibrated range"]


def test_tips_in_metres_need_their_unit_even_with_no_tool(dvrk, tmp_path):
    log = dvrk("verify_uncompensated")

    def read(unit):
        tips = {f"tip_{axis}{unit}": each for axis, each in zip("xyz", log.tips_mm.T / 1e3, strict=True)}
        write_table(tmp_path / "log.csv", {"cmd_yaw": log.motors[:, 0], **tips})
        return tendon.log_to_fit(read_table(tmp_path / "log.csv"), None, None)

    np.testing.assert_allclose(read("_m").tips_mm, log.tips_mm, atol=1e-3)
    with pytest.raises(InputError, match="tip_x_m"):
        read("")


@pytest.mark.parametrize(("tool", "run"), [(PSM, "sweep_roll_only"), (None, "sweep_wrist_only")])
def test_the_radius_grows_at_poses_that_the_calibration_never_visited(dvrk, tool, run):
    """In `pick_place` the wrist always turns with the arm, so each joint's range says little."""
    predicted = tendon.predict(fitted(dvrk("pick_place"), tool), dvrk(run))
    assert mean_and_coverage(predicted, dvrk(run))[1] > 0.9


def test_errors_in_unfamiliar_motion_are_not_taken_for_a_sudden_fault(dvrk):
    model, log = fitted(dvrk("sweep_wrist_yaw_only")), dvrk("verify_uncompensated")
    adapted, frozen = tendon.predict(model, every_tenth(log), "recursive"), tendon.predict(model, log)
    assert mean_and_coverage(adapted, log)[0] <= mean_and_coverage(frozen, log)[0]


def test_a_first_tip_with_the_cables_past_unknown_is_not_learned_for_good(dvrk):
    """This run starts 6 mm from the model, and is 1.6 mm from it once the motors have moved."""
    model, log = fitted(dvrk("pick_place")), dvrk("verify_uncompensated").rows(slice(50))
    adapted, frozen = tendon.predict(model, every_tenth(log), "recursive"), tendon.predict(model, log)
    assert mean_and_coverage(adapted, log)[0] < 0.85 * mean_and_coverage(frozen, log)[0]


def test_the_adapted_radius_is_wider_in_a_phase_that_is_never_measured(dvrk):
    """`pick_place` alternates between two kinds of pose, and every tenth row is of the same kind."""
    model, log = fitted(dvrk("teleop_random")), dvrk("pick_place")
    assert mean_and_coverage(tendon.predict(model, every_tenth(log), "recursive"), log)[1] > 0.88


def test_no_row_is_informed_by_its_own_tip_or_a_later_one(dvrk):
    model, log = fitted(dvrk("verify_uncompensated")), dvrk("sweep_wrist_only")
    changed = replace(log, tips_mm=log.tips_mm + 40.0 * (np.arange(len(log.motors)) >= 50)[:, None])
    first, second = (tendon.predict(model, each, "recursive") for each in (log, changed))
    np.testing.assert_array_equal(first.tips_mm[:51], second.tips_mm[:51])
    np.testing.assert_array_equal(first.radius95_mm[:51], second.radius95_mm[:51])


def test_one_wild_command_spoils_neither_the_calibrated_range_nor_later_rows(dvrk):
    log = dvrk("pick_place").rows(slice(400))
    wild = replace(log, motors=log.motors.copy())
    wild.motors[100, 0] = 9999.0
    model = fitted(wild)
    assert model.parameters.motors[0].upper <= log.motors[:, 0].max()
    spoilt, clean = tendon.predict(model, wild), tendon.predict(model, log)
    assert np.flatnonzero(np.isnan(spoilt.radius95_mm)).tolist() == [100]
    np.testing.assert_allclose(spoilt.radius95_mm[200:], clean.radius95_mm[200:], rtol=0.1)


def test_rows_of_the_robot_and_of_the_tracker_are_paired_by_time(tmp_path):
    commands = [f"{row / 10},{row},,," for row in range(30) if row not in (13, 14, 15)]
    tips = [f"{row / 10 + 0.03:.2f},,{row},1,2" for row in range(0, 30, 5)]
    (path := tmp_path / "log.csv").write_text("\n".join(["time_s,cmd_1,x,y,z", *sorted(commands + tips), ""]))
    log = tendon.log_to_fit(read_table(path), None, None)
    np.testing.assert_array_equal(log.motors[np.isfinite(log.tips_mm[:, 0]), 0], [0, 5, 10, np.nan, 20, 25])
    path.write_text("\n".join(["time_s,cmd_1,x,y,z", *sorted(commands + tips, reverse=True), ""]))
    with pytest.raises(InputError, match="Sort them by time"):
        tendon.log_to_fit(read_table(path), None, None)


@pytest.mark.parametrize("tip", ["a,b,c", "tip_x,tip_y,tip_z"])
def test_a_flag_empties_the_tip_and_keeps_the_commands(tmp_path, tip):
    rows = "".join(f"{row},1,2,{3 * row},1,2,{'MISSING' if row == 4 else 'OK'}\n" for row in range(9))
    (tmp_path / "log.csv").write_text(f"cmd_x,cmd_y,cmd_z,{tip},status\n{rows}")
    log = tendon.log_to_fit(read_table(tmp_path / "log.csv"), None, tip)
    assert np.isfinite(log.motors).all() and np.flatnonzero(np.isnan(log.tips_mm[:, 0])).tolist() == [4]


def test_a_later_log_in_metres_is_refused(dvrk, tmp_path):
    log = dvrk("verify_uncompensated")
    parameters = fitted(log).parameters
    columns = dict(zip(log.motor_names, log.motors.T, strict=True))
    write_table(tmp_path / "log.csv", columns | dict(zip("xyz", log.tips_mm.T / 1e3, strict=True)))
    with pytest.raises(InputError, match="x_m"):
        tendon.log_to_predict(read_table(tmp_path / "log.csv"), parameters, None, None)
