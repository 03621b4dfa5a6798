"""The moves that the workflow is made of. Each sets where head and needle are wanted on this tick."""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.geometry.rotations import pose_of, vector_of
from trocar.procedures.vein.drives import ADVANCE, ANGLE, SETBACK, Drives
from trocar.procedures.vein.height import SINKING_MM_S, Height
from trocar.procedures.vein.measurements import Measurements
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.target import Path
from trocar.ultrasound.vascular import Head, VesselTrack

_HOVER_MM, _DEEPEST_MM, _LIFT_MM, _PARKED_MM = 12.0, 12.0, 18.0, 2.0
"""On shiny skin the map can be millimetres out in height, so the probe feels its way down."""
_GLIDE_MM_S, _GLIDE_RAD_S, _LEAST_GLIDE_S = 55.0, 0.8, 0.2
_LANDING_MM_S, _SLIDING_MM_S, _WITHDRAWING_MM_S = 10.0, 12.0, 40.0
_SCOUTING_MM_S, _SCOUTED_MM = 3.0, 4.0
_SWEPT_MM, _NEAR_MM, _SWEEPING_MM_S = 7.0, 5.0, 5.0
_ROCKING_MM, _ROCKING_RAD_S = 0.7, 5.0
_PRESS_MM_S, _SOFT_KPA = 7.0, 1.5
"""Tissue stiffens as it is pressed, so the probe's speed goes by the logarithm of pressure plus this."""
_ALOFT_S, _LOOSE_S = 0.15, 1.5
"""Out of contact for this long, the probe hurries down; and then it gives up."""
_ROLL_AHEAD_S = 0.05
"""A rolling vein is met where it will be. Further ahead, its outline's lag would swing the head."""
_DRAG_MM = 1.5
"""The furthest that a needle in the skin is taken sideways after a vein."""
_LEAD = 0.05
"""How far the picture is kept ahead of the tip, as a share of its width."""


class Pilot:
    def __init__(self, head: Head, settings: Settings, measured: Measurements, drives: Drives) -> None:
        self._settings, self._measured, self._drives = settings, measured, drives
        self._scale, self._step_s = drives.scale, drives.scale * drives.tick_s
        self._lead_mm, self._touched_s, self._entry_mm = _LEAD * head.width_mm, 0.0, 0.0
        self._least_setback_mm = head.face_mm[1] / 2 + settings.needle_mm
        self.take_site(np.eye(4))
        self.begin_tick(0.0)
        self.end_glide()

    def begin_tick(self, now: float) -> None:
        """What no move then asks for is braked."""
        self._now, self.advance_mm_s = now, _WITHDRAWING_MM_S
        self.head: Floats | None = None
        self.needle: Floats | None = None

    def take_site(self, site_to_arm: Floats) -> None:
        self._site_to_arm = site_to_arm
        self._turned_rad, self._height = 0.0, Height()
        self._unswept_mm = [side * _SWEPT_MM * self._scale for side in (1, -1)]
        self.offset_mm = np.array([0, 0, -_HOVER_MM * self._scale])
        """Of the probe from the site."""
        self.bent_mm = 0.0
        """How far across from its line the needle has been seen."""
        self.lean_mm = 0.0
        """How far across from the vessel's middle the needle is aimed."""

    def probe_at(self, time_s: float) -> Floats | None:
        """How far across and along from the site the probe was measured to be."""
        probe_to_home, forearm = self._drives.probe_to_home(time_s), self._measured.forearm
        if probe_to_home is None or not forearm.is_tracked:
            return None
        site_to_home = self._height.steadied(forearm.to_home(time_s)) @ self._site_to_arm
        return np.asarray((probe_to_home - site_to_home)[:3, 3] @ site_to_home[:3, :2])

    @property
    def is_touching(self) -> bool:
        return self._measured.contact_kpa > self._settings.contact_kpa / 4

    @property
    def lacks_contact(self) -> bool:
        return self._now - self._touched_s > _LOOSE_S or self.offset_mm[2] > _DEEPEST_MM * self._scale

    # Glides go from rest to rest, and say when they have arrived.

    def end_glide(self) -> None:
        self._start: Floats | None = None

    def go_home(self) -> bool:
        return bool(np.abs(self._drives.head).max() < 0.02) or self._glide(np.zeros(6))

    def hover(self) -> bool:
        self._touched_s = self._now
        return self._glide(self._on_arm(0.0))

    def lift(self) -> bool:
        """Along the probe's own axis."""
        start = self._drives.head if self._start is None else self._start
        return self._glide(vector_of(pose_of(start) @ pose_of(np.eye(6)[2] * -_LIFT_MM * self._scale)))

    def _glide(self, goal: Floats) -> bool:
        if self._start is None:
            self._start, self._started_s = self._drives.head, self._now
            shift_mm, turn_rad = np.linalg.norm((goal - self._start).reshape(2, 3), axis=1).tolist()
            speed_mm_s = _GLIDE_MM_S * self._scale
            sinking_s = math.pi / 2 * (goal - self._start)[2] / (SINKING_MM_S * self._scale)
            self._lasts_s = max(shift_mm / speed_mm_s, turn_rad / _GLIDE_RAD_S, sinking_s, _LEAST_GLIDE_S)
        share = min((self._now - self._started_s) / self._lasts_s, 1)
        self.head = self._start + math.sin(math.pi / 2 * share) ** 2 * (goal - self._start)
        return bool(share == 1)

    # The head rides on the arm.

    def descend(self) -> None:
        self.offset_mm[2] += _LANDING_MM_S * self._step_s
        self.head, self._touched_s = self._on_arm(0.0), self._now

    def touch_down(self) -> None:
        """The skin is where the probe has felt it, whatever the cameras said."""
        self._site_to_arm = self._site_to_arm @ pose_of(np.eye(6)[2] * self.offset_mm[2])
        self.offset_mm[2] = 0

    def ride(self, vessel: VesselTrack | None = None, pressure_kpa: float | None = None) -> None:
        """Keep the probe's pressure, and perhaps keep it over a vessel."""
        felt_kpa, usual_kpa = max(self._measured.contact_kpa, 0), self._settings.contact_kpa
        if self.is_touching:
            self._touched_s = self._now
        error = math.log(((pressure_kpa or usual_kpa) + _SOFT_KPA) / (felt_kpa + _SOFT_KPA))
        pressing_mm_s = min(_PRESS_MM_S * (error + (self._now - self._touched_s > _ALOFT_S)), SINKING_MM_S)
        self.offset_mm[2] += pressing_mm_s * self._step_s
        if vessel is not None:
            wanted_mm = vessel.across_mm + self.lean_mm - self.bent_mm + _ROLL_AHEAD_S * vessel.rolling_mm_s
            if self._drives.tip_depth_mm <= 0:
                self._entry_mm = float(self.offset_mm[0])
            gap_mm = (
                min(max(wanted_mm, self._entry_mm - _DRAG_MM), self._entry_mm + _DRAG_MM) - self.offset_mm[0]
            )
            self.offset_mm[0] += math.copysign(min(abs(gap_mm), _SLIDING_MM_S * self._step_s), gap_mm)
        self.head = self._on_arm(SINKING_MM_S - pressing_mm_s, error)

    def scout(self) -> bool:
        """Creep along the site's heading, which shows how the vessels run. True at the end."""
        self.offset_mm[1] = min(self.offset_mm[1] + _SCOUTING_MM_S * self._step_s, _SCOUTED_MM * self._scale)
        return bool(self.offset_mm[1] == _SCOUTED_MM * self._scale)

    def rock(self, now: float, is_searching: bool) -> None:
        """To and fro along the vessel, since a small one that speckle hides shows a little further on."""
        wanted_mm = (_SCOUTED_MM + is_searching * _ROCKING_MM * math.sin(_ROCKING_RAD_S * now)) * self._scale
        most_mm = _SCOUTING_MM_S * self._step_s
        self.offset_mm[1] += min(max(wanted_mm - self.offset_mm[1], -most_mm), most_mm)

    def sweep(self) -> bool:
        """Slide to one side of the site and then to the other. True once both have been seen."""
        if self._unswept_mm and self._slide(self._unswept_mm[0], 0.0):
            self._unswept_mm.pop(0)
        return not self._unswept_mm

    def near(self, vessel: VesselTrack) -> bool:
        """Bring a vessel well into the picture. True once it is."""
        return self._slide(vessel.across_mm, _NEAR_MM * self._scale)

    def _slide(self, across_mm: float, within_mm: float) -> bool:
        """Slowly, since a recurrent network smears what moves."""
        gap_mm, most_mm = float(across_mm - self.offset_mm[0]), _SWEEPING_MM_S * self._step_s
        self.offset_mm[0] += math.copysign(min(max(abs(gap_mm) - within_mm, 0), most_mm), gap_mm)
        return abs(gap_mm) <= within_mm + most_mm

    def head_along(self, vessel: VesselTrack) -> None:
        """Move the site onto the vessel, and turn it the way that this runs. `aim` then turns the head."""
        self._turned_rad = vessel.heading_rad
        step = self._onto(vessel)
        self._site_to_arm = self._site_to_arm @ step
        self.offset_mm = (self.offset_mm - step[:3, 3]) @ step[:3, :3]

    def site_over(self, vessel: VesselTrack) -> Floats:
        """In the arm's frame, for another landing."""
        return self._site_to_arm @ self._onto(vessel)

    def _onto(self, vessel: VesselTrack) -> Floats:
        return pose_of(np.array([vessel.across_mm, self.offset_mm[1], 0, 0, 0, -vessel.heading_rad]))

    def _on_arm(self, most_mm_s: float, shortfall: float = 0.0) -> Floats:
        """The head's place on the arm, as that will lie once the robot has obeyed. Call once a tick.

        The cameras may lower it at `most_mm_s`. `shortfall` is the pressure's, as a logarithm.
        """
        forearm, most_mm = self._measured.forearm, most_mm_s * self._step_s
        arm_to_home = forearm.to_home(self._now + self._settings.robot_lag_s)
        self._height.follow(arm_to_home, self._site_to_arm, forearm.height_trust, shortfall, most_mm)
        pose = self._height.steadied(arm_to_home) @ self._site_to_arm
        return vector_of(pose @ pose_of(np.r_[self.offset_mm, 0, 0, self._turned_rad]))

    # The needle.

    def aim(self, path: Path, vessel: VesselTrack) -> bool:
        """Put the parked needle on its line. True once it is there, and that line is over the vessel."""
        self.needle = np.array([path.angle_rad, path.setback_mm, self._parked_mm(path.angle_rad)])
        most_rad = _GLIDE_RAD_S * self._drives.tick_s
        self._turned_rad -= min(max(self._turned_rad, -most_rad), most_rad)
        errors = np.r_[self._drives.needle - self.needle, self.offset_mm[0] - vessel.across_mm]
        return bool((np.abs(errors) < (0.01, 0.3, 0.3, 0.15)).all()) and not self._turned_rad

    def push_to(self, depth_mm: float, speed_mm_s: float) -> None:
        self.needle, self.advance_mm_s = self._drives.needle.copy(), speed_mm_s
        self.needle[ADVANCE] = depth_mm / math.sin(self.needle[ANGLE])

    def keep_ahead(self, most_mm: float = math.inf) -> bool:
        """Slide the probe on, so that the needle's echo does not spoil the outline. True once it is ahead."""
        self.needle = self._drives.needle.copy() if self.needle is None else self.needle
        angle_rad, setback_mm, advance_mm = self._drives.needle.tolist()
        slide_mm = max(advance_mm * math.cos(angle_rad) + self._lead_mm - setback_mm, 0)
        self.needle[SETBACK] += min(slide_mm, most_mm)
        self.offset_mm[1] += min(slide_mm, most_mm)
        return bool(slide_mm <= most_mm)

    def bring_picture_back(self) -> None:
        """After `push_to` has drawn the needle back, so that the picture shows the wall where it is met."""
        assert self.needle is not None
        angle_rad, setback_mm, advance_mm = self._drives.needle.tolist()
        ahead_mm = setback_mm - max(advance_mm * math.cos(angle_rad) + self._lead_mm, self._least_setback_mm)
        slide_mm = min(max(ahead_mm, 0), _SLIDING_MM_S * self._step_s)
        self.needle[SETBACK] -= slide_mm
        self.offset_mm[1] -= slide_mm

    def withdraw(self) -> bool:
        """Along the needle's own axis. True once it is clear of the skin."""
        self.needle = self._drives.needle.copy()
        self.needle[ADVANCE] = min(self.needle[ADVANCE], self._parked_mm(self.needle[ANGLE]))
        return bool(self._drives.joints[ADVANCE] < self.needle[ADVANCE] + 0.5)

    def _parked_mm(self, angle_rad: float) -> float:
        return -_PARKED_MM * math.sqrt(self._scale) / math.sin(angle_rad)
