"""The recorder's process, and the loop's end of the line to it."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from trocar.core.alarms import Alarm, Severity
from trocar.core.errors import InputError
from trocar.core.interrupts import on_ending
from trocar.core.supervisor import Tick
from trocar.formats.recording import Label, Recording, Run, Status
from trocar.formats.recording.writer import FLUSH_S, RecordingWriter
from trocar.runtime.channel import Channel

MAX_BACKLOG_BYTES = 256 << 20
_BATCH_BYTES = 1 << 16
_PATIENCE_S = 30.0
_SYNC_S = 0.5
_NAME_ANOTHER = "Name a new file, in a folder with free space"


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """In this block no other run can take the name. The system lets go of it if this process dies."""
    final = Path(os.path.realpath(path))
    new_folders = [folder for folder in final.parents if not os.path.exists(folder)]  # noqa: PTH110
    lock = FileLock(final.with_name(f".{final.name[-200:]}.lock"), blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("another run is recording to this file", "Name a new file", file=path) from None
    except OSError as error:
        raise InputError(f"cannot record: {error.strerror}", _NAME_ANOTHER, file=path) from None
    try:
        refuse_replacing(path)
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):  # They are empty only if the run never began.
            for folder in new_folders:
                folder.rmdir()


def refuse_replacing(path: Path) -> None:
    """A run on real devices cannot be made again, so only a simulated recording may be written over."""
    if not path.is_file() or not path.stat().st_size:
        return
    with suppress(InputError):
        if Recording(path).run.label is Label.SIMULATED:
            return
    raise InputError("this file exists, and is not a simulated recording", "Name a new file", file=path)


def record(end: socket.socket, path: Path) -> None:
    """The process's body. It ends when the loop does, however that ends, and so it outlasts Ctrl-C."""
    on_ending(signal.SIG_IGN)
    loop = Channel(end)
    while not (first := loop.take(FLUSH_S)):
        if loop.ended:
            return
    try:
        refuse_replacing(path)  # It may have been copied there while this run was starting.
        with path.open("wb") as file:
            writer = RecordingWriter(file, first[0])
            loop.put(None)
            loop.flush()
            synced_s = time.monotonic()
            while not loop.ended:
                for tick, status in loop.take(FLUSH_S):
                    if tick is None:
                        writer.finish()
                        file.flush()
                        os.fsync(file.fileno())
                        return
                    writer.add(tick, status)
                if loop.ended or time.monotonic() - synced_s >= _SYNC_S:
                    writer.flush()
                    os.fsync(file.fileno())
                    synced_s = time.monotonic()
    except InputError as error:
        loop.put(error.cause)
    except OSError as error:
        loop.put(error.strerror or str(error))
    loop.drain(_PATIENCE_S)


class RecorderLine:
    """Hands ticks to the recorder without waiting. If recording fails, the run goes on with an alarm."""

    def __init__(self, end: socket.socket, path: Path, run: Run) -> None:
        self._channel = Channel(end)
        self.alarms: list[Alarm] = []
        self._channel.put(run)
        self._channel.drain(_PATIENCE_S)
        while not (answer := self._channel.take(_PATIENCE_S)) and not self._channel.ended:
            pass
        if answer != [None]:
            cause = f"cannot record: {answer[-1] if answer else 'the recorder did not start'}"
            raise InputError(cause, _NAME_ANOTHER, file=path)

    def add(self, tick: Tick, status: Status | None, at_once: bool = False) -> None:
        if not self.alarms:
            self._channel.put((tick, status))
        # Sending in batches spares most ticks a system call, and the recorder a thousand wakings a second.
        if at_once or status is not None or self._channel.backlog > _BATCH_BYTES:
            self._channel.flush()
            self._notice_failure()

    def keep_pace(self) -> None:
        """Wait for the recorder, which only a simulation that is not watched may do."""
        if self._channel.backlog > _BATCH_BYTES:
            self._channel.drain(_PATIENCE_S)

    def finish(self) -> None:
        """Returns once the file is whole, or an alarm says why it is not."""
        if not self.alarms:
            self._channel.put((None, None))
            self._channel.drain(_PATIENCE_S)
            for reason in self._channel.take(_PATIENCE_S):
                self._fail(reason)
            if not self._channel.ended:
                self._fail("the disk does not respond")
        self._channel.close()

    def _notice_failure(self) -> None:
        for reason in self._channel.take():
            self._fail(reason)
        if self._channel.ended:
            self._fail("the recorder's process has died")
        if self._channel.backlog > MAX_BACKLOG_BYTES:
            self._fail("the disk cannot keep up")

    def _fail(self, reason: str) -> None:
        remedy = "What came before is saved. Check the disk, then start a new run"
        self.alarms = self.alarms or [
            Alarm(Severity.WARNING, "recorder", f"Recording has stopped: {reason}", remedy)
        ]
