"""Proof of a vein that no setting of a scanner can fake: it collapses under a pressure that an artery bears.

Colour alone will not do, since persistence and power Doppler make an artery's look steady.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from trocar.ultrasound.vascular.lumens import Lumen
from trocar.ultrasound.vascular.tracks import VesselTrack

SQUEEZE_KPA, _PRESSED_KPA = 8.0, 5.5
"""What the probe aims for, and from where frames count. Both are well under a diastolic pressure."""
_PRESSED_FRAMES, _STRAY_FRAMES, _LONGEST_S = 4, 1, 2.0
_GAVE_WAY, _SHALLOWEST = 0.7, 0.6
"""Shares of a vessel's height and depth at rest. The tissue above it is squeezed too."""
_LOSS_PER_KPA = 0.05
"""The harder the press, the more a vessel must give. A soft artery gives 3%, and a taut vein 7%."""
ASK_TO_PRESS = "press gently until it flattens, as an artery would not"
_FLAT, _FLAT_FRAMES, _REMEMBERED_FRAMES, _REOPENED = 0.55, 3, 90, 0.75


class Proof(Protocol):
    def see(
        self, known: Mapping[int, VesselTrack], lumens: Sequence[Lumen], time_s: float, probe_mm: float
    ) -> None:
        """Set each vessel's `gave_way`, before it is brought up to date with this frame."""

    def doubt(self, vessel: VesselTrack) -> str: ...


class Squeeze:
    """The robot presses with a measured force. It goes by place, since a small vein vanishes altogether.

    That the press has ended is taken from the picture, because the force's zero may have moved meanwhile.
    """

    def __init__(self) -> None:
        self._known: Mapping[int, VesselTrack] = {}
        self._at_rest: dict[int, VesselTrack] = {}
        self._stood: dict[int, int] = {}
        self._still_flat: list[VesselTrack] = []
        self._kpa: deque[float] = deque(maxlen=5)
        """Since about when the last frame was taken."""
        self._gave_way_before: list[VesselTrack] = []
        self._frames, self._began_s, self._pressed_s = 0, math.inf, math.inf
        self.is_over = False

    @property
    def may_repeat(self) -> bool:
        return self.is_over and not self._gave_way_before

    def repeat(self) -> None:
        self._gave_way_before = [replace(each) for each in self._known.values() if each.gave_way]
        self._frames, self._began_s, self.is_over = 0, math.inf, False
        for vessel in self._known.values():
            vessel.gave_way = False

    @property
    def has_failed(self) -> bool:
        """Once so, nothing at this site can be proved a vein."""
        is_judged = self._frames >= _PRESSED_FRAMES
        return self.is_over and not (
            is_judged and min(self._stood.values(), default=math.inf) <= _STRAY_FRAMES
        )

    def press(self, now: float, contact_kpa: float) -> bool:
        """Call on each tick from when it may begin. True while the probe is to press."""
        if self._began_s == math.inf:
            self._at_rest = {
                track: replace(each) for track, each in self._known.items() if each.is_fresh(now)
            }
            self._stood, self._began_s = dict.fromkeys(self._at_rest, 0), now
        self.is_over |= self._frames >= _PRESSED_FRAMES or now - self._began_s > _LONGEST_S
        self._kpa.append(contact_kpa)
        is_pressed = contact_kpa > _PRESSED_KPA and not self.is_over
        self._pressed_s = min(self._pressed_s, now) if is_pressed else math.inf
        return not self.is_over

    def see(
        self, known: Mapping[int, VesselTrack], lumens: Sequence[Lumen], time_s: float, probe_mm: float
    ) -> None:
        self._known = known
        if time_s >= self._pressed_s and self._frames < _PRESSED_FRAMES:
            self._frames += 1
            for track in self._at_rest:
                self._stood[track] += any(self._is_upright(track, lumen, probe_mm) for lumen in lumens)
        if self._frames >= _PRESSED_FRAMES:
            self._still_flat = []
            for vessel in known.values():
                before = {track: rest for track, rest in self._at_rest.items() if rest.holds(vessel)}
                stood = [self._stood[track] for track in before]
                vessel.gave_way = bool(stood) and max(stood) <= _STRAY_FRAMES
                is_again = any(rest.holds(vessel) for rest in self._gave_way_before)
                vessel.gave_way_twice = is_again and vessel.gave_way and not any(stood)
                if all(vessel.height_mm <= _GAVE_WAY * rest.height_mm for rest in before.values()):
                    self._still_flat.append(vessel)

    def doubt(self, vessel: VesselTrack) -> str:
        if vessel.gave_way:
            return "it has not opened again" if any(vessel is each for each in self._still_flat) else ""
        return "it did not collapse under the probe" if self.is_over else "it has yet to be squeezed"

    def _is_upright(self, track: int, lumen: Lumen, probe_mm: float) -> bool:
        """Whether this outline may be that vessel, still at much of its height."""
        rest = self._at_rest[track]
        is_there = (
            abs(lumen.across_mm + probe_mm - rest.across_mm) < max(rest.width_mm, lumen.width_mm) / 2
            and _SHALLOWEST * rest.top_mm < lumen.down_mm < rest.down_mm + rest.height_mm / 2
        )
        is_it = lumen.track == track and not lumen.jumped
        most = min(_GAVE_WAY, 1 - _LOSS_PER_KPA * min(self._kpa))
        return (is_it or is_there) and lumen.height_mm > most * rest.height_mm


class HandPress:
    """A person presses, and may slide the probe. So the vessel must be seen flat, and not merely vanish."""

    def __init__(self) -> None:
        self._heights_mm: dict[int, deque[float]] = {}
        self._flat_frames: dict[int, int] = {}
        self._pressed: list[VesselTrack] = []

    def see(
        self, known: Mapping[int, VesselTrack], lumens: Sequence[Lumen], time_s: float, probe_mm: float
    ) -> None:
        self._heights_mm = {track: each for track, each in self._heights_mm.items() if track in known}
        flat_before, self._flat_frames, self._pressed = self._flat_frames, {}, []
        for lumen in lumens:
            if (vessel := known.get(lumen.track)) is None:
                continue
            heights_mm = self._heights_mm.setdefault(lumen.track, deque(maxlen=_REMEMBERED_FRAMES))
            if lumen.jumped and not vessel.holds(lumen):
                heights_mm.clear()
            heights_mm.append(lumen.height_mm)
            open_mm = sorted(heights_mm)[-min(_FLAT_FRAMES, len(heights_mm))]
            if lumen.height_mm < _FLAT * min(open_mm, lumen.width_mm):
                self._flat_frames[lumen.track] = flat_before.get(lumen.track, 0) + 1
                vessel.gave_way |= self._flat_frames[lumen.track] >= _FLAT_FRAMES
            if vessel.height_mm < _REOPENED * open_mm:
                self._pressed.append(vessel)

    def doubt(self, vessel: VesselTrack) -> str:
        if not vessel.gave_way:
            return ASK_TO_PRESS
        return "ease off until it has opened again" if any(vessel is each for each in self._pressed) else ""
