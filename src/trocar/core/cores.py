"""How many processes are worth running side by side."""

import os
import sys


def usable_cores() -> int:
    """Those that `taskset` or a batch system has left to this process."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
