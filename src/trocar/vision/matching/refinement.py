"""From each cell's winning disparity to a dense, sub-pixel map of the whole image with its confidence."""

import cv2
import numpy as np

from trocar.core.arrays import kernel
from trocar.formats.images import Image
from trocar.vision.matching.consistency import Checked, fill, unlike
from trocar.vision.matching.features import MARGIN, Eye
from trocar.vision.pairs import Match

SURFACE_STEP_PX = 1.5
"""Cells further apart than this in disparity are not averaged."""
REACH = 4
"""How many cells to each side are pooled."""
PRIOR = 0.1
"""The weight of a cell's whole disparity, against that of its sub-pixel fit."""
NOISE = 100
"""Squared differences below about this, in the units of the shade, say little."""
EVEN_ODDS = 120
"""The evidence at which confidence is one half."""
_NOWHERE_PX = 1e6
_HALO = REACH + 2


def refine(image: Image, left: Eye, right: Eye, checked: Checked, rows: range, result: Match) -> None:
    """Fill in the part of `result` under these rows of cells. Any split into bands gives the same map."""
    top = max(rows.start - _HALO, 0)
    band = slice(top, rows.stop + _HALO)
    lead, cells = checked.lead[band], left.cells.reshape(len(left.cells), -1)
    filled = np.empty(lead.shape, np.int16)
    fill(checked, cells, top, filled)
    whole = cv2.medianBlur(filled, 3)

    shape = (3, len(whole) + 2 * REACH, whole.shape[1] + 2 * REACH)
    terms, pooled = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    guide = np.full(shape[1:], _NOWHERE_PX, np.float32)
    guide[REACH:-REACH, REACH:-REACH] = whole
    _fit(left.shade[2 * top :], right.shade[2 * top :], right.gain / left.gain, whole, lead, terms)
    _pool(guide.ravel(), terms.reshape(3, -1), 1, pooled.reshape(3, -1))
    _pool(guide.ravel(), pooled.reshape(3, -1), shape[2], terms.reshape(3, -1))
    fine, confidence = np.empty(whole.shape, np.float32), np.empty(whole.shape, np.float32)
    _resolve(terms, whole, lead, fine, confidence)

    pixels = slice(2 * rows.start, 2 * rows.stop)
    colours = image[pixels]
    _enlarge(
        fine,
        confidence,
        cells[band],
        rows.start - top,
        colours.reshape(len(colours), -1),
        result.disparity[pixels],
        result.confidence[pixels],
    )


@kernel(_nrt=False, error_model="numpy", fastmath=True)
def _fit(left: Image, right: Image, gain: float, whole: Image, lead: Image, terms: Image) -> None:
    """Fit a parabola to the squared differences of slope at three disparities.

    The terms can be summed over cells: curvature times the parabola's lowest place, curvature, and a count.
    Each cell is scaled by its own contrast, so that a bright edge does not outvote faint tissue.
    """
    rows, columns = whole.shape
    scale = np.float32(gain)
    for y in range(rows):
        for x in range(columns):
            shift = whole[y, x]
            at = 2 * x + MARGIN
            other = at - shift
            less = same = more = np.float32(0)
            if lead[y, x] and 2 <= other < left.shape[1] - 3:
                for k in range(2):
                    a, b = left[2 * y + MARGIN + k], right[2 * y + MARGIN + k]
                    i, j = np.uint64(at + k - 1), np.uint64(other + k - 2)
                    slope = np.float32(a[i + np.uint64(2)] - a[i])
                    b0, b1, b2 = b[j], b[j + np.uint64(1)], b[j + np.uint64(2)]
                    b3, b4 = b[j + np.uint64(3)], b[j + np.uint64(4)]
                    more += (scale * np.float32(b2 - b0) - slope) ** 2
                    same += (scale * np.float32(b3 - b1) - slope) ** 2
                    less += (scale * np.float32(b4 - b2) - slope) ** 2
            weight = np.float32(1) / (less + same + more + np.float32(NOISE))
            curvature = (less + more - same - same) * weight + np.float32(PRIOR)
            terms[0, y + REACH, x + REACH] = (
                curvature * np.float32(shift) + np.float32(0.5) * (less - more) * weight
            )
            terms[1, y + REACH, x + REACH] = curvature
            terms[2, y + REACH, x + REACH] = 1


@kernel(_nrt=False, fastmath=True)
def _pool(guide: Image, terms: Image, stride: int, sums: Image) -> None:
    """Sum each term along one axis, over the cells that lie on the same surface."""
    edge = REACH * stride
    for term in range(3):
        for start in range(edge, len(guide) - edge, 1024):
            own, out = guide[start:], sums[term, start : min(start + 1024, len(guide) - edge)]
            for x in range(len(out)):
                out[x] = 0
            for first in range(start - edge, start + edge + 1, stride):
                other, values = guide[first:], terms[term, first:]
                for x in range(len(out)):
                    out[x] += values[x] * np.float32(abs(other[x] - own[x]) <= np.float32(SURFACE_STEP_PX))


@kernel(_nrt=False, error_model="numpy")
def _resolve(sums: Image, whole: Image, lead: Image, fine: Image, confidence: Image) -> None:
    """The evidence for a cell is its lead over rivals times how sharply the images around it agree."""
    for y in range(len(whole)):
        placed, curvature, count = (
            sums[0, y + REACH, REACH:],
            sums[1, y + REACH, REACH:],
            sums[2, y + REACH, REACH:],
        )
        for x in range(whole.shape[1]):
            shift = np.float32(whole[y, x])
            offset = (placed[x] - shift * curvature[x]) / max(curvature[x], np.float32(PRIOR) * count[x])
            fine[y, x] = shift + min(max(offset, np.float32(-1.5)), np.float32(1.5))
            evidence = max(curvature[x] - np.float32(PRIOR) * count[x], np.float32(0)) * np.float32(
                lead[y, x]
            )
            confidence[y, x] = evidence / (evidence + np.float32(EVEN_ODDS))


@kernel(_nrt=False, fastmath=True)
def _enlarge(
    fine: Image, confidence: Image, cells: Image, first: int, image: Image, out: Image, out_confidence: Image
) -> None:
    """Interpolate within a surface. At its edge, a pixel joins the nearby cell most like it in colour."""
    rows, columns = fine.shape
    channels = cells.shape[1] // columns
    step, quarter = np.float32(SURFACE_STEP_PX), np.float32(0.25)
    for y in range(len(out)):
        row = first + (y >> 1)
        other_row = min(max(row + 2 * (y & 1) - 1, 0), rows - 1)
        here, there, line, sure, sure_line = (
            fine[row],
            fine[other_row],
            out[y],
            confidence[row],
            out_confidence[y],
        )
        line[0], line[-1], sure_line[0], sure_line[-1] = here[0], here[-1], sure[0], sure[-1]
        for x in range(columns - 1):
            sure_line[2 * x + 1], sure_line[2 * x + 2] = sure[x], sure[x + 1]
        for x in range(columns - 1):
            a, b = here[x], here[x + 1]
            line[2 * x + 1] = a + quarter * (b - a + there[x] - a)
            line[2 * x + 2] = b + quarter * (a - b + there[x + 1] - b)
        for cell in range(columns - 1):
            a, b = here[cell], here[cell + 1]
            if (abs(a - b) <= step) & (abs(a - there[cell]) <= step) & (abs(b - there[cell + 1]) <= step):
                continue
            for side in range(2):
                x, nearest = 2 * cell + 1 + side, 1 << 20
                for choice in range(3):
                    j, i = other_row if choice == 2 else row, cell + (1 - side if choice == 1 else side)
                    difference = unlike(image[y], x, cells[j], i, channels)
                    if difference < nearest:
                        nearest, line[x], sure_line[x] = difference, fine[j, i], confidence[j, i]
