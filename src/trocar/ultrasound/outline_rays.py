"""A picture as the outlining networks see it: along rays from a centre, each crossing the edge once."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from trocar.core.arrays import Floats

Pixels = NDArray[np.float32]

LONG_SIDE_PX = 448
"""Of the pictures that the networks learned from."""
RAYS, STEPS, CHANNELS = 32, 32, 7
_RAYS_POOLED, _STEPS_POOLED = 4, 2
_MARK_CONTRAST, _MARK_OVER_SPECKLE = 0.3, 5


def _directions(count: int) -> Floats:
    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    return np.column_stack([np.cos(angles), np.sin(angles)])


class Rays(NamedTuple):
    """Steps grow in proportion to the radius, so a larger lesion only shifts what the network sees."""

    nearest: float
    farthest: float

    def radius(self, step: ArrayLike) -> Floats:
        """Step 0 begins at `nearest`, and the last ends at `farthest`."""
        return np.asarray(self.nearest * (self.farthest / self.nearest) ** np.divide(step, STEPS))

    def places(self, centre: Floats, axes: Floats) -> Pixels:
        """Where to sample, as (column, row). The columns of `axes` are unit radii, across and down."""
        radii = self.radius((np.arange(STEPS * _STEPS_POOLED) + 0.5) / _STEPS_POOLED)
        outwards = _directions(RAYS * _RAYS_POOLED) @ axes.T
        return np.asarray(centre + outwards[:, None] * radii[:, None], np.float32)

    def features(self, samples: Pixels) -> Pixels:
        level = pooled(samples)
        texture = np.sqrt(np.maximum(pooled(samples**2) - level**2, 0))
        spread = level.std() + 0.02
        across, down = _directions(RAYS).T[..., None]
        radii = self.radius(np.arange(STEPS) + 0.5)
        channels = (
            (level - level[:, : STEPS // 4].mean()) / spread,
            4 * level - 1,
            2 * texture / spread,
            np.linspace(-1, 1, STEPS),
            down,
            abs(across),
            np.clip(8 * (1 - radii * np.maximum(abs(across), abs(down))), -1, 1),
        )
        return np.stack(np.broadcast_arrays(*channels), dtype=np.float32)

    def edge(self, inside: Pixels, centre: Floats, axes: Floats, corners: int = 128) -> Floats:
        """The polygon on which the chance of being inside, at each step of each ray, falls through a half."""
        steps = [np.interp(-0.5, -ray, np.arange(STEPS) + 0.5) for ray in inside]
        turns = [(np.arange(count) + 0.5) / count for count in (corners, RAYS)]
        radii = self.radius(np.interp(turns[0], turns[1], steps, period=1))
        return np.asarray(centre + _directions(corners) * radii[:, None] @ axes.T)


FROM_BOX = Rays(0.42, 1.6)
"""In half sides of the box."""
FROM_CLICK = Rays(1 / 160, 0.45)
"""In long sides of the picture."""


def sampled(picture: Pixels, places: Pixels) -> Pixels:
    return np.asarray(cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_LINEAR), np.float32)


def pooled(samples: Pixels) -> Pixels:
    return np.asarray(cv2.resize(samples, (STEPS, RAYS), interpolation=cv2.INTER_AREA), np.float32)


def without_marks(grey: Pixels) -> Pixels:
    """Calipers and text are thin and bright. Left in, they would teach a network to look for them."""
    square = np.ones((3, 3), np.uint8)
    thin = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, square)
    least = np.maximum(_MARK_CONTRAST, _MARK_OVER_SPECKLE * cv2.blur(thin, (21, 21)))
    marks = cv2.dilate((thin > least).astype(np.uint8), square)
    filled = cv2.inpaint(np.rint(255 * grey).astype(np.uint8), marks, 2, cv2.INPAINT_TELEA)
    return np.asarray(filled / 255, np.float32)
