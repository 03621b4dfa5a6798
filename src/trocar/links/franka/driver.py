"""The process that talks to the robot. However trocar ends, this brakes the arm and then ends too.

It takes `(sent_s, positions or None)`, and sends `(Measurement or None, why the robot is not ready)`.
"""

import gc
import math
import signal
import socket
import sys
import time
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.interrupts import on_ending
from trocar.links.franka.line import Line
from trocar.links.franka.measurements import measurement_of
from trocar.links.franka.settings import Settings
from trocar.links.franka.smoothing import Smoother

_MOST_LEAD_RAD = 0.2
"""A servo's target lies close to the arm. One that does not is a mistake, and no path to it was checked."""
_REPEATS_MISSED = 4
_RETRY_S = 1.0
_SHOWN_S = 2.0
_LONGEST_CAUSE = 300
_UNREADY = {
    "Guiding": "The robot is being guided by hand. Let go of it",
    "UserStopped": "The robot's user stop is pressed. Release it",
    "Reflex": "The robot has stopped by a reflex. Find the cause, and recover it with its own tools",
}


class Driver:
    def __init__(self, franka: Any, line: Line, settings: Settings) -> None:
        """`franka` is the module pylibfranka."""
        self._franka, self._line, self._settings = franka, line, settings
        self._target: Floats | None = None
        self._sent_s = self._failed_s = -math.inf
        self._failure = ""

    def run(self) -> None:
        franka = self._franka
        realtime = (
            franka.RealtimeConfig.kEnforce if self._settings.realtime else franka.RealtimeConfig.kIgnore
        )
        while not self._line.ended:
            try:
                self._serve(franka.Robot(self._settings.host, realtime))
            except franka.RealtimeException as error:
                self._fail(error, "Use a real-time kernel or, for a simulator, set realtime = false")
            except (RuntimeError, franka.FrankaException) as error:
                self._fail(error, "Check host, and that FCI is activated in Desk")
            self._line.put((None, self._failure))
            time.sleep(0 if self._line.ended else _RETRY_S)
            self._listen()

    def _serve(self, robot: Any) -> None:
        """Between motions the robot holds by itself, and may be guided by hand."""
        while not self._line.ended:
            state = robot.read_once()
            is_wanted = self._wanted(state) is not None
            mode = state.robot_mode.name
            unready = (
                "" if mode == "Idle" else _UNREADY.get(mode, "The robot is not ready. Unlock it in Desk")
            )
            self._line.put((measurement_of(state), self._failure or unready))
            if is_wanted and not unready:
                try:
                    self._move(robot)
                except (self._franka.ControlException, self._franka.CommandException) as error:
                    self._fail(error, "Find the cause, and recover the robot with its own tools")

    def _move(self, robot: Any) -> None:
        control = robot.start_joint_position_control(self._franka.ControllerMode.JointImpedance)
        state, _ = control.readOnce()
        smoother = Smoother(np.array(state.q_d), self._settings.max_speed_rad_s)
        target = None  # A motion must begin at rest.
        while True:
            control.writeOnce(self._franka.JointPositions(smoother.step(target).tolist()))
            self._line.put((measurement_of(state), self._failure))
            state, _ = control.readOnce()
            smoother.agree_with(np.array(state.q_d), np.array(state.dq_d), np.array(state.ddq_d))
            if (target := self._wanted(state)) is None and smoother.is_at_rest:
                last = self._franka.JointPositions(smoother.positions.tolist())
                last.motion_finished = True
                control.writeOnce(last)
                return

    def _wanted(self, state: Any) -> Floats | None:
        """After a failure nothing is obeyed until the command is withdrawn, as a pause does."""
        self._listen()
        now = time.monotonic()
        if self._line.ended or now - self._sent_s > _REPEATS_MISSED * self._settings.repeat_s:
            return None
        if self._target is None:
            self._failure = "" if now - self._failed_s > _SHOWN_S else self._failure
        elif not self._failure and not (lead := abs(self._target - state.q).max()) <= _MOST_LEAD_RAD:
            self._fail(
                f"A command was {lead:.2f} rad from the arm", "Check that the calibration is this arm's"
            )
        return None if self._failure else self._target

    def _listen(self) -> None:
        if commands := self._line.take():
            self._sent_s, self._target = commands[-1]
        elif self._sent_s == -math.inf and time.monotonic() - self._failed_s > _SHOWN_S:
            self._failure = ""  # A rig that only listens never withdraws anything.

    def _fail(self, cause: object, remedy: str) -> None:
        words = " ".join(str(cause).split())[:_LONGEST_CAUSE].rstrip(".")
        self._failure, self._failed_s = f"{words}. {remedy}", time.monotonic()


def main(descriptor: str, settings: str) -> None:
    on_ending(signal.SIG_IGN)  # The loop may still have a probe to lift.
    import pylibfranka

    line = Line(socket.socket(fileno=int(descriptor)))
    driver = Driver(pylibfranka, line, Settings.model_validate_json(settings))
    gc.freeze()  # A full collection would take many cycles.
    driver.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
