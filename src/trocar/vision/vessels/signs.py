"""What one frame shows of a vessel's flow and shape. Brightness is left out, so that looks cannot decide."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import kernel
from trocar.formats.images import Image
from trocar.vision.vessels.evidence import Sign, Signs
from trocar.vision.vessels.labels import Label, Planes
from trocar.vision.vessels.networks import Maps
from trocar.vision.vessels.tracking import Track

_REACH, _STEPS = 1.75, 10
"""A vessel is sampled out to this many radii, in this many steps each way."""
_CORE, _HALO = 0.65, 1.25
_TOP_OF_SCALE = 0.7
_MAP_SIDE = 96
"""Sizes are given as if every network's map had this side."""


def gather_signs(tracks: Sequence[Track], image: Image, maps: Maps, earlier: Maps, time_s: float) -> None:
    """Add this frame to each track's evidence. The image and the maps cover it, each at its own size."""
    assert maps.flow is not None and earlier.flow is not None
    colour = image if image.ndim == 3 else image[..., None]
    down, across = (_MAP_SIDE / side for side in maps.vessel.shape)
    hosts = {track.host for track in tracks if track.evidence.verdict.kind != Label.VEIN}
    for track in tracks:
        signs, region, place = np.zeros(len(Sign), np.float32), track.region, track.place
        moved = place - complex(*region.centre)
        corner = region.box[1].start + round(moved.real), region.box[0].start + round(moved.imag)
        ellipse = (place.real, place.imag), (region.width / 2, region.height / 2)
        _sample(signs, region.inside, corner, *ellipse, maps.vessel, colour, maps.flow, earlier.flow)
        sizes = region.width * across + 0.1, region.height * down + 0.1, region.area * across * down
        signs[Sign.LOG_WIDTH : Sign.LOG_AREA + 1] = [*map(math.log, sizes)]
        if track.seen_s < time_s:
            signs[Sign.HIDDEN] = 1
        else:
            signs[Sign.STEP], signs[Sign.HOSTING] = track.step, track in hosts
            if maps.artery is not None:
                signs[Sign.VOTE] = cv2.mean(maps.artery[region.box], region.inside.view(np.uint8))[0]
        track.evidence.add(signs, time_s)


@kernel()
def _sample(
    signs: Signs,
    inside: NDArray[np.bool_],
    corner: tuple[int, int],
    centre: tuple[float, float],
    radii: tuple[float, float],
    probability: Planes,
    image: Image,
    flow: Image,
    earlier_flow: Image,
) -> None:
    zones, counts, tilts, squares = np.zeros((3, 4)), np.full(3, 1e-6), np.zeros((2, 2)), 0.0
    for down in range(-_STEPS, _STEPS + 1):
        for across in range(-_STEPS, _STEPS + 1):
            u, v = across * _REACH / _STEPS, down * _REACH / _STEPS
            radius = math.sqrt(u * u + v * v)
            x = (centre[0] + 0.5 + u * radii[0]) / probability.shape[1]
            y = (centre[1] + 0.5 + v * radii[1]) / probability.shape[0]
            if not (0 <= x < 1 and 0 <= y < 1):
                continue
            row, column = int(y * probability.shape[0]), int(x * probability.shape[1])
            chance, row, column = probability[row, column], row - corner[1], column - corner[0]
            within = 0 <= row < inside.shape[0] and 0 <= column < inside.shape[1] and inside[row, column]
            signs[Sign.MISSHAPEN.value] += within != (radius < 1)
            if not within and (radius < _HALO or chance > 0.5):
                signs[Sign.CROWDED.value] += radius >= _HALO
                continue
            zone = 0 if within and radius < _CORE else 1 if within else 2
            counts[zone] += 1
            if zone == 0:
                signs[Sign.DOUBT.value] = max(signs[Sign.DOUBT.value], 1 - chance)
            row, column = int(y * flow.shape[0]), int(x * flow.shape[1])
            if not flow[row, column]:
                continue
            pixel = image[
                int((row + 0.5) / flow.shape[0] * image.shape[0]),
                int((column + 0.5) / flow.shape[1] * image.shape[1]),
            ]
            speed, side = flow[row, column] / 255, 1.0 if pixel[0] > pixel[-1] else -1.0
            for index, value in enumerate((1.0, side, speed, side * speed)):
                zones[zone, index] += value
            if within:
                squares += speed * speed
                signs[Sign.FASTEST.value] = max(signs[Sign.FASTEST.value], speed)
                signs[Sign.TOPPED.value] += speed > _TOP_OF_SCALE
                for index, value in enumerate((side * speed, 1.0)):
                    tilts[index, 0] += u * value
                    tilts[index, 1] += v * value
            if zone == 0 and flow[row, column] != earlier_flow[row, column]:
                signs[Sign.LIVE.value] = 1
    for index in range(12):
        signs[index] = zones[index // 4, index % 4] / counts[index // 4]
    lumen, coloured = counts[0] + counts[1], max(zones[0, 0] + zones[1, 0], 1)
    variance = squares / coloured - ((zones[0, 2] + zones[1, 2]) / coloured) ** 2
    signs[Sign.SPEED_SD.value] = math.sqrt(max(variance, 0))
    signs[Sign.UNEVEN_FLOW.value] = math.hypot(tilts[0, 0], tilts[0, 1])
    signs[Sign.UNEVEN_FILL.value] = math.hypot(tilts[1, 0], tilts[1, 1])
    for share in (Sign.TOPPED, Sign.UNEVEN_FLOW, Sign.UNEVEN_FILL, Sign.MISSHAPEN, Sign.CROWDED):
        signs[share.value] /= max(lumen, 1)
