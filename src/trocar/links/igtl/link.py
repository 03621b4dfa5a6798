"""OpenIGTLink as a device of a rig."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from trocar.core.errors import InputError, unknown_name
from trocar.core.samples import Kind, Value
from trocar.links.base import StreamLink
from trocar.links.contract import Link, LinkStatus, Wiring
from trocar.links.igtl.client import Client
from trocar.links.igtl.content import Status, StatusCode, TrackingData, refuse_collisions, short_name
from trocar.links.igtl.endpoint import DEFAULT_PORT, LOOPBACK
from trocar.links.igtl.image import Image
from trocar.links.igtl.message import Message
from trocar.links.igtl.server import Server
from trocar.links.igtl.translation import MessageType, StartTracking, content_of, message_types, value_of
from trocar.links.settings import UnitSettings
from trocar.links.values import Remote, Report

# No message can say that it has no value, so a STATUS of the same name does.
_WITHDRAWN = Status(StatusCode.NOT_READY, error_name="NO_VALUE")
_FRAME_NUMBER = "FrameNumber"
_IDENTITY = np.eye(4).tolist()
_IS_IDENTITY = "is the identity, as a hidden tool is. If that is its pose, set identity_is_hidden = false"
# The system's send buffer is a queue that a safe value cannot overtake, so it is kept short.
_COMMAND_BUFFER_BYTES = 1 << 12
_HINTS = {
    "bad CRC": "Messages fail their CRC. If the sender computes none, set check_crc = false",
    "oversized": "Messages are too large. Raise max_message_mb",
}


class Settings(UnitSettings):
    host: str = Field(LOOPBACK, min_length=1)
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    role: Literal["client", "server"] = "client"
    coordinates: Literal["ras", "lps"] = "ras"
    """The axes of the procedure's positions. On the link they are always RAS."""
    header_version: Literal[1, 2] = 1
    send_as: dict[str, MessageType] = Field(default_factory=dict)
    """By name, where the default type of message is not the one wanted."""
    request_tdata: bool = False
    identity_is_hidden: bool = True
    """PLUS sends an exact identity for a tool that is out of view, and in header version 1 no status."""
    check_crc: bool = True
    max_message_mb: float = Field(64.0, gt=0, le=4096)


def _status_key(tool: str, name: str, message: Message) -> str:
    """TDATA cuts a tool's name to 20 bytes. Releases of PLUS key its status by that, or by the whole name."""
    for key in (f"{name}Status", f"{tool}Status"):
        if key in message.metadata:
            return key
    wholes = (key for key in message.metadata if key.endswith("Status"))
    return next((key for key in wholes if short_name(key.removesuffix("Status")) == tool), "")


def connect(settings: Settings, wiring: Wiring) -> Link:
    return IgtlLink(settings, wiring)


class IgtlLink(StreamLink):
    def __init__(self, settings: Settings, wiring: Wiring) -> None:
        self._convention = settings.convention(flipped=settings.coordinates == "lps")
        super().__init__("", settings, wiring, self._convention)
        self._carriers = self._choose_carriers(settings)
        if settings.header_version == 1:
            refuse_collisions(list(self._inbox.names))
            refuse_collisions(list(self._outbox.streams))
        shortened = [short_name(name) for name in self._inbox.names]
        self._whole_names = {
            short: name
            for short, name in zip(shortened, self._inbox.names, strict=True)
            if shortened.count(short) == 1
        }
        self._text_names = {
            Remote.parse(wire.remote[0]).name for wire in wiring.reads if wire.port.kind is Kind.TEXT
        }
        self._identity_is_hidden = settings.identity_is_hidden and not wiring.as_device

        is_server = (settings.role == "server") != wiring.as_device
        sends_bulk = wiring.as_device or Kind.IMAGE in self._outbox.streams.values()
        self.endpoint = (Server if is_server else Client)(
            LOOPBACK if not is_server and settings.host in ("0.0.0.0", "::") else settings.host,
            settings.port,
            header_version=settings.header_version,
            check_crc=settings.check_crc,
            max_message_bytes=int(settings.max_message_mb * 2**20),
            send_buffer_bytes=0 if sends_bulk else _COMMAND_BUFFER_BYTES,
            greeting=[Message("trocar", StartTracking())]
            if settings.request_tdata and not wiring.as_device
            else [],
            tally=self.tally,
        )
        self.address = f"{self.endpoint.host}:{self.endpoint.port}"

    @property
    def connected(self) -> bool:
        return self.endpoint.peer_count > 0

    def status(self) -> LinkStatus:
        status = super().status()
        if status.problem or self._inbox.names <= {
            self._whole_names.get(name, name) for name in status.heard
        }:
            return status
        return status._replace(problem=next((_HINTS[each] for each in _HINTS if each in status.counters), ""))

    def close(self) -> None:
        self.endpoint.close()

    def _choose_carriers(self, settings: Settings) -> dict[str, MessageType]:
        streams = self._outbox.streams
        for name, carrier in settings.send_as.items():
            if name not in streams and name not in self._inbox.names:
                raise unknown_name("wired stream", name, [*streams, *self._inbox.names], place="send_as")
            if name in streams and carrier not in message_types(streams[name]):
                choices = ", ".join(message_types(streams[name]))
                raise InputError(f"{name!r} cannot be sent as {carrier}", f"Choose from: {choices}")
        return {name: settings.send_as.get(name, message_types(kind)[0]) for name, kind in streams.items()}

    def _receive(self, now: float) -> Sequence[Report]:
        return [report for message in self.endpoint.poll() for report in self._reports(message)]

    def _reports(self, message: Message) -> Iterator[Report]:
        content = message.content
        if isinstance(content, TrackingData):
            for tool, pose in content.tools.items():
                if name := self._wired_name(tool):
                    yield self._report(name, Kind.POSE, pose, message, _status_key(tool, name, message))
        elif not (name := self._wired_name(message.name)):
            return
        elif isinstance(content, Status):
            text = ": ".join(filter(None, [content.code.name, content.text]))
            if content == _WITHDRAWN:
                yield Report.invalid(name, message.stamp_s)
            elif name in self._text_names:
                yield Report(name, Kind.TEXT, text, message.stamp_s)
            elif content.code is not StatusCode.OK:
                yield Report.invalid(name, message.stamp_s, f"reports {text[:200]}")
        elif found := value_of(content, self._convention):
            yield self._report(name, *found, message, "TransformStatus")
        else:
            yield Report.invalid(name, message.stamp_s, "is a volume. Send single frames")

    def _wired_name(self, name: str) -> str | None:
        return name if name in self._inbox.names else self._whole_names.get(name)

    def _report(self, name: str, kind: Kind | None, value: Value, message: Message, key: str) -> Report:
        """`key` is the item of metadata that holds this value's status."""
        stamp_s, metadata = message.stamp_s, message.metadata
        status = metadata.get(key) or metadata.get("Status")
        if status and status.upper() != "OK":
            return Report.invalid(name, stamp_s, f"has the status {status[:40]}. Check that it is in view")
        may_be_hidden = self._identity_is_hidden and not status and kind is Kind.POSE
        if may_be_hidden and np.asarray(value).tolist() == _IDENTITY:
            return Report.invalid(name, stamp_s, _IS_IDENTITY)
        frame = metadata.get(_FRAME_NUMBER, "")
        sequence = int(frame) if frame.isdecimal() and len(frame) < 19 else None
        spacing_mm = message.content.spacing_mm if isinstance(message.content, Image) else None
        return Report(name, kind, value, stamp_s, sequence, spacing_mm=spacing_mm)

    def _transmit(self, reports: Sequence[Report], *, newest_only: bool) -> None:
        for report in reports:
            name, carrier = report.name, self._carriers[report.name]
            content = _WITHDRAWN if report.fault else content_of(report, carrier, self._convention)
            metadata = {} if report.sequence is None else {_FRAME_NUMBER: str(report.sequence)}
            if content.TYPE == "TRANSFORM":
                metadata["TransformStatus"] = "OK"
            self.endpoint.send(Message(name, content, report.stamp_s, metadata), newest_only=newest_only)
