"""The link that `link.connect` opens once it knows that the extra is installed."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from trocar.core.errors import InputError
from trocar.links.base import StreamLink
from trocar.links.contract import Wiring
from trocar.links.convention import Convention
from trocar.links.ros2.idl import OPERATING_STATE
from trocar.links.ros2.messages import SENT_AS, message_of, report_of
from trocar.links.ros2.node import Node
from trocar.links.ros2.settings import Settings
from trocar.links.values import Report

_TOPIC = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)
_CRTK_QUERY = re.compile(r".*/(measured|setpoint|goal)_[cj]\w")
_PEER_CHECK_S = 0.1


class RosLink(StreamLink):
    def __init__(self, settings: Settings, wiring: Wiring) -> None:
        convention = Convention(length="m", prismatic_joints=settings.prismatic_joints or ())
        super().__init__(f"ROS 2 domain {settings.domain}", settings, wiring, convention)
        self._settings = settings
        self._names = {self._topic(name): name for name in self._inbox.names}
        self._topics = {name: self._topic(name) for name in self._outbox.streams}
        if len(self._names) < len(self._inbox.names):
            raise InputError("one topic is wired under two spellings", "Spell it the same way each time")
        if shared := self._names.keys() & self._topics.values():
            raise InputError(f"{min(shared)} is both read and written", "Give the output a topic of its own")
        # A phantom's readings must never reach a real robot's network.
        loopback_only = wiring.as_device or settings.discovery == "localhost"
        is_robot = not wiring.as_device and any(wire.port.required for wire in wiring.writes)
        self._state_topic = settings.operating_state if is_robot else ""
        self._state_topic = self._state_topic and self._topic(self._state_topic)
        self._unready = ""
        wanted = {*self._names, self._state_topic} - {""}
        self._node = Node(settings.domain, loopback_only, wanted, self.tally)
        types = {self._topics[name]: SENT_AS[kind] for name, kind in self._outbox.streams.items()}
        self._node.advertise(types, newest_only=not wiring.as_device)
        self._connected = False
        self._checked_s = -math.inf
        self._alone = f"No node shares a wired topic in {self.address}. Check domain and namespace" + (
            ', and set discovery = "network" if it runs on another computer' if loopback_only else ""
        )

    @property
    def connected(self) -> bool:
        return self._connected and not self._unready

    def close(self) -> None:
        self._node.close()

    def _topic(self, name: str) -> str:
        topic = (
            name
            if name.startswith("/")
            else f"/{self._settings.namespace.strip('/')}/{name}".replace("//", "/")
        )
        if not _TOPIC.fullmatch(topic):
            raise InputError(f"{topic!r} is not a ROS 2 topic", "Spell it like /PSM1/measured_cp")
        return topic

    def _receive(self, now: float) -> Sequence[Report]:
        self._node.discover()
        reports = list(self._reports())
        if abs(now - self._checked_s) >= _PEER_CHECK_S or (reports and not self._connected):
            self._connected, self._checked_s = self._node.has_peers(), now
            self.tally.problems.pop("", None)
            if not self._connected and not self.tally.problems:
                self.tally.problems[""] = self._alone
        if self._connected and self._unready:
            self.tally.problems[""] = self._unready
        return reports

    def _reports(self) -> Iterator[Report]:
        for topic, message in self._node.take():
            if topic == self._state_topic and message.__msgtype__ == OPERATING_STATE:
                self._unready = _why_unready(message)
            if (name := self._names.get(topic)) is None:
                continue
            try:
                report = report_of(name, message, self._settings.joint_names)
                is_unstamped = report.stamp_s is None and hasattr(message, "header")
                if is_unstamped and self._settings.clock != "arrival" and _CRTK_QUERY.fullmatch(topic):
                    raise ValueError(
                        'its stamp is zero, which marks invalid data. If not, set clock = "arrival"'
                    )
            except ValueError as error:
                report = Report.invalid(name, fault=f"cannot be used: {error}")
            yield report

    def _transmit(self, reports: Sequence[Report], *, newest_only: bool) -> None:
        for report in reports:
            if not report.fault:  # A subscriber would act on any message, so no value means no message.
                message = message_of(report, self._settings.frame_id, self._settings.joint_names)
                self._node.publish(self._topics[report.name], message)


def _why_unready(operating_state: Any) -> str:
    """A robot that ignores commands counts as away, so that its return finds the procedure paused."""
    if operating_state.state.upper() != "ENABLED":
        return f"The robot says that it is {operating_state.state[:20]}. Enable it with its own tools"
    return "" if operating_state.is_homed else "The robot is not homed. Home it with its own tools"
