"""A pose and a picture over each link, with both ends in this process, and serial lines beside pyserial."""

import os
import tempfile
import time
import tty
from contextlib import closing
from functools import partial

import numpy as np
import serial
from timing import compare, median_seconds, spell

from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.links import Wire, Wiring, open_link

POSE = [Wire(Input(name="pose", kind=Kind.POSE), ("pose",))]
IMU = [Wire(Input(name="imu", kind=Kind.IMU), ("imu",))]
PICTURE = [Wire(Input(name="picture", kind=Kind.IMAGE), ("picture",))]
LINE = b"imu 0.1234 -0.2345 9.8012 0.0123 0.0234 -0.0345\n"


def one_sample(what, wires, value, kind, **settings):
    """From the device's `send` until the rig's `read` gives a checked, stamped sample."""
    with closing(open_link(kind, settings, Wiring((), wires, as_device=True))) as device:
        settings |= {"port": device.endpoint.port} if kind == "igtl" else {}
        with closing(open_link(kind, settings, Wiring(wires))) as rig:

            def cross(patience_s=10.0):
                sent_s = now = time.monotonic()
                device.read(now)
                device.send(now, [Sample(wires[0].port.name, now, value)])
                while not (heard := rig.read(now := time.monotonic())) and now < sent_s + patience_s:
                    device.read(now)  # Sends what a full socket would not take.
                return heard

            if not any(cross(0.1) for _ in range(100)):
                raise TimeoutError(f"{kind} did not connect")
            (seconds,) = median_seconds(cross, calls=30)
    print(f"{what} over {kind}: trocar {spell(seconds)}", flush=True)


def serial_lines(count):
    """An IMU's lines from a pseudo-terminal, `count` at a time, to numbers."""
    (board, end), (peer_board, peer_end) = os.openpty(), os.openpty()
    tty.setraw(end)
    with (
        closing(open_link("serial", {"port": os.ttyname(end)}, Wiring(IMU))) as link,
        serial.Serial(os.ttyname(peer_end)) as port,
    ):

        def ours():
            os.write(board, LINE * count)
            heard = 0
            while heard < count:
                heard += len(link.read(time.monotonic()))

        def peer():
            os.write(peer_board, LINE * count)
            return [np.array(port.readline().split()[1:], float) for _ in range(count)]

        while not link.read(time.monotonic()):
            os.write(board, LINE)
            time.sleep(0.05)
        compare(f"{count} serial line(s) of an IMU", ours, "pyserial's readline", peer, calls=200 // count)


if __name__ == "__main__":
    pose = partial(one_sample, "A pose", POSE, np.eye(4))
    picture = partial(one_sample, "A picture of 640 x 480", PICTURE, np.zeros((480, 640), np.uint8))
    for cross in (pose, picture):
        cross("igtl", port=0)
        cross("ros2", domain=78, namespace=f"bench_{os.getpid()}")
    with tempfile.TemporaryDirectory() as folder:
        pose("serial", port=f"{folder}/port")
    serial_lines(1)
    serial_lines(50)
