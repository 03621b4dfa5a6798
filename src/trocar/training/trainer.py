"""The one training loop. A result depends on the seed and the number of steps, never on time or restarts."""

import math
import pickle
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trocar.core.errors import InputError, TrocarError
from trocar.core.files import PathLike, atomic_path
from trocar.core.progress import with_progress

_Network = TypeVar("_Network", bound=nn.Module)

_WARM_UP_SHARE = 0.03
_LARGEST_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Budget:
    """AdamW, whose rate rises briefly to `learning_rate` and then falls in a straight line to zero."""

    steps: int
    seed: int = 0
    learning_rate: float = 3e-3
    weight_decay: float = 0.01

    def rate_at(self, step: int) -> float:
        warmed = min(1.0, (step + 1) / (_WARM_UP_SHARE * self.steps))
        return self.learning_rate * warmed * (1 - step / self.steps)


@dataclass(frozen=True)
class Task(Generic[_Network]):
    name: str
    """Names the network and its data. A checkpoint resumes only a task of the same name."""
    build: Callable[[], _Network]
    draw_batch: Callable[[np.random.Generator], Mapping[str, NDArray[Any]]]
    """Takes all its randomness from the generator. For a recurrent network a batch holds whole clips."""
    loss: Callable[[_Network, Mapping[str, Tensor]], Tensor]
    """Runs the network on a batch, under bfloat16 autocast where the hardware has it."""


class Trained(NamedTuple, Generic[_Network]):
    network: _Network
    """On the CPU, in evaluation mode."""
    losses: list[float]


def train(
    task: Task[_Network], budget: Budget, checkpoint: PathLike | None = None, save_every: int = 50
) -> Trained[_Network]:
    """Train on a GPU if there is one. If `checkpoint` exists, carry on from it."""
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    torch.manual_seed(budget.seed % 2**63)
    network = task.build().to(device)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=budget.weight_decay, fused=True)
    run = {"task": task.name, **asdict(budget)}
    losses = _resume(checkpoint, run, network, optimiser) if checkpoint and Path(checkpoint).exists() else []
    network.train()
    for step in with_progress(range(len(losses), budget.steps), "Training"):
        rng = np.random.default_rng([budget.seed, step])
        torch.manual_seed(rng.integers(2**63))
        batch = {name: torch.as_tensor(array, device=device) for name, array in task.draw_batch(rng).items()}
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            loss = task.loss(network, batch)
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise TrocarError(
                f"the loss is {losses[-1]} at step {step + 1}", "Check the data, or lower the learning rate"
            )
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT_NORM)
        optimiser.param_groups[0]["lr"] = budget.rate_at(step)
        optimiser.step()
        if checkpoint and (len(losses) % save_every == 0 or len(losses) == budget.steps):
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            with atomic_path(checkpoint) as scratch, scratch.open("wb") as file:
                torch.save({"run": run, "losses": losses, **state}, file)
    return Trained(network.cpu().eval(), losses)


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _resume(
    checkpoint: PathLike, run: Mapping[str, Any], network: nn.Module, optimiser: torch.optim.Optimizer
) -> list[float]:
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        changes = [f"{key} {old}, not {run[key]}" for key, old in saved["run"].items() if old != run[key]]
    except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError) as error:
        raise InputError("this is not a training checkpoint", "Move or delete it", file=checkpoint) from error
    if changes:
        raise InputError(
            f"this checkpoint is from another run ({'; '.join(changes)})",
            "Repeat that run's settings to resume it, or delete the checkpoint to start again",
            file=checkpoint,
        )
    network.load_state_dict(saved["network"])
    optimiser.load_state_dict(saved["optimiser"])
    return list(saved["losses"])
