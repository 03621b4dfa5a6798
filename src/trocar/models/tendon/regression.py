"""Robust Gauss-Newton fitting of `tip = chain(weights @ features)`, with priors that the data rescales."""

from functools import partial
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.estimation.gauss_newton import GaussNewton
from trocar.robot.chain import Chain

MEDIAN_PER_SIGMA = 1.538
"""The median length of a 3D error that is normal with unit deviation along each axis."""

# Student's t with this many degrees of freedom lets a gross outlier count for next to nothing.
_FREEDOM = 4.0
# Neighbouring rows share their errors, so several are worth one independent measurement.
_ROWS_PER_MEASUREMENT = 6.0
_MOST_CURVATURE_ROWS = 4000
_SMALLEST_SIGMA_MM = 1e-4
_PRIOR_WEIGHTS = 0.5


class Prior(NamedTuple):
    """All are drives x features."""

    mean: Floats
    deviation: Floats
    """Zero holds a weight at its mean."""
    groups: Ints
    """Weights in one group have their deviations rescaled together. Group 0 keeps its own."""


class Solution(NamedTuple):
    weights: Floats
    prior: Prior
    """With the deviations as rescaled."""
    variance: Floats
    """Of each weight, given the data."""


def locate_tips(chain: Chain, drives: Floats) -> tuple[Floats, Floats]:
    """Tip positions, and their 3 x drives Jacobians, for rows of drive positions."""
    poses, jacobians = chain.along(drives)
    return poses[:, :3, 3], jacobians[:, :3]


def lengths(vectors: Floats) -> Floats:
    result: Floats = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return result


def regress(
    chain: Chain,
    start: Floats,
    prior: Prior,
    features: Floats,
    tips: Floats,
    iterations: int,
    rescale: int = 0,
) -> Solution:
    """The last `rescale` iterations also move each group's deviation towards what the evidence supports."""
    free = np.nonzero(prior.deviation)
    scale, mean = prior.deviation[free], prior.mean[free]
    solver = GaussNewton((start[free] - mean) / scale, prior.groups[free], _PRIOR_WEIGHTS)
    stride = -(-len(tips) // _MOST_CURVATURE_ROWS)

    def model(x: Floats) -> tuple[Floats, Floats, Floats]:
        weights = start.copy()
        weights[free] = mean + x * scale
        predicted, jacobians = locate_tips(chain, features @ weights.T)
        return tips - predicted, jacobians, weights

    errors, jacobians, weights = found = model(solver.x)
    for left in range(iterations, 0, -1):
        sigma = max(float(np.median(lengths(errors))) / MEDIAN_PER_SIGMA, _SMALLEST_SIGMA_MM)
        trust = (_FREEDOM + 3) / (_FREEDOM * sigma**2 + lengths(errors) ** 2) / _ROWS_PER_MEASUREMENT
        slope = (np.einsum("rid,ri->dr", jacobians, errors * trust[:, None]) @ features)[free] * scale
        curvature = _curvature(jacobians[::stride], features[::stride], trust[::stride] * stride, prior)
        solver.linearise(curvature, slope)
        if left <= rescale:
            covariance = solver.covariance()
            solver.update_priors(solver.minimum(covariance), covariance)
        found = solver.descend(solver.damped_steps(), model, partial(_misfit, sigma), found)
        errors, jacobians, weights = found
        if solver.gain < 1e-4 and not rescale:
            break
    deviation, variance = np.zeros((2, *weights.shape))
    deviation[free] = scale * np.sqrt(solver.variances)
    variance[free] = scale**2 * np.diag(solver.covariance())
    return Solution(weights, prior._replace(deviation=deviation), variance)


def _misfit(sigma: float, found: tuple[Floats, ...]) -> float:
    total = np.log1p((lengths(found[0]) / sigma) ** 2 / _FREEDOM).sum()
    return float((_FREEDOM + 3) * total / _ROWS_PER_MEASUREMENT)


def _curvature(jacobians: Floats, features: Floats, trust: Floats, prior: Prior) -> Floats:
    """The normal matrix, whose product is taken in single precision: it only steers the steps."""
    weighted = (jacobians * np.sqrt(trust)[:, None, None]).astype(np.float32).transpose(2, 1, 0).copy()
    columns = features.T.astype(np.float32)
    design = np.empty((np.count_nonzero(prior.deviation), 3, len(features)), dtype=np.float32)
    first = 0
    for by_drive, deviations in zip(weighted, prior.deviation, strict=True):
        used = np.flatnonzero(deviations)
        scaled = columns[used] * deviations[used, None].astype(np.float32)
        np.multiply(scaled[:, None], by_drive, out=design[first : first + len(used)])
        first += len(used)
    flat = design.reshape(len(design), -1)
    curvature: Floats = (flat @ flat.T).astype(float)
    curvature[np.diag_indices_from(curvature)] *= 1 + 1e-5  # Rounding must not make it indefinite.
    return curvature
