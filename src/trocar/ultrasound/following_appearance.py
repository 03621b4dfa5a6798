"""What a followed target looks like, and which parts of that can be relied on."""

import numpy as np

from trocar.ultrasound.following_match import Field, blurred, standardised

_FIRST_SHARE = 0.15
"""Of the template, for good. It pulls back whatever creeps into the rest, so that errors cannot add up."""
_MEMORY_FRAMES = 100
_RECENT_SHARE = 0.5
_FIRST_VARIANCE = 0.3


def taper(half: int, sigma: float) -> Field:
    """A round Gaussian window that sums to 1."""
    radius = np.hypot(*np.mgrid[-half : half + 1, -half : half + 1])
    window = np.exp(-0.5 * (radius / sigma) ** 2) * ((half + 1 - radius) / 3).clip(0, 1)
    return np.asarray(window / window.sum(), np.float32)


class Appearance:
    """The mean and the variance of each pixel of the texture round the target."""

    def __init__(self, patch: Field, window: Field) -> None:
        self.window = self.weights = window
        self.first = self.template = self._mean = self._recent = standardised(patch, window)
        self._variance = np.full_like(patch, _FIRST_VARIANCE)
        self._count = 1

    @property
    def rate(self) -> float:
        """The share of the next frame in any running mean."""
        return 1 / min(self._count + 1, _MEMORY_FRAMES)

    @property
    def lately(self) -> Field:
        """Leans to the last frames. It finds the target, but measuring by it alone would drift."""
        return (1 - _RECENT_SHARE) * self.template + _RECENT_SHARE * standardised(self._recent, self.weights)

    def weights_for(self, patch: Field) -> Field:
        """With less on whatever is unusual in this patch, such as a shadow's edge or a needle."""
        misfit = self._misfit(standardised(patch, self.weights))
        weights = self.weights / (1 + (misfit / (2 * np.vdot(misfit, self.weights) + 1e-6)) ** 2)
        return np.asarray(weights / weights.sum())

    def learn(self, patch: Field) -> None:
        patch = standardised(patch, self.weights)
        share = 1 / min(self._count + 3, _MEMORY_FRAMES)
        self._variance += share * (self._misfit(patch) - self._variance)
        self._mean = self._mean + self.rate * (patch - self._mean)
        self._recent = (self._recent + patch) / 2
        self._count += 1
        # Pulsing vessels, and tissue that slides past the target, vary most and so count least.
        weights = self.window / (self._variance + 0.3 * self._variance.mean() + 1e-6)
        self.weights = weights / weights.sum()
        blend = _FIRST_SHARE * self.first + (1 - _FIRST_SHARE) * self._mean
        self.template = standardised(blend, self.weights)

    def _misfit(self, patch: Field) -> Field:
        return blurred(np.square(patch - self.template), 1.5)
