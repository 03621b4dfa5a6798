"""A lymph node or a gland is as dark and round as a vessel, but its Doppler colour comes in twigs."""

import cv2
import numpy as np

from trocar.formats.images import Image
from trocar.vision.vessels.labels import Planes
from trocar.vision.vessels.regions import Region

PERFUSED = "strong colour comes in many separate twigs, as in a lymph node or a gland, and fills no lumen"

_BODY = 0.2
"""The probability at which one organ's outlines join."""
_STRONG = 130
"""The flow at which a colour map has begun to turn yellow or cyan."""
_MOST_PATCHES = 4
"""More than an artery and its companion veins would show."""
_NOISY_SHARE = 0.02
"""Of the rest of the picture. With more than this in colour, the patches may be noise."""
_SURE = 0.9
"""An outline of this confidence stands, as that of an artery beside a gland must."""


def outside_perfused_tissue(found: list[Region], probability: Planes, flow: Image) -> list[Region]:
    """Weak flow breaks up in a lumen too, so only patches with strong flow in them count."""
    if np.count_nonzero(flow[probability <= _BODY]) > _NOISY_SHARE * np.count_nonzero(probability <= _BODY):
        return found
    count, bodies = cv2.connectedComponents((probability > _BODY).view(np.uint8))
    _, patches = cv2.connectedComponents((flow > 0).view(np.uint8))
    strong = (flow > _STRONG) & (bodies > 0)
    owners, _ = np.unique([bodies[strong], patches[strong]], axis=1)
    perfused = (np.bincount(owners, minlength=count) > _MOST_PATCHES)[bodies.astype(np.intp)]
    return [one for one in found if one.confidence >= _SURE or not perfused[one.box][one.inside].any()]
