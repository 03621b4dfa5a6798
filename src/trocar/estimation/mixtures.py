"""Gaussian mixtures with full covariances, by expectation-maximisation from k-means."""

import math
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats

_STARTS, _MOST_ROUNDS = 5, 100
_SETTLED = 1e-3
"""A change in the mean log-likelihood."""


class GaussianMixture(NamedTuple):
    weights: Floats
    means: Floats
    covariances: Floats

    def log_densities(self, rows: Floats) -> Floats:
        """Components x rows, each with its weight."""
        offsets = rows - self.means[:, None]
        squares = np.sum(offsets @ np.linalg.inv(self.covariances) * offsets, axis=2)
        log_sizes = np.log(self.weights) - np.linalg.slogdet(2 * np.pi * self.covariances)[1] / 2
        return np.asarray(log_sizes[:, None] - squares / 2)

    def bic(self, rows: Floats) -> float:
        count, width = self.means.shape
        unknowns = count * (width + 1) * (width + 2) // 2 - 1
        return float(unknowns * math.log(len(rows)) - 2 * np.logaddexp.reduce(self.log_densities(rows)).sum())


def fit_mixture(rows: Floats, components: int, added_variance: float) -> GaussianMixture:
    """A component that k-means leaves empty is dropped."""
    from scipy.cluster.vq import kmeans, vq

    nearest = vq(rows, kmeans(rows, components, _STARTS, rng=np.random.default_rng(0))[0])[0]
    shares, before = (nearest == np.unique(nearest)[:, None]).astype(float), -math.inf
    for _ in range(_MOST_ROUNDS):
        log_densities = _most_likely(rows, shares, added_variance).log_densities(rows)
        log_likelihoods = np.logaddexp.reduce(log_densities)
        shares = np.exp(log_densities - log_likelihoods)
        if abs(log_likelihoods.mean() - before) < _SETTLED:
            break
        before = log_likelihoods.mean()
    return _most_likely(rows, shares, added_variance)


def _most_likely(rows: Floats, shares: Floats, added_variance: float) -> GaussianMixture:
    counts = shares.sum(axis=1) + 1e-15
    means = shares @ rows / counts[:, None]
    offsets = rows - means[:, None]
    covariances = (shares[..., None] * offsets).transpose(0, 2, 1) @ offsets / counts[:, None, None]
    return GaussianMixture(counts / counts.sum(), means, covariances + added_variance * np.eye(rows.shape[1]))
