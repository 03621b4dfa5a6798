"""The chain that a model bends: the user's nominal tool, or one inferred from how the tip moves.

Each gets a first guess at the weights from the motors' positions to its drives, for regression to refine.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.errors import InputError
from trocar.core.frames import apply
from trocar.geometry.rotations import frame_along, nearest_rotation, rigid_fit
from trocar.models.tendon.regression import Prior, Tracked, lengths, locate_tips, turns_between
from trocar.models.tendon.transmission import Transmission
from trocar.robot.chain import Chain, Description, Drive, Joint, Kinematics, X, Y, Z
from trocar.robot.descriptions import constant_curvature

BASE_DRIVES = slice(0, 3)
"""Every skeleton starts with slides along the tracker's axes."""

_INFERRED_SEGMENTS = 4
# A motor that turns the tool by less than this over half its range is taken to slide.
_LEAST_TURN_RAD = 0.03
_MOST_SCALE_MISMATCH = 4.0
# The share of a nominal tool's error first laid to a joint's own offset or gain, and to anything else.
_OWN_SHARE, _OTHER_SHARE = 0.5, 0.15


class Skeleton(NamedTuple):
    description: Description
    weights: Floats
    """Drives x (1 + motors), on the constant and the scaled positions."""
    deviation: Floats
    """How far off each of those may be."""
    cabled: Bools
    """The drives that cables move, and that so depend on the motors' history."""
    owners: Ints
    """For each drive, the motor that chiefly moves it, or -1."""

    def prior(self) -> Prior:
        return Prior(self.weights, self.deviation, np.zeros(self.weights.shape, dtype=np.int64))


def size_mm(tips: Floats) -> float:
    """How far the tip typically is from the middle of its workspace."""
    return float(np.median(lengths(tips - np.median(tips, axis=0))))


def moment_arms(chain: Chain, jacobians: Floats, tips: Floats) -> Floats:
    """How far the tip typically moves for a unit of each drive. The floor keeps idle drives from flailing."""
    typical = np.sqrt(np.einsum("rid,rid->d", jacobians, jacobians) / len(jacobians))
    return np.where(chain.slides, 1.0, np.maximum(typical, 0.1 * size_mm(tips)))


def cartesian(motors: int, tips: Floats) -> Skeleton:
    """No structure: the drives are the tip's coordinates."""
    builder = _Builder(motors)
    builder.add_freedom("base", 0.0, start=np.median(tips, axis=0))
    builder.cabled[:] = [True] * 3
    return builder.finish("cartesian")


def mounted(tool: Chain, transmission: Transmission, positions: Floats, tracked: Tracked) -> Skeleton:
    """The nominal tool, placed in the tracker's frame, with an unknown marker offset at its tip."""
    nominal = locate_tips(tool, positions * transmission.span + transmission.centre)[0]
    size, tips = size_mm(nominal), tracked.tips
    if not 1 / _MOST_SCALE_MISMATCH < size_mm(tips) / max(size, 1e-9) < _MOST_SCALE_MISMATCH and size > 5:
        raise InputError(
            f"the tip moves about {size_mm(tips):.3g} mm, where the tool's would move {size:.3g} mm",
            "Check the tool, and state the columns' units in their names, as in tip_x_mm or roll_deg",
        )
    builder, registered = _Builder(len(tool)), _registration(nominal, tips)
    frame_share = _OTHER_SHARE if registered is None else 1.0
    builder.add_freedom("base", frame_share)
    builder.joints.append(Joint.from_pose("mount", np.eye(4) if registered is None else registered))
    builder.add_freedom("mount", frame_share, slides=False)
    # The shares are for a motor that used two thirds of its range. One that barely moved caused less.
    extents = tool.upper - tool.lower
    used = np.where(np.isinf(extents), 1.0, np.minimum(3 * np.divide(transmission.span, extents), 1.0))
    for motor, drive in enumerate(tool.description.drives):
        weights, shares = np.zeros(1 + len(tool)), np.full(1 + len(tool), _OTHER_SHARE)
        weights[[0, 1 + motor]] = transmission.centre[motor], transmission.span[motor]
        shares[[0, 1 + motor]] = _OWN_SHARE
        moves = any(joint.drive == drive.name for joint in tool.description.joints)
        builder.add_drive(drive, weights, shares * np.r_[1, used] * moves, cabled=moves, owner=motor)
    builder.joints += tool.description.joints
    builder.add_freedom("marker", _OTHER_SHARE)
    builder.scale_to_error(positions, tips)
    builder.add_marker_turn(positions, tracked)
    return builder.finish(tool.description.name)


def backbone(positions: Floats, tracked: Tracked, lengths_mm: Sequence[float] = ()) -> Skeleton:
    """Arcs of constant curvature, each bent by all motors. The tip sweeps a dome that shows the base."""
    apex, axis, length_mm = _dome(positions, tracked.tips)
    lengths_mm = lengths_mm or [length_mm / _INFERRED_SEGMENTS] * _INFERRED_SEGMENTS
    length_mm, motors = sum(lengths_mm), positions.shape[1]
    builder = _Builder(motors)
    builder.add_freedom("base", 0.3 * length_mm, start=apex - length_mm * axis)
    builder.joints.append(Joint.from_pose("mount", frame_along(axis)))
    builder.add_freedom("mount", 0.1, slides=False)
    arcs = constant_curvature(lengths_mm)
    for drive in arcs.drives:
        constant, by_motor = (0.1 * length_mm, 0.03 * length_mm) if drive.slides else (0.1, 0.5)
        deviation = np.array([constant, *[by_motor] * motors])
        builder.add_drive(drive, np.zeros(1 + motors), deviation, cabled=True)
    builder.joints += arcs.joints
    builder.add_freedom("marker", 0.015 * length_mm)
    builder.add_marker_turn(positions, tracked)
    return builder.finish(arcs.name)


def linkage(positions: Floats, tracked: Tracked) -> Skeleton:
    """One joint for each motor, in order from the base, with axes read from the tip's second derivatives."""
    motors, size = positions.shape[1], size_mm(tracked.tips)
    middle, velocities, turns = _screws(positions, tracked.tips)
    if tracked.rotations is not None:  # They also show a joint that turns the tip on the spot.
        seen = np.isfinite(tracked.rotations[:, 0, 0])
        centre = nearest_rotation(tracked.rotations[seen].mean(axis=0))
        turns = _ridge(positions[seen], turns_between(centre, tracked.rotations[seen]))[1:]
    builder = _Builder(motors)
    builder.add_freedom("base", 0.1 * size)
    previous = np.eye(4)
    for motor, (velocity, turn) in enumerate(zip(velocities, turns, strict=True)):
        name, slides = f"joint{motor + 1}", bool(lengths(turn) < _LEAST_TURN_RAD)
        motion = velocity if slides else turn
        frame = frame_along(motion if motion.any() else np.array(Z))
        frame[:3, 3] = middle + (0 if slides else np.cross(turn, velocity) / (turn @ turn))
        builder.joints.append(Joint.from_pose(f"{name}.mount", np.linalg.inv(previous).astype(float) @ frame))
        builder.add_freedom(f"{name}.shift", size)
        builder.add_freedom(f"{name}.tilt", 0.5, slides=False)
        weights, deviation = np.zeros(1 + motors), np.full(1 + motors, 0.01 * size if slides else 0.02)
        weights[1 + motor], deviation[1 + motor] = lengths(motion), size if slides else 1.0
        builder.add_drive(Drive(name=name, slides=slides), weights, deviation, cabled=True, owner=motor)
        builder.joints.append(Joint(link=name, drive=name))
        previous = frame
    builder.add_freedom("marker", size, start=np.linalg.solve(previous, [*middle, 1])[:3])
    builder.add_marker_turn(positions, tracked)
    return builder.finish("linkage")


class _Builder:
    def __init__(self, motors: int) -> None:
        self._motors = motors
        self._rows: list[tuple[Drive, Floats, Floats, int]] = []
        self.cabled: list[bool] = []
        self.joints: list[Joint] = []

    def add_drive(
        self, drive: Drive, weights: Floats, deviation: Floats, *, cabled: bool, owner: int = -1
    ) -> None:
        self._rows.append((drive, weights, deviation, owner))
        self.cabled.append(cabled)

    def add_freedom(
        self, name: str, deviation: float, *, slides: bool = True, start: Floats | None = None
    ) -> None:
        """Three constants to be found: a shift, or else a small turn."""
        constant = np.eye(1 + self._motors)[0]
        for index, axis in enumerate((X, Y, Z)):
            drive = Drive(name=f"{name}.{'xyz'[index]}", slides=slides)
            first = 0.0 if start is None else start[index]
            self.add_drive(drive, first * constant, deviation * constant, cabled=False)
            self.joints.append(Joint(link=drive.name, axis=axis, drive=drive.name))

    def scale_to_error(self, positions: Floats, tips: Floats) -> None:
        """Take the deviations so far for shares of the tip's error: a long lever gets a small angle."""
        chain, (poses, jacobians) = self._first_guess(positions)
        error_mm = max(float(np.median(lengths(tips - poses[:, :3, 3]))), 1e-6)
        for (*_, deviation, _), arm in zip(
            self._rows, moment_arms(chain, jacobians[:, :3], tips), strict=True
        ):
            deviation *= error_mm / arm

    def add_marker_turn(self, positions: Floats, tracked: Tracked) -> None:
        """Where poses were tracked, end the chain in the tracked body's own frame."""
        if tracked.rotations is None:
            return
        poses, turn = self._first_guess(positions)[1].tip_to_base, np.eye(4)
        turn[:3, :3] = nearest_rotation(np.nanmean(poses[:, :3, :3].mT @ tracked.rotations, axis=0))
        self.joints.append(Joint.from_pose("body", turn))
        self.add_freedom("body", 1.0, slides=False)

    def finish(self, name: str) -> Skeleton:
        drives, weights, deviation, owners = zip(*self._rows, strict=True)
        description = Description(name=name, drives=list(drives), joints=list(self.joints))
        return Skeleton(description, *map(np.array, (weights, deviation, self.cabled, owners)))

    def _first_guess(self, positions: Floats) -> tuple[Chain, Kinematics]:
        guess = self.finish("")
        chain = Chain(guess.description)
        return chain, chain.along(guess.weights[:, 0] + positions @ guess.weights[:, 1:].T)


def _registration(nominal: Floats, tips: Floats) -> Floats | None:
    """The rigid motion from the tool's frame to the tracker's, or none if they seem to be the same frame."""
    kept = np.ones(len(tips), dtype=bool)
    for _ in range(3):
        motion = rigid_fit(nominal[kept], tips[kept])
        errors = lengths(apply(motion, nominal) - tips)
        kept = errors <= 3 * np.median(errors)
    # A short sweep leaves the rotation open, so a frame that roughly fits already is kept.
    unmoved = np.median(lengths(nominal - tips))
    return None if unmoved < max(3 * np.median(errors), 0.05 * np.median(lengths(nominal))) else motion


def _ridge(inputs: Floats, tips: Floats) -> Floats:
    """The constant, then a row for each input. A second pass leaves out gross outliers."""
    inputs, kept = np.column_stack([np.ones(len(tips)), inputs]), np.ones(len(tips), dtype=bool)
    penalty = np.diag([0.0, *[1e-4 * len(tips)] * (inputs.shape[1] - 1)])
    for _ in range(2):
        weights = np.linalg.solve(inputs[kept].T @ inputs[kept] + penalty, inputs[kept].T @ tips[kept])
        errors = lengths(inputs @ weights - tips)
        kept = errors <= 8 * np.median(errors)
    return weights.astype(float)


def _dome(positions: Floats, tips: Floats) -> tuple[Floats, Floats, float]:
    """The straight robot's tip, direction and length. An arc whose tip is r off axis drops by 2 r^2 / 3 L."""
    linear = _ridge(positions, tips)
    axes = np.linalg.eigh(np.cov(positions @ linear[1:], rowvar=False))[1].T
    size = size_mm(tips)
    local = (tips - np.median(tips, axis=0)) @ axes.T / size
    across = local[:, 1:]
    height, *slopes, curve = _ridge(
        np.column_stack([across, lengths(across) ** 2]), local[:, :1].repeat(3, 1)
    )[:, 0]
    length = float(np.clip(2 / 3 / max(abs(curve), 1e-9), 1.5, 30))
    # The top of the paraboloid, unless it is too flat to place it within the workspace.
    top = np.clip(-np.array(slopes) * np.sign(curve) * 0.75 * length, -1, 1)
    apex = np.array([height + top @ slopes + curve * (top @ top), *top])
    return np.median(tips, axis=0) + size * apex @ axes, axes[0] * (-1 if curve > 0 else 1), length * size


def _screws(positions: Floats, tips: Floats) -> tuple[Floats, Floats, Floats]:
    """The tip at the middle, and each motor's tip velocity v and turn rate w there.

    In a serial chain the tip's second derivative by motors i <= j is w_i x v_j.
    """
    motors = positions.shape[1]
    pairs = list(itertools.combinations_with_replacement(range(motors), 2))
    products = [positions[:, i] * positions[:, j] / (2 if i == j else 1) for i, j in pairs]
    weights = _ridge(np.column_stack([positions, *products]), tips)
    velocities, seconds = weights[1 : 1 + motors], weights[1 + motors :]
    turns = np.zeros((motors, 3))
    for motor in range(motors):
        # Row k of this cross product is e_k x v, so w @ it is w x v.
        crossing = np.hstack([np.cross(np.eye(3), velocity) for velocity in velocities[motor:]])
        observed = np.ravel([second for (i, _), second in zip(pairs, seconds, strict=True) if i == motor])
        normal = crossing @ crossing.T
        turns[motor] = np.linalg.solve(
            normal + (1e-3 * np.trace(normal) + 1e-12) * np.eye(3), crossing @ observed
        )
    return weights[0], velocities, turns
