"""Whether blood has left a place, judged from the pictures themselves.

A small artery's outline can be lost in noise, or between beats. Its colour and its darkness stay.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from trocar.formats.images import Image
from trocar.ultrasound.vascular.head import Head
from trocar.ultrasound.vascular.tracks import VesselTrack
from trocar.vision.vessels.labels import Planes
from trocar.vision.vessels.planes import eight_bit

SHALLOWEST = 0.6
"""The share of its depth at rest to which a squeeze may bring a vessel."""

_CELLS = 8
"""A vessel's size in a patch."""
_MIDDLE = slice(_CELLS + _CELLS // 2, 2 * _CELLS + _CELLS // 2 + 1)
_VIVID, _STEADY, _SYSTOLE_FRAMES = 50, 0.4, 3
_FADED, _FILLED_IN, _LEAST_LEVELS = 0.6, 0.4, 20.0


class Picture(NamedTuple):
    image: Image
    head: Head


class Look(NamedTuple):
    picture: Picture
    across_mm: float
    """Of the vessel, in the probe's frame."""


def has_emptied(rest: VesselTrack, before: Sequence[Look], pressed: Sequence[Look]) -> bool:
    """Colour that was there must stay away through a heartbeat. Without colour, the lumen must fill in."""
    if min(len(before), len(pressed)) < _SYSTOLE_FRAMES:
        return False
    (flow, grey), (flow_left, grey_left) = (_patches(rest, looks) for looks in (before, pressed))
    # Flash is as often red as blue, and cancels.
    steady = np.abs(flow[..., _MIDDLE].mean(axis=0))
    if steady.max() > _STEADY:
        runs = np.lib.stride_tricks.sliding_window_view(flow_left[..., _MIDDLE], _SYSTOLE_FRAMES, axis=0)
        return bool(np.abs(runs.mean(axis=-1)).sum(axis=(1, 2)).max() < _FADED * steady.sum())
    darkness = _darkness(grey)
    return darkness > _LEAST_LEVELS and _darkness(grey_left) < _FILLED_IN * darkness


def _patches(rest: VesselTrack, looks: Sequence[Look]) -> tuple[Planes, Planes]:
    """The colour's sign and the grey level, at every depth to which the vessel may have been pressed."""
    cell_mm = (rest.width_mm + rest.height_mm) / 2 / _CELLS
    top_mm = SHALLOWEST * rest.down_mm - rest.height_mm / 4
    size = 4 * _CELLS + 1, round((rest.down_mm + rest.height_mm / 2 - top_mm) / cell_mm) + 1
    patches = []
    for (image, head), across_mm in looks:
        corner_px = head.pixel_at(across_mm - 2 * _CELLS * cell_mm, top_mm)
        steps_px = np.linalg.inv(np.array(head.pixel_to_probe)[:, :2]) * cell_mm
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        to_image = np.column_stack([steps_px, corner_px])
        patches.append(cv2.warpAffine(eight_bit(image), to_image, size, None, flags, cv2.BORDER_REPLICATE))
    levels = np.array([np.atleast_3d(patch)[..., [0, -1]] for patch in patches], np.float32)
    red, blue = levels[..., 0], levels[..., 1]
    return np.sign(red - blue) * (np.abs(red - blue) > _VIVID), np.minimum(red, blue)


def _darkness(grey: Planes) -> float:
    """Of the darkest spot near the middle, against the tissue on both sides of it. Layers cancel."""
    level = cv2.GaussianBlur(grey.mean(axis=0), (0, 0), _CELLS / 5)
    left, middle, right = (level[:, at * _CELLS - 2 : at * _CELLS + 3] for at in (1, 2, 3))
    return float((np.minimum(left, right) - middle).max())
