"""Moving the tool towards its target, and noticing when it does not get there."""

import math
from collections.abc import Mapping

import numpy as np

from trocar.core.alarms import Alarm
from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.models.tendon import Controller
from trocar.models.tendon.motor_history import ServoDelay
from trocar.procedures.tendon import guards
from trocar.procedures.tendon.monitor import ToolMonitor
from trocar.procedures.tendon.settings import Settings
from trocar.procedures.tendon.targets import Target
from trocar.robot.guards import FrozenEncoders

_WARY_S, _WARY_MM_S = 0.25, 15.0
"""A sudden change is made up for slowly at first, so that a tracker which lies is found out in time."""


class Motion:
    def __init__(self, monitor: ToolMonitor, settings: Settings) -> None:
        self._monitor, self._adapter, self._settings = monitor, monitor.adapter, settings
        self.controller, self.target = Controller(self._adapter.model, settings), Target(settings)
        parameters = self._adapter.model.parameters
        self._delay = ServoDelay(parameters.transmission.span, settings.tick_s)
        least_step = [guards.UNMOVED_SHARE * (motor.upper - motor.lower) for motor in parameters.motors]
        self._encoders = FrozenEncoders(least_step, guards.UNMOVED_AFTER_S)
        self._progress = guards.Progress(monitor.tolerance_mm)
        self._running, self._miss_mm = False, 0.0

    def check(self, now: float, enabled: bool) -> list[Alarm]:
        gate, motors, alarms = self.controller.gate, self._monitor.history.newest.motors, []
        if not enabled and not gate.moving and not self.controller.allows(motors):
            alarms.append(guards.OUTSIDE_WORKSPACE)
        if self._encoders.check(now, motors, gate.positions if self._running else None):
            alarms.append(guards.UNMOVED)
        return alarms

    def abandon(self) -> None:
        """Where the tool is cannot be trusted, so there is no braking either."""
        self._running = False
        self.controller.gate.start(self.controller.gate.positions)

    def set_running(self, running: bool) -> None:
        """Each spell of motion begins from where the tool is."""
        monitor, model = self._monitor, self._adapter.model
        if not running:
            monitor.error_mm = None
        elif not self._running:
            _, motors, state = monitor.history.newest
            if not self.controller.gate.moving:
                self.controller.start(model, motors, state)
            self.target.start(model.tip_at(state))
            monitor.wanted.clear()
            self._progress, self._miss_mm = guards.Progress(monitor.tolerance_mm), 0.0
        self._running = running

    def let_go(self, source: str) -> None:
        if self.target.clutch.holder == source:
            self._stop()

    def solve(self, now: float, latest: Mapping[str, Sample]) -> tuple[Floats, list[Alarm]]:
        """The motor positions to ask of the gate."""
        monitor, target, gate = self._monitor, self.target, self.controller.gate
        if target.teleoperating and "master" in latest and "clutch" in latest and latest["clutch"].value[0]:
            target.steer("master", np.asarray(latest["master"].value))
        else:
            self.let_go("master")
        if "goal" not in latest and target.drop_goal():
            self._stop()
        self._delay.update(now - self._settings.tick_s, gate.positions, gate.step, monitor.history.newest)
        relearning = monitor.adapting and not self._adapter.learner.converged
        aim_mm = target.advance(relearning or self._miss_mm > monitor.tolerance_mm / 2, self._delay.seconds)
        if monitor.agreement.in_doubt:
            aim_mm = aim_mm + monitor.agreement.sway_mm(now)
        most_mm_s = _WARY_MM_S if now - monitor.replaced_s < _WARY_S else math.inf
        wanted, self._miss_mm = self.controller.solve(self._adapter.model, aim_mm, most_mm_s)
        monitor.wanted.append((now, target.wanted_mm))
        # A path waits for a tip that falls behind, so half the tolerance is as far as it can get.
        alarms = self._progress.check_reach(now, 2 * self._miss_mm)
        return wanted, alarms + self._progress.check_error(now, monitor.error_mm or 0.0, monitor.adapting)

    def _stop(self) -> None:
        """What the tool has yet to make up of a quick motion is dropped."""
        lags = self._miss_mm > self._settings.max_tip_speed_mm_s * self._settings.tick_s
        self.target.start(self.controller.halt() if lags else self.target.wanted_mm)
