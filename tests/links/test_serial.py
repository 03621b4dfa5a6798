"""The line format, and a pseudo-terminal that plays the microcontroller."""

import os
import time
import tty

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from links.benches import collect, connect, reads, samples, until, writes

from trocar.core.errors import DeviceError, InputError
from trocar.core.ports import OFF
from trocar.core.samples import Kind
from trocar.links.serial.lines import MAX_LINE_BYTES, LineReader, format_line
from trocar.links.tally import Tally
from trocar.links.values import Report


def parse(data, piece=4096):
    tally = Tally()
    reader, data = LineReader(tally), b"\n" + data
    reports = [
        r for start in range(0, len(data), piece) for r in reader.feed(0.0, data[start : start + piece])
    ]
    return reports, +tally.counters


def summary(reports):
    return [(report.name, report.fault or np.asarray(report.value).tolist()) for report in reports]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b"imu 1 -2.5 3e-2\n", [("imu", [1, -2.5, 0.03])]),
        (b"imu,1,-2.5,.5,\r\n", [("imu", [1, -2.5, 0.5])]),
        (b" 1;2\t3 \r", [("line", [1, 2, 3])]),
        (b"ax:0.1, ay: 0.2,pedal=1\n", [("ax", [0.1]), ("ay", [0.2]), ("pedal", [1])]),
        (b'mode "pulsed, fast"\n', [("mode", "pulsed, fast")]),
        (b"tip nan\n", [("tip", "has no value")]),
        (b"info 1\n", [("info", [1])]),
        (b"pedal 1*6D\n", [("pedal", [1])]),
    ],
)
def test_lines_as_sketches_print_them(line, expected):
    assert summary(parse(line)[0]) == expected


@pytest.mark.parametrize(
    "line",
    [
        b"Booting BNO055...",
        b"imu 1,,2",
        b"imu 1.2.3",
        b"imu 1 2imu 1 2",
        b"imu \xff1",
        b"@1 a 1 @2 a 2",
        b'a "x" 1',
    ],
)
def test_a_damaged_line_is_dropped_whole(line):
    assert parse(line + b"\n") == ([], {"malformed": 1})


def test_stamps_frames_and_checksums():
    (report,), _ = parse(b"@1500 #7 pedal 1\n")
    assert (report.stamp_s, report.sequence) == (1.5, 7)
    reports, counters = parse(b"pedal 0*6D\npedal 1*6D\npedal 0\n")
    assert summary(reports) == [("pedal", [1])]
    assert counters == {"received": 1, "bad checksum": 2}


def test_fragments_are_not_taken_for_lines():
    reader = LineReader(Tally())
    assert reader.feed(0.0, b"3,4\n") == []
    assert reader.feed(1.0, b"force 1") + reader.feed(2.0, b"") + reader.feed(2.1, b"5\n") == []
    assert summary(reader.feed(3.0, b"force 1") + reader.feed(3.1, b"5\n")) == [("force", [15])]


@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=9) | st.text(max_size=20), st.integers(1, 50))
def test_what_we_write_we_read_in_any_pieces(value, piece):
    is_text = isinstance(value, str)
    sent = Report("a_1", Kind.TEXT if is_text else None, value if is_text else np.array(value), sequence=3)
    (found,), _ = parse(format_line(sent, 12.5), piece)
    assert (found.name, found.stamp_s, found.sequence) == ("a_1", 0.0125, 3)
    assert found.value == (value if is_text else pytest.approx(value, rel=1e-8))


@settings(max_examples=400)
@given(
    st.binary(max_size=200) | st.text('a1.e-,: @#*"\\\nn', max_size=60).map(str.encode), st.integers(1, 50)
)
def test_garbage_never_hides_the_next_line(garbage, piece):
    reports, _ = parse(garbage + b"\npedal 1*6D\n", piece)
    assert summary(reports[-1:]) == [("pedal", [1])]


def test_an_endless_line_takes_bounded_memory():
    tally = Tally()
    reader = LineReader(tally)
    reader.feed(0.0, b"\n")
    for _ in range(100):
        reader.feed(0.0, b"1" * 4000)
        assert len(reader._partial or b"") <= MAX_LINE_BYTES
    assert summary(reader.feed(0.0, b"\npedal 0\n")) == [("pedal", [0])]
    assert tally.counters["oversized"] == 1


class Board:
    def __init__(self, path):
        self.path, self.end = path, None

    def plug_in(self):
        self.end, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self.end, False)
        self.path.symlink_to(os.ttyname(self._far))

    def unplug(self):
        if self.end is not None:
            self.path.unlink()
            os.close(self.end)
            os.close(self._far)
            self.end = None

    def read(self):
        try:
            return os.read(self.end, 1 << 16)
        except BlockingIOError:
            return b""


@pytest.fixture
def board(tmp_path):
    board = Board(tmp_path / "ttyACM0")
    yield board
    board.unplug()


def test_a_board_may_come_late_be_unplugged_and_return(opened, board):
    link = opened("serial", [reads("pedal", Kind.SWITCH)], port=str(board.path))
    until(lambda: link.read(time.monotonic()) or "Cannot open" in link.status().problem)
    for level in (1, 0):
        board.plug_in()
        connect(link)
        os.write(board.end, b"1\n\x00\xfe boot\npedal %d\npedal " % level)
        assert [sample.value[0] for sample in samples(link)] == [level]
        board.unplug()
        until(lambda: link.read(time.monotonic()) or not link.status().connected)
    status = link.status()
    assert (status.counters["disconnections"], status.counters["malformed"]) == (2, 2)
    assert status.heard == {"pedal": "1 number"}


def test_the_wrong_baud_is_suggested(opened, board):
    board.plug_in()
    link = opened("serial", [reads("pedal", Kind.SWITCH)], port=str(board.path))
    connect(link)
    os.write(board.end, b"\n\xf8\x80\xfe\n")
    until(lambda: link.read(time.monotonic()) or "baud" in link.status().problem)


def test_a_board_that_stops_reading_blocks_nothing_and_then_gets_the_newest_command(opened, board):
    board.plug_in()
    link = opened("serial", writes=[writes("power", Kind.SIGNAL, safe=OFF)], port=str(board.path))
    connect(link)
    for tick in range(1, 8000):
        link.write(tick, {"power": np.full(1, float(tick))})
    link.write(8000, {"power": OFF})
    assert link.status().counters["superseded"] > 1000
    heard = bytearray()
    until(lambda: link.read(8000) or heard.extend(board.read()) or b"power 0*" in heard)
    assert b"power 7999" not in heard


def test_a_phantom_never_replaces_a_real_port(opened, board):
    board.plug_in()
    with pytest.raises(DeviceError, match="cannot make its port"):
        opened("serial", as_device=True, port=str(board.path))
    assert board.path.exists()


def test_what_a_line_cannot_carry_is_refused(opened):
    for wire in (reads("us", Kind.IMAGE), reads("pedal", Kind.SWITCH, "foot pedal")):
        with pytest.raises(InputError, match="serial line"):
            opened("serial", [wire], port="unused")


def test_two_real_imus_are_told_apart_and_none_of_their_samples_is_lost(opened, board, data):
    rows = [line.split(",") for line in (data / "breathing/imu_idle_log/idle.csv").read_text().splitlines()]
    lines = [",".join(row[1:8]).encode() + b"\n" for row in rows[:2000]]
    board.plug_in()
    wires = [reads("hub", Kind.IMU, "/0/raw"), reads("chest", Kind.IMU, "/1/raw")]
    link = opened("serial", wires, port=str(board.path), acceleration_unit="g")
    connect(link)
    pending = bytearray(b"\n" + b"".join(lines))

    def pump():
        del pending[: os.write(board.end, pending[:1000])]
        return link.read(time.monotonic())

    found = collect(pump, len(lines))
    assert all(sample.valid for sample in found)
    assert sum(sample.stream == "hub" for sample in found) == sum(line.startswith(b"/0") for line in lines)
    assert np.median([np.linalg.norm(sample.value[:3]) for sample in found]) == pytest.approx(9.8, abs=0.5)
