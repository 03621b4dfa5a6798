"""Near-infrared stereo frames of a forearm, lit from beside the cameras."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from trocar.core.arrays import Floats, kernel
from trocar.phantoms.rendering.bmode import Field, fresh_noise
from trocar.phantoms.rendering.examinations import Quality
from trocar.phantoms.rendering.forearm import SKIN_SHAPE, Forearm, random_veins
from trocar.vision.vessels.labels import Mask
from trocar.vision.vessels.stereo_rig import StereoRig

_BACKDROP = 0.06
_GLINT_RAD = 0.035
_GRAZING = 0.35
"""Veins on skin that is turned further from the camera than this cosine are not in the labels."""


@dataclass(frozen=True)
class Sensor:
    exposure: float = 1.0
    noise_levels: float = 1.5
    """The standard deviation at mid-grey, of 255 levels."""
    blur_px: float = 0.6
    gloss: float = 0.08
    """The skin's sheen, which crossed polarisers would remove."""
    gel: float = 0.0
    """How bright the glints on a smear of gel are. Light skin is 0.75."""
    shadow: float = 0.0
    """The share of the light that the probe keeps from the skin beside it."""


UNSEEN_SENSORS: dict[Quality, Sensor] = {
    "good": Sensor(exposure=1.1, noise_levels=0.5, blur_px=0.35, gloss=0.0),
    "poor": Sensor(exposure=0.7, noise_levels=3.5, blur_px=1.3, gloss=0.25),
}
"""Their noise, blur and gloss lie outside `random_sensor`'s ranges."""


class InfraredFrame(NamedTuple):
    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    labels: Mask
    disparity_px: Field
    """Like the labels, of the left view. NaN off the arm."""


class View(NamedTuple):
    image: NDArray[np.uint8]
    skin: Field
    """What each pixel sees of `Forearm.skin`."""
    depth_mm: Field
    """0 off the arm."""
    facing: Field


def render_infrared(
    arm: Forearm, arm_to_camera: Floats, rig: StereoRig, sensor: Sensor, rng: np.random.Generator
) -> InfraredFrame:
    """`arm_to_camera` is 4x4, into the left camera's frame. `rng` draws only the sensor's noise."""
    left, right = (render_view(arm, arm_to_camera, rig, sensor, rng, eye) for eye in (0, 1))
    depth_mm = np.where(left.depth_mm > 0, left.depth_mm, np.nan)
    disparity_px = rig.focal_px * rig.baseline_mm / depth_mm - rig.offset_px
    labels = ((left.skin[..., 1] > 0.5) & (left.facing > _GRAZING)).astype(np.uint8)
    return InfraredFrame(left.image, right.image, labels, disparity_px.astype(np.float32))


def render_view(
    arm: Forearm, arm_to_camera: Floats, rig: StereoRig, sensor: Sensor, rng: np.random.Generator, eye: int
) -> View:
    """One camera of the pair: 0 is the left, and 1 the right."""
    camera_to_arm = np.linalg.inv(arm_to_camera)
    turn = np.ascontiguousarray(camera_to_arm[:3, :3])
    body = (arm.radius_mm, arm.flatness, arm.taper, arm.texel_mm)
    origin = camera_to_arm[:3] @ (eye * rig.baseline_mm, 0, 0, 1)
    lens = (rig.centre_px[0] + eye * rig.offset_px, rig.centre_px[1], float(rig.focal_px))
    hits = np.empty((6, *rig.shape), np.float32)
    _cast(origin, turn, lens, tuple(map(float, body)), hits)
    columns, half_tangent, depth_mm, facing, *tilts = hits
    rows = np.arctan(half_tangent) * np.float32(2 * arm.radius_mm / arm.texel_mm) + SKIN_SHAPE[0] / 2
    on_arm = depth_mm > 0
    rows *= on_arm
    skin = cv2.remap(arm.skin, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    falloff = (0.75 * rig.far_mm / np.where(on_arm, depth_mm, rig.far_mm)) ** 2
    lit = skin[..., 0] * (0.3 + 0.7 * facing) + sensor.gloss * cv2.pow(facing, 40)
    if sensor.gel:  # It glints where its ripples face the lamp.
        slopes = cv2.remap(arm.gel, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        askew = ((slopes[..., 0] - tilts[0]) ** 2 + (slopes[..., 1] - tilts[1]) ** 2) / _GLINT_RAD**2
        lit += sensor.gel * cv2.exp(-np.minimum(askew, 20))
    lit *= falloff * (1 - sensor.shadow * _shadow(rig.shape)) if sensor.shadow else falloff
    light = cv2.GaussianBlur(np.where(on_arm, lit, _BACKDROP) * sensor.exposure, (0, 0), sensor.blur_px)
    noise = fresh_noise(rig.shape, rng)[..., 0] * np.sqrt(light + 0.05) * (2 * sensor.noise_levels)
    image = np.clip(light * 255 + noise + 0.5, 0, 255).astype(np.uint8)
    return View(image, np.asarray(skin, np.float32), depth_mm, facing)


@cache
def _shadow(shape: tuple[int, int]) -> Field:
    """The probe's, which reaches the site from the foot of the view. The lamp's size softens its edge."""
    down, across = (np.indices(shape) + 0.5) / np.array(shape)[:, None, None]
    reach = np.hypot((across - 0.56) / 0.2, (down - 0.9) / 0.3)
    return np.asarray(0.5 - 0.5 * np.tanh((reach - 1) / 0.12), np.float32)


@kernel(fastmath=True, error_model="numpy")
def _cast(
    origin: Floats, turn: Floats, lens: tuple[float, ...], body: tuple[float, ...], hits: Field
) -> None:
    """Where each ray meets the arm: the texel's column, the tangent of half the turn around, the depth (0 for
    a miss), the cosine, and the ray's tilt along and around. Without branches it compiles to vector code."""
    radius, flatness, taper, texel_mm = body
    start_x, start_y, start_z = origin[0], origin[1], origin[2] / flatness
    start_radius = radius + taper * start_x
    constant = start_y**2 + start_z**2 - start_radius**2
    right_x, right_y, right_z = turn[0, 0], turn[1, 0], turn[2, 0]
    for row in range(hits.shape[1]):
        v = (row - lens[1]) / lens[2]
        x0, y0, z0 = turn[0, 1] * v + turn[0, 2], turn[1, 1] * v + turn[1, 2], turn[2, 1] * v + turn[2, 2]
        for column in range(hits.shape[2]):
            u = (column - lens[0]) / lens[2]
            dx, dy, dz = right_x * u + x0, right_y * u + y0, (right_z * u + z0) / flatness
            square = dy * dy + dz * dz - (taper * dx) ** 2
            linear = start_y * dy + start_z * dz - start_radius * taper * dx
            discriminant = linear * linear - square * constant
            is_hit = (discriminant > 0) & (square > 0) & (linear < 0)
            depth = (-linear - np.sqrt(max(discriminant, 0.0))) / max(square, 1e-9)
            y, z = start_y + depth * dy, start_z + depth * dz
            scale = is_hit / np.sqrt((y * y + (z / flatness) ** 2) * (u * u + v * v + 1) + 1e-12)
            hits[0, row, column] = is_hit * ((start_x + depth * dx) / texel_mm + SKIN_SHAPE[1] / 2)
            hits[1, row, column] = is_hit * y / max(abs(start_radius + taper * depth * dx) - z, 1e-9)
            hits[2, row, column] = is_hit * depth
            hits[3, row, column] = max(-(y * dy + z * dz) * scale, 0.1 * is_hit)
            hits[4, row, column] = dx
            hits[5, row, column] = (y * dz * flatness - z / flatness * dy) * scale


def random_sensor(rng: np.random.Generator) -> Sensor:
    """The settings that the shipped network is trained on."""
    return Sensor(rng.uniform(0.6, 1.25), rng.uniform(0.7, 3), rng.uniform(0.4, 1.1), rng.uniform(0.01, 0.2))


def moving_forearm(seed: int, sensor: Sensor, count: int, rate_hz: float = 10.0) -> Iterator[InfraredFrame]:
    """A random arm that drifts and turns in front of the default `StereoRig`."""
    rng, rig = np.random.default_rng(seed), StereoRig()
    radius_mm = rng.uniform(28, 48)
    build = (radius_mm, rng.uniform(0.65, 0.95), rng.uniform(-0.08, 0.08), rng.random(), rng.random())
    arm = Forearm(random_veins(rng, radius_mm), seed, *build)
    angles = np.array([rng.normal(0, 0.25), rng.normal(0, 0.1), rng.uniform(-np.pi, np.pi)])
    place_mm = np.array([*rng.normal(0, 10, 2), rng.uniform(132, 168) + arm.flatness * radius_mm])
    turning, moving_mm_s = rng.normal(0, 0.04, 3), rng.normal(0, 5, 3) * (1, 1, 0.4)
    for time_s in np.arange(count) / rate_hz:
        pose, swing_s = np.eye(4), np.sin(time_s)
        pose[:3, :3] = Rotation.from_euler("xyz", angles + turning * swing_s).as_matrix()
        pose[:3, 3] = place_mm + moving_mm_s * swing_s
        yield render_infrared(arm, pose, rig, sensor, rng)
