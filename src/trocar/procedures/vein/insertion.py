"""One needle's way from its line above the skin to the middle of the lumen."""

import math

from trocar.core.alarms import Alarm
from trocar.procedures.vein import alarms
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.measurements import Measurements
from trocar.procedures.vein.pilot import Pilot
from trocar.procedures.vein.puncture import Puncture
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.sighting import Sighting
from trocar.procedures.vein.steps import Step, StepClock
from trocar.procedures.vein.target import Path, Target

DOUBT_S = 1.5
_ASPIRATE_S = 0.25
_SETTLING_S, _SETTLING_MM = 2.0, 12.0
_QUICK_MM_S, _SLOW_FROM_MM, _PROGRESS_MM = 15.0, 0.6, 0.02
_TENTED_MM = 0.5
"""A wall is pushed about this far before it gives, so a weak drop that comes sooner is a fibre's."""
_LEAN = 0.2
"""A vein that has rolled aside is met the second time on that side, by this share of its width."""
_RECOIL_S = 0.5
"""How long a vein that has rolled aside is given to come back."""


class Insertion:
    """`push` and `check` each act for a tick, and may name the next step or why the attempt has failed."""

    def __init__(
        self, settings: Settings, measured: Measurements, drives: Drives, pilot: Pilot, target: Target
    ) -> None:
        self._settings, self._measured, self._drives = settings, measured, drives
        self._pilot, self._target = pilot, target
        self.path = target.path(target.vessel) if target.vessel else Path(0, 0, 0, 0, 0)
        self.puncture, self.sighting = (
            Puncture(),
            Sighting(pilot, drives, measured.echoes, self.path.shows_tip),
        )
        self._quick_mm_s, self._reached_mm = _QUICK_MM_S * math.sqrt(drives.scale), -math.inf
        self._is_spent = self._is_drawing_back = self.was_redirected = False
        self.pump_ul_s = self._rest_mm = self._rolled_mm = 0.0
        # Well above the half of the wall's depth to which a missed tip may be drawn back.
        self._surfacing_mm, self._has_been_deeper = self.path.wall_mm / 4, False

    def push(self, clock: StepClock) -> Step | Alarm | None:
        """Quickly to just above the wall, then steadily until the force drops, blood shows or travel ends."""
        target, measured, drives, pilot = self._target, self._measured, self._drives, self._pilot
        assert target.vessel is not None
        path = self.path = self.path if target.is_dented else target.path(target.vessel)
        deepest_mm = self._deepest_mm()
        is_sure = target.is_dented or not target.doubt(clock.now)
        is_advancing = drives.commanded_depth_mm > self._reached_mm + _PROGRESS_MM
        self._reached_mm = drives.commanded_depth_mm if is_advancing else self._reached_mm
        is_stalled = clock.has_failed_for(DOUBT_S, is_sure and is_advancing)
        if target.vessel.artery_frames or is_stalled or self._is_surfacing():
            return alarms.LOST_VEIN
        if self._is_drawing_back:
            self._draw_back(clock)
        elif not self.sighting.is_over and (is_sure or self.sighting.has_arrived):
            self.sighting.advance(clock.now, deepest_mm, self._quick_mm_s)
        elif is_sure:
            is_near = drives.commanded_depth_mm > path.wall_mm - _SLOW_FROM_MM
            pilot.push_to(deepest_mm, self._settings.speed_mm_s if is_near else self._quick_mm_s)
            pilot.keep_ahead()
            target.is_dented |= drives.tip_depth_mm > path.wall_mm - 0.1
        pilot.ride(target.vessel)
        if target.is_dented:
            self._rolled_mm = max(self._rolled_mm, target.vessel.across_mm - self._rest_mm, key=abs)
        else:
            self._rest_mm = target.vessel.across_mm
        self._is_spent = drives.commanded_depth_mm > deepest_mm - 0.02
        if target.is_dented and not self._is_drawing_back:
            tented_mm = path.wall_mm + min(_TENTED_MM, target.vessel.height_mm / 2)
            dropped = self.puncture.detect_drop(measured.forces, drives.tip_depth_mm, tented_mm)
            if dropped or drives.tip_depth_mm > deepest_mm - 0.03:
                return Step.CHECK
        return Step.CHECK if measured.flashback else None

    def check(self, clock: StepClock) -> Step | Alarm | None:
        """Bring the tip to the middle of the lumen and suck gently, there and a little to either side."""
        puncture, pilot, vessel = self.puncture, self._pilot, self._target.vessel
        assert vessel is not None
        goal_mm = min(self.path.aim_mm + puncture.settling * min(vessel.height_mm, 2), self._deepest_mm())
        pilot.push_to(goal_mm, 2 * self._settings.speed_mm_s)
        pilot.keep_ahead()
        pilot.ride(vessel)
        puncture.flashback |= self._measured.flashback
        # Before any suction, the line's own pressure has a moment to show an artery.
        is_waiting = abs(self._drives.tip_depth_mm - goal_mm) > 0.08 or clock.elapsed_s < 0.1
        self.pump_ul_s, self._reached_mm = 0.0 if is_waiting else -self._settings.pump_ul_s / 2, -math.inf
        if not is_waiting:
            puncture.aspirate(self._measured.flow_ul_s / self.pump_ul_s)
        if puncture.has_access:
            return Step.DRAW
        # A neighbour's wavering outline can keep moving the goal, so that the tip never settles.
        if clock.elapsed_s > _SETTLING_S + _SETTLING_MM / self._settings.speed_mm_s or self._is_surfacing():
            return alarms.LOST_VEIN
        if not clock.has_failed_for(_ASPIRATE_S, is_waiting):
            return None
        if not (puncture.has_entered or self._is_spent):
            return Step.INSERT
        clock.forgive()
        if puncture.try_elsewhere():
            return None
        if puncture.flashback or self.was_redirected or not self._target.can_be_seen:
            return puncture.failure()
        most_mm = _LEAN * min(vessel.width_mm, 2)
        pilot.lean_mm = min(max(self._rolled_mm, -most_mm), most_mm)
        self.puncture, self._is_drawing_back, self.was_redirected = Puncture(), True, True
        return Step.INSERT

    def _draw_back(self, clock: StepClock) -> None:
        """No blood came, so the tip has slid past. It comes above the wall, but not out of the skin."""
        above_mm = max(self.path.wall_mm - _SLOW_FROM_MM, self.path.wall_mm / 2)
        self._pilot.push_to(above_mm, self._quick_mm_s)
        self._pilot.bring_picture_back()
        self._target.is_dented &= self._drives.tip_depth_mm > above_mm + 0.1
        self._is_drawing_back = self._target.is_dented or clock.elapsed_s < _RECOIL_S
        if not self._is_drawing_back:
            self._reached_mm = -math.inf

    def _is_surfacing(self) -> bool:
        """Whether clearance is driving the tip out of the skin. To go in again would be a second stick."""
        is_deeper = self._drives.commanded_depth_mm > self._surfacing_mm
        self._has_been_deeper |= is_deeper
        return self._has_been_deeper and not is_deeper

    def _deepest_mm(self) -> float:
        """A vein that rolls can lead the needle towards an artery, so the way is checked where it is now.

        That is both by the encoders and by the echo, since either may be wrong.
        """
        target, pilot = self._target, self._pilot
        assert target.vessel is not None
        free_mm = (target.free_to_mm(target.vessel, pilot.offset_mm[0] + mm) for mm in {0, pilot.bent_mm})
        return min(self.path.deepest_mm, *free_mm)
