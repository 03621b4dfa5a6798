"""The default model: a power law whose exponent changes with dose and setting if the cuts demand it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.validation import Schema
from trocar.estimation.gauss_newton import GaussNewton
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import Cuts, Shots
from trocar.models.ablation.forms.design import Design, typical_log_dose
from trocar.models.ablation.forms.pieces import Pieces
from trocar.models.ablation.forms.scatter import Noise, Scatter, estimate_noise

_ROUNDS = 40
_SETTLED = 0.02
_PRIOR_TERMS = 2.0
_LEAST_LOG_SPAN = 0.5
_OUTLIER_CHANCE = 0.002
"""The chance that a clean table has a cut set aside."""
_MOST_OUTLIERS = 3
_SHOTS_AT_ONCE = 2048
_MANY_CELLS = 1000
"""Beyond these, a step is judged by how far it moves each cut, and no longer by all of them together."""
_SAMPLE_CELLS = 1500
"""A table of over twice as many starts from the solution for this many of its rows."""


class Monotone(Schema):
    """depth_mm = f(dose, settings) + scatter, with the f of `design`. The model is ours.

    Coefficients have a Gaussian posterior (Laplace's approximation), whose variance adds to the scatter's.
    """

    log_dose_span: tuple[float, float]
    coefficients: list[float]
    covariance: list[list[float]]
    scatter: Scatter
    set_aside: list[int]
    """Rows of the fitted cuts that lie so far from the rest that they were given no weight."""

    @classmethod
    def fit(cls, cuts: Cuts, coverage: Coverage) -> "Monotone":
        cells = cuts.merged()
        log_dose = typical_log_dose(coverage, cells.shots)
        span = min(log_dose.min(), log_dose.max() - _LEAST_LOG_SPAN), log_dose.max()
        design, start = _design(coverage, span, cells.shots), None
        if len(cells) > 2 * _SAMPLE_CELLS:
            sample = cells[np.linspace(0, len(cells) - 1, _SAMPLE_CELLS, dtype=np.int64)]
            start = _solve(_design(coverage, span, sample.shots), sample, np.ones(len(sample)))
        included = np.ones(len(cells))
        solution = _solve(design, cells, included, start)
        for _ in range(_MOST_OUTLIERS):
            if not _exclude_outlier(solution, included):
                break
            solution = _solve(design, cells, included, start)
        return cls(
            log_dose_span=span,
            coefficients=solution.coefficients.tolist(),
            covariance=solution.covariance.tolist(),
            scatter=solution.noise.scatter(),
            set_aside=np.flatnonzero(included[cuts.shots.groups(by_exposure=True)[1]] < 1).tolist(),
        )

    def depth_and_variance(self, shots: Shots, coverage: Coverage) -> tuple[Floats, Floats]:
        """For shots whose exposure is their beam time over their duty, as `DepthModel.band` gives them."""
        covariance = np.array(self.covariance)
        if pieces := Pieces.if_quicker(coverage, self.log_dose_span, shots):
            depth_mm, curve_mm2 = pieces.depth_and_variance(np.array(self.coefficients), covariance)
        else:
            depth_mm, curve_mm2 = np.empty((2, len(shots)))
            for start in range(0, len(shots), _SHOTS_AT_ONCE):
                rows = slice(start, start + _SHOTS_AT_ONCE)
                depth_mm[rows], gradient = self.depth_and_gradient(shots[rows], coverage)
                curve_mm2[rows] = np.einsum("ij,ij->j", covariance @ gradient.T, gradient.T)
        return depth_mm, curve_mm2 + self.scatter.variance_mm2(depth_mm)

    def depth_and_gradient(self, shots: Shots, coverage: Coverage) -> tuple[Floats, Floats]:
        return Design(coverage, self.log_dose_span, shots).depth_and_gradient(np.array(self.coefficients))


class _Solution(NamedTuple):
    coefficients: Floats
    covariance: Floats
    noise: Noise
    squared_z: Floats
    """Each row's squared residual over the variance that it should have."""
    freedom: float
    prior_variances: Floats


def _design(coverage: Coverage, span: tuple[float, float], shots: Shots) -> Design | Pieces:
    return Pieces.if_quicker(coverage, span, shots) or Design(coverage, span, shots)


def _solve(
    design: Design | Pieces, cells: Cuts, included: Floats, start: _Solution | None = None
) -> _Solution:
    """Steps of the coefficients alternate with updates of the noise and of the priors."""
    prior = design.prior
    solver = GaussNewton(np.zeros(len(prior.mean)), prior.group, _PRIOR_TERMS)
    typical_mm2 = max(float(np.mean(cells.depth_mm**2)), 1e-12)
    noise = Noise(0.01 * typical_mm2, 0.0, 0.01 * typical_mm2, 0.0, rate=0.0, freedom=1.0)
    if start:
        solver.x, solver.variances = (start.coefficients - prior.mean) / prior.sd, start.prior_variances
        noise = start.noise
    crowd = max(len(cells) / _MANY_CELLS, 1.0)

    def model(x: Floats) -> tuple[Floats, Floats]:
        depth_mm, gradient = design.depth_and_gradient(prior.mean + x * prior.sd)
        return depth_mm, gradient * prior.sd

    def misfit(weights: Floats, found: tuple[Floats, Floats]) -> float:
        return float(weights @ (cells.depth_mm - found[0]) ** 2)

    depth_mm, gradient = found = model(solver.x)
    for round_index in range(_ROUNDS):
        weights = included / noise.mean_variance_mm2(depth_mm, cells.count)
        weighted = gradient.T * weights
        solver.linearise(weighted @ gradient, weighted @ (cells.depth_mm - depth_mm))
        covariance = solver.covariance()
        leverage = np.minimum(weights * np.sum(gradient @ covariance * gradient, axis=1), 1 - 1e-9)
        found = solver.descend(solver.halved_steps(covariance), model, partial(misfit, weights), found)
        depth_mm, gradient = found
        if (
            round_index < 3 and not start
        ):  # Residuals say nothing of the noise until the curve is near the cuts.
            continue

        variances, noise_mm2 = solver.variances, noise.mean_variance_mm2(depth_mm, cells.count).sum()
        noise = estimate_noise(cells, depth_mm, leverage, included)
        solver.update_priors(solver.x, covariance)
        noise_change = abs(np.log(noise.mean_variance_mm2(depth_mm, cells.count).sum() / noise_mm2))
        prior_change = np.abs(np.log(solver.variances / variances)).max()
        if max(prior_change / crowd**0.5, noise_change, solver.expected_gain / crowd) < _SETTLED:
            break
    coefficients, covariance = prior.mean + solver.x * prior.sd, covariance * np.outer(prior.sd, prior.sd)
    squared_z = weights * (cells.depth_mm - depth_mm) ** 2 / (1 - leverage)
    return _Solution(
        coefficients, covariance, noise, squared_z, float(included @ (1 - leverage)), solver.variances
    )


def _exclude_outlier(solution: _Solution, included: Floats) -> bool:
    """Set the worst row aside if the others make it incredible, as they do a misplaced decimal point."""
    from scipy.special import stdtrit

    worst = int(np.argmax(solution.squared_z * (included == 1)))
    others = solution.freedom - 1
    if others < 3:
        return False
    rest = max(solution.freedom - solution.squared_z[worst], 0.02 * others) / others
    limit = stdtrit(others, _OUTLIER_CHANCE / 2 / len(included)) ** 2
    if solution.squared_z[worst] <= limit * rest:
        return False
    included[worst] = 0.0
    return True
