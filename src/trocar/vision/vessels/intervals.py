"""How far a vessel's diameter and centre may be from those that a person would draw.

Errors grow with the network's doubt and with the coarseness of its map, so each 95% bound is a multiple of
the two together. `benchmarks/vein_intervals.py` fits these to the shipped networks, and measures coverage.
"""

import math
from typing import NamedTuple

from trocar.vision.vessels.labels import Modality


class Multiples(NamedTuple):
    diameter: float
    """Of the logarithm of the true diameter over the found one."""
    centre: float
    """Of the distance between the centres, in found diameters."""


STILL: dict[Modality, Multiples] = {"us": Multiples(1.12, 1.76), "nir": Multiples(0.83, 4.21)}
STREAMED: dict[Modality, Multiples] = {"us": Multiples(1.74, 3.98), "nir": Multiples(0.83, 2.25)}
UNMEASURED = Multiples(math.nan, math.nan)


def uncertainty(confidence: float, diameter_px: float, map_pixel_px: float) -> float:
    return 1 - confidence + 2 * map_pixel_px / diameter_px


def bounds_px(diameter_px: float, uncertain: float, multiples: Multiples) -> tuple[float, float, float]:
    """The least and greatest diameter, and the radius round the centre."""
    factor = math.exp(multiples.diameter * uncertain)
    return diameter_px / factor, diameter_px * factor, multiples.centre * uncertain * diameter_px
