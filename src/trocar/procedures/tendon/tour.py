"""Playing a plan's moves through the final gate."""

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.tendon.control import SECONDS_TO_FULL_SPEED, SPEED_MARGIN
from trocar.models.tendon.excitation import Plan, eased, move_s
from trocar.procedures.tendon.settings import Settings
from trocar.robot import Chain, LimitGate


class Tour:
    """Each move starts at rest from where the motors are, and its clock waits for a gate that slows it."""

    def __init__(self, plan: Plan, settings: Settings) -> None:
        self._speed = np.minimum(plan.speed, settings.speeds(np.array(plan.speed)))
        self._tick_s, self._longest_mm = settings.tick_s, settings.max_tip_speed_mm_s * settings.tick_s
        self.gate = LimitGate(
            plan.low, plan.high, self._speed, self._speed / SECONDS_TO_FULL_SPEED, settings.tick_s
        )
        self._tool = None if plan.tool is None else Chain(plan.tool)
        self._held = np.equal(plan.low, plan.high)
        self._ranges = np.subtract(plan.high, plan.low) + self._held
        self._waypoints, self._next = np.array(plan.waypoints), 0
        self._start = self._end = self._waypoints[0]
        self._part = 0.0
        self.under_way = self.returning = False

    @property
    def progress(self) -> float:
        return self._next / len(self._waypoints)

    def give_up_move(self) -> None:
        if self.under_way and not self.returning:
            self._next += 1
        self.under_way = False

    def turn_back(self) -> None:
        """Return along the way that was come, which is known to be clear, and leave this waypoint out."""
        self.give_up_move()
        self.returning = True

    def brake(self) -> Floats | None:
        self.under_way = self.returning = False
        return self.gate.command(None) if self.gate.moving else None

    def advance(self, pace: float, share: float) -> Floats | None:
        """The next command, at this `share` of the tip's top speed. `pace` stands in for a nominal tool."""
        gate = self.gate
        if not self.under_way:
            if gate.moving or (self.progress == 1 and not self.returning):
                return gate.command(None)
            end = self._start if self.returning else self._waypoints[self._next]
            self._end = np.where(self._held, gate.positions, end)
            self._start, self._part, self.under_way = gate.positions, 0.0, True
        if self._tool is None:
            gate.tip_shares[0] = np.sign(self._end - self._start) / (self._ranges * pace * self._tick_s)
        else:
            gate.tip_shares[:] = self._tool.kinematics(gate.positions).jacobian[:3]
            gate.tip_shares *= SPEED_MARGIN / self._longest_mm
        gate.tip_shares /= share
        tick = self._tick_s / move_s(self._start, self._end, self._speed)
        wanted = self._start + eased(np.minimum(self._part + tick, 1.0)) * (self._end - self._start)
        asked = float(np.abs((wanted - gate.positions) / self._ranges).sum())
        positions = gate.command(wanted)
        granted = float(np.abs(gate.step / self._ranges).sum())
        self._part += tick * (min(granted / asked, 1.0) if granted else 1.0)
        if self._part >= 1:
            self._next += not self.returning
            self.under_way = self.returning = False
        return positions
