"""Teaching a shipped network a lab's own images."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from trocar.core.errors import InputError
from trocar.core.files import PathLike, refuse_overwriting
from trocar.training.trainer import Budget, Task, train
from trocar.training.vessels import infrared, scanners, streaming, ultrasound
from trocar.training.vessels.clips import CLIP_FRAMES, BatchPart, Clip, batches
from trocar.training.vessels.collage import collage
from trocar.training.vessels.network import RecFCN, Unit, infrared_network, ultrasound_network
from trocar.vision.vessels.evaluation import Evaluation, evaluate_cases
from trocar.vision.vessels.labelled import Case, list_cases
from trocar.vision.vessels.labels import Modality, is_vessel
from trocar.vision.vessels.measured_bounds import measure_bounds
from trocar.vision.vessels.networks import SHIPPED
from trocar.vision.vessels.segmenter import Segmenter

_HELD_OUT_SHARE = 0.2
_BATCH = 12


class FineTuned(NamedTuple):
    before: Evaluation
    after: Evaluation
    """The shipped network and the new one, on the groups that were held out."""
    held_out: list[str]
    losses: list[float]
    bounding_vessels: int = 0
    """How many held-out vessels there were to measure its 95% bounds on."""


def fine_tune(
    folder: PathLike,
    output: PathLike,
    modality: Modality,
    *,
    labels: str | None = None,
    steps: int = 600,
    seed: int = 0,
    unit: Unit = "gru",
    from_scratch: bool = False,
) -> FineTuned:
    """Hold out the last fifth of the groups, train on the rest, and save the network as ONNX.

    After an interruption, the same call resumes from a checkpoint beside `output`.
    """
    if unit != "gru" and not from_scratch:
        raise InputError("the shipped networks use a GRU", "Add --from-scratch", place="--unit")
    cases = list_cases(folder, modality, labels)
    inputs = [file for case in cases for pair in case.files for file in pair]
    refuse_overwriting(output, *SHIPPED.values(), Path(folder, "index.csv"), *inputs)
    groups = list(dict.fromkeys(case.group for case in cases))
    if len(groups) < 2:
        raise InputError("one image, clip or group leaves nothing to test on", "Add another", file=folder)
    held_out = groups[-max(1, round(_HELD_OUT_SHARE * len(groups))) :]
    testing = [case for case in cases if case.group in held_out]
    before = evaluate_cases(testing, Segmenter(modality, any_probe=True))
    clips = [_clip(case, modality) for case in cases if case.group not in held_out]
    if not any(is_vessel(clip.labels).any() for clip in clips):
        raise InputError("no mask marks a vessel", "Check the masks, and --labels", file=folder)

    def build() -> RecFCN:
        network = ultrasound_network(unit) if modality == "us" else infrared_network(unit)
        if not from_scratch:
            streaming.load(network, SHIPPED[modality])
        return network

    name = f"{modality} {unit} on {Path(folder).resolve().name} ({len(inputs) // 2} images, labels {labels})"
    loss = ultrasound.loss if modality == "us" else infrared.single_camera_loss
    task = Task(name, build, batches(_mixture(clips, modality, steps)), loss)
    checkpoint = Path(f"{output}.checkpoint")
    trained = train(task, Budget(steps, seed, 3e-3 if from_scratch else 5e-4), checkpoint)
    streaming.save(trained.network, modality, output)
    checkpoint.unlink()
    after = evaluate_cases(testing, Segmenter(modality, output))
    return FineTuned(before, after, held_out, trained.losses, measure_bounds(testing, modality, output))


def _clip(case: Case, modality: Modality) -> Clip:
    frames = [*map(ultrasound.stored if modality == "us" else infrared.stored, case.read())]
    if len({frame.labels.shape for frame in frames}) > 1:
        raise InputError(
            "this clip's frames differ in shape", "Crop them alike", file=case.files[0][0].parent
        )
    return Clip(*map(np.concatenate, zip(*frames, strict=True)))


def _mixture(clips: list[Clip], modality: Modality, steps: int) -> list[BatchPart]:
    if modality == "nir":
        return [BatchPart(clips, infrared.vary, _BATCH), BatchPart(clips, infrared.vary, 1, CLIP_FRAMES)]
    # Simulated duplex stays in the mixture, or the network would forget how to tell veins from arteries.
    return [
        BatchPart(clips, scanners.vary_with_colour, _BATCH - 2, mix=collage),
        BatchPart(clips, scanners.vary, 1, CLIP_FRAMES),
        ultrasound.simulated_part(ultrasound.simulate(min(steps, 300)), 1),
    ]
