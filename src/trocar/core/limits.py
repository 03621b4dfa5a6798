"""The most that each reader takes. docs/reference/limits.md lists these, and a test holds it to them."""

from pathlib import Path
from typing import NamedTuple

from trocar.core.errors import InputError
from trocar.core.files import PathLike

_MIB, _GIB = 1 << 20, 1 << 30


class Limit(NamedTuple):
    subject: str
    most: int
    unit: str
    remedy: str

    def __str__(self) -> str:
        if self.unit != "bytes":
            return f"{self.most:,} {self.unit}"
        return f"{self.most // _GIB} GiB" if self.most >= _GIB else f"{self.most / _MIB:g} MiB"

    def check(self, found: float, file: PathLike | None = None, place: str = "") -> None:
        if found > self.most:
            raise InputError(f"{self.subject} may have at most {self}", self.remedy, file=file, place=place)

    def check_file(self, path: PathLike) -> None:
        self.check(Path(path).stat().st_size, path)


TABLE_BYTES = Limit("a table", 2 * _GIB, "bytes", "Split it")
TABLE_CELLS = Limit("a table", 250_000_000, "cells", "Split it")
TABLE_COLUMNS = Limit("a table", 5_000, "columns", "Put samples in rows")
TABLE_LINE = Limit("a line of a table", 100_000, "characters", "Check that this is a table")
WORKBOOK_BYTES = Limit("an unpacked workbook", 2 * _GIB, "bytes", "Save the sheet as CSV")
WORKBOOK_CELLS = Limit("a workbook", 50_000_000, "cells", "Delete stray cells, or save the sheet as CSV")

IMAGE_BYTES = Limit("an image file", 2 * _GIB, "bytes", "Save the one image alone")
IMAGE_PIXELS = Limit("an image or a frame", 64_000_000, "pixels", "Shrink or crop it")
FRAMES = Limit("a sequence, cine or volume", 2_000_000, "frames", "Split it, or correct its header")
RASTER_HEADER_BYTES = Limit("a MetaImage or NRRD header", _GIB, "bytes", "Split the sequence")
PIXEL_BYTES = Limit("pixels that are read all at once", _GIB, "bytes", "Split it, or correct its header")

BAG_MESSAGES = Limit("a bag", 50_000_000, "messages", "Keep fewer topics, with 'ros2 bag convert'")
CHUNK_BYTES = Limit("an unpacked chunk or message", 512 * _MIB, "bytes", "Record smaller ones")

MESH_BYTES = Limit("a mesh", _GIB, "bytes", "Decimate it")
ROBOT_BYTES = Limit("a URDF or MJCF file", 8 * _MIB, "bytes", "Remove what is not the robot")
ROBOT_JOINTS = Limit("a robot", 1_000, "joints", "Remove what is not the robot")
NETWORK_BYTES = Limit("an ONNX network", _GIB, "bytes", "Check that this is the right file")
PLUS_CONFIG_BYTES = Limit("a PLUS configuration", 32 * _MIB, "bytes", "Check that this is the right file")
CAMERAS_BYTES = Limit("a stereo calibration", _MIB, "bytes", "Save it without rectification maps")
RIG_BYTES = Limit("a rig file", _MIB, "bytes", "Check that this is the right file")
CALIBRATION_BYTES = Limit("a calibration", 256 * _MIB, "bytes", "Check that this is the right file")
