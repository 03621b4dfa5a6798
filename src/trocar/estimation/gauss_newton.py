"""Gauss-Newton on a posterior whose Gaussian priors are rescaled by the evidence.

    cost = misfit(x) + sum(x_i^2 / variance_i)

x is each parameter's distance from its prior mean, in prior standard deviations, which keeps the equations
well conditioned. The misfit is -2 log likelihood. A caller makes the fit robust by reweighting its residuals
before each linearisation. The evidence update is that of MacKay, Neural Computation 4:415-447 (1992).
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from trocar.core.arrays import Floats, Ints

_Found = TypeVar("_Found")
_HALVINGS, _DAMPINGS = 10, 6


class GaussNewton:
    """Parameters of one group share a prior variance, which starts at 1. Group 0 keeps it.

    `firmness` holds each variance towards 1, as that many parameters at their prior's SD would.
    """

    def __init__(self, start: Floats, groups: Ints, firmness: float) -> None:
        self.x, self.variances = start, np.ones(len(start))
        self._groups, self._firmness, self._damping = groups, firmness, 0.0
        self.gain = self.expected_gain = 0.0
        """The share of the cost that the last step removed, and the step times the cost's half slope."""

    def linearise(self, curvature: Floats, slope: Floats) -> None:
        """J' W J and J' W r, for the residuals r at `x`, their weights W and the model's Jacobian J."""
        self._curvature, self._slope = curvature, slope

    def covariance(self) -> Floats:
        return np.asarray(np.linalg.inv(self._precision()), dtype=float)

    def minimum(self, covariance: Floats) -> Floats:
        """Where the linearised cost is least."""
        return covariance @ (self._slope + self._curvature @ self.x)

    def update_priors(self, x: Floats, covariance: Floats) -> None:
        """Move each group's variance towards what the evidence supports, given a posterior at `x`."""
        determined = np.maximum(1 - covariance.diagonal() / self.variances, 0)
        used = np.bincount(self._groups, x**2) + self._firmness
        by_group = used / (np.bincount(self._groups, determined) + self._firmness)
        by_group[0] = 1.0
        self.variances = by_group[self._groups]

    def halved_steps(self, covariance: Floats) -> Iterator[Floats]:
        """A line search."""
        step = covariance @ self._descent()
        return (step / 2**halvings for halvings in range(_HALVINGS))

    def damped_steps(self) -> Iterator[Floats]:
        """Levenberg-Marquardt's. The damping falls if a step is taken, and rises if another is asked for."""
        precision = self._precision()
        for _ in range(_DAMPINGS):
            damping, self._damping = self._damping, self._damping / 10
            damped = precision + np.diag(damping * np.diag(precision))
            yield np.asarray(np.linalg.solve(damped, self._descent()), dtype=float)
            self._damping = max(10 * damping, 1e-4)

    def descend(
        self,
        steps: Iterable[Floats],
        model: Callable[[Floats], _Found],
        misfit: Callable[[_Found], float],
        found: _Found,
    ) -> _Found:
        """Take the first step that lowers the cost. `found` is the model at `x`; so is what is returned."""
        before = misfit(found) + float(self.x @ (self.x / self.variances))
        for step in steps:
            trial = model(x := self.x + step)
            after = misfit(trial) + float(x @ (x / self.variances))
            self.gain, self.expected_gain = 1 - after / max(before, 1e-300), float(step @ self._descent())
            if after < before:
                self.x = x
                return trial
        return found

    def _precision(self) -> Floats:
        precision = self._curvature.copy()
        precision.flat[:: len(self.x) + 1] += 1 / self.variances
        return precision

    def _descent(self) -> Floats:
        return self._slope - self.x / self.variances
