"""The picture's plane on the probe, from echoes whose wires are known.

A plane is the 3x3 matrix that takes (column, row, 1) to mm. Echoes are (frame, N, wire, 2), and NaN where an
N was not seen. Poses are ProbeToPhantom, one a frame.
"""

import numpy as np
from scipy.spatial import KDTree

from trocar.core.arrays import Bools, Floats
from trocar.ultrasound.nwires import NWires

_SIDE_WEIGHT = 0.01
"""Enough to settle what the diagonals, by which a calibration is scored, leave open."""
NOISE_FLOOR_MM = 0.1
OUTLIER_MEDIANS = 4.0
_HUBER_MEDIANS = 2.0
_PLACE_MM = 3.0
_COUNTED_SHARE = 0.95


def homogeneous(pixels: Floats) -> Floats:
    return np.concatenate([pixels, np.ones_like(pixels[..., :1])], axis=-1)


def placed(plane: Floats, poses: Floats) -> Floats:
    """The plane in the frame that the poses lead to. Stacks broadcast."""
    return np.asarray(poses[..., :3, :3] @ plane + poses[..., :3, 3:] * [0, 0, 1])


def pixel_mm(planes: Floats) -> Floats:
    return np.asarray(np.sqrt(np.linalg.norm(np.cross(planes[..., 0], planes[..., 1]), axis=-1)))


def skew_deg(plane: Floats) -> float:
    """How far the picture's axes are from square."""
    across, down = plane[:, :2].T
    return float(np.degrees(np.arctan2(abs(across @ down), np.linalg.norm(np.cross(across, down)))))


def as_transform(plane: Floats) -> Floats:
    """4x4, with PLUS's third axis: square to the picture, and as long as a pixel's mean side."""
    normal = np.cross(plane[:, 0], plane[:, 1])
    normal *= np.linalg.norm(plane[:, :2], axis=0).mean() / np.linalg.norm(normal)
    return np.vstack([np.insert(plane, 2, normal, axis=1), [0, 0, 0, 1]])


def offsets_mm(wires: NWires, echoes_px: Floats, poses: Floats, plane: Floats) -> Floats:
    """By frame and N: the diagonal's echo, less the point that the N says it is."""
    return homogeneous(echoes_px[:, :, 1]) @ placed(plane, poses).mT - wires.diagonal_points_mm(echoes_px)


def errors_mm(wires: NWires, echoes_px: Floats, poses: Floats, plane: Floats) -> Floats:
    """PLUS's 3D error."""
    return np.asarray(np.linalg.norm(offsets_mm(wires, echoes_px, poses, plane), axis=-1))


def side_errors_mm(wires: NWires, echoes_px: Floats, poses: Floats, plane: Floats) -> Floats:
    """From each side wire's echo to that wire, by frame, N and side."""
    mapped_mm = homogeneous(echoes_px[:, :, ::2]) @ placed(plane, poses).mT[:, None]
    apart_mm = (mapped_mm - wires.ends_mm[:, ::2, 0])[..., None]
    return np.asarray(np.linalg.norm(wires.across[:, ::2] @ apart_mm, axis=(3, 4)))


def plus_mean_mm(errors: Floats) -> float:
    """The mean without the worst twentieth, as PLUS reports it."""
    known = np.sort(errors[np.isfinite(errors)])
    return float(known[: round(_COUNTED_SHARE * len(known))].mean()) if len(known) else np.nan


def jackknifed(estimates: Floats) -> Floats:
    """The standard error, from estimates that each left out one part of the data."""
    return np.asarray(estimates.std(axis=0) * np.sqrt(len(estimates) - 1))


def standard_error_mm(planes: Floats, pixels: Floats) -> float:
    """At the worst of these pixels, from planes that each left out one part of the sweep."""
    return float(np.linalg.norm(jackknifed(homogeneous(pixels) @ planes.mT), axis=1).max())


class Equations:
    """Linear in the plane's nine numbers: a diagonal's echo is at a known point, and a side's on its wire."""

    def __init__(self, wires: NWires, echoes_px: Floats, poses: Floats, all_wires: bool = False) -> None:
        targets_mm = np.broadcast_to(wires.ends_mm[:, :, 0], (*echoes_px.shape[:3], 3)).copy()
        targets_mm[:, :, 1] = wires.diagonal_points_mm(echoes_px)
        targets_mm -= poses[:, None, None, :3, 3]
        binding = wires.across.copy()
        binding[:, 1] = np.eye(3)
        seen = np.isfinite(targets_mm).all(axis=(2, 3))
        self.frames, patterns = np.nonzero(seen)
        rotated = binding[patterns] @ poses[self.frames, None, :3, :3]
        pixels = homogeneous(echoes_px[seen])
        self._design = (rotated[..., None] * pixels[:, :, None, None]).reshape(-1, 3, 3, 9)
        self._wanted = (binding[patterns] @ targets_mm[seen][..., None])[..., 0]
        self._places_mm = wires.seen_from(poses[self.frames]).mean(axis=1)
        side_weight = 1.0 if all_wires else _SIDE_WEIGHT
        self._weights = np.tile([side_weight, 1, side_weight], (len(patterns), 1))

    def solve(
        self, frames: Bools | None = None, rounds: int = 8, evenly: bool = False
    ) -> tuple[Floats, float]:
        """The plane by Huber's reweighted least squares, and the mean distance. `frames` picks some.

        With `evenly` each place of the probe counts alike, however long the hand lingered there: the errors
        of tracker and phantom change with the place, and do not average out in time.
        """
        used = np.ones(len(self.frames), bool) if frames is None else frames[self.frames]
        if not used.any():
            return np.full((3, 3), np.nan), np.inf
        prior, design, wanted = self._weights[used], self._design[used].reshape(-1, 9), self._wanted[used]
        if evenly:
            prior = prior / _crowding(self._places_mm[used])[:, None]
        weights = prior
        for turn in range(rounds):
            weighted = design.T * weights.repeat(3)
            solution = np.linalg.lstsq(weighted @ design, weighted @ wanted.ravel())[0]
            misses_mm = (design @ solution).reshape(-1, 3, 3) - wanted
            distances_mm = np.sqrt(np.vecdot(misses_mm, misses_mm) + NOISE_FLOOR_MM**2)
            usual_mm = np.median(distances_mm, axis=0)
            weights = prior / np.maximum(distances_mm / usual_mm, _HUBER_MEDIANS)
            if turn >= rounds // 2:  # Earlier, outliers still bend the fit and so hide among the rest.
                weights[(distances_mm > OUTLIER_MEDIANS * usual_mm).any(axis=1)] = 0
        capped_mm = np.minimum(distances_mm, OUTLIER_MEDIANS * usual_mm)
        return solution.reshape(3, 3), float(np.average(capped_mm, weights=prior))

    def gain(self, pixels: Floats) -> float:
        """How many times an error at the wires may grow at the worst of these pixels."""
        design = self._design.reshape(-1, 9)
        values, vectors = np.linalg.eigh(design.T @ design / len(self.frames))
        reach = homogeneous(pixels) @ vectors.reshape(3, 3, 9)
        return float(np.sqrt((reach**2 / values.clip(min=1e-12)).sum(axis=2).max()))


def _crowding(places_mm: Floats) -> Floats:
    """How many are near each. A lone place, which may be a glitch, gains only so much."""
    counts = KDTree(places_mm).query_ball_point(places_mm, _PLACE_MM, return_length=True)
    return np.asarray(np.maximum(counts, np.median(counts) / 2))
