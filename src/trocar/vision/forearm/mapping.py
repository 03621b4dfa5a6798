"""The forearm's veins in three dimensions, from a stereo pair, with how well each place suits a needle."""

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from trocar.core.arrays import Bools, Floats, Ints
from trocar.formats.images import Image
from trocar.vision.forearm.cameras import Cameras
from trocar.vision.vessels.labels import Mask, Planes
from trocar.vision.vessels.planes import brightness

PLACE, DIRECTION, WIDTH, SUITABILITY = slice(0, 3), slice(3, 6), 6, 7
COLUMNS = 8
"""A map has a row for each point of a centre line, on the skin and in the left camera's frame."""

_LIT = 0.45
"""Skin is at least this bright, against the brightest of it."""
_MOST_POINTS, _LEAST_SKIN_PX = 400, 300
_QUARTIC = np.add.outer(range(5), range(5)).ravel() <= 4
_RUN_MM, _FORK_MM, _CROOKED_MM, _WIDE_MM = 8.0, 18.0, 0.7, 4.0
_SHALLOW_CONTRAST = 0.08
_MARGIN_PX, _STRIP, _MIDDLE = 8, 0.25, 0.75
_INLAND = 0.08
"""Nearer to the skin's edge than this share of the view, stereo is poor and the arm falls away."""


def skin_depth(left: Image, disparity_px: Planes, cameras: Cameras, side: int) -> Planes:
    """The distance ahead of each pixel of a view shrunk to `side`. It is 0 off the skin."""
    lit = cv2.morphologyEx(brightness(left, (side, side)), cv2.MORPH_CLOSE, np.ones((9, 9))) > _LIT
    inner = cv2.erode(lit.view(np.uint8), np.ones((5, 5))).view(bool) & cameras.clear_view(side, _MARGIN_PX)
    small = cv2.resize(disparity_px, (side, side), interpolation=cv2.INTER_AREA)
    depth_mm = np.zeros((side, side), np.float32)
    if np.count_nonzero(inner) > _LEAST_SKIN_PX:
        depth_mm[inner] = cameras.rig.points_mm(0, 0, _smooth_surface(small, inner))[..., 2]
    return depth_mm


def _smooth_surface(disparity_px: Image, inner: Bools) -> Floats:
    """A quartic through the disparities, by least absolute deviations. A sheen's disparity is that of the
    lamp's image under the skin, and would make a pit for the probe to land in."""
    rows, columns = ((each - each.mean()) / len(inner) for each in np.nonzero(inner))
    terms = polyvander2d(rows, columns, (4, 4))[:, _QUARTIC]
    some, measured = terms[::5], disparity_px[inner][::5]
    weights = np.ones(len(some))
    for _ in range(6):
        fitted = np.linalg.lstsq(some.T * weights @ some, some.T * weights @ measured)[0]
        weights = 1 / np.maximum(np.abs(some @ fitted - measured), 0.1)
    return np.asarray(terms @ fitted)


def skin_beyond(skin_mm: Floats, pixels: Ints, side: int) -> list[Floats]:
    """The skin that comes into view as the head travels up the arm, which is taken to run straight on.

    It leaves by the edge of the view that it touches most. Only its middle is given, since an arm tapers.
    """
    inwards_px = np.c_[pixels, side - 1 - pixels].T
    touching = np.count_nonzero(inwards_px < _MARGIN_PX + 2, axis=1)
    reach = inwards_px[touching.argmax()] - _MARGIN_PX
    reach = reach / max(reach.max(), 1)
    last, before = skin_mm[reach < _STRIP], skin_mm[(reach >= _STRIP) & (reach < 2 * _STRIP)]
    if not (touching.any() and len(before)):
        return []
    step_mm = last.mean(axis=0) - before.mean(axis=0)
    across_mm = (last - last.mean(axis=0)) @ np.cross(step_mm, (0, 0, 1))
    middle = last[np.abs(across_mm) < _MIDDLE * np.abs(across_mm).max()]
    return [middle + strips * step_mm for strips in (1, 2)]


def map_veins(left: Image, mask: Mask, depth_mm: Planes, cameras: Cameras) -> Floats:
    """Suitability, from 0 to 1, is highest on a straight, wide, shallow, central vein, clear of forks."""
    side, scale = len(depth_mm), cameras.scale
    fine = 2 * side
    inside = cv2.resize(mask, (fine, fine), interpolation=cv2.INTER_NEAREST_EXACT)
    half_px = cv2.GaussianBlur(cv2.distanceTransform(inside, cv2.DIST_L2, 5), (0, 0), 1.2)
    rows, columns = np.nonzero(_ridge(half_px) & (inside > 0) & (depth_mm.repeat(2, 0).repeat(2, 1) > 0))
    if len(rows) < 3:
        return np.empty((0, COLUMNS))
    kept = np.unique(rows // 2 * side + columns // 2, return_index=True)[1]
    kept = kept[:: -(-len(kept) // _MOST_POINTS)]
    rows, columns = rows[kept], columns[kept]
    places_mm = cameras.points_of(columns, rows, depth_mm[rows // 2, columns // 2].astype(float), fine)
    width_mm = 2 * half_px[rows, columns] * places_mm[:, 2] * cameras.shape[1] / fine / cameras.focal_px

    offsets_mm = places_mm[None] - places_mm[:, None]
    apart_mm = np.sqrt(np.einsum("ijk,ijk->ij", offsets_mm, offsets_mm))
    near = apart_mm < _RUN_MM * scale
    weights = near / near.sum(axis=1, keepdims=True)
    means_mm = weights @ places_mm
    squares = (weights @ (places_mm[:, :, None] * places_mm[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    variances, axes = np.linalg.eigh(squares - means_mm[:, :, None] * means_mm[:, None])
    direction, extent_mm = axes[..., 2], np.sqrt(variances.clip(0))
    along_mm = np.abs(np.einsum("ijk,ik->ij", offsets_mm, direction))
    aside = apart_mm**2 - along_mm**2 > (2 * scale + 0.3 * along_mm) ** 2
    fork_mm = np.where(aside, apart_mm, np.inf).min(axis=1)

    bright = brightness(left, (side, side))
    around = cv2.morphologyEx(cv2.blur(bright, (3, 3)), cv2.MORPH_CLOSE, np.ones((13, 13)))
    contrast = weights @ (1 - bright / (around + 1e-3))[rows // 2, columns // 2]
    slope = np.hypot(*np.gradient(depth_mm))[rows // 2, columns // 2] * side / cameras.shape[1]
    inland_px = cv2.distanceTransform((depth_mm > 0).view(np.uint8), cv2.DIST_L2, 3)[rows // 2, columns // 2]
    factors = (
        (inland_px / (_INLAND * side)).clip(0, 1) ** 3,
        np.exp(-((extent_mm[:, 1] / (_CROOKED_MM * scale)) ** 2)),
        (extent_mm[:, 2] / (0.55 * _RUN_MM * scale)).clip(0, 1) ** 4,
        (weights @ width_mm / (_WIDE_MM * scale)).clip(0.3, 1),
        (contrast / _SHALLOW_CONTRAST).clip(0.05, 1),
        (fork_mm / (_FORK_MM * scale)).clip(0, 1),
        1 / (1 + (2 * slope * cameras.focal_px / places_mm[:, 2]) ** 2),
    )
    # The mean of the neighbours is a finer centre than one pixel of a ridge.
    to_mean_mm = means_mm - places_mm
    centred_mm = means_mm - direction * np.einsum("ik,ik->i", to_mean_mm, direction)[:, None]
    return np.column_stack([centred_mm, direction, width_mm, np.prod(factors, axis=0)])


def _ridge(height: Image) -> Bools:
    """Pixels that stand above their two neighbours in a row or a column, where it curves down the most."""
    across, down = (cv2.Sobel(height, -1, *order, ksize=3) for order in ((2, 0), (0, 2)))
    crests = [height >= cv2.dilate(height, np.ones(shape)) for shape in ((1, 3), (3, 1))]
    # Along a straight edge all are level, which is no crest.
    return np.asarray(np.where(across < down, *crests) & (np.minimum(across, down) < 0))
