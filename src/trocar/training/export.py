"""From PyTorch to an ONNX file that is checked against it, and back again for fine-tuning."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx_ir.passes import common as passes
from onnxscript.optimizer import fold_constants
from torch import nn

from trocar.core.errors import InputError, TrocarError
from trocar.core.files import PathLike, atomic_path
from trocar.vision.inference import Network

Inputs = Mapping[str, NDArray[Any]]

_TOLERANCE = 1e-3


def export_onnx(
    network: nn.Module,
    path: PathLike,
    examples: Sequence[Inputs],
    outputs: Sequence[str],
    metadata: Mapping[str, str] | None = None,
) -> float:
    """Write the network, but only if ONNX Runtime agrees with PyTorch on every example.

    Each example holds `forward`'s arguments in order, under their ONNX names. Axes whose size differs between
    the examples stay free, and none of those may be 1 in the first. Returns the largest difference found, as
    a share of that output's range.
    """
    first, *_ = examples
    free_axes = tuple(
        {
            axis: torch.export.Dim.DYNAMIC
            for axis, size in enumerate(array.shape)
            if any(example[name].shape[axis] != size for example in examples)
        }
        for name, array in first.items()
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            tuple(map(torch.as_tensor, first.values())),
            input_names=list(first),
            output_names=list(outputs),
            dynamic_shapes=free_axes if any(free_axes) else None,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # Full optimisation would merge the weights that `load_weights` finds by name. Yet ONNX Runtime picks its
    # fast kernels only once the constants around them are folded.
    weights = set(program.model.graph.initializers.values())
    fold_constants(program.model, should_fold=lambda node: None if weights.isdisjoint(node.inputs) else False)
    # The exporter notes each node's source file, which would tell of the user's folders.
    passes.ClearMetadataAndDocStringPass()(program.model)
    passes.RemoveUnusedNodesPass()(program.model)
    program.model.metadata_props.update(metadata or {})
    with atomic_path(path) as scratch:
        program.save(scratch, external_data=False)
        exported = Network(scratch)
        difference = float(np.max([_difference(network, exported, example) for example in examples]))
        if not difference <= _TOLERANCE:
            raise TrocarError(
                f"the exported network differs from PyTorch's by {difference:.2g} of its output's range",
                "Avoid layers whose behaviour depends on chance or on Python state",
                file=path,
            )
    return difference


def _difference(network: nn.Module, exported: Network, example: Inputs) -> float:
    with torch.no_grad():
        results = network(*map(torch.as_tensor, example.values()))
    wanted = [result.numpy() for result in ([results] if torch.is_tensor(results) else results)]
    pairs = zip(wanted, exported(**example).values(), strict=True)
    return float(np.max([np.abs(found - own).max() / (np.abs(own).max() or 1) for own, found in pairs]))


def load_weights(network: nn.Module, path: PathLike) -> None:
    """Start from the weights in a file that `export_onnx` wrote for this kind of network."""
    Network(path)  # Explains a missing or damaged file.
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    for name, weights in network.state_dict().items():
        if not weights.is_floating_point():
            continue
        if name not in stored or stored[name].shape != weights.shape:
            raise InputError(
                f"this network has no weights {name!r} of shape {tuple(weights.shape)}",
                "Start from one that trocar trained for the same job",
                file=path,
            )
        weights.copy_(torch.tensor(stored[name]))
