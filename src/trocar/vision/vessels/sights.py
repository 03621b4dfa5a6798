"""What is reported of a frame."""

import math
from typing import NamedTuple

import numpy as np

from trocar.vision.vessels.labels import Label, Mask, Planes
from trocar.vision.vessels.scanned_area import ScannedArea


class Vessel(NamedTuple):
    """One vessel in one frame: its kind, place and size, in the frame's own pixels."""

    track: int
    """The same from frame to frame."""
    kind: Label
    reason: str
    confidence: float
    """That it is a vessel: the network's mean probability inside it."""
    column_px: float
    row_px: float
    diameter_px: float
    """In ultrasound that of the circle with its area; in near-infrared its mean breadth."""
    width_px: float
    height_px: float
    jumped: bool = False
    """Whether the track may have passed to another vessel in this frame."""
    diameter_low95_px: float = math.nan
    diameter_high95_px: float = math.nan
    centre_radius95_px: float = math.nan
    """The bounds are NaN with a lab's own network, until its errors have been measured."""


class Sight(NamedTuple):
    """The vessels that a `Segmenter` finds in one frame, and their mask."""

    mask: Mask
    """Of the frame's size, holding `Label`s."""
    vessels: list[Vessel]
    probability: Planes
    """Of a vessel. It covers the frame, at the network's resolution."""
    disparity_px: Planes | None = None
    """For a stereo pair: the left view's, at its size. It is meaningless off the skin."""
    area: ScannedArea | None = None
    """Where vessels were sought, if that was worked out."""

    @property
    def refusal(self) -> str:
        """Why no vessel is given, if the picture is not of the kind that the network knows."""
        return self.area.refusal if self.area else ""

    def placed(self, area: ScannedArea, shape: tuple[int, ...]) -> "Sight":
        """From the sight of the area's window, that of the whole frame."""
        rows, columns = area.window
        mask = np.zeros(shape, np.uint8)
        mask[area.window] = self.mask * area.inside
        vessels = [
            one._replace(column_px=one.column_px + columns.start, row_px=one.row_px + rows.start)
            for one in self.vessels
        ]
        margins = np.array([[rows.start, shape[0] - rows.stop], [columns.start, shape[1] - columns.stop]])
        cells = np.rint(margins.T * np.divide(self.probability.shape, self.mask.shape)).astype(int).T
        return Sight(mask, vessels, np.pad(self.probability, cells), area=area)
