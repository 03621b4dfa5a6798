"""Holding the force: the tissue's stiffness, its breathing, and the motion that makes up for both."""

import math
from collections import deque

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.estimation.forecasting import Forecaster
from trocar.estimation.recursive import forget, learn, prediction_variance

_PRIOR_N_MM, _SOFTEST_N_MM = 2.5, 0.05
"""Too stiff a guess only slows the force loop, where too soft a one would make it ring."""
_RIPPLE_RAD_S, _RIPPLE_DAMPING = 2 * math.pi * 5, 0.6
_RIPPLE_N, _RIPPLE_SHARE, _RIPPLE_MM = 0.015, 0.004, (0.015, 0.15)
_RIPPLE_PER_DENSITY = 5.0
"""The force loop turns noise into motion, which the ripple must stand clear of."""
_SETTLING_S, _STIFFNESS_MEMORY_S, _NOISE_N = 0.35, 200.0, 0.03
_NOISE_PER_DENSITY = 15.0
"""White noise, in one tick."""
_LANDING, _LANDING_S = 10.0, 0.3
"""A landing on tissue that moves rings in the band-passes, as this many times the noise would."""
_SOFTENING_PER_S = 2.0
"""One early, low estimate must not make the loop ring."""
_RESERVE_N_MM = 0.15
"""Lowers the gain on the softest tissue, where what is left of the probe's inertia would make it ring."""

_BLOCK_S = 0.04
_SPEED_RAD_S, _RISE_LEAK_RAD_S, _CATCH_UP_MM_S = 40.0, 0.2, 25.0


class Stiffness:
    """k in N/mm, from `force = k * depth` at 5 Hz. A steady force hides it, so a ripple is added."""

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        self._filters = np.zeros((2, 7))
        self._weights, self._covariance = np.zeros((1, 1)), np.ones((1, 1))
        self._constants = np.ones(1), np.full(1, math.exp(-tick_s / _STIFFNESS_MEMORY_S))
        self.n_mm = _PRIOR_N_MM
        self._touched_s = 0.0

    def restart(self, force_n: float, depth_mm: float) -> None:
        self._weights[:], self._covariance[:], self.n_mm = 0.0, 1.0, _PRIOR_N_MM
        self.resume(force_n, depth_mm)

    def resume(self, force_n: float, depth_mm: float) -> None:
        """On the same spot after a gap."""
        self._filters[:] = self._touched_s = 0.0
        self._filters[:, 0] = force_n, depth_mm

    def update(self, force_n: float, depth_mm: float, noise_density: float = 0.0) -> None:
        self._touched_s += self._tick_s
        state = self._filters, self._weights, self._covariance
        ringing = 1 + _LANDING * math.exp(-self._touched_s / _LANDING_S)
        noise_n = max(_NOISE_N, _NOISE_PER_DENSITY * noise_density * ringing)
        n_mm = _regress(
            force_n, depth_mm, noise_n, self._touched_s > _SETTLING_S, self._tick_s, *state, *self._constants
        )
        self.n_mm = max(n_mm, self.n_mm * (1 - _SOFTENING_PER_S * self._tick_s))

    @property
    def log_sd(self) -> float:
        """The standard deviation of the estimate's logarithm."""
        return math.sqrt(self._covariance[0, 0])

    def ripple(
        self, force_n: float, gain: float, noise_density: float, arm_s: float, gauge_s: float
    ) -> tuple[float, float]:
        """The force that the ripple should add now, and the speed into the tissue that gives it.

        At this pace, the lead that an arm is sent leaves half of its delay `arm_s`, and enlarges its motion.
        """
        size_n = max(_RIPPLE_N + _RIPPLE_SHARE * force_n, _RIPPLE_PER_DENSITY * noise_density)
        size_mm = gain * min(max(size_n / self.n_mm, _RIPPLE_MM[0]), _RIPPLE_MM[1])
        phase = _RIPPLE_RAD_S * self._touched_s
        felt_n = self.n_mm * size_mm * math.sin(phase - _RIPPLE_RAD_S * (arm_s / 2 + gauge_s))
        return felt_n, size_mm * _RIPPLE_RAD_S * math.cos(phase) / (1 + _RIPPLE_RAD_S * arm_s / 3)


@kernel()
def _regress(
    force_n: float,
    depth_mm: float,
    noise_n: float,
    settled: bool,
    tick_s: float,
    filters: Floats,
    weights: Floats,
    covariance: Floats,
    prior: Floats,
    kept: Floats,
) -> float:
    """An extended Kalman filter on the logarithm of the stiffness, fed through three band-passes."""
    turn, passed = _RIPPLE_RAD_S * tick_s, np.empty(2)
    for row, signal in enumerate((force_n, depth_mm)):
        signal -= filters[row, 0]
        for stage in range(1, 7, 2):
            band = filters[row, stage]
            band += turn * (_RIPPLE_DAMPING * (signal - band) - filters[row, stage + 1])
            filters[row, stage] = signal = band
            filters[row, stage + 1] += turn * band
        passed[row] = signal
    if settled:
        forget(weights, covariance, prior, kept)
        expected, gain, error = np.empty(1), np.empty(1), np.empty(1)
        expected[0] = _PRIOR_N_MM * math.exp(weights[0, 0]) * passed[1]
        error[0] = passed[0] - expected[0]
        # Large echoes are the tissue's own shape as much as the ripple's, so they earn no more trust.
        noise = noise_n**2 + 4 * (expected[0] ** 2 + passed[0] ** 2)
        learn(weights, covariance, gain, error, prediction_variance(covariance, expected, gain) + noise)
        weights[0, 0] = max(weights[0, 0], math.log(_SOFTEST_N_MM / _PRIOR_N_MM))
    return _PRIOR_N_MM * math.exp(weights[0, 0])


class TissueMotion:
    """Forecasts the tissue's height from the heights at which the force would have been right."""

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        # A block's mean is half a block old and is used for a block, so the slope wanted spans two blocks.
        self._forecaster = Forecaster(1, 2 * _BLOCK_S)
        self._sum_mm, self._count, self._forecast_mm_s = 0.0, 0, 0.0
        self._means_mm: deque[float] = deque(maxlen=3)
        self.speed_mm_s = 0.0
        """Along the normal under the probe."""
        self.risen_mm = 0.0
        """Along the centre's normal, from the mean."""
        self.missed_mm = 0.0
        """How far the tissue rose while the probe was off it, until that has gone into `risen_mm`."""

    def update(self, now: float, height_mm: float) -> float:
        """Gives the speed that it starts with, on that tick. Until then the force loop has supplied it."""
        first_mm_s, means_mm = 0.0, self._means_mm
        self._sum_mm, self._count = self._sum_mm + height_mm, self._count + 1
        if self._count * self._tick_s > _BLOCK_S - self._tick_s / 2:
            mean_mm = self._sum_mm / self._count
            forecast_mm = self._forecaster.run(np.array([now]), np.array([[mean_mm]]))[0].item()
            is_first = len(means_mm) == 2
            means_mm.append(mean_mm)
            if (
                len(means_mm) == 3
            ):  # Until the forecaster has learned, the tissue is taken to go on as it has.
                ahead_mm = mean_mm - means_mm[0] if math.isnan(forecast_mm) else forecast_mm - mean_mm
                self._forecast_mm_s = ahead_mm / (2 * _BLOCK_S)
            if is_first:
                first_mm_s = self.speed_mm_s = self._forecast_mm_s
            self._sum_mm, self._count = 0.0, 0
        self.speed_mm_s += _SPEED_RAD_S * self._tick_s * (self._forecast_mm_s - self.speed_mm_s)
        return first_mm_s

    def interrupt(self) -> None:
        self._means_mm.clear()
        self._sum_mm, self._count, self._forecast_mm_s, self.speed_mm_s = 0.0, 0, 0.0, 0.0

    def rise(self, cosine: float) -> float:
        """Advance by a tick, and give the speed. `cosine` is between the two normals."""
        speed_mm_s = (
            self.speed_mm_s * min(1 / max(cosine, 0.5), 4 * cosine) - _RISE_LEAK_RAD_S * self.risen_mm
        )
        catching_mm_s = min(max(_SPEED_RAD_S * self.missed_mm, -_CATCH_UP_MM_S), _CATCH_UP_MM_S)
        self.missed_mm -= catching_mm_s * self._tick_s
        speed_mm_s += catching_mm_s
        self.risen_mm += speed_mm_s * self._tick_s
        return speed_mm_s


class Regulator:
    """PI control of a force error e (N), by the speed along the normal: `g e + g^2 k / 3 * integral(e)`.

    g is the bandwidth over the stiffness k, so the loop is as quick on any tissue.
    """

    def __init__(self, bandwidth_rad_s: float, tick_s: float) -> None:
        self.bandwidth_rad_s, self._tick_s = bandwidth_rad_s, tick_s
        self.drift_mm_s = 0.0
        """How fast the tissue seems to rise, beyond the forecast."""

    def speed(self, excess_n: float, stiffness_n_mm: float, trusted_n: float) -> float:
        """Away from the tissue. An error counts towards the drift only up to `trusted_n`."""
        gain = self.bandwidth_rad_s / (stiffness_n_mm + _RESERVE_N_MM)
        counted_n = min(max(excess_n, -trusted_n), trusted_n)
        self.drift_mm_s += gain**2 * stiffness_n_mm / 3 * counted_n * self._tick_s
        return self.drift_mm_s + gain * excess_n
