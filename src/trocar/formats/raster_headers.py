"""The headers of MetaImage and NRRD, the two containers that PLUS and 3D Slicer keep pixels in."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.frames import RAS_TO_LPS
from trocar.core.units import factor
from trocar.formats.raster import RECOPY, Raster, quoted_entries

SUFFIXES = (".mha", ".mhd", ".nrrd", ".nhdr")
META_TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_ULONG_LONG": "u8",
    "MET_LONG_LONG": "i8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_NRRD_TYPES = {
    "u1": "uchar, unsigned char, uint8, uint8_t",
    "i1": "signed char, int8, int8_t",
    "u2": "ushort, unsigned short, unsigned short int, uint16, uint16_t",
    "i2": "short, short int, signed short, signed short int, int16, int16_t",
    "u4": "uint, unsigned int, uint32, uint32_t",
    "i4": "int, signed int, int32, int32_t",
    "u8": "ulonglong, unsigned long long, unsigned long long int, uint64, uint64_t",
    "i8": "longlong, long long, long long int, signed long long, signed long long int, int64, int64_t",
    "f4": "float",
    "f8": "double",
}
_NRRD_ENCODINGS = {"raw": "raw", "gz": "deflate", "gzip": "deflate", "bz2": "bzip2", "bzip2": "bzip2"}
_ROLES = {"domain": "space", "space": "space", "list": "list", "time": "list"}
_LONGEST_LINE = 1 << 24


def open_raster(path: Path) -> Raster:
    """Read the header, and check what can be checked without decoding the pixels."""
    try:
        with path.open("rb") as file:
            raster = _nrrd(path, file) if b"NRRD" in file.peek(7)[:7] else _metaimage(path, file)
        stored = raster.data_path.stat().st_size - raster.data_offset if all(raster.sizes) else 0
        needed = math.prod(raster.sizes) * raster.dtype.itemsize
        if raster.encoding != "raw" and needed:
            needed = int(raster.fields.get("CompressedDataSize", 1))
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", "Check the path", file=error.filename) from None
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"the header lacks {error.args[0]}", RECOPY, file=path) from None
    except ValueError as error:
        raise InputError(f"the header is damaged ({error})", RECOPY, file=path) from None
    if stored < needed:
        raise raster.truncated(f"it has {stored:,} of {needed:,} bytes of pixels")
    return raster


def _header_lines(path: Path, file: BinaryIO) -> Iterator[str]:
    size = 0
    while (line := file.readline(_LONGEST_LINE)) and b"\0" not in line:
        limits.RASTER_HEADER_BYTES.check(size := size + len(line), path)
        if not line.endswith(b"\n") and path.suffix.lower() in (".mha", ".nrrd"):
            return
        yield line.decode("utf-8", "replace").strip().removeprefix("\ufeff")
    if line:
        raise InputError("this is neither a MetaImage nor a NRRD file", "Check its name", file=path)


def _metaimage(path: Path, file: BinaryIO) -> Raster:
    fields = {}
    for line in _header_lines(path, file):
        key, _, value = line.partition("=")
        fields[key.strip()] = value.strip()
        if line.startswith("ElementDataFile"):
            break
    else:
        raise InputError("the file is truncated: its header has no end", RECOPY, file=path)

    def is_set(*keys: str) -> bool:
        return any(fields.get(key, "")[:1] in ("T", "t", "1") for key in keys)

    sizes = _sizes(fields["DimSize"])
    kinds = fields.get("Kinds", "").split()[-len(sizes) :]
    roles = (
        [_ROLES.get(kind, "space") for kind in kinds] if len(kinds) == len(sizes) else ["space"] * len(sizes)
    )
    rank = min(len(sizes), 3)
    geometry = np.eye(4)
    axes = _numbers(fields.get("TransformMatrix", "")).reshape(-1, len(sizes))
    geometry[:rank, :rank] = axes[:rank, :rank].T if axes.size else np.eye(rank)
    geometry[:3, :rank] *= _numbers(fields.get("ElementSpacing", "1"))[:rank]
    geometry[:rank, 3] = _numbers(
        fields.get("Offset") or fields.get("Position") or fields.get("Origin") or "0"
    )[:rank]
    if (channels := int(fields.get("ElementNumberOfChannels", 1))) > 1:
        sizes, roles = [channels, *sizes], ["channel", *roles]
    element = fields["ElementType"] if all(sizes) else "MET_UCHAR"
    if element not in META_TYPES:
        raise _unsupported(path, f"ElementType = {element}")
    if "BinaryData" in fields and not is_set("BinaryData"):
        raise _unsupported(path, "BinaryData = False")
    order = ">" if is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    encoding = "deflate" if is_set("CompressedData") else "raw"
    detached = None if fields["ElementDataFile"].upper() == "LOCAL" else fields["ElementDataFile"]
    place = _data_place(path, file, detached, int(fields.get("HeaderSize", 0)))
    dtype = np.dtype(order + META_TYPES[element])
    return Raster(path, fields, tuple(sizes[::-1]), tuple(roles[::-1]), dtype, geometry, encoding, *place)


def _nrrd(path: Path, file: BinaryIO) -> Raster:
    """Slicer may repeat a field, which the format forbids and pynrrd refuses. The last one counts."""
    fields = {}
    for line in _header_lines(path, file):
        if not line:
            break
        if field := re.match(r"([^#][^:]*):(=?)(.*)", line):
            fields[field[1] if field[2] else field[1].lower()] = field[3].strip()
    else:
        if not fields.keys() & {"data file", "datafile"}:
            raise InputError("the file is truncated: its header has no end", RECOPY, file=path)
    sizes = _sizes(fields["sizes"])
    roles = [
        _ROLES.get(kind.lower(), "channel") for kind in fields.get("kinds", "domain " * len(sizes)).split()
    ]
    if len(roles) != len(sizes):
        raise ValueError("kinds and sizes differ in number")
    geometry = np.eye(4)
    vectors = re.findall(r"\(([^)]*)\)", fields.get("space directions", ""))[:3]
    for column, vector in [*enumerate(vectors), (3, fields.get("space origin", "").strip("()"))]:
        numbers = _numbers(vector)[:3]
        geometry[: len(numbers), column] = numbers
    if not vectors and "spacings" in fields:
        steps = [step for step in _numbers(fields["spacings"]) if step > 0][:3]
        geometry[:3, : len(steps)] *= steps
    units = quoted_entries(fields.get("space units", ""))
    if not vectors and "spacings" in fields:
        stated = zip(
            quoted_entries(fields.get("units", "")), _numbers(fields["spacings"]), roles, strict=False
        )
        units = [unit if role == "space" else "" for unit, step, role in stated if step > 0]
    with blamed_on(path, "space units"):
        for axis, unit in enumerate(units[:3]):
            geometry[axis] *= factor(unit or "mm", "mm")
    space = fields.get("space", "").lower()
    if space.startswith(("right-anterior", "ras")):
        geometry = RAS_TO_LPS @ geometry
    elif space.startswith(("left-anterior", "las")):
        geometry[1] *= -1
    element = fields["type"].lower() if all(sizes) else "uchar"
    code = next((code for code, names in _NRRD_TYPES.items() if element in names.split(", ")), None)
    encoding = _NRRD_ENCODINGS.get(fields["encoding"].lower())
    if code is None or encoding is None:
        raise _unsupported(path, f"encoding: {fields['encoding']}" if code else f"type: {element}")
    for skip in ("line skip", "lineskip", "byte skip", "byteskip"):
        if int(fields.get(skip, 0)):
            raise _unsupported(path, skip)
    dtype = np.dtype((">" if fields.get("endian") == "big" else "<") + code)
    place = _data_place(path, file, fields.get("data file") or fields.get("datafile"), 0)
    return Raster(path, fields, tuple(sizes[::-1]), tuple(roles[::-1]), dtype, geometry, encoding, *place)


def _data_place(path: Path, file: BinaryIO, detached: str | None, skipped: int) -> tuple[Path, int]:
    if detached is None:
        return path, file.tell()
    if detached.startswith("LIST") or "%" in detached or skipped < 0:
        raise _unsupported(path, "HeaderSize = -1" if skipped < 0 else "a list of data files")
    # Only the name counts, so that a header cannot have some other folder's file read as pixels.
    return path.with_name(re.split(r"[/\\]", detached)[-1]), skipped


def _sizes(text: str) -> list[int]:
    sizes = list(map(int, text.split()))
    if len(sizes) < 2 or min(sizes) < 0:
        raise ValueError(f"the sizes are {text!r}")
    return sizes


def _numbers(text: str) -> Floats:
    return np.array(text.replace(",", " ").split(), dtype=float)


def _unsupported(path: Path, setting: str) -> InputError:
    return InputError(f"{setting} is not supported", "Save it again from PLUS or 3D Slicer", file=path)
