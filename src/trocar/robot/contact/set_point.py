"""A set-point in the task coordinates, which moves within limits of range, speed and acceleration."""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.robot.contact.impedance import Motion
from trocar.robot.contact.task import D, Task, U, V
from trocar.robot.gate import LimitGate

_SPEEDS = (60.0, 60.0, 75.0, 1.0, 1.0, 1.0)
_ACCELERATIONS = (400.0, 400.0, 1500.0, 4.0, 4.0, 4.0)


class SetPoint:
    def __init__(self, task: Task, deepest_mm: float, tick_s: float) -> None:
        self._task, self._tick_s = task, tick_s
        half_mm, (_, high_mm) = task.surface.half_mm, task.surface.leaves_mm
        lower = (-half_mm, -half_mm, -deepest_mm, *[-math.pi] * 3)
        upper = (half_mm, half_mm, high_mm, *[math.pi] * 3)
        self._gate = LimitGate(lower, upper, _SPEEDS, _ACCELERATIONS, tick_s)
        self._velocity = np.zeros(6)
        self._rise_mm_s, self._led_mm = 0.0, math.inf

    @property
    def coordinates(self) -> Floats:
        return self._gate.positions

    @property
    def place(self) -> complex:
        return complex(*self._gate.positions[:D].tolist())

    @property
    def place_mm_s(self) -> complex:
        return complex(*self._gate.step[:D].tolist()) / self._tick_s

    @property
    def speed_mm_s(self) -> float:
        return math.hypot(*self._velocity[:3].tolist())

    @property
    def is_moving(self) -> bool:
        return bool(np.abs(self._gate.step).max() > 1e-3)

    def ahead(self, lag_s: float, risen_mm: float) -> tuple[Floats, float]:
        """The coordinates and the tissue's rise, by the time that a command takes effect."""
        gate = self._gate
        led = gate.positions + gate.step * (lag_s / self._tick_s)
        # The lead grows as the probe speeds up, and that must not carry the arm past the gate's speed.
        led[D] = self._led_mm = min(led.item(D), self._led_mm + _SPEEDS[D] * self._tick_s)
        return led, risen_mm + self._rise_mm_s * lag_s

    def rest(self) -> None:
        """Where the tool is."""
        self._task.drop_anchor()
        self._gate.start(self._task.coordinates)
        self._velocity, self._rise_mm_s, self._led_mm = np.zeros(6), 0.0, math.inf

    def advance(self, wanted: Floats, rise_mm_s: float, tether: complex | None) -> Motion:
        """A tick at the `wanted` velocity. With a `tether`, (u, v) is a hand's, but for a spring to it."""
        task = self._task
        self._gate.command(self._gate.positions + wanted * self._tick_s)
        position, velocity = self._gate.positions, self._gate.step / self._tick_s
        task.anchor = complex(position.item(U), position.item(V))
        velocity[3:] += task.turn_rate(complex(velocity.item(U), velocity.item(V)))
        if tether is not None:
            position = np.array([tether.real, tether.imag, *position[D:]])
            velocity[:D] = 0.0
        # As gated as d is, so that where the two cancel their leads do too.
        most_mm_s = _ACCELERATIONS[D] * self._tick_s
        self._rise_mm_s += min(max(rise_mm_s - self._rise_mm_s, -most_mm_s), most_mm_s)
        if rise_mm_s:  # The coordinates ride on the tissue, so standing still in them is moving.
            velocity[:3] += rise_mm_s * (task.gradient[:3, :3] @ task.up)
        acceleration, self._velocity = (velocity - self._velocity) / self._tick_s, velocity
        return Motion(position, velocity, acceleration, tether is not None)
