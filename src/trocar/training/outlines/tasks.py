"""What the two networks learn from: lesions turned, stretched and regraded, each with a box or a click."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from torch import Tensor
from torch.nn import functional

from trocar.training.outlines.lesions import Lesion, loosened, tight_box
from trocar.training.outlines.network import EdgeNetwork
from trocar.training.trainer import Task
from trocar.ultrasound.outline_rays import FROM_BOX, FROM_CLICK, STEPS, Pixels, Rays, pooled, sampled

_BATCH = 16


def edge_task(rays: Rays, lesions: list[Lesion]) -> Task[EdgeNetwork]:
    def draw_batch(rng: np.random.Generator) -> dict[str, Pixels]:
        drawn = [_example(rays, lesions[index], rng) for index in rng.integers(len(lesions), size=_BATCH)]
        return {"rays": np.stack([one[0] for one in drawn]), "inside": np.stack([one[1] for one in drawn])}

    return Task(f"outlines {rays}", EdgeNetwork, draw_batch, partial(_loss, rays))


def _example(rays: Rays, lesion: Lesion, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    angle = rng.normal(0, 0.3) if rng.random() < 0.6 else rng.uniform(-np.pi, np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    warp = turn @ (np.eye(2) + rng.normal(0, 0.08, (2, 2))) * [rng.choice([-1, 1]), 1]
    if rays == FROM_BOX:
        box = tight_box(lesion.edge @ np.linalg.inv(warp).T)
        box = box if rng.random() < 0.6 else loosened(box, rng)
        places = rays.places(warp @ box.mean(axis=0), warp * (box[1] - box[0]) / 2)
    else:
        click = lesion.core[rng.integers(len(lesion.core))]
        click = click + rng.choice([0, rng.random()]) * (lesion.core.mean(axis=0) - click)
        places = FROM_CLICK.places(click, warp * max(lesion.grey.shape) * np.exp(rng.normal(0, 0.2)))
    gamma, gain = np.exp(rng.normal(0, 0.2, 2)).tolist()
    features = rays.features(gain * sampled(lesion.grey, places) ** gamma)
    return features, pooled(sampled(lesion.mask, places))


def _loss(rays: Rays, network: EdgeNetwork, batch: Mapping[str, Tensor]) -> Tensor:
    inside, wanted = network(batch["rays"]).clamp(1e-4, 1 - 1e-4), batch["inside"]
    areas = wanted.new_tensor(rays.radius(np.arange(STEPS) + 0.5) ** 2)
    dice = 2 * (inside * wanted * areas).sum((1, 2)) / ((inside + wanted) * areas).sum((1, 2))
    loss: Tensor = functional.binary_cross_entropy_with_logits(inside.logit(), wanted) + 1 - dice.mean()
    return loss
