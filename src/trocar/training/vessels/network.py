"""The Rec-FCN: a residual encoder-decoder whose deeper skip connections pass through recurrent units.

Frames are packed by time: first every clip's first frame, then the second frames of the clips that have one,
and so on, with `counts` frames at each time. So stills and clips share a batch, and its normalisation.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Unit = Literal["gru", "lstm", "rnn", "none"]

STEM_STRIDE = 4
_MEMORY_CHANNELS = 16
_SHIFTS = 16
_GATES = {"rnn": 1, "gru": 3, "lstm": 4}


def normalised(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (size - stride + 1) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, width: int, deep: bool = False) -> None:
        super().__init__()
        first = [normalised(width, width), nn.ReLU(inplace=True)] if deep else []
        self.body = nn.Sequential(*first, normalised(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.body(features))


class Memory(nn.Module):
    """A convolutional recurrent unit, whose output is added to the features that pass through it."""

    def __init__(self, width: int, unit: Unit) -> None:
        super().__init__()
        self.unit = unit
        self.state_channels = _MEMORY_CHANNELS * (2 if unit == "lstm" else 1)
        self.from_input = nn.Conv2d(width, _GATES[unit] * _MEMORY_CHANNELS, 1)
        self.from_state = nn.Conv2d(_MEMORY_CHANNELS, _GATES[unit] * _MEMORY_CHANNELS, 3, padding=1)
        self.output = nn.Conv2d(_MEMORY_CHANNELS, width, 1)

    def forward(self, features: Tensor, counts: Sequence[int], state: Tensor | None) -> tuple[Tensor, Tensor]:
        driven = self.from_input(features)
        if state is None:
            state = torch.zeros_like(driven[: counts[0], :1]).expand(-1, self.state_channels, -1, -1)
        remembered = []
        for drive in driven.split(list(counts)):
            state = self._advance(drive, state[: drive.shape[0]])
            remembered.append(state[:, :_MEMORY_CHANNELS])
        return features + self.output(torch.cat(remembered)), state

    def _advance(self, drive: Tensor, state: Tensor) -> Tensor:
        recalled = self.from_state(state[:, :_MEMORY_CHANNELS])
        if self.unit == "rnn":
            return torch.tanh(drive + recalled)
        if self.unit == "lstm":
            admit, forget, show, news = (drive + recalled).chunk(4, dim=1)
            cell = forget.sigmoid() * state[:, _MEMORY_CHANNELS:] + admit.sigmoid() * news.tanh()
            return torch.cat([show.sigmoid() * cell.tanh(), cell], dim=1)
        gated = 2 * _MEMORY_CHANNELS
        reset, keep = (drive[:, :gated] + recalled[:, :gated]).sigmoid().chunk(2, dim=1)
        news = torch.tanh(drive[:, gated:] + reset * recalled[:, gated:])
        mixed: Tensor = news + keep * (state - news)
        return mixed


class Hourglass(nn.Module):
    """Halves the resolution once for each further width, and comes back up through the skip connections."""

    def __init__(self, widths: Sequence[int], unit: Unit, deep: bool) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(normalised(fine, coarse, stride=2), nn.ReLU(inplace=True), Residual(coarse, deep))
            for fine, coarse in steps
        )
        self.memories = nn.ModuleList(Memory(width, unit) for width in widths[1:] if unit != "none")
        self.narrow = nn.ModuleList(normalised(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(Residual(fine) for fine, _ in steps)

    def forward(
        self, features: Tensor, counts: Sequence[int], states: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        skips, next_states = [features], []
        for level in self.down:
            skips.append(level(skips[-1]))
        for index, memory in enumerate(self.memories):
            skips[index + 1], state = memory(skips[index + 1], counts, states[index] if states else None)
            next_states.append(state)
        features = skips.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            features = up(skips.pop() + functional.interpolate(narrow(features), scale_factor=2.0))
        return features, next_states


class RecFCN(nn.Module):
    """Gives `outputs` planes of logits, at `detail` / 4 of the input's resolution."""

    def __init__(self, widths: Sequence[int], outputs: int, detail: int, unit: Unit, deep: bool) -> None:
        super().__init__()
        stem = normalised(2, widths[0], 2 * STEM_STRIDE, STEM_STRIDE)
        self.stem = nn.Sequential(stem, nn.ReLU(inplace=True), Residual(widths[0]))
        self.hourglass = Hourglass(widths, unit, deep)
        self.head = nn.Sequential(nn.Conv2d(widths[0], outputs * detail**2, 1), nn.PixelShuffle(detail))

    def forward(
        self, images: Tensor, counts: Sequence[int], states: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        return self.decode(self.stem(images), counts, states)

    def decode(
        self, stem: Tensor, counts: Sequence[int], states: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        features, next_states = self.hourglass(stem, counts, states)
        return self.head(features), next_states


def ultrasound_network(unit: Unit = "gru") -> RecFCN:
    """From B-mode and flow speed to two logits: vessel against background, and artery against vein."""
    return RecFCN((32, 48, 64, 96), outputs=2, detail=2, unit=unit, deep=True)


def infrared_network(unit: Unit = "gru") -> RecFCN:
    """From brightness and relief to the logit of a vein."""
    return RecFCN((32, 32, 48, 64), outputs=1, detail=4, unit=unit, deep=False)


class Disparity(nn.Module):
    """The near-infrared network's second decoder, which shares the first one's stem.

    It compares the two views at every second pixel of disparity, and gives disparity at 1/8 resolution.
    """

    def __init__(self, unit: Unit = "gru") -> None:
        super().__init__()
        self.merge = nn.Sequential(normalised(32 + _SHIFTS, 32), nn.ReLU(inplace=True))
        self.hourglass = Hourglass((32, 32, 48), unit, deep=False)
        self.head = nn.Conv2d(32, _SHIFTS, 3, padding=1)

    def forward(
        self, stem: Tensor, reliefs: Tensor, counts: Sequence[int], states: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        left, right = functional.avg_pool2d(reliefs, 2).chunk(2, dim=1)
        right, columns = functional.pad(right, (_SHIFTS, 0)), left.shape[-1]
        shifted = torch.cat(
            [right[..., _SHIFTS - by : _SHIFTS - by + columns] for by in range(_SHIFTS)], dim=1
        )
        costs = torch.log(functional.avg_pool2d((left - shifted).abs(), 4) + 0.02)
        costs = costs - costs.mean(dim=1, keepdim=True)
        merged = self.merge(torch.cat([functional.avg_pool2d(stem, 2), 3 * costs], dim=1))
        features, next_states = self.hourglass(merged, counts, states)
        chances = (self.head(features).float() - 2 * costs).softmax(dim=1)
        steps_px = 2.0 * torch.arange(_SHIFTS, device=chances.device)
        return (chances * steps_px[:, None, None]).sum(dim=1, keepdim=True), next_states


class StereoRecFCN(nn.Module):
    def __init__(self, unit: Unit = "gru") -> None:
        super().__init__()
        self.masks = infrared_network(unit)
        self.disparity = Disparity(unit)
