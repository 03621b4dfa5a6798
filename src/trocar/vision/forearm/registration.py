"""Non-rigid registration of near-infrared frames, on their vein segmentations and the skin's texture.

Points of the skin X, known from stereo in a key frame, are moved by a smooth field and a rigid pose M:

    minimise  sum (I(project(M (X + B(X) w))) - I_key(X))^2 + ridge |w|^2

X and w are in mm, and B holds nine Gaussians across the view. Gauss-Newton uses the key frame's gradients
(Baker and Matthews' inverse compositional form, IJCV 56, 2004), so an iteration is one look-up and one
product. A key frame is kept while the head stays over the arm, so nothing drifts. Without `skin_texture`, I
is the segmentation alone, which shows no motion along a straight vein.
"""

import math

import cv2
import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.formats.images import Image
from trocar.geometry.rotations import pose_of, vector_of
from trocar.vision.forearm.cameras import Cameras
from trocar.vision.forearm.key_frame import KeyFrame
from trocar.vision.forearm.mapping import skin_beyond
from trocar.vision.vessels.labels import Planes
from trocar.vision.vessels.planes import brightness

SIDE = 128

_VEIN_WEIGHT, _SHARP_LIGHTING = 0.015, 0.015
_POINTS, _LEAST_POINTS, _ITERATIONS = 900, 150, 7
_MOST_POINTS = 1500
"""Fainter marks are taken in as the key frame's noise falls."""
_CORRELATED = 1.5
"""Neighbouring points share their noise."""
_SETTLED_PX, _TELLING_PX, _NEW_KEY_PX = 0.05, 0.7, 4.0
_CELL_PX, _MISFIT_GAIN, _USUAL_MISFIT, _STAYING_WEIGHT = 4, 0.5, 4.0, 2.0
_GUESSED_RAD = np.array([0.001, 0.001, 0.003])
"""How far a turn about each of the camera's axes may differ from its guess."""
_RIDGE = 0.1
"""Against what the pictures say of a plain shift."""
_KNOTS = np.stack(np.meshgrid([-0.3, 0, 0.3], [-0.3, 0, 0.3]), axis=-1).reshape(-1, 2) * SIDE + SIDE / 2
_KNOT_PX = 0.2 * SIDE


def skin_planes(left: Image, probability: Planes) -> Image:
    """(SIDE, SIDE, 2) uint8: the skin's contrast in thousandths about 128, and the probability of a vein.

    Veins, hair and mottle are narrow and dark, so a closing leaves only the lighting: sheen, shading and
    the edges of shadows, which do not move with the skin. Where that changes sharply, marks count less.
    """
    bright = cv2.resize(brightness(left, (2 * SIDE, 2 * SIDE)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    level = cv2.GaussianBlur(np.log(bright + 0.02), (0, 0), 1.1)
    lighting = cv2.GaussianBlur(cv2.morphologyEx(level, cv2.MORPH_CLOSE, np.ones((7, 7))), (0, 0), 1)
    bend = cv2.GaussianBlur(np.square(lighting - cv2.GaussianBlur(lighting, (0, 0), 2)), (0, 0), 2)
    trust = 1 / (1 + bend / _SHARP_LIGHTING**2)
    marks = trust * (level - lighting)
    contrast = 2 * (marks - trust * cv2.GaussianBlur(marks, (0, 0), 4) / cv2.GaussianBlur(trust, (0, 0), 4))
    veins = cv2.GaussianBlur(cv2.resize(probability, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 1)
    return np.asarray(cv2.merge([1000 * contrast + 128.5, 255 * veins]).clip(0, 255).astype(np.uint8))


class Registration:
    def __init__(self, cameras: Cameras, skin_texture: bool = True) -> None:
        self._cameras = cameras
        self._focal_px = cameras.focal_px * SIDE / np.array(cameras.shape[::-1])
        self._hidden = np.where(cameras.clear_view(SIDE, 6), 0, np.nan).astype(np.float32)
        self._mix = np.array([[float(skin_texture), -_VEIN_WEIGHT]], np.float32)
        self._field = self._solver = self._shrinker = self._spread = self._weights = np.empty(0)
        self._outlier, self._misfit = 0.0, np.ones((SIDE // _CELL_PX,) * 2)
        self._key = KeyFrame(SIDE)
        self._marks_mm = self.skin_mm = np.empty((0, 3))
        """In the arm's frame."""
        self.arm_to_camera = np.eye(4)
        """Rigid, and exact at the place that `follow` was last asked about."""
        self.likeness = 0.0
        """The correlation of the last frame with its key frame, once registered."""
        self.deviation = np.zeros(6)
        """The standard error of that place and of the turn about it, in the camera's frame."""

    def start(self, planes: Image, depth_mm: Planes, arm_to_camera: Floats) -> bool:
        """Take the skin's shape from a stereo pair. False if too little of it shows."""
        rows, columns = (2 * each for each in np.nonzero(depth_mm[::2, ::2] > 0))
        seen_mm = self._cameras.points_of(columns, rows, depth_mm[rows, columns].astype(float), SIDE)
        self.arm_to_camera, camera_to_arm = arm_to_camera, np.linalg.inv(arm_to_camera).astype(float)
        self.skin_mm = frames.apply(camera_to_arm, seen_mm)
        if len(seen_mm) < _LEAST_POINTS:
            return False
        beyond_mm = skin_beyond(seen_mm, np.c_[columns, rows], SIDE)
        self._marks_mm = frames.apply(camera_to_arm, np.vstack([seen_mm, *beyond_mm]))
        self._key.begin(self._picture(planes))
        return self._set_key(arm_to_camera)

    def follow(self, planes: Image, guess: Floats, place_mm: Floats, restless: float = 1.0) -> bool:
        """Find `arm_to_camera` from a guess at it. False if too little of the arm is left in view.

        The arm may have turned `restless` times as far from that guess as one that lies still.
        """
        picture, moved = self._picture(planes), guess @ self._key_to_arm
        self._note_lighting(picture, self._project(frames.apply(moved, self._points_mm)))
        pixels = self._pixels + np.inf
        for _ in range(_ITERATIONS):
            warped_mm = self._points_mm.copy()
            warped_mm[:, :2] += self._basis @ self._field
            before, pixels = pixels, self._project(frames.apply(moved, warped_mm))
            found = _sampled(picture, pixels)
            errors = np.nan_to_num(found - self._levels).clip(-self._outlier, self._outlier)
            step = -self._solver @ errors - self._shrinker @ self._field.ravel()
            moved, self._field = moved @ pose_of(step[:6]), self._field + step[6:].reshape(-1, 2)
            if np.abs(pixels - before).max() < _SETTLED_PX:
                break
        seen = np.isfinite(found)
        if seen.sum() < _LEAST_POINTS:
            return False
        (first, shared), (_, second) = np.cov(found[seen], self._levels[seen], aweights=self._weights[seen])
        self.likeness = float(shared / (math.sqrt(first * second) + 1e-9))
        arm_to_key = self._arm_to_key.copy()
        arm_to_key[:2, 3] += (
            _basis_at(self._project(frames.apply(arm_to_key, place_mm[None])))[0] @ self._field
        )
        self.arm_to_camera = moved @ arm_to_key
        to_place = np.eye(6)
        to_place[:3, 3:] = np.cross(frames.apply(arm_to_key, place_mm), np.eye(3))
        # Noise in the key frame passes for texture, which the likeness allows for.
        scatter = (
            _CORRELATED
            * math.sqrt(np.average(errors**2, weights=self._weights * seen))
            / max(self.likeness, 0.1)
        )
        self._steady(scatter**2 * to_place @ self._spread @ to_place.T, guess, place_mm, restless)
        if np.abs(pixels - self._pixels).max() < _NEW_KEY_PX:
            return not self._key.add(picture, self._pixels, pixels) or self._set_key(self._arm_to_key)
        self._note_misfit(pixels[seen], (found - self._levels)[seen])
        self._key.move_to(picture, self._pixels, pixels)
        return self._set_key(self.arm_to_camera)

    def _steady(self, covariance: Floats, guess: Floats, place_mm: Floats, restless: float) -> None:
        """A noisy picture shows turns poorly, and a turn's error levers the place about. Arms turn slowly,
        so the place is given back what the departure from the guessed turn has cost it.

        The tilt that is in doubt is taken back too. Each new key frame would keep it, and it would add up.
        """
        turn = vector_of(self.arm_to_camera @ np.linalg.inv(guess))[3:]
        gain = covariance[:5, 3:] @ np.linalg.inv(
            covariance[3:, 3:] + np.diag((restless * _GUESSED_RAD) ** 2)
        )
        error, seen_mm = gain @ turn, frames.apply(self.arm_to_camera, place_mm)
        self.arm_to_camera = pose_of(np.r_[0, 0, 0, -error[3:], 0]) @ self.arm_to_camera
        self.arm_to_camera[:3, 3] += seen_mm - error[:3] - frames.apply(self.arm_to_camera, place_mm)
        explained = np.diag(gain[:3] @ covariance[3:, :3])
        self.deviation = np.sqrt(np.diag(covariance) - np.r_[explained, 0, 0, 0])

    def _note_lighting(self, picture: Planes, guessed: Floats) -> None:
        """The head's own move is known. A mark that has stayed where it was in the view is not on the skin,
        and is discounted before it can hold the registration back."""
        if np.abs(guessed - self._pixels).max(axis=1).mean() < _TELLING_PX:
            return
        moving, staying = (
            np.nan_to_num(_sampled(picture, each) - self._levels) ** 2 for each in (guessed, self._pixels)
        )
        total, count = self._by_cell(self._pixels, (moving - staying) / (np.median(moving) + 1e-9))
        self._misfit = np.maximum(self._misfit, _STAYING_WEIGHT * total / (count + 0.3))
        self._weigh()

    def _note_misfit(self, pixels: Floats, errors: Floats) -> None:
        """What does not move with the skin is lighting, and keeps its place in the view. If it were believed,
        the head would chase its own shadow."""
        total, count = self._by_cell(pixels, errors**2 / (np.median(errors**2) + 1e-9))
        self._misfit += _MISFIT_GAIN * (total - count * self._misfit) / (count + 0.3)

    def _by_cell(self, pixels: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """Their smoothed total and count."""
        columns, rows = (pixels / _CELL_PX).astype(int).T
        cells = rows * len(self._misfit) + columns
        total, count = (
            cv2.GaussianBlur(
                np.bincount(cells, each, self._misfit.size).reshape(self._misfit.shape), (0, 0), 1
            )
            for each in (squares, np.ones(len(cells)))
        )
        return np.asarray(total, float), np.asarray(count, float)

    def _picture(self, planes: Image) -> Planes:
        return np.asarray(cv2.transform(planes.astype(np.float32), self._mix) + self._hidden, np.float32)

    def _project(self, points_mm: Floats) -> Floats:
        return np.asarray(points_mm[:, :2] / points_mm[:, 2:] * self._focal_px + (SIDE - 1) / 2)

    def _set_key(self, arm_to_key: Floats) -> bool:
        picture, points_mm = self._key.picture, frames.apply(arm_to_key, self._marks_mm)
        pixels = self._project(points_mm)
        slopes = [cv2.Sobel(picture, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1))]
        looked_up = _sampled(cv2.merge([picture, *slopes]), pixels)
        steepness = np.nan_to_num(np.hypot(looked_up[:, 1], looked_up[:, 2]) + 0 * looked_up[:, 0], nan=-1)
        wanted = min(round(_POINTS * math.sqrt(self._key.frames)), _MOST_POINTS)
        chosen = np.argsort(-steepness, kind="stable")[: min(wanted, np.count_nonzero(steepness >= 0))]
        if len(chosen) < _LEAST_POINTS:
            return False
        self._points_mm, self._pixels, self._levels = points_mm[chosen], pixels[chosen], looked_up[chosen, 0]
        self._arm_to_key, self._key_to_arm = arm_to_key, np.linalg.inv(arm_to_key)
        self._basis, self._field = _basis_at(self._pixels), np.zeros((len(_KNOTS), 2))
        self._outlier = float(self._levels.std())

        points_mm, depth_mm = self._points_mm, self._points_mm[:, 2:]
        sideways = looked_up[chosen, 1:] * self._focal_px / depth_mm
        shifts = np.c_[sideways, -(sideways * points_mm[:, :2] / depth_mm).sum(axis=1)]
        bends = (self._basis[:, :, None] * sideways[:, None]).reshape(len(chosen), -1)
        self._jacobian = np.c_[shifts, np.cross(points_mm, shifts), bends]
        self._weigh()
        return True

    def _weigh(self) -> None:
        columns, rows = (self._pixels / _CELL_PX).astype(int).T
        self._weights = 1 / (1 + (self._misfit[rows, columns] / _USUAL_MISFIT) ** 2)
        weighted = self._jacobian.T * self._weights
        normal = weighted @ self._jacobian
        # A trace of damping holds the pose where the picture says nothing, as along a lone straight vein.
        damping = 1e-6 * np.diag(normal)[:6] + 1e-6
        ridge = np.diag(np.r_[damping, np.full(_KNOTS.size, _RIDGE * (normal[0, 0] + normal[1, 1]) + 1e-6)])
        inverse = np.linalg.inv(normal + ridge)
        self._solver, self._shrinker = inverse @ weighted, (inverse @ ridge)[:, 6:]
        self._spread = self._solver[:6] @ self._solver[:6].T


def _basis_at(pixels: Floats) -> Floats:
    offsets = pixels[:, None] - _KNOTS
    return np.asarray(np.exp(np.einsum("ijk,ijk->ij", offsets, offsets) / (-2 * _KNOT_PX**2)))


def _sampled(picture: Image, pixels: Floats) -> Floats:
    """NaN outside the picture."""
    places = pixels.astype(np.float32)[None]
    found = cv2.remap(picture, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, (np.nan,) * 3)
    return np.asarray(found[0], float)
