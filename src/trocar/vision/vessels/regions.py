"""From a map of probabilities to separate vessels, and from those to a mask."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.vision.vessels.labels import Label, Mask, Planes

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_CORE_DEPTH = 0.4
"""Two vessels touch where the neck between them is narrower than this share of the wider one."""
_SURE = 0.8
_LARGE = 0.005
"""As a share of the frame."""
_LEAST_CORE = 0.02
"""As a share of the blob."""


class Rules(NamedTuple):
    """What counts as a vessel."""

    threshold: float
    least_peak: float
    """The probability that it must reach somewhere."""
    least_area: float
    """As a share of the frame."""
    round: bool
    """Whether vessels are seen in cross-section, so that a blob with a neck is two."""
    large_peak: float = 1.0
    """A lower peak that will do for a large vessel, whose walls are often faint."""
    lifted: bool = False
    """Whether `threshold` is relative to the probability nearby, so that a doubtful vessel is drawn whole."""

    def is_sure(self, peak: float, area_share: float) -> bool:
        return peak >= self.least_peak or (peak > self.large_peak and area_share > _LARGE)


class Region(NamedTuple):
    """One vessel, in the map's pixels."""

    box: tuple[slice, slice]
    inside: NDArray[np.bool_]
    """Of the box."""
    centre: tuple[float, float]
    """Column and row."""
    width: float
    height: float
    """Those of the upright ellipse with the same spread."""
    area: float
    confidence: float
    """The network's mean probability inside it."""
    sure: bool = True
    """Whether it would count as a vessel on this frame alone."""

    @property
    def fullness(self) -> float:
        """1 for an upright ellipse, and less for any other shape."""
        return self.area / max(math.pi / 4 * self.width * self.height, self.area)

    def holds(self, place: complex) -> bool:
        row, column = round(place.imag) - self.box[0].start, round(place.real) - self.box[1].start
        rows, columns = self.inside.shape
        return 0 <= row < rows and 0 <= column < columns and bool(self.inside[row, column])

    def joined(self, other: "Region") -> "Region":
        """The two as pieces of one vessel."""
        pieces, areas = (self, other), (self.area, other.area)
        rows, columns = (
            slice(min(one.start, two.start), max(one.stop, two.stop))
            for one, two in zip(self.box, other.box, strict=True)
        )
        inside = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
        for piece in pieces:
            down, across = np.nonzero(piece.inside)
            inside[down + piece.box[0].start - rows.start, across + piece.box[1].start - columns.start] = True
        centres = np.array([piece.centre for piece in pieces])
        centre = np.average(centres, 0, areas)
        spreads = np.square([(piece.width, piece.height) for piece in pieces]) + 16 * (centres - centre) ** 2
        width, height = np.sqrt(np.average(spreads, 0, areas)).tolist()
        confidence = float(np.average([self.confidence, other.confidence], 0, areas))
        sizes, sure = (width, height, sum(areas)), self.sure or other.sure
        return Region((rows, columns), inside, tuple(centre.tolist()), *sizes, confidence, sure)


class Regions:
    def __init__(self, probability: Planes, rules: Rules) -> None:
        self._rules, self._confidence = rules, probability
        self._probability = probability = _lifted(probability) if rules.lifted else probability
        least_px = rules.least_area * probability.size
        blobs = _blobs(probability > rules.threshold, least_px)
        if rules.round:
            self._probability = probability = probability.copy()
            if sum(_cut_necks(probability[box], inside) for box, inside in blobs):
                blobs = _blobs(probability > rules.threshold, least_px)
        self._blobs = []
        for box, inside in blobs:
            peak = cv2.minMaxLoc(self._confidence[box], inside.view(np.uint8))[1]
            self._blobs.append(
                (box, inside, rules.is_sure(peak, np.count_nonzero(inside) / probability.size))
            )

    @cached_property
    def found(self) -> list[Region]:
        return [self._measure(box, inside, sure) for box, inside, sure in self._blobs if sure]

    @cached_property
    def candidates(self) -> list[Region]:
        """Also those that are too faint to count on one frame alone."""
        return [self._measure(*blob) for blob in self._blobs]

    def _measure(self, box: tuple[slice, slice], inside: NDArray[np.bool_], sure: bool) -> Region:
        probability, mask = self._probability[box], inside.view(np.uint8)
        cover: NDArray[Any] = mask
        if self._rules.round:  # Counting the pixels on the rim in part measures more finely than the grid.
            cover = np.minimum(probability / min(2 * self._rules.threshold, 1), 1) * cv2.dilate(
                mask, _NEIGHBOURS
            )
        # OpenCV takes two columns of float32, as a sliver at the picture's edge has, for a list of points.
        moments = cv2.moments(cover.astype(float))
        area = moments["m00"]
        centre = (box[1].start + moments["m10"] / area, box[0].start + moments["m01"] / area)
        # Rounding can leave a sliver's moment just under zero.
        width, height = (4 * math.sqrt(max(moments[name], 0) / area) for name in ("mu20", "mu02"))
        return Region(
            box, inside, centre, width, height, area, cv2.mean(self._confidence[box], mask)[0], sure
        )

    def paint(self, named: Sequence[tuple[Region, Label]], size: tuple[int, int]) -> Mask:
        """A mask of (columns, rows), with each region in its kind. Where rims meet, a vein's gives way."""
        painted = np.zeros(self._probability.shape, np.uint8)
        for region, kind in named:
            painted[region.box][region.inside] = kind
        near, probability = cv2.dilate(painted, _NEIGHBOURS), cv2.resize(self._probability, size)
        near = cv2.resize(near, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return np.asarray(near * (probability > self._rules.threshold).view(np.uint8), np.uint8)


def _lifted(probability: Planes) -> Planes:
    cubed = probability * probability * probability
    nearby = cv2.GaussianBlur(cubed * probability, (0, 0), 4) / (cv2.GaussianBlur(cubed, (0, 0), 4) + 1e-4)
    return np.asarray(np.minimum(probability / np.clip(nearby, 0.5, 1) ** 1.3, 1), np.float32)


def _blobs(chosen: NDArray[np.bool_], least_px: float) -> list[tuple[tuple[slice, slice], NDArray[np.bool_]]]:
    """Each connected part, in a box with a margin of one pixel."""
    outlines, family = cv2.findContours(chosen.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    blobs = []
    for number, outline in enumerate(outlines):
        left, top, width, height = cv2.boundingRect(outline)
        is_hole = family[0, number, 3] >= 0
        if is_hole or width * height < least_px:
            continue
        bottom, right = min(top + height + 1, chosen.shape[0]), min(left + width + 1, chosen.shape[1])
        box = slice(max(top - 1, 0), bottom), slice(max(left - 1, 0), right)
        inside = np.zeros(chosen[box].shape, np.uint8)
        cv2.drawContours(inside, outlines, number, 1, -1, 8, family, 1, (-box[1].start, -box[0].start))
        if cv2.countNonZero(inside) >= least_px:
            blobs.append((box, inside.view(bool)))
    return blobs


def _cut_necks(probability: Planes, inside: NDArray[np.bool_]) -> bool:
    """Clear a line between the blob's cores, and say whether it had several."""
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
    rim = _CORE_DEPTH * float(depth.max())
    deep = depth > rim
    # A flat vein has no depth, so whatever lies beyond the deep part's rim may be a core too.
    beyond = cv2.distanceTransform((~deep).view(np.uint8), cv2.DIST_L2, 3) > rim + 1
    cores = (deep | (beyond & inside)) & (probability > _SURE)
    count, parts = cv2.connectedComponents(cores.view(np.uint8))
    if count <= 2:
        return False
    large = np.bincount(parts[cores], minlength=count) >= _LEAST_CORE * np.count_nonzero(inside)
    if np.count_nonzero(large) < 2:
        return False
    _, nearest = cv2.distanceTransformWithLabels(
        (~large[parts.astype(np.intp)]).view(np.uint8), cv2.DIST_L2, 3
    )
    numbers = nearest.astype(np.float32)
    probability[inside & (cv2.dilate(numbers, _NEIGHBOURS) > numbers)] = 0
    return True
