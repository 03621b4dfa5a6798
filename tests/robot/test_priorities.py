import daqp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from trocar.robot import solve_in_order


def solved(rows, targets, ends, low, high, damping=0.01):
    step = np.empty(rows.shape[1])
    solve_in_order(rows, targets, np.array(ends), np.full(len(ends), damping), low, high, step)
    return step


def problem(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(5, 6)) * (rng.random(6) > 0.15)
    return rows, rng.normal(size=5) * rng.choice([0.2, 3]), -rng.random(6), rng.random(6)


@given(st.integers(0, 10_000))
def test_one_level_is_bounded_least_squares(seed):
    rows, targets, low, high = problem(seed)
    damped = np.vstack([rows[:3], 0.01 * np.eye(6)]), np.r_[targets[:3], np.zeros(6)]
    expected = lsq_linear(*damped, (low, high), method="bvls", tol=1e-14).x
    np.testing.assert_allclose(solved(rows, targets, [3], low, high), expected, atol=1e-6)


@given(st.integers(0, 10_000))
def test_a_later_level_never_disturbs_an_earlier_one_however_much_it_wants(seed):
    rows, targets, low, high = problem(seed)
    first = solved(rows, targets, [2], low, high)
    both = solved(rows, targets * [1, 1, 1e3, 1e3, 1e3], [2, 5], low, high)
    assert np.all((low <= both) & (both <= high))
    np.testing.assert_allclose(rows[:2] @ both, rows[:2] @ first, atol=1e-5)


@given(st.integers(0, 10_000))
def test_the_second_level_does_as_well_as_a_quadratic_program(seed):
    rows, targets, low, high = problem(seed)
    targets[:2] = rows[:2] @ (low + high) / 4
    first, kept = solved(rows, targets, [2], low, high), rows[:2]
    hessian, slope = rows[2:].T @ rows[2:] + 1e-4 * np.eye(6), -rows[2:].T @ targets[2:] - 1e-4 * first
    equalities = np.array([0] * 6 + [5, 5], dtype=np.int32)
    expected, _, status, _ = daqp.solve(
        hessian, slope, kept, np.r_[high, kept @ first], np.r_[low, kept @ first], equalities
    )
    assert status == 1
    np.testing.assert_allclose(solved(rows, targets, [2, 5], low, high), expected, atol=1e-4)
