"""Poses to and from quaternions w, x, y, z and rotation vectors.

Plain floats, because SciPy's rotations cost a tenth of a 1 kHz tick each, and are slow to import.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats

# Wide enough for a quaternion that was printed with two decimals.
_NORM_TOLERANCE = 0.02


def normalised(quaternion: Iterable[float]) -> list[float]:
    """NaN where it is too far from unit length to be a rotation."""
    parts = [float(part) for part in quaternion]
    norm = math.hypot(*parts)
    return [part / norm if abs(norm - 1) <= _NORM_TOLERANCE else math.nan for part in parts]


def pose_from(position: Iterable[float], quaternion: Iterable[float]) -> Floats:
    return np.array(_pose_rows(*position, *normalised(quaternion)))


def pose_matrices(positions: Floats, quaternions: Floats) -> Floats:
    """`pose_from` for each row."""
    length = np.linalg.norm(quaternions, axis=1, keepdims=True)
    unit = quaternions / np.where(abs(length - 1) <= _NORM_TOLERANCE, length, np.nan)
    entries = [entry for row in _pose_rows(*positions.T, *unit.T) for entry in row]
    return np.stack(np.broadcast_arrays(*entries), axis=-1).reshape(-1, 4, 4)


def _pose_rows(*numbers: Any) -> list[list[Any]]:
    px, py, pz, w, x, y, z = numbers
    return [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y), px],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x), py],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y), pz],
        [0.0, 0.0, 0.0, 1.0],
    ]


def quaternion_of(pose: Floats) -> list[float]:
    """Of a rigid pose, with w at or above zero."""
    (a, b, c), (d, e, f), (g, h, i) = pose[:3, :3].tolist()
    # Four times the quaternion's outer product. The row with the largest diagonal loses no precision.
    rows = [
        [1 + a + e + i, h - f, c - g, d - b],
        [h - f, 1 + a - e - i, b + d, c + g],
        [c - g, b + d, 1 - a + e - i, f + h],
        [d - b, c + g, f + h, 1 - a - e + i],
    ]
    row = rows[max(range(4), key=lambda index: rows[index][index])]
    norm = math.copysign(math.hypot(*row), row[0])
    return [part / norm for part in row]


def pose_of(vector: Floats) -> Floats:
    """From a shift and a rotation vector."""
    *position, x, y, z = vector.tolist()
    angle = math.hypot(x, y, z)
    scale = math.sin(angle / 2) / angle if angle else 0.0
    return np.array(_pose_rows(*position, math.cos(angle / 2), scale * x, scale * y, scale * z))


def vector_of(pose: Floats) -> Floats:
    w, *axis = quaternion_of(pose)
    sine = math.hypot(*axis)
    scale = 2 * math.atan2(sine, w) / sine if sine else 0.0
    return np.array([*pose[:3, 3].tolist(), *(scale * part for part in axis)])


def nearest_rotation(matrices: Floats) -> Floats:
    """Of one 3x3 matrix or a stack; never a mirror."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return np.asarray(left @ right)


def rigid_fit(moving: Floats, fixed: Floats) -> Floats:
    """The 4x4 motion that takes rows of points nearest to others. It checks nothing."""
    transform = np.eye(4)
    transform[:3, :3] = nearest_rotation((fixed - fixed.mean(axis=0)).T @ (moving - moving.mean(axis=0)))
    transform[:3, 3] = fixed.mean(axis=0) - transform[:3, :3] @ moving.mean(axis=0)
    return transform


def frame_along(axis: ArrayLike) -> Floats:
    """A 4x4 rotation whose z is the direction of `axis`."""
    z = np.divide(axis, np.linalg.norm(np.asarray(axis, dtype=float)))
    x = np.eye(3)[np.argmin(np.abs(z))]
    x -= (x @ z) * z
    x /= np.linalg.norm(x)
    turn = np.eye(4)
    turn[:3, :3] = np.column_stack([x, np.cross(z, x), z])
    return turn
