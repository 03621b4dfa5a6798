"""Robust Gauss-Newton fitting of `pose = chain(weights @ features)`, with priors that the data rescales."""

from functools import partial
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.estimation.gauss_newton import GaussNewton
from trocar.robot.chain import Chain

MEDIAN_PER_SIGMA = 1.538
"""The median length of a 3D error that is normal with unit deviation along each axis."""
SAMPLE_ROWS = 3000
"""This many stand for a long log wherever a figure only steers the fit."""

# Student's t with this many degrees of freedom lets a gross outlier count for next to nothing.
_FREEDOM = 4.0
# Neighbouring rows share their errors, so several are worth one independent measurement.
_ROWS_PER_MEASUREMENT = 6.0
_SMALLEST_SIGMA = 1e-4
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
    curvature: Floats
    """What the data say of the weights that have a deviation, row by row and in units of it."""


class Tracked(NamedTuple):
    tips: Floats
    rotations: Floats | None = None
    """Rows of 3 x 3, or of NaN where the tracker gave only a point."""

    def rows(self, rows: Ints) -> "Tracked":
        return Tracked(self.tips[rows], None if self.rotations is None else self.rotations[rows])

    def errors(self, chain: Chain, drives: Floats) -> tuple[Floats, Floats]:
        """Rows of the tip's error in mm and then any turn in rad, and their Jacobians by the drives."""
        poses, jacobians = chain.along(drives)
        errors = self.tips - poses[:, :3, 3]
        if self.rotations is None:
            return errors, jacobians[:, :3]
        jacobians[np.isnan(self.rotations[:, 0, 0]), 3:] = 0.0
        return np.hstack([errors, turns_between(poses[:, :3, :3], self.rotations)]), jacobians


def turns_between(starts: Floats, ends: Floats) -> Floats:
    """Rotation vectors about the tracker's axes. Zero where a rotation is missing."""
    from scipy.spatial.transform import Rotation

    turns = ends @ starts.mT
    turns[np.isnan(turns[:, 0, 0])] = np.eye(3)
    return np.asarray(Rotation.from_matrix(turns).as_rotvec())


def sigmas(errors: Floats) -> Floats:
    """A robust deviation for each column: one for the three of position, and one for those of a turn."""
    parts = lengths(errors.reshape(len(errors), -1, 3)).T
    medians = np.array([np.median(part[part > 0]) if part.any() else 0.0 for part in parts])
    return np.asarray(np.maximum(medians / MEDIAN_PER_SIGMA, _SMALLEST_SIGMA).repeat(3))


def sample(rows: int) -> Ints:
    """At random, since a stride may see only one phase of a repeated motion."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:SAMPLE_ROWS])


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
    tracked: Tracked,
    iterations: int,
    rescale: int = 0,
) -> Solution:
    """The last `rescale` iterations also move each group's deviation towards what the evidence supports."""
    free = np.nonzero(prior.deviation)
    scale, mean = prior.deviation[free], prior.mean[free]
    solver = GaussNewton((start[free] - mean) / scale, prior.groups[free], _PRIOR_WEIGHTS)
    some = sample(len(features))

    def model(x: Floats) -> tuple[Floats, Floats, Floats]:
        weights = start.copy()
        weights[free] = mean + x * scale
        return *tracked.errors(chain, features @ weights.T), weights

    errors, jacobians, weights = found = model(solver.x)
    for left in range(iterations, 0, -1):
        sigma = sigmas(errors)
        trust = (_FREEDOM + len(sigma)) / (_FREEDOM + lengths(errors / sigma) ** 2) / _ROWS_PER_MEASUREMENT
        trust = trust[:, None] / sigma**2
        slope = (np.einsum("rid,ri->dr", jacobians, errors * trust) @ features)[free] * scale
        curvature = _curvature(jacobians[some], features[some], trust[some] * len(trust) / len(some), prior)
        solver.linearise(curvature, slope)
        if left <= rescale:
            covariance = solver.covariance()
            solver.update_priors(solver.minimum(covariance), covariance)
        found = solver.descend(solver.damped_steps(), model, partial(_misfit, sigma), found)
        errors, jacobians, weights = found
        if solver.gain < 1e-4 and not rescale:
            break
    deviation, rescaled = np.zeros(weights.shape), np.sqrt(solver.variances)
    deviation[free] = scale * rescaled
    return Solution(weights, prior._replace(deviation=deviation), curvature * np.outer(rescaled, rescaled))


def _misfit(sigma: Floats, found: tuple[Floats, ...]) -> float:
    total = np.log1p(lengths(found[0] / sigma) ** 2 / _FREEDOM).sum()
    return float((_FREEDOM + len(sigma)) * total / _ROWS_PER_MEASUREMENT)


def _curvature(jacobians: Floats, features: Floats, trust: Floats, prior: Prior) -> Floats:
    """The normal matrix, whose product is taken in single precision: it only steers the steps."""
    weighted = (jacobians * np.sqrt(trust)[..., None]).astype(np.float32).transpose(2, 1, 0).copy()
    columns = features.T.astype(np.float32)
    design = np.empty((np.count_nonzero(prior.deviation), *trust.T.shape), dtype=np.float32)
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
