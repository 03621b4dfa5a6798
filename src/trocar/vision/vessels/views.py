"""A still has no past to draw on, so the network looks at it several ways and the answers are averaged."""

from typing import NamedTuple

import cv2
import numpy as np

from trocar.formats.images import Image
from trocar.vision.vessels.labels import Modality, Planes
from trocar.vision.vessels.networks import VesselNetwork
from trocar.vision.vessels.planes import shrink


class View(NamedTuple):
    span: float = 1.0
    """Of the picture's side. Above 1 it has a margin."""
    corner: tuple[float, float] = (0.5, 0.5)
    """Where it lies within its room to move, across and down."""
    flips: tuple[int, int] = (1, 1)


VIEWS: dict[Modality, list[View]] = {
    "us": [
        *(View(span, (0.5, 0), (flip, 1)) for span in (1, 1.25) for flip in (1, -1)),
        *(View(0.8, (across, down), (2 * across - 1, 1)) for across in (0, 1) for down in (0, 1)),
    ],
    "nir": [View(flips=(across, down)) for across in (1, -1) for down in (1, -1)],
}


def average_views(network: VesselNetwork, image: Image, views: list[View]) -> Planes:
    """The probability of a vessel, at the network's input size."""
    side = np.array(network.size)
    picture = shrink(image, (2 * network.size[0], 2 * network.size[1]))
    total, weight = np.zeros(side[::-1], np.float32), np.zeros(side[::-1], np.float32)
    for view in views:
        size = np.rint(view.span * side).astype(int)
        start = np.rint((side - size) * view.corner).astype(int)
        flip = slice(None, None, view.flips[1]), slice(None, None, view.flips[0])
        network.forget()
        seen = network(np.ascontiguousarray(_window(picture, 2 * start, 2 * size)[flip])).vessel
        found = cv2.resize(seen[flip], size.tolist())
        # A closer look knows least at its own edges.
        trust = np.outer(
            *(np.hanning(n + 2)[1:-1] ** 0.5 if view.span < 1 else np.ones(n) for n in size[::-1])
        )
        total += _window((found * trust).astype(np.float32), -start, side)
        weight += _window(trust.astype(np.float32), -start, side)
    return np.asarray(total / weight, np.float32)


def _window(image: Image, start: Image, size: Image) -> Image:
    """Black beyond the image's edge."""
    return cv2.warpAffine(image, np.column_stack([np.eye(2), -start]), size.tolist(), flags=cv2.INTER_NEAREST)
