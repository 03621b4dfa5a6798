"""Serial ports that never block: a real one that reopens itself, and a phantom's pseudo-terminal."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import serial

from trocar.core.errors import DeviceError

_RETRY_S = 0.2
_READ_BYTES = 4096
# The driver's buffer is a queue that a safe value cannot overtake, so it is kept to about one line.
_MOST_BYTES_IN_DRIVER = 64


class Port(Protocol):
    """`read` and `write` raise OSError when the device is gone."""

    def read(self) -> bytes: ...

    def write(self, data: memoryview) -> int: ...

    def close(self) -> None: ...


class HardwarePort:
    def __init__(self, path: str, baud: int) -> None:
        self._serial = serial.Serial(path, baud, timeout=0, write_timeout=0, exclusive=True)

    def read(self) -> bytes:
        return bytes(self._serial.read(_READ_BYTES))

    def write(self, data: memoryview) -> int:
        if self._serial.out_waiting > _MOST_BYTES_IN_DRIVER:
            return 0
        # On POSIX, pyserial's own write spins for as long as the port is full, even with no timeout.
        return os.write(self._serial.fileno(), data) if os.name == "posix" else int(self._serial.write(data))

    def close(self) -> None:
        self._serial.close()


class Opener:
    """Opening or closing a USB or Bluetooth port can take seconds, so a sleeping thread does both."""

    def __init__(self, path: str, baud: int) -> None:
        self.port: Port | None = None
        self.problem = f"Opening {path}"
        self._path, self._baud = path, baud
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=f"open {path}", daemon=True)
        self._thread.start()

    def lose(self) -> None:
        self.problem = f"{self._path} was unplugged. Plug it in again"
        self.port = None
        self._wake.set()

    def close(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(timeout=2.0)

    def _run(self) -> None:
        held: Port | None = None
        while not self._stopping:
            if held is None:
                try:
                    self.port = held = HardwarePort(self._path, self._baud)
                except (OSError, ValueError) as error:
                    cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
                    self.problem = (
                        f"Cannot open {self._path} ({cause}). "
                        "Check its cable, its name and your permission, and close other programs that use it"
                    )
            self._wake.wait(None if held else _RETRY_S)
            self._wake.clear()
            if held and (self._stopping or self.port is None):
                with suppress(OSError):
                    held.close()
                held = None


class PseudoTerminal:
    """The device's end of a port that appears at `path`."""

    problem = ""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        if os.name != "posix":
            raise DeviceError("a phantom's serial port needs Linux or macOS", "Serve it over OpenIGTLink")
        import tty

        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        name = Path(os.ttyname(self._far))
        try:
            # A phantom that was killed leaves its link behind, to a terminal that is gone or is now ours.
            target = self._path.readlink() if self._path.is_symlink() else None
            if target and target.parent == name.parent and (target == name or not target.exists()):
                self._path.unlink()
            self._path.symlink_to(name)
        except OSError as error:
            self._close_terminal()
            raise DeviceError(
                f"a phantom cannot make its port at {path} ({error.strerror})",
                'Give the rig a free path to rehearse on, such as port = "/tmp/phantom-port"',
            ) from None
        self.port: Port | None = self

    def read(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._near, _READ_BYTES)
        return b""

    def write(self, data: memoryview) -> int:
        with suppress(BlockingIOError):
            return os.write(self._near, data)
        return len(data)  # As on a wire, what nobody reads is lost.

    def lose(self) -> None:
        """This end cannot be unplugged."""

    def close(self) -> None:
        if self.port:
            self.port = None
            self._path.unlink(missing_ok=True)
            self._close_terminal()

    def _close_terminal(self) -> None:
        os.close(self._near)
        os.close(self._far)
