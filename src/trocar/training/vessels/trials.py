"""Short runs on simulated data alone, in which variants of the Rec-FCN can be compared on equal terms."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import torch

from trocar.phantoms.rendering.infrared import InfraredFrame
from trocar.training.trainer import Budget, Task, train
from trocar.training.vessels import infrared, scanners, ultrasound
from trocar.training.vessels.clips import BatchPart, Clip, batches
from trocar.training.vessels.network import StereoRecFCN, Unit, ultrasound_network
from trocar.vision.vessels.labels import Planes
from trocar.vision.vessels.planes import INFRARED_SIDE, brightness, relief

CLIPS_A_STEP = 3
MOST_CLIPS = 240

_ultrasound_clips, _infrared_clips = cache(ultrasound.simulate), cache(infrared.simulate)


def ultrasound_trial(unit: Unit, duplex: bool, pretrained: bool, budget: Budget) -> Callable[[Clip], Planes]:
    """Train, and return a function from a clip to its logits (frames, 2, rows, columns)."""
    count, build = min(budget.steps, MOST_CLIPS), partial(ultrasound_network, unit)
    start = None
    if pretrained:  # On what public sets offer: B-mode stills whose vessels have no kind.
        stills = BatchPart(_ultrasound_clips(count, 0.0), scanners.vary_simulated, 5 * CLIPS_A_STEP)
        start = train(Task("pre-training", build, batches([stills]), ultrasound.loss), budget).network
    mixture = [ultrasound.simulated_part(_ultrasound_clips(count, float(duplex)), CLIPS_A_STEP)]
    network = train(Task(unit, lambda: start or build(), batches(mixture), ultrasound.loss), budget).network

    @torch.no_grad()
    def predict(clip: Clip) -> Planes:
        planes = torch.as_tensor(clip.images).permute(0, 3, 1, 2) / 255
        return np.asarray(network(planes, [1] * len(planes))[0])

    return predict


def infrared_trial(unit: Unit, budget: Budget) -> Callable[[Sequence[InfraredFrame]], tuple[Planes, Planes]]:
    """Train, and return a function from frames to their logits and coarse disparities."""
    mixture = infrared.simulated_parts(_infrared_clips(min(budget.steps, MOST_CLIPS)), CLIPS_A_STEP, 0)
    network = train(Task(unit, partial(StereoRecFCN, unit), batches(mixture), infrared.loss), budget).network

    @torch.no_grad()
    def predict(frames: Sequence[InfraredFrame]) -> tuple[Planes, Planes]:
        lit = [[brightness(view, (INFRARED_SIDE, INFRARED_SIDE)) for view in frame[:2]] for frame in frames]
        planes = torch.as_tensor(np.array([[left, relief(left), relief(right)] for left, right in lit]))
        stem, counts = network.masks.stem(planes[:, :2]), [1] * len(frames)
        logits = network.masks.decode(stem, counts)[0]
        disparity_px = network.disparity(stem, planes[:, 1:], counts)[0]
        return np.asarray(logits[:, 0]), np.asarray(disparity_px[:, 0])

    return predict
