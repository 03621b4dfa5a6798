"""The tare and the guards that every robot shares."""

import math

import numpy as np
import pytest

from trocar.robot.guards import ForceLevel, ForceLimits, FrozenEncoders, strays
from trocar.robot.tare import Tare


def test_a_tare_is_the_mean_of_its_readings_and_knows_their_noise():
    readings = np.random.default_rng(0).normal(0.4, 0.02, (2000, 1))
    tare = Tare(np.zeros(1), memory=math.inf, settling=1, noise_memory=math.inf)
    for reading in readings:
        tare.add(reading - tare.zero_n, (reading - tare.zero_n).item())
    assert (tare.zero_n.item(), tare.noise_n) == (
        pytest.approx(readings.mean()),
        pytest.approx(0.02, rel=0.05),
    )
    tare.restart()
    tare.add(1 - tare.zero_n, 0.0)
    assert tare.zero_n == pytest.approx(1)


def test_each_force_has_its_level_and_nan_stops():
    levels = map(ForceLimits(contact=0.1, warning=1, stop=2).level, (0.1, 1, 2, 2.1, math.nan))
    assert list(levels) == [*ForceLevel, ForceLevel.STOP]


def test_a_robot_strays_only_when_far_from_every_recent_command():
    assert not strays([[9, 0], [0.8, 0.8]], 1, per_axis=True)
    assert strays([[9, 0], [0.8, 0.8]], 1)
    assert strays([[0, math.nan]], 1, per_axis=True)


@pytest.mark.parametrize(("asked", "measured", "frozen"), [(0, 0, False), (1, 1, False), (1, 0, True)])
def test_still_encoders_are_frozen_only_under_a_moving_command(asked, measured, frozen):
    encoders = FrozenEncoders(0.01, after_s=0.4)
    found = [encoders.check(t, np.array([measured * t]), np.array([asked * t])) for t in np.arange(0, 1, 0.1)]
    assert (any(found[:5]), found[-1]) == (False, frozen)
