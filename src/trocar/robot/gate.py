"""The last gate before a robot: whatever is asked, the motion stays within its limits."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats, kernel
from trocar.core.errors import InputError

_LOWER, _UPPER, _SPEED, _ACCELERATION = range(4)


class LimitGate:
    """Bounds position, speed and acceleration, one tick at a time, so a late tick never makes a larger step.

    `allowed` says whether positions are within the workspace. It is asked where the robot would come to rest,
    so that braking starts in time. From outside the position limits only inward motion passes.
    """

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        max_speed: ArrayLike,
        max_acceleration: ArrayLike,
        tick_s: float,
        allowed: Callable[[Floats], bool] | None = None,
    ) -> None:
        self.limits = np.array(np.broadcast_arrays(lower, upper, max_speed, max_acceleration), dtype=float)
        self.limits[_SPEED:] *= [[tick_s], [tick_s**2]]
        rates = self.limits[_SPEED:]
        if not (
            np.all(self.limits[_LOWER] <= self.limits[_UPPER]) and np.all((rates > 0) & (rates < math.inf))
        ):
            raise InputError("the limits are not usable", "Give lower <= upper, and positive, finite rates")
        self._allowed = allowed
        self.positions: Floats = np.full(self.limits.shape[1], np.nan)
        """The last command."""
        self.step: Floats = np.zeros_like(self.positions)
        """How far the last command moved."""
        self.tip_shares: Floats = np.zeros((3, len(self.positions)))
        """To bound a tip's speed too, keep this at the Jacobian over the tip's longest step. The bound holds
        even if some drives, such as those in their backlash, fail to cancel the others.
        """

    @property
    def moving(self) -> bool:
        return bool(self.step.any())

    def start(self, measured: Floats) -> None:
        """Begin at rest where the robot is. Nothing passes before this."""
        self.positions, self.step = np.array(measured, dtype=float), np.zeros_like(self.step)

    def command(self, wanted: Floats | None) -> Floats | None:
        """The positions to send. None, or anything not finite, asks for a controlled stop."""
        if math.isnan(self.positions[0]):
            return None
        if wanted is None or wanted.shape != self.positions.shape:
            wanted = self.positions
        step = _nearest_step(self.limits, self.tip_shares, self.positions, self.step, wanted)
        if self._allowed is not None and not self._allowed(self._resting_place(step)):
            step = _nearest_step(self.limits, self.tip_shares, self.positions, self.step, self.positions)
        self.positions, self.step = self.positions + step, step
        return self.positions

    def _resting_place(self, step: Floats) -> Floats:
        ticks = float(np.max(np.abs(step) / self.limits[_ACCELERATION]))
        return np.asarray(self.positions + step * (1 + ticks / 2))


@kernel(_nrt=False)
def step_bounds(limits: Floats, positions: Floats, last_step: Floats, low: Floats, high: Floats) -> None:
    """Fill in the steps that a gate would pass unchanged, for a solver to keep within."""
    for drive in range(len(positions)):
        speed, change = limits[_SPEED, drive], limits[_ACCELERATION, drive]
        up = min(speed, _fastest_approach(limits[_UPPER, drive] - positions[drive], change))
        down = -min(speed, _fastest_approach(positions[drive] - limits[_LOWER, drive], change))
        slowest, fastest = last_step[drive] - change, last_step[drive] + change
        low[drive], high[drive] = min(max(down, slowest), fastest), max(min(up, fastest), slowest)


@kernel()
def _fastest_approach(room: float, change: float) -> float:
    """The longest step after which steps that shorten by `change` each tick still end within `room`."""
    if room <= 0 or room == math.inf:
        return max(room, 0.0)
    ticks = np.floor((math.sqrt(1 + 8 * room / change) - 1) / 2)
    return float(room / (ticks + 1) + change * ticks / 2)


@kernel()
def _furthest_tip_step(jacobian: Floats, step: Floats) -> float:
    """Along each axis, by the drives that push one way or by those that push the other."""
    squared = 0.0
    for axis in range(3):
        forth = back = 0.0
        for drive in range(len(step)):
            forth += max(jacobian[axis, drive] * step[drive], 0.0)
            back -= min(jacobian[axis, drive] * step[drive], 0.0)
        squared += max(forth, back) ** 2
    return math.sqrt(squared)


@kernel()
def _nearest_step(
    limits: Floats, tip_shares: Floats, positions: Floats, last_step: Floats, wanted: Floats
) -> Floats:
    """All drives are slowed alike where possible, so that the tool keeps its direction."""
    count = len(positions)
    low, high, step = np.empty(count), np.empty(count), np.empty(count)
    step_bounds(limits, positions, last_step, low, high)
    of_step = of_change = 1.0
    total = 0.0
    for drive in range(count):
        total += abs(wanted[drive])
    for drive in range(count):
        step[drive] = wanted[drive] - positions[drive] if math.isfinite(total) else 0.0
        of_step = min(of_step, limits[_SPEED, drive] / max(abs(step[drive]), 1e-300))
    of_step = min(of_step, 1 / max(_furthest_tip_step(tip_shares, step), 1e-300))
    for drive in range(count):
        change = abs(of_step * step[drive] - last_step[drive])
        of_change = min(of_change, limits[_ACCELERATION, drive] / max(change, 1e-300))
    for drive in range(count):
        blended = of_change * of_step * step[drive] + (1 - of_change) * last_step[drive]
        step[drive] = min(high[drive], max(low[drive], blended))
    return step
