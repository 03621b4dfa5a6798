"""A value with its 95% bound, or the reason why there is none."""

from typing import NamedTuple

from trocar.core.arrays import Floats


class Estimate(NamedTuple):
    """A scalar has `low95` and `high95`; a point has `radius95`. The name it goes by carries the unit."""

    value: float | Floats | None
    low95: float | None = None
    high95: float | None = None
    radius95: float | None = None
    reason: str = ""
    """Why the value is withheld."""

    @classmethod
    def between(cls, value: float, low95: float, high95: float) -> "Estimate":
        """A number, with its 95% interval."""
        return cls(value, low95, high95)

    @classmethod
    def within(cls, point: Floats, radius95: float) -> "Estimate":
        """A point, with the radius that holds the truth 95% of the time."""
        return cls(point, None, None, radius95)

    @classmethod
    def withheld(cls, reason: str, *, at_least: float | None = None) -> "Estimate":
        """No value, with the reason and perhaps a lower bound."""
        return cls(None, at_least, None, None, reason)
