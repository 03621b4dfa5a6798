"""A smooth closed surface that each ray from its centre crosses once."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints

_ROUNDS, _OUTLIER = 3, 2.0
_FLATTEST = 5.0


@cache
def sphere(subdivisions: int) -> tuple[Floats, Ints]:
    """Evenly spread directions, and the triangles between them."""
    from trimesh.creation import icosphere

    ball = icosphere(subdivisions)
    return np.asarray(ball.vertices), np.asarray(ball.faces)


class Surface(NamedTuple):
    """An ellipsoid, whose radius a polynomial of the direction then multiplies by its exponential."""

    centre: Floats
    axes: Floats
    degree: int = 1
    coefficients: Floats = np.zeros(4)

    @property
    def radius(self) -> float:
        return float(abs(np.linalg.det(self.axes)) ** (1 / 3))

    def spokes(self, directions: Floats) -> Floats:
        """From the centre to the surface."""
        return np.asarray(
            np.exp(_terms(directions, self.degree) @ self.coefficients)[:, None] * directions @ self.axes.T
        )

    def level(self, points: Floats) -> Floats:
        """The logarithm of how many times further out than the surface each point is: negative inside."""
        directions, logarithms = _polar(points, self.centre, self.axes)
        return np.asarray(logarithms - _terms(directions, self.degree) @ self.coefficients)

    def refitted(self, points: Floats, degree: int) -> "Surface":
        """Through points on this surface's rays. Stray ones count for less."""
        directions, logarithms = _polar(points, self.centre, self.axes)
        terms, weights = _terms(directions, degree), np.ones(len(points))
        for _ in range(_ROUNDS):
            weighted = terms.T * weights
            coefficients = np.linalg.solve(
                weighted @ terms + 1e-6 * np.eye(len(weighted)), weighted @ logarithms
            )
            misfit = abs(logarithms - terms @ coefficients)
            weights = 1 / (1 + (misfit / (_OUTLIER * np.median(misfit) + 0.02)) ** 2)
        return Surface(self.centre, self.axes, degree, np.asarray(coefficients))

    def recentred(self) -> "Surface":
        """Nearly the same surface, about its own centroid and with its own ellipsoid of inertia."""
        spokes = self.spokes(sphere(3)[0])
        shares = np.linalg.norm(np.linalg.solve(self.axes, spokes.T), axis=0) ** 3
        shift = 3 / 4 * np.average(spokes, 0, shares)
        variances, turn = np.linalg.eigh(
            3 / 5 * (spokes.T * shares) @ spokes / shares.sum() - np.outer(shift, shift)
        )
        lengths = np.sqrt(5 * np.maximum(variances, variances.max() / _FLATTEST**2))
        return Surface(self.centre + shift, turn * lengths).refitted(self.centre + spokes, self.degree)


def _polar(points: Floats, centre: Floats, axes: Floats) -> tuple[Floats, Floats]:
    local = (points - centre) @ np.linalg.inv(axes).T
    lengths = np.linalg.norm(local, axis=1) + 1e-12
    return local / lengths[:, None], np.log(lengths)


def _terms(directions: Floats, degree: int) -> Floats:
    """On a sphere, the monomials of this degree and the one below span the spherical harmonics up to it."""
    x, y, z = (np.vander(axis, degree + 1, increasing=True) for axis in directions.T)
    i, j, k = _powers(degree)
    return np.asarray(x[:, i] * y[:, j] * z[:, k])


@cache
def _powers(degree: int) -> Ints:
    return np.array(
        [powers for powers in product(range(degree + 1), repeat=3) if 0 <= degree - sum(powers) <= 1]
    ).T
