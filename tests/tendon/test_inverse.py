"""Inverse kinematics, judged by the model's own `move` and by the phantom's truth."""

import copy
import json

import numpy as np
import pytest

from trocar.core.errors import InputError
from trocar.formats.tables import read_table

ANGLES = np.linspace(0, 2 * np.pi, 60)
CIRCLE = np.column_stack([6 * np.cos(ANGLES), 6 * np.sin(ANGLES), np.full(60, 36)])


@pytest.fixture
def ends(model):
    return np.array([(motor.lower, motor.upper) for motor in model.parameters.motors]).T


def test_goals_in_reach_are_reached_within_the_ranges_from_any_state(model, ends):
    rng, state = np.random.default_rng(0), None
    for _ in range(200):
        goal = model.move(np.clip(rng.uniform(*1.2 * ends), *ends), state).tip_mm  # Many at a motor's end.
        solution = model.inverse(goal, state)
        tip_mm, _, state = model.move(solution.motors, state)
        assert np.linalg.norm(tip_mm - goal) <= 0.01
        assert np.all((ends[0] <= solution.motors) & (solution.motors <= ends[1]))
        np.testing.assert_array_equal(solution.state, state)


def test_a_path_keeps_its_posture_and_its_backlash_is_made_up_for_on_the_phantom(model, rehearsal):
    def follow(circle, remembers):
        phantom, errors_mm, solutions = copy.deepcopy(rehearsal.phantom), [], []
        state = model.move(phantom.motors).state
        for goal in circle:
            solutions.append(model.inverse(goal, state if remembers else None))
            state = solutions[-1].state
            for motors in np.linspace(phantom.motors, solutions[-1].motors, 8):
                phantom.tool.settle(motors.tolist(), 0.1)
            phantom.motors = motors
            errors_mm.append(np.linalg.norm(phantom.truth()["tip_mm"] - goal))
        return np.mean(errors_mm[10:]), solutions

    # Rounding decides which of many postures a path takes, so one path would not do.
    circles = [np.roll(CIRCLE[:-1], start, axis=0) for start in range(0, 60, 10)]
    errors_mm, paths = zip(*(follow(circle, True) for circle in circles), strict=True)
    forgetful_mm, _ = follow(CIRCLE, False)
    assert np.mean(errors_mm) < min(model.parameters.radius95_mm, forgetful_mm / 2)
    assert not any(solution.new_posture for path in paths for solution in path)
    assert np.abs(np.diff([[solution.motors for solution in path] for path in paths], axis=1)).max() < 0.2


def test_a_goal_out_of_reach_gets_a_reason_and_no_motors(model):
    state = model.inverse(CIRCLE[0]).state
    solution = model.inverse([0, 0, 50], state)
    assert (solution.motors, solution.state is state) == (None, True)
    assert solution.reason.startswith("out of reach")
    assert solution.miss_mm == pytest.approx(50 - 38, abs=1.5)  # The straight tool is 38 mm long.


@pytest.mark.parametrize("goal", [[1, 2], [0, np.nan, 0], "tip", np.eye(3), [1e300, 0, 0]])
def test_a_goal_that_is_no_point_is_refused(model, goal):
    with pytest.raises(InputError, match="not a point"):
        model.inverse(goal)


def test_motors_in_place_of_a_state_are_refused(model):
    with pytest.raises(InputError, match="not a state"):
        model.inverse([0, 0, 36], np.zeros(6))


def test_solve_gives_each_row_its_motors_or_its_reason(trocar, rehearsal, model, tmp_path):
    rehearsal.calibration.save(tmp_path / "tool.json")
    rows = ["goal_x_m,goal_y_m,goal_z_m", "0.006,0,0.036", "0,0,0.09", "0.001,,0.036", "0,0.006,0.036"]
    (tmp_path / "goals.csv").write_text("\n".join(rows))
    command = ["tendon", "solve", tmp_path / "tool.json", tmp_path / "goals.csv", "-o", tmp_path / "out.csv"]
    assert json.loads(trocar(*command, "--start=0,0.5,0,0,0,0.4", "--json").out)["reached"] == 2
    table = read_table(tmp_path / "out.csv")
    assert [text[:12] for text in table.text("reason")] == ["", "out of reach", "a coordinate", ""]
    motors, state = table.numbers(table.names[:6]), model.move(np.array([0, 0.5, 0, 0, 0, 0.4])).state
    assert np.isnan(motors[1:3]).all()
    for row, goal in ((0, [6, 0, 36]), (3, [0, 6, 36])):
        tip_mm, _, state = model.move(motors[row], state)
        assert np.linalg.norm(tip_mm - goal) <= 0.01 < table.numbers(["radius95_mm"])[row, 0]
    assert [trocar(*command, f"--start={start}").code for start in ("0,1", "a", "12,0,0,0,0,0")] == [2] * 3
