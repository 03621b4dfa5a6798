"""The pictures in a file or a folder, with their times, their scale and the part that shows tissue."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.samples import Kind
from trocar.formats.address import Address
from trocar.formats.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Image, list_images, page_count, read_image
from trocar.formats.raster_headers import SUFFIXES
from trocar.formats.sources import is_dicom, open_source
from trocar.vision.vessels.scanned_area import Window


class Footage(NamedTuple):
    file: Path
    stems: list[str]
    images: Iterable[Image]
    time_s: Floats
    """NaN where the file does not say."""
    streamed: bool
    """Whether its frames follow each other in time."""
    spacing_mm: tuple[float, ...] | None = None
    window: Window = (slice(0, None), slice(0, None))
    """The rows and columns of the screen that show tissue."""
    notes: tuple[str, ...] = ()
    panes: tuple[Mapping[str, Any], ...] = ()
    """The calibrated regions of a DICOM file's screen."""

    def pane_at(self, column_px: float, row_px: float) -> Mapping[str, Any] | None:
        """The nearest. A colour box is a region inside its pane, so of two that hold it, the larger."""

        def rank(pane: Mapping[str, Any]) -> tuple[float, float]:
            left, top, right, bottom = (pane[edge] for edge in ("left", "top", "right", "bottom"))
            outside_px = max(left - column_px, column_px - right, top - row_px, row_px - bottom, 0)
            return outside_px, (left - right) * (bottom - top)

        return min(self.panes, key=rank, default=None)


def open_footage(path: PathLike, sequence: bool) -> list[Footage]:
    """A folder gives its images together, and then each of its videos, stacks, DICOM files and sequences."""
    folder, _, rate_hz = Address.parse(path)
    if not folder.is_dir():
        return [_from_file(path)]
    files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
    recordings = dict.fromkeys(filter(_is_recording, files))
    found = [_from_file(f"{file}@{rate_hz}Hz" if rate_hz else file) for file in recordings]
    if sequence and len(found) > 1 and not any(one.streamed for one in found):
        raise InputError("DICOM stills cannot be joined into a sequence", "Export a cine", file=folder)
    if not found or any(file.suffix.lower() in IMAGE_SUFFIXES and file not in recordings for file in files):
        stills = [image for image in list_images(folder) if image not in recordings]
        stems = [image.stem for image in stills]
        time_s = np.arange(len(stems)) / (rate_hz or np.nan)
        found.insert(0, Footage(folder, stems, map(read_image, stills), time_s, sequence))
    (stem, count), *_ = Counter(stem.casefold() for one in found for stem in one.stems).most_common(1)
    if count > 1:
        raise InputError(
            f"{count} images are named {stem}, so their masks would collide", "Rename one", file=folder
        )
    return found


def _is_recording(file: Path) -> bool:
    if file.suffix.lower() in IMAGE_SUFFIXES:
        return page_count(file) > 1
    if file.name.upper() == "DICOMDIR":
        return False
    return file.suffix.lower() in (*VIDEO_SUFFIXES, *SUFFIXES) or is_dicom(file)


def _from_file(path: PathLike) -> Footage:
    (file, _, rate_hz), source = Address.parse(path), open_source(path)
    stream = source.stream(None, Kind.IMAGE)
    # A DICOM file is often named by a number with dots in it, which is no suffix.
    stem = file.name if file.suffix[1:].isdigit() else file.stem.removesuffix(".igs").removesuffix(".seq")
    stems = [stem] if len(stream) == 1 else [f"{stem}_{index:05d}" for index in range(len(stream))]
    footage = Footage(
        file,
        stems,
        stream.values(),
        stream.time_s,
        len(stems) > 1,
        source.spacing_mm,
        notes=tuple(note for note in source.notes if not (rate_hz and "@25Hz" in note)),
    )
    pictures = [one for one in source.details.get("regions", ()) if one["spacing_mm"] and not one["stale"]]
    if not pictures:
        return footage
    rows = slice(min(one["top"] for one in pictures), max(one["bottom"] for one in pictures) + 1)
    columns = slice(min(one["left"] for one in pictures), max(one["right"] for one in pictures) + 1)
    return footage._replace(window=(rows, columns), panes=tuple(pictures))
