"""Serial chains: the pose of the tip and its Jacobian, in millimetres and radians."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats, kernel
from trocar.core.errors import InputError, unknown_name
from trocar.core.validation import Schema
from trocar.geometry.rotations import frame_along

MM_PER_M = 1e3
Vector = tuple[float, float, float]
X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)

# A row of `Chain.table`: a 3x4 step to the joint's frame, whose z is the joint's axis, then these.
_SLIDES, _DRIVE, _RATIO, _OFFSET = range(12, 16)


class Drive(Schema):
    """One degree of freedom, in radians or, if it slides, millimetres. A limit of None is no limit."""

    name: str
    slides: bool = False
    lower: float | None = None
    upper: float | None = None
    max_speed: float | None = None
    """Per second."""


class Joint(Schema):
    """As in URDF: step by `xyz_mm` and `rpy_rad`, then move about or along `axis`."""

    link: str
    """The link that follows the joint."""
    xyz_mm: Vector = (0.0, 0.0, 0.0)
    rpy_rad: Vector = (0.0, 0.0, 0.0)
    axis: Vector = Z
    drive: str | None = None
    """The joint's position is `ratio` times this drive's, plus `offset`. None fixes the joint."""
    ratio: float = 1.0
    offset: float = 0.0

    @classmethod
    def from_pose(cls, link: str, link_to_parent: Floats) -> "Joint":
        """A fixed joint that places `link`."""
        (a, b, c, x), (d, e, f, y), (g, _, _, z), _ = link_to_parent.tolist()
        yaw = math.atan2(d, a)
        cosine, sine = math.cos(yaw), math.sin(yaw)
        # Taking the roll after undoing the yaw stays exact where the pitch is a right angle.
        roll = math.atan2(sine * c - cosine * f, cosine * e - sine * b)
        return cls(link=link, xyz_mm=(x, y, z), rpy_rad=(roll, math.atan2(-g, math.hypot(a, d)), yaw))


class Description(Schema):
    """A chain as it is stored. Several joints may share a drive, and a drive may move none."""

    name: str
    drives: list[Drive]
    joints: list[Joint]


class Kinematics(NamedTuple):
    tip_to_base: Floats
    jacobian: Floats
    """6 x drives: the tip's velocity, then its turn rate, both in the base's frame."""


class Chain:
    """The kinematics of a serial robot. Positions are in mm and rad."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.names = [drive.name for drive in description.drives]
        self.slides = np.array([drive.slides for drive in description.drives])
        self.lower = _or_else([drive.lower for drive in description.drives], -math.inf)
        self.upper = _or_else([drive.upper for drive in description.drives], math.inf)
        self.max_speed = _or_else([drive.max_speed for drive in description.drives], math.inf)
        self.table = self._tabulate()
        """The chain as `locate` takes it, for use inside other kernels."""

    def __len__(self) -> int:
        return len(self.names)

    def kinematics(self, positions: ArrayLike) -> Kinematics:
        """The tip's pose and Jacobian at these positions of the drives."""
        poses, jacobians = self.along(np.reshape(positions, (1, -1)))
        return Kinematics(poses[0], jacobians[0])

    def along(self, positions: ArrayLike) -> Kinematics:
        """Stacks of poses and Jacobians, one for each row of positions."""
        rows = np.ascontiguousarray(positions, dtype=float)
        if rows.ndim != 2 or rows.shape[1] != len(self):
            raise InputError(f"{len(self)} positions are needed", f"Give one for each of {self.names}")
        poses, jacobians = np.empty((len(rows), 4, 4)), np.empty((len(rows), 6, len(self)))
        _locate_each(self.table, rows, poses, jacobians)
        return Kinematics(poses, jacobians)

    def origins(self, positions: Floats) -> Floats:
        """Where each moving joint is, and then the tip, for drawing."""
        points = np.empty((len(self.table), 3))
        _locate_origins(self.table, np.asarray(positions, dtype=float).reshape(len(self)), points)
        return points

    def up_to(self, link: str) -> "Chain":
        """The chain that ends at this link, with the same drives."""
        links = [joint.link for joint in self.description.joints]
        if link not in links:
            raise unknown_name("link", link, links)
        joints = self.description.joints[: links.index(link) + 1]
        return Chain(self.description.model_copy(update={"joints": joints}))

    def _tabulate(self) -> Floats:
        rows, pending = [], np.eye(4)
        for joint in self.description.joints:
            pending = pending @ _step(joint)
            if joint.drive is None:
                continue
            if joint.drive not in self.names:
                raise unknown_name("drive", joint.drive, self.names)
            if not any(joint.axis):
                raise InputError(
                    f"the joint before {joint.link!r} has an axis of no length", "Give it a direction"
                )
            drive, z_to_axis = self.names.index(joint.drive), frame_along(joint.axis)
            step = (pending @ z_to_axis)[:3].ravel()
            rows.append([*step, self.slides[drive], drive, joint.ratio, joint.offset])
            pending = z_to_axis.T
        return np.array([*rows, [*pending[:3].ravel(), 0, 0, 0, 0]], dtype=float)


def _or_else(values: Sequence[float | None], default: float) -> Floats:
    return np.array([default if value is None else value for value in values], dtype=float)


def _step(joint: Joint) -> Floats:
    (cr, cp, cy), (sr, sp, sy) = np.cos(joint.rpy_rad), np.sin(joint.rpy_rad)
    x, y, z = joint.xyz_mm
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
            [-sp, cp * sr, cp * cr, z],
            [0, 0, 0, 1],
        ]
    )


@kernel(_nrt=False, fastmath={"contract"}, forceinline=True)
def locate(table: Floats, positions: Floats, pose: Floats, jacobian: Floats) -> None:
    """Fill the tip's 4x4 `pose` and its 6 x drives `jacobian`."""
    for row in range(4):
        for column in range(4):
            pose[row, column] = row == column
    jacobian[:] = 0.0
    for index in range(len(table)):
        joint = table[index]
        drive, ratio = int(joint[_DRIVE]), joint[_RATIO]
        moved = ratio * positions[drive] + joint[_OFFSET]
        slide, cosine, sine = (moved, 1.0, 0.0) if joint[_SLIDES] else (0.0, math.cos(moved), math.sin(moved))
        for row in range(3):
            a, b, c = pose[row, 0], pose[row, 1], pose[row, 2]
            x = a * joint[0] + b * joint[4] + c * joint[8]
            y = a * joint[1] + b * joint[5] + c * joint[9]
            z = a * joint[2] + b * joint[6] + c * joint[10]
            pose[row, 3] += a * joint[3] + b * joint[7] + c * joint[11] + slide * z
            pose[row, 0], pose[row, 1], pose[row, 2] = cosine * x + sine * y, cosine * y - sine * x, z
        # Velocities are first summed at the base's origin, so that joints which share a drive simply add.
        for row in range(3):
            if joint[_SLIDES]:
                jacobian[row, drive] += ratio * pose[row, 2]
            else:
                i, j = (row + 1) % 3, (row + 2) % 3
                jacobian[row, drive] += ratio * (pose[i, 3] * pose[j, 2] - pose[j, 3] * pose[i, 2])
                jacobian[3 + row, drive] += ratio * pose[row, 2]
    for row in range(3):
        i, j = (row + 1) % 3, (row + 2) % 3
        for drive in range(jacobian.shape[1]):
            jacobian[row, drive] += jacobian[3 + i, drive] * pose[j, 3] - jacobian[3 + j, drive] * pose[i, 3]


@kernel()
def _locate_origins(table: Floats, positions: Floats, points: Floats) -> None:
    pose, jacobian = np.empty((4, 4)), np.empty((6, len(positions)))
    for joint in range(len(table)):
        locate(table[: joint + 1], positions, pose, jacobian)
        for axis in range(3):
            points[joint, axis] = pose[axis, 3]


@kernel()
def _locate_each(table: Floats, positions: Floats, poses: Floats, jacobians: Floats) -> None:
    for row in range(len(positions)):
        locate(table, positions[row], poses[row], jacobians[row])
