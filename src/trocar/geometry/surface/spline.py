"""Fitting the surface's spline to flattened samples."""

import math

import numpy as np
from scipy import ndimage, sparse
from scipy.interpolate import NdBSpline
from scipy.sparse.linalg import splu

from trocar.core.arrays import Floats
from trocar.geometry.surface.flattening import Flat

_MOST_KNOTS = 64
_HELD_OUT_EVERY = 7


class SplineFit:
    """Penalised third differences smooth it without flattening it; second ones flatten it where asked."""

    def __init__(self, flat: Flat, smoothing_mm: float) -> None:
        reach_mm = float(np.abs(flat.uv_mm).max())
        self.knot_mm = max(smoothing_mm, 2 * reach_mm / _MOST_KNOTS)
        spans = 2 * math.ceil(reach_mm / self.knot_mm) + 4
        self.half_mm, self._count = spans * self.knot_mm / 2, spans + 3
        self.held_out = np.arange(len(flat.uv_mm)) % _HELD_OUT_EVERY == 0
        knots = np.arange(-3, spans + 4) * self.knot_mm - self.half_mm
        design = NdBSpline.design_matrix(flat.uv_mm, (knots, knots), 3)
        design.resize(len(flat.uv_mm), self._count**2)
        weighted = design.T.multiply(flat.samples.areas_mm2 * ~self.held_out)
        third = sum(part.T @ part for part in self._differences(3))
        self._normal = weighted @ design + smoothing_mm**6 / self.knot_mm**4 * third
        self._moments = weighted @ flat.samples.points_mm
        self._second = self._differences(2)
        self._stiffness = np.full((self._count, self._count), (smoothing_mm / 2) ** 4 / self.knot_mm**2)
        self.controls_mm = self._solve()

    def _solve(self) -> Floats:
        matrix = self._normal
        for part in self._second:
            local = abs(part) @ self._stiffness.ravel() / abs(part).sum(axis=1)
            matrix = matrix + part.T.multiply(local) @ part
        solver = splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        return np.asarray(solver.solve(self._moments).reshape(self._count, self._count, 3))

    def stiffen(self, uv_mm: Floats) -> None:
        marked = np.zeros(self._stiffness.shape, bool)
        marked[tuple(np.round((uv_mm + self.half_mm) / self.knot_mm + 1).astype(int).T)] = True
        away = ndimage.distance_transform_edt(~marked)
        self._stiffness *= 1 + 2.5 * np.exp(-0.5 * (away / 2) ** 2)
        self.controls_mm = self._solve()

    def _differences(self, order: int) -> list[sparse.csr_array]:
        steps = [sparse.csr_array(np.diff(np.eye(self._count), each, axis=0)) for each in range(order + 1)]
        return [
            math.sqrt(math.comb(order, each)) * sparse.kron(steps[each], steps[order - each], "csr")
            for each in range(order + 1)
        ]
