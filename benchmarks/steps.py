"""Each guide's supervised step against a quarter of its tick, and its replay beside real time.

Exits 1 if a step's 99th percentile is over that, or a replay differs. Arguments choose procedures, or the
work that no demo does: laser-area, scan-camera and tendon-collect.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from timing import spell

from trocar.core.guide import Action
from trocar.core.states import State
from trocar.core.supervisor import Supervisor
from trocar.formats.recording import Recording
from trocar.models.tendon.excitation import plan
from trocar.phantoms import rehearse
from trocar.phantoms.laser.organ import OrganPhantom
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.camera import WatchedPhantom
from trocar.procedures import build_guide, live_procedures
from trocar.procedures.scan.choosing import build
from trocar.procedures.tendon.collection import as_calibration
from trocar.runtime import check_replay, start_demo
from trocar.runtime.loop import simulate

SECONDS = 60
MOST_SHARE = 0.25


def step_times_s(guide, ticks):
    supervisor, spent_s, enabled = Supervisor(guide), [], False
    for tick in ticks:
        start_s = time.thread_time()
        supervisor.step(tick.outcome.time_s, tick.samples, tick.actions, tick.alarms)
        spent_s.append(time.thread_time() - start_s)
        enabled |= supervisor.state is State.ENABLED
    if not enabled:
        sys.exit("The guide was never enabled, so its steps show nothing.")
    return spent_s


def is_quick(name, guide, ticks):
    median_s, slow_s, slowest_s = np.percentile(step_times_s(guide, ticks), [50, 99, 100])
    print(
        f"{name} at {1 / guide.tick_s:.0f} Hz: a step's median is {spell(median_s)}, its 99th percentile "
        f"{spell(slow_s)} or {slow_s / guide.tick_s:.1%} of a tick, and the slowest {spell(slowest_s)}",
        flush=True,
    )
    return slow_s <= MOST_SHARE * guide.tick_s


def demo_passes(procedure, path):
    with start_demo(procedure, record=path, seconds=SECONDS, scripted=True, paced=False) as session:
        while session.running:
            time.sleep(0.1)
    recording = Recording(path)
    quick = is_quick(
        procedure, build_guide(recording.run.calibration, recording.run.settings), recording.ticks()
    )
    start_s = time.perf_counter()
    result = check_replay(path)
    print(
        f"  replay --check {result.seconds / (time.perf_counter() - start_s):.0f}x real time, "
        f"{result.differing_ticks} of {result.ticks} decisions differ; "
        f"{path.stat().st_size / 1e6 / result.seconds * 60:.1f} MB a minute",
        flush=True,
    )
    return quick and result.passed


def laser_area():
    """A raster of 4 x 4 mm on a breathing dome, whose crater is measured between presses."""
    demo, phantom = rehearse("laser"), OrganPhantom(0)
    new_guide = partial(build_guide, demo.calibration, demo.settings)
    drawing = [Action("setting", {"power_w": 8}), Action("area", [[-2, -2], [2, 2]])]

    def script(now):
        phantom.operate(now, "footswitch", now % 3 > 1)
        return [drawing.pop(0)] if drawing and now > 0.2 else []

    return new_guide(), list(simulate(new_guide(), phantom, 12, script))


def scan_camera():
    """The guide's step alone: its surface and its plan are made beside the loop, and come as inputs."""
    bench = set_up(Setup(cortex(), (0, 0, 0), 16, {"output": "servo"}, images=True), 3)
    phantom, clicks = WatchedPhantom(bench, cortex(), "stereo", 3), [Action("region", (0.5, 0.5, 16))]
    new_guide = partial(build, phantom.site.calibration(), bench.settings)
    ticks = simulate(new_guide(), phantom, 10, lambda now: [clicks.pop()] if clicks and now > 0.1 else [])
    return new_guide(), list(ticks)


def tendon_collect():
    demo = rehearse("tendon")
    new_guide = partial(build_guide, as_calibration(plan("micro-iges-like", {}, 0.5, 20, 0)), demo.settings)
    return new_guide(), list(simulate(new_guide(), demo.phantom, 20))


OTHER_WORK = {"laser-area": laser_area, "scan-camera": scan_camera, "tendon-collect": tendon_collect}


def passes(name, scratch):
    if name in OTHER_WORK:
        return is_quick(name, *OTHER_WORK[name]())
    return demo_passes(name, Path(scratch, f"{name}.mcap"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        failed = [
            name for name in sys.argv[1:] or [*live_procedures(), *OTHER_WORK] if not passes(name, scratch)
        ]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
