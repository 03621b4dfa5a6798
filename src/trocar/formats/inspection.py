"""What a file holds, and what is wrong with it."""

from pathlib import Path
from typing import Any

import numpy as np

from trocar.core import limits
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.estimation.poses import advancing
from trocar.formats.plus.config import ConfigPaths, PlusConfig
from trocar.formats.plus.sequence import pixel_size_mm
from trocar.formats.sources import open_source
from trocar.formats.streams import Stream

_GAP_INTERVALS = 3
_CAMERAS_MARKS = {
    **dict.fromkeys((".yaml", ".yml", ".json", ".npz"), b""),
    ".xml": b"opencv_storage",
    ".txt": b"Camera-0",
}
"""What a stereo calibration of each suffix holds."""


def inspect(path: PathLike, config: ConfigPaths | None = None) -> dict[str, Any]:
    """Every image is decoded, so damage shows here. `config` is a PLUS XML file, for a sequence's scale."""
    if cameras := _cameras(Path(path)):
        return cameras
    if Path(path).suffix.lower() == ".xml":
        return _configuration(PlusConfig.load(path))
    source = open_source(path)
    spacing_mm, notes = source.spacing_mm, list(source.notes)
    if config and (scale := _configuration(PlusConfig.load(config))["spacing_mm"]):
        spacing_mm, notes = scale, [note for note in notes if "scale" not in note]
    time_s = np.concatenate([[], *(stream.time_s[advancing(stream.time_s)] for stream in source.streams)])
    summaries = []
    for stream in source.streams:
        try:
            repeated = _repeats(stream)
        except InputError as error:
            if not source.format.endswith("bag"):
                raise
            repeated = None
            notes.append(f"{error.place} cannot be decoded: {error.cause}.")
        summaries.append(_summary(stream, repeated))
    return {
        "format": source.format,
        "frames": source.frames,
        "spacing_mm": spacing_mm,
        "duration_s": np.ptp(time_s) if len(time_s) else None,
        **source.details,
        "streams": summaries,
        "notes": notes,
    }


def _summary(stream: Stream, repeated: int | None) -> dict[str, Any]:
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
        "repeated": repeated,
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


def _cameras(path: Path) -> dict[str, Any] | None:
    """None unless it is a stereo calibration."""
    mark = _CAMERAS_MARKS.get(path.suffix.lower())
    if mark is None or path.name == "metadata.yaml" or not path.is_file():
        return None
    if path.stat().st_size > limits.CAMERAS_BYTES.most or mark not in path.read_bytes():
        return None
    from trocar.formats.stereo_calibration import read_stereo_calibration

    try:
        cameras = read_stereo_calibration(path)
    except InputError as error:
        if error.cause.startswith(("the calibration lacks K1", "cannot parse")):
            return None
        raise
    return {
        "format": "stereo calibration",
        "frames": 0,
        "spacing_mm": None,
        "baseline_mm": cameras.baseline_mm,
        "image_size": cameras.size,
        "cameras": [
            {
                "eye": eye,
                "focal_px": np.diag(matrix)[:2],
                "centre_px": matrix[:2, 2],
                "distortion": distortion,
            }
            for eye, (matrix, distortion) in zip(("left", "right"), cameras.lenses, strict=False)
        ],
        "notes": ["The calibration states no unit, and was read as mm."] if cameras.inferred_unit else [],
    }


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
