"""Each track's signs through an examination, beside what its outline truly held."""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Ints
from trocar.training.kinds.footage import Shot
from trocar.vision.vessels.evidence import Evidence, Signs
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.networks import Maps
from trocar.vision.vessels.regions import Region, Regions
from trocar.vision.vessels.segmenter import RULES
from trocar.vision.vessels.signs import gather_signs
from trocar.vision.vessels.tracking import Tracker

UNSHOWN = -100
"""The truth of a frame in which the track is not reported. The loss ignores it."""

_RINGS, _TURNS = np.sqrt((np.arange(48) + 0.5) / 48), 2.4 * np.arange(48)
_DISC = _RINGS * np.array([np.cos(_TURNS), np.sin(_TURNS)]) / 2
"""Points spread evenly over a disc of unit diameter."""
_TOUCHED, _HELD = 0.12, 0.25


class Truth(IntEnum):
    """In the order of the classifier's outputs."""

    VEIN, ARTERY, NEITHER = range(3)
    """`NEITHER` is an outline round both kinds, or round no vessel."""


class History(NamedTuple):
    signs: Signs
    truths: Ints
    covers: Signs
    """The share of each true lumen that the outline held, in each frame."""


def histories(sightings: Iterable[tuple[Shot, Maps]]) -> list[History]:
    tracker, earlier = Tracker(), None
    frames = defaultdict[Evidence, list[tuple[int, Signs]]](list)
    for shot, maps in sightings:
        shown = tracker.follow(Regions(maps.vessel, RULES["us"]).candidates, shot.time_s)
        gather_signs(tracker.tracks, shot.image, maps, earlier or maps, shot.time_s)
        earlier, points = maps, _lumen_points(shot, maps.vessel.shape)
        is_artery = np.array([section.kind == Label.ARTERY for section in shot.sections])
        for track in tracker.tracks:
            covers = _covers(track.region, points, maps.vessel.shape) * (track in shown)
            frames[track.evidence].append((_truth(covers, is_artery) if track in shown else UNSHOWN, covers))
    return [History(case.signs, *map(np.array, zip(*past, strict=True))) for case, past in frames.items()]


def _lumen_points(shot: Shot, shape: tuple[int, ...]) -> Ints:
    """(lumens, points) as places in the flattened map."""
    ellipses = np.array([section[1:5] for section in shot.sections])[..., None]
    size_mm = np.array([[shot.scanner.width_mm], [shot.scanner.depth_mm]])
    shares = (ellipses[:, :2] + ellipses[:, 2:] * _DISC) / size_mm + [[0.5], [0]]
    columns, rows = (shares * [[shape[1]], [shape[0]]]).astype(int).swapaxes(0, 1)
    return np.asarray(np.ravel_multi_index((rows, columns), shape, "clip"))


def _covers(region: Region, points: Ints, shape: tuple[int, ...]) -> Signs:
    inside = np.zeros(shape, bool)
    inside[region.box] = region.inside
    return np.asarray(inside.take(points).sum(axis=1) / points.shape[1], np.float32)


def _truth(covers: Signs, is_artery: Ints) -> Truth:
    vein, artery = covers[~is_artery].max(), covers[is_artery].max()
    if vein > _HELD and artery < _TOUCHED:
        return Truth.VEIN
    return Truth.ARTERY if artery > _HELD > vein else Truth.NEITHER
