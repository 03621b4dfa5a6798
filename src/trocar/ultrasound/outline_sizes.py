"""A lesion's centre and size from its edge, and how far each may be from the truth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from trocar.core.arrays import Floats, Ints
from trocar.core.estimate import Estimate


class Shape(NamedTuple):
    centre: Floats
    diameters: Floats
    """The longest, then the longest that is square to those before it."""
    content: float
    """An area or a volume."""

    @property
    def width(self) -> float:
        return float(self.diameters.prod() ** (1 / len(self.diameters)))


class Multiples(NamedTuple):
    """Errors grow with an outline's doubt, so each 95% bound is a multiple of it."""

    centre: float
    """Of the distance between the centres, in widths."""
    diameter: float
    """Of the logarithm of the true size over the found one."""
    content: float


class Sizes(NamedTuple):
    centre: Estimate
    diameters: list[Estimate]
    content: Estimate

    @classmethod
    def withheld(cls, reason: str, dimensions: int) -> "Sizes":
        return cls(none := Estimate.withheld(reason), [none] * dimensions, none)


def shape_of(corners: Floats, faces: Ints | None = None) -> Shape:
    """Of a polygon, or with `faces` of a closed mesh."""
    origin, dimensions = corners.mean(axis=0), corners.shape[1]
    rest = corners - origin
    pieces = np.stack([rest, np.roll(rest, -1, axis=0)], axis=1) if faces is None else rest[faces]
    contents = np.linalg.det(pieces) / math.factorial(dimensions)
    centre = origin + contents @ pieces.sum(axis=1) / (dimensions + 1) / contents.sum()
    return Shape(centre, diameters_of(corners), abs(float(contents.sum())))


def diameters_of(points: Floats) -> Floats:
    rest, diameters = points, []
    for _ in range(points.shape[1]):
        first, second = divmod(int(cdist(rest, rest, "sqeuclidean").argmax()), len(rest))
        chord = rest[first] - rest[second]
        diameters.append(np.linalg.norm(chord))
        rest = rest - np.outer(rest @ chord, chord) / (chord @ chord)
    return np.array(diameters)


def bounded(shape: Shape, doubt: float, multiples: Multiples) -> Sizes:
    def size(value: float, multiple: float) -> Estimate:
        spread = math.exp(multiple * doubt)
        return Estimate.between(value, value / spread, value * spread)

    centre = Estimate.within(shape.centre, multiples.centre * doubt * shape.width)
    diameters = [size(diameter, multiples.diameter) for diameter in shape.diameters.tolist()]
    return Sizes(centre, diameters, size(shape.content, multiples.content))


def errors_in_doubts(found: Shape, doubt: float, true: Shape) -> list[list[float]]:
    """For each field of `Multiples`, the multiples that would just have covered the truth."""
    centre = [np.linalg.norm(found.centre - true.centre) / found.width]
    sizes = np.log(true.diameters / found.diameters), [math.log(true.content / found.content)]
    return [(np.abs(errors) / doubt).tolist() for errors in (centre, *sizes)]


def fitted_multiples(errors: Sequence[list[list[float]]]) -> Multiples:
    """From the `errors_in_doubts` of outlines that were not learned from."""
    pooled = (np.concatenate(kind) for kind in zip(*errors, strict=True))
    return Multiples(*(round(float(np.quantile(kind, 0.95, method="higher")), 3) for kind in pooled))
