import json

import cv2
import numpy as np
import pytest
import torch

from trocar.phantoms.rendering.scenes import unseen_frame
from trocar.training import stereo_tasks as tasks
from trocar.training.export import load_weights
from trocar.training.stereo import _crop
from trocar.training.stereo_networks import StripeNetwork, correlate_rows
from trocar.training.trainer import Budget, Task, train
from trocar.vision import LitScene
from trocar.vision.learned import STRIPE_WEIGHTS, predict
from trocar.vision.stripes import projector_columns, stripes


def test_blocked_correlation_equals_a_product_for_each_shift():
    own, other = torch.randn(2, 2, 5, 3, 96, generator=torch.Generator().manual_seed(0))
    found = correlate_rows(own, other)
    for shift in range(32):
        wanted = (own[..., shift:] * other[..., : 96 - shift]).sum(1)
        torch.testing.assert_close(found[:, shift, :, shift:], wanted)
        assert not found[:, shift, :, :shift].any()


def test_the_last_layer_draws_the_projectors_gray_code_from_a_sure_shift():
    network = StripeNetwork()
    network.unet.forward = lambda _: torch.eye(32)[11].expand(2, 8, 96, 32)
    found = network(torch.zeros(1, 2, 16, 192))[0].detach().numpy()
    wanted = stripes(projector_columns(np.full((2, 16, 192), 22, np.float32)))
    on_an_edge = np.abs(found - 0.5) < 0.01
    assert on_an_edge.mean() < 0.1
    np.testing.assert_array_equal(found.round()[~on_an_edge], wanted[~on_an_edge])


def test_the_shipped_weights_are_this_networks():
    network = StripeNetwork().eval()
    load_weights(network, STRIPE_WEIGHTS)
    pair = np.array([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in unseen_frame(0).images[:, :64]])
    wanted = network(torch.tensor(pair[None] / np.float32(255)))[0].detach()
    np.testing.assert_allclose(predict(pair, STRIPE_WEIGHTS, "stripes"), wanted, atol=1e-3)


def test_the_stripe_network_learns_from_stripes_alone():
    batch = tasks.stripe_batch([tasks.rendered_frame(np.random.default_rng(0))])
    assert set(batch) == {"pairs", "stripes"} and set(np.unique(np.nan_to_num(batch["stripes"]))) == {0, 1}
    losses = train(Task("one pair", StripeNetwork, lambda _: batch, tasks.stripe_loss), Budget(12)).losses
    assert losses[-1] < 0.6 * losses[0]


def test_crops_of_a_labs_scene_keep_true_disparities_and_stay_above_the_held_out_rows():
    rows, columns = np.indices((200, 240))
    places = 1000 * rows + columns
    scene = LitScene(np.array([places, places + 5]), np.full((2, 200, 240), 5, np.float32))
    crops = [_crop(scene, np.random.default_rng(seed)) for seed in range(30)]
    for crop in crops:
        left, right = crop.images[..., 0]
        np.testing.assert_array_equal(crop.disparity_px, [right - left] * 2)
        assert left.max() // 1000 < 150
    assert len({crop.disparity_px.max() for crop in crops}) > 5


def test_fine_tuning_on_a_scene_with_disparities_beyond_the_networks_range(trocar, tmp_path):
    frame = unseen_frame(3)
    images = np.array([frame.images[0, :, :-70], frame.images[1, :, 70:]])
    disparity_px = np.array([frame.disparity_px[0, :, :-70], frame.disparity_px[1, :, 70:]]) + 70
    disparity_px[0, :, :95] = disparity_px[1, :, -95:] = np.nan  # Only one camera sees these.
    LitScene(images, disparity_px).write(tmp_path)
    result = trocar("light", "train", tmp_path, "--steps", 2, "-o", tmp_path / "lab.onnx", "--json")
    simulated, own = json.loads(result.out)["errors"]
    assert simulated["error_px"] < 1 and own["error_px"] < 1 and own["error_px"] != own["shipped_error_px"]
    assert [file.name for file in tmp_path.glob("lab*")] == ["lab.onnx"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o net.pt", "ends in .onnx"),
        ("-o net.onnx --method direct", "direct-regression"),
        ("-o net.onnx nowhere", "has no left.png"),
        ("-o net.onnx tiny", "too small to train on"),
        ("-o net.onnx clipped", "Lower the exposure"),
    ],
)
def test_bad_input_is_refused_before_training(trocar, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    noise, disparity_px = np.random.default_rng(0).integers(256, size=(2, 40, 40)), np.ones((2, 40, 40), "f")
    LitScene(noise.astype(np.uint8), disparity_px).write("tiny")
    LitScene(np.full_like(noise, 255, np.uint8), disparity_px).write("clipped")
    result = trocar("light", "train", *arguments.split())
    assert result.code == 2 and message in result.err
