"""The model and its fitting, on robots whose truth is a formula."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.models.tendon.transmission import Transmission, features_along
from trocar.procedures import tendon
from trocar.robot import load_chain


def through_backlash(motors, half_width):
    joints = motors.copy()
    for row in range(1, len(motors)):
        joints[row] = np.clip(joints[row - 1], motors[row] - half_width, motors[row] + half_width)
    return joints


def wandering(motors, rows=900, seed=0):
    ranges = {f"m{number}": (-1.0, 1.0) for number in range(motors)}
    return tendon.excite(None, ranges, seconds=rows / 2.5, rate_hz=2.5, seed=seed).motors


def in_tracker(points, seed=0):
    rng = np.random.default_rng(seed)
    return Rotation.random(rng=rng).apply(points) + rng.normal(0, 300, 3) + rng.normal(0, 0.1, points.shape)


def two_arcs(motors):
    """Four tendons, two for each 70 mm arc; those of the second also run through the first."""
    cables, position, turn = through_backlash(motors, 0.05), 0.0, Rotation.identity(len(motors))
    for bend in (0.9 * cables[:, :2], cables[:, 2:] - 0.4 * cables[:, :2]):
        angle = np.linalg.norm(bend, axis=1, keepdims=True) + 1e-9
        position += turn.apply(70 / angle * np.hstack([bend / angle * (1 - np.cos(angle)), np.sin(angle)]))
        turn *= Rotation.from_rotvec(np.column_stack([-bend[:, 1], bend[:, 0], 0 * angle]))
    return position


def elbow_arm(motors):
    yaw, shoulder, elbow = through_backlash(motors, 0.05).T
    reach = 20 + 80 * np.cos(shoulder) + 50 * np.cos(shoulder + elbow + 0.8)
    height = 80 * np.sin(shoulder) + 50 * np.sin(shoulder + elbow + 0.8)
    return np.column_stack([reach * np.cos(yaw), reach * np.sin(yaw), height])


def one_hinge(motors):
    return elbow_arm(np.pad(motors, [(0, 0), (0, 2)]))


@pytest.mark.parametrize(
    ("robot", "motors", "chain"),
    [(two_arcs, 4, "constant-curvature"), (elbow_arm, 3, "linkage"), (one_hinge, 1, None)],
)
def test_an_unknown_robot_is_learned_despite_gaps_and_outliers_in_any_frame(robot, motors, chain):
    commands = wandering(motors)
    tips = in_tracker(robot(commands))
    logged = tips.copy()
    logged[1::3], logged[5:700:30] = np.nan, logged[5:700:30] + 60
    logged[1::6] = 9999
    fitted = tendon.fit(tendon.Log(commands[:700], logged[:700]))
    assert chain in (None, fitted.calibration.parameters["chain"]["name"])
    assert fitted.outliers[5::30].all()
    predicted = tendon.predict(
        tendon.Model.from_calibration(fitted.calibration), tendon.Log(commands, logged)
    )
    errors = np.linalg.norm(predicted.tips_mm - tips, axis=1)[700:]
    assert errors.mean() < 0.8  # The backlash alone is worth 5 mm.
    assert np.mean(errors < predicted.radius95_mm[700:]) > 0.88


def test_a_nominal_tool_is_found_in_a_trackers_frame():
    chain = load_chain("micro-iges-like")
    commands = 0.7 * wandering(6, 400) + [0, 0, 0, 0, 0, 0.4]
    tips = in_tracker(chain.along(through_backlash(commands, 0.03)).tip_to_base[:, :3, 3])
    assert tendon.fit(tendon.Log(commands, tips), chain).calibration.held_out["mean_mm"] < 0.35


@pytest.mark.parametrize("delay_rows", [0.0, 0.5])
def test_a_lag_is_kept_only_for_a_tracker_that_is_late(delay_rows):
    rows = np.arange(len(motors := wandering(1, 300)))
    seen = np.interp(rows - delay_rows, rows, motors[:, 0])[:, None]
    fitted = tendon.fit(tendon.Log(motors, in_tracker(one_hinge(seen))), [130.0])
    assert bool(fitted.model.parameters.transmission.lags_s) == bool(delay_rows)


def test_a_play_is_the_backlash_taken_up_and_a_lag_the_delay_of_a_ramp():
    motors = wandering(1, 100)
    table = Transmission(centre=[0], span=[1], widths=[0.2], lags_s=[0.3]).table()
    plays = features_along(table, motors, np.ones(len(motors)))[:, 3:]
    np.testing.assert_allclose(motors - 0.2 * plays, through_backlash(motors, 0.2), atol=1e-12)
    for step_s in (0.01, 1.0):
        ramp = 2.0 * np.arange(0, 10, step_s)[:, None]
        assert features_along(table, ramp, np.full(len(ramp), step_s))[-1, 2] == pytest.approx(2.0 * 0.3)


def test_the_jacobian_matches_finite_differences_with_backlash_network_and_corrections(model):
    rng, model = np.random.default_rng(0), model.copy(network=True)
    model.corrections[:] = rng.normal(0, 0.02, len(model.corrections))
    model.network.layers[-1] += rng.normal(0, 0.02, model.network.layers[-1].shape)
    state = None
    for motors in np.cumsum(rng.normal(0, 0.05, (30, 6)), axis=0):
        ahead, behind = (
            [model.move(motors + h, state, 0.01).tip_mm for h in s * np.eye(6)] for s in (1e-7, -1e-7)
        )
        _, jacobian, state = model.move(motors, state, 0.01)
        np.testing.assert_allclose(jacobian, np.subtract(ahead, behind).T / 2e-7, atol=1e-4)


@pytest.fixture(scope="module")
def arm():
    """A log, and the paper's network fitted to its first part."""
    commands = wandering(3, 1200)
    log = tendon.Log(commands, in_tracker(elbow_arm(commands)))
    return log, tendon.Model.from_calibration(tendon.fit(log.rows(slice(900)), model="paper").calibration)


def test_the_papers_model_is_a_plain_network_of_the_positions(arm):
    log, model = arm
    scaling, (first, second, last) = model.parameters.transmission, model.network.layers
    assert [layer.shape[1] for layer in model.network.layers] == [30, 30, 3]
    scaled = np.r_[1, (log.motors[950] - scaling.centre) / scaling.span]
    hidden = np.tanh(np.tanh(scaled @ first[:-1] + first[-1]) @ second[:-1] + second[-1])
    np.testing.assert_allclose(
        model.move(log.motors[950]).tip_mm, hidden @ last[:-1] + last[-1] + model.weights[:, 0]
    )


@pytest.mark.parametrize("method", ["recursive", "paper"])
def test_adaptation_learns_a_shift_from_earlier_rows_only(arm, method):
    log, model = arm
    log = replace(log, tips_mm=log.tips_mm + 40.0 * (np.arange(len(log.motors))[:, None] >= 1000)).rows(
        slice(900, None)
    )
    adapted, frozen = tendon.predict(model, log, method), tendon.predict(model, log)
    errors, frozen_errors = (np.linalg.norm(each.tips_mm - log.tips_mm, axis=1) for each in (adapted, frozen))
    assert errors[150:].mean() < 0.3 * frozen_errors[150:].mean()
    blind = replace(log, tips_mm=np.where(np.arange(len(log.motors))[:, None] < 200, log.tips_mm, np.nan))
    for whole, cut in zip(adapted[:2], tendon.predict(model, blind, method), strict=False):
        np.testing.assert_array_equal(whole[:201], cut[:201])
    np.testing.assert_array_equal(frozen.radius95_mm, tendon.predict(model, blind).radius95_mm)


def test_a_row_with_a_missing_or_far_command_gets_a_reason_and_no_number(arm):
    log, model = arm
    motors = log.motors[:5].copy()
    motors[1, 0], motors[3, 2] = np.nan, 50
    predicted = tendon.predict(model, tendon.Log(motors, log.tips_mm[:5]), "recursive")
    assert predicted.reasons == [
        "",
        "motor_1 is missing",
        "",
        "motor_3 is far outside the calibrated range",
        "",
    ]
    assert (
        np.isnan(predicted.tips_mm[:, 0]).tolist()
        == np.isnan(predicted.radius95_mm).tolist()
        == [0, 1, 0, 1, 0]
    )


@pytest.mark.parametrize("wrist_rad", [12.0, -12.0, np.nan])
def test_a_model_refuses_a_motor_far_outside_its_range(model, wrist_rad):
    with pytest.raises(InputError, match="wrist_pitch is at"):
        model.move(np.array([0, 0, 0, wrist_rad, 0, 0.4]))


def test_a_first_version_calibration_still_opens():
    model = tendon.Model.from_calibration(
        Calibration.load(Path(__file__).with_name("calibration_v1.json"), "tendon")
    )
    state = model.move(np.array([0.0])).state
    # A 100 mm link along x turns about z by the motor's angle, less 0.1 rad of backlash.
    np.testing.assert_allclose(model.move(np.array([0.6]), state).tip_mm, [87.758, 47.943, 0], atol=1e-3)


@pytest.mark.parametrize("later", [{}, {"run": {"shift_mm": 0.8}, "widest_mm": 9.0, "least_proof": 2.0}])
def test_a_stored_familiarity_becomes_the_doubt_that_it_meant(later):
    """The hinge is taken for a slide, so that doubt about it moves the tip by as much."""
    stored = Calibration.load(Path(__file__).with_name("calibration_v1.json"), "tendon")
    stored.parameters["chain"]["drives"][0]["slides"] = True
    stored.parameters.update(later, familiarity=[[0.5, 0.1, 0], [0.1, 2, 0], [0, 0, 0]])
    motors = np.array([[0.0], [0.6]])
    predicted = tendon.predict(tendon.Model.from_calibration(stored), tendon.Log(motors, np.zeros((2, 3))))
    np.testing.assert_allclose(predicted.tips_mm, [[100, 0, 0], [100, 0, 0.5]], atol=1e-9)
    leverage = 0.5 + 0.2 * motors[:, 0] + 2 * motors[:, 0] ** 2
    np.testing.assert_allclose(predicted.radius95_mm**2, 0.3**2 * (1 + leverage) + 0.8**2 * bool(later))
    stored.parameters["familiarity"].pop()
    with pytest.raises(InputError, match="do not fit together"):
        tendon.Model.from_calibration(stored)


def test_doubt_about_a_weight_that_does_not_exist_is_refused(rehearsal):
    damaged = rehearsal.calibration.model_copy(deep=True)
    damaged.parameters["doubt"]["weights"][0] = [0, 10_000]
    with pytest.raises(InputError, match="do not fit together"):
        tendon.Model.from_calibration(damaged)


@pytest.mark.parametrize("part", ["weights", "layers", "motors"])
def test_a_damaged_calibration_is_refused_before_any_kernel_reads_it(rehearsal, part):
    parameters = rehearsal.calibration.parameters
    with pytest.raises(InputError, match="do not fit together"):
        tendon.Model.from_calibration(
            rehearsal.calibration.model_copy(
                update={"parameters": {**parameters, part: parameters[part][:-1]}}
            )
        )
