"""Surfaces in VTK's legacy and XML formats, as 3D Slicer and ParaView save them."""

import base64
import re
import zlib
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from trocar.core import limits
from trocar.core.arrays import Floats, Ints
from trocar.core.errors import InputError

_EXTRACT = "Save its surface as .vtp, .ply or .stl, as with ParaView's Extract Surface"
_LEGACY_TYPES = {b"float": ">f4", b"double": ">f8", b"int": ">i4", b"long": ">i8", b"short": ">i2"}
_SECTION = re.compile(
    rb"(?m)^(POINTS|VERTICES|LINES|POLYGONS|TRIANGLE_STRIPS|CELLS|CELL_TYPES|POINT_DATA|CELL_DATA)"
    rb" +(\d+) *(\w*) *\r?\n"
)
_CELL_ARRAY = re.compile(rb"\s*(?:OFFSETS|CONNECTIVITY) +(\w+) *\r?\n")
_KEYWORD = re.compile(rb"(?m)^[A-Z_]{5}|\Z")
_POLYGON_CELLS, _STRIP_CELL, _LAST_LINE_CELL = (5, 7, 9), 6, 4


def read_legacy(content: bytes) -> tuple[Floats, Ints]:
    """The points and triangles of a `.vtk` file. Damage raises ValueError or the like."""
    header = re.search(rb"\n\s*(ASCII|BINARY)\s+DATASET +(\w+)", content[:1024])
    if header is None:
        raise ValueError("no header")
    if header[2] not in (b"POLYDATA", b"UNSTRUCTURED_GRID"):
        raise InputError(f"this is a VTK {header[2].decode()}, which is a volume and no surface", _EXTRACT)
    body = _Legacy(content, header.end(), is_binary=header[1] == b"BINARY")
    points, triangles = np.empty(0), [np.empty((0, 3), np.int64)]
    while (section := _SECTION.search(content, body.at)) and not section[1].endswith(b"_DATA"):
        name, count, body.at = section[1], int(section[2]), section.end()
        if name == b"POINTS":
            points = body.numbers(3 * count, section[3])
        elif name == b"CELL_TYPES":
            types = body.numbers(count, b"int")
            if not (np.isin(types, (*_POLYGON_CELLS, _STRIP_CELL)) | (types <= _LAST_LINE_CELL)).all():
                raise InputError("this VTK grid is of solid or curved cells, and no plain surface", _EXTRACT)
            kept = np.isin(types, _POLYGON_CELLS), types == _STRIP_CELL
            triangles += [_triangles(*body.cells, strips, only) for strips, only in enumerate(kept)]
        else:
            body.read_cells(count, int(section[3]))
            if name in (b"POLYGONS", b"TRIANGLE_STRIPS"):
                triangles.append(_triangles(*body.cells, name != b"POLYGONS"))
    return points.reshape(-1, 3).astype(float), np.concatenate(triangles)


def read_xml(content: bytes) -> tuple[Floats, Ints, bytes]:
    """The points and triangles of a `.vtp` file, and the `SPACE=` that Slicer keeps in it."""
    file = _Xml(content)
    points, triangles = [np.empty((0, 3))], [np.empty((0, 3), np.int64)]
    for piece in file.root.iterfind("PolyData/Piece"):
        for tag in ("Polys", "Strips"):
            if int(piece.get(f"NumberOf{tag}", 0)):
                arrays = {array.get("Name"): array for array in piece.iterfind(f"{tag}/DataArray")}
                corners, ends = (file.array(arrays[name]) for name in ("connectivity", "offsets"))
                found = _triangles(corners, np.r_[0, ends[:-1]], ends, tag == "Strips")
                triangles.append(found + sum(map(len, points)))
        count = int(piece.attrib["NumberOfPoints"])
        points += [file.array(array).reshape(count, 3) for array in piece.iterfind("Points/DataArray")]
    spaces = file.root.iterfind("PolyData/FieldData/*[@Name='SPACE']")
    space = b"".join(b"SPACE=" + file.array(array).tobytes() for array in spaces)
    return np.concatenate(points), np.concatenate(triangles), space


def _triangles(corners: Ints, starts: Ints, ends: Ints, strips: int, only: Any = slice(None)) -> Ints:
    """Polygons as fans, or strips, in which every other triangle is wound backwards."""
    starts, ends = starts[only].astype(np.int64), ends[only].astype(np.int64)
    counts = (ends - starts - 2).clip(min=0)
    if counts.sum(dtype=float) > len(corners):
        raise ValueError("cells overlap")
    first = np.repeat(starts, counts)
    step = np.arange(len(first)) - np.repeat(np.cumsum(counts) - counts, counts)
    odd = strips * step % 2
    places = np.c_[strips * step + odd, step + 1 - odd, step + 2]
    return np.asarray(corners[first[:, None] + places], np.int64)


class _Legacy:
    def __init__(self, content: bytes, at: int, is_binary: bool) -> None:
        self._content, self.at, self._is_binary = content, at, is_binary
        self.cells: tuple[Ints, Ints, Ints]
        """Those read last: all corners, and where each cell starts and ends among them."""

    def numbers(self, count: int, kind: bytes) -> NDArray[Any]:
        sized = re.fullmatch(rb"vtktype(\w+)", kind)
        dtype = np.dtype(sized[1].decode()).newbyteorder(">") if sized else np.dtype(_LEGACY_TYPES[kind])
        start = self.at
        if self._is_binary:
            self.at += count * dtype.itemsize
            return np.frombuffer(self._content, dtype, count, start)
        self.at = next(_KEYWORD.finditer(self._content, start)).start()
        return np.array(self._content[start : self.at].split(), dtype.kind + "8").reshape(count)

    def read_cells(self, count: int, size: int) -> None:
        if _CELL_ARRAY.match(self._content, self.at):  # From version 5.
            offsets, corners = self._named_array(count), self._named_array(size)
            self.cells = corners, offsets[:-1], offsets[1:]
            return
        cells = self.numbers(size, b"int")
        if size == 4 * count and (cells[::4] == 3).all():
            heads = np.arange(0, size, 4)
        else:
            heads = np.zeros(min(count, size), np.int64)
            for index in range(1, count):
                heads[index] = heads[index - 1] + cells[heads[index - 1]] + 1
        self.cells = cells, heads + 1, heads + 1 + cells[heads]

    def _named_array(self, count: int) -> NDArray[Any]:
        if (found := _CELL_ARRAY.match(self._content, self.at)) is None:
            raise ValueError("an array is missing")
        self.at = found.end()
        return self.numbers(count, found[1])


class _Xml:
    def __init__(self, content: bytes) -> None:
        # Raw appended data is not XML.
        head, mark, tail = content.partition(b"<AppendedData")
        self.root = ElementTree.fromstring(head + b"</VTKFile>" * bool(mark))
        tag, _, self._appended = tail.partition(b"_")
        self._is_raw = b"raw" in tag
        self._is_big_endian = self.root.get("byte_order") == "BigEndian"
        self._word = self._dtype(self.root.get("header_type", "UInt32"))
        if self.root.get("type") != "PolyData":
            raise InputError(f"this is a VTK {self.root.get('type')}, and no surface", _EXTRACT)
        if (compressor := self.root.get("compressor")) not in (None, "vtkZLibDataCompressor"):
            raise InputError(f"it is packed by {compressor}, which is not read", "Save it with ZLib, or none")

    def array(self, element: ElementTree.Element) -> NDArray[Any]:
        dtype, text = self._dtype(element.attrib["type"]), element.text or ""
        if element.get("format") == "ascii":
            return np.array(text.split(), dtype)
        is_appended = element.get("format") == "appended"
        stored = self._appended[int(element.attrib["offset"]) :] if is_appended else text.strip().encode()
        return np.frombuffer(self._unpacked(stored, is_appended and self._is_raw), dtype)

    def _unpacked(self, stored: bytes, is_raw: bool) -> bytes:
        def length(size: int) -> int:
            return size if is_raw else -(-size // 3) * 4

        def take(size: int, start: int = 0) -> bytes:
            part = stored[start : start + length(size)]
            return (part if is_raw else base64.b64decode(part))[:size]

        word = self._word.itemsize
        first = int(np.frombuffer(take(word), self._word)[0])
        if not self.root.get("compressor"):
            if len(stored) < length(word + first):
                raise ValueError("cut short")
            # Some writers encode the size and the data together, and some apart.
            apart = not is_raw and stored[length(word) - 1] == ord("=")
            return take(first, length(word)) if apart else take(word + first)[word:]
        blocks, block_size, _, *sizes = np.frombuffer(take((3 + first) * word), self._word).tolist()
        limits.MESH_BYTES.check(blocks * block_size)
        packed = take(sum(sizes), length((3 + blocks) * word))
        return b"".join(
            zlib.decompressobj().decompress(packed[end - size : end], block_size or 1)
            for size, end in zip(sizes, np.cumsum(sizes).tolist(), strict=True)
        )

    def _dtype(self, name: str) -> np.dtype[Any]:
        dtype = np.dtype("uint8" if name == "String" else name.lower())
        return dtype.newbyteorder(">" if self._is_big_endian else "<")
