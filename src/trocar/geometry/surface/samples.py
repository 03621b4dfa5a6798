"""A mesh as evenly spread, oriented points, which slivers, seams and holes cannot upset."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph

from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.errors import InputError
from trocar.geometry.mesh import Mesh
from trocar.geometry.nearest import closest_approach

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


def vertex_normals(mesh: Mesh) -> Floats:
    """The mean of the triangles' normals, by area."""
    areas = np.repeat(_area_vectors(mesh.vertices_mm[mesh.triangles]), 3, axis=0)
    return unit(sum_by(mesh.triangles.ravel(), areas, len(mesh.vertices_mm)))


def nearest_point(mesh: Mesh, centre_mm: Floats, within_mm: float) -> Floats:
    """The point of the mesh that the user meant by `centre_mm`."""
    if not len(mesh.triangles):
        raise InputError("this is a point cloud, with no triangles", "Give a surface mesh")
    low, high = mesh.vertices_mm.min(axis=0), mesh.vertices_mm.max(axis=0)
    if (size := np.linalg.norm(high - low)) < SMALLEST_MESH_MM:
        raise InputError(f"the mesh is {size:.3g} mm across, so it seems to be in other units", "Give --unit")
    gap_mm, nearest = closest_approach(mesh, centre_mm[None])
    if not gap_mm <= within_mm:
        spans = ", ".join(f"{name} {a:.0f} to {b:.0f}" for name, a, b in zip("xyz", low, high, strict=True))
        cause = f"the centre is {gap_mm:.0f} mm from the surface, which spans {spans} mm"
        raise InputError(cause, "Give a point on it, and check the unit")
    return nearest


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
    as_given, reversed_ = _sides(welded.reshape(-1, 3))
    areas = np.bincount(as_given, np.linalg.norm(_area_vectors(corners), axis=1), 2 * len(corners))
    is_outvoted = areas[as_given] < areas[reversed_]
    is_outvoted |= (areas[as_given] == areas[reversed_]) & (as_given > reversed_)
    return np.where(is_outvoted[:, None, None], corners[:, ::-1], corners)


def _sides(triangles: Ints) -> Ints:
    """Numbers each side of each connected sheet. Gives the one at each triangle's front, and at its back."""
    count, starts, ends = len(triangles), triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    edges = np.minimum(starts, ends) * (triangles.max() + 1) + np.maximum(starts, ends)
    order = np.argsort(edges)
    _, first, sharing = np.unique(edges[order], return_index=True, return_counts=True)
    one, other = order[first[sharing == 2]], order[first[sharing == 2] + 1]
    # Neighbours that agree run along their edge in opposite directions.
    disagree = starts[one] == starts[other]
    kept = np.unique(np.sort([one // 3, other // 3], axis=0).T @ [count, 1], return_index=True)[1]
    pairs = (np.array([one[kept], other[kept]]) // 3).astype(np.int32)  # SciPy 1.15 spans no wider indices.
    neighbours = coo_array((1.0 + disagree[kept], tuple(pairs)), (count, count))
    # A tree has no loop that could join a sheet's two sides, as a damaged mesh may.
    tree = csgraph.minimum_spanning_tree(neighbours).tocoo()
    met = tree.col + count * (tree.data > 1)
    joins = np.r_[tree.row, tree.row + count], np.r_[met, (met + count) % (2 * count)]
    joined = coo_array((np.ones(2 * tree.nnz), joins), (2 * count, 2 * count))
    return np.asarray(csgraph.connected_components(joined, directed=False)[1].reshape(2, count))
