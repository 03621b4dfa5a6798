"""Stereo by a network: learned structured light, and direct regression to compare it with."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools
from trocar.formats.images import Image
from trocar.vision import matching
from trocar.vision.correlation import correlate_stripes
from trocar.vision.inference import WEIGHTS, load_network
from trocar.vision.matching.workers import thread_count
from trocar.vision.pairs import TRUSTED, Match, grey
from trocar.vision.stripes import LARGEST_DISPARITY_PX, SIZE_STEP_PX, Map

STRIPE_WEIGHTS = WEIGHTS / "structured-light.onnx"
DIRECT_WEIGHTS = WEIGHTS / "direct-regression.onnx"

_MOST_PIXELS = 420_000
"""Larger pairs are shrunk, which bounds the networks' memory."""
_COARSE_SHRINK, _LEAST_COARSE_WIDTH_PX = 4, 128
_HINT_CONFIDENCE = 0.75
_CORRELATION_GRADES = (0.8, 0.95, 1.0)
_SHARPNESS_GRADES = (0.5, 0.75, 1.0)
_AGREEMENT_GRADES_PX = (-3.0, -0.5, 0.0)
"""The values that earn a confidence of 0, `TRUSTED` and 1. At 0 a pixel is filled in from its neighbours."""


def match_stripes_and_images(left: Image, right: Image, search: range, model: Path = STRIPE_WEIGHTS) -> Match:
    """Stripes on a small copy of the pair tell the matcher roughly where the surface lies."""
    framing = Framing(left.shape[0], left.shape[1], search, coarse=True)
    rough = _stripe_match(left, right, framing, model)
    hint = matching.Hint(rough.disparity, rough.confidence >= _HINT_CONFIDENCE, 1 / framing.scale)
    return matching.match(left, right, search, hint)


def match_stripes(left: Image, right: Image, search: range, model: Path = STRIPE_WEIGHTS) -> Match:
    """Predict the stripes that a projector would cast in each view, and correlate them."""
    return _stripe_match(left, right, Framing(left.shape[0], left.shape[1], search), model)


def _stripe_match(left: Image, right: Image, framing: "Framing", model: Path) -> Match:
    pair = framing.enter(grey(left), grey(right))
    own, other = predict(pair, model, "stripes")
    shifts = math.ceil((len(framing.search) - 1) * framing.scale) + 1
    disparity, correlation = correlate_stripes(own, other, shifts)
    # Where the network is unsure, its finest stripes fade to grey.
    sharpness = cv2.blur(np.abs(2 * own[-1] - 1), (16, 11))
    confidence = np.minimum(_graded(correlation, _CORRELATION_GRADES), _graded(sharpness, _SHARPNESS_GRADES))
    confidence[blank(pair[0])] = 0
    return framing.leave(Match(_filled(disparity, confidence > 0), confidence))


def match_directly(left: Image, right: Image, search: range, model: Path = DIRECT_WEIGHTS) -> Match:
    """Regress each view's disparity, and trust the left one where the right one agrees."""
    framing = Framing(left.shape[0], left.shape[1], search)
    pair = framing.enter(grey(left), grey(right))
    own, other = predict(pair, model, "disparity_px")
    partners = (np.arange(own.shape[1]) - own).round().astype(np.intp)
    gaps_px = np.abs(own - np.take_along_axis(other, partners.clip(0), axis=1))
    confidence = _graded(-gaps_px, _AGREEMENT_GRADES_PX)
    confidence[blank(pair[0])] = 0
    return framing.leave(Match(_filled(own, confidence > 0), confidence * (partners >= 0)))


class Framing(NamedTuple):
    """How a pair is shifted and shrunk, so that its disparities fall within the networks' range."""

    height: int
    width: int
    search: range
    coarse: bool = False
    """About a quarter of each side, in a size that the network takes without margins."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height that the network sees."""
        shifted = self.width + abs(self.search.start)
        to_range = LARGEST_DISPARITY_PX / max(len(self.search) - 1, 1)
        scale = min(1, to_range, math.sqrt(_MOST_PIXELS / (shifted * self.height)))
        width, height = max(int(shifted * scale), 1), max(int(self.height * scale), 1)
        if not self.coarse:
            return width, height
        rows, columns = SIZE_STEP_PX
        narrow = min(width, max(shifted // _COARSE_SHRINK // columns * columns, _LEAST_COARSE_WIDTH_PX))
        return narrow, max(height * narrow // width // rows, 1) * rows

    @property
    def scale(self) -> float:
        return self.size[0] / (self.width + abs(self.search.start))

    def enter(self, left: Image, right: Image, interpolation: int = cv2.INTER_AREA) -> Image:
        """Both views in one array. Margins move the lowest disparity to zero and cut nothing off."""
        before, after = max(-self.search.start, 0), max(self.search.start, 0)
        shifted = (
            cv2.copyMakeBorder(left, 0, 0, before, after, cv2.BORDER_REPLICATE),
            cv2.copyMakeBorder(right, 0, 0, after, before, cv2.BORDER_REPLICATE),
        )
        return np.array([cv2.resize(eye, self.size, interpolation=interpolation) for eye in shifted])

    def leave(self, found: Match) -> Match:
        """Back to the left image's own pixels."""
        before, size = max(-self.search.start, 0), (self.width + abs(self.search.start), self.height)
        disparity, confidence = (
            cv2.resize(part, size, interpolation=cv2.INTER_NEAREST_EXACT)[:, before : before + self.width]
            for part in found
        )
        disparity = (disparity / self.scale + self.search.start).clip(self.search[0], self.search[-1])
        return Match(disparity, np.ascontiguousarray(confidence))


def predict(pair: Image, model: Path, output: str) -> Map:
    """A network's answer for both views of a grey 8-bit pair (2, height, width)."""
    network = load_network(model, thread_count())
    network.require(["pairs"], [output], "Use it with the method it was trained for")
    _, height, width = pair.shape
    margins = ((0, 0), (0, -height % SIZE_STEP_PX[0]), (0, -width % SIZE_STEP_PX[1]))
    pairs = np.pad(pair, margins, mode="edge")[None] / np.float32(255)
    return network(pairs=pairs)[output][0, ..., :height, :width]


def _graded(values: Image, grades: tuple[float, float, float]) -> Map:
    return np.interp(values, grades, (0, TRUSTED, 1)).astype(np.float32)


def blank(image: Image) -> Bools:
    """Clipped or masked regions. A network answers there too, from nothing."""
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((15, 15), np.uint8)) == 0)


def _filled(disparity: Map, kept: Bools) -> Map:
    """Each gap takes the farther of its two ends in the row, as what one eye cannot see is usually behind."""
    columns = np.arange(disparity.shape[1])
    known = np.where(kept, disparity, np.float32("nan"))
    before = np.maximum.accumulate(np.where(kept, columns, 0), axis=1)
    after = np.minimum.accumulate(np.where(kept, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    farther = np.fmin(np.take_along_axis(known, before, axis=1), np.take_along_axis(known, after, axis=1))
    return np.where(np.isnan(farther), disparity, farther)
