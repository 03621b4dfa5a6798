"""Stopping a command that runs until it is told to."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CTRL_C_EVENT, _CTRL_BREAK_EVENT = 0, 1
_CLOSING_S = 30.0
"""Longer than Windows waits for a process whose console is closing, which is 5 s by default."""


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM both end the block. Further ones are ignored, so that it can clean up."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            raise KeyboardInterrupt

    _hear_windows_console()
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
    _hear_windows_console()
    for number in _ENDING_SIGNALS:
        signal.signal(number, handler)
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)


def on_console_event(event: int) -> bool:
    """Turn Ctrl-Break and the closing of a Windows console into Ctrl-C. True if the event is dealt with.

    Windows calls this on a thread of its own. After a closing it ends the process as soon as this returns,
    which is why a handler of SIGBREAK would never get to run. So this waits, and the process ends itself.
    """
    if event == _CTRL_C_EVENT:
        return False
    signal.raise_signal(signal.SIGINT)
    if event != _CTRL_BREAK_EVENT:
        time.sleep(_CLOSING_S)
    return True


@cache
def _hear_windows_console() -> object:
    """The cache keeps the callback alive. The handler that was added last is asked first."""
    callback = None
    if sys.platform == "win32":
        import ctypes

        callback = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(on_console_event)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(callback, True)
    return callback
