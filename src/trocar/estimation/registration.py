"""Pivot, landmark and hand-eye calibration, each with its residual and an error on data left out."""

import itertools
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.core.frames import apply
from trocar.estimation.poses import is_known, nearest_rotation, rigid_fit
from trocar.estimation.scores import rms

_LEAST_PIVOT_POSES = 10
_LEAST_TURN_RAD = np.radians(2)
_MOST_PIVOT_RESIDUAL_MM = 5.0
_MOST_RESIDUAL_MM = 10.0
_SPANS_MM = (2.5, 5000.0)
_MOST_METRES = 20.0
_STATE_UNIT = "State the unit in the columns' names, as in x_m, or give --unit"
_OUTLIER_MEDIANS = 4.0
_LEAST_SPREAD = 0.01
_MOST_SCALE_ERROR = 0.1
_MOST_HAND_EYE_RESIDUAL_RAD = np.radians(5)
_MOST_HAND_EYE_POSES = 150
_FOLDS = 5
_DWELL_RADIUS_MM = 1.5
_DWELL_S = 1.0
_DISTINCT_MM = 5.0


class Registration(NamedTuple):
    transform: Floats
    errors_mm: Floats
    """How far each sample is from the fit; NaN for a missing one."""
    used: Bools
    held_out_mm: float
    """The RMS error of samples that the fit did not see; NaN where there are too few."""
    residual_rad: float = np.nan
    """For hand-eye, the RMS angle left over."""

    @property
    def residual_mm(self) -> float:
        return rms(self.errors_mm[self.used])

    def quality(self) -> dict[str, float]:
        """The figures that apply, named with their units."""
        figures = {
            "residual_mm": self.residual_mm,
            "residual_deg": float(np.degrees(self.residual_rad)),
            "held_out_mm": self.held_out_mm,
            "samples": len(self.used),
            "samples_used": int(self.used.sum()),
        }
        return {name: value for name, value in figures.items() if np.isfinite(value)}


def pivot(poses: Floats) -> Registration:
    """TipToTool, from a tool's poses while it swivels about its tip. Slips are left out."""
    used = present = is_known(poses)
    if present.sum() < _LEAST_PIVOT_POSES:
        raise InputError(
            f"there are only {present.sum()} valid poses", f"Record at least {_LEAST_PIVOT_POSES}"
        )
    # R tip + p = centre, for every pose.
    design = np.concatenate([poses[:, :3, :3], np.broadcast_to(-np.eye(3), (len(poses), 3, 3))], axis=2)

    def solve(rows: Bools) -> tuple[Floats, Floats]:
        solution = np.linalg.lstsq(design[rows].reshape(-1, 6), -poses[rows, :3, 3].ravel())[0]
        return solution[:3], np.linalg.norm(design @ solution + poses[:, :3, 3], axis=1)

    for share in (0.9, 0.8, 0.7, 0.6, 0.6, 0.6):  # Trimming finds the fit that a slip would otherwise bend.
        errors_mm = solve(used)[1]
        used = errors_mm <= np.nanquantile(errors_mm, share)
    for _ in range(3):
        errors_mm = solve(used)[1]
        used = errors_mm <= max(_OUTLIER_MEDIANS * np.nanmedian(errors_mm), 1e-6)
    _require_turns(poses[used], "Swivel the tool in a cone of 30 degrees or more")
    tip_mm, errors_mm = solve(used)
    if rms(errors_mm[used]) > _MOST_PIVOT_RESIDUAL_MM:
        cause = f"no point of the tool stays still: the best wanders by {rms(errors_mm[used]):.1f} mm"
        raise InputError(cause, "Keep the tip in its divot, and check the units and the quaternion's order")
    transform = np.eye(4)
    transform[:3, 3] = tip_mm
    held_out = [solve(used & ~fold)[1][fold] for fold in _folds(used)]
    return Registration(transform, errors_mm, used, rms(np.concatenate(held_out)))


def landmarks(moving_mm: Floats, fixed_mm: Floats) -> Registration:
    """The rigid transform that takes each moving point to the fixed point in its row (Arun et al., 1987)."""
    if len(moving_mm) != len(fixed_mm):
        cause = f"one set has {len(moving_mm)} landmarks and the other {len(fixed_mm)}"
        raise InputError(cause, "Give the same landmarks in the same order")
    used = is_known(moving_mm + fixed_mm)
    moving, fixed = moving_mm[used], fixed_mm[used]
    if len(moving) < 3 or _is_line(moving) or _is_line(fixed):
        raise InputError("the landmarks are too few, or lie on one line", "Use three or more, well spread")
    scale = rms(fixed - fixed.mean(axis=0)) / rms(moving - moving.mean(axis=0))
    if abs(scale - 1) > _MOST_SCALE_ERROR:
        raise InputError(f"one set is {max(scale, 1 / scale):.4g} times the size of the other", _STATE_UNIT)
    transform = rigid_fit(moving, fixed)
    errors_mm = np.linalg.norm(apply(transform, moving_mm) - fixed_mm, axis=1)
    mirrored_mm = np.linalg.norm(apply(rigid_fit(-moving, fixed), -moving) - fixed, axis=1)
    size_mm = rms(np.linalg.norm(fixed - fixed.mean(axis=0), axis=1))
    if rms(errors_mm[used]) > max(4 * rms(mirrored_mm), 0.02 * size_mm):
        cause = "one set of landmarks is a mirror image of the other"
        raise InputError(cause, "Check for a flipped axis, and for left and right swapped")
    if rms(errors_mm[used]) > 0.2 * size_mm:
        cause = f"the landmarks do not correspond: they stay {rms(errors_mm[used]):.1f} mm apart"
        raise InputError(cause, "Give them in the same order")
    if rms(errors_mm[used]) > _MOST_RESIDUAL_MM:
        cause = (
            f"the landmarks stay {rms(errors_mm[used]):.1f} mm apart, and the limit is {_MOST_RESIDUAL_MM:g}"
        )
        raise InputError(
            cause, f"Check their unit, and number {np.nanargmax(errors_mm) + 1}, which fits worst"
        )
    held_out = [
        np.linalg.norm(apply(rigid_fit(moving[~one], fixed[~one]), moving[one]) - fixed[one])
        for one in _folds(np.ones(len(moving), bool), 50)
        if not _is_line(moving[~one])
    ]
    return Registration(transform, errors_mm, used, rms(np.array(held_out)))


def hand_eye(hand_to_base: Floats, pattern_to_camera: Floats) -> Registration:
    """CameraToHand, from a camera on a moving hand that sees a fixed pattern, by Park and Martin's method.

    An error is how far one view puts the pattern from where all of them put it.
    """
    import cv2

    if len(hand_to_base) != len(pattern_to_camera):
        cause = f"there are {len(hand_to_base)} poses of the hand and {len(pattern_to_camera)} views"
        raise InputError(cause, "Give one of each per row")
    used = is_known(hand_to_base + pattern_to_camera)
    if used.sum() < 4:
        raise InputError(f"there are only {used.sum()} valid pairs of poses", "Record at least 4, better 15")
    _require_turns(hand_to_base[used], "Turn the hand about two axes by 30 degrees or more")

    def solve(rows: Bools) -> tuple[Floats, Floats, Floats]:
        # OpenCV's time and memory grow with the square of the number of poses.
        chosen = np.flatnonzero(rows)[:: -(-rows.sum() // _MOST_HAND_EYE_POSES)]
        hand, pattern = hand_to_base[chosen], pattern_to_camera[chosen]
        transform = np.eye(4)
        transform[:3, :3], transform[:3, 3:] = cv2.calibrateHandEye(
            list(hand[:, :3, :3]),
            list(hand[:, :3, 3:]),
            list(pattern[:, :3, :3]),
            list(pattern[:, :3, 3:]),
            method=cv2.CALIB_HAND_EYE_PARK,
        )
        seen = hand_to_base @ np.nan_to_num(transform) @ pattern_to_camera
        mean = seen[rows].mean(axis=0)
        cosine = (np.einsum("nij,ij->n", seen[:, :3, :3], nearest_rotation(mean[:3, :3])) - 1) / 2
        return transform, np.linalg.norm((seen - mean)[:, :3, 3], axis=1), np.arccos(cosine.clip(-1, 1))

    transform, errors_mm, errors_rad = solve(used)
    if (residual_rad := rms(errors_rad[used])) > _MOST_HAND_EYE_RESIDUAL_RAD or np.linalg.det(transform) < 0:
        cause = f"the poses do not fit one another: {np.degrees(residual_rad):.0f} degrees are left over"
        raise InputError(
            cause, "Check the rows' order, which way each transform points, and whether the camera is fixed"
        )
    _require_one_scale(hand_to_base[used], transform, pattern_to_camera[used], rms(errors_mm[used]))
    if rms(errors_mm[used]) > _MOST_RESIDUAL_MM:
        cause = f"the views disagree by {rms(errors_mm[used]):.1f} mm, and the limit is {_MOST_RESIDUAL_MM:g}"
        raise InputError(
            cause, "Check the units, the pattern's size, the clocks, and that the pattern is still"
        )
    folds = _folds(used) if used.sum() > _FOLDS else []
    held_out = [solve(used & ~fold)[1][fold] for fold in folds]
    return Registration(transform, errors_mm, used, rms(np.concatenate([[], *held_out])), residual_rad)


def require_millimetres(positions: Floats, may_be_still: bool = False) -> None:
    """For positions of no stated unit. A sensor at a tool's tip `may_be_still`, but not at its tracker."""
    positions = positions[is_known(positions)]
    span = float(np.linalg.norm(np.ptp(positions, axis=0)))
    is_far = may_be_still and np.linalg.norm(positions, axis=1).max() > _MOST_METRES
    if positions.any() and (span > _SPANS_MM[1] or (span < _SPANS_MM[0] and not is_far)):
        likely = "micrometres" if span > _SPANS_MM[1] else "metres"
        cause = (
            f"no unit is stated, and the positions would span {span:.3g} mm, so they seem to be in {likely}"
        )
        raise InputError(cause, f"{_STATE_UNIT} {'m' if likely == 'metres' else 'um'}")


def dwell_points(time_s: Floats, tip_mm: Floats) -> Floats:
    """The distinct places where a tip stayed for a second or more, in the order that it reached them."""
    present = is_known(tip_mm)
    time_s, tip_mm = time_s[present], tip_mm[present]
    ends = np.searchsorted(time_s, time_s + _DWELL_S)
    places: list[list[int]] = []
    for start, end in enumerate(ends[ends < len(time_s)]):
        window = tip_mm[start : end + 1]
        centre = window.mean(axis=0)
        if len(window) > 2 and np.linalg.norm(window - centre, axis=1).max() < _DWELL_RADIUS_MM:
            near = (rows for rows in places if np.linalg.norm(tip_mm[rows[0]] - centre) < _DISTINCT_MM)
            if (place := next(near, None)) is None:
                places.append(place := [])
            place.append((start + end) // 2)
    return np.array([np.median(tip_mm[rows], axis=0) for rows in places]).reshape(-1, 3)


def touched_landmarks(defined_mm: Floats, dwells_mm: Floats) -> Floats:
    """The dwells that are the landmarks, touched in order. Rests before, between and after are left out."""
    remedy = "Hold the tip on each in order for two seconds, and check the tip's calibration"
    spare = len(dwells_mm) - len(defined_mm)
    if not 0 <= spare <= 4:
        cause = f"the tip rests at {len(dwells_mm)} places, and there are {len(defined_mm)} landmarks"
        raise InputError(cause, remedy)
    choices = (
        dwells_mm[list(rows)] for rows in itertools.combinations(range(len(dwells_mm)), len(defined_mm))
    )

    def misfit_mm(chosen: Floats) -> float:
        return rms(np.linalg.norm(apply(rigid_fit(defined_mm, chosen), defined_mm) - chosen, axis=1))

    best = min(choices, key=misfit_mm)
    if misfit_mm(best) > _DISTINCT_MM:
        raise InputError("the places where the tip rests do not match the landmarks", remedy)
    return best


def _is_line(points: Floats) -> bool:
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(spreads[1] <= _LEAST_SPREAD * spreads[0])


def _require_one_scale(hands: Floats, camera: Floats, views: Floats, residual_mm: float) -> None:
    """Fit the shifts again, with the views' scale free. The rotation does not depend on it."""
    turns = hands[:, :3, :3]
    sights = turns @ camera[:3, :3] @ views[:, :3, 3:]
    design = np.concatenate([sights, turns, np.broadcast_to(-np.eye(3), turns.shape)], axis=2)
    solution = np.linalg.lstsq(design.reshape(-1, 7), -hands[:, :3, 3].ravel())[0]
    left_mm = rms(np.linalg.norm(design @ solution + hands[:, :3, 3], axis=1))
    scale = solution[0]
    # What is left is in the hand's unit, and rounding alone may favour any scale.
    is_clear = residual_mm > max(3 * left_mm, 1e-4 * rms(sights))
    if is_clear and scale > 0 and abs(scale - 1) > _MOST_SCALE_ERROR:
        larger = "hand's" if scale > 1 else "pattern's"
        cause = (
            f"the two differ in scale by {float(f'{max(scale, 1 / scale):.2g}'):g}, the {larger} being larger"
        )
        raise InputError(cause, f"{_STATE_UNIT} for each, as in m,mm. Check the pattern's size too")


def _require_turns(poses: Floats, remedy: str) -> None:
    """A direction of the tool that never moves is an axis along which nothing can be measured."""
    steadiest = np.linalg.norm(poses[:, :3, :3].mean(axis=0), ord=2)
    if steadiest > np.cos(_LEAST_TURN_RAD):
        raise InputError("the poses turn too little, or about one axis only", remedy)


def _folds(used: Bools, count: int = _FOLDS) -> list[Bools]:
    """Runs of neighbouring samples, since neighbours share their errors."""
    runs = np.array_split(np.flatnonzero(used), min(count, used.sum()))
    return [np.isin(np.arange(len(used)), run) for run in runs]
