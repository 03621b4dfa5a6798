"""The pixels of a MetaImage or NRRD file, read a slice at a time."""

import bz2
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError

_CHUNK_BYTES = 1 << 16
_ZLIB_OR_GZIP = 32 + 15
_DAMAGE = (cast("type[Exception]", isal_zlib.error), EOFError, OSError)
RECOPY = "Copy or record it again"


@dataclass(frozen=True, eq=False)
class Raster:
    path: Path
    fields: dict[str, str]
    """The header. NRRD's own fields are in lower case."""
    sizes: tuple[int, ...]
    """Slowest axis first, as NumPy has them."""
    roles: tuple[str, ...]
    """For each axis `space`, `list` (the frames) or `channel`."""
    dtype: np.dtype[Any]
    index_to_lps: Floats
    encoding: str
    data_path: Path
    data_offset: int

    def quoted(self, field: str, axis: int) -> str:
        """An axis's entry, counted as in the header, of a NRRD field such as `units`."""
        return "".join(quoted_entries(self.fields.get(field, ""))[axis : axis + 1])

    def array(self) -> NDArray[Any]:
        (whole,) = self.pieces(self.sizes, 1)
        return whole

    def pieces(self, shape: tuple[int, ...], count: int) -> Iterator[NDArray[Any]]:
        """The pixels, as `count` arrays of `shape` in this machine's byte order."""
        size = math.prod(shape) * self.dtype.itemsize
        limits.PIXEL_BYTES.check(size, self.path)
        try:
            with self.data_path.open("rb") as file:
                file.seek(self.data_offset)
                readers = {"raw": lambda file: file, "deflate": _Inflater, "bzip2": bz2.open}
                source: Any = readers[self.encoding](file)  # type: ignore[operator]
                for index in range(count):
                    data = source.read(size)
                    if len(data) < size:
                        raise self.truncated(f"the pixels end in frame {index + 1} of {count}")
                    if index == count - 1:
                        source.read(1)  # Reaching the end is what tests the checksum.
                    yield np.frombuffer(data, self.dtype).reshape(shape).astype(self.dtype.name, copy=False)
        except _DAMAGE as error:
            raise InputError(f"the pixels are damaged ({error})", RECOPY, file=self.data_path) from None

    def truncated(self, detail: str) -> InputError:
        return InputError(f"the file is truncated: {detail}", RECOPY, file=self.data_path)


def quoted_entries(text: str) -> list[str]:
    return [entry.strip() for entry in re.findall(r'"([^"]*)"', text)]


class _Inflater:
    """Reads zlib or gzip data, also where a recorder appended it as several streams."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._inflater = isal_zlib.decompressobj(_ZLIB_OR_GZIP)

    def read(self, size: int) -> bytes:
        parts = []
        while size:
            if self._inflater.eof:
                if not (data := self._inflater.unused_data + self._file.read(_CHUNK_BYTES)).strip(b"\0\r\n"):
                    break
                self._inflater = isal_zlib.decompressobj(_ZLIB_OR_GZIP)
            else:
                data = self._inflater.unconsumed_tail or self._file.read(_CHUNK_BYTES)
            parts.append(self._inflater.decompress(data, size))
            size -= len(parts[-1])
            if not data and not parts[-1]:
                break
        return b"".join(parts)
