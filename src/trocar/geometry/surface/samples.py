"""A mesh as evenly spread, oriented points, which slivers, seams and holes cannot upset."""

from typing import NamedTuple

import igl
import numpy as np

from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.errors import InputError
from trocar.geometry.mesh import Mesh

SMALLEST_MESH_MM = 10.0
_WELD_MM = 1e-3
_CLOSED_SHARE = 0.02
"""The area vectors of a closed surface cancel, and those of a patch do not."""


class Samples(NamedTuple):
    points_mm: Floats
    normals: Floats
    areas_mm2: Floats

    def only(self, kept: Bools | Ints) -> "Samples":
        return Samples(*(part[kept] for part in self))

    def merged(self, cell_mm: float) -> "Samples":
        """One sample for each cube and each way of facing, so that a thin wall's sides stay apart."""
        cells = np.floor((self.points_mm - self.points_mm.min(axis=0)) / cell_mm).astype(np.int64)
        facing = np.hstack([self.normals, -self.normals]).argmax(axis=1)
        keys = np.ravel_multi_index((*cells.T, facing), (*(cells.max(axis=0) + 1), 6))
        groups = np.unique(keys, return_inverse=True)[1]
        areas = np.bincount(groups, self.areas_mm2).astype(float)
        points, normals = (sum_by(groups, part * self.areas_mm2[:, None]) for part in self[:2])
        return Samples(points / areas[:, None], unit(normals), areas)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))


def sum_by(groups: Ints, rows: Floats, count: int = 0) -> Floats:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])


def nearest_point(mesh: Mesh, centre_mm: Floats, within_mm: float) -> Floats:
    """The point of the mesh that the user meant by `centre_mm`."""
    if not len(mesh.triangles):
        raise InputError("this is a point cloud, with no triangles", "Give a surface mesh")
    low, high = mesh.vertices_mm.min(axis=0), mesh.vertices_mm.max(axis=0)
    if (size := np.linalg.norm(high - low)) < SMALLEST_MESH_MM:
        raise InputError(f"the mesh is {size:.3g} mm across, so it seems to be in other units", "Give --unit")
    squared, _, nearest = igl.point_mesh_squared_distance(centre_mm[None], mesh.vertices_mm, mesh.triangles)
    if not squared[0] <= within_mm**2:
        spans = ", ".join(f"{name} {a:.0f} to {b:.0f}" for name, a, b in zip("xyz", low, high, strict=True))
        cause = f"the centre is {np.sqrt(squared[0]):.0f} mm from the surface, which spans {spans} mm"
        raise InputError(cause, "Give a point on it, and check the unit")
    return np.asarray(nearest[0])


def sample_around(mesh: Mesh, centre_mm: Floats, radius_mm: float, spacing_mm: float) -> Samples:
    """The part of the mesh within a ball, with normals that point out of the tissue."""
    corners = mesh.vertices_mm[mesh.triangles] - centre_mm
    areas = _area_vectors(corners)
    sizes = np.linalg.norm(areas, axis=1)
    is_closed = np.linalg.norm(areas.sum(axis=0)) < _CLOSED_SHARE * sizes.sum()
    inside_out = is_closed and np.vdot(areas, corners[:, 0]) < 0
    corners = _wound_alike(corners[_may_reach(corners, radius_mm) & (sizes > 0)])
    pieces = []
    while len(corners):
        lengths = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        small = lengths.max(axis=1) <= 1.6 * spacing_mm
        pieces.append(corners[small])
        order = (lengths[~small].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[~small], order[..., None], axis=1).transpose(1, 0, 2)
        corners = np.concatenate(
            [np.stack(half, axis=1) for half in ((a, (a + b) / 2, c), ((a + b) / 2, b, c))]
        )
        corners = corners[_may_reach(corners, radius_mm)]
    corners = np.concatenate(pieces)
    points, areas = corners.mean(axis=1), _area_vectors(corners) * (-1 if inside_out else 1)
    found = Samples(points + centre_mm, unit(areas), np.linalg.norm(areas, axis=1))
    return found.only((np.linalg.norm(points, axis=1) <= radius_mm) & (found.areas_mm2 > 0)).merged(
        spacing_mm
    )


def _area_vectors(corners: Floats) -> Floats:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def _may_reach(corners: Floats, radius_mm: float) -> Bools:
    gap = np.maximum(np.maximum(corners.min(axis=1), -corners.max(axis=1)), 0)
    return np.asarray(np.linalg.norm(gap, axis=1) <= radius_mm)


def _wound_alike(corners: Floats) -> Floats:
    """Where neighbours disagree on which side is out, the larger area decides."""
    if not len(corners):
        raise InputError("the triangles near the centre have no area", "Choose another centre")
    welded = np.unique(np.round(corners.reshape(-1, 3) / _WELD_MM), axis=0, return_inverse=True)[1]
    triangles = welded.reshape(-1, 3)
    oriented, patches = igl.bfs_orient(triangles)
    turned = np.where((oriented == triangles).all(axis=1), 1.0, -1.0)
    votes = np.bincount(patches.ravel(), turned * np.linalg.norm(_area_vectors(corners), axis=1))
    return np.where((turned * votes[patches.ravel()] < 0)[:, None, None], corners[:, ::-1], corners)
