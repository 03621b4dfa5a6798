"""The small recurrent network that reads a track's signs, and how it is taught."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from trocar.core.files import PathLike
from trocar.training.export import export_onnx
from trocar.training.kinds.histories import UNSHOWN, History, Truth
from trocar.training.trainer import Budget, Task, train
from trocar.vision.vessels.evidence import HEARTBEAT_S, SAMPLES, Sign, Signs

BUDGET = Budget(2500, learning_rate=6e-3, weight_decay=0.1)

_WIDTH, _BATCH, _SHOWN = 48, 96, int(Sign.VOTE)
_SIGNED = [sign for sign in Sign if sign.name.endswith(("_POLARITY", "_FLOW")) and sign != Sign.UNEVEN_FLOW]
_SPEEDS = [sign for sign in Sign if sign.name.endswith(("_SPEED", "_FLOW", "_SD", "FASTEST"))]
_SIZES = slice(Sign.LOG_WIDTH, Sign.LOG_AREA + 1)
_SWAPPED_SHARE, _FORGIVEN = 0.05, 15


class Classifier(nn.Module):
    """From signs (tracks, frames, signs) to each frame's logits of `Truth`, given the frames up to it."""

    signed: Tensor
    centres: Tensor
    scales: Tensor

    def __init__(self, examples: Signs) -> None:
        super().__init__()
        self.register_buffer("signed", torch.as_tensor(np.isin(np.arange(_SHOWN), _SIGNED)))
        features = self._features(torch.as_tensor(examples)).flatten(0, 1)
        self.register_buffer("centres", features.mean(0))
        self.register_buffer("scales", 1 / (features.std(0) + 1e-3))
        self.embed = nn.Linear(features.shape[1], _WIDTH)
        self.memory = nn.LSTM(_WIDTH, _WIDTH, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * _WIDTH, 32), nn.ReLU(), nn.Linear(32, len(Truth)))

    def _features(self, signs: Tensor) -> Tensor:
        # Red and blue swap with the probe's tilt, so colour counts only against the vessel's own usual one.
        usual = (signs[..., Sign.CORE_POLARITY, None] + signs[..., Sign.RIM_POLARITY, None]).cumsum(1).sign()
        signs = torch.where(self.signed, signs * usual, signs)
        changes = signs - torch.cat([signs[:, :1], signs[:, :-1]], 1)
        counts = torch.arange(1, SAMPLES + 1, device=signs.device)[:, None]
        means = signs.cumsum(1) / counts
        deviations = (signs - means).abs().cumsum(1) / counts
        return torch.cat([signs, means, *(part / (part.abs() + 0.1) for part in (changes, deviations))], 2)

    def forward(self, signs: Tensor) -> Tensor:
        seen = torch.relu(self.embed((self._features(signs) - self.centres) * self.scales))
        logits: Tensor = self.head(torch.cat([seen, self.memory(seen)[0]], 2))
        return logits


def train_classifier(histories: Sequence[History], budget: Budget = BUDGET) -> Classifier:
    long = [history for history in histories if (history.truths[10:] != UNSHOWN).any()]
    signs = np.zeros((len(long), SAMPLES, _SHOWN), np.float32)
    truths = np.full((len(long), SAMPLES), UNSHOWN)
    for index, history in enumerate(long):
        signs[index, : len(history.signs)] = history.signs[:, :_SHOWN]
        truths[index, : len(history.signs)] = history.truths
    build = partial(Classifier, signs[:1000])
    return train(Task("vessel kinds", build, partial(_batch, signs, truths), _loss), budget).network


def save(classifier: Classifier, path: PathLike) -> None:
    rng = np.random.default_rng(0)
    examples = [{"signs": rng.random((tracks, SAMPLES, _SHOWN), np.float32)} for tracks in (2, 1)]
    export_onnx(classifier, path, examples, ["logits"])


def _batch(all_signs: Signs, all_truths: NDArray[Any], rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    chosen, others = rng.integers(len(all_signs), size=(2, _BATCH))
    signs, truths, frames = all_signs[chosen], all_truths[chosen], np.arange(SAMPLES)
    lengths = signs.any(2).sum(1, keepdims=True)
    # Backwards in time, at times.
    order = np.where((rng.random((_BATCH, 1)) < 0.3) & (frames < lengths), lengths - 1 - frames, frames)
    elapsed_s = signs[..., Sign.ELAPSED_S]
    signs, truths = np.take_along_axis(signs, order[..., None], 1), np.take_along_axis(truths, order, 1)
    signs[..., Sign.ELAPSED_S] = elapsed_s
    # A track that slips on to another vessel is the likeliest way to a wrong name, and too rare to learn.
    start = rng.integers(1, SAMPLES, (_BATCH, 1))
    swapped = (frames >= start) & (start < lengths) & (rng.random((_BATCH, 1)) < _SWAPPED_SHARE)
    signs[swapped], truths[swapped] = all_signs[others][swapped], all_truths[others][swapped]
    # Nor may a pulse be soon forgotten.
    pulsed = (truths == Truth.ARTERY).cumsum(1)
    pulsed[:, _FORGIVEN:] -= pulsed[:, :-_FORGIVEN].copy()
    truths[(truths == Truth.VEIN) & (pulsed > 1)] = Truth.NEITHER
    signs[..., _SPEEDS] *= rng.lognormal(0, 0.1, (_BATCH, 1, 1)).astype(np.float32)
    signs[..., _SIZES] += rng.normal(0, 0.12, (_BATCH, 1, 1)) * (1, 1, 2)
    early = signs[..., Sign.ELAPSED_S].cumsum(1) < 0.9 * HEARTBEAT_S
    return {"signs": signs, "truths": truths, "weights": np.where(early, 0.15, 1).astype(np.float32)}


def _loss(classifier: Classifier, batch: Mapping[str, Tensor]) -> Tensor:
    with torch.autocast(batch["signs"].device.type, enabled=False):  # Too small to gain from it.
        logits = classifier(batch["signs"]).transpose(1, 2)
    return (functional.cross_entropy(logits, batch["truths"], reduction="none") * batch["weights"]).mean()
