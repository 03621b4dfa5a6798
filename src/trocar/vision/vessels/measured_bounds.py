"""Measuring the 95% bounds of a lab's own network on its labelled images."""

import math
from collections.abc import Iterable

import numpy as np

from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.estimation.radius import conformal_multiple
from trocar.vision.vessels.evaluation import compare_sizes
from trocar.vision.vessels.files import ASSUMED_RATE_HZ
from trocar.vision.vessels.intervals import Multiples, save_multiples, uncertainty
from trocar.vision.vessels.labelled import Case
from trocar.vision.vessels.labels import Mask, Modality
from trocar.vision.vessels.segmenter import Segmenter
from trocar.vision.vessels.sights import Sight

LEAST_VESSELS = 19
"""With fewer, not even the largest error bounds 95% of further ones."""
_LEAST_MULTIPLE = 0.01


def measure_bounds(
    cases: Iterable[Case], modality: Modality, model: PathLike, rate_hz: float = ASSUMED_RATE_HZ
) -> int:
    """Save them beside the network, if it finds enough of the drawn vessels. Returns how many it found."""
    alone, streaming = Segmenter(modality, model), Segmenter(modality, model)
    still, streamed = list[tuple[float, float]](), list[tuple[float, float]]()
    for case in with_progress(cases, "Measuring bounds"):
        streaming.reset()
        for index, (image, labels) in enumerate(case.read()):
            still += _scores(alone.still(image), labels, modality)
            streamed += _scores(streaming.step(image, index / rate_hz), labels, modality)
    if (vessels := min(len(still), len(streamed))) >= LEAST_VESSELS:
        save_multiples(model, modality, _multiples(still), _multiples(streamed), vessels)
    return vessels


def _scores(sight: Sight, labels: Mask, modality: Modality) -> list[tuple[float, float]]:
    """The multiples that would just cover each vessel."""
    scores = []
    for vessel, drawn_px, apart_px in compare_sizes(sight, labels, modality):
        found_px = vessel.diameter_px
        doubt = uncertainty(vessel.confidence, found_px, math.sqrt(labels.size / sight.probability.size))
        scores.append((abs(math.log(drawn_px / found_px)) / doubt, apart_px / found_px / doubt))
    return scores


def _multiples(scores: list[tuple[float, float]]) -> Multiples:
    return Multiples(*(max(conformal_multiple(column), _LEAST_MULTIPLE) for column in np.transpose(scores)))
