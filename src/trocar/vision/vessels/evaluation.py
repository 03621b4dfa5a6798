"""Scoring a network against labelled images."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.vision.vessels.files import ASSUMED_RATE_HZ
from trocar.vision.vessels.labelled import Case, list_cases
from trocar.vision.vessels.labels import Label, Mask, Modality, is_vessel
from trocar.vision.vessels.scores import Curves, dice, jaccard, modified_hausdorff_px
from trocar.vision.vessels.segmenter import Segmenter, Sight, Vessel, diameter_of

_CLASSES = (Label.BACKGROUND, Label.VEIN, Label.ARTERY, Label.UNKNOWN)
_LEVELS = 1000
_TRIED = 8


class Comparison(NamedTuple):
    """A vessel that was found, beside the one that was drawn there."""

    vessel: Vessel
    diameter_px: float
    apart_px: float

    @property
    def covered(self) -> tuple[bool, bool]:
        """Whether the diameter and the centre lie within their 95% bounds."""
        low_px, high_px, radius_px = self.vessel[-3:]
        return low_px <= self.diameter_px <= high_px, self.apart_px <= radius_px


def compare_sizes(sight: Sight, labels: Mask, modality: Modality) -> Iterator[Comparison]:
    """Each vessel of which a quarter or more is labelled as one."""
    _, found, _, centres = cv2.connectedComponentsWithStats(sight.mask)
    _, drawn = cv2.connectedComponents(is_vessel(labels).view(np.uint8))
    for vessel in sight.vessels:
        place = vessel.column_px, vessel.row_px
        inside = found == 1 + np.linalg.norm(centres[1:] - place, axis=1).argmin()
        overlaps = np.bincount(drawn[inside], minlength=2)
        if 3 * overlaps[1:].sum() < overlaps[0]:
            continue
        if modality == "us":
            truth = drawn == 1 + overlaps[1:].argmax()
        else:  # Veins branch, so it is the stretch beside this one.
            truth = (drawn > 0) & (
                cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_L2, 3) < vessel.diameter_px
            )
        apart_px = math.dist(np.argwhere(truth).mean(axis=0)[::-1], place)
        yield Comparison(vessel, diameter_of(truth, float(truth.sum()), modality), apart_px)


class Evaluation:
    """Scores that build up frame by frame. Unlabelled pixels count nowhere."""

    def __init__(self, modality: Modality) -> None:
        self._modality = modality
        self.sizes: list[Comparison] = []
        self.frames: list[dict[str, Any]] = []
        self.confusion = np.zeros((4, 4), np.int64)
        """Pixels, by true `Label` (rows) and found `Label` (columns)."""
        self._histograms = np.zeros((2, _LEVELS + 1), np.int64)

    def add(self, name: str, sight: Sight, labels: Mask) -> None:
        scored = labels != Label.UNLABELLED
        found, truth = is_vessel(sight.mask) & scored, is_vessel(labels)
        overlaps = {"dice": dice(found, truth), "jaccard": jaccard(found, truth)}
        self.frames.append({"image": name, **overlaps, "hausdorff_px": modified_hausdorff_px(found, truth)})
        self.sizes += compare_sizes(sight, labels, self._modality)
        self.confusion += np.bincount((4 * labels + sight.mask)[scored], minlength=16).reshape(4, 4)
        levels = np.rint(cv2.resize(sight.probability, labels.shape[::-1]) * _LEVELS).astype(int)
        self._histograms += [
            np.bincount(levels[side], minlength=_LEVELS + 1) for side in (truth, scored & ~truth)
        ]

    @property
    def curves(self) -> Curves:
        """Of the network's probability that a pixel is in a vessel."""
        return Curves.of_counts(*self._histograms)

    def figures(self) -> dict[str, float]:
        """For vessel against background. F1 over all pixels is the pooled Dice."""
        hits = self.confusion[1:, 1:].sum()
        found = self.confusion[:, 1:].sum()
        true = self.confusion[1:].sum()
        distances = [frame["hausdorff_px"] for frame in self.frames if np.isfinite(frame["hausdorff_px"])]
        bounded = [size.covered for size in self.sizes if math.isfinite(size.vessel.centre_radius95_px)]
        coverage = (
            zip(("diameter_coverage", "centre_coverage"), np.mean(bounded, axis=0), strict=True)
            if bounded
            else ()
        )
        with np.errstate(invalid="ignore"):
            return {
                "images": len(self.frames),
                "mean_dice": np.mean([frame["dice"] for frame in self.frames]),
                "mean_jaccard": np.mean([frame["jaccard"] for frame in self.frames]),
                "modified_hausdorff_px": np.mean(distances) if distances else np.nan,
                "precision": hits / found,
                "recall": hits / true,
                "f1": 2 * hits / (found + true),
                "average_precision": self.curves.average_precision,
                "roc_area": self.curves.roc_area,
                **dict(coverage),
            }

    def confusion_rows(self) -> list[dict[str, Any]]:
        names = [label.name.lower() for label in _CLASSES]
        return [
            {"true": name, **{f"found_{other}": count for other, count in zip(names, row, strict=True)}}
            for name, row in zip(names, self.confusion.tolist(), strict=True)
        ]


def evaluate(
    folder: PathLike,
    modality: Modality,
    *,
    model: PathLike | None = None,
    labels: str | None = None,
    rate_hz: float = ASSUMED_RATE_HZ,
) -> Evaluation:
    """Score the images and masks in a folder that `list_cases` reads. `rate_hz` is that of its clips."""
    return evaluate_cases(list_cases(folder, modality, labels), Segmenter(modality, model), rate_hz)


def evident_modality(folder: PathLike, labels: str | None = None) -> Modality:
    """Ultrasound, unless the near-infrared network plainly fits a few of the masks better."""
    cases = list_cases(folder, "us", labels)
    stills = [next(case.read()) for case in cases[:: math.ceil(len(cases) / _TRIED)]]
    us, nir = (
        np.mean([dice(segmenter.still(image).mask > 0, is_vessel(mask)) for image, mask in stills])
        for segmenter in (Segmenter("us", any_probe=True), Segmenter("nir"))
    )
    return "nir" if nir > us + 0.1 else "us"


def evaluate_cases(
    cases: Iterable[Case], segmenter: Segmenter, rate_hz: float = ASSUMED_RATE_HZ
) -> Evaluation:
    evaluation = Evaluation(segmenter.modality)
    for case in with_progress(cases, "Scoring"):
        segmenter.reset()
        names = case.names()
        for index, (image, labels) in enumerate(case.read()):
            sight = segmenter.step(image, index / rate_hz) if len(names) > 1 else segmenter.still(image)
            evaluation.add(names[index], sight, labels)
    return evaluation
