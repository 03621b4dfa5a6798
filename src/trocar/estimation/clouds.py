"""Triangles for the part of a point cloud that lies around a place."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree, QhullError

from trocar.core.arrays import Floats, Ints
from trocar.core.errors import InputError

_CELL_MM = 2.0
"""Denser points are averaged, so that a depth camera's noise does not turn the triangles."""
_NEIGHBOURS = 12
_LEAST_FACING = np.cos(np.radians(70))
_LONGEST_SIDE = 1.5
"""Of the reach of a point's neighbours. Longer triangles span a hole or a step."""
_CLEAR = 0.2
"""The least cosine that tells one side of a surface from the other."""


def sheet_around(points_mm: Floats, centre_mm: Floats, normals: Floats | None = None) -> tuple[Floats, Ints]:
    """The connected points that face the same way as those at the centre, and triangles that face outwards.

    Outwards is along `normals`, or else away from the middle of a closed cloud, or else towards the origin,
    where a camera is.
    """
    cells = np.unique(np.floor(points_mm / _CELL_MM), axis=0, return_inverse=True)[1].ravel()
    points = np.column_stack([np.bincount(cells, part) / np.bincount(cells) for part in points_mm.T])
    too_few = InputError("the points around the centre are too few for a surface", "Give more, or a mesh")
    if len(points) < _NEIGHBOURS:
        raise too_few
    tree = KDTree(points)
    gaps_mm, near = tree.query(points, _NEIGHBOURS)
    around = points[near] - points[near].mean(axis=1, keepdims=True)
    fitted = np.linalg.eigh(around.mT @ around)[1][..., 0]
    middle = tree.query(centre_mm)[1]
    axis = np.linalg.eigh(fitted[near[middle]].T @ fitted[near[middle]])[1][:, -1]

    facing = abs(fitted @ axis) > _LEAST_FACING
    starts, ends = np.repeat(np.arange(len(points)), _NEIGHBOURS), near.ravel()
    steps = points[ends] - points[starts]
    linked = facing[starts] & facing[ends] & (abs(steps @ axis) <= 0.95 * gaps_mm.ravel())
    graph = coo_array((linked[linked], (starts[linked], ends[linked])), (len(points),) * 2)
    parts = connected_components(graph, directed=False)[1]
    sheet = parts == np.bincount(parts[near[middle]]).argmax()

    if normals is not None and (side := np.nansum(normals[np.isin(cells, near[middle])] @ axis)):
        axis *= np.sign(side)
    else:
        axis *= _outward_sign(points, fitted, points[middle], axis)
    across = np.cross(axis, np.eye(3)[abs(axis).argmin()])
    try:
        # Delaunay winds its triangles anticlockwise in the plane.
        triangles = Delaunay(points[sheet] @ np.c_[across, np.cross(axis, across)]).simplices
    except QhullError:
        raise too_few from None
    corners = points[sheet][triangles]
    sides_mm = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    triangles = triangles[sides_mm <= _LONGEST_SIDE * np.median(gaps_mm[sheet, -1][triangles], axis=1)]
    if not len(triangles):
        raise too_few
    return points[sheet], triangles.astype(np.int64)


def _outward_sign(points: Floats, normals: Floats, place: Floats, axis: Floats) -> float:
    middle = points.mean(axis=0)
    size = np.linalg.norm(points - middle, axis=1).mean()
    heights = np.einsum("ij,ij->i", points - middle, normals) / size
    bulge = (place - middle) @ axis / size
    # The normals of a closed surface cancel.
    is_closed = (
        np.linalg.norm(np.sign(heights) @ normals) < _CLEAR * len(points) and abs(heights).mean() > 0.5
    )
    if is_closed and abs(bulge) > _CLEAR:
        return float(np.sign(bulge))
    to_origin = -place @ axis / max(np.linalg.norm(place), size)
    # A camera looks along z. What bulges away from the origin may as well be a patch of a scanned patient.
    if (points[:, 2] > 0).all() and abs(to_origin) > _CLEAR and bulge * np.sign(to_origin) > -0.03:
        return float(np.sign(to_origin))
    cause = "this point cloud does not show which of its sides is outside the tissue"
    raise InputError(cause, "Save it with normals, or as a mesh")
