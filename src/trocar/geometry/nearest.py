"""Where a mesh comes nearest to a set of points."""

import numpy as np
from scipy.spatial import KDTree

from trocar.core.arrays import Floats
from trocar.geometry.mesh import Mesh

_PROBES = 1000
_PAIRS_AT_ONCE = 200_000
_LEAST_MM2 = 1e-3
"""A triangle with less area has no plane to trust, so its normal shrinks."""


def closest_approach(mesh: Mesh, points_mm: Floats) -> tuple[float, Floats]:
    """The least distance from any of the points to any triangle, and the place on the mesh where it is."""
    corners = mesh.vertices_mm[mesh.triangles]
    centres = corners.mean(axis=1)
    radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
    tree = KDTree(points_mm)
    # A centre is on the mesh, so a triangle matters only if its ball comes as near as some centre does.
    some_mm = tree.query(centres[:: -(-len(centres) // _PROBES)])[0].min()
    away_mm = tree.query(centres, distance_upper_bound=some_mm + radii.max() + 1e-9)[0]
    gap_mm, place_mm = float(away_mm.min()), centres[away_mm.argmin()]
    waiting, count = np.argsort(away_mm - radii), 1
    while len(waiting) and away_mm[waiting[0]] - radii[waiting[0]] < gap_mm:
        batch, waiting = waiting[:count], waiting[count:]
        pairs = KDTree(centres[batch]).sparse_distance_matrix(
            tree, gap_mm + radii[batch].max(), output_type="ndarray"
        )
        count = min(2 * count, max(1, count * _PAIRS_AT_ONCE // (len(pairs) + 1)))
        # Nor can a triangle be nearer than its plane, which settles a flat mesh under a level row of points.
        normals = np.cross(*np.diff(corners[batch], axis=1).transpose(1, 0, 2))
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), _LEAST_MM2)
        points, levels_mm = points_mm.take(pairs["j"], axis=0), np.vecdot(normals, centres[batch])
        heights_mm = np.einsum("ij,ij->i", normals.take(pairs["i"], axis=0), points) - levels_mm[pairs["i"]]
        if (kept := np.abs(heights_mm) < gap_mm - 1e-9).any():
            places = _nearest_places(corners[batch][pairs["i"][kept]], points[kept])
            gaps_mm = np.linalg.norm(places - points[kept], axis=-1)
            if gaps_mm.min() < gap_mm:
                gap_mm, place_mm = float(gaps_mm.min()), places.reshape(-1, 3)[gaps_mm.argmin()]
    return gap_mm, place_mm


def _nearest_places(corners: Floats, points: Floats) -> Floats:
    """For each triangle and its point, the nearest place on each side, and the point's foot if it is inside.

    A triangle with no area has only its sides.
    """
    starts = corners.transpose(1, 0, 2)
    sides, offsets = np.roll(starts, -1, axis=0) - starts, points - starts
    shares = np.vecdot(offsets, sides) / np.maximum(np.vecdot(sides, sides), 1e-300)
    on_sides = starts + shares.clip(0, 1)[..., None] * sides
    normals = np.cross(sides[0], sides[1])
    is_inside = (np.vecdot(np.cross(sides, offsets), normals) > 0).all(axis=0)
    heights = np.vecdot(offsets[0], normals) / np.maximum(np.vecdot(normals, normals), 1e-300)
    feet = np.where(is_inside[:, None], points - heights[:, None] * normals, on_sides[0])
    return np.concatenate([on_sides, feet[None]])
