"""The arrays in MATLAB and HDF5 files.

Their libraries trust a file's bytes, and one wrong byte can kill the process. So a child process reads it.
"""

import os
import pickle
import struct
import subprocess
import sys
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core import limits
from trocar.core.errors import InputError

_HDF5_SIGNATURE = b"\x89HDF"
_MATLAB_PREFIX_BYTES = 512
_HEADER_BYTES = 128
_COMPRESSED = 15


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The real arrays, also those inside structs and groups, by their dotted names."""
    with path.open("rb") as file:
        start = file.read(_MATLAB_PREFIX_BYTES + len(_HDF5_SIGNATURE))
    kind = "HDF5" if start.startswith(_HDF5_SIGNATURE) or start.endswith(_HDF5_SIGNATURE) else "MATLAB"
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, kind, path], capture_output=True, check=False
    )
    found = pickle.loads(child.stdout) if child.returncode == 0 else "its reader crashed"
    if isinstance(found, InputError):
        raise found
    if isinstance(found, str):
        raise InputError(f"this is damaged, or no whole {kind} file ({found})", "Save it again", file=path)
    return dict(found)


def _in_child(kind: str, path: Path) -> list[tuple[str, Any]] | InputError | str:
    try:
        arrays = _hdf5_arrays(path) if kind == "HDF5" else _matlab_arrays(path)
        return [(name, array) for name, array in arrays if array.dtype.kind in "biuf"]
    except InputError as error:
        return error
    except Exception as error:  # Both libraries raise whatever the damage leads to.
        return str(error)


def _matlab_arrays(path: Path) -> Iterator[tuple[str, Any]]:
    from scipy.io import matlab

    def fields(record: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in record.items():
            if isinstance(value, dict):
                yield from fields(value, f"{prefix}{name}.")
            elif isinstance(value, np.ndarray) and not name.startswith("__"):
                yield prefix + name, value

    limits.TABLE_BYTES.check(_unpacked_bytes(path), path)
    return fields(matlab.loadmat(path, simplify_cells=True), "")


def _unpacked_bytes(path: Path) -> int:
    """From the tag that starts each compressed variable of a version 7 file: its type, then its length."""
    total = 0
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(_HEADER_BYTES)[-2:])
        while order and len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(f"{order}II", tag)
            if kind == _COMPRESSED:
                start = file.read(min(length, 1024))
                total += struct.unpack(f"{order}II", zlib.decompressobj().decompress(start, 8))[1]
                length -= len(start)
            file.seek(length, os.SEEK_CUR)
    return total


def _hdf5_arrays(path: Path) -> Iterator[tuple[str, Any]]:
    import h5py

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        arrays = {
            name: item
            for name in names
            if isinstance(item := file[name], h5py.Dataset)
            and item.ndim in (1, 2)
            and item.dtype.kind in "biuf"
            and item.attrs.get("MATLAB_class") != b"char"
            and not name.startswith("#")
        }
        limits.TABLE_CELLS.check(sum(item.size for item in arrays.values()), path)
        for name, item in arrays.items():
            yield name.replace("/", "."), item[()]


if __name__ == "__main__":
    pickle.dump(_in_child(sys.argv[1], Path(sys.argv[2])), sys.stdout.buffer)
