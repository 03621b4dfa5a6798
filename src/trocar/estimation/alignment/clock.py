"""How two clocks relate."""

from typing import NamedTuple

from trocar.core.arrays import Floats
from trocar.core.errors import InputError

MAX_DRIFT = 0.04
"""Crystals differ by 0.01%, but a scanner's true frame rate can be some percent off its nominal one."""


class NotAlignableError(InputError):
    """The recordings do not settle how their clocks relate."""


class Alignment(NamedTuple):
    """A(t) matches B(t + lag_s + drift * (t - start_s))."""

    lag_s: float
    drift: float
    """Zero unless the recordings show one."""
    start_s: float
    """The time of A's first sample."""
    correlation: float
    """Of the two main motions once aligned, without its sign."""
    lag95_s: float
    """Half the 95% interval that noise leaves. A physical delay between the two motions counts as lag."""

    def on_b(self, a_time_s: Floats) -> Floats:
        return a_time_s + self.lag_s + self.drift * (a_time_s - self.start_s)

    def on_a(self, b_time_s: Floats) -> Floats:
        return self.start_s + (b_time_s - self.lag_s - self.start_s) / (1 + self.drift)
