"""The contact force, from a sensor that also carries the probe."""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.core.units import GRAVITY_M_S2
from trocar.geometry.surface.coordinates import Triple
from trocar.robot.contact.noise import NoiseMeter
from trocar.robot.tare import Tare

_QUICKEST_RAD_S, _SLOWEST_RAD_S = 220.0, 100.0
_CONTACT_SIGMAS, _WANTED_SHARE, _MOST_SHARE = 5.0, 0.12, 0.25
"""Contact is so many standard deviations, which should be, and must be, under a share of the set force."""
_QUIET_AFTER_S, _QUIET_SHARE, _NOISY_AFTER_S = 0.2, 0.17, 1.0
# Rows. The tare and `_OWN`, the raw force, are by the probe's axes. `_VELOCITY` is at the last new reading.
# Only `_OWN` and `_NET` have the tare taken out.
_HALFWAY, _FILTERED, _TARE, _OWN, _VELOCITY, _RAW, _NET = range(7)
_MEMORY_S, _SETTLING_S, _WEIGHT_SHARE = 0.5, 0.04, 0.01
UNTARED_N = 1.0


class Gauge:
    """The force of the tissue on the probe, in the base's frame, from a sensor at the flange."""

    def __init__(
        self,
        mass_kg: float,
        max_drift_n_s: float,
        tick_s: float,
        *,
        force_n: float = math.inf,
        contact_n: float = 0.0,
        has_weight: bool = True,
    ) -> None:
        """The filter is as quick as the noise allows at `force_n`. `contact_n` is for a quiet sensor."""
        self._mass_kg, self.share = mass_kg, 1 - math.exp(-_QUICKEST_RAD_S * tick_s)
        self._weight_n = mass_kg * GRAVITY_M_S2 * has_weight
        self._force_n, self._least_contact_n = force_n, contact_n
        self.noise, self.knows_noise = NoiseMeter(), False
        self.noise_n, self.contact_n, self.lag_s = 0.0, contact_n, 2 / _QUICKEST_RAD_S
        """The filtered force's standard deviation, the least force told from none, and the filter's lag."""
        self._rows = np.zeros((7, 3))
        self.vector_n, self.tare_n = self._rows[_NET], self._rows[_TARE]
        self.axial_n = self.lateral_n = 0.0
        self.behind_n = 0.0
        """By how much `axial_n` trails a force that is changing, for the filter's lag."""
        self._scatter_n = UNTARED_N
        """For 95%: the scatter in free air, and a share of the probe's weight, which shifts as it tilts."""
        self._tare = Tare(self.tare_n, memory=_MEMORY_S, settling=_SETTLING_S, noise_memory=_MEMORY_S)
        self._max_drift_n_s, self._untared_s = max_drift_n_s, 0.0
        self._tick_s, self._unread_s = tick_s, 0.0
        self._interval_s = 0.0
        """Between the last two readings, or zero on a tick that brought no new one."""
        self._felt_n: Triple | None = None
        self._zero_n = 0.0
        """Along the axis, as of the last update."""

    @property
    def drift_n(self) -> float:
        """How far the zero may have wandered since the readings that gave it."""
        return self._max_drift_n_s * (self._untared_s + min(self._tare.weight / 2, _MEMORY_S))

    @property
    def bound_n(self) -> float:
        return self._scatter_n + self.drift_n

    def coming_n(self, ahead_s: float) -> float:
        """The axial force that long from now, if it is rising and goes on so."""
        return self.axial_n + max(self.behind_n, 0.0) * (1 + ahead_s / self.lag_s)

    @property
    def least_force_n(self) -> float:
        """That this sensor can hold. Zero if it is too quiet to matter."""
        contact_n = _CONTACT_SIGMAS * self.noise.density * math.sqrt(_SLOWEST_RAD_S / 4)
        return contact_n / _MOST_SHARE if contact_n > self._least_contact_n else 0.0

    def measure_noise(self) -> None:
        """Call on each tick on which the probe is at rest."""
        if not (
            self._interval_s and self.noise.add(self._rows.item(_OWN, 2) + self._zero_n, self._interval_s)
        ):
            return
        # Two poles at w pass a variance of density^2 w / 4.
        wanted_n = max(self._least_contact_n, _WANTED_SHARE * self._force_n) / _CONTACT_SIGMAS
        rad_s = min(max(4 * (wanted_n / (self.noise.density or 1e-9)) ** 2, _SLOWEST_RAD_S), _QUICKEST_RAD_S)
        self.share, self.lag_s = 1 - math.exp(-rad_s * self._tick_s), 2 / rad_s
        self.noise_n = self.noise.density * math.sqrt(rad_s / 4)
        # A short measurement may be too low.
        sigmas = _CONTACT_SIGMAS * max(1.0, 0.8 + 1.6 / math.sqrt(self.noise.blocks))
        self.contact_n = max(self._least_contact_n, sigmas * self.noise_n)
        is_quiet = rad_s == _QUICKEST_RAD_S and self.contact_n <= max(
            self._least_contact_n, _QUIET_SHARE * self._force_n
        )
        self.knows_noise |= self.noise.measured_s >= (_QUIET_AFTER_S if is_quiet else _NOISY_AFTER_S)

    @property
    def untared_n(self) -> float:
        """The axial force, which a new zero does not move."""
        return self.axial_n + self._zero_n

    def update(self, wrench: Floats, probe_to_base: Floats, tip_velocity_mm_s: Floats) -> None:
        self._untared_s += self._tick_s
        x, y, z = wrench[:3].tolist()
        # The probe's frame is the flange's, turned half a turn about x.
        before_n, self._felt_n = self._felt_n, (x, -y, -z)
        self._unread_s += self._tick_s
        self._interval_s = 0.0
        if self._felt_n != before_n:
            self._interval_s, self._unread_s = self._unread_s, 0.0
        self._zero_n = self.tare_n.item(2)
        numbers = self._mass_kg, self._weight_n, self.share, self._interval_s
        self.axial_n, self.lateral_n, self.behind_n = _contact(
            self._felt_n, probe_to_base, tip_velocity_mm_s, before_n is not None, numbers, self._rows
        )

    def interrupt(self) -> None:
        self._felt_n = None
        self._untared_s += self._tick_s

    def tare(self, most_n: float, axial_only: bool = False) -> bool:
        """Call on each tick on which the probe should be free. False, and no change, if it reads too much."""
        if not self._interval_s:  # An old reading has been taken out already.
            return True
        own_n = self._rows[_OWN] * (0.0, 0.0, 1.0) if axial_only else self._rows[_OWN]
        if (abs(self.untared_n) if axial_only else math.hypot(*self._rows[_FILTERED].tolist())) > most_n:
            return False
        if self._untared_s > _SETTLING_S:  # The last zero says nothing of this one.
            self._tare.restart()
        self._untared_s = 0.0
        self._tare.add(own_n, self.axial_n, self._interval_s)
        if self._tare.is_settled:
            self._scatter_n = (
                2.5 * max(self._tare.noise_n, self.noise_n) + _WEIGHT_SHARE * self._mass_kg * GRAVITY_M_S2
            )
        return True


@kernel()
def _contact(
    felt: Triple,
    pose: Floats,
    velocity: Floats,
    started: bool,
    numbers: tuple[float, float, float, float],
    rows: Floats,
) -> tuple[float, float, float]:
    """The axial force, the lateral force, and how far the first trails.

    An old reading lacks the inertia of this tick, so taking that out of it would feed the motion back. A new
    one takes the mean acceleration over its interval, as one tick's is mostly the encoders' noise.
    """
    mass_kg, weight_n, share, interval_s = numbers
    for axis in range(3):
        force, zero = weight_n * (axis == 2), 0.0
        for own in range(3):
            force += pose[axis, own] * felt[own]
            zero += pose[axis, own] * rows[_TARE, own]
        if not started:
            rows[_HALFWAY, axis] = rows[_FILTERED, axis] = force
            rows[_VELOCITY, axis] = velocity[axis]
        # On brain, the probe's own inertia outweighs the tissue well inside the force loop's bandwidth.
        if interval_s:
            rows[_RAW, axis] = force + mass_kg * 1e-3 * (velocity[axis] - rows[_VELOCITY, axis]) / interval_s
            rows[_VELOCITY, axis] = velocity[axis]
        rows[_HALFWAY, axis] += share * (rows[_RAW, axis] - rows[_HALFWAY, axis])
        rows[_FILTERED, axis] += share * (rows[_HALFWAY, axis] - rows[_FILTERED, axis])
        rows[_NET, axis] = rows[_FILTERED, axis] - zero
    for own in range(3):
        rows[_OWN, own] = (
            pose[0, own] * rows[_RAW, 0] + pose[1, own] * rows[_RAW, 1] + pose[2, own] * rows[_RAW, 2]
        ) - rows[_TARE, own]
    axial = pose[0, 2] * rows[_NET, 0] + pose[1, 2] * rows[_NET, 1] + pose[2, 2] * rows[_NET, 2]
    lateral = math.sqrt(max(rows[_NET, 0] ** 2 + rows[_NET, 1] ** 2 + rows[_NET, 2] ** 2 - axial**2, 0.0))
    behind = 0.0
    for axis in range(3):  # On a ramp each of the two poles trails by as much as the second does.
        behind += 2 * pose[axis, 2] * (rows[_HALFWAY, axis] - rows[_FILTERED, axis])
    return axial, lateral, behind
