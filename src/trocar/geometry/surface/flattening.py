"""An as-rigid-as-possible flattening of the side of a surface that a probe can touch.

It works on a graph of nearby samples, not on the mesh's edges, so the patch need not be a disc.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.errors import InputError
from trocar.geometry.rotations import frame_along
from trocar.geometry.surface.samples import Samples, sum_by, unit

_BALL_MM, _BALL_SLACK_MM = 8.0, 0.7
"""A sample counts if a ball of this radius can touch it. So sulci and pits are bridged."""
_NODE_MM, _MOST_NODES_ACROSS, _LINK_NODES = 3.0, 70, 3.0
_ALIKE_COSINE = 0.5
_FURTHEST_COSINE = 0.0
_ROUNDS = 8
_LEAST_NODES = 6


class Flat(NamedTuple):
    samples: Samples
    uv_mm: Floats


def flatten(samples: Samples, centre_mm: Floats) -> Flat:
    """The samples that are joined to the centre, each with its place in the plane. The centre is at zero."""
    clearance = KDTree(samples.points_mm).query(samples.points_mm + _BALL_MM * samples.normals)[0]
    touchable = _enough(clearance > _BALL_MM - _BALL_SLACK_MM)
    samples = samples.only(touchable)
    if np.linalg.norm(samples.points_mm - centre_mm, axis=1).min() > 1.5 * _BALL_MM:
        cause = "a probe cannot get to the centre, since another part of the mesh lies over it"
        raise InputError(
            cause, "Choose another centre, or remove that part; check that normals point outwards"
        )
    node_mm = max(_NODE_MM, np.ptp(samples.points_mm, axis=0).max() / _MOST_NODES_ACROSS)
    points, normals, pairs, root = _joined_nodes(samples.merged(node_mm), centre_mm, _LINK_NODES * node_mm)
    tangents = _tangents(normals, normals[root])
    places, turns = _unfold(points, tangents, pairs, root)

    def flat(points_mm: Floats, nodes: Ints) -> Floats:
        found = places[nodes] + turns[nodes] * np.sum(tangents[nodes] * (points_mm - points[nodes]), axis=1)
        return np.column_stack([found.real, found.imag])

    # With the normal as part of the distance, a sample finds a node on its own side of a thin wall.
    tree = KDTree(np.hstack([points, node_mm * normals]))
    distance, nearest = tree.query(np.hstack([samples.points_mm, node_mm * samples.normals]))
    kept = distance < 1.3 * node_mm
    uv_mm = flat(samples.points_mm[kept], nearest[kept]) - flat(centre_mm[None], np.array([root]))
    return Flat(samples.only(kept), uv_mm)


def _enough(kept: Bools) -> Bools:
    if np.count_nonzero(kept) < _LEAST_NODES:
        raise InputError("a probe can touch too little surface near the centre", "Choose another centre")
    return kept


def _joined_nodes(nodes: Samples, centre_mm: Floats, link_mm: float) -> tuple[Floats, Floats, Ints, int]:
    """Points, smoothed normals, links in both directions, and the node at the centre."""
    points, normals, areas = nodes
    first, second = KDTree(points).query_pairs(link_mm, output_type="ndarray").T
    first, second = np.r_[first, second], np.r_[second, first]
    for _ in range(2):
        weights = areas[second] * (np.sum(normals[first] * normals[second], axis=1) > 0)
        around = sum_by(first, normals[second] * weights[:, None], len(points))
        normals = unit(normals * areas[:, None] + around)
    root = int(np.argmin(np.linalg.norm(points - centre_mm, axis=1)))
    facing = normals @ normals[root] > _FURTHEST_COSINE
    rise = np.sum((points[second] - points[first]) * (normals[first] + normals[second]), axis=1) / 2
    alike = np.sum(normals[first] * normals[second], axis=1) > _ALIKE_COSINE
    pairs = np.column_stack([first, second])[
        alike & (np.abs(rise) < link_mm / 3) & facing[first] & facing[second]
    ]
    labels = connected_components(_adjacency(pairs, len(points)), directed=False)[1]
    joined = _enough(labels == labels[root])
    numbers = np.cumsum(joined) - 1
    return points[joined], normals[joined], numbers[pairs[joined[pairs[:, 0]]]], int(numbers[root])


def _adjacency(pairs: Ints, count: int) -> sparse.csc_array:
    return sparse.csc_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))


def _tangents(normals: Floats, up: Floats) -> Floats:
    """The centre's axes as x + iy, tipped the shortest way onto each normal."""
    axes = frame_along(up)[:3, :2] @ [1, 1j]
    return np.asarray(axes - ((normals @ axes) / (1 + normals @ up))[:, None] * (normals + up))


def _unfold(points: Floats, tangents: Floats, pairs: Ints, root: int) -> tuple[Floats, Floats]:
    """Each node's place and turn in the plane, both complex, by turns of the local and the global step."""
    first, second = pairs.T
    count, links = len(points), points[second] - points[first]
    local = np.sum(tangents[first] * links, axis=1)
    local *= np.linalg.norm(links, axis=1) / np.maximum(np.abs(local), 1e-9)
    degrees = np.bincount(first) + (np.arange(count) == root)
    solver = splu(sparse.csc_array(sparse.diags_array(degrees.astype(float)) - _adjacency(pairs, count)))
    turns = np.ones(count, complex)
    for _ in range(_ROUNDS):
        wanted = (turns[first] * local / 2).view(float).reshape(-1, 2)
        places = solver.solve(sum_by(second, wanted) - sum_by(first, wanted)) @ [1, 1j]
        agreement = ((places[second] - places[first]) * local.conj()).view(float).reshape(-1, 2)
        turns = unit(sum_by(first, agreement)) @ [1, 1j]
    return places, turns
