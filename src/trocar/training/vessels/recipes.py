"""The runs that make the shipped networks. Each resumes from a checkpoint in `work`."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.training.trainer import Budget, Task, train
from trocar.training.vessels import infrared, scanners, streaming, ultrasound, veins
from trocar.training.vessels.clips import CLIP_FRAMES, BatchPart, Clip, batches
from trocar.training.vessels.collage import collage
from trocar.training.vessels.jugular import jugular_points, spare_the_jugular
from trocar.training.vessels.network import RecFCN, StereoRecFCN, ultrasound_network
from trocar.training.vessels.public_data import (
    CAROTID,
    FOREARM,
    PERIPHERAL,
    Part,
    named_stills,
    read_stills,
)
from trocar.vision.scoring import TUNING_GROUPS, read_scenes
from trocar.vision.vessels.labelled import Still
from trocar.vision.vessels.labels import Modality
from trocar.vision.vessels.networks import SHIPPED

Draw = Callable[[np.random.Generator], Mapping[str, NDArray[Any]]]

ULTRASOUND = Budget(18000, learning_rate=4e-3, weight_decay=0.05)
ULTRASOUND_FINISH = Budget(12000, seed=1, learning_rate=2e-3, weight_decay=0.05)
ULTRASOUND_POLISH = Budget(3000, seed=2, learning_rate=5e-4, weight_decay=0.01)
ULTRASOUND_VEINS = Budget(6500, seed=3, learning_rate=1.5e-3, weight_decay=0.05)
INFRARED = Budget(4000, learning_rate=4e-3, weight_decay=0.05)
INFRARED_FINISH = Budget(4000, seed=1, learning_rate=2.5e-3, weight_decay=0.05)
INFRARED_POLISH = Budget(1700, seed=2, learning_rate=1.5e-3, weight_decay=0.05)
_KEPT_SHARE = 0.3
"""Of the weights before the last stage. The blend finds real veins as well, and forgets less of the rest."""


def ultrasound_stills(data: Path, *parts: Part) -> list[BatchPart]:
    """Peripheral vessels, carotids, and carotids with their jugular."""
    peripheral = [*map(ultrasound.stored, read_stills(data / "vessels", PERIPHERAL, *parts))]
    # Large vessels are few and hard, as their walls are faint, so they are drawn up to four times as often.
    weighted = [clip for clip in peripheral for _ in range(min(2 + int(50 * np.mean(clip.labels > 0)), 8))]
    points = jugular_points()
    necks = {
        name: ultrasound.stored(spare_the_jugular(still, points.get(name)))
        for name, still in named_stills(data / "vessels", CAROTID, *parts).items()
    }
    unfaded = partial(scanners.vary_with_colour, faded_share=0.1)
    return [
        BatchPart(weighted + ultrasound.probes_in_air(6), scanners.vary_with_colour, 8, mix=collage),
        BatchPart([*necks.values()], unfaded, 3, mix=collage, mixed_share=0.15),
        BatchPart([clip for name, clip in necks.items() if name in points], veins.vary_neck, 1),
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


def train_ultrasound(data: Path, work: Path) -> RecFCN:
    """On stills first, which teach most for their cost; then with clips and the tuning images too."""
    clips = ultrasound.simulate(1500)
    photograph = BatchPart([*map(ultrasound.stored, _photographs(data))], scanners.vary_photograph, 1)
    rendered = BatchPart(clips, partial(scanners.vary_with_colour, faded_share=0), 2)
    first = [*ultrasound_stills(data, "train"), rendered, BatchPart(clips, scanners.vary_simulated, 1)]
    draw = _either(0.75, first, [*first, photograph])
    task = Task("ultrasound, stills", ultrasound_network, draw, ultrasound.loss)
    started = train(task, ULTRASOUND, work / "us.checkpoint").network

    real = ultrasound_stills(data, "train", "tune")
    # Were every clip simulated, the recurrent units would learn that only simulated tissue has a past.
    moving = BatchPart([clip for part in real for clip in part.clips], scanners.vary, 1, CLIP_FRAMES)
    crowds = ultrasound.simulate_crowds(1500)
    stills = [*real, rendered._replace(number=1), BatchPart(crowds, scanners.vary_simulated, 2)]
    simulated = [*stills, ultrasound.simulated_part(crowds + clips[:500], 1)]
    draw = _either(0.8, simulated, [*stills, photograph, moving])
    task = Task("ultrasound, clips", lambda: started, draw, ultrasound.loss)
    finished = train(task, ULTRASOUND_FINISH, work / "us-finish.checkpoint").network

    # Collages blur where a wall lies, so the last steps see more pictures as they are.
    peripheral, necks, jugulars = real
    plain = [
        BatchPart(necks.clips, scanners.vary_gently, 6),
        BatchPart(peripheral.clips, scanners.vary_gently, 2),
    ]
    stills = [*plain, peripheral._replace(number=5), jugulars, photograph, *stills[len(real) :]]
    draw = _either(0.8, [*stills, simulated[-1]], [*stills, moving])
    task = Task("ultrasound, walls", lambda: finished, draw, ultrasound.loss)
    polished = train(task, ULTRASOUND_POLISH, work / "us-polish.checkpoint").network

    draw = vein_batches(data, real, ultrasound.simulate(300, doppler_share=0.25) + crowds[:400])
    task = Task("ultrasound, veins", lambda: deepcopy(polished), draw, ultrasound.loss)
    return _blended(train(task, ULTRASOUND_VEINS, work / "us-veins.checkpoint").network, polished)


def _blended(taught: RecFCN, earlier: RecFCN) -> RecFCN:
    for name, weights in taught.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(earlier.state_dict()[name], _KEPT_SHARE)
    return taught


def vein_batches(data: Path, real: list[BatchPart], simulated: list[Clip]) -> Draw:
    """Real veins at every filling, from a slit to twice the artery's size, and blood that echoes."""
    peripheral, necks, jugulars = real
    stills = [
        jugulars._replace(number=6),
        BatchPart(necks.clips, scanners.vary_gently, 1),
        BatchPart(necks.clips, veins.vary_blood, 1),
        peripheral._replace(number=3, mixed_share=0.3),
        BatchPart(peripheral.clips, veins.vary_blood, 1),
        BatchPart(simulated, scanners.vary_simulated, 2),
    ]
    photograph = BatchPart([*map(ultrasound.stored, _photographs(data))], scanners.vary_photograph, 1)
    moving = BatchPart([*peripheral.clips, *necks.clips], scanners.vary, 1, CLIP_FRAMES)
    rendered = batches([*stills, ultrasound.simulated_part(simulated, 1)])
    unrendered = _either(0.75, [*stills, photograph], [*stills, moving])
    return lambda rng: (rendered if rng.random() < 0.55 else unrendered)(rng)


def _either(share: float, usual: list[BatchPart], other: list[BatchPart]) -> Draw:
    """That share of the batches come from the usual mixture."""
    return lambda rng: batches(usual if rng.random() < share else other)(rng)


def train_infrared(data: Path, work: Path) -> StereoRecFCN:
    clips = infrared.simulate(400)
    first = Task("infrared, real and simulated", StereoRecFCN, _forearms(data, clips, "train"), infrared.loss)
    started = train(first, INFRARED, work / "nir.checkpoint").network
    second = Task("infrared, finish", lambda: started, _forearms(data, clips, "train", "tune"), infrared.loss)
    finished = train(second, INFRARED_FINISH, work / "nir-finish.checkpoint").network
    draw = _plain_forearms(data, clips[:150])
    third = Task("infrared, polish", lambda: deepcopy(finished.masks), draw, infrared.loss_past_the_stem)
    polished = train(third, INFRARED_POLISH, work / "nir-polish.checkpoint").network
    finished.masks = _blended(polished, finished.masks)
    return finished


def _plain_forearms(data: Path, clips: list[Clip]) -> Draw:
    stills = read_stills(data / "vessels", FOREARM, "train", "tune")
    real = BatchPart([*map(infrared.stored, stills)], infrared.vary_gently, 8)
    photograph = BatchPart([*map(infrared.stored, _photographs(data))], infrared.vary_photograph, 1)
    moving = [real._replace(number=6), *infrared.simulated_parts(clips, 1, 0)]
    return _either(0.75, [real, photograph, *infrared.simulated_parts(clips, 0, 2)], moving)


def _forearms(data: Path, clips: list[Clip], *parts: Part) -> Draw:
    real = real_infrared(data, *parts)
    photograph = BatchPart([*map(infrared.stored, _photographs(data))], infrared.vary_photograph, 1)
    simulated = [BatchPart(real, infrared.vary, 8), photograph, *infrared.simulated_parts(clips, 1, 2)]
    still, drift = BatchPart(real, infrared.vary, 6), BatchPart(real, infrared.vary, 1, CLIP_FRAMES)
    return _either(0.7, simulated, [still, drift, photograph, *infrared.simulated_parts(clips, 0, 4)])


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
