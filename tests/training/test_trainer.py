from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from trocar.core.errors import InputError, TrocarError
from trocar.training.export import export_onnx, load_weights
from trocar.training.trainer import Budget, Task, train
from trocar.vision.inference import Network

BUDGET = Budget(steps=12, seed=3)


def draw(rng):
    x = rng.normal(size=(8, 2, 4, 4)).astype(np.float32)
    return {"x": x, "y": 2 * x[:, :1] - x[:, 1:] + 0.5}


def squared_error(network, batch):
    return (network(batch["x"]) - batch["y"]).square().mean()


def noisy_network():
    return nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Dropout(), nn.Conv2d(4, 1, 1))


TASK = Task("toy", noisy_network, draw, squared_error)


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


def test_it_finds_a_known_linear_map():
    task = replace(TASK, build=lambda: nn.Conv2d(2, 1, 1))
    network, _ = train(task, Budget(300, learning_rate=0.1, weight_decay=0))
    assert [*network.weight.ravel().tolist(), network.bias.item()] == pytest.approx([2, -1, 0.5], abs=0.02)


def test_an_interrupted_run_ends_exactly_as_an_unbroken_one(tmp_path):
    draws = []

    def interrupted(rng):
        draws.append(1)
        if len(draws) == 8:
            raise KeyboardInterrupt
        return draw(rng)

    task = replace(TASK, draw_batch=interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(task, BUDGET, tmp_path / "state", save_every=5)
    resumed, unbroken = train(task, BUDGET, tmp_path / "state"), train(TASK, BUDGET)
    assert len(draws) == 8 + 7
    assert resumed.losses == unbroken.losses and same_weights(resumed.network, unbroken.network)
    assert train(TASK, replace(BUDGET, seed=4)).losses != unbroken.losses


def test_a_foreign_checkpoint_is_refused_and_kept(tmp_path):
    train(TASK, BUDGET, tmp_path / "state")
    with pytest.raises(InputError, match="seed 3, not 4"):
        train(TASK, replace(BUDGET, seed=4), tmp_path / "state")
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(InputError, match="not a training checkpoint"):
        train(TASK, BUDGET, tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(TrocarError, match="nan at step 1"):
        train(replace(TASK, loss=lambda *both: squared_error(*both) * np.nan), BUDGET)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Sequential(nn.Conv2d(3, 2, 3, padding=1), nn.BatchNorm2d(2), nn.Tanh())

    def forward(self, image, state):
        state = self.mix(torch.cat([image, state], 1))
        return state.sum(1), state


def frames(height):
    values = np.random.default_rng(0).random((1, 3, height, 6), np.float32)
    return {"image": values[:, :1], "state": values[:, 1:]}


def test_a_recurrent_network_exports_with_free_axes_and_loads_back(tmp_path):
    network, fresh, file = Recurrent(), Recurrent(), tmp_path / "toy.onnx"
    network.mix[1].running_mean += 0.3
    export_onnx(network, file, [frames(4), frames(7)], ["mask", "next_state"], {"job": "toy"})
    exported = Network(file)
    wanted = network(*map(torch.tensor, frames(9).values()))[1].detach()
    np.testing.assert_allclose(exported(**frames(9))["next_state"], wanted, atol=1e-5)
    assert exported.metadata["job"] == "toy" and b"test_trainer.py" not in file.read_bytes()
    load_weights(fresh, file)
    assert same_weights(fresh, network)
    with pytest.raises(InputError, match="no weights"):
        load_weights(noisy_network(), file)


def test_an_export_that_differs_from_pytorch_is_not_written(tmp_path):
    class TwoFaced(nn.Module):
        def forward(self, x):
            return x * (2 if torch.compiler.is_exporting() else 3)

    with pytest.raises(TrocarError, match="differs from PyTorch"):
        export_onnx(TwoFaced(), tmp_path / "toy.onnx", [{"x": np.ones(3, np.float32)}], ["y"])
    assert not list(tmp_path.iterdir())
