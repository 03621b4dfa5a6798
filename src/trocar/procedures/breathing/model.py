"""What the correspondence models share: they map the surrogate's features to the target's position."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from trocar.core.arrays import Bools, Floats, Ints

Shapes = list[tuple[Any, tuple[int, ...]]]
"""Stored arrays, each with the shape that it must have."""


class Pairs(NamedTuple):
    """True positions, each with the surrogate's features at its time."""

    time_s: Floats
    features: Floats
    target_mm: Floats

    def rows(self, keep: Bools | Ints | slice) -> "Pairs":
        return Pairs(*(np.ascontiguousarray(part[keep]) for part in self))

    def split(self, share: float) -> tuple["Pairs", "Pairs"]:
        """The earlier share of the pairs, and the rest."""
        count = round(len(self.time_s) * share)
        return self.rows(slice(count)), self.rows(slice(count, None))

    @property
    def spread_mm2(self) -> float:
        """The target's mean squared distance from its mean position."""
        return float(self.target_mm.var(axis=0).sum())


BEFORE, AFTER = range(2)


class Estimates(NamedTuple):
    position_mm: Floats
    radius95_mm: Floats
    misses_mm: Floats
    """How far each fix lay from the estimate for its time, BEFORE and AFTER the model learned from it."""


class Model(Protocol):
    def run(self, time_s: Floats, features: Floats, fixes: Pairs, usable_from: Ints) -> Estimates:
        """Fix `i` may inform the rows from `usable_from[i]` on."""


def drift_mm2(spread_mm2: float, misfit_mm2: float) -> float:
    """What minutes without a fix add to the squared radius: real livers drift more when they move more."""
    return 0.18 * spread_mm2 + 2.0 * misfit_mm2
