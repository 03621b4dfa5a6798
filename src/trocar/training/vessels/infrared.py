"""What the near-infrared network is taught.

A clip's planes are brightness, relief, the right view's relief and disparity. For one camera the last
two are zero.
"""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trocar.core.progress import with_progress
from trocar.phantoms.rendering.infrared import moving_forearm, random_sensor
from trocar.training.vessels.clips import CLIP_FRAMES, BatchPart, Clip, View, look, smooth_noise
from trocar.training.vessels.losses import disparity_loss, mask_loss
from trocar.training.vessels.network import RecFCN, StereoRecFCN
from trocar.vision.vessels.labelled import Still
from trocar.vision.vessels.labels import Planes, is_vessel
from trocar.vision.vessels.planes import INFRARED_SIDE, brightness, relief

CROP = 160
_STORED_SIDE = 2 * INFRARED_SIDE
_STEPS_PER_PX = 8
_DISPARITY_WEIGHT = 0.15


def stored(still: Still) -> Clip:
    """At twice the network's resolution but as blurred as halving makes it, so turning blurs it no more."""
    scale = _STORED_SIDE / np.sqrt(still.labels.size)
    size = (round(still.labels.shape[1] * scale), round(still.labels.shape[0] * scale))
    bright = cv2.GaussianBlur(brightness(still.image, size), (3, 3), 0.5)
    labels = cv2.resize(still.labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Clip(bright[None, ..., None], np.asarray(labels, np.uint8)[None])


def vary(clip: Clip, rng: np.random.Generator) -> Clip:
    """A single camera's still, at any angle and under other light."""
    size = np.array(clip.labels.shape[:0:-1])
    span = 2 * CROP * np.exp(rng.normal(0, 0.14))
    veins = np.argwhere(is_vessel(clip.labels[0, ::4, ::4])) * 4
    centre = size * rng.uniform(0.15, 0.85, 2)
    if len(veins) and rng.random() < 0.8:
        centre = veins[rng.integers(len(veins)), ::-1] + rng.uniform(-0.3, 0.3, 2) * span
    angle_rad = rng.uniform(-np.pi, np.pi) if rng.random() < 0.4 else rng.normal(0, 0.3)
    flips = (rng.choice([1, -1]), rng.choice([1, -1]))
    stretch, bend = np.exp(rng.normal(0, 0.08)), 0.02 * rng.random()
    view = View((centre[0], centre[1]), span, angle_rad, stretch, flips, bend, drift=0.005)
    seen = look(clip, view, CROP, rng, mirrored=True)
    gamma, sharpening, noise = np.exp(rng.normal(0, 0.25)), rng.normal(0, 0.2), 0.005 * rng.random() ** 2
    light = np.exp(0.1 * rng.random() * smooth_noise(rng, CROP, 3) + rng.normal(0, 0.1))
    frames = []
    for image in seen.images[..., 0]:
        bright = cv2.pow(image + 1e-4, gamma) * light
        bright += sharpening * (bright - cv2.blur(bright, (15, 15)))
        bright = np.maximum(bright + noise * rng.standard_normal(bright.shape, np.float32), 0)
        frames.append(_single_camera(bright))
    return Clip(np.array(frames, np.float32), seen.labels)


def vary_gently(clip: Clip, rng: np.random.Generator) -> Clip:
    """A still much as its camera took it, seen round a vein. Noise would hide the faint ones."""
    veins = np.argwhere(is_vessel(clip.labels[0, ::4, ::4])) * 4
    span = 2 * CROP * np.exp(rng.normal(0, 0.06))
    centre = veins[rng.integers(len(veins)), ::-1] + rng.uniform(-0.25, 0.25, 2) * span
    angle_rad, stretch = rng.normal(0, 0.25), np.exp(rng.normal(0, 0.05))
    flips = (rng.choice([1, -1]), rng.choice([1, -1]))
    view = View((centre[0], centre[1]), span, angle_rad, stretch, flips, 0.01 * rng.random())
    seen = look(clip, view, CROP, rng, mirrored=True)
    gamma, gain = np.exp(rng.normal(0, 0.12)), np.float32(np.exp(rng.normal(0, 0.03)))
    return Clip(_single_camera(cv2.pow(seen.images[0, ..., 0] + 1e-4, gamma) * gain)[None], seen.labels)


def _single_camera(bright: Planes) -> Planes:
    return np.dstack([bright, relief(bright), np.zeros((CROP, CROP, 2), np.float32)])


def vary_photograph(clip: Clip, rng: np.random.Generator) -> Clip:
    """Inverted, softened or crossed by a dark line at times, as a few photographs must stand for them all."""
    picture = clip.images[0, ..., 0]
    picture = picture.max() - picture if rng.random() < 0.4 else picture.copy()
    for _ in range(rng.integers(12)):
        start, end = rng.integers(0, picture.shape[::-1], (2, 2)).tolist()
        cv2.line(picture, start, end, rng.uniform(0, 0.6), int(rng.integers(2, 14)))
    zoom, contrast = np.exp(rng.uniform(-0.3, 0.9)), rng.uniform(0.3, 1)
    picture = cv2.resize(picture * contrast + 0.8 * (1 - contrast), None, fx=zoom, fy=zoom)
    return vary(Clip(picture[None, ..., None], np.zeros((1, *picture.shape), np.uint8)), rng)


def simulate(count: int) -> list[Clip]:
    """Moving arms before the training sensors, as uint8 planes: left, right and disparity (0 off the arm)."""
    clips = []
    for seed in with_progress(range(count), "Rendering forearms"):
        frames = list(moving_forearm(seed, random_sensor(np.random.default_rng([1, seed])), CLIP_FRAMES + 1))
        steps = [np.nan_to_num(frame.disparity_px * _STEPS_PER_PX + 0.5).clip(0, 255) for frame in frames]
        planes = [
            np.dstack([f.left, f.right, step.astype(np.uint8)]) for f, step in zip(frames, steps, strict=True)
        ]
        clips.append(Clip(np.array(planes), np.array([frame.labels for frame in frames])))
    return clips


def vary_stereo(clip: Clip, rng: np.random.Generator) -> Clip:
    """Only crops and vertical flips keep a pair rectified. Sliding the right view adds to every disparity."""
    top, left = rng.integers(INFRARED_SIDE - CROP + 1, size=2)
    window = slice(top, top + CROP), slice(left, left + CROP)
    flip = rng.choice([1, -1])
    gamma = np.float32(np.exp(rng.normal(0, 0.25)))
    slide = int(rng.integers(-4, 7))

    def lit(view: Planes) -> Planes:
        return np.asarray(brightness(view, (INFRARED_SIDE, INFRARED_SIDE))[window] ** gamma)

    frames = []
    for planes in clip.images:
        bright, other = lit(planes[..., 0]), lit(np.roll(planes[..., 1], -slide, axis=1))
        steps = planes[..., 2][window]
        disparity_px = np.where(steps > 0, steps / np.float32(_STEPS_PER_PX) + slide, 0).clip(0)
        frames.append(np.dstack([bright, relief(bright), relief(other), disparity_px])[::flip])
    return Clip(np.array(frames, np.float32), clip.labels[:, *window][:, ::flip])


def simulated_parts(clips: Sequence[Clip], sequences: int, stills: int) -> list[BatchPart]:
    return [BatchPart(clips, vary_stereo, sequences, CLIP_FRAMES), BatchPart(clips, vary_stereo, stills)]


def single_camera_loss(network: RecFCN, batch: Mapping[str, Tensor]) -> Tensor:
    logits, _ = network(batch["images"][:, :2], batch["counts"].tolist())
    return mask_loss(logits[:, 0], batch["labels"])


def loss_past_the_stem(network: RecFCN, batch: Mapping[str, Tensor]) -> Tensor:
    """The stem learns nothing from it, so the disparity decoder that shares the stem is not disturbed."""
    with torch.no_grad():
        stem = network.stem.eval()(batch["images"][:, :2].contiguous(memory_format=torch.channels_last))
    logits, _ = network.decode(stem, batch["counts"].tolist())
    return mask_loss(logits[:, 0], batch["labels"])


def loss(network: StereoRecFCN, batch: Mapping[str, Tensor]) -> Tensor:
    images, counts = batch["images"], batch["counts"].tolist()
    stem = network.masks.stem(images[:, :2].contiguous(memory_format=torch.channels_last))
    logits, _ = network.masks.decode(stem, counts)
    paired = images[:, 2].flatten(1).any(dim=1)
    paired_counts = [int(time.sum()) for time in torch.split(paired, counts) if time.any()]
    found_px, _ = network.disparity(stem[paired], images[paired, 1:3], paired_counts)
    true_px = images[paired, 3:].masked_fill(images[paired, 3:] == 0, torch.nan)
    true_px = functional.avg_pool2d(true_px, images.shape[-1] // found_px.shape[-1])
    return mask_loss(logits[:, 0], batch["labels"]) + _DISPARITY_WEIGHT * disparity_loss(found_px, true_px)
