"""A key frame that averages the frames registered to it.

One frame's noise passes for texture. On plain skin it holds a registration at its guess, and a head that
follows the guess then runs on along the arm.
"""

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from trocar.core.arrays import Floats
from trocar.vision.vessels.labels import Planes

_MOST_FRAMES, _HANDED_ON = 16, 3
"""The average then stays as it is, so that it cannot creep. A new key takes over this much of the last."""
_QUADRATIC = np.add.outer(range(3), range(3)).ravel() <= 2


class KeyFrame:
    """Pictures are square, and NaN where they show nothing."""

    def __init__(self, side: int) -> None:
        self._side, self.frames = side, 0
        self._grid = np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2))
        self._terms = self._terms_at(self._grid).astype(np.float32)
        self.picture: Planes = np.empty(0, np.float32)

    def begin(self, picture: Planes) -> None:
        self.picture, self.frames = picture, 1

    def add(self, picture: Planes, own_px: Floats, its_px: Floats) -> bool:
        """The skin at `own_px` here is at `its_px` there. True each time that the frames have doubled."""
        if self.frames >= _MOST_FRAMES:
            return False
        self.frames += 1
        self._blend(picture, own_px, its_px, 1 / self.frames)
        return self.frames.bit_count() == 1

    def move_to(self, picture: Planes, own_px: Floats, its_px: Floats) -> None:
        earlier, self.picture = self.picture, picture
        self.frames = min(self.frames, _HANDED_ON) + 1
        self._blend(earlier, its_px, own_px, 1 - 1 / self.frames)

    def _blend(self, other: Planes, own_px: Floats, its_px: Floats, share: float) -> None:
        terms = self._terms_at(own_px)
        flow = np.linalg.lstsq(terms.T @ terms, terms.T @ (its_px - own_px))[0].astype(np.float32)
        places = self._grid + self._terms @ flow
        warped = cv2.remap(other, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_CONSTANT, (np.nan,))
        change = warped - self.picture
        self.picture = self.picture + np.float32(share) * cv2.patchNaNs(change, 0)

    def _terms_at(self, pixels: Floats | Planes) -> Floats:
        columns, rows = np.moveaxis(pixels / self._side - 0.5, -1, 0)
        return np.asarray(polyvander2d(columns, rows, (2, 2))[..., _QUADRATIC])
