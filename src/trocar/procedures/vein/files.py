"""Segmenting a file or a folder into masks, overlays and a table of vessels."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike, refuse_overwriting
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.formats.address import Address
from trocar.formats.images import Image, list_images, read_frames, write_image
from trocar.formats.tables import write_table
from trocar.procedures.vein.overlay import overlay
from trocar.procedures.vein.segmenter import Segmenter, Sight, Vessel
from trocar.vision.vessels.labels import Modality

ASSUMED_RATE_HZ = 30.0

_COLUMNS = (
    *("frame", "image", "time_s", "track", "kind", "reason", "confidence"),
    *("column_px", "row_px", "diameter_px", "across_mm", "depth_mm", "diameter_mm"),
)


class Segmented(NamedTuple):
    frames: int
    rows: list[dict[str, Any]]
    """One for each vessel in each frame, as in `vessels.csv`."""
    notes: list[str]


class _Footage(NamedTuple):
    stems: list[str]
    images: Iterable[Image]
    time_s: Floats
    """NaN where the file does not say."""
    spacing_mm: tuple[float, ...] | None = None
    window: tuple[slice, slice] = (slice(0, None), slice(0, None))
    """The part of the screen that shows tissue."""
    notes: tuple[str, ...] = ()


def segment_files(
    source: PathLike,
    modality: Modality,
    output: PathLike,
    *,
    sequence: bool = False,
    right: PathLike | None = None,
    model: PathLike | None = None,
    spacing_mm: float | None = None,
) -> Segmented:
    """Write each frame's mask into `output`, with `overlays/`, `vessels.csv` and for stereo `disparity/`."""
    if spacing_mm is not None and not 0 < spacing_mm < math.inf:
        raise InputError(f"a pixel cannot be {spacing_mm} mm wide", "Give a positive size", place="--spacing")
    footage, folder = _open(source), Path(output)
    other = _open(right) if right else None
    if other and len(other.stems) != len(footage.stems):
        cause = f"it has {len(other.stems)} frames, and the left view {len(footage.stems)}"
        raise InputError(cause, "Give a right frame for each left one", file=right)
    _check_output(folder, footage.stems, [Address.parse(given).file for given in (source, right) if given])
    streamed = sequence if Address.parse(source).file.is_dir() else len(footage.stems) > 1
    spacing = (spacing_mm, spacing_mm) if spacing_mm else footage.spacing_mm
    notes, clock_s = list(() if spacing_mm else footage.notes), footage.time_s
    if streamed and not np.isfinite(clock_s).all():
        clock_s = np.arange(len(clock_s)) / ASSUMED_RATE_HZ
        notes.append(
            f"The frames have no times, so {ASSUMED_RATE_HZ:g} Hz is assumed. State it as in INPUT@25Hz."
        )
    if not spacing:
        notes.append("Sizes are in pixels only, as the scale is unknown. Give it with --spacing.")
    segmenter, rows = Segmenter(modality, model, stereo=other is not None), []
    frames: Iterator[tuple[str, Image, Image | None]]
    frames = zip(footage.stems, footage.images, other.images if other else repeat(None), strict=False)
    for index, (stem, image, second) in enumerate(with_progress(frames, "Segmenting", len(footage.stems))):
        tissue = image[footage.window]
        with blamed_on(source, stem):
            sight = (
                segmenter.step(tissue, clock_s[index], second)
                if streamed
                else segmenter.still(tissue, second)
            )
        _write(folder, stem, image, footage.window, sight)
        for vessel in sight.vessels:
            facts = {"frame": index, "image": stem, "time_s": footage.time_s[index]}
            rows.append(facts | _describe(vessel, modality, footage.window, spacing))
    columns = {name: [row[name] for row in rows] for name in _COLUMNS}
    text = ("image", "kind", "reason")
    write_table(folder / "vessels.csv", {n: v if n in text else np.array(v) for n, v in columns.items()})
    return Segmented(len(footage.stems), rows, notes)


def _open(path: PathLike) -> _Footage:
    file, _, rate_hz = Address.parse(path)
    if file.is_dir():
        stems = [image.stem for image in list_images(file)]
        (stem, count), *_ = Counter(map(str.casefold, stems)).most_common(1)
        if count > 1:
            raise InputError(
                f"{count} images are named {stem}, so their masks would collide", "Rename one", file=file
            )
        return _Footage(stems, read_frames(file), np.arange(len(stems)) / (rate_hz or np.nan))
    from trocar.formats.sources import open_source

    source = open_source(path)
    stream = source.stream(None, Kind.IMAGE)
    # A DICOM file is often named by a number with dots in it, which is no suffix.
    stem = file.name if file.suffix[1:].isdigit() else file.stem.removesuffix(".igs").removesuffix(".seq")
    stems = [stem] if len(stream) == 1 else [f"{stem}_{index:05d}" for index in range(len(stream))]
    footage = _Footage(stems, stream.values(), stream.time_s, source.spacing_mm, notes=tuple(source.notes))
    pictures = [one for one in source.details.get("regions", ()) if one["spacing_mm"] and not one["stale"]]
    if not pictures:
        return footage
    rows = slice(min(one["top"] for one in pictures), max(one["bottom"] for one in pictures) + 1)
    columns = slice(min(one["left"] for one in pictures), max(one["right"] for one in pictures) + 1)
    return footage._replace(window=(rows, columns))


def _check_output(folder: Path, stems: list[str], inputs: list[Path]) -> None:
    """Masks may replace an earlier run's, but never images or the masks that a person drew."""
    for written in (folder, folder / "overlays"):
        refuse_overwriting(written, *inputs)
    existing = [path for stem in stems if (path := folder / f"{stem}.png").exists()]
    for path in existing:
        refuse_overwriting(path, *inputs)
    if existing and not (folder / "overlays").is_dir():
        raise InputError("this file would be replaced by a mask", "Name an empty folder", file=existing[0])


def _write(folder: Path, stem: str, image: Image, window: tuple[slice, slice], sight: Sight) -> None:
    # The overlay leaves out the rest of a scanner's screen, where the patient's name is.
    write_image(folder / "overlays" / f"{stem}.jpg", overlay(image[window], sight))
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[window] = sight.mask
    write_image(folder / f"{stem}.png", mask)
    if sight.disparity_px is not None:
        write_image(folder / "disparity" / f"{stem}.pfm", sight.disparity_px)


def _describe(
    vessel: Vessel, modality: Modality, window: tuple[slice, slice], spacing_mm: tuple[float, ...] | None
) -> dict[str, Any]:
    across_mm, down_mm = spacing_mm[:2] if spacing_mm else (math.nan, math.nan)
    return {
        "track": vessel.track,
        "kind": vessel.kind.name.lower(),
        "reason": vessel.reason,
        "confidence": round(vessel.confidence, 3),
        "column_px": round(vessel.column_px + window[1].start, 2),
        "row_px": round(vessel.row_px + window[0].start, 2),
        "diameter_px": round(vessel.diameter_px, 2),
        "across_mm": round((vessel.column_px + 0.5) * across_mm, 3),
        "depth_mm": round((vessel.row_px + 0.5) * down_mm, 3) if modality == "us" else math.nan,
        "diameter_mm": round(vessel.diameter_px * math.sqrt(across_mm * down_mm), 3),
    }
