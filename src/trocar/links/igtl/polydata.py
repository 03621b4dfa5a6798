"""The POLYDATA message: a surface model, laid out as in VTK."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.links.backlog import Packet

_HEADER = struct.Struct(">10I")


@dataclass(slots=True, eq=False)
class Cells:
    """VTK's list of cells: each is its number of points, followed by their indices."""

    count: int
    entries: NDArray[np.uint32]

    @classmethod
    def from_rows(cls, rows: NDArray[np.integer]) -> Self:
        return cls(len(rows), np.insert(rows, 0, rows.shape[1], axis=1).astype(np.uint32).ravel())

    def rows(self, width: int) -> NDArray[np.uint32]:
        """One cell per row, where all have `width` points."""
        if len(self.entries) != self.count * (width + 1) or (self.entries[:: width + 1] != width).any():
            raise InputError(f"not every cell has {width} points", "Triangulate the model before sending it")
        return self.entries.reshape(-1, width + 1)[:, 1:]


_NO_CELLS = Cells(0, np.empty(0, np.uint32))


@dataclass(slots=True, eq=False)
class PolyData:
    """A model's geometry. Attributes such as normals and colours are passed over."""

    TYPE: ClassVar[str] = "POLYDATA"
    points_mm: Floats
    vertices: Cells = _NO_CELLS
    lines: Cells = _NO_CELLS
    polygons: Cells = _NO_CELLS
    strips: Cells = _NO_CELLS

    @classmethod
    def from_triangles(cls, points_mm: Floats, triangles: NDArray[np.integer]) -> Self:
        return cls(points_mm, polygons=Cells.from_rows(triangles))

    def pack(self) -> Sequence[Packet]:
        groups = (self.vertices, self.lines, self.polygons, self.strips)
        sizes = [size for cells in groups for size in (cells.count, 4 * len(cells.entries))]
        return [
            _HEADER.pack(len(self.points_mm), *sizes, 0),
            self.points_mm.astype(">f4").tobytes(),
            *(cells.entries.astype(">u4").tobytes() for cells in groups),
        ]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        point_count, *sizes, _ = _HEADER.unpack_from(body)
        points = np.frombuffer(body, ">f4", 3 * point_count, _HEADER.size)
        offset, groups = _HEADER.size + points.nbytes, []
        for count, size in zip(sizes[::2], sizes[1::2], strict=True):
            groups.append(Cells(count, np.frombuffer(body, ">u4", size // 4, offset).astype(np.uint32)))
            offset += size
        with np.errstate(invalid="ignore"):  # Widening a signalling NaN warns.
            return cls(points.astype(np.float64).reshape(-1, 3), *groups)
