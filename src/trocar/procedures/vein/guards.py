"""The checks that stop a cannulation, or keep it from starting. They act whatever step is under way."""

import math

from trocar.core.alarms import Alarm
from trocar.procedures.vein import alarms
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.measurements import Measurements
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.steps import AT_REST, NEEDLE_IN, ON_SKIN, RETREAT, WORKING, Step
from trocar.procedures.vein.workflow import Workflow
from trocar.robot.guards import ForceLevel, ForceLimits

_STILL_S, _UNMAPPED_S = 1.0, 3.0
_UNWATCHED_S = 0.35
_ARTERIAL_KPA, _HELD_BACK_MM = 8.0, 3.0
_LOAD = ForceLimits(contact=0.0, warning=0.75, stop=1.0)
"""As shares of the stop thresholds."""


class Guards:
    def __init__(
        self, settings: Settings, measured: Measurements, drives: Drives, workflow: Workflow
    ) -> None:
        self._settings, self._measured, self._drives, self._workflow = settings, measured, drives, workflow
        self._jerked_s, self._mapped_s = -math.inf, math.inf
        self._needle_n = 0.0
        self.frees_needle = False
        """A needle that is held while the arm jerks would tear it, and there is no time to withdraw."""

    def check(self, now: float, felt: bool) -> list[Alarm]:
        """`felt` says whether the force sensors are heard."""
        measured, drives, step = self._measured, self._drives, self._workflow.step
        self.frees_needle &= step in (*RETREAT, Step.HELD)
        if measured.saw_frame and measured.forearm.suddenness >= 1:
            self._jerked_s = now
            self.frees_needle |= step in NEEDLE_IN and drives.may_be_in_skin
        self._mapped_s = (
            min(self._mapped_s, now) if step is Step.MAP and not measured.forearm.is_mapped else now
        )
        is_working = step in WORKING
        holds = {
            alarms.FREED: self.frees_needle,
            alarms.MOTION: now - self._jerked_s < _STILL_S and step is not Step.DONE,
            alarms.UNWATCHED: is_working and measured.forearm.unseen_for_s(now) > _UNWATCHED_S,
            alarms.NO_MAP: now - self._mapped_s > _UNMAPPED_S,
            alarms.OUT_OF_REACH: is_working and drives.held_back_mm > _HELD_BACK_MM,
            alarms.NOT_PARKED: step in AT_REST and drives.tip_depth_mm > 0,
            alarms.WET: measured.flashback and not self._workflow.needle_used,
            alarms.ATTEMPTS: step is Step.MAP and self._workflow.is_out_of_attempts,
            alarms.NO_PLUNGER: self._settings.mode == "cannulate" and not self._workflow.pump.is_usable,
            alarms.PLUNGER: is_working and self._workflow.pump.strays,
            alarms.ARTERIAL: step in (Step.INSERT, Step.CHECK, Step.DRAW)
            and measured.line_kpa > _ARTERIAL_KPA,
        }
        return [alarm for alarm, is_so in holds.items() if is_so] + (self._forces(step) if felt else [])

    def holding(self) -> list[Alarm]:
        """A robot that holds cannot follow the arm, and a camera would show a jerk too late to let go."""
        if self._workflow.step is not Step.HELD:
            return []
        self.frees_needle |= self._drives.may_be_in_skin
        return [alarms.FREED, alarms.HELD] if self.frees_needle else [alarms.HELD]

    def consent(self, now: float, enabled: bool) -> list[Alarm]:
        """What the operator must have seen or asked for before Enable can mean a needle."""
        workflow, sites = self._workflow, self._workflow.sites
        if workflow.step is not Step.MAP or workflow.is_out_of_attempts:
            return []
        if workflow.awaits_again:
            return [] if workflow.trouble else [alarms.STUCK]
        if enabled or sites.has_been_seen(now):
            return []
        return [alarms.SITE_GONE if sites.is_clicked else alarms.NO_SITE]

    def _forces(self, step: Step) -> list[Alarm]:
        measured, settings = self._measured, self._settings
        # The needle goes on for two ticks after it is told to stop, and against bone that adds newtons.
        rise_n, self._needle_n = max(measured.needle_n - self._needle_n, 0.0), measured.needle_n
        if step is Step.MAP:
            return [] if measured.tare() else [alarms.BIASED]
        needle_load = abs(measured.needle_n) / settings.stop_force_n
        level = _LOAD.level(max(needle_load, measured.contact_kpa / settings.stop_contact_kpa))
        if level is ForceLevel.STOP or measured.needle_n + 2 * rise_n > settings.stop_force_n:
            return [alarms.FORCE]
        # The probe travels quickly above the skin. If it touches, the map is wrong.
        if step is Step.PLACE and measured.contact_kpa > settings.contact_kpa:
            return [alarms.TOUCHED]
        # Skin cannot pull. Such a reading is a zero that has moved, and the probe would press to make it up.
        if step in (Step.LAND, *ON_SKIN) and measured.contact_kpa < -settings.contact_kpa:
            return [alarms.BIASED]
        return [alarms.NEAR_FORCE] if level is ForceLevel.WARNING else []
