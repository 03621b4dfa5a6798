"""What the ultrasound network is taught, and in what mixture."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from trocar.core.progress import with_progress
from trocar.phantoms.rendering.duplex import Contact, DuplexFrame, render_duplex
from trocar.phantoms.rendering.examinations import Examination, random_scanner
from trocar.phantoms.rendering.limb import Limb
from trocar.training.vessels import scanners
from trocar.training.vessels.clips import CLIP_FRAMES, BatchPart, Clip
from trocar.training.vessels.losses import kind_loss, mask_loss
from trocar.training.vessels.network import RecFCN
from trocar.vision.vessels.labelled import Still
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.planes import ULTRASOUND_SIDE, ultrasound_planes

_STORED_SIDE = 256
_SIMULATED_FRAMES = 7
_FIRST_CROWD = 100_000
_KIND_WEIGHT = 0.15
_GAP_WEIGHT = 4.0
SMALL_VESSEL_WEIGHT = 2.0


def stored(still: Still) -> Clip:
    """Shrunk once, so that the views cut from it later do not alias."""
    scale = _STORED_SIDE / np.sqrt(still.labels.size)
    size = (round(still.labels.shape[1] * scale), round(still.labels.shape[0] * scale))
    planes = ultrasound_planes(cv2.resize(still.image, size, interpolation=cv2.INTER_AREA), size)
    labels = cv2.resize(still.labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Clip(planes[None], np.asarray(labels, np.uint8)[None])


def simulate(count: int, doppler_share: float = 0.7) -> list[Clip]:
    """Examinations with the training scanners. Their seeds count from 0; studies draw 32-bit ones."""
    clips = []
    for seed in with_progress(range(count), "Rendering ultrasound"):
        rng = np.random.default_rng([1, seed])
        examination = Examination(seed, *random_scanner(rng), int(rng.integers(4)), int(rng.integers(3)))
        frames = [frame for frame, _ in examination.frames(_SIMULATED_FRAMES, rng.choice([10, 10, 10, 20]))]
        clips.append(simulated_clip(frames, duplex=rng.random() < doppler_share))
    return clips


def simulate_crowds(count: int) -> list[Clip]:
    """The hard end of the training scanners: many vessels, close together, in heavy clutter."""
    clips = []
    for seed in with_progress(range(_FIRST_CROWD, _FIRST_CROWD + count), "Rendering crowded ultrasound"):
        rng = np.random.default_rng([1, seed])
        scanner, doppler = max((random_scanner(rng) for _ in range(3)), key=lambda pair: pair[1].clutter)
        examination = Examination(seed, scanner, doppler, int(rng.integers(3, 6)), int(rng.integers(1, 4)))
        frames = [frame for frame, _ in examination.frames(_SIMULATED_FRAMES)]
        clips.append(simulated_clip(frames, duplex=rng.random() < 0.9))
    return clips


def simulated_clip(frames: Sequence[DuplexFrame], duplex: bool) -> Clip:
    size = (ULTRASOUND_SIDE, ULTRASOUND_SIDE)
    planes = [ultrasound_planes(frame.image if duplex else frame.b_mode, size) for frame in frames]
    labels = [cv2.resize(frame.labels, size, interpolation=cv2.INTER_NEAREST_EXACT) for frame in frames]
    return Clip(np.array(planes), np.array(labels))


def probes_in_air(count: int) -> list[Clip]:
    rng, limb = np.random.default_rng(2), Limb(2)
    frames = [
        render_duplex(limb, [], random_scanner(rng)[0], rng, None, Contact(coupling=0)) for _ in range(count)
    ]
    return [stored(Still(frame.image, frame.labels)) for frame in frames]


def simulated_part(clips: Sequence[Clip], count: int) -> BatchPart:
    return BatchPart(clips, scanners.vary_simulated, count, CLIP_FRAMES)


def loss(network: RecFCN, batch: Mapping[str, Tensor]) -> Tensor:
    counts, labels = batch["counts"].tolist(), batch["labels"]
    logits, _ = network(batch["images"], counts)
    # Kinds are taught from a clip's third frame on, where a pulse can have shown.
    early = torch.arange(len(labels), device=labels.device) < sum(counts[:2])
    kinds = labels.masked_fill(early[:, None, None], Label.UNLABELLED)
    masks = mask_loss(logits[:, 0], labels, SMALL_VESSEL_WEIGHT, _GAP_WEIGHT)
    return masks + _KIND_WEIGHT * kind_loss(logits[:, 1], kinds)
