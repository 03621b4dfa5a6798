"""What an OpenIGTLink client and a server do alike. Neither has a thread."""

import math
import select
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from trocar.core.errors import DeviceError
from trocar.links.igtl.content import Status, TrackingData, refuse_collisions, short_name
from trocar.links.igtl.message import Message, pack
from trocar.links.igtl.parser import Parser
from trocar.links.igtl.peer import Peer
from trocar.links.tally import Tally

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 18944
ACCEPT_INTERVAL_S = 0.01
_CLOSE_TIMEOUT_S = 0.5
# A flood may take this share of the time between polls. The rest waits in the network, and shows as stale.
_BUSY_SHARE = 0.4
_SHORTEST_POLL_S, _LONGEST_POLL_S = 3e-4, 0.02


class Endpoint(ABC):
    """All work happens inside `poll`, `send` and the methods that wait. Use it from one thread."""

    def __init__(
        self,
        host: str = LOOPBACK,
        port: int = DEFAULT_PORT,
        *,
        header_version: int = 1,
        check_crc: bool = True,
        max_message_bytes: int = 1 << 26,
        send_buffer_bytes: int = 0,
        greeting: Sequence[Message] = (),
        tally: Tally | None = None,
    ) -> None:
        """`greeting` is sent on each new connection. A `send_buffer_bytes` of 0 leaves it to the system."""
        self.host, self.port = host, port
        self.tally = tally or Tally()
        self._version = header_version
        self._check_crc = check_crc
        self._max_message_bytes = max_message_bytes
        self._send_buffer_bytes = send_buffer_bytes
        # PLUS sends whole names and the status of tools only to those who have spoken version 2.
        self._greeting = [Message("trocar", Status()), *greeting] if header_version > 1 else greeting
        self._peers: list[Peer] = []
        self._names_sent: dict[str, str] = {}
        self._polled_s = self._next_attempt_s = -math.inf
        try:  # Looking a name up blocks, so it happens only here. Servers such as PLUS listen on IPv4 alone.
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise DeviceError(f"there is no host {host!r}", "Check its name, or give its address") from None
        chosen = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._family, self._address = chosen[0], chosen[4]
        self._start()

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _connect(self, now: float) -> None:
        """Take one step towards a new connection, and set `_next_attempt_s`."""

    @property
    def peer_count(self) -> int:
        return len(self._peers)

    def poll(self, timeout_s: float = 0.0) -> list[Message]:
        """The messages that have arrived. Returns as soon as any bytes come, and at once by default."""
        if timeout_s:
            sockets = [peer.socket for peer in self._peers]
            blocked = [peer.socket for peer in self._peers if peer.backlog]
            if sockets:
                select.select(sockets, blocked, [], min(timeout_s, ACCEPT_INTERVAL_S))
            else:
                time.sleep(min(timeout_s, ACCEPT_INTERVAL_S))
        now = time.monotonic()
        if now >= self._next_attempt_s:
            self._connect(now)
        deadline_s = now + min(max(_BUSY_SHARE * (now - self._polled_s), _SHORTEST_POLL_S), _LONGEST_POLL_S)
        self._polled_s = now
        messages: list[Message] = []
        for peer in list(self._peers):
            try:
                peer.receive(messages, deadline_s)
                peer.flush()
            except OSError as error:
                self._drop(peer, error)
        for message in messages:
            content = message.content
            for name in content.tools if isinstance(content, TrackingData) else [message.name]:
                self.tally.hear(name, content.TYPE)
        return messages

    def send(self, message: Message, *, newest_only: bool = False) -> None:
        """Send to every peer. With `newest_only` it replaces any of its name that waits, and goes first."""
        if self._version == 1:
            earlier = self._names_sent.setdefault(short_name(message.name), message.name)
            if earlier != message.name:
                refuse_collisions([earlier, message.name])
        pieces = pack(message, self._version) if self._peers else []
        for peer in list(self._peers):
            try:
                peer.send(pieces, message.name if newest_only else None)
            except TimeoutError as error:
                self._drop(peer, error)
            except OSError:
                pass  # The next poll drops the peer, after taking its last messages.

    def flush(self, timeout_s: float = 5.0) -> None:
        """Wait until all that is queued has gone, so that a quick sender drops nothing."""
        deadline_s = time.monotonic() + timeout_s
        while waiting := [peer for peer in self._peers if peer.backlog]:
            if time.monotonic() > deadline_s:
                raise DeviceError(
                    f"the peer did not read within {timeout_s:g} s", "Send less, or wait longer"
                )
            select.select([], [peer.socket for peer in waiting], [], ACCEPT_INTERVAL_S)
            for peer in waiting:
                try:
                    peer.flush()
                except OSError as error:
                    self._drop(peer, error)

    def wait_for_peer(self, timeout_s: float = 5.0) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not self._peers:
            if time.monotonic() > deadline_s:
                raise DeviceError(self.tally.problems[""])
            time.sleep(ACCEPT_INTERVAL_S)
            if time.monotonic() >= self._next_attempt_s:
                self._connect(time.monotonic())

    def wait_for(self, name: str, timeout_s: float = 5.0) -> Message:
        """The newest message of this name, once there is one. Others are discarded; `poll` gives all."""
        deadline_s = time.monotonic() + timeout_s
        while (left_s := deadline_s - time.monotonic()) > 0:
            for message in reversed(self.poll(left_s)):
                if message.name in (name, short_name(name)):
                    return message
        raise DeviceError(
            f"no message named {name!r} came within {timeout_s:g} s",
            self.tally.problems.get("") or f"These were heard: {self.tally.names_heard()}",
        )

    def close(self) -> None:
        """Send what is still queued, then disconnect."""
        self._next_attempt_s = math.inf
        deadline_s = time.monotonic() + _CLOSE_TIMEOUT_S
        while any(peer.backlog for peer in self._peers) and time.monotonic() < deadline_s:
            self.poll(ACCEPT_INTERVAL_S)
        # Closing with unread input resets a connection, which can cost the peer our last, safe command.
        for peer in self._peers:
            with suppress(OSError):
                peer.socket.shutdown(socket.SHUT_WR)
        while self._peers and time.monotonic() < deadline_s:
            self.poll(ACCEPT_INTERVAL_S)
        while self._peers:
            self._peers.pop().socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _adopt(self, connection: socket.socket) -> None:
        parser = Parser(self.tally, self._max_message_bytes, self._check_crc)
        peer = Peer(connection, parser, self.tally, self._send_buffer_bytes)
        for message in self._greeting:
            peer.backlog.add(b"".join(pack(message, self._version)))
        self._peers.append(peer)
        self.tally.problems.pop("", None)

    def _drop(self, peer: Peer, error: OSError) -> None:
        peer.abort()
        self._peers.remove(peer)
        self.tally.counters["disconnections"] += 1
        if not self._peers:
            cause = error.strerror or error
            self.tally.problems[""] = (
                f"The connection at {self.host}:{self.port} ended ({cause}). Check the peer"
            )
