"""What a command takes the first time ever, when Numba compiles its kernels, beside the second time.

Takes some minutes. Arguments choose commands by name: `python benchmarks/first_run.py demo stereo`.
A demo runs for one simulated second, as fast as it computes, so nearly all of its time is its start.
"""

import os
import sys
import tempfile
import time

from baselines.cases import CASES, TROCAR, run
from timing import spell

from trocar.core.cores import usable_cores
from trocar.procedures import live_procedures

USUAL = ("breathing track", "breathing forecast", "tendon fit", "tendon predict --adapt", "stereo")
USUAL += ("scan simulate", "scan reconstruct", "vein segment us")


def seconds(arguments, folder, cache):
    """On the clock, and of all its processes."""
    start_s, cpu_s = time.perf_counter(), sum(os.times()[:4])
    run([TROCAR, *arguments.split()], folder, NUMBA_CACHE_DIR=cache)
    return time.perf_counter() - start_s, sum(os.times()[:4]) - cpu_s


def compare(name, arguments, folder):
    with tempfile.TemporaryDirectory() as cache:
        (first_s, first_cpu_s), (second_s, second_cpu_s) = (
            seconds(arguments, folder, cache) for _ in range(2)
        )
    print(
        f"{name}: the first run {spell(first_s)}, the second {spell(second_s)}, {first_s / second_s:.1f}x "
        f"on {usable_cores()} cores. CPU time {spell(first_cpu_s)} and {spell(second_cpu_s)}",
        flush=True,
    )


def is_chosen(name, usual):
    return any(word in name for word in sys.argv[1:]) if sys.argv[1:] else usual


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for demo in (f"demo {procedure}" for procedure in live_procedures()):
            if is_chosen(demo, True):
                compare(demo, f"{demo} --headless --fast --seconds 1", scratch)
        for case in CASES:
            if case.name != "demo" and is_chosen(case.name, case.name in USUAL):
                compare(case.name, case.arguments(case.sizes[0]), case.folder(scratch, case.sizes[0]))
