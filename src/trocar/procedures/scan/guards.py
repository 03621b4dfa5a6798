"""The checks that stop a scan. They look at measurements, and share no state with the controller."""

import math

from trocar.core.alarms import Alarm
from trocar.core.arrays import Floats
from trocar.procedures.scan import alarms
from trocar.procedures.scan.settings import Settings

LEAST_DEXTERITY_M = 0.025
JOINT_MARGIN_RAD = 0.06
"""At half of either the arm is no longer trusted to lift the probe, and is told to hold."""
MOST_BIAS_N = 1.0
_STRAY_MM, _STRAY_RAD = 3.0, 0.15
_FROZEN_S, _MOVING_MM_S = 0.03, 3.0
_LOST_S, _HARD_S = 0.2, 0.1
_LAG_RAD, _LATE_S = 0.35, 0.03
"""The impedance's phase margin is used up by about twice this lag. One late packet does not last so long."""
_MOTION_RAD_S = 30.0
_DRIFT_SLACK = 1.25
_FALL_SHARE, _FALL_S = 0.45, 0.05


def posture_trouble(dexterity_m: float, margin_rad: float, share: float = 1.0) -> Alarm | None:
    if not dexterity_m > share * LEAST_DEXTERITY_M:
        return alarms.SINGULAR
    return None if margin_rad > share * JOINT_MARGIN_RAD else alarms.JOINT_LIMIT


def top_pace(dexterity_m: float) -> float:
    """Near a singular pose the arm feels like hundreds of kilograms, which its bounded push must stop."""
    return min(1.0, dexterity_m / (2 * LEAST_DEXTERITY_M)) ** 1.5


class Guards:
    def __init__(self, settings: Settings, tick_s: float) -> None:
        self._settings, self._tick_s = settings, tick_s
        self._stop_n, self._contact_n = settings.stop_n, settings.contact_n
        self._late_s = self._unmoved_s = self._loose_s = self._hard_s = 0.0
        self._height_mm: float | None = None
        self._lagging_n = self._fallen_s = 0.0

    def strays(self, errors: Floats, asked_mm_s: float, has_moved: bool, hands_on: bool) -> bool:
        """Whether the arm, or what it reports, has parted from the set-point."""
        u, v, d, *turn = errors.tolist()
        self._unmoved_s = 0.0 if has_moved or asked_mm_s < _MOVING_MM_S else self._unmoved_s + self._tick_s
        off_mm = abs(d) if hands_on else math.hypot(u, v, d)
        return not (off_mm < _STRAY_MM and math.hypot(*turn) < _STRAY_RAD and self._unmoved_s < _FROZEN_S)

    def lags(self, age_s: float) -> bool:
        """Call with the age of the joints' newest sample. Torques from late ones make the arm shake."""
        late = self._settings.output == "torque" and age_s * self._settings.bandwidth_rad_s > _LAG_RAD
        self._late_s = self._late_s + self._tick_s if late else 0.0
        return self._late_s > _LATE_S

    def limits(self, axial_n: float, lateral_n: float, depth_mm: float) -> Alarm | None:
        if max(abs(axial_n), lateral_n) > self._stop_n:
            return alarms.FORCE
        return alarms.TOO_DEEP if depth_mm > self._settings.max_depth_mm else None

    def contact(self, force_n: float, stiffness_n_mm: float, height_mm: float) -> Alarm | None:
        """Call on each tick of force regulation. The height is that of the probe."""
        self._loose_s = self._loose_s + self._tick_s if force_n < self._contact_n else 0.0
        hard = stiffness_n_mm > self._settings.max_stiffness_n_mm
        self._hard_s = self._hard_s + self._tick_s if hard else 0.0
        lagging_mm = height_mm if self._height_mm is None else self._height_mm
        speed_mm_s = _MOTION_RAD_S * (height_mm - lagging_mm)
        self._height_mm = lagging_mm + speed_mm_s * self._tick_s
        if self._hard_s > _HARD_S:
            return alarms.BONE
        if self._loose_s > _LOST_S:
            return alarms.LOST_CONTACT
        sudden = abs(speed_mm_s) > self._settings.max_tissue_speed_mm_s and not self._loose_s
        return alarms.MOTION if sudden else None

    def zero(self, force_n: float, feeling: bool) -> Alarm | None:
        """Call on each tick. A sensor whose zero drops would have the probe press on past its stop force."""
        if not feeling:
            self._lagging_n = self._fallen_s = 0.0
            return None
        fall_n = self._lagging_n - force_n
        self._lagging_n -= _MOTION_RAD_S * self._tick_s * fall_n
        if self._fallen_s or fall_n > _FALL_SHARE * (self._stop_n - self._settings.force_n):
            self._fallen_s += self._tick_s
        # If the force has gone altogether, so has the tissue, and that has an alarm of its own.
        return alarms.FORCE_FELL if self._fallen_s > _FALL_S and not self._loose_s else None

    def hop(self, regained_n: float, rezeroed_n: float, is_done: bool) -> Alarm | None:
        """Call on each tick on which the probe rises to check the zero."""
        if regained_n > self._settings.drift_n:
            return alarms.MOTION
        return alarms.DRIFT if is_done and abs(rezeroed_n) > _DRIFT_SLACK * self._settings.drift_n else None

    def lifted(self) -> None:
        self._loose_s = self._hard_s = 0.0
        self._height_mm = None
