import json

import cv2
import numpy as np
import onnx
import pytest

from trocar.core.errors import InputError
from trocar.formats.images import write_image
from trocar.procedures.vein import Segmenter
from trocar.vision.vessels.networks import SHIPPED, checked_network

DARK_IS_VESSEL = "below = Sub(level, image)  logit = Mul(below, gain)"


def network(path, body=DARK_IS_VESSEL, level=0.25, rows=96):
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        net (float[1, 1, 96, 96] image) => (float[1, 1, {rows}, {rows}] logit)
        <float level = {{{level}}}, float gain = {{40}}> {{ {body} }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def discs(radius):
    picture = np.zeros((96, 96), np.uint8)
    for centre in ((24, 24), (72, 24), (24, 72), (72, 72)):
        cv2.circle(picture, centre, radius, 1, -1)
    return picture


def test_a_network_that_cannot_run_live_is_refused_at_once(tmp_path):
    checked_network(network(tmp_path / "good.onnx"), "us")
    for path, modality, cause in (
        (network(tmp_path / "a.onnx", "logit = GlobalAveragePool(image)", rows=1), "us", "planes of finite"),
        (network(tmp_path / "b.onnx", "less = Sub(level, image)  logit = Log(less)"), "us", "finite"),
        (SHIPPED["nir"], "us", "for nir images"),
        (SHIPPED["nir-stereo"], "nir", "stereo pair"),
        (tmp_path / "absent.onnx", "us", "no such file"),
    ):
        with pytest.raises(InputError, match=cause):
            checked_network(path, modality)


def test_measured_bounds_reach_the_drawn_size_and_belong_to_those_weights(trocar, tmp_path):
    model, picture = network(tmp_path / "own.onnx"), 128 - 128 * discs(12)

    def measure(images):
        for index in range(images):
            write_image(tmp_path / "images" / f"{index}.png", picture)
            write_image(tmp_path / "masks" / f"{index}.png", discs(15))
        options = "--modality", "us", "--model", model, "--bounds", "--json"
        return json.loads(trocar("vein", "evaluate", tmp_path, *options).out)["notes"][-1]

    assert "Only 4 drawn vessels" in measure(1)
    assert not Segmenter("us", model).bounded
    assert "on 20 vessels" in measure(5)
    vessel = Segmenter("us", model).step(picture, 0).vessels[0]
    assert (vessel.diameter_px, vessel.diameter_high95_px) == pytest.approx((24, 30), abs=0.5)
    assert not Segmenter("us", network(model, level=0.3)).bounded
