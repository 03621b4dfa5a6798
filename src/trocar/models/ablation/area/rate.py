"""The tissue's ablation rate over an area, against the calibration's.

Its logarithm is a constant plus a smooth Gaussian process. Each term is a function of y times one of x, so
sums over the whole map are a few small matrix products.
"""

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.ablation.area.relief import Relief

_MOST_TERMS, _LEAST_SHARE = 16, 0.01
_KNOTS = 64
_ROUNDS = 4
_WANDER_PER_MM, _LEVEL_WANDER_PER_MM = 0.3, 0.05**2
"""As deeper tissue is met: the share of the unevenness that is new, and the variance that the level gains."""
_LOCAL = 0.08
"""The SD of what no smooth field holds, and of how the next layer differs from the last."""
_WILDEST = 2.5


class RateField:
    def __init__(
        self, relief: Relief, rate: float, level_sd: float, uneven_sd: float, uneven_mm: float
    ) -> None:
        (self._down, down_shares), (self._across, across_shares) = (
            _terms(axis_mm, uneven_mm) for axis_mm in (relief.y_mm, relief.x_mm)
        )
        self._down_pairs, self._across_pairs = (
            (terms[:, :, None] * terms[:, None, :]).reshape(len(terms), -1)
            for terms in (self._down, self._across)
        )
        self._shape = len(down_shares), len(across_shares)
        self._uneven = uneven_sd**2 * np.outer(down_shares, across_shares).ravel()
        self._weights, self._covariance = np.zeros(len(self._uneven)), np.diag(self._uneven)
        self._rest = _LOCAL**2 + np.maximum(uneven_sd**2 - self._variance(), 0.0)
        self._weights[0], self._covariance[0, 0] = np.log(rate), level_sd**2
        self._has_learned = False
        self.rate = np.full(relief.height_mm.shape, rate)
        self.log_variance = self._variance() + self._rest

    def loosen(self, level_sd: float, cut_mm: float) -> None:
        """Before learning from `cut_mm` of new depth, whose rate may differ as a whole by `level_sd`."""
        self._covariance += np.diag(min(_WANDER_PER_MM * cut_mm, 1.0) * self._uneven)
        self._covariance[0, 0] += level_sd**2 + _LEVEL_WANDER_PER_MM * cut_mm

    def rescale(self, factor: float, level_sd: float) -> None:
        """The whole field's rate is this many times as high, and in doubt by at least `level_sd`."""
        self._weights[0] += np.log(factor)
        self._covariance[0, 0] += level_sd**2 if self._has_learned else 0.0
        self.rate, self.log_variance, self._has_learned = (
            self.rate * factor,
            self._variance() + self._rest,
            False,
        )

    def learn(
        self, expected_mm: Floats, found_mm: Floats, noise_mm2: Floats, counts: Floats, offset_sd_mm: float
    ) -> tuple[float, float]:
        """From found = rate * expected + offset + noise. Each cell is `counts` of one measurement.

        Gives the offset and its variance.
        """
        weights, offset_mm = self._weights, 0.0
        for _ in range(_ROUNDS):
            log_rate = self._map(weights).clip(-_WILDEST, _WILDEST)
            depth_mm = np.exp(log_rate) * expected_mm
            trust = counts / (noise_mm2 + self._rest * depth_mm**2)
            misfit_mm = found_mm - depth_mm
            # A step in the logarithm overshoots a depth that is several times what was expected.
            misfit_mm = np.minimum(misfit_mm, depth_mm + 3 * np.sqrt(noise_mm2 + offset_sd_mm**2))
            linear_mm = misfit_mm + depth_mm * self._map(weights - self._weights)
            offset_mm2 = offset_sd_mm**2 / (1 + offset_sd_mm**2 * trust.sum())
            with_offset, summed = self._sums(trust * depth_mm), float(np.sum(trust * linear_mm))
            information = self._pair_sums(trust * depth_mm**2) - offset_mm2 * np.outer(
                with_offset, with_offset
            )
            covariance = np.linalg.solve(
                np.eye(len(weights)) + self._covariance @ information, self._covariance
            )
            step = covariance @ (self._sums(trust * depth_mm * linear_mm) - offset_mm2 * summed * with_offset)
            weights, offset_mm = self._weights + step, offset_mm2 * (summed - with_offset @ step)
        self._weights, self._covariance = weights, (covariance + covariance.T) / 2
        self._has_learned = True
        self.rate = np.exp(self._map(weights).clip(-_WILDEST, _WILDEST))
        self.log_variance = self._variance() + self._rest
        return offset_mm, offset_mm2 + offset_mm2**2 * float(with_offset @ covariance @ with_offset)

    def _map(self, weights: Floats) -> Floats:
        return self._down @ weights.reshape(self._shape) @ self._across.T

    def _sums(self, values: Floats) -> Floats:
        return (self._down.T @ values @ self._across).ravel()

    def _pair_sums(self, values: Floats) -> Floats:
        rows, columns = self._shape
        sums = (self._down_pairs.T @ values @ self._across_pairs).reshape(rows, rows, columns, columns)
        return sums.swapaxes(1, 2).reshape(rows * columns, -1)

    def _variance(self) -> Floats:
        by_pairs = self._covariance.reshape(*self._shape, *self._shape).swapaxes(1, 2)
        return self._down_pairs @ by_pairs.reshape(self._shape[0] ** 2, -1) @ self._across_pairs.T


def _terms(axis_mm: Floats, length_mm: float) -> tuple[Floats, Floats]:
    """A constant and the leading eigenfunctions of the correlation along an axis, with their variances."""
    knots_mm = np.linspace(axis_mm[0], axis_mm[-1], _KNOTS)

    def correlation(places_mm: Floats) -> Floats:
        return np.exp(-0.5 * (np.subtract.outer(places_mm, knots_mm) / length_mm) ** 2)

    values, vectors = np.linalg.eigh(correlation(knots_mm))
    kept = np.flatnonzero(values > _LEAST_SHARE * values[-1])[-_MOST_TERMS:]
    terms = correlation(axis_mm) @ vectors[:, kept] / values[kept]
    return np.column_stack([np.ones(len(axis_mm)), terms]), np.append(0.0, values[kept])
