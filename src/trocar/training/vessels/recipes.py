"""The runs that make the shipped networks. Each resumes from a checkpoint in `work`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.training.trainer import Budget, Task, train
from trocar.training.vessels import infrared, scanners, streaming, ultrasound
from trocar.training.vessels.clips import CLIP_FRAMES, Clip, Serving, batches
from trocar.training.vessels.network import RecFCN, StereoRecFCN, ultrasound_network
from trocar.training.vessels.public_data import (
    CAROTID,
    FOREARM,
    PERIPHERAL,
    Part,
    read_stills,
    spare_the_jugular,
)
from trocar.vision.scoring import TUNING_GROUPS, read_scenes
from trocar.vision.vessels.labelled import Still
from trocar.vision.vessels.labels import Modality
from trocar.vision.vessels.networks import SHIPPED

PRETRAINING = Budget(7000, learning_rate=4e-3, weight_decay=0.05)
ULTRASOUND = Budget(6000, seed=1, learning_rate=3e-3, weight_decay=0.05)
INFRARED = Budget(4000, learning_rate=4e-3, weight_decay=0.05)
INFRARED_FINISH = Budget(2400, seed=1, learning_rate=2.5e-3, weight_decay=0.05)


def real_ultrasound(data: Path, *parts: Part) -> tuple[list[Clip], list[Clip]]:
    """Peripheral vessels, and carotids."""
    peripheral, carotid = (read_stills(data / "vessels", name, *parts) for name in (PERIPHERAL, CAROTID))
    return [*map(ultrasound.stored, peripheral)], [
        ultrasound.stored(spare_the_jugular(one)) for one in carotid
    ]


def real_infrared(data: Path, *parts: Part) -> list[Clip]:
    """Each also by its green channel alone, which stands in for another camera."""
    stills = read_stills(data / "vessels", FOREARM, *parts)
    greens = [Still(np.ascontiguousarray(still.image[..., 1]), still.labels) for still in stills]
    return [*map(infrared.stored, stills)] * 3 + [*map(infrared.stored, greens)]


def _photographs(data: Path) -> list[Still]:
    scenes = read_scenes(data / "stereo" / "stereo-middlebury2006")
    return [
        Still(one.left, np.zeros(one.truth.shape, np.uint8)) for one in scenes if one.group in TUNING_GROUPS
    ]


def pretrain_ultrasound(data: Path, work: Path) -> RecFCN:
    peripheral, carotid = real_ultrasound(data, "train")
    menu = [
        Serving(peripheral, scanners.vary, 10, mix=scanners.splice),
        Serving(carotid, scanners.vary, 6, mix=scanners.splice),
    ]
    task = Task("ultrasound, real stills", ultrasound_network, batches(menu), ultrasound.loss)
    return train(task, PRETRAINING, work / "us-pretraining.checkpoint").network


def ultrasound_stills(data: Path) -> list[Serving]:
    peripheral, carotid = real_ultrasound(data, "train", "tune")
    # Large vessels are few and hard, as their walls are faint, so they are drawn up to four times as often.
    weighted = [clip for clip in peripheral for _ in range(min(2 + int(50 * np.mean(clip.labels > 0)), 8))]
    return [
        Serving(weighted + ultrasound.probes_in_air(6), scanners.vary_with_colour, 9, mix=scanners.splice),
        Serving(carotid, scanners.vary_with_colour, 3, mix=scanners.splice),
    ]


def train_ultrasound(data: Path, work: Path) -> RecFCN:
    pretrained, real = pretrain_ultrasound(data, work), ultrasound_stills(data)
    stills = [*real, Serving([*map(ultrasound.stored, _photographs(data))], scanners.vary_photograph, 1)]
    simulated = batches([*stills, ultrasound.simulated_serving(ultrasound.simulate(800), 1)])
    # Were every clip simulated, the recurrent units would learn that only simulated tissue has a past.
    moving = Serving([clip for serving in real for clip in serving.clips], scanners.vary, 1, CLIP_FRAMES)
    drifting = batches([*stills, moving])
    task = Task(
        "ultrasound, real and simulated",
        lambda: pretrained,
        lambda rng: (simulated if rng.random() < 0.8 else drifting)(rng),
        ultrasound.loss,
    )
    return train(task, ULTRASOUND, work / "us.checkpoint").network


def train_infrared(data: Path, work: Path) -> StereoRecFCN:
    clips = infrared.simulate(400)
    first = Task("infrared, real and simulated", StereoRecFCN, _forearms(data, clips, "train"), infrared.loss)
    started = train(first, INFRARED, work / "nir.checkpoint").network
    second = Task("infrared, finish", lambda: started, _forearms(data, clips, "train", "tune"), infrared.loss)
    return train(second, INFRARED_FINISH, work / "nir-finish.checkpoint").network


def _forearms(
    data: Path, clips: list[Clip], *parts: Part
) -> Callable[[np.random.Generator], Mapping[str, NDArray[Any]]]:
    real = real_infrared(data, *parts)
    photograph = Serving([*map(infrared.stored, _photographs(data))], infrared.vary, 1)
    simulated = batches([Serving(real, infrared.vary, 10), *infrared.simulated_servings(clips, 1, 1)])
    still, drift = Serving(real, infrared.vary, 7), Serving(real, infrared.vary, 1, CLIP_FRAMES)
    drifting = batches([still, drift, photograph, *infrared.simulated_servings(clips, 0, 3)])
    return lambda rng: (simulated if rng.random() < 0.6 else drifting)(rng)


def reproduce(data: Path, modality: Modality, folder: Path) -> list[Path]:
    """Train from the public data, and write the files that are shipped into `folder`."""
    if modality == "us":
        networks: dict[str, RecFCN | StereoRecFCN] = {"us": train_ultrasound(data, folder)}
    else:
        stereo = train_infrared(data, folder)
        networks = {"nir": stereo.masks, "nir-stereo": stereo}
    for name, network in networks.items():
        streaming.save(network, modality, folder / SHIPPED[name].name)
    return [folder / SHIPPED[name].name for name in networks]
