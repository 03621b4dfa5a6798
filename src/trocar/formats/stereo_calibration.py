"""Stereo calibrations in OpenCV's conventions, under the names that labs give the matrices."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.formats.opencv_storage import read_values

LengthUnit = Literal["mm", "cm", "m"]

_MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_SURELY_METRES, _SURELY_MILLIMETRES = 0.1, 1.5
"""A baseline in an unstated unit can only be metres below the first, and is millimetres above the second."""
_OF_EACH_EYE = {
    "K": "k|m|cm|mtx|cam(era)?mat(rix)?|intrinsics?(matrix)?",
    "D": "d|kc|dist(ortion)?(coef+s?|coefficients)?",
    "R": "r|rect|rectification(matrix)?",
    "P": "p|proj|projection(matrix)?",
}
_OF_THE_PAIR = {
    "R": "r|om|rot|rvec|rotation(matrix)?",
    "T": "(t|tvec|trans|translation(vector)?)(mm|cm|m)?",
    "image_size": "(left)?((image|img|frame)?size|resolution)",
    "width": "(left)?(image|img|frame)?(size)?width",
    "height": "(left)?(image|img|frame)?(size)?height",
    "unit": "units?",
    "model": "(left)?(distortion|camera)?model",
}


class Lens(NamedTuple):
    matrix: Floats
    distortion: Floats


class Rectification(NamedTuple):
    rotations: tuple[Floats, Floats]
    """R1 and R2: from each raw camera's frame to its rectified one."""
    projections: tuple[Floats, Floats]
    """P1 and P2, in millimetres."""


@dataclass(frozen=True)
class StereoCalibration:
    """Holds `left_to_right`, `rectification` or both."""

    lenses: tuple[Lens, ...]
    """Left and right; none if the file describes only rectified images."""
    left_to_right: Floats | None
    """[R | T], in millimetres."""
    rectification: Rectification | None = None
    size: tuple[int, int] | None = None
    """Width and height."""
    file: PathLike | None = None
    inferred_unit: str | None = None
    """The unit that the baseline was taken to be in, where nothing stated one."""


def read_stereo_calibration(
    path: PathLike, *more: PathLike, unit: LengthUnit | None = None
) -> StereoCalibration:
    """Read one file, intrinsics and extrinsics in two, or the left and right camera files of ROS."""
    files = [read_values(one) for one in (path, *more)]
    if len(files) == 2 and all("projection_matrix" in file for file in files):
        sides = zip(("left", "right"), files, strict=True)
        files = [{f"{side}.{name}": words for name, words in file.items()} for side, file in sides]
        unit = unit or "m"
    entries = _Entries([entry for file in files for entry in file.items()], path)
    if re.search("fisheye|equidistant", entries.text("model")):
        raise entries.error(
            "model", "the fisheye model is not supported", "Calibrate with cv2.stereoCalibrate"
        )

    stored = "P1" in entries and "P2" in entries
    lenses = () if stored and "K1" not in entries else (entries.lens("1"), entries.lens("2"))
    rectification = pose = None
    if stored and (not lenses or "R1" in entries):
        first, second = (entries.matrix(f"P{eye}", 4) for eye in "12")
        second[:, 3] *= entries.millimetres("P2", second[:, 3] / second[0, 0], unit)
        turns = [entries.rotation(f"R{eye}") if "R1" in entries else np.eye(3) for eye in "12"]
        rectification = Rectification((turns[0], turns[1]), (first, second))
    else:
        shift = entries.numbers("T", 3)
        pose = np.column_stack([entries.rotation("R"), shift * entries.millimetres("T", shift, unit)])
    return StereoCalibration(lenses, pose, rectification, entries.size(), path, entries.inferred_unit)


class _Entries:
    """The values of the files under OpenCV's own names, with the names as written for errors."""

    def __init__(self, values: list[tuple[str, list[str]]], file: PathLike) -> None:
        self._file, self._written = file, [name for name, _ in values]
        self.inferred_unit: str | None = None
        plain = [re.sub(r"[\W_]", "", name.lower()) for name in self._written]
        from_zero = any(re.fullmatch(f"({_OF_EACH_EYE['K']})0", name) for name in plain)
        eyes = {"1": f"l|left|{0 if from_zero else 1}", "2": f"r|right|{1 if from_zero else 2}"}
        patterns = _OF_THE_PAIR | {
            key + eye: f"({names})({side})|(cam|camera)?({side})(cam|camera)?({names})"
            for key, names in _OF_EACH_EYE.items()
            for eye, side in eyes.items()
        }
        self._found: dict[str, tuple[str, list[str]]] = {}
        for key, pattern in patterns.items():
            for name, entry in zip(plain, values, strict=True):
                known = re.fullmatch(f"(stereo|calibration|[ie][nx]trinsics)?({pattern})", name)
                if known and self._found.setdefault(key, entry)[1] != entry[1]:
                    raise self.error(key, f"{entry[0]!r} gives another value for it", "Keep one of them")

    def __contains__(self, key: str) -> bool:
        return key in self._found

    def error(self, key: str, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, file=self._file, place=self._found[key][0])

    def text(self, key: str) -> str:
        return " ".join(self._found[key][1]).lower() if key in self else ""

    def numbers(self, key: str, *counts: int) -> Floats:
        if key not in self:
            held = ", ".join(filter(None, self._written[:20])) or "no named value"
            raise InputError(
                f"the calibration lacks {key}; it holds {held}",
                "Give K1, D1, K2, D2, R and T. If they are in two files, give --calibration twice",
                file=self._file,
            )
        expected = f"this must be {' or '.join(map(str, counts))} finite numbers"
        try:
            numbers = np.array(self._found[key][1], float)
        except ValueError:
            raise self.error(key, expected, "Correct it") from None
        if len(numbers) not in counts or not np.isfinite(numbers).all():
            raise self.error(key, expected, "Correct it")
        return numbers

    def matrix(self, key: str, columns: int) -> Floats:
        matrix = self.numbers(key, 3 * columns).reshape(3, columns)
        if not np.allclose(matrix[2, :3], (0, 0, 1)) or min(matrix[0, 0], matrix[1, 1]) <= 0:
            cause = "a camera matrix has positive focal lengths and a last row of 0, 0, 1"
            raise self.error(key, cause, "If it comes from MATLAB, transpose it")
        return matrix

    def lens(self, eye: str) -> Lens:
        return Lens(self.matrix(f"K{eye}", 3), self.numbers(f"D{eye}", 4, 5, 8, 12, 14))

    def rotation(self, key: str) -> Floats:
        numbers = self.numbers(key, 9, 3)
        rotation = (
            numbers.reshape(3, 3) if len(numbers) == 9 else np.asarray(cv2.Rodrigues(numbers)[0], float)
        )
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=2e-3) or np.linalg.det(rotation) < 0:
            raise self.error(key, "this is not a rotation", "Save it with more digits, or calibrate again")
        return rotation

    def millimetres(self, key: str, shift: Floats, unit: str | None) -> float:
        """The scale of the shift between the cameras, which must also point the right way."""
        if -shift[0] <= np.abs(shift[1:]).max():
            raise self.error(
                key,
                "the second camera is not to the right of the first: they are swapped, or not side by side",
                "Calibrate with the left camera first, so that T's first number is negative",
            )
        named = re.search("(mm|cm|m)$", self._found["T"][0].lower()) if "T" in self else None
        unit = unit or (named[0] if named else self.text("unit"))
        baseline = float(np.linalg.norm(shift))
        if not unit and not _SURELY_METRES <= baseline <= _SURELY_MILLIMETRES:
            unit = self.inferred_unit = "m" if baseline < _SURELY_METRES else "mm"
        if unit not in _MILLIMETRES:
            raise self.error(
                key, f"the unit of the baseline, {baseline:.3g}, is unclear", "Give --unit mm, cm or m"
            )
        return _MILLIMETRES[unit]

    def size(self) -> tuple[int, int] | None:
        if "image_size" in self:
            width, height = self.numbers("image_size", 2)
        elif "width" in self and "height" in self:
            (width,), (height,) = self.numbers("width", 1), self.numbers("height", 1)
        else:
            return None
        return int(width), int(height)
