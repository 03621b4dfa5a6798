"""Labelled frames, the geometric and temporal augmentations, and packing into a batch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.vision.vessels.labels import Mask, Planes

CLIP_FRAMES = 5
"""Half a second, at the 10 frames a second of the simulated sequences."""


class Clip(NamedTuple):
    """A still is a clip of one frame."""

    images: NDArray[Any]
    """(frames, rows, columns, planes)."""
    labels: Mask
    """(frames, rows, columns)."""


def cut_window(clip: Clip, frames: int, rng: np.random.Generator) -> Clip:
    """`frames` frames from anywhere, played faster or slower (window warping) and perhaps backwards."""
    last = len(clip.labels) - 1
    times = np.r_[0, np.cumsum(np.full(frames - 1, np.exp(rng.uniform(-0.8, 0.7))))]
    times = np.minimum(times + rng.uniform(0, max(last - times[-1], 0)), last)
    chosen = np.rint(times).astype(int)[:: rng.choice([1, -1])]
    return Clip(clip.images[chosen], clip.labels[chosen])


def smooth_noise(rng: np.random.Generator, side: int, cells: int, planes: int = 1) -> Planes:
    coarse = rng.standard_normal((cells, cells, planes), np.float32)
    return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


class View(NamedTuple):
    """How a clip is cropped, turned and scaled."""

    centre: tuple[float, float]
    """Column and row in the clip."""
    span: float
    """How many of the clip's pixels one side of the view covers."""
    angle_rad: float = 0.0
    stretch: float = 1.0
    flips: tuple[int, int] = (1, 1)
    bend: float = 0.0
    """The size of an elastic distortion, as a share of the side."""
    drift: float = 0.0
    """The movement from each frame to the next, as a share of the side."""


def look(clip: Clip, view: View, side: int, rng: np.random.Generator, mirrored: bool = False) -> Clip:
    """The clip through that view, as float32. Beyond its edge is black, or its mirror image."""
    cos, sin = np.cos(view.angle_rad), np.sin(view.angle_rad)
    axes = np.array([[cos, -sin], [sin, cos]]) * view.flips * [view.stretch, 1 / view.stretch] * view.span
    ramp = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    grid = cv2.merge(np.meshgrid(ramp, ramp)) + np.float32(view.bend) * smooth_noise(rng, side, 5, 2)
    velocity = rng.normal(size=2) * view.drift * view.span
    border = cv2.BORDER_REFLECT if mirrored else cv2.BORDER_CONSTANT
    images, labels = [], []
    for index, (image, label) in enumerate(zip(*clip, strict=True)):
        places = cv2.transform(grid, np.column_stack([axes, view.centre + index * velocity]))
        images.append(cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=border))
        labels.append(cv2.remap(label, places, None, cv2.INTER_NEAREST, borderMode=border))
    return Clip(np.array(images, np.float32).reshape(len(images), side, side, -1), np.array(labels))


class BatchPart(NamedTuple):
    """`number` clips of `frames` frames in every batch. A still makes a clip by drifting across the view."""

    clips: Sequence[Clip]
    vary: Callable[[Clip, np.random.Generator], Clip]
    number: int
    frames: int = 1
    mix: Callable[[Clip, Clip, np.random.Generator], Clip] | None = None
    """Makes one clip of two."""
    mixed_share: float = 0.5


def batches(mixture: Sequence[BatchPart]) -> Callable[[np.random.Generator], dict[str, NDArray[Any]]]:
    def draw_clip(part: BatchPart, rng: np.random.Generator) -> Clip:
        whole = part.clips[int(rng.integers(len(part.clips)))]
        return part.vary(cut_window(whole, part.frames, rng), rng)

    def draw_batch(rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        clips = []
        for part in mixture:
            drawn = [draw_clip(part, rng) for _ in range(part.number)]
            for index, clip in enumerate(drawn):
                mix = part.mix if part.mix and rng.random() < part.mixed_share else None
                clips.append(mix(clip, drawn[index - 1], rng) if mix else clip)
        return pack(clips)

    return draw_batch


def pack(clips: Sequence[Clip]) -> dict[str, NDArray[Any]]:
    """`images`, `labels` and `counts`, in the order that the Rec-FCN takes."""
    ordered = sorted(clips, key=lambda clip: -len(clip.labels))
    times = [[clip for clip in ordered if len(clip.labels) > t] for t in range(len(ordered[0].labels))]
    images = np.array([clip.images[t] for t, alive in enumerate(times) for clip in alive])
    labels = np.array([clip.labels[t] for t, alive in enumerate(times) for clip in alive])
    return {"images": images.transpose(0, 3, 1, 2), "labels": labels, "counts": np.array([*map(len, times)])}
