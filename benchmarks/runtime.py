"""The loop under load beside an empty loop.

The argument is the seconds for which each loop runs at real-time priority.
"""

import multiprocessing
import shutil
import socket
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from trocar.core.estimate import Estimate
from trocar.core.guide import Decision
from trocar.core.ports import Input, Output
from trocar.core.samples import Kind, Sample
from trocar.core.supervisor import Supervisor
from trocar.formats.recording import Label, Recording, Run
from trocar.links import Wiring, open_link
from trocar.runtime.clock import RealClock, claim_priority
from trocar.runtime.control import Job
from trocar.runtime.devices import Devices
from trocar.runtime.live import LiveSession
from trocar.runtime.station import Station
from trocar.runtime.wiring import by_own_name

TICK_S = 0.001
OTHERS = [Input(name=f"Link{number}ToBase", kind=Kind.POSE, required=False) for number in range(30)]
OTHERS_HZ = 60


class Follower:
    """A guide that costs next to nothing, so that what is measured is the runtime."""

    tick_s = TICK_S
    inputs = (Input(name="ToolToBase", kind=Kind.POSE, max_age_s=0.5),)
    outputs = (Output(name="Goal", kind=Kind.POSE),)

    def step(self, now, inputs):
        if "ToolToBase" not in inputs.latest:
            return Decision({})
        pose = inputs.latest["ToolToBase"].value
        return Decision({"tip_mm": Estimate.within(pose[:3, 3], 0.1)}, {"Goal": pose})


READS, WRITES = by_own_name([*Follower.inputs, *OTHERS]), by_own_name(Follower.outputs)


def robot(port, seconds, go, sent):
    """Sends a pose at 1 kHz and 30 more at 60 Hz, numbered in x, and takes the commands."""
    link = open_link("igtl", {"port": port}, Wiring(WRITES, READS, as_device=True))
    sent.put("listening")
    counts, start_s = Counter(), None
    for now in RealClock(TICK_S):
        link.read(now)
        start_s = start_s or (now if go.is_set() else None)
        if start_s is None:
            continue
        if now - start_s > seconds + 1:
            break
        # What a late tick leaves unsent is made up, so the rates hold whatever the scheduler does.
        for ports, rate_hz in ((Follower.inputs, 1 / TICK_S), (OTHERS, OTHERS_HZ)):
            for number in range(counts[ports[0].name], int(min(now - start_s, seconds) * rate_hz)):
                pose = np.eye(4)
                pose[0, 3] = number + 1
                link.send(now, [Sample(port.name, start_s + number / rate_hz, pose) for port in ports])
                counts.update(port.name for port in ports)
    link.close()
    sent.put(counts)


def station(port):
    supervisor, wiring = Supervisor(Follower()), Wiring(READS, WRITES)
    links = {"robot": open_link("igtl", {"port": port}, wiring)}
    kinds = {wire.port.name: Kind.POSE for wire in READS}
    run = Run(procedure=None, calibration=None, label=Label.SIMULATED, tick_s=TICK_S, inputs=kinds)
    return Station(run, supervisor, Devices({"robot": wiring}, links, None, supervisor.safe_commands), True)


def size_of(path, seconds):
    return f"{path.stat().st_size / 1e6 / seconds * 60:.1f} MB a minute"


def empty_loop(seconds, priority):
    """The share of ticks missed, and whether it had real-time priority."""
    granted = priority and claim_priority()
    clock = RealClock(TICK_S)
    next(now for now in clock if now >= seconds)
    return clock.missed_ticks / (seconds / TICK_S), granted


def loaded_loop(folder, seconds, priority):
    """The share of ticks missed."""
    from playwright.sync_api import sync_playwright

    from trocar.console import console_server

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    spawn = multiprocessing.get_context("spawn")
    go, sent = spawn.Event(), spawn.Queue()
    spawn.Process(target=robot, args=(port, seconds, go, sent), daemon=True).start()
    sent.get()
    path = folder / "load.mcap"
    with (
        sync_playwright() as playwright,
        console_server(LiveSession(Job(partial(station, port), path, priority=priority))) as address,
    ):
        offline = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        page.goto(address)
        time.sleep(3)
        go.set()
        while sent.empty():
            time.sleep(0.5)
            page.evaluate("document.getElementById('enable').click()")  # Nothing happens once it is enabled.
        counts = sent.get()

    recording = Recording(path)
    recorded = {(sample.stream, sample.value[0, 3]) for sample in recording.samples() if sample.valid}
    print(
        f"Messages recorded, 1 kHz and 30 x 60 Hz for {seconds:g} s: {len(recorded)} of {counts.total()} sent"
    )
    ticks = [
        (entry.time_s, bool(entry.inputs), b'"enabled"' in entry.decision) for entry in recording.entries()
    ]
    times, busy, enabled = np.array(ticks).T
    loaded = slice(np.flatnonzero(busy)[0], np.flatnonzero(busy)[-1] + 1)
    slots = np.floor(times[loaded] / TICK_S)
    print(f"  enabled for {enabled[loaded].mean():.0%} of it; {size_of(path, seconds)}")
    return 1 - len(slots) / (slots[-1] - slots[0] + 1)


def compare_loops(folder, seconds, priority):
    ours = loaded_loop(folder, seconds, priority)
    with ThreadPoolExecutor() as pool:  # The priority ends with the thread.
        empty, granted = pool.submit(empty_loop, seconds, priority).result()
    print(
        f"Missed 1 kHz ticks at {'real-time' if granted else 'ordinary'} priority: with link, recorder and "
        f"console in Chromium {ours:.2%}, empty loop {empty:.2%}, {(ours - empty) * 100:+.2f} points",
        flush=True,
    )


if __name__ == "__main__":
    load_s = float(sys.argv[1]) if sys.argv[1:] else 20.0
    with tempfile.TemporaryDirectory() as scratch:
        compare_loops(Path(scratch), load_s, priority=True)
        compare_loops(Path(scratch), load_s / 3, priority=False)
