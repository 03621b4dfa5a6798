"""The checks that stop a scan. They look at measurements, and share no state with the controller."""

import math

from trocar.core.alarms import Alarm
from trocar.core.arrays import Floats
from trocar.procedures.scan import alarms
from trocar.procedures.scan.settings import Settings
from trocar.robot.contact.gauge import Gauge
from trocar.robot.contact.lag import MOST_LAG_S, LagMeter
from trocar.robot.contact.zeroing import ZeroCheck
from trocar.robot.guards import ForceLevel, Persistence, strays
from trocar.robot.reach import JOINT_MARGIN_RAD, LEAST_DEXTERITY_M

MOST_BIAS_N = 1.0
_STRAY_MM, _STRAY_RAD = 3.0, 0.15
_FROZEN_S, _MOVING_MM_S = 0.03, 3.0
_LOST_S, _HARD_S = 0.2, 0.1
_LAG_RAD, _LATE_S = 0.35, 0.03
"""The impedance's phase margin is used up by about twice this lag. One late packet does not last so long."""
_MOTION_RAD_S = 30.0
_DRIFT_SLACK = 1.25
_FALL_SHARE, _FALL_S, _FALL_SIGMAS = 0.45, 0.05, 5.0


def posture_trouble(dexterity_m: float, margin_rad: float, share: float = 1.0) -> Alarm | None:
    """At a `share` of a half the arm is not trusted to lift the probe, and is told to hold."""
    if not dexterity_m > share * LEAST_DEXTERITY_M:
        return alarms.SINGULAR
    return None if margin_rad > share * JOINT_MARGIN_RAD else alarms.JOINT_LIMIT


def top_pace(dexterity_m: float) -> float:
    """Near a singular pose the arm feels like hundreds of kilograms, which its bounded push must stop."""
    return math.pow(min(1.0, dexterity_m / (2 * LEAST_DEXTERITY_M)), 1.5)


class Guards:
    def __init__(self, settings: Settings, tick_s: float) -> None:
        self._settings, self._tick_s, self.force = settings, tick_s, settings.force_limits
        # A condition's first tick counts in full, so each is met on the tick that completes its time.
        self._frozen, self._late, self._loose, self._hard, self._fallen = (
            Persistence(lasting_s - 1.5 * tick_s)
            for lasting_s in (_FROZEN_S, _LATE_S, _LOST_S, _HARD_S, _FALL_S)
        )
        self._height_mm: float | None = None
        self._lagging_n = self._driven_s = self._asked_s = 0.0

    def tick(self) -> None:
        """Call first, on each tick on which the arm is driven."""
        self._driven_s += self._tick_s

    def unfit(self, gauge: Gauge, lag_s: float) -> Alarm | None:
        """Whether the sensor and the arm, as measured, can do what is asked of them."""
        force_n = self._settings.force_n
        if lag_s > MOST_LAG_S:
            return alarms.slow_arm(lag_s, MOST_LAG_S)
        if not gauge.knows_noise:
            return None
        if (
            gauge.untared_n < -MOST_BIAS_N
        ):  # Unlike a push, this cannot be the tissue, so it is known at rest.
            return alarms.BIASED
        if gauge.least_force_n > force_n:
            return alarms.noisy_sensor(f"force_n to {gauge.least_force_n:.1f} N")
        if (least_n := force_n + _FALL_SIGMAS * gauge.noise_n / _FALL_SHARE) > self.force.stop:
            return alarms.noisy_sensor(f"stop_force_n to {least_n:.1f} N")
        return None

    def strays(
        self, errors: Floats, asked_mm_s: float, has_moved: bool, hands_on: bool, lag: LagMeter
    ) -> bool:
        """Whether the arm, or what it reports, has parted from the set-point."""
        u, v, d, *turn = errors.tolist()
        # Encoders may rest until a command has reached the motors.
        self._asked_s = self._asked_s + self._tick_s if asked_mm_s >= _MOVING_MM_S else 0.0
        is_due = self._asked_s > (lag.onset_s if lag.is_measured else MOST_LAG_S)
        is_frozen = self._frozen.exceeded(self._driven_s, is_due and not has_moved)
        return is_frozen or strays([[d] if hands_on else [u, v, d]], _STRAY_MM) or strays([turn], _STRAY_RAD)

    def lags(self, age_s: float) -> bool:
        """Call with the age of the joints' newest sample. Torques from late ones make the arm shake."""
        late = self._settings.output == "torque" and age_s * self._settings.bandwidth_rad_s > _LAG_RAD
        return self._late.exceeded(self._driven_s, late)

    def limits(self, gauge: Gauge, lag_s: float, depth_mm: float) -> Alarm | None:
        """A force that is already high is judged as it will be when a lagging arm gives way."""
        axial_n, lateral_n = gauge.coming_n(0.0), gauge.lateral_n
        axial_n = gauge.coming_n(lag_s) if axial_n > self.force.warning else axial_n
        if self.force.level(max(abs(axial_n), lateral_n)) is ForceLevel.STOP:
            return alarms.PULLED if -axial_n > lateral_n else alarms.FORCE
        return alarms.TOO_DEEP if depth_mm > self._settings.max_depth_mm else None

    def contact(self, gauge: Gauge, stiffness_n_mm: float, height_mm: float) -> Alarm | None:
        """Call on each tick of force regulation. The height is that of the probe."""
        is_lost = self._loose.exceeded(self._driven_s, gauge.axial_n < gauge.contact_n)
        lagging_mm = height_mm if self._height_mm is None else self._height_mm
        speed_mm_s = _MOTION_RAD_S * (height_mm - lagging_mm)
        self._height_mm = lagging_mm + speed_mm_s * self._tick_s
        if self._hard.exceeded(self._driven_s, stiffness_n_mm > self._settings.max_stiffness_n_mm):
            return alarms.BONE
        if is_lost:
            return alarms.JUMPED if self._is_pull(gauge.axial_n) else alarms.LOST_CONTACT
        sudden = abs(speed_mm_s) > self._settings.max_tissue_speed_mm_s and not self._loose.has_begun
        return alarms.MOTION if sudden else None

    def zero(self, force_n: float, feeling: bool) -> Alarm | None:
        """Call on each tick. A sensor whose zero drops would have the probe press on past its stop force."""
        fall_n = self._lagging_n - force_n
        self._lagging_n = self._lagging_n - _MOTION_RAD_S * self._tick_s * fall_n if feeling else 0.0
        fell = self._fallen.has_begun or fall_n > _FALL_SHARE * (self.force.stop - self._settings.force_n)
        has_fallen = self._fallen.exceeded(self._driven_s, feeling and fell)
        if has_fallen and self._is_pull(force_n):
            return alarms.JUMPED
        # If the force has gone altogether, so has the tissue, and that has an alarm of its own.
        return alarms.FORCE_FELL if has_fallen and not self._loose.has_begun else None

    def zero_check(self, check: ZeroCheck) -> Alarm | None:
        """Call on each tick on which the probe rises to check the zero."""
        drift_n = self._settings.drift_n
        if check.regained_n > drift_n:
            return alarms.MOTION
        return alarms.DRIFT if check.is_done and abs(check.moved_n) > _DRIFT_SLACK * drift_n else None

    def _is_pull(self, force_n: float) -> bool:
        """More than noise and drift can explain."""
        return force_n < -(self._settings.contact_n + self._settings.drift_n)

    def lifted(self) -> None:
        self._loose.reset()
        self._hard.reset()
        self._height_mm = None
