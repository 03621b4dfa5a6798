"""A DICOM file's stored frames. GDCM dies on some damaged ones, so what needs it runs in a child process."""

import io
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pydicom
from numpy.typing import NDArray
from pydicom.pixels.utils import iter_pixels
from pydicom.uid import UID, JPEGBaseline8Bit, JPEGExtended12Bit, RLELossless

_SAFE_PLUGINS = {JPEGBaseline8Bit: "pillow", JPEGExtended12Bit: "pillow", RLELossless: "pydicom"}


def stored_frames(path: Path, syntax: UID) -> Iterator[NDArray[Any]]:
    """Damage raises an exception of any kind."""
    if syntax in _SAFE_PLUGINS or not syntax.is_compressed:
        source = pydicom.dcmread(path) if syntax.is_deflated else path
        yield from iter_pixels(source, decoding_plugin=_SAFE_PLUGINS.get(syntax, ""))
        return
    command = [sys.executable, "-P", __file__, os.fspath(path.absolute())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert isinstance(child.stdout, io.BufferedReader)
        try:
            while child.stdout.peek(1):
                yield pickle.load(child.stdout)
        finally:
            child.kill()


if __name__ == "__main__":
    # The codecs print their complaints, which must not land among the frames.
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)
        for frame in iter_pixels(sys.argv[1]):
            pickle.dump(frame, pipe)
            pipe.flush()
