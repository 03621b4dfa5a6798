"""Where the arm is and soon will be, and whether it has moved suddenly.

The arm's frame is the robot's home frame at the first look, and moves with the arm from then on.
"""

import math

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.formats.images import Image
from trocar.geometry.rotations import pose_of, vector_of
from trocar.vision.forearm.cameras import Cameras
from trocar.vision.forearm.mapping import COLUMNS, DIRECTION, PLACE
from trocar.vision.forearm.registration import Registration
from trocar.vision.vessels.labels import Planes

_SURPRISE_MM, _FAST_MM_S, _UNLIKE = 0.9, 40.0, 0.5
_LEAST_LIKENESS, _LIKENESS_GAIN = 0.15, 0.15
"""Noisy frames of plain skin are never much alike, so each is judged against those before it."""
_DEVIATIONS = 6.0
_WEIGHTS, _ROUGH_WEIGHTS = np.array([1, 1, 0.4]), np.array([0.5, 0.5, 0.1])
"""Depth is seen less finely than the rest, and everything is while the head travels, or without texture."""
_TRAVEL_MM, _ROUGH_S, _ROUGH_NOISE = np.array([0.8, 0.8, 0.45]), 0.3, 4.0
_LOST, _SURVEYS = 10.0, 3
_NOISE = np.array([0.02, 0.02, 0.25, 0.003, 0.003, 0.0005])
"""Of a registration, in millimetres and radians."""
_JERK = np.array([30.0, 30.0, 12.0, 0.05, 0.05, 0.1])
"""How quickly acceleration wanders, for each root of a second."""
_LONGEST_FORECAST_S = 0.3
_STILL_MM_S, _MOST_RESTLESS, _SPEED_GAIN = 4.0, 4.0, 0.2
"""An arm that shifts faster turns faster too. A tilt that is not followed passes for a shift."""
_BRISK_MM_S, _CALMING_S, _LEAST_LIVELINESS = 10.0, 2.0, 0.1
"""A calmer arm is followed more smoothly. A head that shakes with the camera's noise makes colour flash."""
_HALF_TRUSTED_MM, _TILT, _SQUARE = 0.35, slice(3, 5), np.eye(3)


class MotionFilter:
    """A Kalman filter of constant acceleration for each of the six numbers of a pose, in mm and radians.

    The state is (x, x', x''). x is measured with `_NOISE`, and x'' is a random walk driven by `_JERK`: more
    follows turns sooner, and shakes more. Lengths go by `scale`, the limb's size against a forearm's.
    """

    def __init__(self, vector: Floats, time_s: float, scale: float) -> None:
        sizes = np.repeat([scale, 1], 3)
        self._noise, self._jerk = (_NOISE * sizes) ** 2, (_JERK * sizes)[:, None, None] ** 2
        self.time_s, self.state = time_s, np.c_[vector, np.zeros((6, 2))]
        self._covariance = self._jerk * np.diag([0, 0.1, 0.3]) + self._noise[:, None, None] * np.diag(
            [1, 0, 0]
        )

    def at(self, time_s: float) -> Floats:
        ahead_s = min(time_s - self.time_s, _LONGEST_FORECAST_S)
        return np.asarray(self.state @ (1, ahead_s, ahead_s**2 / 2))

    def update(
        self,
        vector: Floats,
        time_s: float,
        noisier: float = 1.0,
        deviation: Floats | float = 0.0,
        axes: Floats = _SQUARE,
        liveliness: float = 1.0,
    ) -> None:
        """`deviation` is this measurement's own standard error, where that is more than the usual.

        The place's errors lie along the columns of `axes`, which are the camera's and turn slowly.
        `liveliness` is the share of `_JERK` that the arm shows just now.
        """
        noise = np.maximum(noisier**2 * self._noise, np.square(deviation))
        step_s = time_s - self.time_s
        move = np.array([[1, step_s, step_s**2 / 2], [0, 1, step_s], [0, 0, 1]])
        state = self.state @ move.T
        wander = liveliness**2 * self._jerk * step_s * np.outer(move[:, 2], move[:, 2])
        covariance = move @ self._covariance @ move.T + wander
        gain = covariance[:, 0] / (covariance[:, 0, 0] + noise)[:, None]
        surprise = vector - state[:, 0]
        change = gain * np.r_[surprise[:3] @ axes, surprise[3:]][:, None]
        self.time_s, self.state = time_s, state + np.vstack([axes @ change[:3], change[3:]])
        self._covariance = covariance - gain[:, :, None] * covariance[:, None, 0]


class ForearmTracker:
    """Registers each frame and filters the poses. Without `forecast` it gives the last frame's pose."""

    def __init__(self, cameras: Cameras, skin_texture: bool = True, forecast: bool = True) -> None:
        self._scale, self._forecast, self._skin_texture = cameras.scale, forecast, skin_texture
        self.registration = Registration(cameras, skin_texture)
        self._travelled_s, self._camera_to_home = -math.inf, np.eye(4)
        self.suddenness = 0.0
        """Of the last frame's motion. From 1 up it is sudden."""
        self.step_mm = np.zeros(3)
        """How far the watched place moved between the last two frames."""
        self.epoch = 0
        """Counts the arm's frames. A place in one means nothing in the next."""
        self.forget()

    def forget(self) -> None:
        self.epoch += 1
        self._motion: MotionFilter | None = None
        self._watched_mm = self._seen_mm = np.zeros(3)
        self.veins = np.empty((0, COLUMNS))
        """The map, in the arm's frame."""
        self.surveys = self._frames = 0
        self._likeness, self._drift_mm_s, self._briskest_mm_s = 0.0, np.zeros(2), _BRISK_MM_S / 2

    @property
    def is_tracked(self) -> bool:
        return self._motion is not None

    @property
    def is_mapped(self) -> bool:
        """A recurrent network needs a few frames to settle."""
        return self.surveys >= _SURVEYS

    @property
    def height_trust(self) -> float:
        """From 0 to 1, by the last frame's standard error in height."""
        return 1 / (1 + float(self.registration.deviation[2] / (_HALF_TRUSTED_MM * self._scale)) ** 4)

    def unseen_for_s(self, now: float) -> float:
        """Since the last frame that could be registered, while it is tracked."""
        return now - self._motion.time_s if self._motion else 0.0

    def to_home(self, time_s: float) -> Floats:
        """Its pose at a time, which may lie ahead of the last frame."""
        assert self._motion is not None
        pose = pose_of(self._motion.at(time_s if self._forecast else self._motion.time_s))
        pose[:3, 3] -= pose[:3, :3] @ self._watched_mm
        return pose

    def watch(self, place_mm: Floats) -> None:
        """Follow this place most closely: the skin stretches, and turns are less sure than shifts."""
        assert self._motion is not None
        state = self._motion.state
        lever_mm = pose_of(state[:, 0])[:3, :3] @ (place_mm - self._watched_mm)
        state[:3, 0] += lever_mm
        state[:3, 1:] += np.cross(state[3:, 1:], lever_mm, axis=0)
        self._watched_mm, self._seen_mm = place_mm, self._seen_mm + lever_mm

    def see(self, planes: Image, time_s: float, camera_to_home: Floats) -> None:
        """Register a frame. After a sudden motion the arm is forgotten, and must be surveyed again."""
        registration, self.suddenness = self.registration, 0.0
        if self._motion is None:
            return
        guess = np.linalg.inv(camera_to_home) @ self.to_home(time_s)
        travel_mm = (guess - registration.arm_to_camera)[:3] @ np.r_[self._watched_mm, 1]
        # What the arm does by itself is no travel, or its fall would excuse itself.
        head_to_last, self._camera_to_home = (
            np.linalg.inv(camera_to_home) @ self._camera_to_home,
            camera_to_home,
        )
        place_mm = frames.apply(registration.arm_to_camera, self._watched_mm)
        own_mm = frames.apply(head_to_last, place_mm) - place_mm
        if (np.minimum(np.abs(travel_mm), np.abs(own_mm)) > _TRAVEL_MM * self._scale).any():
            self._travelled_s = time_s
        self._drift_mm_s += _SPEED_GAIN * (self._motion.state[:2, 1] / self._scale - self._drift_mm_s)
        restless = min(max(math.hypot(*self._drift_mm_s) / _STILL_MM_S, 1) ** 2, _MOST_RESTLESS)
        if registration.follow(planes, guess, self._watched_mm, restless):
            self._take(self._motion, camera_to_home, time_s)
        else:
            self.suddenness = _LOST
        if self.suddenness >= 1:
            self.forget()

    def _take(self, motion: MotionFilter, camera_to_home: Floats, time_s: float) -> None:
        """Depth is along the camera's own axis, which leans with the head on the side of an arm."""
        pose, axes = camera_to_home @ self.registration.arm_to_camera, camera_to_home[:3, :3]
        is_rough = time_s - self._travelled_s < _ROUGH_S or not self._skin_texture
        weights = (_ROUGH_WEIGHTS if is_rough else _WEIGHTS) / self._scale
        likeness, deviation = self.registration.likeness, self.registration.deviation
        weights[2] = min(weights[2], _SURPRISE_MM / (_DEVIATIONS * deviation[2] + 1e-9))
        pose[:3, 3] = seen_mm = frames.apply(pose, self._watched_mm)
        self.step_mm, self._seen_mm, self._frames = seen_mm - self._seen_mm, seen_mm, self._frames + 1
        # The first frames have no speed to forecast with.
        surprise_mm = math.hypot(*(seen_mm - motion.at(time_s)[:3]) @ axes * weights) * (self._frames > 2)
        speed_mm_s = math.hypot(*self.step_mm @ axes * weights) / (time_s - motion.time_s)
        usual = self._likeness or max(likeness, _LEAST_LIKENESS)
        unlike = (1 - likeness / max(usual, 2 * _LEAST_LIKENESS)) / _UNLIKE
        self._likeness = usual + _LIKENESS_GAIN * (likeness - usual)
        self.suddenness = min(max(surprise_mm / _SURPRISE_MM, speed_mm_s / _FAST_MM_S, unlike), _LOST)
        self._briskest_mm_s *= math.exp((motion.time_s - time_s) / _CALMING_S)
        self._briskest_mm_s = max(self._briskest_mm_s, math.hypot(*self._drift_mm_s))
        liveliness = min(max(self._briskest_mm_s / _BRISK_MM_S, _LEAST_LIVELINESS), 1)
        motion.update(vector_of(pose), time_s, _ROUGH_NOISE if is_rough else 1.0, deviation, axes, liveliness)
        # Registration has steadied the tilt. A forecast of it would be the next guess, and confirm itself.
        motion.state[_TILT] = np.outer(vector_of(pose)[_TILT], (1, 0, 0))

    def survey(
        self, planes: Image, depth_mm: Planes, veins: Floats, time_s: float, camera_to_home: Floats
    ) -> None:
        """Take in a stereo pair's map. Its left view must be the frame that was last seen."""
        registration = self.registration
        arm_to_camera = (
            registration.arm_to_camera if self._motion else np.linalg.inv(camera_to_home).astype(float)
        )
        if not registration.start(planes, depth_mm, arm_to_camera):
            self.forget()
            return
        if self._motion is None:
            self._watched_mm = self._seen_mm = registration.skin_mm.mean(axis=0)
            self._motion = MotionFilter(np.r_[self._watched_mm, np.zeros(3)], time_s, self._scale)
        camera_to_arm, self._camera_to_home = np.linalg.inv(arm_to_camera), camera_to_home
        self.veins = veins.reshape(-1, COLUMNS).copy()
        self.veins[:, PLACE] = frames.apply(camera_to_arm, self.veins[:, PLACE])
        self.veins[:, DIRECTION] = self.veins[:, DIRECTION] @ camera_to_arm[:3, :3].T
        self.surveys += 1
