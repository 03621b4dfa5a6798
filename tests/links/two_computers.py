"""Run in a network namespace of its own, which a virtual cable joins to a second one.

Cyclone nodes run on both sides. This prints what a link with default settings heard of them, and how many
packets on the cable were the link's own.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from trocar.core.ports import Input, Output
from trocar.core.samples import Kind
from trocar.links import Wire, Wiring, open_link

DOMAIN = 79
DEADLINE_S, AFTERWARDS_S = 40, 1.5
EVERY_PROTOCOL = 3
# As rmw_cyclonedds sets Cyclone up: not at all until Humble, and with fixed ports from Iron on.
NODES = {"humble": "", "jazzy": "<Discovery><ParticipantIndex>auto</ParticipantIndex></Discovery>"}


def start(name, setup, *prefix):
    command = [*prefix, sys.executable, Path(__file__).with_name("cyclone_peer.py"), name, str(DOMAIN)]
    environment = os.environ | {"CYCLONEDDS_URI": setup}
    node = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    node.stdout.readline()
    return node


def shell(commands, *prefix):
    subprocess.run([*prefix, "sh", "-ec", commands], check=True)


assert [name for _, name in socket.if_nameindex()] == ["lo"], "this needs a namespace of its own"
other = subprocess.Popen(
    ["unshare", "-n", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
)
other.stdout.readline()
there = ("nsenter", "-t", str(other.pid), "-n")
shell(f"ip link add name near type veth peer name far; ip link set dev far netns {other.pid}")
shell("ip link set dev lo up; ip addr add 198.51.100.1/24 dev near; ip link set dev near up")
shell("ip link set dev lo up; ip addr add 198.51.100.2/24 dev far; ip link set dev far up", *there)
shell("ip route add default via 198.51.100.2")
cable = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(EVERY_PROTOCOL))
cable.bind(("near", 0))
cable.setblocking(False)

nodes = [start(name, setup) for name, setup in NODES.items()]
topics = [f"{name}/{topic}" for name in (*NODES, "remote") for topic in ("hello", "echo")]
reads = [Wire(Input(name=topic, kind=Kind.TEXT), (topic,)) for topic in topics]
reads.append(Wire(Input(name="tip", kind=Kind.POSE), ("tool0 in base",)))
wiring = Wiring(reads, [Wire(Output(name="note", kind=Kind.TEXT), ("note",))])
link = open_link("ros2", {"domain": DOMAIN, "tf_topic": "/humble/tf", **json.loads(sys.argv[1])}, wiring)
own_prefix = link._node._participant.guid.bytes[:12]
nodes.append(start("remote", "", *there))  # It announces itself while the link listens.

heard, packets, end_s = {}, {"own": 0, "others": 0}, time.monotonic() + DEADLINE_S
while (now := time.monotonic()) < end_s:
    heard |= {sample.stream: sample.value for sample in link.read(now)}
    link.write(now, {"note": "from trocar"})
    with suppress(BlockingIOError):
        while True:
            _, is_dds, message = cable.recv(65536).partition(b"RTPS")
            packets["own" if message[4:16] == own_prefix else "others"] += bool(is_dds)
    if heard.keys() >= {*topics[:4], "tip"}:
        end_s = min(end_s, now + AFTERWARDS_S)
    time.sleep(0.01)
link.close()
for process in (*nodes, other):
    process.communicate()
print(json.dumps({"heard": heard, "packets": packets}, default=lambda array: array.tolist()))
