"""Starting a run, and the session through which a display follows it."""

import math
import multiprocessing
import socket
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import ExitStack
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from trocar.core.errors import TrocarError
from trocar.core.files import PathLike, refuse_overwriting
from trocar.core.guide import Action
from trocar.core.interrupts import endings_deferred
from trocar.core.samples import Sample
from trocar.formats.recording import Run
from trocar.procedures import products_of
from trocar.runtime.channel import Channel
from trocar.runtime.control import Job, control
from trocar.runtime.ending import HUNG_S, WIND_DOWN_S
from trocar.runtime.first_start import open_compiled
from trocar.runtime.recorder import record, reserved
from trocar.runtime.rig import Rig
from trocar.runtime.session import Frame, Session, only_healthy

_FRAMES_KEPT = 100
_FINISH_S = 60.0


def start_rig(
    rig: Rig | PathLike,
    *,
    record: PathLike | None = None,
    seconds: float | None = None,
    scripted: bool = False,
    paced: bool = True,
) -> Session:
    """Run a rig, disabled until an operator enables it. Returns once the loop is ticking.

    `scripted` has a script play the operator, unless any device is a live one. `paced=False` runs a rig
    that has nothing but a phantom as fast as it computes.
    """
    rig = rig if isinstance(rig, Rig) else Rig.load(rig)
    refuse_overwriting(record, *(path for device in rig.devices for path in rig.paths_of(device).values()))
    opener = partial(open_compiled, rig, scripted)
    path = None if record is None else Path(record)
    job = Job(opener, path, math.inf if seconds is None else seconds, paced)
    if rig.only_phantom and not (path or scripted):  # The console makes a demo's products from these ticks.
        products = products_of(rig.procedure).values()
        job = job._replace(only_with=tuple(name for product in products for name in product.needs))
    return LiveSession(job)


def start_demo(
    procedure: str,
    seed: int = 0,
    *,
    record: PathLike | None = None,
    seconds: float | None = None,
    scripted: bool = False,
    paced: bool = True,
) -> Session:
    """Calibrate a procedure on its phantom, which takes some seconds, and run it there."""
    rig = Rig.on_phantom(procedure, seed)
    return start_rig(rig, record=record, seconds=seconds, scripted=scripted, paced=paced)


class LiveSession(Session):
    """The loop and the recorder each have a process. The loop goes safe and ends if this one dies."""

    def __init__(self, job: Job) -> None:
        self._reservation = ExitStack()
        if job.only_with and not job.record:
            scratch = self._reservation.enter_context(tempfile.TemporaryDirectory(prefix="trocar-"))
            job = job._replace(record=Path(scratch, "run.mcap"))
        self.recorded_to = job.record
        if job.record:
            self._reservation.enter_context(reserved(job.record))
        self._frames: deque[Frame] = deque(maxlen=_FRAMES_KEPT)
        self._failure: TrocarError | None = None
        self._started = threading.Event()
        self._sending = threading.Lock()
        self._closed = False

        own_end, viewer_end = socket.socketpair()
        self._channel = Channel(own_end)
        line_end, self._recorder = None, None
        if job.record:
            line_end, recorder_end = socket.socketpair()
            self._recorder = _spawn("recorder", record, recorder_end, job.record)
        self._loop = _spawn("loop", control, job, viewer_end, line_end)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        try:
            self._started.wait()
            if self._failure and not hasattr(self, "run"):
                raise self._failure
        except BaseException:
            self.close()
            raise

    @property
    def running(self) -> bool:
        return self._listener.is_alive()

    def poll(self) -> list[Frame]:
        return [self._frames.popleft() for _ in range(len(self._frames))]

    def act(self, action: Action) -> None:
        self._send("act", action)

    def inject(self, fault: str) -> None:
        self._send("inject", fault)

    def take_back(self, fault: str) -> None:
        self._send("take_back", fault)

    def operate(self, control: str, value: Any) -> None:
        self._send("operate", control, value)

    def close(self) -> None:
        self._send("end")
        self._closed = True
        if not hasattr(self, "run"):
            self._loop.kill()  # It is still setting up, so it has commanded nothing.
        deadline_s = time.monotonic() + _FINISH_S
        # On Windows `terminate` kills, so there a probe first gets its time to lift.
        self._listener.join(HUNG_S + (WIND_DOWN_S if sys.platform == "win32" else 0))
        while self.running and time.monotonic() < deadline_s:
            self._loop.terminate()  # This breaks into a guide that hangs, and otherwise only asks again.
            self._listener.join(0.5)
        self._loop.kill()
        self._listener.join()
        if self._recorder:
            self._recorder.join(_FINISH_S)
            self._recorder.kill()
        self._reservation.close()

    def _send(self, *request: Any) -> None:
        with self._sending:
            if self.running and not self._closed:
                self._channel.put(request)
                self._channel.flush()

    def _listen(self) -> None:
        latest: dict[str, Sample] = {}
        while not self._channel.ended:
            for message in self._channel.take(0.1):
                if isinstance(message, Frame):
                    latest |= message.latest
                    self._frames.append(message._replace(latest=only_healthy(latest, message.outcome)))
                elif isinstance(message, Run):
                    self.run = message
                    self._started.set()
                elif isinstance(message, TrocarError):
                    self._failure = message
            with self._sending:
                self._channel.flush()
        self._loop.join()
        if self._loop.exitcode and not self._failure:
            cause = f"the control loop's process died (exit code {self._loop.exitcode})"
            remedy = "Make sure that the devices have stopped"
            if not hasattr(self, "run"):
                remedy += '. If a script started it, that must be under `if __name__ == "__main__":`'
            self._failure = TrocarError(cause, remedy)
        self.error = str(self._failure) if self._failure else None
        with self._sending:
            self._closed = True
            self._channel.close()
        self._started.set()


def _spawn(name: str, body: Any, *arguments: Any) -> BaseProcess:
    """Start a process and give up the sockets passed to it, so that its death closes them."""
    # Forking would copy the locks of the caller's threads.
    process = multiprocessing.get_context("spawn").Process(
        None, body, f"trocar {name}", arguments, daemon=True
    )
    with endings_deferred():
        process.start()
    for argument in arguments:
        if isinstance(argument, socket.socket):
            argument.close()
    return process
