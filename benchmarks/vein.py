"""One 256x256 frame through the Python API, against one bare pass of MONAI's UNet, on one thread."""

import itertools
import os
from dataclasses import replace

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import cv2
import numpy as np
import openvino
import torch
from baselines.monai_unet import unet
from timing import compare

from trocar.phantoms.rendering.examinations import UNSEEN_SCANNERS, Examination
from trocar.phantoms.rendering.infrared import Sensor, moving_forearm
from trocar.procedures.vein import Segmenter


def streaming(modality, frames):
    """Finding, measuring, tracking and naming the vessels, and drawing the mask, at 30 frames a second."""
    segmenter, ticks = Segmenter(modality), itertools.count()

    def step():
        tick = next(ticks)
        segmenter.step(frames[tick % len(frames)], tick / 30)

    for _ in frames:
        step()
    return step


def main():
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cv2.setNumThreads(1)
    network, image = unet(1, 1).eval(), torch.rand(1, 1, 256, 256)
    converted = openvino.convert_model(network, example_input=image, input=list(image.shape))
    peers = {"MONAI UNet, eager": lambda: network(image)}
    # Where the processor has bfloat16, OpenVINO uses it unless told otherwise. trocar runs in float32.
    for name, hint in (("float32", {"INFERENCE_PRECISION_HINT": "f32"}), ("its default precision", {})):
        compiled = openvino.Core().compile_model(converted, "CPU", {"INFERENCE_NUM_THREADS": 1, **hint})
        peers[f"MONAI UNet in OpenVINO, {name}"] = lambda run=compiled: run(np.asarray(image))
    scanner, doppler = UNSEEN_SCANNERS["good"]
    duplex = [
        frame for frame, _ in Examination(1, replace(scanner, shape=(256, 256)), doppler).frames(120, 30)
    ]
    ours = {
        "B-mode frame": streaming("us", [frame.b_mode for frame in duplex]),
        "Duplex frame": streaming("us", [frame.image for frame in duplex]),
        "Near-infrared frame": streaming(
            "nir", [frame.left for frame in moving_forearm(1, Sensor(), 60, 30)]
        ),
    }
    for (measure, step), (name, peer) in itertools.product(ours.items(), peers.items()):
        compare(measure, step, name, peer, calls=10)


if __name__ == "__main__":
    main()
