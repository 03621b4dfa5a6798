"""Stereo calibrations in OpenCV's conventions, under the names that labs give the matrices."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.core.units import factor
from trocar.formats.opencv_storage import Values, numbers_in, read_values
from trocar.formats.stereo_layouts import restated

LengthUnit = Literal["mm", "cm", "m"]

_POSSIBLE_BASELINE_MM = (0.1, 2000.0)
_EVIDENT_BASELINE_MM = (1.5, 1000.0)
"""Where no unit is stated. Outside this, the number would suit another unit as well, or better."""
_OF_EACH_EYE = {
    "K": "k|m|cm|mtx|cam(era)?mat(rix)?|intrinsics?(matrix)?",
    "D": "d|kc|dist(ortion)?(coef+s?|coefficients)?",
    "R": "r|rect|rectification(matrix)?",
    "P": "p|proj|projection(matrix)?",
}
_OF_THE_PAIR = {
    "R": "r|om|rot|rvec|rotation(matrix)?",
    "T": "(t|tvec|trans|translation(vector)?)(?P<unit>[mcu]?m|in|inch(es)?|(milli|centi)?met(re|er)s?)?",
    "image_size": "(left)?((image|img|frame)?size|resolution)",
    "width": "(left)?(image|img|frame)?(size)?width",
    "height": "(left)?(image|img|frame)?(size)?height",
    "model": "(left)?(distortion|camera)?model",
}
_UNIT_ENTRY = re.compile(
    "(left|right|stereo|calibration|extrinsics|t|trans|translation|baseline|length|square(size)?|.*world)?units?"
)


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
    """It is mm where the baseline was taken as that, as neither the file nor its layout has a unit."""

    @property
    def baseline_mm(self) -> float:
        if self.rectification is not None:
            right = self.rectification.projections[1]
            return float(-right[0, 3] / right[0, 0])
        return float(np.linalg.norm(np.asarray(self.left_to_right)[:, 3]))


def read_stereo_calibration(
    path: PathLike, *more: PathLike, unit: LengthUnit | None = None
) -> StereoCalibration:
    """Read one file, intrinsics and extrinsics in two, or the left and right camera files of ROS."""
    with blamed_on(path):
        values, usual_unit = restated([read_values(one) for one in (path, *more)])
        return _calibration(_Entries(_in_section(values), unit, usual_unit), path)


def _calibration(entries: "_Entries", path: PathLike) -> StereoCalibration:
    if re.search("fisheye|equidistant", entries.text("model")):
        raise entries.error(
            "model", "the fisheye model is not supported", "Calibrate with cv2.stereoCalibrate"
        )

    stored = "P1" in entries and "P2" in entries
    lenses = () if stored and "K1" not in entries else (entries.lens("1"), entries.lens("2"))
    rectification = pose = None
    if stored and (not lenses or "R1" in entries):
        first, second = (entries.matrix(f"P{eye}", 4) for eye in "12")
        second[:, 3] *= entries.millimetres("P2", second[:, 3] / second[0, 0])
        turns = [entries.rotation(f"R{eye}") if "R1" in entries else np.eye(3) for eye in "12"]
        rectification = Rectification((turns[0], turns[1]), (first, second))
    else:
        pose = entries.pose()
    return StereoCalibration(lenses, pose, rectification, entries.size(), path, entries.inferred_unit)


def _in_section(values: Values) -> Values:
    """The calibration may be one section of a larger file, as in SCARED's frames."""
    sections = dict.fromkeys(name[: dot.end()] for name, _ in values for dot in re.finditer(r"^|\.", name))
    holding = []
    for section in sections:
        inside = _Entries(
            [(name[len(section) :], words) for name, words in values if name.startswith(section)]
        )
        if ("K1" in inside and "K2" in inside) or ("P1" in inside and "P2" in inside):
            if not section:
                return values
            holding.append(section)
    if len(holding) > 1:
        raise InputError(f"there are several calibrations, in {' and '.join(holding)}", "Keep one")
    return [(name.removeprefix("".join(holding)), words) for name, words in values]


def _of_eye(names: str, side: str) -> str:
    return f"({names})({side})|(cam|camera)?({side})(cam|camera)?({names})"


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


class _Entries:
    """The values of the files under OpenCV's own names, with the names as written for errors."""

    def __init__(self, values: Values, unit: str | None = None, usual_unit: str | None = None) -> None:
        self._values, self._unit, self._usual_unit = values, unit, usual_unit
        self.inferred_unit: str | None = None
        plain = [_plain(name) for name, _ in values]
        from_zero = any(re.fullmatch(_of_eye(_OF_EACH_EYE["K"], "0"), name) for name in plain)
        eyes = {"1": f"l|left|{0 if from_zero else 1}", "2": f"r|right|{1 if from_zero else 2}"}
        patterns = _OF_THE_PAIR | {
            key + eye: _of_eye(names, side)
            for key, names in _OF_EACH_EYE.items()
            for eye, side in eyes.items()
        }
        self._found: dict[str, tuple[str, list[str]]] = {}
        for key, pattern in patterns.items():
            known = re.compile(f"(stereo|calibration|[ie][nx]trinsics)?({pattern})")
            for name, entry in zip(plain, values, strict=True):
                if known.fullmatch(name) and self._found.setdefault(key, entry)[1] != entry[1]:
                    raise self.error(key, f"{entry[0]!r} gives another value for it", "Keep one of them")

    def __contains__(self, key: str) -> bool:
        return key in self._found

    def error(self, key: str, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, place=self._found[key][0])

    def text(self, key: str) -> str:
        return " ".join(self._found[key][1]).lower() if key in self else ""

    def numbers(self, key: str, *counts: int) -> Floats:
        if key not in self:
            held = ", ".join(name for name, _ in self._values[:20] if name) or "no named value"
            raise InputError(
                f"the calibration lacks {key}; it holds {held}",
                "Give K1, D1, K2, D2, R and T. If they are in two files, give --calibration twice",
            )
        return numbers_in(*self._found[key], counts)

    def matrix(self, key: str, columns: int) -> Floats:
        matrix = self.numbers(key, 3 * columns).reshape(3, columns)
        if not np.allclose(matrix[2, :3], (0, 0, 1)) or min(matrix[0, 0], matrix[1, 1]) <= 0:
            cause = "a camera matrix has positive focal lengths and a last row of 0, 0, 1"
            remedy = "If it comes from MATLAB, transpose K1, K2 and R too, or every depth is wrong"
            raise self.error(key, cause, f"{remedy}. Or save toStruct(stereoParams), which is read as it is")
        return matrix

    def lens(self, eye: str) -> Lens:
        return Lens(self.matrix(f"K{eye}", 3), self.numbers(f"D{eye}", 4, 5, 8, 12, 14))

    def rotation(self, key: str) -> Floats:
        numbers = self.numbers(key, 9, 3)
        return self._proper(key, numbers.reshape(3, 3) if len(numbers) == 9 else cv2.Rodrigues(numbers)[0])

    def _proper(self, key: str, matrix: ArrayLike) -> Floats:
        rotation = np.asarray(matrix, float)
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=2e-3) or np.linalg.det(rotation) < 0:
            raise self.error(key, "this is not a rotation", "Save it with more digits, or calibrate again")
        return rotation

    def pose(self) -> Floats:
        """From R and T, or from a T that holds both."""
        numbers = self.numbers("T", 12, 16, 3)
        if len(numbers) == 3:
            rotation, shift = self.rotation("R"), numbers
        elif numbers[12:15].any():
            raise self.error("T", "the last row of the matrix is not 0 0 0 1", "Write it row by row")
        else:
            rotation, shift = self._proper("T", numbers.reshape(-1, 4)[:3, :3]), numbers[3:12:4]
        return np.column_stack([rotation, shift * self.millimetres("T", shift)])

    def millimetres(self, key: str, shift: Floats) -> float:
        """The scale of the shift between the cameras, which must also point the right way."""
        if not shift.any():
            raise self.error(
                key, "the cameras have no baseline", "Calibrate them as a pair, the left one first"
            )
        if -shift[0] <= np.abs(shift[1:]).max():
            raise self.error(
                key,
                "the second camera is not to the right of the first: they are swapped, or not side by side",
                "Calibrate with the left camera first, so that T's first number is negative",
            )
        stated, baseline = self._unit or self._stated_unit(), float(np.linalg.norm(shift))
        unit = stated or self._usual_unit or "mm"
        scale = factor(unit, "mm")
        least, most = _POSSIBLE_BASELINE_MM if stated else _EVIDENT_BASELINE_MM
        if not least <= baseline * scale <= most:
            cause = f"a baseline of {baseline:.3g} {unit} is impossible for a stereo camera"
            if not stated:
                cause = f"the unit of the baseline, {baseline:.3g}, is unclear: it is unlikely to be {unit}"
            raise self.error(
                key, cause, "Give --unit mm, cm or m: the unit of the calibration board's squares"
            )
        self.inferred_unit = None if stated or self._usual_unit else unit
        return scale

    def _stated_unit(self) -> str | None:
        """In T's name, or in an entry such as `units`, `T_unit` or MATLAB's `WorldUnits`."""
        units = [" ".join(words) for name, words in self._values if _UNIT_ENTRY.fullmatch(_plain(name))]
        if "T" in self and (named := re.search(f"{_OF_THE_PAIR['T']}$", _plain(self._found["T"][0]))):
            units.append(named["unit"])
        try:
            scales = {factor(unit, "mm"): unit for unit in units if unit}
        except InputError as error:
            raise InputError(error.cause, "Give --unit mm, cm or m") from None
        if len(scales) > 1:
            raise InputError(
                f"it states the units {' and '.join(scales.values())}", "Give --unit mm, cm or m"
            )
        return next(iter(scales.values()), None)

    def size(self) -> tuple[int, int] | None:
        if "image_size" in self:
            width, height = self.numbers("image_size", 2)
        elif "width" in self and "height" in self:
            (width,), (height,) = self.numbers("width", 1), self.numbers("height", 1)
        else:
            return None
        return int(width), int(height)
