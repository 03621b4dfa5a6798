"""Stopping a command that runs until it is told to."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM both end the block. Further ones are ignored, so that it can clean up."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def endings_deferred() -> Iterator[None]:
    """A process that is started in this block gets no signal to end until it calls `on_ending`."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Starting it would let the signals through again.
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def on_ending(handler: Callable[..., None] | signal.Handlers) -> None:
    """Say what Ctrl-C, SIGTERM and a closed terminal do to this process."""
    for number in _ENDING_SIGNALS:
        signal.signal(number, handler)
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
