"""How near an arm's links come to obstacles, which are balls: rows of x, y, z and a radius.

A link is a capsule of one radius about the straight line from its joint to the next. The last one is rounded
off so that it ends at the flange. The base, which cannot move, and the tool, which is to touch, are left out.
An outline is the base, each joint, the flange and the tool's tip.
"""

import math
from collections.abc import Iterable

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.robot.dynamics import Dynamics

CLEARANCE_MM = 20.0
"""Nearer than this to an obstacle, an arm stops work."""
_SETTLING_STEPS = 4


def link_axes(outline_mm: Floats, radius_mm: float) -> Floats:
    """The corners of the line that the capsules lie about."""
    joints_mm, flange_mm, tip_mm = outline_mm[1:-2], outline_mm[-2], outline_mm[-1]
    back = (flange_mm - tip_mm) / (math.dist(flange_mm, tip_mm) or 1)
    while len(joints_mm) > 1 and math.dist(joints_mm[-1], flange_mm) < radius_mm:
        joints_mm = joints_mm[:-1]
    return np.vstack([joints_mm, flange_mm + radius_mm * back])


@kernel()
def distances_mm(corners_mm: Floats, points_mm: Floats) -> Floats:
    """From each point to the line through these corners. Columns after the third are ignored."""
    squares = np.full(len(points_mm), np.inf)
    for corner in range(len(corners_mm) - 1):
        a, b, c = corners_mm[corner, 0], corners_mm[corner, 1], corners_mm[corner, 2]
        x, y, z = corners_mm[corner + 1, 0] - a, corners_mm[corner + 1, 1] - b, corners_mm[corner + 1, 2] - c
        scale = 1 / max(x * x + y * y + z * z, 1e-12)
        for point in range(len(points_mm)):
            p, q, r = points_mm[point, 0] - a, points_mm[point, 1] - b, points_mm[point, 2] - c
            along = min(max((p * x + q * y + r * z) * scale, 0.0), 1.0)
            square = (p - along * x) ** 2 + (q - along * y) ** 2 + (r - along * z) ** 2
            squares[point] = min(squares[point], square)
    distances_mm: Floats = np.sqrt(squares)
    return distances_mm


def clearance_mm(outline_mm: Floats, radius_mm: float, balls_mm: Floats) -> float:
    """The least gap between a link and a ball. It is negative where they overlap."""
    gaps_mm = distances_mm(link_axes(outline_mm, radius_mm), balls_mm) - balls_mm[:, 3]
    return float(gaps_mm.min(initial=math.inf)) - radius_mm


def balls_around(points_mm: Floats, cell_mm: float) -> Floats:
    """Balls that hold all of these points: one around each cube that has any."""
    cells = np.floor(points_mm / cell_mm).astype(np.int64)
    low = cells.min(axis=0)
    shape = cells.max(axis=0) - low + 1
    taken = np.unravel_index(np.unique(np.ravel_multi_index((cells - low).T, shape)), shape)
    centres_mm = (np.column_stack(taken) + low + 0.5) * cell_mm
    return np.column_stack([centres_mm, np.full(len(centres_mm), cell_mm * math.sqrt(3) / 2)])


def outlines_along(
    dynamics: Dynamics, poses: Iterable[Floats], start_rad: Floats, flange_mm: Floats
) -> Floats:
    """As the tool goes through these poses, drawn towards its first posture. `flange_mm` is in its frame."""
    positions, outlines = start_rad, []
    for pose in poses:
        for step in range(_SETTLING_STEPS):
            dynamics.place(positions)
            positions = positions + dynamics.step_towards(pose, (start_rad - positions) / 2 * (not step))[0]
        dynamics.place(positions)
        ends_mm = pose[:3, :3] @ flange_mm + pose[:3, 3], pose[:3, 3]
        outlines.append(np.vstack([np.zeros(3), dynamics.joints_mm(), *ends_mm]))
    return np.array(outlines)
