import threading
import time

import cv2
import numpy as np
import pytest
from links.benches import collect, reads, samples, until, writes

from trocar.core.errors import InputError
from trocar.core.samples import Kind


@pytest.fixture
def clip(tmp_path):
    """Five frames at 10 Hz: red on the left, and a grey that counts the frames on the right."""
    path = tmp_path / "clip.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 10, (64, 32))
    for index in range(5):
        frame = np.full((32, 64, 3), 40 * index, np.uint8)
        frame[:, :32] = (0, 0, 255)
        writer.write(frame)
    writer.release()
    return path


def test_a_file_plays_at_its_own_rate_on_the_loops_clock(opened, clip):
    link = opened("video", [reads("left", Kind.IMAGE), reads("right", Kind.IMAGE)], source=clip)
    early = collect(lambda: link.read(100.0), 2) + collect(lambda: link.read(100.25), 4)
    assert link.read(100.25) == []
    found = early + collect(lambda: link.read(101.0), 4)
    assert [sample.time_s for sample in found[::2]] == pytest.approx(100 + np.arange(5) / 10)
    assert found[0].value[16, 8] == pytest.approx([255, 0, 0], abs=4)
    assert [sample.value[16, 24, 0] for sample in found[1::2]] == pytest.approx(40 * np.arange(5), abs=4)
    until(lambda: "has ended" in link.status().problem)
    assert clip.parent.name not in str(link.status())


def test_a_looped_file_keeps_time_moving(opened, clip):
    link = opened("video", [reads("us", Kind.IMAGE, "grey")], source=clip, loop=True)
    found = collect(lambda: link.read(0.0), 1) + collect(lambda: link.read(1.15), 11)
    assert [sample.time_s for sample in found] == pytest.approx(np.arange(12) / 10)
    assert found[-1].value.shape == (32, 64)


def test_a_camera_drops_its_oldest_frames_and_reconnects(opened, monkeypatch):
    plugged_in = threading.Event()

    class Camera:
        def __init__(self, number):
            self.left = 20 if plugged_in.is_set() else 0
            if self.left:
                plugged_in.clear()

        def grab(self):
            self.left -= 1
            return self.left >= 0

        def retrieve(self):
            return True, np.full((2, 2, 3), self.left, np.uint8)

        def get(self, key):
            return 0.0

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    link = opened("video", [reads("image", Kind.IMAGE)], source=3)
    until(lambda: "gives no frames" in link.status().problem)
    plugged_in.set()
    until(lambda: link.status().counters["dropped"] == 12)
    found = samples(link, 8)
    assert [sample.value[0, 0, 0] for sample in found] == list(range(7, -1, -1))
    assert found[-1].time_s <= time.monotonic()


def test_bad_sources_and_wiring_are_explained(opened, clip, tmp_path):
    image = reads("image", Kind.IMAGE)
    for message, arguments in {
        "no such video file": {"reads": [image], "source": tmp_path / "absent.mp4"},
        "Choose from: image, grey": {"reads": [reads("us", Kind.IMAGE)], "source": clip},
        "needs point": {"reads": [reads("image", Kind.POINT)], "source": clip},
        "cannot take the output": {"writes": [writes("gate", Kind.SWITCH)], "source": clip},
        "cannot play a camera": {"as_device": True, "source": clip},
    }.items():
        with pytest.raises(InputError, match=message):
            opened("video", **arguments)
    (tmp_path / "text.mp4").write_text("no video")
    link = opened("video", [image], source=tmp_path / "text.mp4")
    until(lambda: "can be decoded" in link.status().problem)
