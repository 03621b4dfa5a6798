"""Training a stereo network on rendered scenes, and fine-tuning it on a lab's own."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from torch import nn

from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike, refuse_overwriting
from trocar.phantoms.rendering.scenes import unseen_frame
from trocar.phantoms.rendering.stereo import StereoFrame
from trocar.training import stereo_tasks as tasks
from trocar.training.export import export_onnx, load_weights
from trocar.training.stereo_networks import DirectNetwork, StripeNetwork
from trocar.training.trainer import Budget, Task, train
from trocar.vision import learned
from trocar.vision.lit_scenes import LitScene
from trocar.vision.pairs import Match, grey
from trocar.vision.scoring import mean_error_px
from trocar.vision.stripes import LARGEST_DISPARITY_PX

FRESH = Budget(steps=9000, learning_rate=4e-3)
"""What each shipped network had."""
FINE_TUNING = Budget(steps=600, learning_rate=1e-3)

_HELD_OUT_SHARE = 0.25
_UNSEEN_FRAMES = 8


class _Method(NamedTuple):
    network: Callable[[], nn.Module]
    batch: Callable[[Sequence[StereoFrame]], Mapping[str, Any]]
    loss: Callable[..., Any]
    output: str
    match: Callable[..., Match]
    shipped: Path


_METHODS = {
    "structured-light": _Method(
        StripeNetwork,
        tasks.stripe_batch,
        tasks.stripe_loss,
        "stripes",
        learned.match_stripes,
        learned.STRIPE_WEIGHTS,
    ),
    "direct-regression": _Method(
        DirectNetwork,
        tasks.direct_batch,
        tasks.direct_loss,
        "disparity_px",
        learned.match_directly,
        learned.DIRECT_WEIGHTS,
    ),
}


class Outcome(NamedTuple):
    losses: list[float]
    export_difference: float
    errors: list[dict[str, Any]]
    """Mean errors on what was kept out of training, beside the shipped network's."""


def train_stereo(
    output: PathLike,
    scenes: Sequence[PathLike] = (),
    method: str = "structured-light",
    steps: int | None = None,
    seed: int = 0,
) -> Outcome:
    """Train and export a network. Called again after an interruption, it resumes from `OUTPUT.checkpoint`.

    Without `scenes` it starts afresh and sees rendered scenes only. With folders from `LitScene.write` it
    starts from the shipped weights, and half of what it sees comes from them, less their lowest quarter.
    """
    if method not in _METHODS:
        raise unknown_name("learned method", method, _METHODS)
    if Path(output).suffix.lower() != ".onnx" or Path(output).is_dir():
        raise InputError(
            "the network is saved as one ONNX file", "Name a file that ends in .onnx", file=output
        )
    chosen, defaults = _METHODS[method], FINE_TUNING if scenes else FRESH
    budget = Budget(steps or defaults.steps, seed, defaults.learning_rate)
    own = [_prepared(folder) for folder in scenes]
    if own:
        refuse_overwriting(output, chosen.shipped)

    def build() -> nn.Module:
        network = chosen.network()
        if own:
            load_weights(network, chosen.shipped)
        return network

    def frame(rng: np.random.Generator) -> StereoFrame:
        if own and rng.random() < 0.5:
            return _crop(own[rng.integers(len(own))], rng)
        return tasks.rendered_frame(rng)

    name = " and ".join([method, *(str(Path(folder).resolve()) for folder in scenes)])
    task = Task(
        name, build, lambda rng: chosen.batch([frame(rng) for _ in range(tasks.PAIRS_PER_STEP)]), chosen.loss
    )
    checkpoint = Path(f"{output}.checkpoint")
    network, losses = train(task, budget, checkpoint)

    frames = [unseen_frame(number) for number in range(_UNSEEN_FRAMES)]
    examples = [{"pairs": tasks.grey_pairs([one])} for one in (frames[0], frame(np.random.default_rng(seed)))]
    metadata = {"method": method, "steps": str(budget.steps), "seed": str(seed), "real_scenes": str(len(own))}
    difference = export_onnx(network, output, examples, [chosen.output], metadata)
    checkpoint.unlink()

    held_out = {"unseen simulated scenes": [(LitScene(one.images, one.disparity_px), 0) for one in frames]}
    for folder, scene in zip(scenes, own, strict=True):
        held_out[f"lowest quarter of {folder}"] = [(scene, _training_rows(scene))]
    errors = [
        {
            "held_out": label,
            "error_px": _mean_error_px(chosen, Path(output), parts),
            "shipped_error_px": _mean_error_px(chosen, chosen.shipped, parts),
        }
        for label, parts in held_out.items()
    ]
    return Outcome(losses, difference, errors)


def _prepared(folder: PathLike) -> LitScene:
    """The scene as the network would see it: grey, and shifted and shrunk into its range."""
    images, disparity_px = LitScene.read(folder)
    lowest, highest = np.nanpercentile(disparity_px, (0.5, 99.5))
    margin = 2 + 0.1 * (highest - lowest)
    search = range(int(lowest - margin), int(highest + margin) + 1)
    framing = learned.Framing(images.shape[1], images.shape[2], search)
    disparity_px[..., [0, -1]] = np.nan  # Margins repeat these columns, and hold no measurement.
    shrunk_px = (
        framing.enter(disparity_px[0], disparity_px[1], cv2.INTER_NEAREST_EXACT) - framing.search.start
    ) * framing.scale
    shrunk_px[shrunk_px < 0] = np.nan
    scene = LitScene(framing.enter(grey(images[0]), grey(images[1])), shrunk_px.astype(np.float32))
    # Where an image is clipped there is nothing to learn from but the scene's layout.
    scene.disparity_px[np.array([learned.blank(image) for image in scene.images])] = np.nan
    if np.isnan(scene.disparity_px[0]).all():
        raise InputError(
            "the images are blank wherever disparity is known", "Lower the exposure", file=folder
        )
    if _training_rows(scene) < tasks.CROP_HEIGHT or framing.size[0] < tasks.CROP_WIDTH:
        raise InputError(
            f"shrunk to fit its disparities into {LARGEST_DISPARITY_PX} px, this scene is only "
            f"{framing.size[0]}x{framing.size[1]}, too small to train on",
            "Capture larger images, or a scene of less depth",
            file=folder,
        )
    return scene


def _training_rows(scene: LitScene) -> int:
    """How many rows lie above the lowest quarter of the measured pixels."""
    rows = np.nonzero(np.isfinite(scene.disparity_px))[1]
    return int(np.quantile(rows, 1 - _HELD_OUT_SHARE))


def _crop(scene: LitScene, rng: np.random.Generator) -> StereoFrame:
    """The right view is cut further along at random, so that a scene's depths cannot be learned by heart."""
    spare_px = scene.images.shape[2] - tasks.CROP_WIDTH
    shift_px = int(rng.integers(min(LARGEST_DISPARITY_PX // 2, spare_px) + 1))
    top, left = rng.integers((_training_rows(scene) - tasks.CROP_HEIGHT + 1, spare_px - shift_px + 1))
    windows = [
        np.s_[view, top : top + tasks.CROP_HEIGHT, start : start + tasks.CROP_WIDTH]
        for view, start in enumerate((left, left + shift_px))
    ]
    images = np.array([scene.images[window] for window in windows])
    disparity_px = np.array([scene.disparity_px[window] for window in windows])
    return StereoFrame(
        images[..., None].repeat(3, axis=3), disparity_px + shift_px, np.isfinite(disparity_px)
    )


def _mean_error_px(method: _Method, model: Path, parts: Sequence[tuple[LitScene, int]]) -> float:
    """Over scenes, each scored from a given row down."""
    search = range(LARGEST_DISPARITY_PX + 1)
    errors_px = [
        mean_error_px(method.match(*scene.images, search, model).disparity[top:], scene.disparity_px[0, top:])
        for scene, top in parts
    ]
    return float(np.mean(errors_px))
