"""Finding and proving a vein at one site. Whatever its colour says it is squeezed: an artery would not give.

If colour has not named it within a heartbeat of its reopening, it is squeezed again. While nothing in view
may be a vein, the probe is swept to either side.
"""

import math
from typing import NamedTuple

from trocar.procedures.vein.pilot import Pilot
from trocar.procedures.vein.target import Target
from trocar.ultrasound.vascular import Squeeze, VesselTrack
from trocar.ultrasound.vascular.collapse import KNOWN_FRAMES, SQUEEZE_KPA

_REOPENING_S, _NAMING_S, _PATIENCE_S, _LONGEST_S = 2.0, 2.0, 3.0, 20.0
"""After a squeeze: how long a vein may take to show, to be named, and to be fit. The last is in all."""


class Finding(NamedTuple):
    is_fit: bool
    vein: VesselTrack | None = None
    """If the site is not fit: a vein beside its ring, to be offered next."""


class Confirmation:
    def __init__(self, pilot: Pilot, resting_kpa: float) -> None:
        self._pilot, self._resting_kpa, self.squeeze = pilot, resting_kpa, Squeeze()
        self._began_s, self._pressed_s = math.inf, -math.inf
        self._is_scouted = False

    def advance(self, now: float, target: Target, contact_kpa: float) -> Finding | None:
        """Call on each tick on the skin, until there is a finding."""
        pilot, squeeze, vessel = self._pilot, self.squeeze, target.vessel
        self._began_s = min(self._began_s, now)
        if now - self._began_s > _LONGEST_S:
            return Finding(False)
        if not self._is_scouted:
            self._is_scouted = pilot.scout()
            pilot.ride(vessel if vessel and target.is_in_ring(vessel) else None)
            return None
        if squeeze.press(now, contact_kpa):
            self._pressed_s = now
            pilot.ride(None, SQUEEZE_KPA)
            return None
        since_s = now - self._pressed_s
        if not (vessel and vessel.gave_way) and squeeze.awaited and since_s < _REOPENING_S:
            pilot.rock(now, True)
            pilot.ride(squeeze.awaited)
            return None
        pilot.rock(now, vessel is None or vessel.is_pressed)
        is_swept = vessel is None and pilot.sweep()
        is_followed = vessel is not None and (vessel.gave_way or target.is_in_ring(vessel))
        is_near = is_followed or (vessel is not None and pilot.near(vessel))
        pilot.ride(vessel if is_followed else None)
        if vessel is None:
            return Finding(False) if is_swept else None
        if is_near and contact_kpa < 2 * self._resting_kpa:
            return self._judge(now, target, vessel)
        return Finding(False) if vessel.gave_way and since_s > _PATIENCE_S else None

    def _judge(self, now: float, target: Target, vessel: VesselTrack) -> Finding | None:
        squeeze, since_s = self.squeeze, now - self._pressed_s
        if target.is_in_ring(vessel) and not target.doubt(now) and target.is_named(now):
            return Finding(True)
        is_open, is_late = not squeeze.doubt(vessel), since_s > _PATIENCE_S
        if is_open and not target.is_in_ring(vessel) and (is_late or not target.has_hope_in_ring(now)):
            return Finding(False, vessel)
        is_untried = not vessel.gave_way and vessel.frames >= KNOWN_FRAMES
        if is_untried or (is_open and not vessel.gave_way_twice and since_s > _NAMING_S):
            if not squeeze.may_begin:
                return Finding(False)
            squeeze.begin(now)
            return None
        return Finding(False) if vessel.gave_way and is_late else None
