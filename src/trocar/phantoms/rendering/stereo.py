"""A rectified stereo endoscope with a virtual projector, which photographs any triangle meshes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats, Ints
from trocar.phantoms.rendering.raster import rasterise, shade, vertex_normals
from trocar.phantoms.rendering.textures import tissue_texture
from trocar.vision.stripes import projector_columns, stripes

_SHADOW_MARGIN_PX = 0.75


@dataclass(frozen=True)
class Material:
    """The default is wet, pink tissue."""

    colour: tuple[float, float, float] = (0.75, 0.3, 0.28)
    texture_seed: int = 0
    texel_mm: float = 0.3
    texture_angle_rad: float = 0.0
    """The texture is laid along the z axis of the body's frame, and turned about it by this angle."""
    contrast: float = 0.7
    ripple: float = 0.12
    gloss: float = 4.0
    shininess: float = 600.0


class Body(NamedTuple):
    vertices_mm: Floats
    faces: Ints
    material: Material = Material()


@dataclass(frozen=True)
class Endoscope:
    """The left camera's frame is OpenCV's: x right, y down, z ahead. The right camera is along its x axis."""

    width: int = 320
    height: int = 256
    focal_px: float = 300.0
    baseline_mm: float = 4.0
    lamp_mm: tuple[float, float, float] = (2.0, -3.0, 0.0)
    exposure: tuple[float, float] = (0.2, 0.2)
    """Each camera's mean linear level, as a share of white. Exposure is automatic."""
    gamma: float = 2.2
    blur_px: float = 0.7
    noise_levels: float = 1.5
    """The standard deviation of each channel's noise, in 8-bit levels."""

    @property
    def centre_px(self) -> Floats:
        return np.array([(self.width - 1) / 2, (self.height - 1) / 2])


@dataclass(frozen=True)
class StereoFrame:
    """Every array has the left view first and the right view second."""

    images: NDArray[np.uint8] = field(repr=False)
    """(2, height, width, 3), red first."""
    disparity_px: NDArray[np.float32] = field(repr=False)
    """(2, height, width); NaN where there is no surface."""
    lit: Bools = field(repr=False)
    """Where the projector's light arrives."""

    def stripes(self) -> NDArray[np.float32]:
        """The patterns that the projector would cast in each view; NaN in its shadows."""
        return stripes(np.where(self.lit, projector_columns(self.disparity_px), np.float32("nan")))


def render(
    bodies: Sequence[Body],
    endoscope: Endoscope,
    rng: np.random.Generator,
    world_to_camera: Floats | None = None,
) -> StereoFrame:
    """Photograph the bodies. `world_to_camera` (4x4) takes their frame to the left camera's."""
    pose = np.eye(4) if world_to_camera is None else world_to_camera
    corners = [_corners(body, pose) for body in bodies]
    first_vertices = np.cumsum([0, *map(len, corners)])
    faces = np.concatenate([body.faces + first for body, first in zip(bodies, first_vertices, strict=False)])
    vertices_mm = np.concatenate(corners)[:, :3]

    def seen_from(eye_x_mm: float) -> tuple[Floats, Ints, Floats]:
        px_per_mm = endoscope.focal_px / np.where(vertices_mm[:, 2:] > 0, vertices_mm[:, 2:], np.inf)
        pixels = (vertices_mm[:, :2] - (eye_x_mm, 0)) * px_per_mm + endoscope.centre_px
        points = np.hstack([pixels, endoscope.baseline_mm * px_per_mm])
        return rasterise(points, faces, endoscope.height, endoscope.width)

    images, disparities = [], []
    for eye_x_mm, exposure in zip((0.0, float(endoscope.baseline_mm)), endoscope.exposure, strict=True):
        disparity, nearest, weights = seen_from(eye_x_mm)
        colours = np.array([*(body.material.colour for body in bodies), (0, 0, 0)], np.float32)
        owners = np.repeat(np.arange(len(colours)), [*(len(body.faces) for body in bodies), 1])
        radiance = colours.take(owners[nearest], axis=0)
        for body, body_corners in zip(bodies, corners, strict=True):
            look = body.material
            finish = (look.contrast, look.ripple, look.gloss, look.shininess)
            texture = tissue_texture(look.texture_seed)
            shade(
                radiance,
                nearest,
                weights,
                body.faces,
                body_corners,
                texture,
                finish,
                eye_x_mm,
                endoscope.lamp_mm,
            )
            nearest -= len(body.faces)
        images.append(_develop(radiance, exposure, endoscope, rng))
        disparities.append(np.where(disparity > 0, disparity, np.nan))
    disparity_px = np.array(disparities, np.float32)
    return StereoFrame(
        np.array(images), disparity_px, _lit(disparity_px, seen_from(endoscope.baseline_mm / 2)[0])
    )


def _corners(body: Body, world_to_camera: Floats) -> Floats:
    """Each vertex's position and normal in the camera's frame, and its texel."""
    vertices_mm = body.vertices_mm @ world_to_camera[:3, :3].T + world_to_camera[:3, 3]
    cos, sin = np.cos(body.material.texture_angle_rad), np.sin(body.material.texture_angle_rad)
    texels = body.vertices_mm[:, :2] @ np.array([[cos, sin], [-sin, cos]]) / body.material.texel_mm
    return np.hstack([vertices_mm, vertex_normals(vertices_mm, body.faces), texels])


def _develop(
    radiance: NDArray[np.float32], exposure: float, endoscope: Endoscope, rng: np.random.Generator
) -> NDArray[np.uint8]:
    blurred = cv2.GaussianBlur(radiance, (0, 0), endoscope.blur_px)
    levels = 255 * (blurred * (exposure / (float(blurred.mean()) or 1.0))) ** (1 / endoscope.gamma)
    levels += endoscope.noise_levels * rng.standard_normal(levels.shape, np.float32)
    return np.asarray(levels.clip(0, 255).round(), np.uint8)


def _lit(disparity_px: NDArray[np.float32], from_projector_px: Floats) -> Bools:
    """A point is in shadow if the projector meets something nearer. Its field has no edge."""
    columns = np.nan_to_num(projector_columns(disparity_px)).round().astype(np.intp)
    height, width = from_projector_px.shape
    nearest_px = from_projector_px[np.arange(height)[:, None], columns.clip(0, width - 1)]
    in_field = (columns >= 0) & (columns < width)
    return np.asarray(disparity_px + _SHADOW_MARGIN_PX >= nearest_px * in_field)
