import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trocar.estimation.alignment import NotAlignableError, align, align_by_taps
from trocar.estimation.signals import Signal


def motion(seed):
    rng = np.random.default_rng(seed)
    rates, phases = rng.uniform(0.9, 2.1, 25), rng.uniform(0, 7, 25)
    return lambda time_s: np.sin(np.outer(time_s, rates) + phases).sum(axis=1, keepdims=True) / 3.5


def recorded(source, rate_hz, seconds, lag_s=0.0, drift=0.0, start_s=0.0, seed=0):
    true_s = np.arange(start_s, start_s + seconds, 1 / rate_hz)
    noise = np.random.default_rng(seed).normal(0, 0.05, (len(true_s), 1))
    return Signal(true_s * (1 + drift) + lag_s, source(true_s) + noise)


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from([0.0, -0.064, 7.3, 1.7e9]),
    st.sampled_from([0.0, 0.003, -0.018]),
    st.sampled_from([(100, 5), (10, 1), (5, 40), (25, 25)]),
    st.floats(-20, 20),
)
def test_it_recovers_offset_and_drift_whatever_the_rates_sign_and_epoch(
    seed, lag_s, drift, rates_hz, start_s
):
    a = recorded(motion(seed), rates_hz[0], 120)
    b = recorded(motion(seed), rates_hz[1], 120, lag_s, drift, start_s, seed=1)
    found = align(a, Signal(b.time_s, -3 * b.values + 10))
    assert found.lag_s == pytest.approx(lag_s, abs=0.03)
    assert found.drift == pytest.approx(drift, abs=4e-4)
    np.testing.assert_allclose(found.on_a(found.on_b(a.time_s)), a.time_s, atol=1e-5)


@pytest.mark.parametrize(("seconds", "start_s"), [(3600, 0), (60, 2900)])
def test_an_hour_aligns_with_another_or_with_any_minute_of_it(seconds, start_s):
    a, b = recorded(motion(3), 20, 3600), recorded(motion(3), 5, seconds, 12.0, 1e-4, start_s, seed=1)
    assert align(a, b).on_b(np.array(start_s + 30.0)) == pytest.approx((start_s + 30) * 1.0001 + 12, abs=0.02)


def test_unrelated_motions_are_refused():
    with pytest.raises(NotAlignableError):
        align(recorded(motion(1), 10, 200), recorded(motion(2), 10, 200))


def test_a_periodic_motion_is_ambiguous_until_the_lag_is_limited():
    a, b = (recorded(lambda t: np.sin(1.5 * t)[:, None], 20, 60, lag, seed=int(lag * 10)) for lag in (0, 0.4))
    with pytest.raises(NotAlignableError, match="equally well"):
        align(a, b)
    assert align(a, b, max_lag_s=1.0).lag_s == pytest.approx(0.4, abs=0.01)


def test_stamps_that_agree_are_kept():
    a, b = recorded(motion(4), 20, 60), recorded(motion(4), 5, 60, 0.1, seed=1)
    assert align(a, b, close_s=0.3)[:2] == (0, 0)
    assert align(a, b, close_s=0.05).lag_s == pytest.approx(0.1, abs=0.02)


def test_two_taps_give_offset_and_drift_despite_a_glitch():
    def tapped(time_s):
        since_s = time_s[:, None] - [5.0, 85.0]
        ring = np.where(since_s >= 0, np.exp(-np.abs(since_s) / 0.05), 0).sum(axis=1, keepdims=True)
        return np.sin(1.5 * time_s)[:, None] + 6 * ring

    a, b = recorded(tapped, 100, 90), recorded(tapped, 40, 90, 33.0, 0.01, seed=1)
    a.values[130] += 30
    found = align_by_taps(a, b)
    assert (found.lag_s, found.drift) == (pytest.approx(33, abs=0.03), pytest.approx(0.01, abs=5e-4))
    with pytest.raises(NotAlignableError, match="no tap"):
        align_by_taps(a, recorded(motion(1), 40, 90))
