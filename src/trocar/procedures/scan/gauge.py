"""The contact force, from a sensor that also carries the probe."""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.core.units import GRAVITY_M_S2
from trocar.procedures.scan.coordinates import Triple
from trocar.procedures.scan.site import Probe

_FILTER_RAD_S = 220.0
# Rows. The tare and `_OWN`, the raw force, are by the probe's axes. `_VELOCITY` is at the last new reading.
_HALFWAY, _FILTERED, _TARE, _OWN, _VELOCITY, _RAW = range(6)
_TARE_MEMORY_S, _TARE_SETTLING_S, _WEIGHT_SHARE = 0.5, 0.04, 0.01
UNTARED_N = 1.0


class Gauge:
    """The force of the tissue on the probe, in the base's frame, from a sensor at the flange."""

    def __init__(self, probe: Probe, max_drift_n_s: float, tick_s: float) -> None:
        self._mass_kg, self._share = probe.mass_kg, 1 - math.exp(-_FILTER_RAD_S * tick_s)
        self._rows = np.zeros((6, 3))
        self.vector_n, self.tare_n = self._rows[_FILTERED], self._rows[_TARE]
        self.axial_n = self.lateral_n = 0.0
        self._scatter_n = UNTARED_N
        """For 95%: the scatter in free air, and a share of the probe's weight, which shifts as it tilts."""
        self._tared_s = self._averaged_s = self._variance = 0.0
        self._max_drift_n_s, self._untared_s = max_drift_n_s, 0.0
        self._tick_s, self._unread_s = tick_s, 0.0
        self._interval_s = 0.0
        """Between the last two readings, or zero on a tick that brought no new one."""
        self._felt_n: Triple | None = None

    @property
    def drift_n(self) -> float:
        """How far the zero may have wandered since the readings that gave it."""
        return self._max_drift_n_s * (self._untared_s + min(self._tared_s / 2, _TARE_MEMORY_S))

    @property
    def bound_n(self) -> float:
        return self._scatter_n + self.drift_n

    def update(self, wrench: Floats, probe_to_base: Floats, tip_velocity_mm_s: Floats) -> None:
        self._untared_s += self._tick_s
        x, y, z = wrench[:3].tolist()
        # The probe's frame is the flange's, turned half a turn about x.
        before_n, self._felt_n = self._felt_n, (x, -y, -z)
        self._unread_s += self._tick_s
        self._interval_s = 0.0
        if self._felt_n != before_n:
            self._interval_s, self._unread_s = self._unread_s, 0.0
        numbers = self._mass_kg, self._share, self._interval_s
        self.axial_n, self.lateral_n = _contact(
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
        if math.hypot(*(self.tare_n + own_n).tolist()) > most_n:
            return False
        if self._untared_s > _TARE_SETTLING_S:  # The last zero says nothing of this one.
            self._tared_s = 0.0
        self._tared_s, self._untared_s = self._tared_s + self._interval_s, 0.0
        self.tare_n += self._interval_s / min(self._tared_s, _TARE_MEMORY_S) * own_n
        if self._tared_s > _TARE_SETTLING_S:
            self._averaged_s = min(self._averaged_s + self._interval_s, _TARE_MEMORY_S)
            self._variance += self._interval_s / self._averaged_s * (self.axial_n**2 - self._variance)
            self._scatter_n = 2.5 * math.sqrt(self._variance) + _WEIGHT_SHARE * self._mass_kg * GRAVITY_M_S2
        return True


@kernel()
def _contact(
    felt: Triple, pose: Floats, velocity: Floats, started: bool, numbers: Triple, rows: Floats
) -> tuple[float, float]:
    """The axial and the lateral force.

    An old reading lacks the inertia of this tick, so taking that out of it would feed the motion back. A new
    one takes the mean acceleration over its interval, as one tick's is mostly the encoders' noise.
    """
    mass_kg, share, interval_s = numbers
    for axis in range(3):
        force = mass_kg * GRAVITY_M_S2 * (axis == 2)
        for own in range(3):
            force += pose[axis, own] * (felt[own] - rows[_TARE, own])
        if not started:
            rows[_HALFWAY, axis] = rows[_FILTERED, axis] = force
            rows[_VELOCITY, axis] = velocity[axis]
        # On brain, the probe's own inertia outweighs the tissue well inside the force loop's bandwidth.
        if interval_s:
            rows[_RAW, axis] = force + mass_kg * 1e-3 * (velocity[axis] - rows[_VELOCITY, axis]) / interval_s
            rows[_VELOCITY, axis] = velocity[axis]
        rows[_HALFWAY, axis] += share * (rows[_RAW, axis] - rows[_HALFWAY, axis])
        rows[_FILTERED, axis] += share * (rows[_HALFWAY, axis] - rows[_FILTERED, axis])
    for own in range(3):
        rows[_OWN, own] = (
            pose[0, own] * rows[_RAW, 0] + pose[1, own] * rows[_RAW, 1] + pose[2, own] * rows[_RAW, 2]
        )
    axial = (
        pose[0, 2] * rows[_FILTERED, 0] + pose[1, 2] * rows[_FILTERED, 1] + pose[2, 2] * rows[_FILTERED, 2]
    )
    return axial, math.sqrt(
        max(rows[_FILTERED, 0] ** 2 + rows[_FILTERED, 1] ** 2 + rows[_FILTERED, 2] ** 2 - axial**2, 0.0)
    )
