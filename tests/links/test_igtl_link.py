import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from links.benches import DEADLINE_S, collect, connect, packed, pose, reads, samples, until, writes
from numpy.testing import assert_allclose

from trocar.core.errors import DeviceError, InputError
from trocar.core.ports import OFF
from trocar.core.samples import Kind, Sample
from trocar.links import igtl
from trocar.links.igtl import peer


@pytest.fixture(autouse=True)
def patient_peers(monkeypatch):
    """A busy computer must not be taken for a stalled peer."""
    monkeypatch.setattr(peer, "_PATIENCE_S", 1e3)


@pytest.fixture
def server():
    with igtl.Server(port=0) as listening:
        yield listening


def join(server, link, peers=1):
    until(lambda: (server.poll(), link.read(time.monotonic())) and server.peer_count == peers)
    connect(link)


def moved(name, seed, stamp_s=None):
    return igtl.Message(name, igtl.Transform(pose(seed)), stamp_s)


def test_a_server_is_on_loopback_and_a_taken_port_is_an_error(opened):
    link = opened("igtl", role="server", port=0)
    assert link.endpoint._listener.getsockname()[0] == "127.0.0.1"
    with pytest.raises(DeviceError, match="cannot listen"):
        opened("igtl", role="server", port=link.endpoint.port)


def test_a_client_waits_for_its_server_and_comes_back(opened):
    with socket.socket() as reserved:  # Bound but not listening, so that nobody else takes the port.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        link = opened("igtl", [reads("tool", Kind.POSE)], port=port)
        until(lambda: link.read(time.monotonic()) or "Cannot connect" in link.status().problem)
        for seed in (1, 2):
            with igtl.Server(port=port) as server:
                join(server, link)
                server.send(moved("tool", seed, 100.0 * seed))
                assert_allclose(samples(link)[0].value, pose(seed), atol=1e-4)
            until(lambda: link.read(time.monotonic()) or not link.status().connected)
    assert link.status().counters["disconnections"] == 2


def test_every_client_is_served_up_to_a_limit(server):
    clients = [igtl.Client(port=server.port) for _ in range(9)]
    until(lambda: [each.poll() for each in (server, *clients)] and server.tally.counters["refused clients"])
    server.send(moved("tool", 0))
    assert len(collect(lambda: [message for client in clients for message in client.poll()], 8)) == 8
    server.close()
    for client in clients:
        client.close()


def test_thirty_streams_lose_nothing(opened, server):
    names = [f"Link{index}ToBase" for index in range(30)]
    link = opened("igtl", [reads(name, Kind.POSE) for name in names], port=server.port)
    join(server, link)
    content = igtl.Transform(pose())
    for frame in range(120):
        for name in names:
            server.send(igtl.Message(name, content, 50 + frame / 60))
    found = collect(lambda: server.poll() or link.read(time.monotonic()), 3600)
    assert len(found) == 3600
    assert all(np.diff([sample.time_s for sample in found if sample.stream == names[7]]) > 0)


def test_tdata_feeds_tools_by_name_and_is_asked_for(opened):
    with igtl.Server(port=0, header_version=2) as server:
        wires = [reads("tip", Kind.POINT, "Needle"), reads("probe", Kind.POSE, "Probe")]
        link = opened("igtl", wires, port=server.port, request_tdata=True)
        join(server, link)
        until(lambda: (link.read(0.0), server.poll()) and "STT_TDATA" in server.tally.heard.values())
        tools = igtl.TrackingData({"Needle": pose(1), "Probe": pose(2), "Other": pose(3)})
        server.send(igtl.Message("", tools, 1.0, {"NeedleStatus": "OK", "ProbeStatus": "OUT_OF_VIEW"}))
        tip, probe = samples(link, 2)
    assert_allclose(tip.value, pose(1)[:3, 3], atol=1e-4)
    assert not probe.valid
    assert link.status().heard["Other"] == "TDATA"


@pytest.mark.parametrize("wired", ["SkinMarker1ToReference", "SkinMarker1ToReferen"])
@pytest.mark.parametrize("key", ["SkinMarker1ToReferenceStatus", "SkinMarker1ToReferenStatus"])
def test_a_long_tdata_name_finds_its_status(opened, wired, key):
    with igtl.Server(port=0, header_version=2) as server:
        link = opened("igtl", [reads("skin", Kind.POSE, wired)], port=server.port)
        join(server, link)
        tools = igtl.TrackingData({"SkinMarker1ToReference": pose(1)})
        for status in ("MISSING", "OK"):
            server.send(igtl.Message("", tools, metadata={"ProbeStatus": "OK", key: status}))
            assert samples(link)[0].valid == (status == "OK")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (igtl.Transform(np.eye(4)), "identity"),
        (igtl.Transform(pose() * [0.2, 0.2, 0.2, 1]), "scaled"),
        (igtl.Transform(pose() * [1, 1, -1, 1]), "mirrored"),
        (igtl.Transform(np.full((4, 4), np.nan)), "NaN"),
        (igtl.Position(np.ones(3), np.zeros(4)), "unit quaternion"),
        (igtl.Status(igtl.StatusCode.HARDWARE_FAILURE, text="cable"), "HARDWARE_FAILURE: cable"),
        (igtl.String("hello"), "holds text"),
        (igtl.Image(np.zeros((2, 2, 2, 1), np.uint8)), "volume"),
    ],
)
def test_what_is_no_pose_is_flagged_with_its_cause(opened, server, content, problem):
    link = opened("igtl", [reads("tool", Kind.POSE)], port=server.port)
    join(server, link)
    server.send(igtl.Message("tool", content))
    assert not samples(link)[0].valid
    assert problem in link.status().problem
    server.send(moved("tool", 0))
    assert samples(link)[0].valid
    assert link.status().problem == ""


def test_an_image_brings_its_pixel_size_unless_that_is_the_placeholder(opened, server):
    link = opened("igtl", [reads("us", Kind.IMAGE)], port=server.port)
    join(server, link)
    for scales, stated in (((0.1, 0.08, 1, 1), pytest.approx((0.1, 0.08))), (1, None), (0, None)):
        server.send(igtl.Message("us", igtl.Image.from_frame(np.zeros((4, 6), np.uint8), pose() * scales)))
        assert samples(link)[0].spacing_mm == stated


def test_a_device_that_invents_names_fills_neither_memory_nor_the_terminal(opened, server):
    link = opened("igtl", port=server.port)
    join(server, link)
    for index in range(300):
        server.send(moved(f"\x1b[2J{index}", 0))
    until(lambda: (server.poll(), link.read(0.0)) and link.status().counters["received"] == 300)
    assert list(link.status().heard) == [f"?[2J{index}" for index in range(256)]


def test_a_unit_that_a_sensor_states_wins_over_the_setting(opened, server):
    link = opened("igtl", [reads("tip", Kind.POINT)], port=server.port, length_unit="cm")
    join(server, link)
    metres = 0x01 << 54 | 1 << 50
    for unit in (metres, 0):
        server.send(igtl.Message("tip", igtl.Sensor(np.array([1.0, 2, 3]), unit)))
    assert_allclose([sample.value for sample in samples(link, 2)], [[1000, 2000, 3000], [10, 20, 30]])


def test_a_sender_without_crc_is_explained_and_can_be_allowed(opened):
    packet = bytearray(packed(moved("tool", 0), 1))
    packet[50:58] = bytes(8)
    strict, lenient = (
        opened("igtl", [reads("tool", Kind.POSE)], role="server", port=0, check_crc=check)
        for check in (True, False)
    )
    with socket.create_connection(("127.0.0.1", strict.endpoint.port)) as sender:
        sender.sendall(packet)
        until(lambda: strict.read(time.monotonic()) or "check_crc" in strict.status().problem)
    assert strict.status().counters["received"] == 0
    with socket.create_connection(("127.0.0.1", lenient.endpoint.port)) as sender:
        sender.sendall(packet)
        assert samples(lenient)[0].valid


def test_a_message_that_never_ends_is_given_up(server, monkeypatch):
    monkeypatch.setattr(peer, "_PATIENCE_S", 0.0)
    image = igtl.Image.from_frame(np.zeros((100, 100), np.uint8))
    with socket.create_connection(("127.0.0.1", server.port)) as sender:
        sender.sendall(packed(igtl.Message("cut", image), 1)[:500])
        until(lambda: server.poll() or server.tally.counters["truncated"])
        sender.sendall(packed(moved("tool", 0), 1))
        assert collect(server.poll, 1)[0].name == "tool"


def test_a_slow_viewer_loses_old_images_and_a_safe_value_overtakes_them(opened):
    link = opened(
        "igtl", writes=[writes("us", Kind.IMAGE), writes("permit", Kind.SWITCH)], role="server", port=0
    )
    with igtl.Client(port=link.endpoint.port) as viewer:
        viewer.wait_for_peer()
        connect(link)
        for index in range(60):
            link.send(0.0, [Sample("us", index, np.full((1000, 1000), index, np.uint8))])
        link.write(0.0, {"permit": OFF})
        dropped = link.status().counters["dropped"]
        arrived = collect(lambda: link.read(0.0) or viewer.poll(), 62 - dropped)
    assert dropped > 20
    assert [message.name for message in arrived[-15:]] == ["us"] * 15
    assert arrived[-1].content.frame[0, 0] == 59


def test_an_image_may_be_changed_once_it_is_sent(server):
    frame = np.zeros((500, 500), np.uint8)
    with igtl.Client(port=server.port, send_buffer_bytes=4096) as client, ThreadPoolExecutor() as pool:
        client.wait_for_peer()
        client.send(igtl.Message("us", igtl.Image.from_frame(frame)))
        frame[:] = 1
        arrival = pool.submit(server.wait_for, "us", DEADLINE_S)
        client.flush(DEADLINE_S)
        assert not arrival.result().content.frame.any()


def test_a_peer_that_stops_reading_gets_no_backlog_of_commands_and_is_dropped(opened, monkeypatch):
    monkeypatch.setattr(peer, "_PATIENCE_S", 0.05)
    link = opened("igtl", writes=[writes("servo", Kind.POINT)], role="server", port=0)
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        stalled.connect(("127.0.0.1", link.endpoint.port))
        connect(link)
        ticks = iter(range(10**9))

        def command():
            for tick in (next(ticks) for _ in range(50)):
                link.write(tick, {"servo": np.full(3, tick + 1.0)})
            return not link.status().connected

        until(command)
    counters = link.status().counters
    assert counters["sent"] < 400
    assert counters["superseded"] > 0


def test_names_that_collide_when_cut_are_refused_unless_sent_whole(opened):
    wires = [writes(name, Kind.POSE) for name in ("StylusTipToReferenceA", "StylusTipToReferenceB")]
    with pytest.raises(InputError, match="first 20 bytes"):
        opened("igtl", writes=wires, role="server", port=0)
    assert not opened("igtl", writes=wires, role="server", port=0, header_version=2).status().connected


def test_bad_choices_of_message_are_refused(opened):
    for send_as, message in (
        ({"Targt": "POINT"}, "Did you mean 'Target'"),
        ({"Target": "IMAGE"}, "Choose from"),
    ):
        with pytest.raises(InputError, match=message):
            opened("igtl", writes=[writes("Target", Kind.POINT)], role="server", port=0, send_as=send_as)
