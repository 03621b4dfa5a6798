"""Joining a DDS domain, on the network or on this computer alone."""

import os
import socket
import struct
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary, finalize

from cyclonedds.domain import Domain

# The system lets nothing that is sent from 127.0.0.1 leave the computer.
_LOOPBACK_ONLY = """<CycloneDDS><Domain>
  <General>
    <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
    <AllowMulticast>false</AllowMulticast>
  </General>
  <Discovery>
    <ParticipantIndex>auto</ParticipantIndex>
    <MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>
    <SPDPInterval>1 s</SPDPInterval>
    <Peers><Peer Address="127.0.0.1"/><Peer Address="127.0.0.1:{relay}" PruneDelay="inf"/></Peers>
  </Discovery>
</Domain></CycloneDDS>"""
# Cyclone rejects Fast DDS's (vendor 1.15) description of any message that holds an array, and then delivers
# none of them. Without the description it matches by the type's name, as ROS 2 does.
_MATCH_BY_NAME = """<CycloneDDS><Domain>
  <Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>
</Domain></CycloneDDS>"""
_GROUP = "239.255.0.1"
_BASE_PORT, _PORTS_PER_DOMAIN = 7400, 250
_MEMBERSHIPS = Path("/proc/net/igmp")
_MOST_RELAYED = 8


class Relay:
    """Repeats our announcements where nodes of this computer listen for them.

    A Cyclone node picks one network card, ignores announcements from any other interface, and may have no
    fixed port. A multicast on that card with a time to live of zero reaches it, and the node then answers
    on loopback. Linux keeps such a packet off the wire only while some program has joined the group there.
    """

    def __init__(self, domain: int) -> None:
        self._group = _GROUP, _BASE_PORT + _PORTS_PER_DOMAIN * domain
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        finalize(self, self._socket.close)

    def repeat(self) -> None:
        announcements = []
        with suppress(OSError):
            for _ in range(_MOST_RELAYED):
                announcements.append(self._socket.recv(65536))
        for card in _cards_listened_on() if announcements else ():
            with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)
                sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, struct.pack("8xi", card))
                for announcement in announcements:
                    sender.sendto(announcement, self._group)


class Membership:
    """Cyclone leaves the domain when the last reference to this goes."""

    def __init__(self, domain: int, loopback_only: bool) -> None:
        self.relay = relay = Relay(domain) if loopback_only else None
        network = _LOOPBACK_ONLY.format(relay=relay.port) if relay else os.environ.get("CYCLONEDDS_URI")
        self._domain = Domain(domain, ",".join(filter(None, [network, _MATCH_BY_NAME])))


_joined: WeakValueDictionary[tuple[int, bool], Membership] = WeakValueDictionary()


def join(domain: int, loopback_only: bool) -> Membership:
    """A process can configure a domain only once, so its links share it."""
    key = domain, loopback_only
    membership = _joined[key] = _joined.get(key) or Membership(domain, loopback_only)
    return membership


def _cards_listened_on() -> list[int]:
    """Linux lists each interface by its number, and under it, indented, the groups joined there."""
    group, card, cards = f"{struct.unpack('I', socket.inet_aton(_GROUP))[0]:08X}", "", []
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        if not line[0].isspace():
            card = line.split()[0]
        elif line.split()[0] == group:
            cards.append(int(card))
    return cards
