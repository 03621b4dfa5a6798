"""Scoring disparities against measured ones, and OpenCV's matcher as the baseline."""

import csv
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools
from trocar.core.files import PathLike
from trocar.formats.images import Image, read_image

TUNING_GROUPS = ("Aloe", "Baby", "Lampshade", "Midd")
"""The Middlebury 2006 groups that settings and weights may be chosen on. The others are for reporting."""


class Scene(NamedTuple):
    name: str
    group: str
    """Scenes of one group share objects."""
    left: Image
    right: Image
    truth: Image
    """The left disparity in pixels, NaN where it is unknown."""


def read_scenes(folder: PathLike) -> list[Scene]:
    """The scenes in a folder's `index.csv`, or else the one in its left, right and disp_left PNG files."""
    root = Path(folder)
    if not (root / "index.csv").exists():
        return [_scene(root / "left.png", root / "right.png", root / "disp_left.png", root.name)]
    return [
        _scene(root / row["left"], root / row["right"], root / row["disp_left"], row["group"])
        for row in csv.DictReader((root / "index.csv").read_text(encoding="utf-8-sig").splitlines())
    ]


def _scene(left: Path, right: Path, truth: Path, group: str) -> Scene:
    stored = read_image(truth)
    truth_px = np.where(stored > 0, stored / 256, np.nan).astype(np.float32)
    return Scene(left.parent.name, group, read_image(left), read_image(right), truth_px)


def scored_pixels(truth: Image) -> Bools:
    """Known pixels whose match lies inside the right image. Occluded ones count."""
    partner = np.arange(truth.shape[1]) - truth
    return np.asarray((partner >= 0) & (partner <= truth.shape[1] - 1))


def bad_share(found: Image, truth: Image, threshold_px: float = 2) -> float:
    """The share of scored pixels that are off by over the threshold. A gap (NaN) counts as wrong."""
    return 1 - float(np.mean(np.abs(found - truth)[scored_pixels(truth)] <= threshold_px))


def mean_error_px(found: Image, truth: Image) -> float:
    """Over the scored pixels that have an estimate."""
    return float(np.nanmean(np.abs(found - truth)[scored_pixels(truth)]))


def depth_error_mm(found: Image, truth: Image, focal_baseline: float) -> tuple[float, float]:
    """The mean depth error, and the share of known pixels it covers. `focal_baseline` is in px x mm."""
    known = np.isfinite(truth)
    covered = known & (found > 0)
    errors_mm = np.abs(focal_baseline / found[covered] - focal_baseline / truth[covered])
    return float(errors_mm.mean()), float(covered.sum() / known.sum())


def opencv_matcher(disparities: int, block: int = 3, channels: int = 3) -> cv2.StereoSGBM:
    """SGBM in its fastest mode, with the penalties that OpenCV's documentation advises."""
    area = channels * block**2
    return cv2.StereoSGBM.create(
        0, disparities, block, P1=8 * area, P2=32 * area, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY
    )


def sgbm(left: Image, right: Image, disparities: int, block: int = 3) -> Image:
    """OpenCV's disparities, NaN in its gaps. It skips the first columns, so the border is padded."""
    padded = [cv2.copyMakeBorder(eye, 0, 0, disparities, 0, cv2.BORDER_REPLICATE) for eye in (left, right)]
    matcher = opencv_matcher(disparities, block, channels=3 if left.ndim == 3 else 1)
    sixteenths = matcher.compute(padded[0], padded[1])[:, disparities:]
    return np.where(sixteenths >= 0, sixteenths / np.float32(16), np.float32("nan"))
