"""Tiling textures of tissue: mottling, vessels, lobules of fat, and the ripples of a wet film."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats

SIDE = 256


def fractal_noise(rng: np.random.Generator, falloff: float, side: int = SIDE) -> Floats:
    """A tile with unit variance, whose amplitude falls as frequency to the power `falloff`."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    frequency[0, 0] = np.inf
    spectrum = rng.normal(size=frequency.shape) + 1j * rng.normal(size=frequency.shape)
    noise = np.fft.irfft2(spectrum * frequency**-falloff)
    return noise / float(noise.std())


@lru_cache(maxsize=64)
def tissue_texture(seed: int) -> NDArray[np.float32]:
    """(SIDE, SIDE, 5): relative changes of red, green and blue albedo, then the film's two slopes."""
    rng = np.random.default_rng(seed)
    colour = 0.2 * fractal_noise(rng, rng.uniform(0.7, 1.6))[..., None] * np.array([0.8, 1.1, 1.0])
    for _ in range(rng.integers(4)):
        # The zero contour of smooth noise winds and forks as vessels do. Blood absorbs little red.
        vessels = np.exp(-((fractal_noise(rng, rng.uniform(1.8, 2.4)) / rng.uniform(0.02, 0.08)) ** 2))
        colour -= rng.uniform(0.2, 0.7) * vessels[..., None] * np.array([0.5, 1.0, 0.9])
    for _ in range(rng.integers(3)):
        lobules = np.tanh(rng.uniform(4, 40) * (fractal_noise(rng, rng.uniform(1.6, 2.4)) - rng.random()))
        colour += rng.uniform(-0.2, 0.4) * (lobules[..., None] + 1) * np.array([0.5, 1.0, 0.5])
    slopes = [cv2.GaussianBlur(fractal_noise(rng, 0.7), (0, 0), 1.2) for _ in range(2)]
    return np.dstack([colour - colour.mean(axis=(0, 1)), *slopes]).astype(np.float32)
