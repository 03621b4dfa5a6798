"""A Franka as a device of a rig."""

import importlib.util
import math
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

from trocar.core.errors import InputError, MissingExtraError, unknown_name
from trocar.core.samples import Kind
from trocar.links.base import StreamLink
from trocar.links.contract import Link, Wiring
from trocar.links.convention import Convention
from trocar.links.franka.line import Line
from trocar.links.franka.measurements import Measurement
from trocar.links.franka.settings import Settings
from trocar.links.values import Report

__all__ = ["Settings", "connect"]

_MEASURED = {"joints": Kind.JOINTS, "pose": Kind.POSE, "wrench": Kind.WRENCH}
_SERVO = "servo"
_JOINTS = 7
_SILENT_S = 0.5
_CLOSE_S = 2.0


def connect(settings: Settings, wiring: Wiring) -> Link:
    if wiring.as_device:
        raise InputError("a phantom cannot play a Franka", "Serve it on another type of link")
    if not settings.host.strip():
        raise InputError("the Franka has no address", "Set host to that of its control unit")
    for port, names in wiring.writes:
        if names != (_SERVO,) or port.kind is not Kind.JOINTS or port.size not in (None, _JOINTS):
            raise InputError(
                f"a Franka takes only seven joint positions, as {_SERVO!r}", f"Send {port.name!r} elsewhere"
            )
    if importlib.util.find_spec("pylibfranka") is None:
        raise MissingExtraError.for_feature("A Franka", "franka")
    return FrankaLink(settings, wiring)


class FrankaLink(StreamLink):
    def __init__(self, settings: Settings, wiring: Wiring) -> None:
        super().__init__(f"Franka at {settings.host}", settings, wiring, Convention(length="m"))
        for name in self._inbox.names - _MEASURED.keys():
            raise unknown_name("stream of a Franka", name, _MEASURED)
        own_end, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far_end:
            arguments = "trocar.links.franka.driver", str(far_end.fileno()), settings.model_dump_json()
            self._driver = subprocess.Popen(
                [sys.executable, "-P", "-m", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        self._line = Line(own_end)
        self._heard_s = -math.inf
        self._problem = self.tally.problems[""] = "The robot has not answered yet"

    @property
    def connected(self) -> bool:
        return not self._problem

    def close(self) -> None:
        self._line.close()
        try:
            self._driver.wait(_CLOSE_S)
        except subprocess.TimeoutExpired:  # Braking is long over, so it waits for a robot that is not there.
            self._driver.kill()
            self._driver.wait()

    def _receive(self, now: float) -> Sequence[Report]:
        reports = []
        for measurement, problem in self._line.take():
            self._heard_s, self._problem = now, problem
            if measurement:
                self.tally.counters["received"] += 1
                reports += [self._report(name, measurement) for name in self._inbox.names]
        if self._line.ended:
            self._problem = "The process that talks to the robot has died. Start the run again"
        elif not self._problem and abs(now - self._heard_s) > _SILENT_S:
            self._problem = "The robot has fallen silent. Check its cable"
        self.tally.problems.pop("", None)
        if self._problem:
            self.tally.problems[""] = self._problem
        return reports

    def _report(self, name: str, measurement: Measurement) -> Report:
        self.tally.hear(name, _MEASURED[name])
        if (value := getattr(measurement, name)) is None:
            return Report.invalid(name, fault="is not estimated near a singularity. Bend the arm")
        return Report(name, _MEASURED[name], value, measurement.stamp_s)

    def _transmit(self, reports: Sequence[Report], *, newest_only: bool) -> None:
        for report in reports:
            self.tally.counters["sent"] += 1
            self._line.put((time.monotonic(), None if report.fault else report.value))
