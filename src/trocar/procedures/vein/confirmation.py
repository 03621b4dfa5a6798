"""Proving a vein at one site. Whatever its colour says it is squeezed, since an artery would not give.

If colour has not named it by the time that it has reopened, it is squeezed again.
"""

import math
from typing import NamedTuple

from trocar.procedures.vein.pilot import Pilot
from trocar.procedures.vein.target import Target
from trocar.ultrasound.vascular import Squeeze, VesselTrack
from trocar.ultrasound.vascular.collapse import SQUEEZE_KPA

_EMPTY_S, _NAMING_S, _PATIENCE_S = 1.0, 1.1, 7.0


class Finding(NamedTuple):
    is_fit: bool
    vein: VesselTrack | None = None
    """If the site is not fit: a vein beside its ring, to be offered next."""


class Confirmation:
    def __init__(self, pilot: Pilot, resting_kpa: float) -> None:
        self._pilot, self._resting_kpa, self.squeeze = pilot, resting_kpa, Squeeze()
        self._began_s, self._pressed_s, self._seen_s = math.inf, -math.inf, -math.inf

    def advance(self, now: float, target: Target, contact_kpa: float) -> Finding | None:
        """Call on each tick on the skin, until there is a finding."""
        pilot, squeeze, vessel = self._pilot, self.squeeze, target.vessel
        squeezing = pilot.scout() and squeeze.press(now, contact_kpa)
        pilot.ride(None if squeezing else vessel, SQUEEZE_KPA if squeezing else None)
        released = not squeezing and contact_kpa < 2 * self._resting_kpa
        self._began_s, self._pressed_s = min(self._began_s, now), now if squeezing else self._pressed_s
        self._seen_s = now if vessel or not released else max(self._seen_s, self._began_s)
        is_late = now - self._began_s > _PATIENCE_S
        if released and vessel:
            is_fit, has_reopened = not target.doubt(now), not squeeze.doubt(vessel)
            if not target.is_in_ring(vessel):
                if has_reopened and (is_late or not target.has_hope_in_ring(now)):
                    return Finding(False, vessel)
            elif is_fit and target.is_named(now):
                return Finding(True)
            elif has_reopened and now - self._pressed_s > _NAMING_S and squeeze.may_repeat:
                squeeze.repeat()
        is_hopeless = (squeeze.has_failed and target.needs_proof) or now - self._seen_s > _EMPTY_S
        return Finding(False) if is_hopeless or is_late else None
