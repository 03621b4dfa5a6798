"""From each cell's winning disparity to a dense, sub-pixel map of the whole image with its confidence."""

import cv2
import numpy as np

from trocar.core.arrays import kernel
from trocar.formats.images import Image
from trocar.vision.matching.consistency import Checked, fill, unlike
from trocar.vision.matching.features import MARGIN, Eye
from trocar.vision.matching.lanes import FLOAT_LANES, load_floats, plus_floats_where_near, store
from trocar.vision.pairs import Match

SURFACE_STEP_PX = 1.5
"""Cells further apart than this in disparity are not averaged."""
EDGE_STEP_PX = 4
"""Cells further apart than this are not interpolated, which would move a pixel by over 1 px."""
REACH = 4
"""How many cells to each side are pooled."""
PRIOR = 0.1
"""The weight of a cell's whole disparity, against that of its sub-pixel fit."""
NOISE = 100
"""Squared differences below about this, in the units of the shade, say little."""
EVEN_ODDS = 120
"""The evidence at which confidence is one half."""
NEARER_PENALTY = 3
"""Grey levels that count against the nearer surface at an edge, since matching lets it spread."""
_NOWHERE_PX = 1e6
_HALO = REACH + 2


def refine(left: Eye, right: Eye, checked: Checked, rows: range, result: Match) -> None:
    """Fill in these rows of a map of cells. Any split into bands gives the same map."""
    top = max(rows.start - _HALO, 0)
    band = slice(top, rows.stop + _HALO)
    lead, cells = checked.lead[band], left.cells.reshape(len(left.cells), -1)
    filled = np.empty(lead.shape, np.int16)
    fill(checked, cells, top, filled)
    whole = cv2.medianBlur(filled, 3)

    # Nothing is pooled from the margins, which lie nowhere. The last vector ends in two more rows of them.
    shape = (3, len(whole) + 2 * REACH + 2, whole.shape[1] + 2 * REACH)
    terms, pooled = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    guide = np.full(shape[1:], _NOWHERE_PX, np.float32)
    guide[REACH : REACH + len(whole), REACH:-REACH] = whole
    _fit(left.shade[2 * top :], right.shade[2 * top :], right.gain / left.gain, whole, lead, terms)
    _pool(guide, terms, len(whole), 1, pooled)
    _pool(guide, pooled, len(whole), shape[2], terms)
    own = slice(rows.start, rows.stop)
    _resolve(terms, whole, lead, rows.start - top, result.disparity[own], result.confidence[own])


def enlarged(found: Match, cells: Image, image: Image) -> Match:
    """Interpolate within a surface. At its edge, a pixel joins the nearby cell most like it in colour."""
    height, width = image.shape[:2]
    disparity = cv2.resize(found.disparity, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)
    confidence = cv2.merge([found.confidence] * 2).reshape(len(cells), -1).repeat(2, axis=0)
    result = Match(*(np.ascontiguousarray(each[:height, :width]) for each in (disparity, confidence)))
    steps = cv2.morphologyEx(found.disparity, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8), anchor=(0, 0))
    edges = np.flatnonzero(steps[:-1, :-1] > EDGE_STEP_PX)
    _sharpen(edges, *found, cells.reshape(len(cells), -1), image.reshape(height, -1), *result)
    return result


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


@kernel(_nrt=False)
def _pool(guide: Image, terms: Image, rows: int, stride: int, sums: Image) -> None:
    """Sum each term along one axis, over the cells that lie on the same surface."""
    _, height, width = terms.shape
    plane = height * width
    for at in range(REACH * width, (REACH + rows) * width, FLOAT_LANES):
        own = load_floats(guide, at)
        a, b, c = load_floats(terms, at), load_floats(terms, at + plane), load_floats(terms, at + 2 * plane)
        for step in range(-REACH, REACH + 1):
            if step:
                near = at + step * stride
                other = load_floats(guide, near)
                a = plus_floats_where_near(a, load_floats(terms, near), own, other, SURFACE_STEP_PX)
                b = plus_floats_where_near(b, load_floats(terms, near + plane), own, other, SURFACE_STEP_PX)
                c = plus_floats_where_near(
                    c, load_floats(terms, near + 2 * plane), own, other, SURFACE_STEP_PX
                )
        store(sums, at, a)
        store(sums, at + plane, b)
        store(sums, at + 2 * plane, c)


@kernel(_nrt=False, error_model="numpy")
def _resolve(sums: Image, whole: Image, lead: Image, first: int, fine: Image, confidence: Image) -> None:
    """The evidence for a cell is its lead over rivals times how sharply the images around it agree."""
    most = np.float32(SURFACE_STEP_PX)
    for y in range(fine.shape[0]):
        row = first + y
        for x in range(fine.shape[1]):
            placed, curvature = sums[0, row + REACH, x + REACH], sums[1, row + REACH, x + REACH]
            shift, flat = np.float32(whole[row, x]), np.float32(PRIOR) * sums[2, row + REACH, x + REACH]
            fine[y, x] = shift + min(max((placed - shift * curvature) / max(curvature, flat), -most), most)
            evidence = max(curvature - flat, np.float32(0)) * np.float32(lead[row, x])
            confidence[y, x] = evidence / (evidence + np.float32(EVEN_ODDS))


@kernel(_nrt=False, error_model="numpy")
def _sharpen(
    edges: Image,
    fine: Image,
    confidence: Image,
    cells: Image,
    image: Image,
    out: Image,
    out_confidence: Image,
) -> None:
    """`edges` numbers the corners at which four cells span an edge. Each has 2x2 pixels around it."""
    rows, columns = fine.shape
    channels = cells.shape[1] // columns
    for edge in range(len(edges)):
        top = edges[edge] // (columns - 1)
        first = edges[edge] - top * (columns - 1)
        # The image's outermost pixels lie around no corner, and go with the nearest.
        for y in range(2 * top + (top > 0), 2 * top + 3 if top < rows - 2 else len(out)):
            for x in range(2 * first + (first > 0), 2 * first + 3 if first < columns - 2 else out.shape[1]):
                own, best = 2 * ((y >> 1) - top) + (x >> 1) - first, 1 << 20
                for choice in range(4):
                    down, across = (own ^ choice) >> 1, (own ^ choice) & 1  # Its own cell comes first.
                    # A cell on the edge mixes both surfaces, so the colour is that of the next one outwards.
                    j = min(max(top + 3 * down - 1, 0), rows - 1)
                    i = min(max(first + 3 * across - 1, 0), columns - 1)
                    score = unlike(image, y, x, cells, j, i, channels)
                    j, i = top + down, first + across
                    rise = fine[j, i] - fine[y >> 1, x >> 1]
                    if abs(rise) > SURFACE_STEP_PX:
                        score += NEARER_PENALTY if rise > 0 else -NEARER_PENALTY
                    if score < best:
                        best, out[y, x], out_confidence[y, x] = score, fine[j, i], confidence[j, i]
