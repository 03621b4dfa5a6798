"""Threads and working memory, both kept between calls: a video frame is too short to start either anew."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import cv2
import numba
import numpy as np

from trocar.formats.images import Image
from trocar.vision.matching.lanes import LANES

_MOST_BYTES_KEPT = 100 << 20

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_pool = ThreadPoolExecutor(_MOST_THREADS, "trocar-stereo")
_kept = threading.local()

# glibc keeps freed memory up to twice the largest block that it has seen freed. Without this one it returns
# each frame's arrays to the system, and mapping them again takes a quarter of the matcher's time.
np.empty(24 << 20, np.uint8)


def thread_count() -> int:
    """As many as both OpenCV and Numba may use, so that either's setting holds the matcher back."""
    return max(1, min(cv2.getNumThreads(), _MOST_THREADS))


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> list[_Result]:
    """The caller works too, and never waits for a thread that has not started, as after a fork."""
    numbered = list(enumerate(items))
    waiting = iter(numbered)
    results: dict[int, _Result] = {}

    def drain() -> None:
        for index, item in waiting:
            results[index] = work(item)

    others = [_pool.submit(drain) for _ in range(min(threads, len(numbered)) - 1)]
    try:
        drain()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [results[index] for index, _ in numbered]


def overlapped(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Like `map`, in results and in errors, but each item is worked on a thread while the next is fetched."""
    with ThreadPoolExecutor(1) as worker:
        waiting = iter(items)
        running = [worker.submit(work, item) for item in islice(waiting, 1)]
        while running:
            try:
                following = list(islice(waiting, 1))
            except Exception:
                yield running[0].result()
                raise
            result = running[0].result()
            running = [worker.submit(work, item) for item in following]
            yield result


def aligned_bytes(size: int) -> Image:
    """Uninitialised, and starting at a cache line, so that no vector straddles two."""
    memory = np.empty(size + LANES, np.uint8)
    return memory[-memory.__array_interface__["data"][0] % LANES :][:size]


def workspace(size: int) -> Image:
    """Memory that is the calling thread's until it asks again."""
    if len(getattr(_kept, "memory", ())) >= size:
        return np.asarray(_kept.memory)
    _kept.memory = ()
    memory = aligned_bytes(size)
    if size <= _MOST_BYTES_KEPT:
        _kept.memory = memory
    return memory
