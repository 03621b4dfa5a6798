"""The vessels of one ultrasound frame in the probe's frame, and as the rows of numbers that a port holds."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Value
from trocar.ultrasound.vascular.head import Head
from trocar.vision.vessels.evidence import VERDICTS, Verdict
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.segmenter import Sight

_COLUMNS = 10


class Lumen(NamedTuple):
    track: int
    kind: Label
    reason: str
    across_mm: float
    down_mm: float
    width_mm: float
    height_mm: float
    bounds_mm: Sequence[float]
    """With 95% confidence: the least and greatest diameter, and how far off the centre may be."""
    jumped: bool


def lumen_rows(sight: Sight, head: Head) -> Floats:
    """Row after row of `Lumen`'s fields, with the place in `VERDICTS` for its kind and reason."""
    rows, spacing_mm = [], head.spacing_mm
    for vessel in sight.vessels:
        centre_mm = head.places_mm(np.array([vessel.column_px, vessel.row_px]))
        bounds_px = vessel.diameter_low95_px, vessel.diameter_high95_px, vessel.centre_radius95_px
        bounds_mm = np.sqrt(spacing_mm.prod()) * np.array(bounds_px)
        sizes_mm = np.r_[centre_mm, spacing_mm * (vessel.width_px, vessel.height_px), bounds_mm].round(4)
        rows += [vessel.track, VERDICTS.index(Verdict(vessel.kind, vessel.reason)), *sizes_mm, vessel.jumped]
    return np.array(rows, float)


def lumens_in(rows: Value) -> list[Lumen]:
    return [
        Lumen._make((int(track), *VERDICTS[int(verdict)], *sizes_mm[:4], sizes_mm[4:], bool(jumped)))
        for track, verdict, *sizes_mm, jumped in np.reshape(rows, (-1, _COLUMNS)).tolist()
    ]


def outline_rows(sight: Sight) -> Floats:
    """For each corner of each outline: the outline's number, its `Label`, and the column and row."""
    outlines = [
        (kind, cv2.approxPolyDP(line, 0.7, True)[:, 0].tolist())
        for kind in sorted({vessel.kind for vessel in sight.vessels})
        for line in cv2.findContours((sight.mask == kind).view(np.uint8), cv2.RETR_EXTERNAL, 2)[0]
    ]
    rows = [(number, kind, *corner) for number, (kind, corners) in enumerate(outlines) for corner in corners]
    return np.array(rows, float).ravel()
