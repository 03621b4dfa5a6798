"""Robust Gauss-Newton fitting of `tip = chain(weights @ features)`, with priors that the data rescales."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.robot.chain import Chain

MEDIAN_PER_SIGMA = 1.538
"""The median length of a 3D error that is normal with unit deviation along each axis."""

# Student's t with this many degrees of freedom lets a gross outlier count for next to nothing.
_FREEDOM = 4.0
# Neighbouring rows share their errors, so several are worth one independent measurement.
_ROWS_PER_MEASUREMENT = 6.0
_MOST_CURVATURE_ROWS = 4000
_SMALLEST_SIGMA_MM = 1e-4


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
    scale, groups = prior.deviation[free], prior.groups[free]
    stretch = np.ones(len(scale))
    stride = -(-len(tips) // _MOST_CURVATURE_ROWS)
    weights, damping = start.copy(), 0.0
    predicted, jacobians = locate_tips(chain, features @ weights.T)
    for left in range(iterations, 0, -1):
        errors = tips - predicted
        sigma = max(float(np.median(lengths(errors))) / MEDIAN_PER_SIGMA, _SMALLEST_SIGMA_MM)
        trust = (_FREEDOM + 3) / (_FREEDOM * sigma**2 + lengths(errors) ** 2) / _ROWS_PER_MEASUREMENT
        # In units of each weight's deviation, which keeps the equations well conditioned.
        offset = (weights - prior.mean)[free] / scale
        slope = (np.einsum("rid,ri->dr", jacobians, errors * trust[:, None]) @ features)[free] * scale
        curvature = _curvature(jacobians[::stride], features[::stride], trust[::stride] * stride, prior)
        if left <= rescale:
            stretch = _rescaled(curvature, slope + curvature @ offset, stretch, groups)
        curvature[np.diag_indices_from(curvature)] += 1 / stretch
        before = _cost(errors, sigma) + offset**2 @ (1 / stretch)
        for _ in range(6):
            damped = curvature + np.diag(damping * np.diag(curvature))
            step = np.linalg.solve(damped, slope - offset / stretch)
            trial = weights.copy()
            trial[free] += step * scale
            trial_tips, trial_jacobians = locate_tips(chain, features @ trial.T)
            after = _cost(tips - trial_tips, sigma) + (offset + step) ** 2 @ (1 / stretch)
            if after < before:
                weights, predicted, jacobians, damping = trial, trial_tips, trial_jacobians, damping / 10
                break
            damping = max(10 * damping, 1e-4)
        if before - after < 1e-4 * before and not rescale:
            break
    deviation, variance = np.zeros((2, *weights.shape))
    deviation[free] = scale * np.sqrt(stretch)
    variance[free] = scale**2 * np.diag(np.linalg.inv(curvature))
    return Solution(weights, prior._replace(deviation=deviation), variance)


def _cost(errors: Floats, sigma: float) -> float:
    total = np.log1p((lengths(errors) / sigma) ** 2 / _FREEDOM).sum()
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


def _rescaled(curvature: Floats, pull: Floats, stretch: Floats, groups: Ints) -> Floats:
    """MacKay's update of each group's variance, held towards its first value by half a weight's worth."""
    covariance = np.linalg.inv(curvature + np.diag(1 / stretch))
    determined = np.clip(1 - np.diag(covariance) / stretch, 0, 1)
    ratios = (np.bincount(groups, (covariance @ pull) ** 2) + 0.5) / (np.bincount(groups, determined) + 0.5)
    ratios[0] = 1.0
    result: Floats = ratios[groups]
    return result
