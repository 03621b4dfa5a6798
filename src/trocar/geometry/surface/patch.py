"""From any mesh, a centre and a radius to a smooth patch with coordinates."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.geometry.mesh import Mesh
from trocar.geometry.surface.flattening import Flat, flatten
from trocar.geometry.surface.samples import Samples, nearest_point, sample_around
from trocar.geometry.surface.spline import SplineFit
from trocar.geometry.surface.surface import FOLD_SHARE, MARGIN_MM, Surface, grown
from trocar.geometry.surface.tilting import tilts_rad

RADII_MM = (3.0, 250.0)
LEAVES_MM = (-5.0, 12.0)
STEEPEST_DEG = 70.0
"""From the centre's normal. Beyond this the region ends, as an arm cannot follow around an organ."""
_APRON_MM = 12.0
_SMOOTHING_SHARE = 0.185
"""With this, the spline's normal is nearest to the mean normal under the face."""
_MOST_CELLS = 200
_BRIDGED_MM = 6.0
"""Holes of up to this radius are taken as tissue."""
_SMOOTHING_ROUNDS, _TRIES, _GOOD_SHARE, _MOST_STRETCH = 14, 3, 0.98, 1.6


class Patch(NamedTuple):
    surface: Surface
    centre_mm: Floats
    """On the mesh."""
    held_out_mm: float
    """The RMS distance from the surface of samples of the mesh that the fit did not see."""
    held_out_95_mm: float
    left_out_share: float
    """Of the touchable mesh within the radius: what is too steep, too sharp or overhung."""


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
    steepest_deg: float = STEEPEST_DEG,
) -> Patch:
    """The surface within `radius_mm` of the centre, smoothed to the probe's footprint.

    Where it curves too tightly for `leaves_mm` it is smoothed further, until that cuts `tolerance_mm` into
    the tissue. What still folds, fits badly or is overhung is left out of the region.
    """
    centre = checked_centre(mesh, centre_mm, radius_mm)
    spacing_mm = max(1.0, radius_mm / 70)
    samples = sample_around(mesh, centre, radius_mm + _APRON_MM, spacing_mm)
    flat = flatten(samples, centre)
    wanted_mm2 = _area_within(flat.samples, centre, radius_mm)
    # Where the mesh curls away it distorts its neighbours too, so the fit is repeated without that part.
    for tries_left in reversed(range(_TRIES)):
        fit = SplineFit(flat, footprint_mm * _SMOOTHING_SHARE)
        cells = min(_MOST_CELLS, math.ceil(2 * fit.half_mm))
        surface = Surface(fit.controls_mm, fit.knot_mm, np.ones((cells, cells), bool))
        known = _known(surface, flat.uv_mm, spacing_mm)
        region = _region(surface, known, centre, radius_mm, steepest_deg)
        surface, heights, bad = _smoothed(fit, flat, region, leaves_mm, tolerance_mm)
        bad |= _overhung(surface, samples, footprint_mm)
        surface = Surface(
            surface.controls_mm, fit.knot_mm, largest_part(region & ~_near(surface, bad, MARGIN_MM))
        )
        if not tries_left or np.count_nonzero(surface.region) > _GOOD_SHARE * np.count_nonzero(region):
            break
        gentle = _region(surface, known, centre, radius_mm + _APRON_MM, steepest_deg)
        flat = flatten(
            flat.samples.only(_near(surface, gentle, MARGIN_MM)[surface.cell_of(flat.uv_mm)]), centre
        )

    inside = surface.region[surface.cell_of(flat.uv_mm)]
    errors = np.abs(heights[inside & fit.held_out])
    if not len(errors):
        raise InputError("there is too little surface within the radius", "Choose another centre or radius")
    left_out = 1 - _area_within(flat.samples.only(inside), centre, radius_mm) / wanted_mm2
    surface.tilts_rad = tilts_rad(surface, samples, footprint_mm)
    return Patch(surface, centre, math.sqrt(np.mean(errors**2)), float(np.quantile(errors, 0.95)), left_out)


def _area_within(samples: Samples, centre_mm: Floats, radius_mm: float) -> float:
    within = np.linalg.norm(samples.points_mm - centre_mm, axis=1) < radius_mm - 1
    return float(samples.areas_mm2[within].sum()) + 1e-9


def _smoothed(
    fit: SplineFit, flat: Flat, region: Bools, leaves_mm: tuple[float, float], tolerance_mm: float
) -> tuple[Surface, Floats, Bools]:
    """The surface, the samples' heights over it, and the cells that fold or fit badly."""
    for rounds_left in reversed(range(_SMOOTHING_ROUNDS)):
        surface = Surface(fit.controls_mm, fit.knot_mm, region)
        folding = (surface.cells.curvatures[..., ::-1] * leaves_mm < -0.98 * FOLD_SHARE).any(axis=-1)
        heights = _heights(surface, flat)
        # A probe bridges a hollow, so the surface may stand further above the tissue than cut into it.
        misfit = np.maximum(heights, -heights / 2) / tolerance_mm
        spent = _near(surface, _marked(surface, flat.uv_mm[misfit > 1]), 3 * fit.knot_mm)
        if not (rounds_left and (curable := folding & surface.surroundings & ~spent).any()):
            break
        fit.stiffen(surface.cells_uv[curable])
    distorted = np.abs(np.log(surface.cells.stretches)).max(axis=-1) > math.log(_MOST_STRETCH)
    return surface, heights, folding | (distorted & region) | _marked(surface, flat.uv_mm[misfit > 1.5])


def _overhung(surface: Surface, samples: Samples, footprint_mm: float) -> Bools:
    """The cells over which a hovering probe would run into another part of the mesh."""
    hovering_mm = surface.cells.points_mm + max(LEAVES_MM[1], footprint_mm) * surface.cells.normals
    gaps_mm = KDTree(samples.points_mm).query(hovering_mm, distance_upper_bound=footprint_mm / 2)[0]
    overhung: Bools = np.isfinite(gaps_mm) & surface.surroundings
    if overhung[surface.region].mean() > 0.5:
        cause = "another part of the mesh leaves the probe no room to hover here"
        raise InputError(cause, "Choose another centre, or remove that part")
    return overhung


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


def _region(
    surface: Surface, known: Bools, centre_mm: Floats, radius_mm: float, steepest_deg: float
) -> Bools:
    cells, middle = surface.cells, surface.survey([0.0, 0.0])
    steep = cells.normals @ middle.normals < math.cos(math.radians(steepest_deg))
    gentle = ~_near(surface, steep & known, MARGIN_MM)
    return largest_part(known & gentle & (np.linalg.norm(cells.points_mm - centre_mm, axis=-1) <= radius_mm))


def largest_part(cells: Bools) -> Bools:
    labels, count = ndimage.label(cells)
    if not count:
        raise InputError("nothing is left to scan", "Choose another centre or radius, or keep out of less")
    return np.asarray(labels == 1 + np.argmax(np.bincount(labels.ravel())[1:]))
