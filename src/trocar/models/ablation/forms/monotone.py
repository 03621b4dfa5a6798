"""The default model: a power law whose exponent changes with dose and setting if the cuts demand it."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.validation import Schema
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import Cuts, Shots
from trocar.models.ablation.forms.design import Design, Group, typical_log_dose
from trocar.models.ablation.forms.scatter import Noise, Scatter, estimate_noise

_ROUNDS = 40
_STEP_LENGTHS = [0.5**halvings for halvings in range(10)]
_SETTLED = 0.02
_PRIOR_TERMS = 2.0
"""How firmly a group's scale is held to its prior, counted in terms."""
_LEAST_LOG_SPAN = 0.5
_OUTLIER_CHANCE = 0.002
"""The chance that a clean table has a cut set aside."""
_MOST_OUTLIERS = 3


class Monotone(Schema):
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
        design = Design(coverage, span, cells.shots)
        trust = np.ones(len(cells))
        solution = _solve(design, cells, trust)
        for _ in range(_MOST_OUTLIERS):
            if not _distrust_outlier(solution, trust):
                break
            solution = _solve(design, cells, trust)
        return cls(
            log_dose_span=span,
            coefficients=solution.coefficients.tolist(),
            covariance=solution.covariance.tolist(),
            scatter=solution.noise.scatter(),
            set_aside=np.flatnonzero(trust[cuts.shots.groups(by_exposure=True)[1]] < 1).tolist(),
        )

    def depth_and_variance(self, shots: Shots, coverage: Coverage) -> tuple[Floats, Floats]:
        depth_mm, gradient = self.depth_and_gradient(shots, coverage)
        doubt_mm2 = np.einsum("ij,ij->j", np.array(self.covariance) @ gradient.T, gradient.T)
        return depth_mm, doubt_mm2 + self.scatter.variance_mm2(depth_mm)

    def depth_and_gradient(self, shots: Shots, coverage: Coverage) -> tuple[Floats, Floats]:
        return Design(coverage, self.log_dose_span, shots).depth_and_gradient(np.array(self.coefficients))


class _Solution(NamedTuple):
    coefficients: Floats
    covariance: Floats
    noise: Noise
    surprise: Floats
    """Each row's squared residual over the variance that it should have."""
    freedom: float


def _solve(design: Design, cells: Cuts, trust: Floats) -> _Solution:
    """Gauss-Newton on the posterior, alternating with MacKay's updates of the noise and the scales."""
    prior = design.prior
    coefficients, scales = prior.mean.copy(), np.ones(len(Group))
    typical_mm2 = max(float(np.mean(cells.depth_mm**2)), 1e-12)
    noise = Noise(0.01 * typical_mm2, 0.0, 0.01 * typical_mm2, 0.0, rate=0.0, freedom=1.0)
    depth_mm, gradient = design.depth_and_gradient(coefficients)
    for round_index in range(_ROUNDS):
        weights = trust / noise.mean_variance_mm2(depth_mm, cells.count)
        precision = 1 / (prior.sd**2 * scales[prior.group])
        covariance = np.linalg.inv(gradient.T * weights @ gradient + np.diag(precision)).astype(float)
        leverage = np.minimum(weights * np.sum(gradient @ covariance * gradient, axis=1), 1 - 1e-9)
        slope = gradient.T @ (weights * (cells.depth_mm - depth_mm)) - precision * (coefficients - prior.mean)
        step = covariance @ slope

        cost = weights @ (cells.depth_mm - depth_mm) ** 2 + precision @ (coefficients - prior.mean) ** 2
        for length in _STEP_LENGTHS:
            trial = coefficients + length * step
            trial_mm, trial_gradient = design.depth_and_gradient(trial)
            if weights @ (cells.depth_mm - trial_mm) ** 2 + precision @ (trial - prior.mean) ** 2 <= cost:
                coefficients, depth_mm, gradient = trial, trial_mm, trial_gradient
                break
        if round_index < 3:  # Residuals say nothing of the noise until the curve is near the cuts.
            continue

        before = np.log([*scales, noise.mean_variance_mm2(depth_mm, cells.count).mean()])
        noise = estimate_noise(cells, depth_mm, leverage, trust)
        determined = np.bincount(prior.group, 1 - np.diag(covariance) * precision, len(Group))
        used = np.bincount(prior.group, ((coefficients - prior.mean) / prior.sd) ** 2, len(Group))
        scales[1:] = ((used + _PRIOR_TERMS) / (determined + _PRIOR_TERMS))[1:]
        after = np.log([*scales, noise.mean_variance_mm2(depth_mm, cells.count).mean()])
        if max(np.abs(after - before).max(), length * step @ slope) < _SETTLED:
            break
    surprise = weights * (cells.depth_mm - depth_mm) ** 2 / (1 - leverage)
    return _Solution(coefficients, covariance, noise, surprise, float(trust @ (1 - leverage)))


def _distrust_outlier(solution: _Solution, trust: Floats) -> bool:
    """Set the worst row aside if the others make it incredible, as they do a misplaced decimal point."""
    from scipy.special import stdtrit

    worst = int(np.argmax(solution.surprise * (trust == 1)))
    others = solution.freedom - 1
    if others < 3:
        return False
    rest = max(solution.freedom - solution.surprise[worst], 0.02 * others) / others
    limit = stdtrit(others, _OUTLIER_CHANCE / 2 / len(trust)) ** 2
    if solution.surprise[worst] <= limit * rest:
        return False
    trust[worst] = 0.0
    return True
