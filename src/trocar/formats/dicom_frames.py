"""When each frame of a DICOM file was taken and at what scale, from the tags of either generation."""

from typing import Any

import numpy as np
import pydicom
from pydicom.tag import Tag
from pydicom.valuerep import DT

from trocar.core.arrays import Floats

_DISPLAY_RATE = (
    "The file gives only a rate to show it at, {:g} Hz, which is taken for the scanner's. "
    "State another after the file's name, as in @25Hz."
)


def frame_times(header: pydicom.Dataset, count: int) -> tuple[Floats, str]:
    """Seconds from the first frame or NaN, and any doubt about them (PS3.3, C.7.6.5).

    Scanners fill the tags that they do not use with zeros, so a tag counts only if its times advance.
    """
    steps_ms = _numbers(header, "FrameTimeVector")
    # The standard starts the vector with a zero, which some leave out.
    by_vector = np.cumsum([0, *(steps_ms[1:] if len(steps_ms) == count else steps_ms)]) / 1e3
    frames = np.arange(count, dtype=np.float64)
    by_step = frames * _positive(header, "FrameTime") / 1e3
    names_step = Tag("FrameTime") in np.ravel(header.get("FrameIncrementPointer") or [])
    stated = [by_step, by_vector] if names_step else [by_vector, by_step]
    for time_s in (*stated, *_enhanced_times(header), frames / _positive(header, "CineRate")):
        if len(time_s) == count > 1 and time_s[-1] > 0 and (np.diff(time_s) >= 0).all():
            return time_s, ""
    rate_hz = _positive(header, "RecommendedDisplayFrameRate")
    if count == 1:
        return by_step, ""
    return frames / rate_hz, _DISPLAY_RATE.format(rate_hz) if rate_hz > 0 else ""


def frame_spacings_mm(header: pydicom.Dataset) -> list[Floats]:
    """Between rows, then between columns: one pair, perhaps empty, or in an enhanced file one a frame."""
    measures = [item for item in _groups(header, "PixelMeasuresSequence") if item.get("PixelSpacing")]
    return [_numbers(item, "PixelSpacing") for item in measures or [header]]


def _enhanced_times(header: pydicom.Dataset) -> list[Floats]:
    offsets = [item.get("TemporalPositionTimeOffset") for item in _groups(header, "TemporalPositionSequence")]
    found = [np.array(offsets, float)]
    for keyword in ("FrameReferenceDateTime", "FrameAcquisitionDateTime"):
        stamps = [DT(item.get(keyword) or "") for item in _groups(header, "FrameContentSequence")]
        if None not in stamps:
            found.append(np.array([(stamp - stamps[0]).total_seconds() for stamp in stamps]))
    return [time_s - time_s[:1] for time_s in found]


def _groups(header: pydicom.Dataset, keyword: str) -> list[Any]:
    groups = (header.get(f"{scope}FunctionalGroupsSequence") or () for scope in ("Shared", "PerFrame"))
    return [item for scope in groups for group in scope for item in group.get(keyword) or ()]


def _numbers(dataset: pydicom.Dataset, keyword: str) -> Floats:
    value = dataset.get(keyword) or []
    # A value too long for its own type, as the vector of a long cine is, is stored as bytes.
    return np.ravel(value.split(b"\\") if isinstance(value, bytes) else value).astype(float)


def _positive(header: pydicom.Dataset, keyword: str) -> float:
    return next((number for number in _numbers(header, keyword) if 0 < number < np.inf), np.nan)
