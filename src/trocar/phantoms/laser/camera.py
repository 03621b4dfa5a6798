"""The surgical microscope's view of a specimen."""

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats

_FLESH = np.array([206.0, 128.0, 116.0])
_CHAR = np.array([52.0, 24.0, 16.0])
_FIBRES = 14


class Camera:
    def __init__(self, shape: tuple[int, ...], random: np.random.Generator) -> None:
        down, across = (np.linspace(-1, 1, count) for count in shape)
        rises = np.outer(down, random.normal(0, 28, _FIBRES)) + random.uniform(0, 2 * np.pi, _FIBRES)
        runs = np.outer(random.normal(0, 5, _FIBRES), across)
        fibres = (np.cos(rises) @ np.cos(runs) - np.sin(rises) @ np.sin(runs)) / _FIBRES**0.5
        light = (1 + 0.05 * fibres) * (1 - 0.22 * np.add.outer(down**2, across**2))
        self._uncut = (light[:, :, None] * _FLESH).clip(0, 255).astype(np.uint8)

    def picture(self, depth_mm: Floats) -> NDArray[np.uint8]:
        """A cut darkens quickly and then hardly at all, which is why its depth is hard to judge by eye."""
        picture: NDArray[np.uint8] = self._uncut.copy()
        rows, columns = np.nonzero(depth_mm)
        charred = np.tanh(depth_mm[rows, columns] / 0.45)[:, None]
        picture[rows, columns] = (1 - charred) * picture[rows, columns] + charred * _CHAR
        return picture
