"""Hazard 11: whatever is asked, the motion stays within its limits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trocar.core.errors import InputError
from trocar.robot import LimitGate

LOWER, UPPER = np.array([-1, 0, -np.inf]), np.array([0.5, 200, np.inf])
SPEED, ACCELERATION, TICK_S = np.array([2, 100, 1]), np.array([10, 900, 30]), 0.01


def gate_at(start, allowed=None):
    gate = LimitGate(LOWER, UPPER, SPEED, ACCELERATION, TICK_S, allowed)
    gate.start(np.array(start, dtype=float))
    return gate


@given(st.integers(0, 10_000))
def test_random_commands_never_pass_a_limit_of_position_speed_or_acceleration(seed):
    rng, start = np.random.default_rng(seed), [0.2, 150, 0]
    gate, sent = gate_at(start), [start, start]
    for _ in range(12):
        wild = rng.normal(size=3) * 10.0 ** rng.integers(-2, 9, size=3)
        wanted = [wild, wild, wild * [1, np.nan, 1], wild * np.inf, None, wild[:2]][rng.integers(6)]
        sent += [gate.command(wanted) for _ in range(rng.integers(1, 90))]
    assert np.all((np.array(sent) >= LOWER - 1e-9) & (np.array(sent) <= UPPER + 1e-9))
    assert np.all(np.abs(np.diff(sent, axis=0)) <= SPEED * TICK_S + 1e-9)
    assert np.all(np.abs(np.diff(sent, 2, axis=0)) <= ACCELERATION * TICK_S**2 + 1e-9)


def test_nothing_passes_before_the_measured_position_is_known():
    assert LimitGate(LOWER, UPPER, SPEED, ACCELERATION, TICK_S).command(np.zeros(3)) is None


def test_a_gentle_motion_passes_unchanged_and_a_fast_one_keeps_its_direction():
    gate = gate_at([0, 100, 0])
    for wanted in gate.positions + np.outer(1 - np.cos(np.arange(100) / 50), [0.1, 10, 0.2]):
        np.testing.assert_allclose(gate.command(wanted), wanted)
    gate = gate_at([0, 100, 0])
    for _ in range(10):
        moved = gate.command(np.array([0.4, 20, 3])) - [0, 100, 0]
        np.testing.assert_allclose(moved / moved[0], [1, -200, 7.5])


@pytest.mark.parametrize("failure", [None, np.array([0, np.nan, 0])])
def test_a_failed_solve_brakes_to_rest(failure):
    gate = gate_at([-1, 0, 0])
    for _ in range(30):
        gate.command(np.array([0.5, 0, 0]))
    steps = [gate.command(failure) is not None and gate.step[0] for _ in range(25)]
    np.testing.assert_allclose(steps, np.maximum(0, 0.02 - 0.001 * np.arange(1, 26)), atol=1e-12)


def test_it_brakes_before_the_edge_of_the_workspace_and_can_come_back():
    gate = gate_at([0, 0, 0], allowed=lambda positions: positions[1] <= 60)
    reached = [gate.command(np.array([0, 200, 0.0]))[1] for _ in range(150)]
    assert 59 < max(reached) <= 60
    assert [gate.command(np.zeros(3))[1] for _ in range(20)][-1] < 50


def test_from_beyond_a_limit_it_only_moves_inward():
    gate = gate_at([0.7, 0, 0])
    assert gate.command(np.array([0.9, 0, 0]))[0] == 0.7
    assert 0.69 < gate.command(np.zeros(3))[0] < 0.7


@pytest.mark.parametrize("limits", [(1, 0, 1, 1), (0, 1, np.inf, 1), (0, 1, 1, 0), (np.nan, 1, 1, 1)])
def test_limits_that_limit_nothing_are_refused(limits):
    with pytest.raises(InputError):
        LimitGate(*([limit] for limit in limits), TICK_S)
