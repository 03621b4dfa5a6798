"""Following each vessel from frame to frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from trocar.procedures.vein.evidence import Evidence
from trocar.vision.vessels.regions import Region

_PATIENCE_S = 1.0
"""How long a vessel that has gone from view keeps its number."""
_REACH = 1.2
"""How far a vessel may move between sightings, in diameters."""
_SMOOTH_REACH = 0.6
"""After a longer step it may be its neighbour, so what was known of its kind is dropped."""


@dataclass
class Track:
    number: int
    region: Region
    seen_s: float
    evidence: Evidence = field(default_factory=Evidence)


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._issued = 0

    def follow(self, regions: Sequence[Region], time_s: float) -> list[Track]:
        """Each region's track. The most alike pairs are matched first."""
        self._tracks = [track for track in self._tracks if 0 <= time_s - track.seen_s <= _PATIENCE_S]
        pairs = sorted(
            (
                step + 0.5 * abs(math.log(region.area / track.region.area)) + time_s - track.seen_s,
                step,
                old,
                new,
            )
            for old, track in enumerate(self._tracks)
            for new, region in enumerate(regions)
            if (step := _step(track.region, region)) < _REACH
        )
        matched: dict[int, Track] = {}
        taken = set()
        for _, step, old, new in pairs:
            if new not in matched and old not in taken:
                taken.add(old)
                track = matched[new] = self._tracks[old]
                track.region, track.seen_s = regions[new], time_s
                if step > _SMOOTH_REACH:
                    track.evidence = Evidence()
        for new, region in enumerate(regions):
            if new not in matched:
                self._issued += 1
                matched[new] = Track(self._issued, region, time_s)
                self._tracks.append(matched[new])
        return [matched[new] for new in range(len(regions))]


def _step(before: Region, after: Region) -> float:
    return math.dist(before.centre, after.centre) / max(
        before.width, before.height, after.width, after.height, 4
    )
