"""The closed surface around a mask's voxels."""

import numpy as np

from trocar.core.arrays import Bools, Floats, Ints


def surface_around(inside: Bools) -> tuple[Floats, Ints]:
    """Vertices in the array's indices, and triangles that are anticlockwise from outside.

    It passes through the middle of each exposed face of a voxel. The faces' corners move to the mean of the
    middles around them, which takes the steps out.
    """
    padded, middles, corners = np.pad(inside, 1).astype(np.int8), [], []
    for axis in range(3):
        ahead, first, second = np.roll(np.eye(3, dtype=np.int64), -axis, axis=0)
        ring = np.array([0 * first, first, first + second, second]) + ahead
        for change, order in ((-1, ring), (1, ring[::-1])):
            before = np.argwhere(np.diff(padded, axis=axis) == change)
            middles.append(before + ahead / 2 - 1)
            corners.append(np.ravel_multi_index(tuple((before[:, None] + order).T), padded.shape).T)
    middle = np.vstack(middles)
    quads = np.unique(np.vstack(corners).ravel(), return_inverse=True)[1]
    moved = np.column_stack([np.bincount(quads, np.repeat(values, 4)) for values in middle.T])
    following = np.roll(quads.reshape(-1, 4), -1, axis=1).ravel()
    triangles = np.column_stack([quads, following, len(moved) + np.arange(len(quads)) // 4])
    return np.vstack([moved / np.bincount(quads)[:, None], middle]), triangles
