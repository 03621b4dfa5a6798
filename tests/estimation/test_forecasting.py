import numpy as np
import pytest

from trocar.core.errors import InputError
from trocar.estimation.forecasting import Forecaster


def wave(time_s):
    return np.column_stack([5 * np.sin(1.5 * time_s), 100 + 2 * np.cos(1.5 * time_s) ** 2])


@pytest.mark.parametrize(("rate_hz", "horizon_s"), [(5, 0.4), (10, 1.0), (25, 0.13), (100, 0.5)])
def test_it_learns_a_wave_at_any_rate_with_uneven_stamps(rate_hz, horizon_s):
    time_s = 1.7e9 + np.cumsum(np.random.default_rng(0).uniform(0.7, 1.3, 60 * rate_hz)) / rate_hz
    ahead, _ = Forecaster(2, horizon_s).run(time_s, wave(time_s))
    late = slice(40 * rate_hz, None)
    holding = np.abs(wave(time_s) - wave(time_s + horizon_s))[late].mean()
    assert np.abs(ahead - wave(time_s + horizon_s))[late].mean() < 0.05 * holding


def test_batches_change_nothing_so_no_later_row_is_used():
    time_s = np.arange(400) / 10
    values = wave(time_s) + np.random.default_rng(1).normal(0, 0.2, (400, 2))
    values[200:230] = np.nan
    whole, forecaster = Forecaster(2, 0.5).run(time_s, values), Forecaster(2, 0.5)
    rows = [forecaster.run(time_s[i : i + 1], values[i : i + 1]) for i in range(400)]
    for together, apart in zip(whole, zip(*rows, strict=True), strict=True):
        np.testing.assert_array_equal(together, np.concatenate(apart))
    assert np.isnan(whole[0][200:230]).all()
    assert np.isfinite(whole[0][230:]).all()


def test_the_radius_covers_an_unpredictable_walk():
    walk = np.cumsum(np.random.default_rng(2).normal(size=(6000, 3)), axis=0)
    ahead, radius = Forecaster(3, 0.3).run(np.arange(6000) / 10, walk)
    errors = np.linalg.norm(ahead[:-3] - walk[3:], axis=1)[1000:]
    assert np.mean(errors <= radius[1000:-3]) == pytest.approx(0.95, abs=0.015)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(3.0, rel=0.1)


def test_the_radius_holds_while_many_forecasts_await_their_outcome():
    walk = np.cumsum(np.random.default_rng(3).normal(size=(6000, 1)), axis=0)
    ahead, radius = Forecaster(1, 4.0).run(np.arange(6000) / 10, walk)
    errors, radius = np.abs(ahead[:-40] - walk[40:])[1000:, 0], radius[1000:-40]
    assert np.mean(errors <= radius) == pytest.approx(0.95, abs=0.015)
    assert np.median(radius) < 2.5 * np.sqrt(np.mean(errors**2))


def test_the_unit_does_not_matter():
    time_s = np.arange(300) / 10
    values = wave(time_s) + np.random.default_rng(1).normal(0, 0.2, (300, 2))
    in_mm, in_m = (Forecaster(2, 0.5).run(time_s, values / unit) for unit in (1, 1024))
    for one, other in zip(in_mm, in_m, strict=True):
        np.testing.assert_allclose(one, 1024 * other, rtol=1e-4)


def test_a_constant_is_forecast_exactly():
    ahead, radius = Forecaster(1, 0.5).run(np.arange(100) / 10, np.full((100, 1), 7.0))
    assert (ahead[-1, 0], radius[-1]) == pytest.approx((7.0, 0.0))


@pytest.mark.parametrize("horizon_s", [0, -1, 11, np.nan])
def test_a_horizon_out_of_range_is_refused(horizon_s):
    with pytest.raises(InputError, match="cannot forecast"):
        Forecaster(1, horizon_s)
