"""Zeroing a force sensor, from readings taken while nothing touches it."""

import math

from trocar.core.arrays import Floats


class Tare:
    """A running mean of the free readings, which forgets: `zero += w / min(W, memory) * (reading - zero)`.

    `w` is a reading's weight and `W` their sum, in one unit throughout: seconds, or 1 for each reading. A
    longer `memory` gives a quieter zero that follows drift more slowly. The noise is averaged likewise over
    `noise_memory`, once `W` has passed `settling`. `zero_n` is updated in place.
    """

    def __init__(self, zero_n: Floats, *, memory: float, settling: float, noise_memory: float) -> None:
        self.zero_n = zero_n
        self._memory, self._settling, self._noise_memory = memory, settling, noise_memory
        self.weight = self._noise_weight = self._variance = 0.0

    @property
    def is_settled(self) -> bool:
        return self.weight > self._settling

    @property
    def noise_n(self) -> float:
        """The standard deviation of the watched force while free."""
        return math.sqrt(self._variance)

    def add(self, residual_n: Floats, watched_n: float, weight: float = 1.0) -> None:
        """`residual_n` is a reading less the zero. `watched_n` is the force whose noise is wanted."""
        self.weight += weight
        self.zero_n += weight / min(self.weight, self._memory) * residual_n
        if self.is_settled:
            self._noise_weight = min(self._noise_weight + weight, self._noise_memory)
            self._variance += weight / self._noise_weight * (watched_n**2 - self._variance)

    def restart(self) -> None:
        """The next reading replaces the zero. The noise is remembered."""
        self.weight = 0.0
