import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trocar.estimation.recursive import forget, learn, prediction_variance


@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 3))
def test_without_drift_it_equals_ridge_regression(seed, size, outputs):
    rng = np.random.default_rng(seed)
    features, wanted = rng.normal(size=(30, size)), rng.normal(size=(30, outputs))
    weights, covariance, gain = np.zeros((size, outputs)), 2.0 * np.eye(size), np.empty(size)
    for row, target in zip(features, wanted, strict=True):
        learn(
            weights,
            covariance,
            gain,
            target - row @ weights,
            prediction_variance(covariance, row, gain) + 0.5,
        )
    precision = features.T @ features / 0.5 + np.eye(size) / 2.0
    np.testing.assert_allclose(weights, np.linalg.solve(precision, features.T @ wanted / 0.5), atol=1e-9)
    np.testing.assert_allclose(covariance, np.linalg.inv(precision), atol=1e-9)


def test_with_no_news_it_returns_to_the_prior_and_no_further():
    weights, covariance, prior = np.ones((2, 1)), np.array([[0.1, 0.05], [0.05, 0.1]]), np.array([3.0, 4.0])
    for _ in range(500):
        forget(weights, covariance, prior, np.array([0.9, 1.0]))
    np.testing.assert_allclose(weights[:, 0], [0, 1], atol=1e-12)
    np.testing.assert_allclose(covariance, np.diag([3.0, 0.1]), atol=1e-12)
