"""A quick look before matching: is the pair rectified, are the eyes in order, which disparities occur?

Patches on a grid are sought anywhere along their row and the rows nearby, in a small copy of the images.
"""

import math
import statistics
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.errors import InputError
from trocar.formats.images import Image
from trocar.vision.matching.lanes import LANES, hamming, load, plus, spread, store
from trocar.vision.pairs import grey, shrunk

_WIDEST = 320
_GRID = (10, 12)
_REACH = 4
"""A patch is 5x5 census bytes, two pixels apart."""
_NEAR_ROWS, _FAR_ROWS = 3, 40
_FEWEST_MATCHES, _PLENTY_OF_MATCHES = 6, 15
_WORST_DISTANCE = 65
_RIVAL_RATIO = 0.72
_ROW_TOLERANCE_PX, _ROW_TOLERANCE_OF_WIDTH = 1.75, 0.0025
_LEAST_DRIFT_PX = 0.4


class Survey(NamedTuple):
    """Of the patches that were found beyond doubt."""

    disparities_px: Floats
    row_offsets_px: Floats
    resolution_px: int
    width_px: int

    @property
    def conclusive(self) -> bool:
        return len(self.disparities_px) >= _FEWEST_MATCHES

    @property
    def row_error_px(self) -> float:
        return _median(np.abs(self.row_offsets_px)) if self.conclusive else math.nan

    @property
    def row_tolerance_px(self) -> float:
        """Never finer than the small copy can measure."""
        return max(_ROW_TOLERANCE_PX, _ROW_TOLERANCE_OF_WIDTH * self.width_px, 0.55 * self.resolution_px)

    @property
    def unrectified(self) -> bool:
        astray = np.count_nonzero(np.abs(self.row_offsets_px) > self.row_tolerance_px)
        return bool(astray >= max(_FEWEST_MATCHES, 0.5 * len(self.row_offsets_px) + 1))

    @property
    def row_drift_px(self) -> float:
        """How much lower the right image lies than the left; 0 unless that is clear."""
        if not self.conclusive:
            return 0
        drift = _median(self.row_offsets_px)
        standard_error = 1.86 * _median(np.abs(self.row_offsets_px - drift)) / len(self.row_offsets_px) ** 0.5
        return drift if abs(drift) > max(_LEAST_DRIFT_PX, 3 * standard_error) else 0

    def clearly_better_than(self, other: "Survey") -> bool:
        """Whether many more patches were found on their own row."""
        own, others = (np.sum(np.abs(one.row_offsets_px) <= one.row_tolerance_px) for one in (self, other))
        return bool(own > 1.5 * others + _FEWEST_MATCHES / 2) and self.conclusive and not self.unrectified

    def count_below(self, lowest: float) -> int:
        return int(np.count_nonzero(self.disparities_px < lowest - self.resolution_px / 2))

    def swapped(self, lowest: float) -> bool:
        """Patches near `lowest` have no say: they may be distant, or text laid over both images."""
        beyond = self.disparities_px - lowest
        below, above = (int(np.count_nonzero(side > self.resolution_px)) for side in (-beyond, beyond))
        return below >= max(_FEWEST_MATCHES, 5 * above)

    def refuse_faults(self, min_disparity: int | None) -> None:
        if self.unrectified:
            raise InputError(
                f"the pair is not rectified: matching points are about {self.row_error_px:.1f} rows apart",
                "Rectify it with the cameras' calibration (--calibration)",
            )
        if min_disparity is None and self.swapped(0):
            raise InputError(
                f"the eyes seem swapped: disparities are about {_median(self.disparities_px):.0f} px",
                "Give the left image first. If it is first and the cameras converge, "
                f"set --min-disparity {self._lowest_found()}",
            )

    def refuse_short_range(self, max_disparity: int | None) -> None:
        if max_disparity is None:
            return
        beyond = self.disparities_px[self.disparities_px > max_disparity + self.resolution_px]
        if len(beyond) >= max(_FEWEST_MATCHES, len(self.disparities_px) / 10):
            raise InputError(
                f"part of the scene has disparities of about {_median(beyond):.0f} px, "
                f"beyond the largest allowed, {max_disparity}",
                "Raise --max-disparity, or leave it out",
            )

    def search(self, min_disparity: int | None, max_disparity: int | None) -> range:
        """The limits that are given, and for the others room for what was found and for what was missed."""
        found = np.sort(self.disparities_px)
        if min_disparity is None:
            reaches_lower = self.count_below(0) >= max(3, len(found) // 25)
            min_disparity = self._lowest_found() if reaches_lower else 0
        if max_disparity is None:
            max_disparity = max(min_disparity, 0) + min(self.width_px // 4, 255)
            if self.conclusive:
                max_disparity = max(max_disparity, int(found[-2]) + self.width_px // 16)
        # Beyond the image's width nothing can match.
        first, last = (
            min(max(int(end), -self.width_px), self.width_px) for end in (min_disparity, max_disparity)
        )
        return range(first, last + 1)

    def wider_than(self, search: range) -> range | None:
        """A range that also holds the patches outside `search`, if there are any to speak of."""
        highest = int(self.disparities_px.max(initial=search.start))
        higher, lower = highest > search[-1] + self.resolution_px / 2, self.count_below(search.start) >= 3
        if not higher and not lower:
            return None
        first = self._lowest_found() if lower else search.start
        return range(first, max(search.stop, highest + self.width_px // 16 if higher else first))

    def _lowest_found(self) -> int:
        # The very lowest may be a mismatch.
        return int(np.sort(self.disparities_px)[1]) - self.width_px // 32


def survey(left: Image, right: Image, lowest: float = 0) -> Survey:
    """Survey a pair from `checked_pair`, in which `lowest` is the least disparity expected."""
    left, right, width, scale = grey(left), grey(right), left.shape[1], 1
    while left.shape[1] > _WIDEST and left.shape[0] > 1:
        left, right, scale = shrunk(left, 2), shrunk(right, 2), 2 * scale
    if min(left.shape[:2]) < 8 * _REACH:
        return Survey(np.empty(0), np.empty(0), scale, width)
    codes = np.zeros((2, left.shape[0] + 2 * _FAR_ROWS, left.shape[1] + LANES), np.uint8)
    for eye, out in zip((left, right), codes, strict=True):
        _census(eye, out[_FAR_ROWS:])
    for rows in (_NEAR_ROWS, _FAR_ROWS):
        disparities, offsets = _seek(codes, left.shape[0], left.shape[1], rows)
        found = Survey(scale * disparities, scale * offsets, scale, width)
        # A repeating pattern can pass for a fault, or hide one, until the wider search shows its twins.
        if len(offsets) >= _PLENTY_OF_MATCHES and not found.unrectified and found.count_below(lowest) < 3:
            break
    return found


def _median(values: Floats) -> float:
    # On so few values NumPy's own takes ten times as long.
    return statistics.median(map(float, values.tolist()))


def _seek(codes: Image, height: int, width: int, rows: int) -> tuple[Floats, Floats]:
    """The disparity and row offset of each patch that has one clear match within so many rows."""
    patch = np.arange(_GRID[0] * _GRID[1])
    ys = _FAR_ROWS + _REACH + (2 * (patch // _GRID[1]) + 1) * (height - 2 * _REACH) // (2 * _GRID[0])
    xs = _REACH + (2 * (patch % _GRID[1]) + 1) * (width - 2 * _REACH) // (2 * _GRID[1])
    places = width - 2 * _REACH
    distances = np.empty((len(patch), 2 * rows + 1, places + -places % LANES), np.uint8)
    _compare(codes[0], codes[1], ys, xs, distances)
    distances[:, :, places:] = 255
    row, column = np.divmod(distances.reshape(len(patch), -1).argmin(axis=1), distances.shape[2])

    around = np.arange(-2, 3)
    near_rows = np.minimum(np.maximum(row[:, None] + around, 0), 2 * rows)[:, :, None]
    near_columns = np.minimum(np.maximum(column[:, None] + around, 0), places - 1)[:, None, :]
    peak = (patch[:, None, None], near_rows, near_columns)
    up, best, down = distances[peak][:, 1:4, 1:4].min(axis=2).T.astype(float)
    distances[peak] = 255
    clear = (best < _RIVAL_RATIO * distances.reshape(len(patch), -1).min(axis=1)) & (best < _WORST_DISTANCE)
    fraction = (up - down) / (2 * np.maximum(np.maximum(up, down) - best, 1))
    return (xs - column - _REACH)[clear].astype(float), (row - rows + fraction)[clear]


@kernel(_nrt=False)
def _census(image: Image, codes: Image) -> None:
    for y in range(2, len(image) - 2):
        above, level, below, out = image[y - 2], image[y], image[y + 2], codes[y]
        for x in range(len(level) - 4):
            centre = level[x + 2]
            out[x + 2] = (
                (above[x] > centre) | (above[x + 2] > centre) << 1 | (above[x + 4] > centre) << 2
                | (level[x] > centre) << 3 | (level[x + 4] > centre) << 4
                | (below[x] > centre) << 5 | (below[x + 2] > centre) << 6 | (below[x + 4] > centre) << 7
            )  # fmt: skip


@kernel(_nrt=False)
def _compare(left: Image, right: Image, ys: Ints, xs: Ints, distances: Image) -> None:
    patches, rows, places = distances.shape
    for patch in range(patches):
        for row in range(rows):
            for place in range(0, places, LANES):
                total = spread(0)
                for j in range(-_REACH, _REACH + 1, 2):
                    line = (ys[patch] + j + row - rows // 2) * right.shape[1] + place + _REACH
                    for i in range(-_REACH, _REACH + 1, 2):
                        own = spread(np.int64(left[np.uint64(ys[patch] + j), np.uint64(xs[patch] + i)]))
                        total = plus(total, hamming(own, load(right, line + i)))
                store(distances, (patch * rows + row) * places + place, total)
