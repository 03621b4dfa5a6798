"""The paper's two models. Neither is zero at zero exposure, and the mixture may fall as exposure grows.

The paper is Fichera et al., Int J Med Robot 12:53-61 (2016). Depth is in mm, and exposure in s.
"""

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.validation import Schema
from trocar.estimation.mixtures import fit_mixture
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import PULSE_NUMBERS, Cuts, Shots
from trocar.models.ablation.forms.scatter import Scatter, quantile95

_MOST_COMPONENTS = 3
_CUTS_PER_COMPONENT_AND_INPUT = 4
_LEAST_SD_MM = 1e-6


class LeastSquares(Schema):
    """depth = a + b exposure + sum(c setting): a and b for each label, and c for each number that varies."""

    coefficients: list[float]
    """Intercept and slope in exposure, their changes for each further label, then the settings."""
    covariance: list[list[float]]
    scatter: Scatter

    @classmethod
    def fit(cls, cuts: Cuts, coverage: Coverage) -> "LeastSquares":
        terms = _linear_terms(cuts.shots, coverage)
        weighted = terms * np.sqrt(cuts.count)[:, None]
        inverse = np.linalg.pinv(weighted)
        coefficients = inverse @ (cuts.depth_mm * np.sqrt(cuts.count))
        freedom = cuts.count.sum() - np.linalg.matrix_rank(weighted)
        scatter = _scatter(cuts, terms @ coefficients, freedom)
        covariance = scatter.fixed_mm**2 * inverse @ inverse.T
        return cls(coefficients=coefficients.tolist(), covariance=covariance.tolist(), scatter=scatter)

    def depth_and_variance(self, shots: Shots, coverage: Coverage) -> tuple[Floats, Floats]:
        terms = _linear_terms(shots, coverage)
        line_mm2 = np.sum(terms @ np.array(self.covariance) * terms, axis=1)
        return terms @ self.coefficients, line_mm2 + self.scatter.fixed_mm**2


class Mixture(Schema):
    """depth = E[depth | exposure, settings], under a Gaussian mixture of them all.

    The paper gives no number of components; we choose up to three by BIC.
    """

    weights: list[float]
    means: list[list[float]]
    """Of the inputs, then depth."""
    covariances: list[list[list[float]]]
    scatter: Scatter

    @classmethod
    def fit(cls, cuts: Cuts, coverage: Coverage) -> "Mixture":
        singles = cuts.singles()
        joint = np.column_stack([_inputs(singles.shots, coverage), singles.depth_mm])
        scale = np.maximum(joint.std(axis=0), _LEAST_SD_MM)
        most = np.clip(len(joint) // (_CUTS_PER_COMPONENT_AND_INPUT * joint.shape[1]), 1, _MOST_COMPONENTS)
        # The floor on variance stops a component from collapsing onto one level of a setting.
        fits = [
            fit_mixture(joint / scale, count, 0.02 if count > 1 else 1e-6) for count in range(1, most + 1)
        ]
        best = min(fits, key=lambda fit: fit.bic(joint / scale))
        unscored = cls(
            weights=best.weights.tolist(),
            means=(best.means * scale).tolist(),
            covariances=(best.covariances * np.outer(scale, scale)).tolist(),
            scatter=Scatter(fixed_mm=1.0, quantile=1.0),
        )
        terms = len(best.weights) * joint.shape[1]
        scatter = _scatter(cuts, unscored.depth_and_variance(cuts.shots, coverage)[0], len(joint) - terms)
        widened_mm = scatter.fixed_mm * (1 + terms / len(joint)) ** 0.5
        return unscored.model_copy(
            update={"scatter": Scatter(fixed_mm=widened_mm, quantile=scatter.quantile)}
        )

    def depth_and_variance(self, shots: Shots, coverage: Coverage) -> tuple[Floats, Floats]:
        inputs = _inputs(shots, coverage)
        means, covariances = np.array(self.means), np.array(self.covariances)
        offsets = inputs - means[:, None, :-1]
        solved = offsets @ np.linalg.inv(covariances[:, :-1, :-1])
        log_sizes = np.log(self.weights) - np.linalg.slogdet(covariances[:, :-1, :-1])[1] / 2
        log_shares = log_sizes[:, None] - np.sum(solved * offsets, axis=2) / 2
        shares = np.exp(log_shares - log_shares.max(axis=0))
        depths_mm = means[:, -1:] + (solved @ covariances[:, :-1, -1:])[:, :, 0]
        return np.average(depths_mm, axis=0, weights=shares), np.full(len(shots), self.scatter.fixed_mm**2)


def _scatter(cuts: Cuts, depth_mm: Floats, freedom: float) -> Scatter:
    squares = cuts.count @ (cuts.depth_mm - depth_mm) ** 2 + cuts.scatter_mm2.sum()
    # With nothing left over to score the fit by, the SD of the depths themselves stands in.
    sd_mm = (squares / freedom) ** 0.5 if freedom >= 1 else cuts.depth_mm.std()
    return Scatter(fixed_mm=max(sd_mm, _LEAST_SD_MM), quantile=quantile95(freedom))


def _dummies(shots: Shots, coverage: Coverage) -> list[Floats]:
    return [
        1.0 * (shots.settings[name] == value)
        for name, known in coverage.labels.items()
        for value in known[1:]
    ]


def _varied(shots: Shots, coverage: Coverage) -> list[Floats]:
    return [
        shots.settings.get(name, np.zeros(len(shots)))
        for name, span in coverage.numbers.items()
        if span.high > span.low or (span.zero and span.high and name not in PULSE_NUMBERS)
    ]


def _inputs(shots: Shots, coverage: Coverage) -> Floats:
    return np.column_stack([shots.exposure_s, *_dummies(shots, coverage), *_varied(shots, coverage)])


def _linear_terms(shots: Shots, coverage: Coverage) -> Floats:
    groups = [np.ones(len(shots)), *_dummies(shots, coverage)]
    lines = [column for group in groups for column in (group, group * shots.exposure_s)]
    return np.column_stack([*lines, *_varied(shots, coverage)])
