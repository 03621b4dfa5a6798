"""Other programs' stereo calibrations, restated under OpenCV's names and in its conventions."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.formats.opencv_storage import Values, numbers_in

_Restated = dict[str, Floats | str]


class _Named:
    def __init__(self, values: Values, prefix: str) -> None:
        self._words = {name.lower().removeprefix(prefix): words for name, words in values}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._words

    def text(self, name: str, default: str = "") -> str:
        return " ".join(self._words.get(name.lower(), [default]))

    def numbers(self, name: str, *counts: int) -> Floats:
        if name not in self:
            raise InputError(f"the calibration lacks {name}", "Save the whole calibration of both cameras")
        return numbers_in(name, self._words[name.lower()], counts)


def restated(files: Sequence[Values]) -> tuple[Values, str | None]:
    """The files' values, and the unit of length that their program works in, if it has one."""
    if any(map(_is_ros_camera, files)):
        if len(files) != 2 or not all(map(_is_ros_camera, files)):
            remedy = "Give --calibration twice: the left camera's file, then the right's"
            raise InputError("this is ROS's calibration of one camera", remedy)
        sides = zip(("left", "right"), files, strict=True)
        return [(f"{side}.{name}", words) for side, file in sides for name, words in file], "m"
    values = [entry for file in files for entry in file]
    for mark, restate, unit in _LAYOUTS:
        prefixes = {
            found[1] for name, _ in values if (found := re.fullmatch(f"(|.*[.]){mark}", name.lower()))
        }
        if len(prefixes) > 1:
            raise InputError(
                f"there are several calibrations, in {' and '.join(sorted(prefixes))}", "Keep one"
            )
        if prefixes:
            named = restate(_Named(values, prefixes.pop()))
            spelt = [(name, list(map(str, np.ravel(value).tolist()))) for name, value in named.items()]
            return spelt + [entry for entry in values if "unit" in entry[0].lower()], unit
    return values, None


def _is_ros_camera(values: Values) -> bool:
    """As camera_calibration saves it, or as a CameraInfo message is echoed."""
    names = {name.lower() for name, _ in values}
    return "projection_matrix" in names or names >= {"k", "d", "r", "p"}


def _camera_matrix(focal_px: Floats, centre_px: Floats) -> Floats:
    return np.array([[focal_px[0], 0, centre_px[0]], [0, focal_px[1], centre_px[1]], [0, 0, 1]])


def _kalibr(named: _Named) -> _Restated:
    found: _Restated = {"image_size": named.numbers("cam0.resolution", 2)}
    for eye, camera in enumerate(("cam0", "cam1"), start=1):
        model = (
            named.text(f"{camera}.camera_model", "pinhole"),
            named.text(f"{camera}.distortion_model", "radtan"),
        )
        if model not in (("pinhole", "radtan"), ("pinhole", "none")):
            cause = f"Kalibr's fisheye and wide-angle models, such as {'-'.join(model)}, are not supported"
            raise InputError(cause, "Calibrate with --models pinhole-radtan pinhole-radtan", place=camera)
        found[f"K{eye}"] = _camera_matrix(*named.numbers(f"{camera}.intrinsics", 4).reshape(2, 2))
        found[f"D{eye}"] = (
            np.zeros(4) if model[1] == "none" else named.numbers(f"{camera}.distortion_coeffs", 4, 5)
        )
    return found | {"T": named.numbers("cam1.T_cn_cnm1", 16)}


def _endovis(named: _Named) -> _Restated:
    """Here K is the distortion."""
    found: _Restated = {name: named.numbers(name, 1) for name in ("Width", "Height") if name in named}
    for eye, camera in enumerate(("Camera-0", "Camera-1"), start=1):
        found[f"K{eye}"] = _camera_matrix(named.numbers(f"{camera}-F", 2), named.numbers(f"{camera}-C", 2))
        found[f"D{eye}"] = named.numbers(f"{camera}-K", 4, 5)
    return found | {"R": named.numbers("Extrinsic-Omega", 3), "T": named.numbers("Extrinsic-T", 3)}


def _matlab(named: _Named) -> _Restated:
    """A stereoParameters as a struct. Its older fields act on row vectors, and its pixels count from 1."""
    found: _Restated = {}
    for eye in "12":
        camera = f"CameraParameters{eye}."
        if f"{camera}K" in named:
            matrix = named.numbers(f"{camera}K", 9).reshape(3, 3)
        else:
            matrix = named.numbers(f"{camera}IntrinsicMatrix", 9).reshape(3, 3).T
        found[f"K{eye}"] = matrix - [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
        radial = named.numbers(f"{camera}RadialDistortion", 2, 3, 6)
        found[f"D{eye}"] = np.r_[radial[:2], named.numbers(f"{camera}TangentialDistortion", 2), radial[2:]]
    if named.text("CameraParameters1.ImageSize"):
        found["image_size"] = named.numbers("CameraParameters1.ImageSize", 2)[::-1]
    if "RotationOfCamera2" in named:
        rotation = named.numbers("RotationOfCamera2", 9).reshape(3, 3).T
        return found | {"R": rotation, "T": named.numbers("TranslationOfCamera2", 3)}
    return found | {"R": named.numbers("PoseCamera2.R", 9), "T": named.numbers("PoseCamera2.Translation", 3)}


def _bouguet(named: _Named) -> _Restated:
    """The Camera Calibration Toolbox for MATLAB saves each value in several forms."""
    sides = zip(("width", "height"), ("nx", "ny"), strict=True)
    found: _Restated = {side: named.numbers(name, 1) for side, name in sides if name in named}
    for eye, side in enumerate(("left", "right"), start=1):
        found[f"K{eye}"] = (
            named.numbers(f"KK_{side}", 9)
            if f"KK_{side}" in named
            else _camera_matrix(named.numbers(f"fc_{side}", 2), named.numbers(f"cc_{side}", 2))
        )
        found[f"D{eye}"] = named.numbers(f"kc_{side}", 4, 5)
    return found | {"R": named.numbers("om" if "om" in named else "R", 3, 9), "T": named.numbers("T", 3)}


_LAYOUTS: tuple[tuple[str, Callable[[_Named], _Restated], str | None], ...] = (
    (r"cam1\.t_cn_cnm1", _kalibr, "m"),
    ("camera-0-f", _endovis, "mm"),
    (r"cameraparameters1\.(k|intrinsicmatrix)", _matlab, None),
    ("(kk|fc)_left", _bouguet, None),
)
"""A name that only this layout has, how to restate it, and its unit."""
