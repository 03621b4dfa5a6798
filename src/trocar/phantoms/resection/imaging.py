"""What the scanner, the stereo camera and an OCT scanner make of the organ as it now is."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from trocar.core.arrays import Floats
from trocar.formats.stereo_calibration import Lens, StereoCalibration
from trocar.phantoms.rendering.bmode import Scanner, Slice, b_mode
from trocar.phantoms.rendering.stereo import Body, Endoscope, Material, render
from trocar.phantoms.resection.organ import AXIS_MM, CELL_MM, WIDE_MM, Organ
from trocar.phantoms.scan.anatomy import height_field

SCANNER = Scanner(24.0, 10.0, (64, 128), frequency_mhz=12.0, beam_mm=0.5, gain_db=6.0)
SCOPE = Endoscope(width=640, height=464, focal_px=1050.0, baseline_mm=5.0)
"""The middle of a laparoscope's HD picture."""
OCT_NOISE_MM = 0.03
_AWAY_MM, _SLANT_RAD = 55.0, math.radians(22)
_COUPLED_MM, _SQUEEZED_MM, _AIR_DB, _FLUID_ECHO = 0.3, 8.0, 45.0, 0.03
_GEL_MM = 0.5
_WET = Material(texel_mm=0.12)
_STEEL = Material((0.5, 0.5, 0.55), contrast=0.3, gloss=0.5)
_TOOL_MM, _SIDES = 1.5, 8


def image_to_probe() -> Floats:
    (across_mm, down_mm), width_mm = SCANNER.spacing_mm, SCANNER.width_mm
    return np.array(
        [
            [across_mm, 0, 0, (across_mm - width_mm) / 2],
            [0, 0, across_mm, 0],
            [0, -down_mm, 0, -down_mm / 2],
            [0, 0, 0, 1],
        ]
    )


def sonogram(organ: Organ, probe_to_tissue: Floats, rng: np.random.Generator) -> NDArray[np.uint8]:
    """The probe squeezes the tissue, and a line that it does not touch goes dark. A crater holds fluid."""
    across, down = SCANNER.grid_mm
    origin, along, axis = probe_to_tissue[:3, [3, 0, 2]].T.astype(np.float32)
    face_mm = origin + across[0][:, None] * along
    dent_mm = map_coordinates(organ.wide_mm, face_mm[:, 1::-1].T - WIDE_MM[0], order=1, mode="nearest")
    dent_mm = (dent_mm - face_mm[:, 2]).astype(np.float32)
    depth = down + np.maximum(dent_mm, 0) * (1 - np.exp(-down / np.float32(_SQUEEZED_MM)))
    depth += np.minimum(dent_mm, 0)
    x, y = (face_mm[:, each] - axis[each] * down for each in (0, 1))
    cells = tuple(
        np.rint((each - AXIS_MM[0]) / CELL_MM).astype(int).clip(0, len(AXIS_MM) - 1) for each in (y, x)
    )
    echo = np.where(depth < organ.lesion_mm[cells], np.float32(organ.lesion_echo), np.float32(1.0))
    echo[(depth < organ.tissue.depth_mm[cells]) | organ.in_vessel(x, y, depth)] = _FLUID_ECHO
    loss, mirror = np.zeros_like(echo), np.zeros_like(echo)
    loss[1] = _AIR_DB * np.exp(-np.maximum(dent_mm + _GEL_MM, 0) / _COUPLED_MM) / SCANNER.spacing_mm[1]
    mirror[0] = 3
    cosine, sine = along[:2] / np.hypot(*along[:2])
    plane_mm = float(cosine * origin[1] - sine * origin[0])
    return b_mode(Slice(echo, cosine * x + sine * y, depth, plane_mm, loss, mirror), SCANNER, rng)


def camera_to_rest() -> Floats:
    """It looks at the site at a slant from +y, with its rows along x."""
    ahead = np.array([0.0, -math.sin(_SLANT_RAD), -math.cos(_SLANT_RAD)])
    right, pose = np.array([1.0, 0.0, 0.0]), np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(ahead, right), ahead, -_AWAY_MM * ahead])
    return pose


def stereo_calibration() -> StereoCalibration:
    matrix = np.diag([SCOPE.focal_px, SCOPE.focal_px, 1.0])
    matrix[:2, 2] = SCOPE.centre_px
    left_to_right = np.column_stack([np.eye(3), [-SCOPE.baseline_mm, 0, 0]])
    return StereoCalibration((Lens(matrix, np.zeros(5)),) * 2, left_to_right)


def photographs(
    organ: Organ, shift_mm: Floats, tool_mm: Floats, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """The left and the right. `tool_mm` are points along the tool, in the tissue's frame."""
    near = height_field(lambda x, y: organ.tissue.floor_mm[::2, ::2].T, AXIS_MM[-1], len(AXIS_MM[::2]))
    far = height_field(lambda x, y: organ.wide_mm.T, WIDE_MM[-1], len(WIDE_MM))
    outside = np.abs(far.vertices_mm[far.triangles, :2]).max(axis=(1, 2)) >= AXIS_MM[-1]
    bodies = [Body(*near[:2], _WET), Body(far.vertices_mm, far.triangles[outside], _WET), _tube(tool_mm)]
    tissue_to_rest = np.eye(4)
    tissue_to_rest[:3, 3] = shift_mm
    return render(bodies, SCOPE, rng, np.linalg.inv(camera_to_rest()) @ tissue_to_rest).images


def oct_points(organ: Organ, rng: np.random.Generator) -> Floats:
    """A raster of the surface, in the tissue's frame."""
    x_mm, y_mm = np.meshgrid(AXIS_MM[::4], AXIS_MM[::4])
    z_mm = rng.normal(organ.tissue.floor_mm[::4, ::4], OCT_NOISE_MM)
    return np.stack([x_mm, y_mm, z_mm], axis=-1).reshape(-1, 3)


def _tube(points_mm: Floats) -> Body:
    angles = np.arange(_SIDES) * math.tau / _SIDES
    ring_mm = _TOOL_MM * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_SIDES)])
    corners = np.arange((len(points_mm) - 1) * _SIDES)
    beside = corners - corners % _SIDES + (corners + 1) % _SIDES
    faces = np.column_stack([corners, beside, beside + _SIDES, corners, beside + _SIDES, corners + _SIDES])
    return Body((points_mm[:, None] + ring_mm).reshape(-1, 3), faces.reshape(-1, 3), _STEEL)
