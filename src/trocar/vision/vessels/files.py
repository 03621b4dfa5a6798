"""Segmenting a file or a folder into masks, overlays and a table of vessels."""

import math
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike, refuse_overwriting
from trocar.core.progress import with_progress
from trocar.formats.images import Image, write_image
from trocar.formats.tables import write_table
from trocar.vision.vessels.footage import Footage, open_footage
from trocar.vision.vessels.labels import Modality
from trocar.vision.vessels.overlay import overlay
from trocar.vision.vessels.planes import eight_bit
from trocar.vision.vessels.scanned_area import ScannedArea, Window
from trocar.vision.vessels.segmenter import Segmenter
from trocar.vision.vessels.sights import Sight, Vessel

ASSUMED_RATE_HZ = 30.0

_BOUNDS = ("diameter_low95", "diameter_high95", "centre_radius95")
_COLUMNS = (
    *("frame", "image", "time_s", "track", "kind", "reason", "confidence"),
    *("column_px", "row_px", "diameter_px", "across_mm", "depth_mm", "diameter_mm"),
    *(f"{bound}_{unit}" for unit in ("px", "mm") for bound in _BOUNDS),
)


class Segmented(NamedTuple):
    frames: int
    rows: list[dict[str, Any]]
    """One for each vessel in each frame, as in `vessels.csv`."""
    notes: list[str]


def segment_files(
    source: PathLike,
    modality: Modality,
    output: PathLike,
    *,
    sequence: bool = False,
    right: PathLike | None = None,
    model: PathLike | None = None,
    spacing_mm: float | None = None,
    crop: tuple[int, int, int, int] | None = None,
    any_probe: bool = False,
) -> Segmented:
    """Write each frame's mask into `output`, with `overlays/`, `vessels.csv` and for stereo `disparity/`.

    `crop` is the left, top, width and height in pixels of the part of each frame that shows tissue.
    """
    if spacing_mm is not None and not 0 < spacing_mm < math.inf:
        raise InputError(f"a pixel cannot be {spacing_mm} mm wide", "Give a positive size", place="--spacing")
    footages, folder = open_footage(source, sequence), Path(output)
    others = open_footage(right, sequence) if right else []
    stems, right_stems = ([stem for one in view for stem in one.stems] for view in (footages, others))
    if right and len(right_stems) != len(stems):
        cause = f"it has {len(right_stems)} frames, and the left view {len(stems)}"
        raise InputError(cause, "Give a right frame for each left one", file=right)
    _check_output(folder, stems, [one.file for one in footages + others])
    if spacing_mm:
        footages = [_rescaled(one, spacing_mm) for one in footages]
    segmenter, rows = Segmenter(modality, model, stereo=bool(right), any_probe=any_probe), []
    surveyed = modality == "us" and any(one.streamed for one in footages)
    areas = _stream_areas(open_footage(source, sequence), segmenter, crop) if surveyed else {}
    refusals = dict[str, list[str]]()
    frames = ((one, *frame) for one in footages for frame in enumerate(islice(one.images, len(one.stems))))
    seconds = chain.from_iterable(one.images for one in others)
    for footage, index, image in with_progress(frames, "Segmenting", len(stems)):
        stem, time_s = footage.stems[index], footage.time_s[index]
        if not index:
            segmenter.reset(areas.get(stem))
            clock_s = _clock_s(footage)
        with blamed_on(footage.file, stem):
            window = _cropped(crop, image) if crop else footage.window
            tissue, second = image[window], next(seconds)[window] if right else None
            sight = (
                segmenter.step(tissue, clock_s[index], second)
                if footage.streamed
                else segmenter.still(tissue, second)
            )
        _write(folder, stem, image, window, sight)
        if sight.refusal:
            refusals.setdefault(sight.refusal, []).append(stem)
        corner = (
            (0, 0) if crop or not sight.area else (sight.area.window[1].start, sight.area.window[0].start)
        )
        for vessel in sight.vessels:
            facts = {"frame": index, "image": stem, "time_s": time_s}
            rows.append(facts | _describe(vessel, modality, window, corner, footage, bool(crop)))
    columns = {name: [row[name] for row in rows] for name in _COLUMNS}
    text = ("image", "kind", "reason")
    write_table(folder / "vessels.csv", {n: v if n in text else np.array(v) for n, v in columns.items()})
    notes = [_refused(reason, names, len(stems)) for reason, names in refusals.items()]
    return Segmented(len(stems), rows, notes + _notes(footages, segmenter))


def _stream_areas(
    footages: list[Footage], segmenter: Segmenter, crop: tuple[int, int, int, int] | None
) -> dict[str, ScannedArea | None]:
    """By each stream's first stem. All its frames count, since the probe may begin in the air."""
    areas = {}
    for footage in footages:
        if footage.streamed:
            with blamed_on(footage.file):
                brightest = reduce(_brighter, map(eight_bit, islice(footage.images, len(footage.stems))))
                window = _cropped(crop, brightest) if crop else footage.window
                areas[footage.stems[0]] = segmenter.survey(brightest[window])
    return areas


def _brighter(first: Image, second: Image) -> Image:
    if first.shape[:2] != second.shape[:2]:
        raise InputError("the frames of this sequence differ in size", "Crop them alike")
    if first.ndim != second.ndim:  # Colour was switched on or off.
        first, second = np.atleast_3d(first), np.atleast_3d(second)
    return np.asarray(np.maximum(first, second))


def _refused(reason: str, stems: list[str], total: int) -> str:
    names = ", ".join(stems[:3]) + (", ..." if len(stems) > 3 else "")
    remedy = "Give --any-probe to look all the same, or your own --model"
    return f"No vessel is given in {len(stems)} of {total} frames ({names}): {reason}. {remedy}."


def _rescaled(footage: Footage, spacing_mm: float) -> Footage:
    notes = tuple(note for note in footage.notes if "scale" not in note)
    return footage._replace(spacing_mm=(spacing_mm, spacing_mm), notes=notes)


def _clock_s(footage: Footage) -> Floats:
    timed = np.isfinite(footage.time_s).all()
    return footage.time_s if timed else np.arange(len(footage.stems)) / ASSUMED_RATE_HZ


def _cropped(crop: tuple[int, int, int, int], image: Image) -> Window:
    left, top, width, height = crop
    if min(crop) < 0 or left + width > image.shape[1] or top + height > image.shape[0]:
        cause = f"the crop reaches outside the picture's {image.shape[1]} by {image.shape[0]} pixels"
        raise InputError(cause, "Give its left, top, width and height")
    return slice(top, top + height), slice(left, left + width)


def _notes(footages: list[Footage], segmenter: Segmenter) -> list[str]:
    notes = list(dict.fromkeys(note for footage in footages for note in footage.notes))
    if any(one.streamed and not np.isfinite(one.time_s).all() for one in footages):
        notes.append(
            f"The frames have no times, so {ASSUMED_RATE_HZ:g} Hz is assumed. State it as in INPUT@25Hz."
        )
    if any(pane["probe_row"] not in (None, pane["top"]) for one in footages for pane in one.panes):
        notes.append("Depth is from the probe's face, which the DICOM file places by its reference pixel.")
    if not all(footage.spacing_mm or footage.panes for footage in footages):
        notes.append("Sizes are in pixels only, as the scale is unknown. Give it with --spacing.")
    if not segmenter.bounded:
        notes.append("Sizes have no 95% bounds. Measure this network's with 'trocar vein evaluate --bounds'.")
    return notes


def _check_output(folder: Path, stems: list[str], inputs: list[Path]) -> None:
    """Masks may replace an earlier run's, but never images or the masks that a person drew."""
    for written in (folder, folder / "overlays"):
        refuse_overwriting(written, *inputs)
    existing = [path for stem in stems if (path := folder / f"{stem}.png").exists()]
    for path in existing:
        refuse_overwriting(path, *inputs)
    if existing and not (folder / "overlays").is_dir():
        raise InputError("this file would be replaced by a mask", "Name an empty folder", file=existing[0])


def _write(folder: Path, stem: str, image: Image, window: Window, sight: Sight) -> None:
    write_image(folder / "overlays" / f"{stem}.jpg", overlay(image[window], sight))
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[window] = sight.mask
    write_image(folder / f"{stem}.png", mask)
    if sight.disparity_px is not None:
        disparity_px = np.full(mask.shape, np.nan, np.float32)
        disparity_px[window] = sight.disparity_px
        write_image(folder / "disparity" / f"{stem}.pfm", disparity_px)


def _describe(
    vessel: Vessel,
    modality: Modality,
    window: Window,
    corner: tuple[int, int],
    footage: Footage,
    is_cropped: bool,
) -> dict[str, Any]:
    """`corner` is the scanned area's left and top within the window."""
    column_px, row_px = vessel.column_px + window[1].start, vessel.row_px + window[0].start
    left, top = window[1].start + corner[0], window[0].start + corner[1]
    downwards, spacing_mm = 1, footage.spacing_mm
    if pane := footage.pane_at(column_px, row_px):
        spacing_mm = spacing_mm or pane["spacing_mm"]
        left, top = (left, top) if is_cropped else (pane["left"], pane["top"])
        if pane["probe_row"] is not None:
            # A picture from inside the body may be shown with the probe at the bottom.
            top, downwards = (
                pane["probe_row"],
                1 if 2 * pane["probe_row"] < pane["top"] + pane["bottom"] else -1,
            )
    across_mm, down_mm = spacing_mm[:2] if spacing_mm else (math.nan, math.nan)
    pixel_mm, bounds_px = math.sqrt(across_mm * down_mm), dict(zip(_BOUNDS, vessel[-3:], strict=True))
    return {
        "track": vessel.track,
        "kind": vessel.kind.name.lower(),
        "reason": vessel.reason,
        "confidence": round(vessel.confidence, 3),
        "column_px": round(column_px, 2),
        "row_px": round(row_px, 2),
        "diameter_px": round(vessel.diameter_px, 2),
        "across_mm": round((column_px - left + 0.5) * across_mm, 3),
        "depth_mm": round(downwards * (row_px - top + 0.5) * down_mm, 3) if modality == "us" else math.nan,
        "diameter_mm": round(vessel.diameter_px * pixel_mm, 3),
        **{f"{name}_px": round(bound_px, 2) for name, bound_px in bounds_px.items()},
        **{f"{name}_mm": round(bound_px * pixel_mm, 3) for name, bound_px in bounds_px.items()},
    }
