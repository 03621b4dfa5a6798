"""Proof of a vein under a person's press, which is not measured."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trocar.ultrasound.vascular.blood import Picture
from trocar.ultrasound.vascular.collapse import UPRIGHT
from trocar.ultrasound.vascular.lumens import Lumen
from trocar.ultrasound.vascular.tracks import VesselTrack
from trocar.vision.vessels.evidence import HEARTBEAT_S

ASK_TO_WATCH = "keep it in view for a heartbeat"
ASK_TO_PRESS = "press gently until it flattens, as an artery would not"
ASK_TO_HOLD = "hold it flat for a heartbeat"
ASK_TO_EASE = "ease off until it has opened again"
_FLAT, _REOPENED, _OPEN_FRAMES, _REMEMBERED_S, _LONGEST_STEP_S = 0.55, 0.75, 3, 6.0, 0.18


@dataclass
class _Watch:
    vessel: VesselTrack
    heights_mm: deque[tuple[float, float]] = field(default_factory=deque)
    flat_s: float = 0.0
    """How long it has been seen flat since it last stood."""
    is_flat: bool = False
    is_open: bool = True


class HandPress:
    """The probe may slide. So the vessel must be seen flat for a heartbeat, and not merely vanish."""

    def __init__(self) -> None:
        self._watches: dict[int, _Watch] = {}

    def see(
        self,
        known: Mapping[int, VesselTrack],
        lumens: Sequence[Lumen],
        time_s: float,
        probe_mm: float,
        picture: Picture | None = None,
    ) -> None:
        self._watches = {track: each for track, each in self._watches.items() if track in known}
        for lumen in lumens:
            if (vessel := known.get(lumen.track)) is None:
                continue
            if lumen.track not in self._watches or (lumen.jumped and not vessel.holds(lumen)):
                self._watches[lumen.track] = _Watch(vessel)
            watch = self._watches[lumen.track]
            watch.heights_mm.append((time_s, lumen.height_mm))
            while watch.heights_mm[0][0] < time_s - _REMEMBERED_S:
                watch.heights_mm.popleft()
            open_mm = sorted(height_mm for _, height_mm in watch.heights_mm)[-_OPEN_FRAMES:][0]
            watch.is_flat = lumen.height_mm < _FLAT * min(open_mm, lumen.width_mm)
            watch.is_open = vessel.height_mm >= _REOPENED * open_mm
            if watch.is_flat:
                watch.flat_s += min(time_s - vessel.seen_s, _LONGEST_STEP_S)
            elif lumen.height_mm > UPRIGHT * open_mm:
                watch.flat_s = 0.0
            vessel.gave_way |= watch.flat_s > HEARTBEAT_S

    def doubt(self, vessel: VesselTrack) -> str:
        watch = next((each for each in self._watches.values() if each.vessel is vessel), _Watch(vessel))
        if not watch.heights_mm or watch.heights_mm[-1][0] - watch.heights_mm[0][0] < HEARTBEAT_S:
            return ASK_TO_WATCH
        if not vessel.gave_way:
            return ASK_TO_HOLD if watch.is_flat else ASK_TO_PRESS
        return "" if watch.is_open else ASK_TO_EASE
