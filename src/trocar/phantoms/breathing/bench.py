"""The publication's bench, simulated: what the IMU and the tracker report while the liver moves."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from trocar.core.arrays import Floats
from trocar.core.units import GRAVITY_M_S2
from trocar.estimation.signals import Signal
from trocar.phantoms.breathing.needle import compliance
from trocar.phantoms.respiration import SPEED_MM_S, STYLES, Breaths, Motion, replayed

STEP_S = 0.01
TRACKER_STEPS = 3

_SKIN_SHARE = 0.5  # Of the liver's rise and fall, which the skin follows.
_CREEP_S, _CREEP_SHARE = 0.5, 0.25
_FRICTION_MM, _FRICTION_MM_S = 0.15, 0.5
_DEFORMATION_PER_MM = 0.003  # The SD of the difference in motion between two points of the liver.
_HUB_WEIGHT_N, _CABLE_SWAY_N = 0.05, 0.003
_IMU_DELAY_S = 0.02
_JITTER_RAD, _WANDER_RAD, _HEADING_RAD_S = np.radians([0.03, 0.1, 0.5 / 60])
_ACCELERATION_NOISE_M_S2, _TURN_NOISE_RAD_S, _TURN_BIAS_RAD_S = 0.012, math.radians(0.1), math.radians(0.1)
_GLITCH_SHARE = 0.002
_TRACKER_NOISE_MM = 0.08


@dataclass(frozen=True)
class Setup:
    """The defaults are the publication's."""

    angle_deg: float = 60.0
    """Between the needle and the skin."""
    depth_mm: float = 80.0
    speed_mm_s: float = SPEED_MM_S
    tip_distance_mm: float = 15.0
    style: str = "shallow"
    trace_mm: Signal | None = None
    """A measured motion to play in place of the simulated breaths."""


class Readings(NamedTuple):
    time_s: Floats
    quaternion: Floats
    imu: Floats
    tracker_mm: Floats
    """NaN between the tracker's frames."""
    true_mm: Floats


class _Lag:
    """A first-order lag that carries its state from one stretch of rows to the next."""

    def __init__(self, time_constant_s: float, start: Floats) -> None:
        self._kept = math.exp(-STEP_S / time_constant_s)
        self._state = self._kept * start[None]

    def __call__(self, rows: Floats) -> Floats:
        lagged: Floats
        lagged, self._state = lfilter([1 - self._kept], [1, -self._kept], rows, axis=0, zi=self._state)
        return lagged


class _Wander(_Lag):
    """Smooth noise with an SD of 1."""

    def __init__(self, time_constant_s: float, columns: int, rng: np.random.Generator) -> None:
        start = rng.normal(size=columns)
        super().__init__(time_constant_s, start)
        self._rng, self._columns, self._smooth = rng, columns, _Lag(time_constant_s / 10, start)

    def draw(self, rows: int) -> Floats:
        scale = math.sqrt((1 + self._kept) / (1 - self._kept))
        return self._smooth(self(self._rng.normal(0, scale, (rows, self._columns))))


class Bench:
    def __init__(self, setup: Setup, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        angle_rad = math.radians(setup.angle_deg)
        self.rest_mm = np.array(
            [setup.depth_mm / math.tan(angle_rad), setup.tip_distance_mm, -setup.depth_mm]
        )
        self.motion: Motion = (
            Breaths(STYLES[setup.style], setup.speed_mm_s, rng)
            if setup.trace_mm is None
            else replayed(setup.trace_mm)
        )
        self.slip_rad = np.zeros(3)
        """How far the IMU has turned on the hub."""
        self._deformation = _DEFORMATION_PER_MM * setup.tip_distance_mm
        self._compliance = compliance(angle_rad, setup.depth_mm)
        self._axis = np.array([math.cos(angle_rad), 0.0, -math.sin(angle_rad)])
        self._mounting = Rotation.random(random_state=rng)
        self._turn_bias = rng.normal(0, _TURN_BIAS_RAD_S, 3)
        self._creep = _Lag(_CREEP_S, self.motion(np.zeros(1))[0] * (1, 1, 1 - _SKIN_SHARE))
        self._strain, self._sway, self._wander = (
            _Wander(5.0, 3, rng),
            _Wander(3.0, 3, rng),
            _Wander(20.0, 3, rng),
        )
        self._last_turn_rad: Floats | None = None
        self._steps = 0

    def advance(self, seconds: float) -> Readings:
        steps = self._steps + np.arange(round(seconds / STEP_S))
        self._steps += len(steps)
        time_s, rng = steps.astype(np.float64) * STEP_S, self._rng
        true_mm = self.rest_mm + self.motion(time_s)
        tracker_mm = true_mm + rng.normal(0, _TRACKER_NOISE_MM, true_mm.shape)
        tracker_mm[steps % TRACKER_STEPS != 0] = np.nan

        before_mm, liver_mm, after_mm = (
            self.motion(time_s - _IMU_DELAY_S + at_s) for at_s in (-STEP_S, 0, STEP_S)
        )
        turn_rad = self._hub_turn_rad(liver_mm, (after_mm - before_mm) / (2 * STEP_S))
        hub = Rotation.from_rotvec(turn_rad + self.slip_rad) * self._mounting
        previous_rad = turn_rad[:1] if self._last_turn_rad is None else self._last_turn_rad
        turn_rad_s, self._last_turn_rad = (
            np.diff(turn_rad, axis=0, prepend=previous_rad) / STEP_S,
            turn_rad[-1:],
        )
        lift_m_s2 = _SKIN_SHARE * (before_mm - 2 * liver_mm + after_mm)[:, 2] / STEP_S**2 / 1e3
        felt_m_s2 = hub.apply(np.outer(GRAVITY_M_S2 + lift_m_s2, (0, 0, 1)), inverse=True)
        imu = np.hstack([felt_m_s2, hub.apply(turn_rad_s, inverse=True) + self._turn_bias])
        imu += rng.normal(0, np.repeat([_ACCELERATION_NOISE_M_S2, _TURN_NOISE_RAD_S], 3), imu.shape)
        return Readings(time_s, self._fused(time_s, hub), imu, tracker_mm, true_mm)

    def _hub_turn_rad(self, liver_mm: Floats, liver_mm_s: Floats) -> Floats:
        rows = len(liver_mm)
        shear_mm = liver_mm * (1 + self._deformation * self._strain.draw(rows)) * (1, 1, 1 - _SKIN_SHARE)
        held_mm = shear_mm + _CREEP_SHARE * (self._creep(shear_mm) - shear_mm)
        held_mm -= _FRICTION_MM * np.tanh(liver_mm_s / _FRICTION_MM_S)
        pull_n = _CABLE_SWAY_N * self._sway.draw(rows) + (0, 0, -_HUB_WEIGHT_N)
        slope = self._compliance.rad_per_mm * held_mm + self._compliance.rad_per_n * pull_n
        turn_rad: Floats = np.cross(self._axis, slope)
        return turn_rad

    def _fused(self, time_s: Floats, hub: Rotation) -> Floats:
        """As a BNO055 reports it: noisy, drifting in heading, in 14 bits, with flipped signs and top bits."""
        rng, rows = self._rng, len(time_s)
        error_rad = rng.normal(0, _JITTER_RAD, (rows, 3)) + _WANDER_RAD * self._wander.draw(rows)
        error_rad[:, 2] += _HEADING_RAD_S * time_s
        quaternion: Floats = (
            np.round((Rotation.from_rotvec(error_rad) * hub).as_quat(scalar_first=True) * 2**14) / 2**14
        )
        quaternion[rng.random(rows) < _GLITCH_SHARE] *= -1
        glitched = np.flatnonzero(rng.random(rows) < _GLITCH_SHARE)
        terms = rng.integers(4, size=len(glitched))
        quaternion[glitched, terms] -= 2 * np.sign(quaternion[glitched, terms])
        return quaternion
