import numpy as np
import pytest
from scipy import stats

from trocar.estimation.radius import RunningRadius, conformal_multiple


def test_a_conformal_multiple_holds_95_percent_of_further_errors_even_from_few():
    scores = np.random.default_rng(0).exponential(size=(2000, 39))
    held = stats.expon.cdf([conformal_multiple(each) for each in scores])
    assert held.mean() == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("size", [0.3, 3.0])
def test_a_running_radius_finds_the_size_of_the_errors_soon_and_their_tails_in_time(size):
    scores = size * np.linalg.norm(np.random.default_rng(0).standard_t(4, (3000, 3)), axis=1) / 6**0.5
    radius, radii = RunningRadius(), []
    for score in scores:
        radii.append(radius.value)
        radius.add(score)
    assert 0.5 < np.median(radii[20:40]) / np.quantile(scores, 0.95) < 2
    assert np.mean(scores <= radii) == pytest.approx(0.95, abs=0.01)
