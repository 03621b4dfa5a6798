"""The Rec-FCN one frame at a time, with its state as inputs and outputs: the form in which it is saved."""

import numpy as np
import torch
from torch import Tensor, nn

from trocar.core.files import PathLike
from trocar.training.export import export_onnx, load_weights
from trocar.training.vessels.network import RecFCN, StereoRecFCN
from trocar.vision.vessels.labels import Modality
from trocar.vision.vessels.planes import INFRARED_SIDE, ULTRASOUND_SIDE


class _Streaming(nn.Module):
    def __init__(self, network: RecFCN | StereoRecFCN) -> None:
        super().__init__()
        self.masks = network.masks if isinstance(network, StereoRecFCN) else network
        self.disparity = network.disparity if isinstance(network, StereoRecFCN) else None

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        planes, *states = inputs
        stem = self.masks.stem(planes if self.disparity is None else planes[:, :2])
        own = len(self.masks.hourglass.memories)
        logits, next_states = self.masks.decode(stem, [1], states[:own])
        if self.disparity is None:
            return logits, *next_states
        disparity_px, further_states = self.disparity(stem, planes[:, 1:], [1], states[own:])
        return logits, disparity_px, *next_states, *further_states


def save(network: RecFCN | StereoRecFCN, modality: Modality, path: PathLike) -> float:
    """Returns how far ONNX Runtime's outputs are from PyTorch's."""
    streaming, rng = _Streaming(network).eval(), np.random.default_rng(0)
    results = ["logits"] if streaming.disparity is None else ["logits", "disparity_px"]
    side = ULTRASOUND_SIDE if modality == "us" else INFRARED_SIDE
    planes = rng.random((1, 1 + len(results), side, side), np.float32)
    with torch.no_grad():
        states = streaming(torch.as_tensor(planes))[len(results) :]
    named = {f"state_{index}": state.contiguous().numpy() for index, state in enumerate(states)}
    outputs = [*results, *(f"next_{name}" for name in named)]
    return export_onnx(streaming, path, [{"planes": planes, **named}], outputs, {"trocar.modality": modality})


def load(network: RecFCN | StereoRecFCN, path: PathLike) -> None:
    load_weights(_Streaming(network), path)
