"""Poses to and from positions and quaternions w, x, y, z.

Plain floats, because SciPy's rotations cost a tenth of a 1 kHz tick each, and are slow to import.
"""

import math
from collections.abc import Iterable

import numpy as np

from trocar.core.arrays import Floats

# Wide enough for a quaternion that was printed with two decimals.
_NORM_TOLERANCE = 0.02


def normalised(quaternion: Iterable[float]) -> list[float]:
    """NaN where it is too far from unit length to be a rotation."""
    parts = [float(part) for part in quaternion]
    norm = math.hypot(*parts)
    return [part / norm if abs(norm - 1) <= _NORM_TOLERANCE else math.nan for part in parts]


def pose_from(position: Iterable[float], quaternion: Iterable[float]) -> Floats:
    px, py, pz = position
    w, x, y, z = normalised(quaternion)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y), px],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x), py],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y), pz],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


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
