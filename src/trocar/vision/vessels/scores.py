"""How well masks agree, and how well a score separates two classes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools, Floats, Ints


def dice(found: Bools, truth: Bools) -> float:
    """1 where both are empty."""
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return 2 * np.count_nonzero(found & truth) / total if total else 1.0


def jaccard(found: Bools, truth: Bools) -> float:
    overlap = dice(found, truth)
    return overlap / (2 - overlap)


def modified_hausdorff_px(found: Bools, truth: Bools) -> float:
    """The larger of the two mean distances between outlines (Dubuisson and Jain). NaN where one is empty."""
    if not (found.any() and truth.any()):
        return math.nan
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    first, second = (
        mask & (cv2.erode(mask.view(np.uint8), cross, borderValue=0) == 0) for mask in (found, truth)
    )
    return max(
        float(cv2.distanceTransform((~to).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[start].mean())
        for start, to in ((first, second), (second, first))
    )


class Curves(NamedTuple):
    """One point for each threshold, from the strictest down."""

    false_positive_rate: Floats
    recall: Floats
    precision: Floats

    @classmethod
    def of_counts(cls, positives: Ints, negatives: Ints) -> "Curves":
        """From two histograms of a score, so that any number of pixels fits in memory."""
        hits, false_alarms = (np.r_[0, np.cumsum(counts[::-1])] for counts in (positives, negatives))
        with np.errstate(invalid="ignore"):
            precision = np.nan_to_num(hits / (hits + false_alarms), nan=1)
            return cls(false_alarms / false_alarms[-1], hits / hits[-1], precision)

    @classmethod
    def of_scores(cls, scores: Floats, truth: Bools) -> "Curves":
        levels, ranks = np.unique(scores, return_inverse=True)
        return cls.of_counts(*(np.bincount(ranks[side], minlength=len(levels)) for side in (truth, ~truth)))

    @property
    def roc_area(self) -> float:
        return float(np.trapezoid(self.recall, self.false_positive_rate))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:])
