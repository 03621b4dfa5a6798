"""Whether ten times the input costs each command at most ten times the time and memory. Exits 1 if not.

A command runs in a process that has run it once already, so that start-up hides no growth. Time is CPU time,
and memory is the peak above what the process holds between runs. Needs Linux with glibc.
Arguments choose commands by name: `python benchmarks/scaling.py laser stereo`.
"""

import contextlib
import ctypes
import gc
import os
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from baselines.cases import chosen
from baselines.inputs import trocar
from timing import spell

MOST_GROWTH = 12.5
"""Ten, and a quarter more, since work that is exactly linear measures on either side of ten."""
LEAST_MB = 4
"""Less than this comes and goes with the allocators."""
EVEN_ALLOCATION = {
    "MALLOC_MMAP_THRESHOLD_": "131072",
    "NUMPY_MADVISE_HUGEPAGE": "0",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",
}
"""Otherwise glibc and Polars give a small input memory that they kept, and NumPy a large one huge pages."""


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cost(work):
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    held_mb, start_s = megabytes("VmRSS"), time.process_time()
    work()
    return time.process_time() - start_s, megabytes("VmHWM") - held_mb


def costs(work, *sizes):
    """For each size, the lesser time and the greater memory of two runs."""
    work(sizes[0])
    runs = np.array([[cost(partial(work, size)) for _ in range(2)] for size in sizes])
    return list(zip(runs[..., 0].min(axis=1), runs[..., 1].max(axis=1), strict=True))


def fresh_costs(work, large, environment):
    with patch.dict(os.environ, environment), ProcessPoolExecutor(max_tasks_per_child=1) as fresh:
        return fresh.submit(costs, work, large // 10, large).result()


def growth(name, work, large):
    (small_s, small_mb), (large_s, large_mb) = fresh_costs(work, large, EVEN_ALLOCATION)
    if large_s > MOST_GROWTH * small_s:
        # Even allocation makes each array over 128 kB fault its pages in anew, which a user's run does not.
        (small_s, _), (large_s, _) = fresh_costs(work, large, {})
    by_time, by_memory = large_s / small_s, large_mb / max(small_mb, LEAST_MB)
    steepest = max(by_time, by_memory)
    verdict = "  TOO STEEP" if steepest > MOST_GROWTH else ""
    print(
        f"{name}: {spell(small_s)} to {spell(large_s)}, {by_time:.1f}x; "
        f"{small_mb:.0f} MB to {large_mb:.0f} MB, {by_memory:.1f}x{verdict}",
        flush=True,
    )
    return steepest


def command(case, scratch, size):
    with contextlib.chdir(case.folder(scratch, size)):
        trocar(case.arguments(size))
        # Or a large output gets pages that the system has never touched, and a small one recycled ones.
        shutil.rmtree("out", ignore_errors=True)


def check(case, scratch):
    large = case.sizes[-1]
    for size in (large // 10, large):
        case.folder(scratch, size)
    name = f"{case.name}, {large // 10:,} to {large:,} {case.unit}"
    return growth(name, partial(command, case, scratch), large) <= MOST_GROWTH


def slow_control(count):
    for _ in range(count):
        sum(range(count))


def greedy_control(count):
    np.ones((count, count))


if __name__ == "__main__":
    for control in (slow_control, greedy_control):
        if growth(f"{control.__name__}, which must fail", control, 4000) <= MOST_GROWTH:
            sys.exit("The check cannot see growth on this machine.")
    with tempfile.TemporaryDirectory() as scratch:
        # The demo works in a process of its own. Replay runs the same guide in this one.
        cases = [case for case in chosen() if len(case.sizes) > 1 and case.name != "demo"]
        steep = [case.name for case in cases if not check(case, scratch)]
    sys.exit(f"Too steep: {', '.join(steep)}" if steep else 0)
