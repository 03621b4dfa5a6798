"""The link that `link.connect` opens once it knows that the extra is installed."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from trocar.core.errors import InputError, unknown_name
from trocar.core.samples import Kind
from trocar.links.base import StreamLink
from trocar.links.contract import Wiring
from trocar.links.convention import Convention
from trocar.links.ros2.controllers import controller_order, joints_type, trajectory_of
from trocar.links.ros2.frames import SEPARATOR, FrameTree
from trocar.links.ros2.idl import OPERATING_STATE
from trocar.links.ros2.messages import (
    ARRAY,
    CLOUD,
    COMPRESSED,
    JOINT_STATE,
    READ_AS,
    SENT_AS,
    TRAJECTORY,
    TRANSFORMS,
    message_of,
)
from trocar.links.ros2.node import Node
from trocar.links.ros2.reading import Decoder, Reader
from trocar.links.ros2.settings import Settings
from trocar.links.values import Remote, Report

_TOPIC = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)
_PEER_CHECK_S = 0.1


class RosLink(StreamLink):
    def __init__(self, settings: Settings, wiring: Wiring) -> None:
        convention = Convention(length="m", prismatic_joints=settings.prismatic_joints or ())
        super().__init__(f"ROS 2 domain {settings.domain}", settings, wiring, convention)
        self._settings = settings
        self._check_names(wiring)
        self._poses = {name for name in self._inbox.names if SEPARATOR in name}
        self._tree = FrameTree(self._poses, self.tally.problems)
        self._readers = {
            self._topic(name): Reader(name, self._topic(name), _fed_by(name, wiring), settings)
            for name in self._inbox.names - self._poses
        }
        self._topics = {name: self._topic(name) for name in self._outbox.streams}
        if len(self._readers) + len(self._poses) < len(self._inbox.names):
            raise InputError("one topic is wired under two spellings", "Spell it the same way each time")
        if shared := self._readers.keys() & self._topics.values():
            raise InputError(f"{min(shared)} is both read and written", "Give the output a topic of its own")
        # A phantom's readings must never reach a real robot's network.
        loopback_only = wiring.as_device or settings.discovery == "localhost"
        is_robot = not wiring.as_device and any(wire.port.required for wire in wiring.writes)
        self._state_topic = settings.operating_state if is_robot else ""
        self._state_topic = self._state_topic and self._topic(self._state_topic)
        self._unready = ""
        self._types = self._sent_types(wiring)
        self._controller_order = controller_order(settings)
        self._controllers = [
            self._topics[name]
            for port, names in wiring.writes
            for name in names
            if is_robot and port.required and self._outbox.streams.get(name) is Kind.JOINTS
            if self._types[name] != JOINT_STATE
        ]
        self._absent = ""
        wanted: dict[str, Collection[str]] = dict.fromkeys(
            {*self._readers, self._state_topic} - {""}, READ_AS
        )
        for suffix in ("", "_static") if self._poses else ():
            wanted[self._topic(settings.tf_topic) + suffix] = [TRANSFORMS]
        self._node = Node(settings.domain, loopback_only, wanted, self.tally)
        types = {self._topics[name]: ros_type for name, ros_type in self._types.items()}
        self._node.advertise(types, newest_only=not wiring.as_device)
        self._decoder = Decoder(self.tally.counters)
        self._connected = False
        self._checked_s = -math.inf
        self._alone = f"No node shares a wired topic in {self.address}. Check domain and namespace" + (
            ', and set discovery = "network" if it runs on another computer' if loopback_only else ""
        )

    @property
    def connected(self) -> bool:
        return self._connected and not self._unready and not self._absent

    def close(self) -> None:
        self._node.close()
        self._decoder.close()

    def _topic(self, name: str) -> str:
        topic = (
            name
            if name.startswith("/")
            else f"/{self._settings.namespace.strip('/')}/{name}".replace("//", "/")
        )
        if not _TOPIC.fullmatch(topic):
            raise InputError(f"{topic!r} is not a ROS 2 topic", "Spell it like /PSM1/measured_cp")
        return topic

    def _sent_types(self, wiring: Wiring) -> dict[str, str]:
        types = {name: SENT_AS[kind] for name, kind in self._outbox.streams.items()}
        for port, names in wiring.writes:
            for name in names:
                if self._outbox.streams.get(name) is Kind.JOINTS:
                    types[name] = joints_type(port, name, self._topics[name], self._settings)
        return types

    def _check_names(self, wiring: Wiring) -> None:
        """A check on a mistyped name would never be made."""
        wired = {Remote.parse(name).name for wire in (*wiring.reads, *wiring.writes) for name in wire.remote}
        for setting in ("expected_frame", "send_as"):
            for name in getattr(self._settings, setting).keys() - wired:
                raise unknown_name("wired topic", name, sorted(wired), place=setting)

    def _receive(self, now: float) -> Sequence[Report]:
        self._node.discover()
        reports = [*self._reports(), *self._tree.reports(now), *self._decoder.finished()]
        if abs(now - self._checked_s) >= _PEER_CHECK_S or (reports and not self._connected):
            self._node.announce()
            self._connected, self._checked_s = self._node.has_peers(), now
            self._absent = next((topic for topic in self._controllers if not self._node.is_heard(topic)), "")
            self.tally.problems.pop("", None)
            if not self._connected and not self.tally.problems.keys() - self._poses:
                self.tally.problems[""] = self._alone
        if self._connected and self._absent:
            self.tally.problems[""] = f"No controller listens on {self._absent}. Load and activate it"
        if self._connected and self._unready:
            self.tally.problems[""] = self._unready
        return reports

    def _reports(self) -> Iterator[Report]:
        for topic, message in self._node.take():
            if topic == self._state_topic and message.__msgtype__ == OPERATING_STATE:
                self._unready = _why_unready(message)
            if message.__msgtype__ == TRANSFORMS:
                self._tree.add(message.transforms, topic.endswith("_static"))
            elif topic in self._readers and message.__msgtype__ in (CLOUD, COMPRESSED):
                self._decoder.add(self._readers[topic], message)
            elif topic in self._readers and (report := self._readers[topic].report(message)):
                yield report

    def _transmit(self, reports: Sequence[Report], *, newest_only: bool) -> None:
        for report in reports:
            if not report.fault:  # A subscriber would act on any message, so no value means no message.
                self._node.publish(self._topics[report.name], self._message(report))

    def _message(self, report: Report) -> Any:
        settings, ros_type = self._settings, self._types[report.name]
        if ros_type == TRAJECTORY:
            return trajectory_of(np.asarray(report.value), settings.joint_names)
        if ros_type == ARRAY and report.kind is Kind.JOINTS:
            report = report._replace(kind=None, value=np.asarray(report.value)[self._controller_order])
        elif report.kind is Kind.WRENCH and settings.wrench_reversed:
            report = report._replace(value=-np.asarray(report.value))
        frame_id = [*settings.frames_expected_of(report.name), settings.frame_id][0]
        return message_of(report, frame_id, settings.joint_names)


def _fed_by(name: str, wiring: Wiring) -> list[str]:
    return [wire.port.name for wire in wiring.reads if name in wire.remote]


def _why_unready(operating_state: Any) -> str:
    """A robot that ignores commands counts as away, so that its return finds the procedure paused."""
    if operating_state.state.upper() != "ENABLED":
        return f"The robot says that it is {operating_state.state[:20]}. Enable it with its own tools"
    return "" if operating_state.is_homed else "The robot is not homed. Home it with its own tools"
