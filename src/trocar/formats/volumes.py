"""3D volumes as MetaImage and NRRD files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import igzip, isal_zlib
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike, atomic_path
from trocar.formats.raster import Raster
from trocar.formats.raster_headers import META_TYPES, open_raster

_NRRD_TYPES = {"float32": "float", "float64": "double"}


class Volume(NamedTuple):
    """A 3D image, and where its voxels lie."""

    voxels: NDArray[Any]
    """Indexed z, y, x."""
    index_to_mm: Floats
    """From (x, y, z, 1) to the centre of that voxel. In a file the millimetres are LPS, as ITK has them."""

    @property
    def origin_mm(self) -> Floats:
        return self.index_to_mm[:3, 3]

    @property
    def spacing_mm(self) -> Floats:
        return np.asarray(np.linalg.norm(self.index_to_mm[:3, :3], axis=0))


def is_volume(raster: Raster) -> bool:
    """PLUS marks its volumes' last axis as a list too, so a sequence is known by the fields of its frames."""
    axes = [size for size, role in zip(raster.sizes, raster.roles, strict=True) if role != "channel"]
    marks = ("Seq_Frame0001_", "Seq_Frame1_", "axis 0 index", "axis 2 index")
    if len(axes) != 3 or axes[0] < 2 or any(key.startswith(marks) for key in raster.fields):
        return False
    return "list" not in raster.roles or not np.allclose(raster.index_to_lps, np.eye(4))


def read_volume(path: PathLike) -> Volume:
    """Read MetaImage or NRRD, placed in LPS millimetres."""
    raster = open_raster(Path(path))
    if not is_volume(raster):
        raise InputError("this is not a volume", "Build one with 'trocar scan reconstruct'", file=path)
    return Volume(raster.array(), raster.index_to_lps)


def require_raster_name(path: PathLike, remedy: str = "End its name in .mha or .nrrd") -> None:
    if Path(path).suffix.lower() not in (".mha", ".nrrd"):
        raise InputError("cannot write this kind of file", remedy, file=path)


def write_volume(path: PathLike, volume: Volume) -> None:
    """Write MetaImage or NRRD, as the suffix says."""
    require_raster_name(path)
    voxels = np.ascontiguousarray(volume.voxels, volume.voxels.dtype.newbyteorder("<"))
    axes = volume.index_to_mm[:3, :3].T + 0.0
    if Path(path).suffix.lower() == ".nrrd":
        data = igzip.compress(voxels.tobytes(), mtime=0)
        fields = {
            "space": "left-posterior-superior",
            "space directions": " ".join(f"({spelt(axis, ',')})" for axis in axes),
            "space origin": f"({spelt(volume.origin_mm, ',')})",
            "kinds": "domain domain domain",
        }
        header = nrrd_header(voxels.shape, voxels.dtype, fields, {})
    else:
        data = isal_zlib.compress(voxels.tobytes())
        fields = {
            "TransformMatrix": spelt(axes / volume.spacing_mm[:, None]),
            "Offset": spelt(volume.origin_mm),
            "ElementSpacing": spelt(volume.spacing_mm),
        }
        header = metaimage_header(voxels.shape, voxels.dtype, len(data), fields)
    with atomic_path(path) as scratch:
        scratch.write_bytes(header + data)


def metaimage_header(
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    compressed_bytes: int,
    fields: Mapping[str, str],
    digits: int = 1,
) -> bytes:
    """For little-endian pixels in one zlib stream, or for none. Spaces pad its size to `digits`."""
    header = {
        "ObjectType": "Image",
        "NDims": len(shape),
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": compressed_bytes > 0,
        **({"CompressedDataSize": f"{compressed_bytes:<{digits}}"} if compressed_bytes else {}),
        "DimSize": spelt(shape[::-1]),
        "ElementType": next(name for name, code in META_TYPES.items() if code == dtype.str[1:]),
        **fields,
        "ElementDataFile": "LOCAL",
    }
    return "".join(f"{key} = {value}\n" for key, value in header.items()).encode()


def nrrd_header(
    shape: tuple[int, ...], dtype: np.dtype[Any], fields: Mapping[str, str], pairs: Mapping[str, str]
) -> bytes:
    """For little-endian pixels in one gzip stream."""
    header = {
        "type": _NRRD_TYPES.get(dtype.name, dtype.name),
        "dimension": len(shape),
        "sizes": spelt(shape[::-1]),
        "endian": "little",
        "encoding": "gzip",
        **fields,
    }
    lines = [f"{key}: {value}" for key, value in header.items()]
    lines += [f"{key}:={value}" for key, value in pairs.items()]
    return "\n".join(["NRRD0004", *lines, "\n"]).encode()


def spelt(numbers: Any, separator: str = " ") -> str:
    return separator.join(f"{number:.12g}" for number in np.ravel(numbers).tolist())
