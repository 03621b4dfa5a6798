"""Compiling kernels on every core, callees first. The processes pass their work on through Numba's cache."""

import gc
import graphlib
import itertools
import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numba import NumbaError, njit

from trocar.core.compiling import callees
from trocar.core.cores import usable_cores
from trocar.core.signatures import typed

Signatures = Mapping[str, list[Any]]
"""By kernel, named as in `module:function`: each list of arguments, as `signatures.spelt` gives it."""

_KERNELS_A_HELPER = 8  # A helper takes as long to start as several kernels take to compile.


def name_of(kernel: Any) -> str:
    return f"{kernel.py_func.__module__}:{kernel.py_func.__name__}"


def with_callees(names: Iterable[str]) -> dict[str, set[str]]:
    """These kernels and all that they lead to, each with those that it calls."""
    graph: dict[str, set[str]] = {}
    waiting = list(names)
    while waiting:
        if (name := waiting.pop()) not in graph:
            with suppress(ImportError, AttributeError):  # A list that is out of date costs only time.
                graph[name] = set(map(name_of, callees(resolve_name(name))))
                waiting += graph[name]
    return graph


def compile_ahead(names: Iterable[str], signatures: Signatures, show: Callable[[int, int], None]) -> None:
    """Compile those that are not kept yet, and `show` how many are done of how many."""
    graph = with_callees(names)
    files_in = cache(lambda folder: " ".join(path.name for path in Path(folder).iterdir()) if folder else "")
    folders = {name: resolve_name(name).stats.cache_path for name in graph if name in signatures}
    missing = {
        name
        for name, folder in folders.items()
        if resolve_name(name).py_func.__qualname__ not in files_in(folder)
    }
    if not missing:
        return
    helpers = min(usable_cores() - 1, len(missing) // _KERNELS_A_HELPER) if all(folders.values()) else 0
    schedule = _Schedule(graph, {name: signatures[name] for name in missing}, show)
    with ThreadPoolExecutor(helpers + 1) as threads, ExitStack() as ending:
        ending.callback(schedule.end)
        for _ in range(helpers):
            helper = _start_helper()
            ending.callback(helper.kill)
            threads.submit(_employ, helper, schedule, {name.partition(":")[0] for name in missing})
        schedule.work(_compile)


class _Schedule:
    """Gives each kernel to one process, since Numba's index of its files is not safe for two writers."""

    def __init__(
        self, graph: dict[str, set[str]], wanted: Signatures, show: Callable[[int, int], None]
    ) -> None:
        self._wanted, self._show, self._done = wanted, show, itertools.count(1)
        self._sorter, self._lock = graphlib.TopologicalSorter(graph), threading.Lock()
        self._ready: queue.PriorityQueue[tuple[int, str]] = queue.PriorityQueue()
        # The longest chain of callers goes first, or one core would finish it alone.
        self._chain: dict[str, int] = {}
        for name in reversed([*graphlib.TopologicalSorter(graph).static_order()]):
            above = (self._chain[caller] for caller in graph if name in graph[caller])
            self._chain[name] = len(resolve_name(name).py_func.__code__.co_code) + max(above, default=0)
        self._sorter.prepare()
        self._release()
        show(0, len(wanted))

    def work(self, compile_one: Callable[[str, list[Any]], None]) -> None:
        while name := self._ready.get()[1]:
            try:
                if name in self._wanted:
                    compile_one(name, self._wanted[name])
            finally:
                with self._lock:
                    if name in self._wanted:
                        self._show(next(self._done), len(self._wanted))
                    self._sorter.done(name)
                    self._release()
        self.end()  # For the next worker.

    def end(self) -> None:
        self._ready.put((-sys.maxsize, ""))

    def _release(self) -> None:
        for name in self._sorter.get_ready():
            self._ready.put((-self._chain[name], name))
        if not self._sorter.is_active():
            self.end()


def _compile(name: str, signatures: list[Any]) -> None:
    for signature in signatures:
        with suppress(
            NumbaError, TypeError, ImportError, AttributeError
        ):  # A real call would raise it again.
            resolve_name(name).compile(tuple(map(typed, signature)))


def _start_helper() -> subprocess.Popen[str]:
    """The control loop's process is a daemon, which `multiprocessing` allows no children."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _employ(helper: subprocess.Popen[str], schedule: _Schedule, modules: set[str]) -> None:
    """What a helper that dies leaves undone is compiled by its first caller."""

    def ask(*request: Any) -> None:
        assert helper.stdin and helper.stdout
        print(json.dumps(request), file=helper.stdin, flush=True)
        if not helper.stdout.readline():
            raise BrokenPipeError

    with suppress(OSError), helper:
        for module in modules:
            ask(module, [])
        schedule.work(ask)


if __name__ == "__main__":
    gc.disable()
    njit("void()")(lambda: None)  # Numba loads its tables now, while no kernel waits for this process.
    for line in sys.stdin:
        name, signatures = json.loads(line)
        resolve_name(name)
        _compile(name, signatures)
        print(flush=True)
