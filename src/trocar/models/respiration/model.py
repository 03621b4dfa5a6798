"""What the correspondence models share: they map the surrogate's features to the target's position."""

from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats, Ints

MULTIPLE = 1.9
"""This many times a model's own expected error holds 95% of the errors on other patients."""
_DRIFT_SHARE = 0.06

Shapes = list[tuple[Any, tuple[int, ...]]]
"""Stored arrays, each with the shape that it must have."""


class Pairs(NamedTuple):
    """True positions, each with the surrogate's features at its time."""

    time_s: Floats
    features: Floats
    target_mm: Floats

    @classmethod
    def none(cls, features: int, axes: int) -> tuple["Pairs", Ints]:
        """No fixes, as a model's `run` takes them."""
        return cls(np.empty(0), np.empty((0, features)), np.empty((0, axes))), np.empty(0, np.int64)

    def rows(self, keep: Bools | Ints | slice) -> "Pairs":
        return Pairs(*(np.ascontiguousarray(part[keep]) for part in self))

    def split(self, share: float) -> tuple["Pairs", "Pairs"]:
        """The earlier share of the pairs, and the rest."""
        count = round(len(self.time_s) * share)
        return self.rows(slice(count)), self.rows(slice(count, None))

    @property
    def variance_mm2(self) -> float:
        """The target's mean squared distance from its mean position."""
        return float(self.target_mm.var(axis=0).sum())


Estimates = tuple[Floats, Floats, Floats]
"""What a model's `run(time_s, features, fixes, usable_from)` gives, using fix i from row `usable_from[i]` on:
each row's position and 95% radius, and each fix's miss BEFORE and AFTER the model learned from it."""
BEFORE, AFTER = range(2)
NO_MISSES = np.empty((0, 2))


def drift_mm2(variance_mm2: float, misfit_mm2: float) -> float:
    """What minutes without a fix add to the squared error: real livers drift more when they move more."""
    return _DRIFT_SHARE * variance_mm2 + misfit_mm2 / 2
