"""What the numbers in a vessel mask mean."""

from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.uint8]
Planes = NDArray[np.float32]
Modality = Literal["us", "nir"]


class Label(IntEnum):
    """What a pixel of a mask shows, or the kind of a vessel."""

    BACKGROUND = 0
    VEIN = 1
    ARTERY = 2
    UNKNOWN = 3
    """A vessel, without the evidence to say which kind."""
    UNLABELLED = 255
    """In training masks only: neither taught nor scored."""


def is_vessel(mask: Mask) -> NDArray[np.bool_]:
    return np.logical_and(mask >= Label.VEIN, mask <= Label.UNKNOWN)
