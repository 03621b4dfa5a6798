"""Disparity from a rectified pair, by any method."""

import inspect
import pkgutil
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.formats.images import Image
from trocar.vision import matching
from trocar.vision.pairs import Match, checked_pair, shrunk
from trocar.vision.survey import survey

DEFAULT_METHOD = "semi-global"
METHODS = {
    "semi-global": "trocar.vision.matching:match",
    "structured-light": "trocar.vision.learned:match_stripes_and_images",
    "stripes-only": "trocar.vision.learned:match_stripes",
    "direct-regression": "trocar.vision.learned:match_directly",
}
"""Each is `function(left, right, search: range) -> Match`, for a pair from `checked_pair`, and is imported
when used. One that runs a network also takes `model`."""


def match(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int | None = None,
    *,
    min_disparity: int | None = None,
    method: str = DEFAULT_METHOD,
    model: PathLike | None = None,
    check: bool = True,
) -> Match:
    """The left image's dense disparity, and a confidence for each pixel.

    Images are grey, RGB or BGR, of any depth. Both limits are searched; one that is left out is found from
    the pair. A surface seen to lie beyond a limit gets that limit, with confidence 0. Swapped eyes and
    unrectified pairs raise InputError, unless `check` is false.
    """
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    function = pkgutil.resolve_name(METHODS[method])
    if model is not None and "model" not in inspect.signature(function).parameters:
        raise InputError(
            f"the method {method!r} uses no model", "Leave out --model, or choose a learned --method"
        )
    if max_disparity is not None and max_disparity <= (min_disparity or 0):
        raise InputError(
            f"the largest disparity, {max_disparity}, is not above the smallest, {min_disparity or 0}",
            "Raise --max-disparity or lower --min-disparity",
        )
    left, right = checked_pair(left, right)
    found = survey(left, right, min_disparity or 0)
    if check:
        found.refuse_faults(min_disparity)
    if drift_px := found.row_drift_px:
        right = _raised(right, drift_px)
    options = {} if model is None else {"model": Path(model)}
    search = found.search(min_disparity, max_disparity)
    result: Match = function(left, right, search, **options)
    if wider := found.wider_than(search):
        _disown_outside(result, search, _rough_disparity(left, right, wider, found.resolution_px))
    return result


def disparity(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int | None = None,
    *,
    min_disparity: int | None = None,
    method: str = DEFAULT_METHOD,
    model: PathLike | None = None,
    check: bool = True,
) -> Image:
    """The float32 disparity of `match`, without its confidence."""
    return match(
        left, right, max_disparity, min_disparity=min_disparity, method=method, model=model, check=check
    ).disparity


def _rough_disparity(left: Image, right: Image, search: range, shrink: int) -> Image:
    """From a small copy of the pair, so that a wide search costs little."""
    small_search = range(search.start // shrink, search.stop // shrink + 1)
    small = matching.match(shrunk(left, shrink), shrunk(right, shrink), small_search).disparity
    return cv2.resize(shrink * small, left.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _disown_outside(result: Match, search: range, rough_px: Image) -> None:
    """A surface outside the search finds false matches inside it, and both eyes may well agree on them."""
    allowed_px = np.clip(rough_px, search[0], search[-1])
    outside = np.abs(rough_px - allowed_px) > 1
    np.copyto(result.disparity, allowed_px, where=outside)
    result.confidence[outside] = 0


def _raised(image: Image, rows: float) -> Image:
    """Undo the fraction of a row by which an endoscope's two views drift apart after calibration."""
    whole, fraction = divmod(rows, 1)
    moved = image.take(np.arange(len(image) + 1) + int(whole), axis=0, mode="clip")
    return cv2.addWeighted(moved[:-1], 1 - fraction, moved[1:], fraction, 0)
