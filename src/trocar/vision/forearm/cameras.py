"""The near-infrared cameras that look at a forearm."""

from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.frames import is_rigid
from trocar.core.validation import Schema
from trocar.formats.images import Image
from trocar.vision.glints import matte
from trocar.vision.vessels.stereo_rig import StereoRig

_Side = Annotated[int, Field(ge=16, le=8192)]
PictureShape = tuple[_Side, _Side]
_Row = tuple[float, float, float, float]
_FOREARM_FAR_MM, _BESIDE_PX = 200.0, 7


class Cameras(Schema):
    """A rectified near-infrared pair that moves with the probe, as `StereoRig` describes it."""

    shape: PictureShape
    focal_px: PositiveFloat
    baseline_mm: Annotated[float, Field(ge=1, le=200)]
    far_mm: Annotated[float, Field(ge=10, le=1000)]
    to_probe: tuple[_Row, _Row, _Row, _Row]
    """From the left camera's frame."""
    hidden_px: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt] = (0, 0, 0, 0)
    """The box that the probe and needle cover in either view: left, top, right and bottom."""

    @property
    def rig(self) -> StereoRig:
        return StereoRig(self.shape, self.focal_px, self.baseline_mm, self.far_mm)

    @property
    def scale(self) -> float:
        """Of the view, against one made for a forearm. Distances on the skin go by it."""
        return self.far_mm / _FOREARM_FAR_MM

    def clear_view(self, side: int, margin: int) -> Bools:
        """The pixels, of a view shrunk to `side`, that are `margin` or more from the edge and the probe."""
        box = np.divide(self.hidden_px, self.shape[::-1] * 2)
        left, top, right, bottom = np.rint(box * side).astype(int)
        clear = np.zeros((side, side), bool)
        clear[margin:-margin, margin:-margin] = True
        if right > left:
            clear[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin] = False
        return clear

    def bare_skin(self, view: Image) -> Image:
        """An 8-bit view in grey, without its glints and with the skin above the probe drawn on over it.
        Both stay put as the skin moves, and a network would take them for veins, or for a depth."""
        grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) if view.ndim == 3 else view.copy()
        left, top, right, bottom = self.hidden_px
        if (covered := grey[top:bottom, left:right]).size and top:
            covered[:] = np.median(grey[max(top - _BESIDE_PX, 0) : top, left:right], axis=0)
        return matte(grey)

    def points_of(self, columns: Ints, rows: Ints, depth_mm: Floats, side: int) -> Floats:
        """What lies at these pixels of a view shrunk to `side`, in the left camera's frame."""
        across = (columns - (side - 1) / 2) * (self.shape[1] / side / self.focal_px)
        down = (rows - (side - 1) / 2) * (self.shape[0] / side / self.focal_px)
        return np.stack([across * depth_mm, down * depth_mm, depth_mm], axis=-1)

    def pixels_of(self, points_mm: Floats) -> Floats:
        """The left view's (column, row) for points in its camera's frame."""
        return np.asarray(points_mm[..., :2] / points_mm[..., 2:] * self.focal_px + self.rig.centre_px)

    @model_validator(mode="after")
    def _looks_at_the_skin(self) -> Self:
        matrix = np.array(self.to_probe)
        if not is_rigid(matrix):
            raise ValueError("to_probe is scaled, sheared or mirrored")
        if matrix[2, 2] < 0.8 or not 0.4 < -matrix[2, 3] / self.far_mm < 1:
            raise ValueError(
                "to_probe must have the cameras look down from 0.4 to 1 times far_mm, in millimetres"
            )
        return self
