"""Where trials run: in a process for each core, or on a Dask cluster."""

import functools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any

from threadpoolctl import threadpool_limits

from trocar.core.cores import usable_cores
from trocar.core.errors import DeviceError, InputError, MissingExtraError, TrocarError
from trocar.studies.software import software

_Finishing = Generator[tuple[int, Any], None, None]
Calls = Mapping[int, Callable[[], Any]]
Workers = Callable[[Calls], _Finishing]
"""Makes the calls, and gives each one's number and result as it finishes."""

_CONNECT_S = 10
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_one_trial_at_a_time = threading.Lock()
_software_when_started = functools.cache(software)


def on_every_core(calls: Calls) -> _Finishing:
    # Forking would copy the locks of Numba's and OpenCV's thread pools.
    spawn = multiprocessing.get_context("spawn")
    watched, held = spawn.Pipe(duplex=False)
    with watched, ProcessPoolExecutor(usable_cores(), spawn, _end_with_parent, (watched,)) as pool, held:
        try:
            numbers = {pool.submit(_on_one_thread, call): number for number, call in calls.items()}
            for future in as_completed(numbers):
                yield numbers[future], future.result()
        except BrokenProcessPool as error:
            remedy = "If memory ran out, allow fewer cores with taskset. A study resumes when it is run again"
            raise TrocarError("a process that ran trials has died", remedy) from error
        pool.shutdown()


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    """Dask gives the trials of a worker that dies to the others."""
    try:
        import distributed
    except ImportError:
        raise MissingExtraError.for_feature("--cluster", "cluster") from None
    remedy = "Give the address that 'dask scheduler' prints, such as tcp://127.0.0.1:8786"
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError("the cluster's address is empty", remedy)
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DeviceError(f"no Dask scheduler answers at {address} ({error})", remedy) from None

    def on_cluster(calls: Calls) -> _Finishing:
        if not client.nthreads():
            print(f"Waiting for a worker: start one with 'dask worker {address}'.", file=sys.stderr)
        check_and_call = functools.partial(_with_same_software, software())
        try:
            futures = client.map(check_and_call, list(calls.values()), pure=False)
            numbers = dict(zip(futures, calls, strict=True))
            # Asked to fetch the results too, this would pass off a cancellation as a result.
            for future in distributed.as_completed(futures, loop=client.loop):
                yield numbers[future], future.result()
        except (distributed.CancelledError, distributed.KilledWorker, OSError) as error:
            cause = f"the cluster at {address} has failed ({error!r})"
            raise DeviceError(cause, "Check its scheduler. A study resumes when it is run again") from None

    with client:
        yield on_cluster


def _end_with_parent(watched: Connection) -> None:
    """The pipe closes when the parent gives up or is killed. Nothing else would end a long trial."""

    def watch() -> None:
        wait([watched])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _with_same_software(wanted: Mapping[str, str], call: Callable[[], Any]) -> Any:
    for name, version in _software_when_started().items():
        if wanted.get(name, version) != version:
            cause = f"a worker has {name} {version} and this computer {wanted[name]}, so results would differ"
            raise DeviceError(cause, "Install the same on both, and restart the workers")
    return _on_one_thread(call)


def _on_one_thread(call: Callable[[], Any]) -> Any:
    """Sums round differently on more threads, and a Dask worker's threads would share torch's seed."""
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))  # For libraries that the trial has yet to load.
    with _one_trial_at_a_time, threadpool_limits(1):
        return call()
