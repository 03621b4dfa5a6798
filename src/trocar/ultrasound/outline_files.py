"""Outlining a lesion in a file, and saving it where 3D Slicer shows it on that file."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.core.frames import apply
from trocar.core.samples import Kind
from trocar.formats.address import Address
from trocar.formats.images import Image, write_image
from trocar.formats.marked_points import IN_PICTURE, write_markups
from trocar.formats.meshes import MESH_SUFFIXES, write_mesh
from trocar.formats.points import read_points
from trocar.formats.raster_headers import SUFFIXES, open_raster
from trocar.formats.sources import open_source
from trocar.formats.streams import Source
from trocar.formats.volumes import Volume, is_volume, read_volume, write_volume
from trocar.ultrasound.outline_pictures import outline_picture
from trocar.ultrasound.outline_sizes import Sizes
from trocar.ultrasound.outline_volumes import outline_volume

_RASTERS = (".nrrd", ".mha")


class Outlined(NamedTuple):
    millimetres: Sizes
    pixels: Sizes | None
    """None for a volume."""
    centre_file: Path | None


def holds_volume(path: PathLike) -> bool:
    file = Address.parse(path).file
    return file.suffix.lower() in SUFFIXES and is_volume(open_raster(file))


def centre_path(output: PathLike) -> Path:
    return Path(output).with_name(f"{Path(output).stem.removesuffix('.seg')}.mrk.json")


def outline_file(
    source: PathLike,
    output: PathLike,
    *,
    at: ArrayLike | None = None,
    box: ArrayLike | None = None,
    frame: int | None = None,
    spacing_mm: float | None = None,
) -> Outlined:
    """Write the mask or mesh that the suffix of `output` names, and the centre at `centre_path(output)`."""
    is_solid, suffix = holds_volume(source), Path(output).suffix.lower()
    allowed = (*_RASTERS, *MESH_SUFFIXES) if is_solid else (".png", *_RASTERS)
    if suffix not in allowed:
        cause = f"the outline of a {'volume' if is_solid else 'picture'} is not saved as {suffix!r}"
        raise InputError(cause, f"Use {', '.join(allowed)}", file=output)
    if (earlier := centre_path(output)).exists() and read_points(earlier).labels not in (
        ["centre"],
        [IN_PICTURE],
    ):
        raise InputError(
            "these points would be replaced by the centre", "Choose another output", file=earlier
        )
    if not is_solid:
        return _picture(source, Path(output), at, box, frame, spacing_mm)
    if frame is not None or spacing_mm is not None:
        raise InputError(
            "a volume has no frames, and its own scale", "Omit --frame and --spacing", file=source
        )
    with blamed_on(source):
        outline = outline_volume(read_volume(source), at=at, box=box)
    if suffix in _RASTERS:
        write_volume(output, outline.mask)
    else:
        write_mesh(output, outline.mesh)
    sizes = outline.sizes()
    return Outlined(sizes, None, _save_centre(Path(output), sizes.centre.value, "centre"))


def _picture(
    path: PathLike,
    output: Path,
    at: ArrayLike | None,
    box: ArrayLike | None,
    frame: int | None,
    spacing_mm: float | None,
) -> Outlined:
    if spacing_mm is not None and not 0 < spacing_mm < np.inf:
        raise InputError(f"a pixel cannot be {spacing_mm} mm wide", "Give a positive size", place="--spacing")
    source = open_source(path)
    with blamed_on(source.path):
        outline = outline_picture(_frame(source, frame), at=at, box=box)
    index_to_mm, mask = _as_slicer_places(source), outline.mask.astype(np.uint8)
    if output.suffix.lower() in _RASTERS:
        write_volume(output, Volume(mask[None], index_to_mm))
    else:
        write_image(output, 255 * mask)
    pixels = outline.sizes()
    spacing = spacing_mm or _spacing_mm(source, outline.edge.corners_px.mean(axis=0))
    unscaled = Sizes.withheld("the size of a pixel is not known: give --spacing", 2)
    centre = None if pixels.centre.value is None else apply(index_to_mm, np.append(pixels.centre.value, 0))
    millimetres = unscaled if spacing is None else outline.sizes(spacing)
    return Outlined(millimetres, pixels, _save_centre(output, centre, IN_PICTURE))


def _frame(source: Source, frame: int | None) -> Image:
    stream = source.stream(None, Kind.IMAGE)
    if (frame is None and len(stream) > 1) or not 0 <= (frame or 0) < len(stream):
        cause = f"it has {len(stream)} frame{'s' * (len(stream) > 1)}"
        raise InputError(cause, f"Choose one with --frame, from 0 to {len(stream) - 1}")
    picture: Image = next(islice(stream.values(), frame or 0, None))
    return picture


def _spacing_mm(source: Source, centre_px: Floats) -> tuple[float, ...] | None:
    """A DICOM file's screen may have panes of different scales."""
    column, row = centre_px
    for pane in source.details.get("regions", ()):
        holds = pane["left"] <= column <= pane["right"] and pane["top"] <= row <= pane["bottom"]
        if holds and pane["spacing_mm"] and not pane["stale"]:
            return tuple(pane["spacing_mm"][:2])
    return source.spacing_mm[:2] if source.spacing_mm else None


def _as_slicer_places(source: Source) -> Floats:
    """Slicer gives a picture the geometry that its file states, or else pixels of 1 mm."""
    if source.path.suffix.lower() in SUFFIXES:
        return open_raster(source.path).index_to_lps
    return np.diag([*(source.spacing_mm or (1.0, 1.0))[:2], 1, 1])


def _save_centre(output: Path, centre: ArrayLike | None, label: str) -> Path | None:
    if centre is None:
        centre_path(output).unlink(
            missing_ok=True
        )  # A rig must not take an earlier outline's for this one's.
        return None
    write_markups(centre_path(output), np.reshape(centre, (1, 3)), [label])
    return centre_path(output)
