"""How far a vessel's diameter and centre may be from those that a person would draw.

Errors grow with the network's doubt and with the coarseness of its map, so each 95% bound is a multiple of
the two together. `benchmarks/vein_intervals.py` fits these to the shipped networks, and measures coverage.
Those of a lab's own network lie in a file beside it.
"""

import math
from pathlib import Path
from typing import NamedTuple

from pydantic import PositiveFloat

from trocar.core.calibration import Calibration, Source
from trocar.core.files import PathLike
from trocar.core.validation import Schema
from trocar.vision.vessels.labels import Modality


class Multiples(NamedTuple):
    diameter: float
    """Of the logarithm of the true diameter over the found one."""
    centre: float
    """Of the distance between the centres, in found diameters."""


STILL: dict[Modality, Multiples] = {"us": Multiples(1.98, 4.16), "nir": Multiples(0.75, 2.31)}
STREAMED: dict[Modality, Multiples] = {"us": Multiples(1.74, 2.15), "nir": Multiples(0.95, 2.39)}
"""A streamed lumen's diameter has a wider bound than the fit gives, which covers 89% on other scanners."""
UNMEASURED = Multiples(math.nan, math.nan)


class _Measured(Schema):
    modality: Modality
    still: tuple[PositiveFloat, PositiveFloat]
    streamed: tuple[PositiveFloat, PositiveFloat]


def bounds_file(model: PathLike) -> Path:
    return Path(model).with_suffix(".bounds.json")


def save_multiples(
    model: PathLike, modality: Modality, still: Multiples, streamed: Multiples, vessels: int
) -> None:
    Calibration(
        procedure="vein",
        model="bounds",
        valid_range={},
        held_out={"vessels": vessels, "method": "conformal, on images that the network was not trained on"},
        fitted_from=[Source.from_file(model, vessels)],
        parameters=_Measured(modality=modality, still=still, streamed=streamed).model_dump(mode="json"),
    ).save(bounds_file(model))


def multiples_for(modality: Modality, model: PathLike | None) -> tuple[Multiples, Multiples]:
    """For stills and for streams. Those that were measured for other weights do not count."""
    if not model:
        return STILL[modality], STREAMED[modality]
    if bounds_file(model).is_file():
        stored = Calibration.load(bounds_file(model), "vein")
        measured, weights = stored.parameters_as(_Measured), Source.from_file(model, 0).sha256
        if measured.modality == modality and [one.sha256 for one in stored.fitted_from] == [weights]:
            return Multiples(*measured.still), Multiples(*measured.streamed)
    return UNMEASURED, UNMEASURED


def uncertainty(confidence: float, diameter_px: float, map_pixel_px: float) -> float:
    return 1 - confidence + 2 * map_pixel_px / diameter_px


def bounds_px(diameter_px: float, uncertain: float, multiples: Multiples) -> tuple[float, float, float]:
    """The least and greatest diameter, and the radius round the centre."""
    factor = math.exp(multiples.diameter * uncertain)
    return diameter_px / factor, diameter_px * factor, multiples.centre * uncertain * diameter_px
