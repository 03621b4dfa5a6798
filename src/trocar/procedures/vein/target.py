"""The vessels under the probe over time: which one is the target, and how the needle may reach it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from trocar.procedures.vein.settings import Settings
from trocar.ultrasound.vascular import Head, Lumen, VesselTrack
from trocar.ultrasound.vascular.blood import Picture
from trocar.ultrasound.vascular.collapse import Proof
from trocar.ultrasound.vascular.tracks import EDGE_SHARE, FRESH_S
from trocar.vision.vessels.labels import Label

_NAME_LASTS_S, _HEIR_MM = 1.0, 0.25
_PLACE_GAIN, _SIZE_GAIN = 0.85, 0.35
_INSIDE_MM = 1.5
"""How far under its upper wall the tip comes to rest in a large vein."""
_DENT_MM = 0.4
"""How far under the upper wall the needle's line first crosses the picture."""
_SIGHTING_MM = 0.9
"""How far above the wall it crosses instead, where the vein is deep enough for the tip to be seen first."""
_TENTING_MM, _LEAST_TENTING_MM = 2.2, 1.4
"""How far past the upper wall's place the tip may go, and must be free to go, to puncture it."""
_LEAST_RAD, _MOST_RAD = math.radians(8), math.radians(45)


class Path(NamedTuple):
    """The needle's line, and depths on it."""

    angle_rad: float
    setback_mm: float
    """How far before the picture the line leaves the probe's face."""
    wall_mm: float
    aim_mm: float
    deepest_mm: float
    shows_tip: bool = False
    """Whether the line crosses the picture above the wall."""


class Target:
    can_be_seen = True
    """Whether a needle that has missed can be aimed again."""

    def __init__(
        self,
        head: Head,
        settings: Settings,
        memory_s: float = 10.0,
        ring_mm: float = math.inf,
        proof: Proof | None = None,
    ) -> None:
        """A vessel gone from view bars the way for `memory_s`. `ring_mm` is the site's radius."""
        self._ring_mm, self._proof = ring_mm, proof
        self._memory_s, self._width_mm = memory_s, head.width_mm
        self._settings, self._least_setback_mm = settings, head.face_mm[1] / 2 + settings.needle_mm
        self._known: dict[int, VesselTrack] = {}
        self.vessel: VesselTrack | None = None
        self.is_locked = False
        """Once the needle is committed, no other vessel can become the target."""
        self.is_dented = False
        """Once the needle has reached the wall, the outline no longer shows the vein's own depth or kind."""

    def see(
        self,
        lumens: Sequence[Lumen],
        time_s: float,
        probe_mm: float = 0.0,
        along_mm: float = 0.0,
        picture: Picture | None = None,
    ) -> None:
        """The probe was `probe_mm` across from the site, and `along_mm` along."""
        self._known = {
            key: each for key, each in self._known.items() if time_s - each.seen_s < self._memory_s
        }
        target = self.vessel if self.is_locked else None
        if target and not any(self._known.get(lumen.track) is target for lumen in lumens):
            # The needle's echo can break a track. What lies where the vein was is still the vein.
            heirs = [
                lumen for lumen in lumens if lumen.track not in self._known and target.holds(lumen, probe_mm)
            ]
            self._known |= {lumen.track: target for lumen in heirs[:1] if lumen.kind != Label.ARTERY}
        if not self.is_locked and self._ring_mm < math.inf:
            self._hand_down(lumens, probe_mm)
        if self._proof and not self.is_locked:
            self._proof.see(self._known, lumens, time_s, probe_mm, picture)
        for lumen in lumens:
            sizes = (
                lumen.across_mm + probe_mm,
                lumen.down_mm,
                max(lumen.width_mm, 0.01),
                max(lumen.height_mm, 0.01),
            )
            known = self._known.setdefault(lumen.track, VesselTrack(*sizes, time_s))
            self._update(known, lumen, sizes[0], time_s)
            if known.frames > 2 and (
                not known.course_mm or along_mm > known.course_mm[-1][0] + self._width_mm / 400
            ):
                known.course_mm.append((along_mm, sizes[0]))
        if not self.is_locked:
            seen = [each for each in self._known.values() if each.is_fresh(time_s) and each.may_be_vein]
            self.vessel = max(seen, key=lambda each: self._rank(each, time_s), default=None)

    def lock(self) -> None:
        """Commit to the target, which becomes the site."""
        assert self.vessel is not None
        self.is_locked, site_mm = True, self.vessel.across_mm
        for known in self._known.values():
            known.across_mm, known.is_pressed = known.across_mm - site_mm, False

    def is_in_ring(self, vessel: VesselTrack) -> bool:
        return abs(vessel.across_mm) < self._ring_mm

    def has_hope_in_ring(self, now: float) -> bool:
        """Whether something there may yet turn out to be a vein."""
        lasting = (each for each in self._known.values() if each.is_solid)
        return any(self.is_in_ring(each) and each.is_fresh(now) and each.may_be_vein for each in lasting)

    def is_named(self, now: float) -> bool:
        """Whether the target has just been called a vein, as it must have been for an insertion to begin."""
        vessel = self.vessel
        return vessel is not None and (vessel.gave_way_twice or now - vessel.named_s < FRESH_S)

    def doubt(self, now: float, vessel: VesselTrack | None = None) -> str:
        """Why the needle may not go for the target, or nothing if it may."""
        vessel = vessel or self.vessel
        if vessel is None or not vessel.is_fresh(now):
            return "no vein is in view"
        if vessel.artery_frames:
            return "it has pulsed like an artery"
        if self._proof and (unproven := self._proof.doubt(vessel)):
            return unproven
        if not vessel.gave_way_twice and (not vessel.is_vein_by_name or now - vessel.named_s > _NAME_LASTS_S):
            return f"its kind is unknown: {vessel.reason}"
        path = self.path(vessel)
        # It takes more room to begin than to go on, so that a wavering outline does not end an attempt.
        if path.deepest_mm < path.wall_mm + min(_LEAST_TENTING_MM, 1.5 * vessel.height_mm) * (
            0.4 if self.is_locked else 1
        ):
            return "an artery or an unknown vessel is in the way, or it lies too deep"
        return "it is too narrow for the needle" if vessel.height_mm < self._settings.needle_mm else ""

    def path(self, vessel: VesselTrack) -> Path:
        """At the set angle, unless the needle would then meet the probe or run out of length."""
        settings, wall_mm = self._settings, vessel.top_mm
        aim_mm = wall_mm + min(vessel.height_mm / 2, _INSIDE_MM)
        deepest_mm = wall_mm + max(0.8 * vessel.height_mm, min(_TENTING_MM, 2 * vessel.width_mm))
        steepest = max(math.atan2(wall_mm + _DENT_MM, self._least_setback_mm), _LEAST_RAD)
        flattest = math.asin(min(deepest_mm / settings.max_travel_mm, 1))
        angle_rad = min(max(math.radians(settings.angle_deg), flattest), steepest, _MOST_RAD)
        deepest_mm = min(
            deepest_mm,
            settings.max_travel_mm * math.sin(angle_rad),
            self.free_to_mm(vessel, vessel.across_mm),
        )
        setback_mm = max((wall_mm + _DENT_MM) / math.tan(angle_rad), self._least_setback_mm)
        path = Path(angle_rad, setback_mm, wall_mm, min(aim_mm, deepest_mm), deepest_mm)
        nearer_mm = (wall_mm - _SIGHTING_MM) / math.tan(angle_rad)
        is_deep = nearer_mm >= self._least_setback_mm
        return path._replace(setback_mm=nearer_mm, shows_tip=True) if is_deep else path

    def free_to_mm(self, vessel: VesselTrack, across_mm: float) -> float:
        """How deep a needle for `vessel` may go here, clear of the 95% bound of all but proven veins."""
        clear_mm, free_mm = self._settings.clearance_mm + self._settings.needle_mm / 2, math.inf
        for other in self._known.values():
            is_proven = other.gave_way or not self._proof
            is_vein = (is_proven and (other.is_vein_by_name or other.gave_way_twice)) or vessel.holds(other)
            if other is vessel or ((is_vein or not other.is_solid) and not other.artery_frames):
                continue
            margin_mm = clear_mm + other.edge_mm
            if (out := abs(other.across_mm - across_mm) / (other.width_mm / 2 + margin_mm)) < 1:
                reach_mm = (other.height_mm / 2 + margin_mm) * math.sqrt(1 - out**2)
                free_mm = min(free_mm, other.down_mm - reach_mm)
        return free_mm

    def _hand_down(self, lumens: Sequence[Lumen], probe_mm: float) -> None:
        """A robot knows where its probe is. So a new track where one was lost is the same vessel, unnamed."""
        shown = {lumen.track for lumen in lumens}
        for lumen in lumens:
            lost = (track for track in self._known if track not in shown and lumen.track not in self._known)
            there = [track for track in lost if self._known[track].holds(lumen, probe_mm, _HEIR_MM)]
            if there:
                heir = self._known[lumen.track] = self._known.pop(there[0])
                heir.vein_frames = 0

    def _update(self, known: VesselTrack, lumen: Lumen, across_mm: float, time_s: float) -> None:
        if known is self.vessel and self.is_dented and (lumen.jumped or lumen.kind == Label.ARTERY):
            known.rolling_mm_s = 0.0  # The track may have passed to a neighbour, which is not steered at.
            return
        if lumen.jumped and not known.holds(lumen, across_mm - lumen.across_mm):
            known.gave_way = known.gave_way_twice = False
        step_mm = _PLACE_GAIN * (across_mm - known.across_mm)
        known.across_mm += step_mm
        known.rolling_mm_s = (
            step_mm / max(time_s - known.seen_s, 0.05) * (known is self.vessel and self.is_dented)
        )
        known.seen_s, known.reason, known.frames = time_s, lumen.reason, known.frames + 1
        if known is self.vessel and self.is_dented:
            return
        gain = 0.0 if known.is_pressed else _SIZE_GAIN
        known.down_mm += gain * (lumen.down_mm - known.down_mm)
        known.width_mm += gain * (lumen.width_mm - known.width_mm)
        known.height_mm += gain * (lumen.height_mm - known.height_mm)
        known.edge_mm += max(_SIZE_GAIN, 1 / known.frames) * (EDGE_SHARE * lumen.bounds_mm[2] - known.edge_mm)
        known.bounds_mm, known.seen_down_mm = lumen.bounds_mm, lumen.down_mm
        if lumen.jumped:  # It may be another vessel now.
            known.vein_frames = 0
        known.artery_frames += lumen.kind == Label.ARTERY
        if lumen.kind == Label.VEIN:
            known.vein_frames, known.named_s = known.vein_frames + 1, time_s

    def _rank(self, vessel: VesselTrack, now: float) -> tuple[bool, bool, bool, float]:
        """Fit to enter, lasting, in the ring; then the widest, shallowest and nearest."""
        ease = 4 * min(vessel.height_mm, 2.5) - vessel.top_mm - 5 * abs(vessel.across_mm) / self._width_mm
        return (
            not self.doubt(now, vessel),
            vessel.is_solid,
            self.is_in_ring(vessel),
            ease + 0.5 * (vessel is self.vessel),
        )
