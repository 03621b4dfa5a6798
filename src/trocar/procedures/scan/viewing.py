"""A camera's frames as views in the arm's base frame, and those without the arm and the probe."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.formats.images import Image
from trocar.procedures.scan.camera_site import CameraSite, DepthCamera, StereoPair
from trocar.procedures.scan.site import Probe
from trocar.robot.clearance import distances_mm, link_axes
from trocar.vision.pairs import SMALLEST_SIDE_PX, checked_pair
from trocar.vision.reconstruction import StereoCamera
from trocar.vision.views import View

_STREAMS = {"stereo": ("left", "right"), "depth": ("depth",), "cloud": ("cloud",)}
_SAME_MOMENT_S, _MAX_AGE_S = 0.04, 1.5
_WIDEST_PX = 640
_DISTANCES_MM = (10.0, 5000.0)
_CENTRE_TOLERANCE = 0.12
_HOUSING_MM, _UNDER_FACE_MM, _FRINGE_PX = 10.0, 4.0, 3


def camera_inputs(site: CameraSite) -> list[Input]:
    """A depth camera may add `left`, a picture with the same pixels."""
    needed = _STREAMS[site.camera.kind]
    return [
        Input(name=name, kind=Kind.IMAGE, max_age_s=_MAX_AGE_S, required=name in needed)
        for name in dict.fromkeys((*needed, "left"))
    ]


class Viewer:
    def __init__(self, site: CameraSite) -> None:
        self._camera, self._to_base = site.camera, np.array(site.camera_to_base)
        self._needed = _STREAMS[site.camera.kind]
        self._newest: dict[str, Sample] = {}
        if isinstance(site.camera, StereoPair):
            self._stereo = StereoCamera(site.camera.calibration(), without_glints=True)

    def moment_s(self, new: Mapping[str, Sample]) -> float | None:
        """Take in frames, and say when they were taken once all of a moment's have come."""
        self._newest |= new
        names = {*self._needed, *({"left"} & self._newest.keys())}
        if not (names <= self._newest.keys() and names & new.keys()):
            return None
        times_s = [self._newest[name].time_s for name in names]
        return min(times_s) if max(times_s) - min(times_s) < _SAME_MOMENT_S else None

    def view(self) -> View:
        """Of that moment."""
        images = {name: np.asarray(frame.value) for name, frame in self._newest.items()}
        picture: Image | None
        if isinstance(self._camera, StereoPair):
            found = self._stereo.reconstruct(images["left"], images["right"])
            points_mm, picture = found.points_mm(), found.image
        else:
            points_mm = self._ranged(images[self._needed[0]])
            picture = checked_pair(images["left"], images["left"])[0] if "left" in images else None
            if picture is not None and picture.shape[:2] != points_mm.shape[:2]:
                raise InputError(
                    f"the picture 'left' has other pixels than '{self._needed[0]}'",
                    "Wire the depth that is aligned to the picture, or leave 'left' out",
                )
        step = math.ceil(points_mm.shape[1] / _WIDEST_PX)
        in_base_mm = frames.apply(self._to_base, points_mm[::step, ::step])
        return View(in_base_mm, None if picture is None else np.ascontiguousarray(picture[::step, ::step]))

    def shown(self, view: View) -> Image:
        """The picture, or without one the distances: brighter is nearer, and black is unknown."""
        if view.picture is not None:
            return view.picture
        away_mm = np.linalg.norm(view.points_mm - self._to_base[:3, 3], axis=-1)
        known_mm = away_mm[np.isfinite(away_mm)]
        near_mm, far_mm = np.quantile(known_mm, (0.05, 0.95)) if known_mm.size else (0, 1)
        return np.asarray(np.nan_to_num(np.interp(away_mm, (near_mm, far_mm), (255, 50))).astype(np.uint8))

    def _ranged(self, image: Image) -> Floats:
        camera, name = self._camera, self._needed[0]
        is_depth = isinstance(camera, DepthCamera)
        if image.shape[2:] != (() if is_depth else (3,)) or min(image.shape[:2]) < SMALLEST_SIDE_PX:
            wanted = "rows x columns of millimetres" if is_depth else "an organised cloud: rows x columns x 3"
            raise InputError(f"the input '{name}' has the shape {image.shape}", f"Wire {wanted}")
        points_mm = image.astype(float)
        if isinstance(camera, DepthCamera):
            rows, columns = np.indices(image.shape, np.float32)
            (x, y), (across, down) = camera.centre_px, camera.focal_px
            if max(abs(x / image.shape[1] - 0.5), abs(y / image.shape[0] - 0.5)) > _CENTRE_TOLERANCE:
                cause = f"the depth image is {image.shape[1]}x{image.shape[0]}, and its centre is at {x}, {y}"
                raise InputError(cause, "Fit again with the intrinsics of this resolution")
            rays = np.dstack([(columns - x) / across, (rows - y) / down, np.ones_like(rows)])
            points_mm = rays * points_mm[..., None]
        known = np.isfinite(points_mm).all(axis=-1) & points_mm.any(axis=-1)
        points_mm[~known] = np.nan
        if known.any():
            away_mm = np.median(np.linalg.norm(points_mm[known][::16], axis=1))
            if not _DISTANCES_MM[0] < away_mm < _DISTANCES_MM[1]:
                raise InputError(f"the input '{name}' shows things {away_mm:.3g} mm away", "Check its unit")
        return points_mm


def housing_radius_mm(probe: Probe) -> float:
    return math.hypot(probe.width_mm, probe.thickness_mm) / 2 + _HOUSING_MM


def without_arm(view: View, outline_mm: Floats, probe: Probe, link_radius_mm: float) -> View:
    """The probe is taken as a rod that is wider than its face. The tissue under a hovering one is kept."""
    points_mm, (flange_mm, tip_mm) = view.points_mm.reshape(-1, 3).astype(float), outline_mm[-2:]
    axis = (flange_mm - tip_mm) / math.dist(flange_mm, tip_mm)
    own = distances_mm(outline_mm[-2:], points_mm) < housing_radius_mm(probe)
    own &= (points_mm - tip_mm) @ axis > -_UNDER_FACE_MM
    own |= distances_mm(link_axes(outline_mm, link_radius_mm), points_mm) < link_radius_mm + _HOUSING_MM
    # Along an outline, depths lie between the thing's and its background's.
    fringe = np.ones((2 * _FRINGE_PX + 1,) * 2, np.uint8)
    hidden = cv2.dilate(own.reshape(view.points_mm.shape[:2]).view(np.uint8), fringe)
    return view._replace(points_mm=np.where(hidden[..., None], np.float32("nan"), view.points_mm))
