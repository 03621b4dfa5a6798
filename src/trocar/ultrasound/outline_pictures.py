"""A lesion's outline in one picture, from a box round it or a click inside it."""

import json
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.formats.images import Image
from trocar.ultrasound.outline_rays import (
    FROM_BOX,
    FROM_CLICK,
    LONG_SIDE_PX,
    STEPS,
    Pixels,
    Rays,
    sampled,
    without_marks,
)
from trocar.ultrasound.outline_sizes import Multiples, Sizes, bounded, shape_of
from trocar.vision.inference import WEIGHTS, load_network

Judge = Callable[[Pixels], Pixels]
"""From a batch of `Rays.features` to the chance that each step of each ray is inside."""

NETWORKS = {FROM_BOX: "outline-box.onnx", FROM_CLICK: "outline-click.onnx"}

_SMALLEST_BOX_PX = 4
_BOX_KEPT_PX = 48
_PULL_TO_BOX = 0.3
"""All the way would suit a box that touches the lesion, and none a loose one."""
_RECENTRINGS = 2
_FINER = 4


class Edge(NamedTuple):
    corners_px: Floats
    """As (column, row), with the first pixel's centre at (0, 0)."""
    doubt: float
    """The share of the outline that the network expects to have wrong."""


class PictureOutline(NamedTuple):
    mask: Bools
    edge: Edge
    multiples: Multiples
    withheld: str = ""
    """Why it has no sizes."""

    def sizes(self, spacing: ArrayLike = 1.0) -> Sizes:
        """In pixels, or in millimetres if `spacing` is a pixel's size across and down."""
        if self.withheld:
            return Sizes.withheld(self.withheld, 2)
        return bounded(shape_of(self.edge.corners_px * np.asarray(spacing)), self.edge.doubt, self.multiples)


def outline_picture(
    picture: Image, *, at: ArrayLike | None = None, box: ArrayLike | None = None
) -> PictureOutline:
    """`at` is a column and a row. `box` is the left, top, right and bottom pixels, which it includes."""
    corners, size = hint_corners(at, box, 2), np.array(picture.shape[1::-1])
    if ((corners.mean(axis=0) < -0.5) | (corners.mean(axis=0) > size - 0.5)).any():
        cause = f"that is outside the picture's {size[0]} columns and {size[1]} rows"
        raise InputError(cause, "Give pixels, with the column first")
    rays, shrink = FROM_CLICK if box is None else FROM_BOX, LONG_SIDE_PX / size.max()
    if box is not None:
        corners = np.clip(corners + np.array([[-0.5], [0.5]]), -0.5, size - 0.5)
        if (narrowest := np.ptp(corners, axis=0).min()) < _SMALLEST_BOX_PX:
            raise InputError(f"the box is under {_SMALLEST_BOX_PX} pixels wide", "Draw it round the lesion")
        shrink = max(shrink, _BOX_KEPT_PX / narrowest)
    shrunk = np.maximum(np.rint(size * min(shrink, 1)), 1).astype(int)
    grey = without_marks(
        np.float32(1) * cv2.resize(_grey(picture), shrunk.tolist(), None, 0, 0, cv2.INTER_AREA)
    )
    network = load_network(WEIGHTS / NETWORKS[rays])
    hint = (corners + 0.5) * shrunk / size - 0.5
    edge = find_edge(rays, lambda batch: network(rays=batch)["inside"], grey, hint)
    edge = edge._replace(corners_px=(edge.corners_px + 0.5) * size / shrunk - 0.5)
    is_cut = ((edge.corners_px < 0) | (edge.corners_px > size - 1)).any(axis=1).mean() > 0.1
    return PictureOutline(
        filled(edge.corners_px, picture.shape[:2]),
        edge,
        Multiples(*json.loads(network.metadata["multiples"])),
        "the lesion runs off the picture" if is_cut else "",
    )


def hint_corners(at: ArrayLike | None, box: ArrayLike | None, dimensions: int) -> Floats:
    """The least and the greatest corner. For a point they are the same."""
    if (at is None) == (box is None):
        raise InputError("an outline starts from a point or from a box", "Give one of --at and --box")
    numbers = np.asarray(box if at is None else [at, at], float)
    if numbers.size != 2 * dimensions or not np.isfinite(numbers).all():
        cause = f"a point is {dimensions} numbers here, and a box {2 * dimensions}"
        raise InputError(cause, "Give pixels for a picture, and millimetres for a volume")
    if box is not None and dimensions == 2 and (numbers.ravel()[2:] < numbers.ravel()[:2]).any():
        raise InputError(
            "the box ends before it starts", "Give LEFT,TOP,RIGHT,BOTTOM, not a width and height"
        )
    return np.sort(numbers.reshape(2, dimensions), axis=0)


def find_edge(rays: Rays, judge: Judge, grey: Pixels, corners: Floats) -> Edge:
    centre = corners.mean(axis=0)
    if rays == FROM_BOX:
        found, doubt = _edge(rays, judge, grey, centre, np.diag(corners[1] - corners[0]) / 2)
        touching = corners[0] + (found - found.min(axis=0)) / np.ptp(found, axis=0) * (
            corners[1] - corners[0]
        )
        return Edge(found + _PULL_TO_BOX * (touching - found), doubt)
    axes = np.eye(2) * max(grey.shape)
    edge = _edge(rays, judge, grey, centre, axes)
    for _ in range(_RECENTRINGS):
        # Part of the way only, so that the outline cannot wander off from the click.
        moved = (2 * shape_of(edge.corners_px).centre + centre) / 3
        edge = _edge(rays, judge, grey, moved, axes)
    return edge


def _edge(rays: Rays, judge: Judge, grey: Pixels, centre: Floats, axes: Floats) -> Edge:
    mirrored = axes * [-1, 1]
    views = [sampled(grey, rays.places(centre, view)) for view in (axes, mirrored)]
    if np.ptp(views[0]) < 1 / 255:
        raise InputError("the picture is blank there", "Check the place, with the column first")
    plain, turned = judge(np.stack([rays.features(view) for view in views]))
    inside = (plain + np.roll(turned[::-1], len(turned) // 2, axis=0)) / 2
    areas = rays.radius(np.arange(STEPS) + 0.5) ** 2
    found = ((inside > 0.5) * areas).sum() + areas[0] * len(inside)
    wrong = (np.minimum(inside, 1 - inside) * areas).sum()
    return Edge(rays.edge(inside, centre, axes), float(wrong / (wrong + found)))


def filled(corners_px: Floats, shape: tuple[int, ...]) -> Bools:
    """The pixels that the polygon covers for the most part."""
    start = np.clip(np.floor(corners_px.min(axis=0)), 0, np.array(shape[::-1]) - 1).astype(int)
    columns, rows = (
        np.minimum(np.ceil(corners_px.max(axis=0)) + 1, shape[::-1]).astype(int) - start
    ).tolist()
    fine = np.zeros((rows * _FINER, columns * _FINER), np.uint8)
    sixteenths = np.rint(16 * ((corners_px - start + 0.5) * _FINER - 0.5)).astype(np.int32)
    cv2.fillPoly(fine, [sixteenths], (255,), shift=4)
    mask = np.zeros(shape, bool)
    # OpenCV also fills the line itself, which adds an eighth of a pixel.
    covered = cv2.resize(fine, (columns, rows), interpolation=cv2.INTER_AREA) > 255 * 5 / 8
    mask[start[1] : start[1] + rows, start[0] : start[0] + columns] = covered
    return mask


def _grey(picture: Image) -> Pixels:
    levels = np.nan_to_num(picture.astype(np.float32)).clip(0)
    levels = levels[..., :3].mean(axis=2) if levels.ndim == 3 else levels
    return np.asarray(levels / (255 if picture.dtype == np.uint8 else levels.max() or 1), np.float32)
