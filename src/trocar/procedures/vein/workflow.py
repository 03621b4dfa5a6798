"""The cannulation as one state machine. Each step is a method that acts for a tick, and may name the next.

    MAP > PLACE > LAND > CONFIRM > ALIGN > INSERT <> CHECK > DRAW > INFUSE > WITHDRAW > LIFT > DISPOSE > DONE

Trouble in any step leads through WITHDRAW and LIFT back to MAP, or to HELD if the robot's position is
untrusted. MAP is left only for a site that the operator has accepted, and after a stick only if another
needle has been asked for.
"""

import math

from trocar.core.alarms import Alarm
from trocar.core.samples import Sample
from trocar.procedures.vein import alarms
from trocar.procedures.vein.confirmation import Confirmation
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.insertion import DOUBT_S, Insertion
from trocar.procedures.vein.measurements import Measurements
from trocar.procedures.vein.pilot import Pilot
from trocar.procedures.vein.pump import LEAST_UL_S, Pump
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.sites import Sites
from trocar.procedures.vein.steps import AT_REST, ON_SKIN, WORKING, Step, StepClock
from trocar.procedures.vein.target import Target
from trocar.ultrasound.vascular import Head, VesselTrack, lumens_in

_DRY_S, _DISPOSE_S, _MOVED_MM = 0.5, 0.8, 0.5


class Workflow:
    def __init__(self, head: Head, settings: Settings, measured: Measurements, drives: Drives) -> None:
        self._head, self._settings, self._measured, self._drives = head, settings, measured, drives
        self.pilot, self.sites = Pilot(head, settings, measured, drives), Sites(drives.scale)
        self.target, self._clock = Target(head, settings), StepClock()
        self.pump = Pump(settings, drives.tick_s)
        self.confirmation = Confirmation(self.pilot, settings.contact_kpa)
        self._take_needle()
        self.step, self.pump_ul_s = Step.MAP, 0.0
        self.trouble: Alarm | None = None
        """Why the work was given up. It stands until the probe has been lifted or, if a needle was used,
        until another is asked for."""
        self.needle_used = self._enabled = self._was_declined = self._is_homing = False
        self._held_at = drives.encoders
        self.next_patient()

    @property
    def is_out_of_attempts(self) -> bool:
        return self.attempts >= self._settings.max_attempts

    @property
    def awaits_again(self) -> bool:
        return self.attempts >= self._needles_allowed and self.step not in WORKING and not self.completed

    @property
    def is_mapping(self) -> bool:
        """Not on the way home: stereo that is blurred by travel would replace the skin that is followed."""
        return self.step is Step.MAP and not self._is_homing

    def next_patient(self) -> None:
        self.attempts, self._needles_allowed, self.completed = 0, 1, False
        self.trouble, self._measured.forearm.surveys = None, 0
        self.pump.next_patient()
        self.sites.start_afresh()
        if self.step is Step.DONE:
            self._enter(Step.MAP)

    def allow_another_needle(self) -> None:
        self._needles_allowed = self.attempts + 1

    def take_vessels(self, vessels: Sample) -> None:
        time_s = vessels.time_s
        if self.step in ON_SKIN and (probe_mm := self.pilot.probe_at(time_s)) is not None:
            across_mm, along_mm = probe_mm.tolist()
            self.target.see(
                lumens_in(vessels.value), time_s, across_mm, along_mm, self._measured.picture_at(time_s)
            )

    def advance(self, now: float, enabled: bool) -> None:
        """Call on each tick on which the robot is driven, and `wait` on the others."""
        self._enabled, self.pump_ul_s = enabled, 0.0
        self._clock.tick(now)
        self.pilot.begin_tick(now)
        if self.step in (Step.LAND, *ON_SKIN) and self.pilot.lacks_contact:
            self.give_up(alarms.NO_CONTACT)
        if following := getattr(self, f"_{self.step}")():
            self._enter(following)

    def wait(self) -> None:
        self.trouble = self.trouble if self.awaits_again else None
        self._is_homing = False
        self._clock.restart_on_next_tick()
        self.pilot.end_glide()

    def give_up(self, trouble: Alarm | None = None) -> None:
        if self.step in WORKING:
            self.trouble = trouble
            self._break_off(Step.WITHDRAW)

    def hand_over(self) -> None:
        """Without a trusted pose even withdrawing would be a guess, so the robot holds for the operator."""
        if self.step not in (*AT_REST, Step.HELD):
            self._held_at, self._measured.is_pose_trusted = self._drives.encoders, False
            self._break_off(Step.HELD)

    def take_back(self) -> None:
        """Call while the encoders are heard. It maps again once needle and probe are off the patient."""
        drives = self._drives
        has_moved = math.dist(drives.joints, self._held_at[1]) > _MOVED_MM
        is_out = drives.tip_depth_mm <= 0 and (has_moved or not drives.may_be_in_skin)
        if self.step is Step.HELD and is_out and not self.pilot.is_touching:
            self._trust_again()
            self._enter(self._after_lift())

    def retract(self) -> bool:
        """Leave the patient after holding. False if the encoders may still be frozen."""
        if any((now == then).all() for now, then in zip(self._drives.encoders, self._held_at, strict=True)):
            return False
        self._trust_again()
        self._enter(Step.WITHDRAW)
        return True

    def _trust_again(self) -> None:
        self._measured.is_pose_trusted = True
        self._measured.forearm.forget()
        self.sites.keep_to(self._measured.forearm)

    def _break_off(self, step: Step) -> None:
        self.completed |= self.step is Step.INFUSE and self.pump.is_dose_given
        self._enter(step)

    def _decline(self, vein: VesselTrack | None = None) -> Step:
        self.sites.decline(self.pilot.site_over(vein) if vein else None)
        self._was_declined = True
        return Step.LIFT

    def _enter(self, step: Step) -> None:
        self.step = step
        self._clock.restart()
        self.pilot.end_glide()

    def _take_needle(self) -> None:
        self.insertion = Insertion(self._settings, self._measured, self._drives, self.pilot, self.target)

    def _unless_failed(self, following: Step | Alarm | None) -> Step | None:
        if not isinstance(following, Alarm):
            return following
        if not self.needle_used:
            self._decline()
        self.give_up(following if self.needle_used else None)
        return None

    @property
    def _is_flowing(self) -> bool:
        along_ul_s = self._measured.flow_ul_s * math.copysign(1, self.pump_ul_s)
        return along_ul_s > max(0.05 * abs(self.pump_ul_s), LEAST_UL_S)

    def _after_lift(self) -> Step:
        self._measured.forearm.surveys = 0
        if self.needle_used:
            self.sites.spend()
        return Step.DISPOSE if self.completed else Step.MAP

    def _map(self) -> Step | None:
        forearm, sites = self._measured.forearm, self.sites
        if self.needle_used:
            return Step.DISPOSE
        self._is_homing = not self.pilot.go_home()
        if self._is_homing:
            forearm.surveys = 0
        elif forearm.is_mapped and self._measured.is_tared:
            is_any_left = sites.update(forearm, self._clock.now)
            was_declined, self._was_declined = self._was_declined, False
            if sites.is_accepted and sites.site is not None:
                forearm.watch(sites.site[:3, 3])
                self.pilot.take_site(sites.site)
                self.confirmation = Confirmation(self.pilot, self._settings.contact_kpa)
                proof = self.confirmation.squeeze
                self.target = Target(self._head, self._settings, ring_mm=sites.ring_mm, proof=proof)
                self._take_needle()
                return Step.PLACE
            declined = alarms.OTHER_SITE if is_any_left and not sites.is_clicked else alarms.DECLINED
            self.trouble = declined if was_declined else alarms.SITE_CHANGED
        return None

    def _place(self) -> Step | None:
        return Step.LAND if self.pilot.hover() else None

    def _land(self) -> Step | None:
        self.pilot.descend()
        if self._measured.contact_kpa < self._settings.contact_kpa / 2:
            return None
        self.pilot.touch_down()
        return Step.FOLLOW if self._settings.mode == "track" else Step.CONFIRM

    def _follow(self) -> None:
        self.pilot.ride(self.target.vessel)

    def _confirm(self) -> Step | None:
        if (
            found := self.confirmation.advance(self._clock.now, self.target, self._measured.contact_kpa)
        ) is None:
            return None
        if not found.is_fit or self.target.vessel is None:
            return self._decline(found.vein)
        self.pilot.head_along(self.target.vessel)
        self.target.lock()
        return Step.ALIGN

    def _align(self) -> Step | None:
        vessel = self.target.vessel
        assert vessel is not None
        self.pilot.ride(vessel)
        path = self.target.path(vessel)
        is_aimed = self.pilot.aim(path, vessel) and self.pilot.is_touching
        if is_aimed and self.target.is_named(self._clock.now) and not self.target.doubt(self._clock.now):
            self._take_needle()
            return Step.INSERT
        return self._decline() if self._clock.elapsed_s > DOUBT_S else None

    def _insert(self) -> Step | None:
        following = self.insertion.push(self._clock)
        if not self.needle_used and self._drives.commanded_depth_mm > -0.3:
            self.attempts, self.needle_used = self.attempts + 1, True
        return self._unless_failed(following)

    def _check(self) -> Step | None:
        following = self.insertion.check(self._clock)
        self.pump_ul_s = self.insertion.pump_ul_s
        return self._unless_failed(following)

    def _draw(self) -> Step | None:
        self.pilot.ride()
        if self.pump.drawn_ul >= self._settings.draw_ul:
            return Step.INFUSE
        self.pump_ul_s = -self._settings.pump_ul_s
        if self._clock.has_failed_for(_DRY_S, self._is_flowing):
            self.give_up(alarms.NO_FLOW)
        return None

    def _infuse(self) -> Step | None:
        self.pilot.ride()
        self.pump_ul_s = self._settings.pump_ul_s
        if self._measured.line_kpa > self._settings.stop_infusion_kpa:
            self.give_up(alarms.INFILTRATION)
        elif self._clock.has_failed_for(_DRY_S, self._is_flowing):
            self.give_up(alarms.NO_FLOW)
        elif self.pump.is_dose_given:
            self.completed = True
            return Step.WITHDRAW
        return None

    def _withdraw(self) -> Step | None:
        """The head rides on only while all is well."""
        if self.completed and self._enabled and self._measured.forearm.is_tracked:
            self.pilot.ride()
        return Step.LIFT if self.pilot.withdraw() else None

    def _lift(self) -> Step | None:
        return self._after_lift() if self.pilot.lift() else None

    def _dispose(self) -> Step | None:
        """The head goes home meanwhile, from where the next site is best seen."""
        if not self.pilot.go_home() or self._clock.elapsed_s < _DISPOSE_S:
            return None
        self.needle_used = False
        return Step.DONE if self.completed else Step.MAP

    def _done(self) -> None:
        """Until `next_patient`."""
