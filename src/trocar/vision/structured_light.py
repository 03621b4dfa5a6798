"""Real structured light: Gray-code patterns for a projector, and two cameras' captures of them to disparity.

The projector needs no calibration. It only labels surface points, and equal labels in two views are a match.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.errors import InputError
from trocar.formats.images import Image
from trocar.vision.stripes import Map, gray_code

_LARGEST_SIDE_PX = 8192
_DIMMEST_SHARE = 0.04
"""Of the projector's brightest light in the image. Anything dimmer is shadow."""
_SMOOTHING_PX = 5
_LARGEST_ROW_ERROR_PX = 1.5


@dataclass(frozen=True)
class Projector:
    width: int = 1920
    height: int = 1080

    def __post_init__(self) -> None:
        if not (min(self.width, self.height) >= 2 and max(self.width, self.height) <= _LARGEST_SIDE_PX):
            raise InputError(
                f"a projector cannot be {self.width}x{self.height}",
                f"Each side is 2 to {_LARGEST_SIDE_PX} pixels",
            )

    @property
    def bits(self) -> tuple[int, int]:
        """Of a column's number, and of a row's."""
        return (self.width - 1).bit_length(), (self.height - 1).bit_length()

    @property
    def pattern_count(self) -> int:
        return 2 * sum(self.bits) + 2

    def patterns(self) -> Iterator[NDArray[np.uint8]]:
        """Each column bit, coarsest first, then its inverse; the same for rows; then white and black."""
        columns = gray_code(np.arange(self.width)[None, :], self.bits[0])
        rows = gray_code(np.arange(self.height)[:, None], self.bits[1])
        for pattern in (*columns, *rows, np.array(True)):
            for shown in (pattern, ~pattern):
                yield np.broadcast_to(shown, (self.height, self.width)).astype(np.uint8) * np.uint8(255)


class Labels(NamedTuple):
    """The projector pixel that lights each camera pixel, to a fraction of a pixel. NaN in shadow."""

    column: Map
    row: Map


def decode_captures(captures: Iterable[Image], projector: Projector) -> Labels:
    """Decode one camera's grey captures of `projector.patterns()`, in that order."""
    images = (np.asarray(capture, np.float32) for capture in captures)
    numbers, sums = [], []
    for bits in projector.bits:
        number = np.zeros((), np.int16)
        for _ in range(bits):
            pattern, inverse = next(images), next(images)
            number = 2 * number + ((number & 1) ^ (pattern > inverse))
            sums.append(_thumbnail(pattern + inverse))
        numbers.append(number)
    white, black = next(images), next(images)
    _check_order(np.array(sums), _thumbnail(white), _thumbnail(black))
    lit = white - black > _DIMMEST_SHARE * np.percentile(white - black, 99)
    lit &= (numbers[0] < projector.width) & (numbers[1] < projector.height)
    return Labels(*(_smoothed(number.astype(np.float32), lit) for number in numbers))


def _thumbnail(image: Image) -> Image:
    return cv2.resize(image, (64, 64), interpolation=cv2.INTER_AREA)


def _check_order(sums: Image, white: Image, black: Image) -> None:
    """A pattern and its inverse light every point once, which no other two captures do."""
    light = white - black
    remedy = "Capture each pattern in its order, at a fixed exposure, with nothing moving"
    if not light.mean() > 0.05 * white.mean():
        raise InputError("the last two captures are not the white pattern and then the black one", remedy)
    lit = light > 0.5 * light.mean()
    shares = (sums - 2 * black)[:, lit] / light[lit]
    # Blur and a camera's gamma change a pair's overall level, but evenly.
    uneven = np.abs(shares / np.median(shares, axis=1, keepdims=True).clip(0.1) - 1).mean(axis=1) > 0.25
    if uneven.any():
        first = 2 * int(uneven.argmax())
        raise InputError(
            f"captures {first} and {first + 1}, counted from 0, are not a pattern and its inverse", remedy
        )


def _smoothed(number: Map, lit: Image) -> Map:
    """Whole projector pixels become fractions by averaging. At a step or a shadow's edge nothing is kept."""
    window = (_SMOOTHING_PX, _SMOOTHING_PX)
    median = cv2.medianBlur(number, _SMOOTHING_PX)
    kernel = np.ones(window, np.uint8)
    spread = cv2.morphologyEx(median, cv2.MORPH_GRADIENT, kernel)
    usual_spread = max(float(np.median(spread[lit])), 2.0) if lit.any() else 0.0
    plain = lit & (spread <= 4 * usual_spread) & (np.abs(number - median) <= usual_spread)
    mean = cv2.blur(np.where(plain, number, median), window)
    return np.where(plain & (cv2.blur(plain.astype(np.float32), window) > 0.7), mean, np.float32("nan"))


class Measured(NamedTuple):
    disparity_px: Map
    """(2, height, width), left view first. NaN unless both cameras and the projector see the point."""
    row_error_px: float
    """The median vertical gap between matches. The row patterns give it, so it checks the calibration."""


def match_labels(left: Labels, right: Labels) -> Measured:
    """Pair the pixels of rectified views that one projector column lights."""
    across = np.arange(left.column.shape[1], dtype=np.float32)
    disparities, row_errors = [], []
    for own, other, sign in ((left, right, 1), (right, left, -1)):
        partners = np.array([_partners(*rows) for rows in zip(own.column, other.column, strict=True)])
        nearest = np.nan_to_num(partners).round().astype(np.intp)
        row_gaps = np.abs(own.row - np.take_along_axis(other.row, nearest, axis=1)) + 0 * partners
        if np.isfinite(row_gaps).mean() < 0.01:
            raise InputError(
                "the two cameras share almost no lit surface",
                "Aim both at the projector's image, with its columns upright, and darken the room",
            )
        errors_px = row_gaps / max(abs(np.nanmean(np.diff(own.row, axis=0).clip(-20, 20))), 1e-3)
        disparities.append(
            np.where(errors_px < 2 * _LARGEST_ROW_ERROR_PX, sign * (across - partners), np.nan)
        )
        row_errors.append(np.nanmedian(errors_px))
    row_error_px = float(np.mean(row_errors))
    if row_error_px > _LARGEST_ROW_ERROR_PX:
        raise InputError(
            f"the views are not rectified: matching points are {row_error_px:.1f} rows apart",
            "Give this rig's calibration, and the left camera first",
        )
    return Measured(np.array(disparities, np.float32), row_error_px)


def _partners(own: Map, other: Map) -> Map:
    """Where in the other row each label falls, if between two neighbouring pixels."""
    order = np.argsort(other)[: np.isfinite(other).sum()]
    if len(order) < 2:
        return np.full_like(own, np.nan)
    above = np.searchsorted(other[order], own).clip(1, len(order) - 1)
    partners = np.interp(own, other[order], order, left=np.nan, right=np.nan)
    return np.where(np.abs(order[above] - order[above - 1]) <= 2, partners, np.nan).astype(np.float32)
