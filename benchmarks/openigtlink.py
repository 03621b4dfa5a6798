"""OpenIGTLink beside pyigtl, over loopback, with the far end in a process of its own.

trocar computes and checks every CRC. pyigtl computes them and checks none.
"""

import multiprocessing
import time

import numpy as np
import pyigtl
from timing import compare, median_seconds, spell

from trocar.links import igtl

POSE = np.array([[0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 30], [0, 0, 0, 1.0]])
FRAME = np.random.default_rng(0).integers(0, 256, (480, 640), np.uint8)
BATCH = 40
TIMEOUT_S = 30


def serve_trocar(ports):
    """Echoes each pose, and answers a string with a batch of images."""
    with igtl.Server(port=0) as server:
        ports.put(server.port)
        while True:
            for message in server.poll(1.0):
                if message.name == "pose":
                    server.send(message)
                    continue
                for index in range(BATCH):
                    server.send(igtl.Message(f"us{index}", igtl.Image.from_frame(FRAME)))
                    server.flush()


class PatientServer(pyigtl.OpenIGTLinkServer):
    """As it comes, pyigtl drops the connection whenever sending an image takes over 10 ms."""

    def _send_queued_message_from_socket(self, connection):
        timeout_s = connection.gettimeout()
        connection.settimeout(None)
        sent = super()._send_queued_message_from_socket(connection)
        connection.settimeout(timeout_s)
        return sent


def serve_pyigtl(ports):
    server = PatientServer(port=0)
    ports.put(server.server_address[1])
    while True:
        for message in server.get_latest_messages():
            if message.device_name == "pose":
                server.send_message(message, wait=False)
                continue
            # Each has its own name, because pyigtl keeps only the newest message of a name.
            for index in range(BATCH):
                server.send_message(pyigtl.ImageMessage(FRAME[None], device_name=f"us{index}"), wait=False)
        time.sleep(0.001)  # Quicker than its own wait_for_message, which sleeps for 10 ms.


def gather(receive, count):
    """The last of `count` messages."""
    deadline = time.monotonic() + TIMEOUT_S
    while count > 0:
        assert time.monotonic() < deadline, "messages were lost"
        messages = receive()
        count -= len(messages)
    return messages[-1]


def main():
    ports, started = multiprocessing.Queue(), []
    for serve in (serve_trocar, serve_pyigtl):
        process = multiprocessing.Process(target=serve, args=(ports,))
        process.start()
        started.append((process, ports.get(timeout=TIMEOUT_S)))
    ours, theirs = igtl.Client(port=started[0][1]), pyigtl.OpenIGTLinkClient(port=started[1][1])

    def ask_ours(name, content, count):
        ours.send(igtl.Message(name, content))
        return gather(lambda: ours.poll(1.0), count).content

    def ask_theirs(message, count):
        theirs.send_message(message, wait=False)
        return gather(lambda: theirs.get_latest_messages() or time.sleep(0.001) or [], count)

    def our_pose():
        return ask_ours("pose", igtl.Transform(POSE), 1).matrix

    def their_pose():
        return ask_theirs(pyigtl.TransformMessage(POSE, device_name="pose"), 1).matrix

    def our_images():
        return ask_ours("images", igtl.String("go"), BATCH).frame

    def their_images():
        return ask_theirs(pyigtl.StringMessage("go", device_name="images"), BATCH).image[0]

    try:
        ours.wait_for_peer(TIMEOUT_S)
        assert (our_pose() == POSE).all() and (their_pose() == POSE).all()
        assert (our_images() == FRAME).all() and (their_images() == FRAME).all()
        compare("TRANSFORM round trip", our_pose, "pyigtl", their_pose, calls=50)
        ours_s, theirs_s = median_seconds(our_images, their_images, rounds=15)
        print(
            f"640x480 images a second: trocar {BATCH / ours_s:.0f} ({spell(ours_s / BATCH)} each), "
            f"pyigtl {BATCH / theirs_s:.0f}, {theirs_s / ours_s:.1f}x"
        )
    finally:
        ours.close()
        theirs.stop()
        for process, _ in started:
            process.kill()


if __name__ == "__main__":
    main()
