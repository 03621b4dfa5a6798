"""A DDS participant that looks like a ROS 2 node's topics. Cyclone's own threads run no Python."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication
from cyclonedds.core import DDSException, Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from trocar.core.errors import DeviceError
from trocar.core.samples import Kind
from trocar.links.ros2.domains import join
from trocar.links.ros2.idl import OPERATING_STATE, envelope, ros_name
from trocar.links.ros2.messages import CAMERA_INFO, IMAGE, READ_AS, TRANSFORMS
from trocar.links.tally import Tally

_PREFIX = "rt"
_QUEUED_MESSAGES, _QUEUED_IMAGES = 512, 8
_MOST_MESSAGES_PER_TICK = 64
_MOST_DISCOVERIES_PER_TICK = 2
_CLOSE_TIMEOUT_NS = 200_000_000
_CLASSIC_ENCODING = Policy.DataRepresentation(use_cdrv0_representation=True)


class Node:
    """Topics are spelt as in ROS, with a leading slash. `wanted` gives the types that each may have."""

    def __init__(
        self, domain: int, loopback_only: bool, wanted: Mapping[str, Collection[str]], tally: Tally
    ) -> None:
        self._wanted = wanted
        self._tally = tally
        try:
            self._domain = join(domain, loopback_only)
            self._participant = DomainParticipant(domain)
        except DDSException as error:
            raise DeviceError(
                f"cannot join ROS 2 domain {domain} ({error})",
                "Give all devices of one domain the same discovery, and check the network",
            ) from None
        self._publications = BuiltinDataReader(self._participant, BuiltinTopicDcpsPublication)
        self._readers: dict[str, Any] = {}
        self._writers: dict[str, Any] = {}
        for ros_type in set().union(*wanted.values()):  # Slow, so done now and not in the loop.
            envelope(ros_type)

    def advertise(self, types: Mapping[str, str], newest_only: bool) -> None:
        for topic, ros_type in types.items():
            depth = 1 if newest_only else _QUEUED_IMAGES if ros_type == IMAGE else _QUEUED_MESSAGES
            # Only a reliable writer matches every subscriber. It may not wait for any of them.
            qos = Qos(Policy.Reliability.Reliable(0), Policy.History.KeepLast(depth), _CLASSIC_ENCODING)
            self._writers[topic] = DataWriter(self._participant, self._topic(topic, ros_type), qos)

    def announce(self) -> None:
        if self._domain and self._domain.relay:
            self._domain.relay.repeat()

    def has_peers(self) -> bool:
        return any(reader.get_matched_publications() for reader in self._readers.values()) or any(
            map(self.is_heard, self._writers)
        )

    def is_heard(self, topic: str) -> bool:
        return bool(self._writers[topic].get_matched_subscriptions())

    def publish(self, topic: str, message: Any) -> None:
        writer = self._writers[topic]
        try:
            writer.write(writer.data_type(message))
            self._tally.counters["sent"] += 1
        except DDSException:
            self._tally.counters["dropped"] += 1

    def take(self) -> Iterator[tuple[str, Any]]:
        for topic, reader in self._readers.items():
            for sample in reader.take(_MOST_MESSAGES_PER_TICK):
                if sample.sample_info.valid_data:
                    self._tally.counters["received" if sample.message else "malformed"] += 1
                    if sample.message:
                        yield topic, sample.message

    def discover(self) -> None:
        """Subscribe with the type that a publisher really has: with any other, DDS delivers nothing."""
        for found in self._publications.take(_MOST_DISCOVERIES_PER_TICK):
            if not found.sample_info.valid_data or found.participant_key == self._participant.guid:
                continue
            if not found.topic_name.startswith(f"{_PREFIX}/"):
                continue
            topic, ros_type = found.topic_name.removeprefix(_PREFIX), ros_name(found.type_name)
            self._tally.hear(topic, ros_type)
            if topic not in self._wanted or topic in self._readers:
                continue
            if ros_type in self._wanted[topic]:
                self._subscribe(topic, ros_type, found.qos)
                self._tally.problems.pop(topic, None)
            else:
                self._tally.counters["unsupported"] += 1
                known = ", ".join(name.rpartition("/")[2] for name in self._wanted[topic])
                self._tally.problems[topic] = f"{topic!r} is a {ros_type}. Publish one of: {known}"

    def close(self) -> None:
        for writer in self._writers.values():
            # On a timeout, cyclonedds raises AttributeError where it means to return False.
            with suppress(DDSException, AttributeError):
                writer.wait_for_acks(_CLOSE_TIMEOUT_NS)
        # Cyclone deletes an entity when its last reference goes.
        self._writers.clear()
        self._readers.clear()
        vars(self).update(_publications=None, _participant=None, _domain=None)

    def _subscribe(self, topic: str, ros_type: str, offered: Qos) -> None:
        # Best effort matches every publisher, but loses a whole image with any one of its many fragments.
        # A state is published only as it changes, so none may be lost, and the last is asked for.
        is_image = READ_AS.get(ros_type) is Kind.IMAGE
        is_static = ros_type == TRANSFORMS and topic.endswith("_static")
        is_state = is_static or ros_type in (OPERATING_STATE, CAMERA_INFO)
        reliable = (is_image or is_state) and Policy.Reliability.BestEffort not in offered
        latched = is_state and Policy.Durability.TransientLocal in offered
        qos = Qos(
            Policy.Reliability.Reliable(0) if reliable else Policy.Reliability.BestEffort,
            Policy.Durability.TransientLocal if latched else Policy.Durability.Volatile,
            Policy.History.KeepLast(_QUEUED_IMAGES if is_image else _QUEUED_MESSAGES),
            _CLASSIC_ENCODING,
        )
        self._readers[topic] = DataReader(self._participant, self._topic(topic, ros_type), qos)

    def _topic(self, topic: str, ros_type: str) -> Any:
        return Topic(self._participant, _PREFIX + topic, envelope(ros_type))
