"""Surfaces of our own making, and the ways in which a recovered surface differs from the true one."""

import math
from collections.abc import Callable

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.formats.meshes import Mesh

WARP_MM, WARP_LENGTHS_MM = 0.3, (80.0, 160.0)
_CAMERA_MM, _FOCAL_PX, _BASELINE_MM = 130.0, 560.0, 12.0


def height_field(height: Callable[[Floats, Floats], Floats], half_mm: float, count: int = 61) -> Mesh:
    x, y = np.meshgrid(*[np.linspace(-half_mm, half_mm, count)] * 2, indexing="ij")
    corner = np.arange(count * count).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    triangles = (corner + np.array([0, count, count + 1, 0, count + 1, 1])).reshape(-1, 3)
    return Mesh(np.stack([x, y, height(x, y)], axis=-1).reshape(-1, 3), triangles)


def cortex(count: int = 61) -> Mesh:
    """A dome with shallow gyri, whose top is at the origin."""
    return height_field(
        lambda x, y: -(x**2) / 150 - y**2 / 190 + 0.5 * np.sin(x / 6 + 1.5 * np.sin(y / 13)), 48.0, count
    )


def belly() -> Mesh:
    """A trunk with a groove down its middle, whose top is at the origin."""
    return height_field(
        lambda x, y: -(x**2) / 340 - y**2 / 1200 + 2.5 * (1 - np.exp(-(x**2) / 700)) + np.sin(y / 25), 120.0
    )


def waves(points_mm: Floats, lengths_mm: tuple[float, float], count: int, rng: np.random.Generator) -> Floats:
    """The mean of some sine waves along x and y."""
    numbers = (
        2
        * math.pi
        / rng.uniform(*lengths_mm, count)
        * np.exp(1j * math.pi * (np.arange(count) + rng.random()) / count)
    )
    phases = points_mm[:, :2] @ [numbers.real, numbers.imag] + rng.uniform(0, 2 * math.pi, count)
    return np.asarray(np.sin(phases).mean(axis=1))


def _about(centre_to_mesh: Floats, mesh: Mesh) -> Floats:
    return (mesh.vertices_mm - centre_to_mesh[:3, 3]) @ centre_to_mesh[:3, :3]


def misrecovered(mesh: Mesh, centre_to_mesh: Floats, offset_mm: float, rng: np.random.Generator) -> Mesh:
    """Too high by `offset_mm` along the centre's normal, and warped by `WARP_MM` RMS."""
    local_mm = _about(centre_to_mesh, mesh)
    error_mm = offset_mm + WARP_MM * math.sqrt(2 * 4) * waves(local_mm, WARP_LENGTHS_MM, 4, rng)
    return Mesh(mesh.vertices_mm + error_mm[:, None] * centre_to_mesh[:3, 2], mesh.triangles)


def photographed(mesh: Mesh, centre_to_mesh: Floats, rng: np.random.Generator) -> Mesh:
    """The surface that trocar's stereo recovers from a rendered pair, taken from over the centre."""
    from trocar.formats.stereo_calibration import Lens, StereoCalibration
    from trocar.phantoms.rendering.stereo import Body, Endoscope, render
    from trocar.vision.reconstruction import StereoCamera

    scope = Endoscope(width=480, height=400, focal_px=_FOCAL_PX, baseline_mm=_BASELINE_MM)
    centre_to_camera = np.diag([1.0, -1.0, -1.0, 1.0])
    centre_to_camera[:3, 3] = _BASELINE_MM / 2, 0, _CAMERA_MM
    local_mm = _about(centre_to_mesh, mesh)
    left, right = render([Body(local_mm, mesh.triangles)], scope, rng, centre_to_camera).images
    matrix = np.diag([_FOCAL_PX, _FOCAL_PX, 1.0])
    matrix[:2, 2] = scope.centre_px
    lens = Lens(matrix, np.zeros(5))
    calibration = StereoCalibration((lens, lens), np.column_stack([np.eye(3), [-_BASELINE_MM, 0, 0]]))
    seen = StereoCamera(calibration, 64, check=False, rectified=False).reconstruct(left, right).surface()
    return Mesh(
        frames.apply(centre_to_mesh @ np.linalg.inv(centre_to_camera), seen.vertices_mm), seen.triangles
    )
