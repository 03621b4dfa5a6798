"""What a file holds, and what is wrong with it."""

from pathlib import Path
from typing import Any

import numpy as np

from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.estimation.poses import advancing
from trocar.formats.plus.config import ConfigPaths, PlusConfig
from trocar.formats.plus.sequence import pixel_size_mm
from trocar.formats.sources import open_source
from trocar.formats.streams import Stream

_GAP_INTERVALS = 3


def inspect(path: PathLike, config: ConfigPaths | None = None) -> dict[str, Any]:
    """Every image is decoded, so damage shows here. `config` is a PLUS XML file, for a sequence's scale."""
    if Path(path).suffix.lower() == ".xml":
        return _configuration(PlusConfig.load(path))
    source = open_source(path)
    spacing_mm, notes = source.spacing_mm, list(source.notes)
    if config and (scale := _configuration(PlusConfig.load(config))["spacing_mm"]):
        spacing_mm, notes = scale, [note for note in notes if "scale" not in note]
    time_s = np.concatenate([[], *(stream.time_s[advancing(stream.time_s)] for stream in source.streams)])
    return {
        "format": source.format,
        "frames": source.frames,
        "spacing_mm": spacing_mm,
        "duration_s": np.ptp(time_s) if len(time_s) else None,
        **source.details,
        "streams": [_summary(stream) for stream in source.streams],
        "notes": notes,
    }


def _summary(stream: Stream) -> dict[str, Any]:
    in_order = advancing(stream.time_s)
    steps_s = np.diff(stream.time_s[in_order])
    timing = {"rate_hz": None, "gaps": 0, "longest_step_s": None}
    if len(steps_s):
        is_gap = steps_s > _GAP_INTERVALS * np.median(steps_s)
        # Stamps made on arrival come in bursts, and then the long steps are no gaps in the sampling.
        usual_s = steps_s if steps_s[is_gap].sum() > steps_s.sum() / 2 else steps_s[~is_gap]
        timing = {"rate_hz": 1 / usual_s.mean(), "gaps": is_gap.sum(), "longest_step_s": steps_s.max()}
    return {
        "name": stream.name,
        "kind": stream.kind,
        "shape": stream.shape or None,
        "unit": stream.unit,
        "samples": len(stream),
        "invalid": np.sum(~stream.valid),
        "repeated": _repeats(stream),
        **timing,
        "out_of_order": np.sum(~in_order & np.isfinite(stream.time_s)),
    }


def _repeats(stream: Stream) -> int | None:
    """Valid samples that equal the one before, as from a frozen tracker or video."""
    if stream.kind is Kind.IMAGE:
        count, previous = 0, None
        for image, valid in zip(
            with_progress(stream.values(), "Decoding", len(stream)), stream.valid, strict=True
        ):
            count += bool(valid and previous is not None and np.array_equal(image, previous))
            previous = image
        return count
    if stream.kind in (Kind.TEXT, None):
        return None
    values = stream.array().reshape(len(stream), -1)
    return int((values[1:] == values[:-1]).all(axis=1).sum())


def _configuration(config: PlusConfig) -> dict[str, Any]:
    transforms = config.transforms
    scales = (pixel_size_mm(matrix) for name, matrix in transforms.items() if name.startswith("ImageTo"))
    return {
        "format": "PLUS configuration",
        "frames": 0,
        "spacing_mm": next((scale for scale in scales if not np.allclose(scale, 1)), None),
        "transforms": [
            {"name": name, "mirrored": np.linalg.det(matrix) < 0, "matrix": matrix}
            for name, matrix in transforms.items()
        ],
        "notes": [],
    }
