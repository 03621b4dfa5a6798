"""The left-right check, and disparities for the cells that fail it."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import kernel
from trocar.formats.images import Image

AGREEMENT_PX = 2
LEAST_LEAD = 5
UNLIKE_CAP = 40
NEARNESS_PENALTY = 2
"""For each pixel of disparity that a donor has: what one eye cannot see is usually the farther surface."""
GENTLE_SLOPE, GENTLE_STEP_PX = 0.25, 3
"""Pixels of disparity for each cell, plus a few, up to which the two sides of a gap are one surface."""


class Checked(NamedTuple):
    whole: Image
    """Each cell's disparity in whole pixels."""
    lead: Image
    """How far that disparity led its rivals; 0 where the cell failed."""
    above: Image
    """The row of the nearest cell that passed, from this one upwards; negative if there is none."""
    below: Image

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Checked":
        return cls(*(np.empty(shape, kind) for kind in (np.int16, np.uint8, np.int16, np.int16)))


@kernel(_nrt=False)
def check(
    left: Image,
    right: Image,
    left_blind: Image,
    right_blind: Image,
    lowest: int,
    first: int,
    stop: int,
    out: Checked,
) -> None:
    """Check the columns from `first` to `stop`. `left` holds the cells' winners, `right` the blocks'."""
    rows, columns = left_blind.shape
    for y in range(rows):
        low, high, leads = left[y, 0, first:stop], left[y, 1, first:], left[y, 2, first:]
        other_low, other_high, other_blind = right[y >> 1, 0], right[y >> 1, 1], right_blind[y]
        whole, lead, blind = out.whole[y, first:], out.lead[y, first:], left_blind[y, first:]
        for x in range(len(low)):
            level = low[x] + 256 * high[x]
            shift = lowest + level
            block = first + x - ((shift + 1) >> 1)  # As in `volume.fill_costs`.
            passed = False
            if (
                0 <= block < columns - (shift & 1)
                and leads[x] >= LEAST_LEAD
                and not blind[x] | other_blind[block]
            ):
                passed = abs(other_low[block] + 256 * other_high[block] - level) <= AGREEMENT_PX
            whole[x], lead[x] = shift, leads[x] * passed
    # A literal step would compile the kernel twice.
    _nearest_passed(out.lead, first, stop, np.int64(1), out.above)
    _nearest_passed(out.lead, first, stop, np.int64(-1), out.below)


@kernel(_nrt=False)
def _nearest_passed(lead: Image, first: int, stop: int, step: np.int64, nearest: Image) -> None:
    for count in range(len(lead)):
        y = count if step > 0 else len(lead) - 1 - count
        passed, row, previous = (
            lead[y, first:stop],
            nearest[y, first:],
            nearest[y - step * (count > 0), first:],
        )
        for x in range(len(passed)):
            inherited = previous[x] if count else -1
            row[x] = y if passed[x] else inherited


@kernel(_nrt=False, error_model="numpy")
def fill(checked: Checked, cells: Image, top: int, out: Image) -> None:
    """Copy the rows from `top`, giving each failed cell the disparity of a donor.

    The donors are the nearest passed cells in four directions. The one that is close, far from the camera and
    alike in colour wins.
    """
    whole, lead = checked.whole, checked.lead
    columns = whole.shape[1]
    channels = cells.shape[1] // columns
    for y in range(top, top + len(out)):
        row, passed = out[y - top], lead[y]
        for x in range(columns):
            row[x] = whole[y, x]
        left = right = -1
        for x in range(columns):
            if passed[x]:
                left = x
                continue
            while right <= x or (right < columns and not passed[right]):
                right = max(right, x) + 1
            # Adding 0 widens the rows to the type of the columns.
            donors = (
                (y, left),
                (y, right if right < columns else -1),
                (checked.above[y, x] + 0, x),
                (checked.below[y, x] + 0, x),
            )
            best, chosen = 1 << 30, -1
            for direction in range(4):
                j, i = donors[direction]
                if min(j, i) >= 0:
                    score = min(unlike(cells, y, x, cells, j, i, channels), UNLIKE_CAP)
                    score += abs(j - y) + abs(i - x) + NEARNESS_PENALTY * whole[j, i]
                    if score < best:
                        best, chosen = score, direction
            if chosen >= 0:
                (j, i), (far_j, far_i) = donors[chosen], donors[chosen ^ 1]
                row[x] = whole[j, i]
                if min(far_j, far_i) >= 0:
                    rise, span = whole[far_j, far_i] - whole[j, i], abs(far_j - j) + abs(far_i - i)
                    if abs(rise) <= GENTLE_SLOPE * span + GENTLE_STEP_PX:
                        row[x] += np.rint(rise * (abs(j - y) + abs(i - x)) / span)


@kernel(_nrt=False, forceinline=True)
def unlike(image: Image, y: int, x: int, other: Image, other_y: int, other_x: int, channels: int) -> int:
    """The largest difference in any channel between two pixels."""
    largest = 0
    for channel in range(3):
        offset = min(channel, channels - 1)
        a = image[np.uint64(y), np.uint64(x * channels + offset)]
        b = other[np.uint64(other_y), np.uint64(other_x * channels + offset)]
        largest = max(largest, abs(np.int64(a) - b))
    return largest
