"""Proof of a vein that no setting of a scanner can fake: it stays collapsed for a whole heartbeat.

Colour alone will not do, since persistence and power Doppler make an artery's look steady. Nor will a
moment's collapse: between beats an artery of low pressure closes, and a small one's outline fades.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Protocol

from trocar.ultrasound.vascular.blood import SHALLOWEST, Look, Picture, has_emptied
from trocar.ultrasound.vascular.lumens import Lumen
from trocar.ultrasound.vascular.tracks import VesselTrack
from trocar.vision.vessels.evidence import HEARTBEAT_S

SQUEEZE_KPA, _PRESSED_KPA = 8.0, 5.5
"""What the probe aims for, and from where frames count. Both are well under a systolic pressure."""
KNOWN_FRAMES = 8
"""In how many frames a vessel must have been seen at rest."""
UPRIGHT = 0.7
"""The share of its height at rest over which a vessel stands."""
_LAG_S, _LONGEST_S = 1.0, 4.0
"""How long a recurrent network may go on drawing a vein that has closed, and the most that a press lasts."""
_LOSS_PER_KPA = 0.05
"""The harder the press, the more a vessel must give. A soft artery gives 3%, and a taut vein 7%."""
_OUTLINED, _REOPENED_FRAMES, _MOST_PRESSES = 0.8, 3, 4
_DRIFT_MM, _SLIP_MM = 0.25, 3.0
"""How far a vessel may seem to move while it is out of sight, and how far it may slip from a probe."""


class Proof(Protocol):
    def see(
        self,
        known: Mapping[int, VesselTrack],
        lumens: Sequence[Lumen],
        time_s: float,
        probe_mm: float,
        picture: Picture | None,
    ) -> None:
        """Set each vessel's `gave_way`, before it is brought up to date with this frame."""

    def doubt(self, vessel: VesselTrack) -> str: ...


@dataclass
class _Trial:
    """One vessel under one squeeze."""

    vessel: VesselTrack
    rest: VesselTrack
    before: list[Look]
    is_fair: bool
    """Nothing is concluded unless it was seen well at rest, and has stayed in the picture."""
    flat_from_s: float = math.inf
    looks: list[Look] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    """Of the most height that it may keep, in each frame since then in which it was outlined."""
    frames: int = 0
    has_passed: bool = False
    is_decided: bool = False
    open_frames: int = 0

    @property
    def has_reopened(self) -> bool:
        return self.open_frames >= _REOPENED_FRAMES

    def start_again(self) -> None:
        self.flat_from_s, self.looks, self.shares, self.frames = math.inf, [], [], 0

    def decide(self) -> None:
        """An outline that is merely gone proves nothing."""
        if len(self.shares) >= _OUTLINED * self.frames:
            self.has_passed = fmean(self.shares) <= 1
        else:
            self.has_passed = has_emptied(self.rest, self.before, self.looks)
        self.is_decided = True


class Squeeze:
    """The robot presses with a measured force. It goes by place, since a small vein vanishes altogether.

    That the press has ended is taken from the picture, because the force's zero may have moved meanwhile.
    """

    def __init__(self) -> None:
        self._known: Mapping[int, VesselTrack] = {}
        self._resting: deque[tuple[float, list[tuple[VesselTrack, float, Look]]]] = deque()
        self._trials: list[_Trial] = []
        self._kpa: deque[float] = deque(maxlen=5)
        """Since about when the last frame was taken."""
        self._gave_way_before: list[VesselTrack] = []
        self._began_s = self._pressed_s = self._first_pressed_s = math.inf
        self._presses, self._is_pressing = 0, False

    @property
    def may_begin(self) -> bool:
        return self._presses < _MOST_PRESSES

    @property
    def awaited(self) -> VesselTrack | None:
        """Of those that collapsed and have yet to reopen, the nearest to the site."""
        shut = [each.rest for each in self._trials if each.has_passed and not each.has_reopened]
        return min(shut, key=lambda each: abs(each.across_mm), default=None)

    @property
    def has_failed(self) -> bool:
        """Whether nothing gave way under the last press."""
        return bool(self._trials) and not (self._is_pressing or any(each.has_passed for each in self._trials))

    def begin(self, now: float) -> None:
        """Every vessel in view is tried, and what it showed under the last press counts as its first."""
        self._gave_way_before = [each.rest for each in self._trials if each.has_passed and each.has_reopened]
        self._began_s, self._first_pressed_s, self._trials = now, math.inf, []
        self._presses, self._is_pressing = self._presses + 1, True
        for vessel in self._known.values():
            vessel.gave_way, vessel.is_pressed = False, now - vessel.seen_s < HEARTBEAT_S / 2
            if vessel.is_pressed:
                # A track that has come from elsewhere may have been on another vessel there.
                before = [
                    look
                    for _, looks in self._resting
                    for each, across_mm, look in looks
                    if each is vessel and abs(across_mm - vessel.across_mm) < vessel.width_mm
                ]
                self._trials.append(_Trial(vessel, replace(vessel), before, vessel.frames >= KNOWN_FRAMES))
        self._resting.clear()

    def press(self, now: float, contact_kpa: float) -> bool:
        """Call on each tick. True while the probe is to press."""
        is_open = any(trial.is_fair and not trial.is_decided for trial in self._trials)
        self._is_pressing &= is_open and now - self._began_s < _LONGEST_S
        self._kpa.append(contact_kpa)
        is_pressed = contact_kpa > _PRESSED_KPA and self._is_pressing
        self._pressed_s = min(self._pressed_s, now) if is_pressed else math.inf
        return self._is_pressing

    def see(
        self,
        known: Mapping[int, VesselTrack],
        lumens: Sequence[Lumen],
        time_s: float,
        probe_mm: float,
        picture: Picture | None = None,
    ) -> None:
        self._known = known
        if self._is_pressing:
            for trial in self._trials:
                self._weigh(trial, lumens, time_s, probe_mm, picture)
            return
        if picture is not None:
            resting = [(each, each.across_mm) for each in known.values() if not each.is_pressed]
            looks = [(each, across_mm, Look(picture, across_mm - probe_mm)) for each, across_mm in resting]
            self._resting.append((time_s, looks))
            while self._resting[0][0] < time_s - HEARTBEAT_S:
                self._resting.popleft()
        self._conclude(lumens, probe_mm)

    def doubt(self, vessel: VesselTrack) -> str:
        if vessel.gave_way:
            is_open = all(each.has_reopened for each in self._trials_at(vessel))
            return "" if is_open else "it has not opened again"
        return "it did not collapse under the probe" if vessel.stood_firm else "it has yet to be squeezed"

    def _weigh(
        self, trial: _Trial, lumens: Sequence[Lumen], time_s: float, probe_mm: float, picture: Picture | None
    ) -> None:
        if time_s < self._pressed_s:
            trial.start_again()
            return
        self._first_pressed_s, rest = min(self._first_pressed_s, time_s), trial.rest
        share = max((each.height_mm for each in lumens if self._may_be(trial, each, probe_mm)), default=0.0)
        share /= rest.height_mm
        across_mm = rest.across_mm - probe_mm
        trial.is_fair &= picture is None or abs(across_mm) + rest.width_mm / 2 < picture.head.width_mm / 2
        if share > UPRIGHT or not (trial.is_fair and trial.vessel.may_be_vein):
            trial.has_passed = False
            trial.is_decided |= time_s - self._first_pressed_s > _LAG_S or not trial.vessel.may_be_vein
            trial.start_again()
        elif not trial.is_decided:
            trial.flat_from_s, trial.frames = min(trial.flat_from_s, time_s), trial.frames + 1
            trial.looks += [Look(picture, across_mm)] if picture else []
            trial.shares += [share / max(1 - _LOSS_PER_KPA * min(self._kpa), 0.01)] if share else []
            if time_s - trial.flat_from_s >= HEARTBEAT_S:
                trial.decide()

    def _may_be(self, trial: _Trial, lumen: Lumen, probe_mm: float) -> bool:
        """Whether this outline may be that vessel: it is tracked as that, lies there, or is new and near."""
        rest, owner = trial.rest, self._known.get(lumen.track)
        is_stranger = lumen.jumped or not any(owner is each.vessel for each in self._trials)
        reach_mm = max(rest.width_mm, lumen.width_mm) / 2 + _SLIP_MM * is_stranger
        is_there = (
            abs(lumen.across_mm + probe_mm - rest.across_mm) < reach_mm
            and SHALLOWEST * rest.top_mm < lumen.down_mm < rest.down_mm + rest.height_mm / 2
        )
        return is_there or (owner is trial.vessel and not lumen.jumped)

    def _conclude(self, lumens: Sequence[Lumen], probe_mm: float) -> None:
        for trial in self._trials:
            there = [each.height_mm for each in lumens if trial.rest.holds(each, probe_mm, _DRIFT_MM)]
            trial.open_frames += max(there, default=0) > UPRIGHT * trial.rest.height_mm
            trial.vessel.stood_firm |= trial.is_fair and not trial.has_passed
            trial.vessel.is_pressed = not trial.has_reopened
        for vessel in self._known.values():
            passed = [trial.has_passed for trial in self._trials_at(vessel)]
            vessel.gave_way = bool(passed) and all(passed) and not vessel.stood_firm
            vessel.stood_firm |= not all(passed)
            is_again = any(rest.holds(vessel, 0, _DRIFT_MM) for rest in self._gave_way_before)
            vessel.gave_way_twice = is_again and vessel.gave_way

    def _trials_at(self, vessel: VesselTrack) -> list[_Trial]:
        return [trial for trial in self._trials if trial.is_fair and trial.rest.holds(vessel, 0, _DRIFT_MM)]
