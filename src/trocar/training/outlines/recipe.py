"""Training the shipped outlining networks: `python -m trocar.training.outlines.recipe DATA FOLDER`."""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from trocar.core.arrays import Bools
from trocar.training.export import export_onnx
from trocar.training.outlines.lesions import FOLDS, Lesion, dice, hints, split_lesions, true_shape
from trocar.training.outlines.network import Committee, EdgeNetwork
from trocar.training.outlines.tasks import edge_task
from trocar.training.trainer import Budget, train
from trocar.ultrasound.outline_pictures import NETWORKS, Edge, filled, find_edge
from trocar.ultrasound.outline_rays import CHANNELS, FROM_BOX, FROM_CLICK, RAYS, STEPS, Pixels, Rays
from trocar.ultrasound.outline_sizes import errors_in_doubts, fitted_multiples, shape_of

_STEPS = {FROM_BOX: 1600, FROM_CLICK: 900}


def reproduce(data: Path, folder: Path, rays: Rays) -> float:
    """One member for each fold. What each makes of the fold that it never saw sets the 95% bounds.

    Returns that cross-validated Dice.
    """
    lesions, _ = split_lesions(data)
    members, unseen = [], []
    for fold in range(FOLDS):
        task = edge_task(rays, [one for index, one in enumerate(lesions) if index % FOLDS != fold])
        members.append(train(task, Budget(_STEPS[rays], fold, learning_rate=0.01, weight_decay=0.05)).network)
        unseen += _tried(rays, members[-1], lesions[fold::FOLDS], np.random.default_rng(fold))
    errors = [
        errors_in_doubts(shape_of(edge.corners_px), edge.doubt, true_shape(one)) for one, edge in unseen
    ]
    examples = [
        {"rays": np.random.default_rng(0).normal(size=(count, CHANNELS, RAYS, STEPS)).astype(np.float32)}
        for count in (2, 3)
    ]
    metadata = {"multiples": json.dumps(fitted_multiples(errors))}
    export_onnx(Committee(members), folder / NETWORKS[rays], examples, ["inside"], metadata)
    return float(np.mean([dice(_mask(edge, one), one) for one, edge in unseen]))


def _mask(edge: Edge, lesion: Lesion) -> Bools:
    return filled(edge.corners_px, lesion.mask.shape)


def _tried(
    rays: Rays, network: EdgeNetwork, lesions: list[Lesion], rng: np.random.Generator
) -> list[tuple[Lesion, Edge]]:
    def judge(batch: Pixels) -> Pixels:
        with torch.no_grad():
            return np.asarray(network(torch.as_tensor(batch)))

    kinds = ("tight box", "loose box") if rays == FROM_BOX else ("central click", "any click")
    return [
        (one, find_edge(rays, judge, one.grey, hints(one, rng)[kind])) for one in lesions for kind in kinds
    ]


if __name__ == "__main__":
    for each, name in NETWORKS.items():
        print(f"{name}: cross-validated Dice {reproduce(Path(sys.argv[1]), Path(sys.argv[2]), each):.3f}")
