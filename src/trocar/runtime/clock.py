"""The loop's clocks. Both start at zero, and neither ever makes up for lost time in one large step."""

import itertools
import os
import sys
import time
from collections.abc import Iterator

# A sleep overshoots by some tens of microseconds, so the last stretch before a tick is spun.
_SPIN_S = 200e-6
_MOST_LAG_S = 0.1


def claim_priority() -> bool:
    """Have this thread run ahead of ordinary programs, where Linux allows it and leaves them another core."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        return False
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
    except PermissionError:
        return False
    return True


class RealClock:
    """Yields the true time once a tick. A tick whose whole slot has gone by is skipped and counted."""

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        self._start_s = 0.0
        self.missed_ticks = 0

    def __iter__(self) -> Iterator[float]:
        self._start_s = time.perf_counter()
        slot = 0
        while True:
            due_s = slot * self._tick_s
            if (rest_s := due_s - _SPIN_S - self.read()) > 0:
                time.sleep(rest_s)
            while (now := self.read()) < due_s:
                pass
            missed = int((now - due_s) / self._tick_s)
            self.missed_ticks += missed
            slot += 1 + missed
            yield now

    def read(self) -> float:
        return time.perf_counter() - self._start_s


class PhantomClock:
    """Yields every multiple of the tick, so a seed gives one result. A busy machine only slows it down."""

    missed_ticks = 0

    def __init__(self, tick_s: float, paced: bool = True) -> None:
        self._tick_s = tick_s
        self._paced = paced
        self._now = 0.0

    def __iter__(self) -> Iterator[float]:
        start_s = time.perf_counter()
        for slot in itertools.count():
            self._now = slot * self._tick_s
            lag_s = time.perf_counter() - start_s - self._now
            if self._paced and lag_s < 0:
                time.sleep(-lag_s)
            # Racing through a long lag would outrun the console's heartbeat and lose its lease.
            start_s += max(0.0, lag_s - _MOST_LAG_S)
            yield self._now

    def read(self) -> float:
        return self._now
