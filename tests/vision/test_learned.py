import subprocess
import sys

import cv2
import numpy as np
import pytest
from scipy.signal import correlate2d

from trocar.core.errors import InputError
from trocar.formats.images import read_image, write_image
from trocar.phantoms.rendering.scenes import unseen_frame
from trocar.vision import match
from trocar.vision.correlation import correlate_stripes
from trocar.vision.inference import load_network
from trocar.vision.learned import DIRECT_WEIGHTS, STRIPE_WEIGHTS
from trocar.vision.pairs import TRUSTED
from trocar.vision.scoring import depth_error_mm, mean_error_px, read_scenes

METHODS = ["structured-light", "stripes-only", "direct-regression"]


def shifted_pair(disparity_px, height=90, width=301):
    noise = np.random.default_rng(0).random((height, width + 600), np.float32)
    texture = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 1.5), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return texture[:, 300 : 300 + width], texture[:, 300 + disparity_px : 300 + disparity_px + width]


def test_correlation_agrees_with_scipy():
    left, right = np.random.default_rng(0).random((2, 3, 14, 40), np.float32)
    disparity, peak = correlate_stripes(left, right, 9)
    for y, x in [(5, 13), (7, 25), (8, 34)]:
        window, band = (
            2 * left[:, y - 5 : y + 6, x - 5 : x + 6] - 1,
            2 * right[:, y - 5 : y + 6, x - 13 : x + 6] - 1,
        )
        products = sum(correlate2d(*planes, "valid") for planes in zip(band, window, strict=True))
        energies = correlate2d((band**2).sum(axis=0), np.ones((11, 11)), "valid")
        scores = (products / np.sqrt(energies * (window**2).sum()))[0, ::-1]
        best = scores.argmax()
        top = best
        if 0 < best < 8:
            parabola = np.polynomial.Polynomial.fit(best + np.arange(-1, 2), scores[best - 1 : best + 2], 2)
            (top,) = parabola.deriv().roots()
            scores[best] = parabola(top)
        assert (disparity[y, x], peak[y, x]) == pytest.approx((top, scores[best]), abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_unseen_simulated_scenes(method):
    frames = [unseen_frame(seed) for seed in range(100, 106)]
    found = [match(*frame.images, 47, method=method) for frame in frames]
    truths = [frame.disparity_px[0] for frame in frames]
    assert (
        np.mean([mean_error_px(one.disparity, truth) for one, truth in zip(found, truths, strict=True)]) < 0.7
    )
    disparities, confidences = np.swapaxes(found, 0, 1)
    wrong, trusted = np.abs(disparities - truths) > 2, confidences >= TRUSTED
    assert trusted.mean() > 0.6 and wrong[trusted].mean() < 0.2 * wrong[~trusted].mean()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("disparity_px", "lowest", "highest"), [(-20, -30, 10), (110, 0, 150), (95, 80, 120)]
)
def test_disparities_outside_the_networks_own_range(method, disparity_px, lowest, highest):
    left, right = shifted_pair(disparity_px)
    found = match(left, right, highest, min_disparity=lowest, method=method, check=False)
    assert found.disparity.shape == left.shape and found.disparity.dtype == np.float32
    assert mean_error_px(found.disparity, np.full(left.shape, disparity_px)) < 1.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(8, 8), (96, 200)])
def test_a_blank_pair_is_dense_and_never_trusted(method, shape):
    blank = np.full(shape, 90, np.uint8)
    found = match(blank, blank, 40, method=method)
    assert np.isfinite(found.disparity).all() and (found.confidence < TRUSTED).all()


@pytest.mark.parametrize(("method", "most_mm"), [("structured-light", 0.55), ("stripes-only", 1)])
def test_the_real_laparoscopic_pair(data, method, most_mm):
    (scene,) = read_scenes(data / "stereo" / "stereo-opencas-ct")
    found = match(scene.left, scene.right, 63, method=method)
    assert depth_error_mm(found.disparity, scene.truth, 450 * 4.38)[0] < most_mm


def test_the_command_runs_without_torch(tmp_path):
    for name, image in zip(("left.png", "right.png"), shifted_pair(9), strict=True):
        write_image(tmp_path / name, image)
    script = "import sys; sys.modules['torch'] = None; from trocar.cli.app import main; main()"

    def run(arguments):
        command = [sys.executable, "-c", script, *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    assert run("stereo left.png right.png --method structured-light -o found.pfm").returncode == 0
    assert np.median(read_image(tmp_path / "found.pfm")) == pytest.approx(9, abs=0.3)
    training = run("light train -o new.onnx")
    assert training.returncode == 2 and 'pip install "trocar[train]"' in training.stderr


def test_a_wrong_model_is_explained(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(STRIPE_WEIGHTS.read_bytes()[:5000])
    causes = {
        tmp_path / "no.onnx": "no such file",
        tmp_path / "cut.onnx": "not a usable",
        DIRECT_WEIGHTS: "stripes",
    }
    for model, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            match(*shifted_pair(9), 30, method="structured-light", model=model)


def test_the_number_of_threads_does_not_change_the_stripes():
    pairs = np.random.default_rng(0).random((1, 2, 64, 192), np.float32)
    one, two = (load_network(STRIPE_WEIGHTS, threads)(pairs=pairs)["stripes"] for threads in (1, 2))
    np.testing.assert_allclose(one, two, atol=1e-5)
