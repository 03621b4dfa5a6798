"""The gauge's filter, against a force that is known."""

import numpy as np
import pytest

from trocar.robot.contact.gauge import Gauge


@pytest.mark.parametrize("rate_n_s", [40.0, -40.0])
def test_it_knows_how_far_it_trails_a_changing_force(rate_n_s):
    gauge = Gauge(0.0, 0.0, 0.002)
    for tick in range(100):
        true_n = 10 + rate_n_s * 0.002 * tick
        gauge.update(np.array([0, 0, -true_n, 0, 0, 0]), np.eye(4), np.zeros(3))
    assert abs(true_n - gauge.axial_n) > 0.25
    assert gauge.axial_n + gauge.behind_n == pytest.approx(true_n, abs=1e-3)
