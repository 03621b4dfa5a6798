"""From any mesh, a centre and a radius to a smooth patch with coordinates."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.interpolate import NdBSpline
from scipy.sparse.linalg import splu

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.formats.meshes import Mesh
from trocar.procedures.scan.flattening import Flat, flatten
from trocar.procedures.scan.samples import nearest_point, sample_around
from trocar.procedures.scan.surface import FOLD_SHARE, MARGIN_MM, Surface, grown

RADII_MM = (3.0, 250.0)
LEAVES_MM = (-5.0, 12.0)
STEEPEST_DEG = 80.0
"""From the centre's normal. Beyond this the region ends, as an arm cannot follow around an organ."""
_APRON_MM = 12.0
_SMOOTHING_SHARE = 0.185
"""With this, the spline's normal is nearest to the mean normal under the face."""
_MOST_KNOTS, _MOST_CELLS = 64, 200
_BRIDGED_MM = 6.0
"""Holes of up to this radius are taken as tissue."""
_SMOOTHING_ROUNDS = 14
_HELD_OUT_EVERY = 7


class Patch(NamedTuple):
    surface: Surface
    centre_mm: Floats
    """On the mesh."""
    held_out_mm: float
    """The RMS distance from the surface of samples of the mesh that the fit did not see."""
    held_out_95_mm: float
    left_out_share: float
    """Of the touchable mesh within the radius: what is too steep or too sharp, or is not joined to the rest."""


def checked_centre(mesh: Mesh, centre_mm: ArrayLike, radius_mm: float) -> Floats:
    if not RADII_MM[0] <= radius_mm <= RADII_MM[1]:
        raise InputError(f"the radius is {radius_mm:g} mm", "Give {:g} to {:g} mm".format(*RADII_MM))
    wanted = np.asarray(centre_mm, dtype=float)
    if wanted.shape != (3,) or not np.isfinite(wanted).all():
        raise InputError("the centre is not three numbers", "Give it as X,Y,Z")
    return nearest_point(mesh, wanted, max(radius_mm / 2, 10.0))


def cut_patch(
    mesh: Mesh,
    centre_mm: ArrayLike,
    radius_mm: float,
    *,
    footprint_mm: float = 13.4,
    leaves_mm: tuple[float, float] = LEAVES_MM,
    tolerance_mm: float = 1.5,
) -> Patch:
    """The surface within `radius_mm` of the centre, with detail finer than the probe's footprint smoothed out.

    Where it curves too tightly for `leaves_mm` it is smoothed further, until that cuts `tolerance_mm` into the
    tissue. What still folds is left out of the region.
    """
    centre = checked_centre(mesh, centre_mm, radius_mm)
    spacing_mm = max(1.0, radius_mm / 70)
    flat = flatten(sample_around(mesh, centre, radius_mm + _APRON_MM, spacing_mm), centre)
    fit = _Fit(flat, footprint_mm * _SMOOTHING_SHARE)
    cells = min(_MOST_CELLS, math.ceil(2 * fit.half_mm))
    surface = Surface(fit.solve(), fit.knot_mm, np.ones((cells, cells), bool))
    known = _known(surface, flat.uv_mm, spacing_mm)
    for rounds_left in reversed(range(_SMOOTHING_ROUNDS)):
        surface = Surface(surface.controls_mm, fit.knot_mm, _region(surface, known, centre, radius_mm))
        folding = (surface.cells.curvatures[..., ::-1] * leaves_mm < -0.98 * FOLD_SHARE).any(axis=-1)
        heights = _heights(surface, flat)
        cut_into = _near(surface, _marked(surface, flat.uv_mm[heights > tolerance_mm]), 3 * fit.knot_mm)
        if not (rounds_left and (curable := folding & surface.surroundings & ~cut_into).any()):
            break
        fit.stiffen(surface.cells_uv[curable])
        surface = Surface(fit.solve(), fit.knot_mm, surface.region)
    region = largest_part(surface.region & ~_near(surface, folding, MARGIN_MM))
    surface = Surface(surface.controls_mm, fit.knot_mm, region)

    inside = surface.region[surface.cell_of(flat.uv_mm)]
    errors = np.abs(heights[inside & fit.held_out])
    if not len(errors):
        raise InputError("there is too little surface within the radius", "Choose another centre or radius")
    areas = flat.samples.areas_mm2 * (np.linalg.norm(flat.samples.points_mm - centre, axis=1) < radius_mm - 1)
    left_out = float(areas[~inside].sum() / max(areas.sum(), 1e-9))
    return Patch(surface, centre, math.sqrt(np.mean(errors**2)), float(np.quantile(errors, 0.95)), left_out)


class _Fit:
    """A penalised spline. Third differences smooth it without flattening it; second ones flatten where asked."""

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

    def solve(self) -> Floats:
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

    def _differences(self, order: int) -> list[sparse.csr_array]:
        steps = [sparse.csr_array(np.diff(np.eye(self._count), each, axis=0)) for each in range(order + 1)]
        return [
            math.sqrt(math.comb(order, each)) * sparse.kron(steps[each], steps[order - each], "csr")
            for each in range(order + 1)
        ]


def _heights(surface: Surface, flat: Flat) -> Floats:
    """How far each sample lies above the surface."""
    found = surface.survey(flat.uv_mm)
    return np.asarray(np.sum((flat.samples.points_mm - found.points_mm) * found.normals, axis=1))


def _marked(surface: Surface, uv_mm: Floats) -> Bools:
    cells = np.zeros_like(surface.region)
    cells[surface.cell_of(uv_mm)] = True
    return cells


def _near(surface: Surface, cells: Bools, reach_mm: float) -> Bools:
    return grown(cells, reach_mm / surface.cell_mm)


def _known(surface: Surface, uv_mm: Floats, spacing_mm: float) -> Bools:
    """The cells that have samples, with narrow gaps closed."""
    reach_mm = max(_BRIDGED_MM, 2 * spacing_mm)
    border = math.ceil(reach_mm / surface.cell_mm) + 1
    closed = ~_near(surface, ~_near(surface, np.pad(_marked(surface, uv_mm), border), reach_mm), reach_mm)
    return closed[border:-border, border:-border]


def _region(surface: Surface, known: Bools, centre_mm: Floats, radius_mm: float) -> Bools:
    cells, middle = surface.cells, surface.survey([0.0, 0.0])
    gentle = cells.normals @ middle.normals > math.cos(math.radians(STEEPEST_DEG))
    return largest_part(known & gentle & (np.linalg.norm(cells.points_mm - centre_mm, axis=-1) <= radius_mm))


def largest_part(cells: Bools) -> Bools:
    labels, count = ndimage.label(cells)
    if not count:
        raise InputError("nothing is left to scan", "Choose another centre or radius, or keep out of less")
    return np.asarray(labels == 1 + np.argmax(np.bincount(labels.ravel())[1:]))
