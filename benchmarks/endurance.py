"""Memory over an hour of simulated work, recorder included: `endurance.py [SECONDS [PROCEDURE...]]`.

Each procedure runs its demo in a process of its own, and an operator starts it again whenever it ends.
"""

import gc
import io
import multiprocessing
import sys
from typing import NamedTuple

import psutil

from trocar.core.guide import Action
from trocar.core.states import State
from trocar.formats.recording import Status
from trocar.formats.recording.writer import RecordingWriter
from trocar.phantoms import rehearse
from trocar.procedures import build_guide, live_procedures
from trocar.runtime.loop import simulate
from trocar.studies.faults.outside import described

AGAIN = {"scan": Action("mode", "sweep"), "vein": Action("next")}
AGAIN_S, RING_S, MARKS = 30.0, 1.0, 6


class Mark(NamedTuple):
    time_s: float
    resident_mb: float
    objects: int
    """Python's own allocations, which show a small leak that the pages would hide."""
    enabled_share: float


class Counter(io.RawIOBase):
    """An hour of ultrasound would fill a disk, so only the length is kept."""

    length = 0

    def writable(self):
        return True

    def write(self, data):
        self.length += len(data)
        return len(data)

    def tell(self):
        return self.length

    def seek(self, *_):
        return self.length


def endure(procedure, seconds):
    """Yields a mark after each sixth of the time."""
    phantom, calibration, settings, script = rehearse(procedure)
    guide, wishes, enabled = build_guide(calibration, settings), [], 0
    writer = RecordingWriter(Counter(), run := described(calibration, settings, guide))
    again_ticks, mark_ticks = round(AGAIN_S / guide.tick_s), round(seconds / MARKS / guide.tick_s)
    ring_ticks = round(RING_S / guide.tick_s)

    def operator(now):
        return [*(script(now) if script else ()), *([wishes.pop()] if wishes else ())]

    for count, tick in enumerate(simulate(guide, phantom, seconds, operator), 1):
        writer.add(tick, Status({}, {}, phantom.truth(), 0) if count % 10 == 0 else None)
        enabled += tick.outcome.state is State.ENABLED
        if count % again_ticks == 0:
            wishes[:] = [Action("enable"), Action("clear"), AGAIN.get(procedure, Action("hold"))]
        if procedure == "vein" and count % again_ticks in (ring_ticks, 2 * ring_ticks):
            wishes[:] = [Action("enable")]  # It is refused until a ring has been shown.
        if count % mark_ticks == 0:
            writer = RecordingWriter(Counter(), run)  # Its index must grow, and would hide any leak.
            gc.collect()
            resident_mb = psutil.Process().memory_info().rss / 1e6
            yield Mark(count * guide.tick_s, resident_mb, sys.getallocatedblocks(), enabled / count)


def report(procedure, seconds):
    for mark in endure(procedure, seconds):
        print(
            f"{procedure} at {mark.time_s / 60:4.1f} min: {mark.resident_mb:.1f} MB, {mark.objects} objects, "
            f"enabled {mark.enabled_share:.0%} of the time",
            flush=True,
        )


if __name__ == "__main__":
    seconds, *procedures = sys.argv[1:] or [3600]
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
        pool.starmap(report, [(name, float(seconds)) for name in procedures or live_procedures()], 1)
