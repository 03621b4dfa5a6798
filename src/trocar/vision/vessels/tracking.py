"""Following each vessel from frame to frame, while the probe slides or presses and a needle enters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from trocar.vision.vessels.evidence import Evidence
from trocar.vision.vessels.regions import Region

_FAINT_PATIENCE_S, _PATIENCE_S, _LONG_PATIENCE_S = 0.45, 1.0, 3.0
"""How long a track is kept out of view: one never sure, a vessel, and one pressed shut or taken in."""
_FLAT = 0.65
_REACH = 1.2
"""How far a vessel may lie from where it was expected, in diameters."""
_SWEEP_PER_S, _FURTHEST = 12.0, 4.0
"""How that grows when nothing has stayed in place, for a vessel of the same shape."""
_SWEPT = 0.3
"""How much distance then counts against shape."""
_ALIKE, _SIMILAR = 0.3, 0.5
_SMOOTH_REACH, _LIFTED_S = 0.6, 0.5
"""After a longer step or an empty picture it may be another vessel, so its evidence is dropped."""
_COASTING_S, _SMOOTHING_S = 0.12, 0.02
"""How long the scene is taken to keep its velocity, and over how long that is averaged."""
_PRIOR = 0.3
"""The say of that velocity, where a vessel has the root of its area in pixels."""
_ELLIPTICAL, _ROOM, _MENDED = 0.95, 1.2, 0.2
_ESTABLISHED, _BRIEF = 5, 0.9


@dataclass(eq=False)
class Track:
    region: Region
    """As last seen."""
    seen_s: float
    place: complex
    """Column and row. Out of view, it moves with the other vessels."""
    number: int = 0
    """From the first frame in which it is surely a vessel."""
    sure_s: float = -math.inf
    sure_frames: int = 0
    missed: bool = False
    """In the last frame that showed anything."""
    step: float = 0.0
    """How far it last lay from where it was expected, in diameters."""
    jumped: bool = False
    whole: Region | None = None
    """Its outline when that was last one ellipse."""
    host: "Track | None" = None
    """The vessel whose outline has taken it in, until it is seen again."""
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def is_flat(self) -> bool:
        return self.region.height < _FLAT * self.region.width

    def is_awaited(self, time_s: float) -> bool:
        patience_s = _LONG_PATIENCE_S if self.host or self.is_flat else _PATIENCE_S
        return time_s - self.seen_s <= (patience_s if self.number else _FAINT_PATIENCE_S)


class Tracker:
    """With `cross_sections`, an outline that breaks into pieces stays one vessel."""

    def __init__(self, cross_sections: bool = True) -> None:
        self._cross_sections = cross_sections
        self.tracks: list[Track] = []
        """Those out of view, and those too faint to report, as well."""
        self._issued = 0
        self._velocity, self._seen_s = 0j, -math.inf

    def follow(self, regions: Sequence[Region], time_s: float) -> list[Track]:
        """The vessels in view, in the order of their regions. One that was lately sure may be faint."""
        self.tracks = [track for track in self.tracks if track.is_awaited(time_s)]
        if not regions:
            return []
        elapsed_s, self._seen_s = time_s - self._seen_s, time_s
        expected = self._velocity * min(elapsed_s, _COASTING_S)
        matched = self._match(regions, expected, time_s)
        if not any(_alike(track, regions[new]) for new, track in matched.items()):
            matched = self._match(regions, expected, time_s, sweeping=True)
        # A small vessel can move its own width between frames, but it moves as the large ones do.
        pulls = {track: _pull(track, regions[new]) for new, track in matched.items()}
        total = _PRIOR * expected + sum(weight * moved for weight, moved in pulls.values())
        weights = _PRIOR + sum(weight for weight, _ in pulls.values())
        shift = total / weights
        if any(weight > _PRIOR for weight, _ in pulls.values()):
            self._velocity += (shift - self._velocity * elapsed_s) / (elapsed_s + _SMOOTHING_S)
        else:
            self._velocity /= 2
        if len(self.tracks) > 1 and abs(shift - expected) > 1:
            matched = self._match(regions, shift, time_s)
        shown = dict(enumerate(regions))
        if self._cross_sections:
            _rejoin(shown, matched)
        for new, track in matched.items():
            weight, moved = pulls.get(track, (0, 0))  # No vessel vouches for its own jump.
            track.step = _step(track, (total - weight * moved) / (weights - weight), shown[new])
            track.jumped = track.step > _SMOOTH_REACH or (elapsed_s > _LIFTED_S and not track.is_flat)
            if track.jumped:
                track.evidence = Evidence()
        for track in self.tracks:
            track.place += shift
        seen = [self._update(matched.get(new), region, time_s) for new, region in shown.items()]
        for track in self.tracks:
            track.missed = track.seen_s < time_s
            if not track.missed:
                track.host = None
            elif self._cross_sections and track.sure_frames >= _ESTABLISHED:
                # The host's centre moves towards its guest, which the scene's shift may have followed.
                places = track.place, track.place - shift
                track.host = next((one for one in seen if any(map(one.region.holds, places))), track.host)
        return [track for track in seen if time_s - track.sure_s <= _PATIENCE_S]

    def _match(
        self, regions: Sequence[Region], shift: complex, time_s: float, sweeping: bool = False
    ) -> dict[int, Track]:
        """Each region's track. The most alike pairs are matched first."""
        pairs = []
        # Only the plainest vessel may lead a sweep. The others follow once its shift is known.
        leader = max(self.tracks, key=_prominence, default=None) if sweeping else None
        for old, track in enumerate(self.tracks):
            unseen_s = time_s - track.seen_s
            # What showed only faintly or briefly was more likely no vessel.
            brief = (track.sure_frames < _ESTABLISHED) * (2 if track.missed or not track.number else 1)
            doubt = min(unseen_s, 0.5) + _BRIEF * brief
            reach = min(_REACH + _SWEEP_PER_S * unseen_s * (track is leader), _FURTHEST)
            for new, region in enumerate(regions):
                if (step := _step(track, shift, region)) >= reach:
                    continue
                changes = _changes(track.region, region)
                if track is leader and track.whole:
                    changes = min(changes, _changes(track.whole, region), key=sum)
                if step >= _REACH and not (track.number and region.sure and sum(changes) < 2 * _SIMILAR):
                    continue
                if region.sure or min(changes) < _SIMILAR:
                    distance = _SWEPT * step if track is leader else step
                    pairs.append((distance + min(sum(changes), 1) + doubt + (not region.sure), old, new))
        matched: dict[int, Track] = {}
        taken = set()
        for _, old, new in sorted(pairs):
            if new not in matched and old not in taken:
                taken.add(old)
                matched[new] = self.tracks[old]
        return matched

    def _update(self, track: Track | None, region: Region, time_s: float) -> Track:
        if track is None:
            self.tracks.append(track := Track(region, time_s, 0))
        track.region, track.seen_s, track.place = region, time_s, complex(*region.centre)
        if region.sure:
            if not track.number:
                track.number = self._issued = self._issued + 1
            track.sure_s, track.sure_frames = time_s, track.sure_frames + 1
        if region.fullness > _ELLIPTICAL:
            track.whole = region
        return track


def _step(track: Track, shift: complex, region: Region) -> float:
    size = max(track.region.width, track.region.height, region.width, region.height, 4)
    return abs(complex(*region.centre) - track.place - shift) / size


def _prominence(track: Track) -> float:
    return min(track.sure_frames, _ESTABLISHED) * track.region.area


def _changes(before: Region, after: Region) -> tuple[float, float]:
    """Of width and height, as logarithms."""
    wider, taller = (after.width + 1) / (before.width + 1), (after.height + 1) / (before.height + 1)
    return abs(math.log(wider)), abs(math.log(taller))


def _alike(track: Track, region: Region) -> bool:
    return bool(track.number) and region.sure and max(_changes(track.region, region)) < _ALIKE


def _pull(track: Track, region: Region) -> tuple[float, complex]:
    """A vessel's say in how the scene moved, and its move. An outline that grew or shrank has little."""
    small, large = sorted((track.region.area, region.area))
    return region.sure * math.sqrt(small) * (small / large) ** 6, complex(*region.centre) - track.place


def _rejoin(shown: dict[int, Region], matched: dict[int, Track]) -> None:
    """Give a vessel back the pieces that restore its shape, as after a needle's echo has split it."""
    known = {new: track.whole for new, track in matched.items() if track.sure_frames >= _ESTABLISHED}
    for piece in shown.keys() - known.keys():
        for new, whole in known.items():
            if not whole or (broken := sum(_changes(whole, shown[new]))) < _MENDED:
                continue
            if math.dist(shown[piece].centre, shown[new].centre) > 0.8 * max(whole.width, whole.height):
                continue
            joined = shown[new].joined(shown[piece])
            changes = _changes(whole, joined)
            if joined.area < _ROOM * whole.area and max(changes) < _ALIKE and sum(changes) < broken - _MENDED:
                shown[new] = joined
                del shown[piece]
                matched.pop(piece, None)
                break
