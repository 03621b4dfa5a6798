"""A real vein at another filling, and blood as other scanners show it.

The labelled jugulars are small, since the probe pressed on them, and their scanner shows blood as black.
"""

import cv2
import numpy as np

from trocar.training.vessels import scanners
from trocar.training.vessels.clips import Clip, smooth_noise
from trocar.vision.vessels.labels import Label, Planes, is_vessel

_TALLEST_PX = 85
_WALL_PX = 2.5
"""How much of a vein's height, at its top and at its bottom, is wall and keeps its thickness."""


def vary_neck(still: Clip, rng: np.random.Generator) -> Clip:
    choice = rng.random()
    if choice < 0.3:
        still = refill(_widen(still, rng.uniform(1, 1.9)), rng, flat=True)
    elif choice < 0.82:
        still = refill(_widen(still, rng.uniform(1.1, 3)), rng, flat=False)
    # One real frame shows no kind, so none is taught.
    labels = np.where(still.labels == Label.VEIN, np.uint8(Label.UNKNOWN), still.labels)
    return vary_blood(Clip(still.images, labels), rng)


def _remapped(still: Clip, columns: Planes, rows: Planes) -> Clip:
    across, down = [np.ascontiguousarray(one, np.float32) for one in np.broadcast_arrays(columns, rows)]
    image = cv2.remap(still.images[0], across, down, cv2.INTER_LINEAR)
    labels = cv2.remap(still.labels[0], across, down, cv2.INTER_NEAREST)
    return Clip(image[None], np.asarray(labels, np.uint8)[None])


def _widen(still: Clip, factor: float) -> Clip:
    """Stretch the columns that hold the vein and not the artery."""
    labels = still.labels[0]
    stretched = (labels == Label.VEIN).any(axis=0) & ~(labels == Label.UNKNOWN).any(axis=0)
    places = np.cumsum(1 + (factor - 1) * np.convolve(stretched, np.full(9, 1 / 9), "same"))
    columns = np.interp(np.arange(places[-1]), places, np.arange(len(places)))
    return _remapped(still, columns.astype(np.float32), np.arange(len(labels), dtype=np.float32)[:, None])


def refill(still: Clip, rng: np.random.Generator, flat: bool) -> Clip:
    """Press the vein to a slit, or fill it until it is round. The tissue above and below gives way."""
    vein = still.labels[0] == Label.VEIN
    rows, columns = (
        np.arange(len(vein), dtype=np.float32)[:, None],
        np.arange(vein.shape[1], dtype=np.float32),
    )
    heights = vein.sum(axis=0)
    held = np.flatnonzero(heights)
    middles = _smoothed(np.interp(columns, held, (vein * rows).sum(axis=0)[held] / heights[held]), 2)
    blood = _smoothed(np.maximum(heights - 2 * _WALL_PX, 0.5), 1.5)
    if flat:
        added = -rng.uniform(0.4, 0.95) * blood
    else:
        across = np.clip(2 * (columns - held.mean()) / len(held), -1, 1)
        bulge = (1 - across**2) ** rng.uniform(0.4, 0.9) * (1 + rng.uniform(-0.5, 0.5) * across)
        added = _smoothed(
            bulge * max(min(rng.uniform(0.35, 0.85) * len(held), _TALLEST_PX) - heights.max(), 2), 1.5
        )
    upper, spread = rng.uniform(0.55, 0.9), _smoothed(added, 16)
    # The walls move as they are, and further off the movement spreads sideways.
    below = rows - middles - (0.5 - upper) * added
    outside = np.abs(below) - (blood + added) / 2
    moved = spread + (added - spread) * np.exp(-np.maximum(outside - 2 * _WALL_PX, 0) / 18)
    tissue = rows + np.where(below < 0, upper, upper - 1) * moved
    sources = np.where(outside > 0, tissue, middles + below * blood / (blood + added))
    refilled = _remapped(still, columns, sources)
    # Stretching would turn speckle into streaks.
    grey, stretched = refilled.images[0, ..., 0], (outside < -1) & (added > blood / 2)
    if stretched.any():
        level = np.percentile(grey[stretched], 35)
        share = cv2.blur(stretched.astype(np.float32), (5, 5))
        grey += np.rint(share * (level - grey)).astype(np.int16).astype(np.uint8)
    return refilled


def _smoothed(values: np.ndarray, sigma: float) -> Planes:
    return np.asarray(cv2.GaussianBlur(values.astype(np.float32)[None], (0, 0), sigma, sigmaY=0.1)[0])


def vary_blood(still: Clip, rng: np.random.Generator) -> Clip:
    """At times with echoes in the lumen, and with the greys and the speckle of an unsmoothed picture."""
    seen = scanners.vary_with_colour(still, rng, faded_share=0.05)
    grey, side = seen.images[0, ..., 0], seen.labels.shape[-1]

    def speckle(strength: float) -> Planes:
        top, left = rng.integers(512 - side, size=2)
        sheet = scanners.grain_sheet(int(rng.integers(4)))[top : top + side, left : left + side]
        return np.asarray(1 + strength * sheet, np.float32)

    if seen.images[0, ..., 1].any():
        return seen
    lumen = cv2.blur(is_vessel(seen.labels[0]).astype(np.float32), (3, 3))
    if rng.random() < 0.3:  # The layers above a lumen reverberate into it.
        layers = cv2.blur(np.roll(grey, rng.integers(12, 45), axis=0), (int(rng.integers(3, 16)), 1))
        patches = np.clip(0.7 + 0.5 * smooth_noise(rng, side, 6), 0, 1)
        np.hypot(grey, lumen * layers * patches * rng.uniform(0.15, 0.5) * speckle(0.2), out=grey)
    if rng.random() < 0.35:  # Slow blood echoes.
        around = cv2.blur(grey, (61, 61)) * (1 + 0.35 * smooth_noise(rng, side, 7))
        echo = lumen * around * rng.uniform(0.15, 0.8) * speckle(rng.uniform(0.08, 0.3))
        np.hypot(grey, echo, out=grey)
    if rng.random() < 0.35:  # A wide dynamic range leaves nothing black.
        floor = rng.uniform(0.05, 0.3) * (1 + 0.2 * smooth_noise(rng, side, 4))
        grey[:] = (floor + grey ** np.float32(rng.uniform(0.7, 1.2)) * rng.uniform(0.45, 0.9)) * speckle(
            rng.uniform(0.02, 0.13)
        )
    np.clip(grey, 0, 1, out=grey)
    return seen
