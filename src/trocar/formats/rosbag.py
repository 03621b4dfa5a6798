"""ROS 1 and ROS 2 bags as streams. What cannot be decoded is counted, and spoils nothing else."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.samples import Kind
from trocar.formats.bag_storage import SUFFIXES, Stored, is_ros1, stored_messages
from trocar.formats.ros_images import image_of
from trocar.formats.ros_messages import in_our_layout, kind_of, measurements
from trocar.formats.streams import Source, Stream

_SAME_CLOCK_S = 5.0
"""Stamps that lie further than this from another topic's, at one time of arrival, are of another clock."""


@dataclass
class _Samples:
    """As columns, since a bag holds millions."""

    kind: Kind
    values: list[Any] = field(default_factory=list)
    stamps_s: list[float | None] = field(default_factory=list)
    arrived_s: list[float] = field(default_factory=list)

    def joined(self, other: "_Samples") -> "_Samples":
        """In the order of their arrival."""
        order = np.argsort(self.arrived_s + other.arrived_s, kind="stable").tolist()
        columns: list[list[Any]] = [
            self.values + other.values,
            self.stamps_s + other.stamps_s,
            self.arrived_s + other.arrived_s,
        ]
        return _Samples(self.kind, *([column[row] for row in order] for column in columns))

    @cached_property
    def ahead_s(self) -> float:
        """Of the stamps' clock against the recorder's."""
        gaps_s = np.array(self.stamps_s, float) - self.arrived_s
        return 0.0 if np.isnan(gaps_s).all() else float(np.nanmedian(gaps_s))

    @property
    def time_s(self) -> Floats:
        stamps_s = np.array(self.stamps_s, float)
        return np.where(np.isnan(stamps_s), np.add(self.arrived_s, self.ahead_s), stamps_s)


@dataclass
class _Topic:
    type: str
    arrived_s: list[float] = field(default_factory=list)
    undecoded: dict[int, str] = field(default_factory=dict)
    """Why not, by the message's number."""
    image_shape: tuple[int, ...] = ()
    joints: dict[frozenset[str], tuple[str, ...]] = field(default_factory=dict)
    """Each set of joints that is published here, in the order of its first message."""
    samples: dict[tuple[str, tuple[str, ...]], _Samples] = field(default_factory=dict)
    """By stream and joints."""

    def add(self, stored: Stored) -> None:
        try:
            self._decode(stored)
        except ValueError as error:
            if limits.IMAGE_PIXELS.subject in str(error):
                raise
            self.undecoded[len(self.arrived_s)] = getattr(error, "cause", str(error))
        self.arrived_s.append(stored.arrived_s)

    def _decode(self, stored: Stored) -> None:
        if (kind := kind_of(stored.type)) is None:
            raise ValueError(f"its type is {stored.type}")
        message = stored.decode()
        for name, part, value, stamp_s in measurements(stored.topic, kind, message):
            joints: tuple[str, ...] = ()
            if part is Kind.IMAGE:
                if not len(message.data):
                    raise ValueError("its image is empty")
                self.image_shape, value = self.image_shape or image_of(message).shape, None
            elif part is Kind.JOINTS and len(set(message.name)) == len(message.name) == len(value) > 0:
                joints = self.joints.setdefault(frozenset(message.name), tuple(message.name))
                value = value[[message.name.index(joint) for joint in joints]]
            if (samples := self.samples.get((name, joints))) is None:
                samples = self.samples[name, joints] = _Samples(part)
            samples.values.append(value)
            samples.stamps_s.append(stamp_s)
            samples.arrived_s.append(stored.arrived_s)

    def note(self, name: str) -> str:
        cause = next(iter(self.undecoded.values()))
        if len(self.undecoded) == len(self.arrived_s):
            return f"{name} is counted but not decoded, as {cause}."
        return f"{len(self.undecoded)} of the {len(self.arrived_s)} messages of {name} are left out: {cause}."


def is_bag_folder(path: Path) -> bool:
    return path.is_dir() and any(
        file.suffix in SUFFIXES or file.name == "metadata.yaml" for file in path.iterdir()
    )


def read_bag(path: Path) -> Source:
    """Times are the messages' own stamps where they have them, and otherwise the bag's."""
    topics: dict[str, _Topic] = {}
    with blamed_on(path):
        for stored in stored_messages(path):
            if stored.topic not in topics:
                topics[stored.topic] = _Topic(stored.type)
            topics[stored.topic].add(stored)
    found, joints = _by_stream(topics)
    streams = [_stream(path, name, samples, topics.get(name)) for name, samples in found.items()]
    for name, topic in topics.items():
        if len(topic.undecoded) == (count := len(topic.arrived_s)):
            streams.append(
                Stream(name, None, np.array(topic.arrived_s), np.ones(count, bool), partial(iter, ()))
            )
    counts = [
        {"topic": name, "type": topic.type, "messages": len(topic.arrived_s)}
        for name, topic in sorted(topics.items())
    ]
    arrived_s = np.concatenate([[], *(topic.arrived_s for topic in topics.values())])
    details: dict[str, Any] = {"messages": len(arrived_s), "topics": counts}
    if joints:
        details["joints"] = [{"stream": name, "joints": ", ".join(names)} for name, names in joints.items()]
        streams = [replace(stream, components=joints.get(stream.name, ())) for stream in streams]
    notes = [topic.note(name) for name, topic in topics.items() if topic.undecoded]
    ahead_s = {one.name: found[one.name].ahead_s if one.name in found else 0.0 for one in streams}
    first, last = (pick(ahead_s, key=ahead_s.__getitem__, default="") for pick in (min, max))
    if first and (apart_s := ahead_s[last] - ahead_s[first]) > _SAME_CLOCK_S:
        details["duration_s"] = max(np.ptp(arrived_s), *(np.ptp(stream.time_s) for stream in streams))
        notes.append(
            f"The topics have different clocks: the times of {last} are {apart_s:,.1f} s ahead of those of "
            f"{first}. The duration is the recorder's."
        )
    images = [len(stream) for stream in streams if stream.kind is Kind.IMAGE]
    form = "ROS 1 bag" if is_ros1(path) else "ROS 2 bag"
    return Source(path, form, max(images, default=len(arrived_s)), streams, None, details, notes)


def _by_stream(topics: dict[str, _Topic]) -> tuple[dict[str, _Samples], dict[str, tuple[str, ...]]]:
    """An arm and its gripper share /joint_states. The larger set keeps the name, and others add a joint's."""
    found: dict[str, _Samples] = {}
    joints: dict[str, tuple[str, ...]] = {}
    for topic in topics.values():
        for (name, names), samples in sorted(topic.samples.items(), key=lambda entry: -len(entry[0][1])):
            while name in joints:
                name = f"{name}/{names[0] if names else 'unnamed'}"
            # One transform can come on /tf and on /tf_static.
            found[name] = found[name].joined(samples) if name in found else samples
            joints |= {name: names} if names else {}
    return found, joints


def _stream(path: Path, name: str, samples: _Samples, topic: _Topic | None) -> Stream:
    kind, time_s, values = samples.kind, samples.time_s, samples.values
    all_valid = np.ones(len(values), bool)
    if kind is Kind.IMAGE and topic:
        return Stream(name, kind, time_s, all_valid, partial(_images, path, name, topic), topic.image_shape)
    if kind is Kind.TEXT:
        return Stream(name, kind, time_s, all_valid, lambda: values)
    ((usual, _),) = Counter(value.shape for value in values).most_common(1)
    numbers = np.array([value if value.shape == usual else np.full(usual, np.nan) for value in values])
    return Stream.of(name, kind, time_s, in_our_layout(kind, numbers))


def _images(path: Path, name: str, topic: _Topic) -> Iterator[NDArray[Any]]:
    for number, stored in enumerate(stored_messages(path, name)):
        if number not in topic.undecoded:
            try:
                yield image_of(stored.decode())
            except ValueError as error:
                cause, place = getattr(error, "cause", str(error)), f"{name}, message {number + 1}"
                raise InputError(
                    cause, "Record it as mono8, rgb8, PNG or JPEG", file=path, place=place
                ) from None
