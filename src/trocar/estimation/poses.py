"""Poses between their samples."""

import numpy as np

from trocar.core.arrays import Bools, Floats

LONGEST_GAP_S = 0.5
"""PLUS's limit too."""
_QUATERNION_TOLERANCE = 0.02
_SAME_TIME_S = 1e-6
_NEAR_SHARE = 0.25


def is_known(samples: Floats) -> Bools:
    """Which samples, along the first axis, are finite throughout."""
    return np.asarray(np.isfinite(samples).all(axis=tuple(range(1, samples.ndim))))


def advancing(time_s: Floats) -> Bools:
    """The samples later than all before them. A lone stamp far ahead does not hide those after it."""
    known = np.nan_to_num(time_s, nan=-np.inf)
    known[1:-1][(known[1:-1] > known[2:]) & (known[2:] > known[:-2])] = -np.inf
    return np.asarray(known > np.maximum.accumulate(np.r_[-np.inf, known])[:-1])


def poses_at(wanted_s: Floats, time_s: Floats, poses: Floats, longest_gap_s: float = LONGEST_GAP_S) -> Floats:
    """A 4x4 matrix for each wanted time: turning at a steady rate, with shift and any scale linear.

    It is NaN outside the samples, across a longer gap, and next to a pose that is NaN, since where
    a hidden tool went is not known.
    """
    keep = advancing(time_s)
    time_s, poses = time_s[keep], poses[keep]
    result = np.full((len(wanted_s), 4, 4), np.nan)
    if not len(time_s):
        return result
    after = np.searchsorted(time_s, wanted_s - _SAME_TIME_S).clip(max=len(time_s) - 1)
    before = (after - 1).clip(min=0)
    exact = np.abs(time_s[after] - wanted_s) <= _SAME_TIME_S
    result[exact] = poses[after[exact]]
    known = is_known(poses)
    gap_s = time_s[after] - time_s[before]
    between = (time_s[before] < wanted_s) & (wanted_s < time_s[after]) & (gap_s <= longest_gap_s)
    between &= ~exact & known[before] & known[after]
    if between.any():
        share = (wanted_s - time_s[before])[between] / gap_s[between]
        result[between] = _blended(poses[before[between]], poses[after[between]], share[:, None, None])
    return result


def paired(first_s: Floats, first: Floats, second_s: Floats, second: Floats) -> tuple[Floats, Floats, Bools]:
    """Two logs at the stamps of the second, or of the first if it is much sparser, and which were met.

    A log too sparse to interpolate, as of a robot that stops for each picture, gives its nearest pose.
    """
    if np.array_equal(first_s, second_s, equal_nan=True):
        return first, second, np.ones(len(first), bool)
    if _step_s(first_s) > 2 * _step_s(second_s):
        second, first, reached = paired(second_s, second, first_s, first)
        return first, second, reached
    order = np.argsort(first_s, kind="stable")[: np.isfinite(first_s).sum()]
    time_s, poses = first_s[order], first[order]
    if (step_s := _step_s(time_s)) <= LONGEST_GAP_S:
        reached = is_known(poses_at(second_s, time_s, np.broadcast_to(np.eye(4), poses.shape)))
        return poses_at(second_s, time_s, poses), second, reached
    nearest = np.searchsorted((time_s[1:] + time_s[:-1]) / 2, second_s)
    reached = abs(time_s[nearest] - second_s) <= _NEAR_SHARE * step_s
    return np.where(reached[:, None, None], poses[nearest], np.nan), second, reached


def _step_s(time_s: Floats) -> float:
    steps_s = np.diff(np.unique(time_s[np.isfinite(time_s)]))
    return float(np.median(steps_s)) if len(steps_s) else 0.0


def pose_matrices(positions: Floats, quaternions: Floats) -> Floats:
    """From rows of x, y, z and of w, x, y, z. NaN where a quaternion is far from unit length."""
    length = np.linalg.norm(quaternions, axis=1, keepdims=True)
    unit = quaternions / np.where(abs(length - 1) < _QUATERNION_TOLERANCE, length, np.nan)
    cross = np.cross(np.eye(3), unit[:, None, 1:])
    poses = np.tile(np.eye(4), (len(unit), 1, 1))
    poses[:, :3, :3] += 2 * (unit[:, :1, None] * cross + cross @ cross)
    poses[:, :3, 3] = positions
    return poses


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


def _blended(first: Floats, second: Floats, share: Floats) -> Floats:
    from scipy.spatial.transform import Rotation

    start, end = nearest_rotation(first[:, :3, :3]), nearest_rotation(second[:, :3, :3])
    turn = Rotation.from_matrix(start.mT @ end).as_rotvec()
    stretch = (1 - share) * (start.mT @ first[:, :3, :3]) + share * (end.mT @ second[:, :3, :3])
    blended = (1 - share) * first + share * second
    blended[:, :3, :3] = start @ Rotation.from_rotvec(turn * share[:, 0]).as_matrix() @ stretch
    return blended
