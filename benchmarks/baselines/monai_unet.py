"""The baseline for vessels: `python benchmarks/baselines/monai_unet.py DATA us|nir STEPS OUT.onnx`.

MONAI's UNet gets the shipped networks' real images, input planes, augmentation, loss and optimiser, and is
scored by the same code: `python benchmarks/vein_accuracy.py --us OUT.onnx`.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from monai.networks.nets import UNet

from trocar.training.export import export_onnx
from trocar.training.trainer import Budget, Task, train
from trocar.training.vessels import infrared, recipes, ultrasound
from trocar.training.vessels.clips import BatchPart, batches
from trocar.training.vessels.losses import mask_loss
from trocar.vision.vessels.planes import INFRARED_SIDE, ULTRASOUND_SIDE


def unet(inputs=2, outputs=2):
    return UNet(2, inputs, outputs, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2)


def loss(network, batch, small_weight):
    return mask_loss(network(batch["images"][:, :2])[:, 0], batch["labels"], small_weight)


def main(data, modality, steps, output):
    if modality == "us":
        mixture = recipes.ultrasound_stills(Path(data), "train", "tune")
    else:
        mixture = [BatchPart(recipes.real_infrared(Path(data), "train", "tune"), infrared.vary, 10)]
    budget = Budget(int(steps), learning_rate=3e-3, weight_decay=0.05)
    weighted = partial(loss, small_weight=ultrasound.SMALL_VESSEL_WEIGHT if modality == "us" else 0)
    task = Task(f"MONAI UNet, {modality}", unet, batches(mixture), weighted)
    network = train(task, budget, f"{output}.checkpoint").network
    side = ULTRASOUND_SIDE if modality == "us" else INFRARED_SIDE
    example = {"planes": np.random.default_rng(0).random((1, 2, side, side), np.float32)}
    export_onnx(network, output, [example], ["logits"], {"trocar.modality": modality})


if __name__ == "__main__":
    main(*sys.argv[1:])
