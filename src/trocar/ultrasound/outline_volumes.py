"""A lesion's surface in a volume, where it is darker or brighter than the tissue round it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.core.frames import apply
from trocar.formats.meshes import Mesh
from trocar.formats.volumes import Volume
from trocar.ultrasound.outline_neighbourhood import Neighbourhood
from trocar.ultrasound.outline_pictures import hint_corners
from trocar.ultrasound.outline_sizes import Multiples, Sizes, bounded, shape_of
from trocar.ultrasound.outline_surface import Surface, sphere
from trocar.ultrasound.slices import corners_mm, mm_to_index

MULTIPLES = Multiples(centre=0.135, diameter=1.253, content=3.162)
"""`benchmarks/outlines.py` fits these on simulated volumes, and measures their coverage on others."""

_LEAST_RADIUS_VOXELS, _SCALE_STEP = 2.5, 1.6
_STEPS = 33
_COARSE_BANDS, _FINE_BANDS = (0.9, 0.7, 0.5, 0.4), (0.35, 0.3, 0.25)
"""How far either side of the surface each round looks for the edge, as the logarithm of a ratio of radii."""
_SHELL = np.array([0.1, 0.17, 0.24, 0.31])
_LEAST_CLARITY = 1.5
_MOST_UNSEEN = 0.03


class VolumeOutline(NamedTuple):
    mask: Volume
    """1 inside the lesion, on the grid of the volume."""
    mesh: Mesh
    doubt: float
    withheld: str = ""
    """Why it has no sizes."""

    def sizes(self) -> Sizes:
        if self.withheld:
            return Sizes.withheld(self.withheld, 3)
        return bounded(shape_of(self.mesh.vertices_mm, self.mesh.triangles), self.doubt, MULTIPLES)


class _Fit(NamedTuple):
    surface: Surface
    around: Neighbourhood
    sign: float
    """1 for a lesion that is brighter than its surroundings, and -1 for one that is darker."""
    scatter: float = 0.0
    """Of the rays' edges about the surface, as a share of the radius."""


def outline_volume(
    volume: Volume, *, at: ArrayLike | None = None, box: ArrayLike | None = None
) -> VolumeOutline:
    """`at` is a point inside the lesion, and `box` two opposite corners, in the volume's millimetres."""
    corners = hint_corners(at, box, 3)
    middle, size = corners.mean(axis=0), np.array(volume.voxels.shape[::-1])
    index = apply(mm_to_index(volume), middle)
    if ((index < -0.5) | (index > size - 0.5)).any():
        span = ", ".join(f"{axis.min():.1f} to {axis.max():.1f}" for axis in corners_mm(volume).T)
        remedy = "Give LPS millimetres, or put ras: before the numbers that 3D Slicer shows"
        raise InputError(f"that is outside the volume, which spans {span} mm", remedy)
    least_mm = _LEAST_RADIUS_VOXELS * volume.spacing_mm.prod() ** (1 / 3)
    if box is None:
        largest_mm = max(np.median(size * volume.spacing_mm) / 2, 1.01 * least_mm)
        radii_mm = np.exp(np.arange(np.log(least_mm), np.log(largest_mm), np.log(_SCALE_STEP)))
        starts = [np.full(3, radius_mm) for radius_mm in radii_mm]
    elif (np.ptp(corners, axis=0) < least_mm).any():
        raise InputError("the box is only a voxel or two thick", "Give two opposite corners round the lesion")
    else:
        starts = [share * np.ptp(corners, axis=0) / 2 for share in (0.9, 0.65)]
    fits = [_roughly(volume, Surface(middle, np.diag(radii))) for radii in starts]
    fits = [fit for fit in fits if fit.surface.radius >= least_mm and _keeps_to(fit.surface, corners)]
    # Speckle has small blobs with clear edges, so size counts too.
    clear = [(_clarity(fit) * fit.surface.radius**0.5, fit) for fit in fits if _clarity(fit) > _LEAST_CLARITY]
    if not clear:
        cause = "nothing there is darker or brighter than the tissue all round it"
        raise InputError(cause, "Check the place with 'trocar view', or give a box round the lesion")
    return _finished(volume, max(clear, key=lambda pair: pair[0])[1])


def _keeps_to(surface: Surface, corners: Floats) -> bool:
    if not (sides := np.ptp(corners, axis=0)).any():
        return bool(surface.level(corners)[0] < 0.1)
    points = surface.centre + surface.spokes(sphere(2)[0])
    fills = (np.ptp(points, axis=0) > 0.4 * sides).all()
    return bool(fills and (abs(points - corners.mean(axis=0)) < 0.7 * sides).all())


def _roughly(volume: Volume, surface: Surface) -> _Fit:
    around = Neighbourhood(volume, surface, blur=0.12)
    inner, outer = (_mean(around.along(surface, np.log(radii)).ravel()) for radii in ([0.2, 0.4], [1.3, 1.8]))
    fit = _Fit(surface, around, 1.0 if inner > outer else -1.0)
    for band in _COARSE_BANDS:
        fit = _moved(fit, band, 2, by_level=True)
    return fit


def _moved(fit: _Fit, band: float, degree: int, *, by_level: bool = False) -> _Fit:
    """One round. The level half way between inside and outside reaches far; the steepest fall is exact."""
    surface, steps = fit.surface, np.linspace(-band, band, _STEPS)
    profiles = fit.sign * fit.around.along(surface, steps)
    if by_level:
        inner, outer = _mean(profiles[:, :4].ravel()), _mean(profiles[:, -10:].ravel())
        half = abs(inner - outer) / 2
        above = np.nan_to_num(np.clip(profiles - (inner + outer) / 2, -half, half), nan=-half / 4)
        gains = np.cumsum(above, axis=1) - above / 2
    else:
        falls = np.nan_to_num(-np.gradient(profiles, axis=1))
        gains = ndimage.gaussian_filter1d(falls, 1.5, axis=1) * np.exp(-((steps / band) ** 2))
    best = gains.argmax(axis=1).clip(1, _STEPS - 2)
    before, peak, after = np.take_along_axis(gains, best[:, None] + [-1, 0, 1], axis=1).T
    between = ((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-12)).clip(-1, 1)
    found = np.where(peak > 0, steps[best] + between * (steps[1] - steps[0]), -band / 2 * by_level)
    points = surface.centre + surface.spokes(sphere(3)[0]) * np.exp(found)[:, None]
    fitted = surface.refitted(points, degree)
    return fit._replace(surface=fitted.recentred(), scatter=float(abs(fitted.level(points)).mean()))


def _clarity(fit: _Fit) -> float:
    """The step in brightness across the surface, over how much it differs from ray to ray."""
    inner, outer = (fit.around.along(fit.surface, side * _SHELL).mean(axis=1) for side in (-1, 1))
    steps = fit.sign * (inner - outer)
    if np.isfinite(steps).mean() < 0.5:
        return 0.0
    weak, usual = np.nanpercentile(steps, [10, 50])
    return float(usual / (usual - weak + 0.1 * abs(usual) + 1e-9))


def _finished(volume: Volume, fit: _Fit) -> VolumeOutline:
    fit = fit._replace(around=Neighbourhood(volume, fit.surface, blur=0.07))
    for band, degree in zip(_FINE_BANDS, (4, 6, 6), strict=True):
        fit = _moved(fit, band, degree)
    surface, (directions, triangles) = fit.surface, sphere(4)
    is_mirrored = np.linalg.det(surface.axes) < 0
    mesh = Mesh(surface.centre + surface.spokes(directions), triangles[:, :: -1 if is_mirrored else 1])
    is_cut = np.isnan(fit.around.along(surface, _SHELL[:1])).mean() > _MOST_UNSEEN
    doubt = fit.scatter + volume.spacing_mm.mean() / surface.radius / 2
    mask = Volume(_inside(volume, surface, mesh).astype(np.uint8), volume.index_to_mm)
    return VolumeOutline(mask, mesh, float(doubt), "the lesion runs out of what was swept" if is_cut else "")


def _inside(volume: Volume, surface: Surface, mesh: Mesh) -> Bools:
    reach = apply(mm_to_index(volume), mesh.vertices_mm)
    low = np.floor(reach.min(axis=0)).clip(0).astype(int)
    high = np.minimum(np.ceil(reach.max(axis=0)) + 1, volume.voxels.shape[::-1]).astype(int)
    rows, columns = np.mgrid[low[1] : high[1], low[0] : high[0]].reshape(2, -1)
    inside = np.zeros(volume.voxels.shape, bool)
    for plane in range(low[2], high[2]):
        indices = np.column_stack([columns, rows, np.full(len(rows), plane)])
        inside[plane, rows, columns] = surface.level(apply(volume.index_to_mm, indices)) < 0
    return inside


def _mean(samples: Floats) -> float:
    """Of the middle half, leaving out what was not swept."""
    seen = np.sort(samples[np.isfinite(samples)])
    return float(seen[len(seen) // 4 : len(seen) - len(seen) // 4].mean()) if len(seen) else 0.0
