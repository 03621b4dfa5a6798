"""DICOM ultrasound: stills and cines, with the scale that their regions give."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from isal import isal_zlib
from numpy.typing import NDArray
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    JPEGExtended12Bit,
    JPEGLossless,
    JPEGLosslessSV1,
    JPEGLSTransferSyntaxes,
    MPEGTransferSyntaxes,
)

from trocar.core import limits
from trocar.core.errors import InputError, MissingExtraError
from trocar.core.samples import Kind
from trocar.formats.dicom_decoding import stored_frames
from trocar.formats.dicom_frames import frame_spacings_mm, frame_times
from trocar.formats.streams import Source, Stream

_GDCM_SYNTAXES = (JPEGLossless, JPEGLosslessSV1, *JPEGLSTransferSyntaxes)
_META_START = 144
"""After the preamble, the mark DICM and the element that gives the length of the rest."""
_CENTIMETRES = 3
_TWO_DIMENSIONAL = 1
_JPEG_PROBE_PIXELS = 10_000

Pixel = tuple[float, float]
"""Column and row."""


class Region(NamedTuple):
    """A rectangle of the screen, with both corners inside it (DICOM PS3.3, C.8.5.5)."""

    left: int
    top: int
    right: int
    bottom: int
    spacing_mm: tuple[float, float] | None
    """None for a trace, a spectrum or a grey bar."""
    stale: bool
    """It overruns the image, so the image was resized after the scanner measured it."""
    probe_row: float | None = None
    """The row of the screen at which depth is zero. Under a zoom it lies outside the region."""

    def holds(self, pixel: Pixel) -> bool:
        return self.left <= pixel[0] <= self.right and self.top <= pixel[1] <= self.bottom


def read_dicom(path: Path) -> Source:
    """Frames come as grey or RGB, whatever the file stores. Nothing about the patient is read out."""
    with _explained(path):
        _check_deflated_size(path)
        header = pydicom.dcmread(path, stop_before_pixels=True)
        if "Rows" not in header or "Columns" not in header:
            raise _no_image(path, header)
        _check_decodable(path, header)
        count = max(1, int(header.get("NumberOfFrames") or 1))
        limits.FRAMES.check(count, path)
        limits.IMAGE_PIXELS.check(header.Rows * header.Columns, path)
        regions = _regions(header)
        time_s, time_doubt = frame_times(header, count)
        spacing_mm, doubt = _spacing_mm(header, regions)
        is_colour = not header.PhotometricInterpretation.startswith("MONOCHROME")
        details = {
            "colour_space": str(header.PhotometricInterpretation),
            "transfer_syntax": header.file_meta.TransferSyntaxUID.name,
            "regions": [region._asdict() for region in regions],
        }
    shape = (header.Rows, header.Columns, 3) if is_colour else (header.Rows, header.Columns)
    images = Stream(
        "Image", Kind.IMAGE, time_s, np.ones(count, bool), lambda: _frames(path, header, count), shape
    )
    return Source(path, "DICOM", count, [images], spacing_mm, details, [*filter(None, (doubt, time_doubt))])


def distance_mm(source: Source, start: Pixel, end: Pixel) -> float:
    """What a caliper between two pixels measures."""
    regions = [Region(**region) for region in source.details.get("regions", ())]
    scaled = [region for region in regions if region.spacing_mm]
    if (source.spacing_mm is None and not scaled) or any(region.stale for region in scaled):
        cause = "the scale is unreliable, as the image was resized" if scaled else "the scale is unknown"
        raise InputError(cause, "Measure in the scanner's original export", file=source.path)
    height, width = source.stream(None, Kind.IMAGE).shape[:2]
    scaled = scaled or [Region(0, 0, width - 1, height - 1, source.spacing_mm, False)]  # type: ignore[arg-type]
    for region in scaled:
        if region.spacing_mm and region.holds(start) and region.holds(end):
            return math.hypot(*np.subtract(end, start) * region.spacing_mm)
    listed = "; ".join(f"{region.left},{region.top} to {region.right},{region.bottom}" for region in scaled)
    raise InputError("no calibrated region holds both points", f"The regions are {listed}", file=source.path)


def _no_image(path: Path, header: pydicom.Dataset) -> InputError:
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    if kind and kind.keyword and "Image" not in kind.name:
        return InputError(
            f"this DICOM file ({kind.name}) holds no image", "Give an image or a cine", file=path
        )
    return InputError("it holds no image, or is truncated", "Export the image again", file=path)


def _check_decodable(path: Path, header: pydicom.Dataset) -> None:
    syntax = header.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
        if not decoder.is_available and syntax in _GDCM_SYNTAXES:
            error = MissingExtraError.for_feature(f"its transfer syntax, {syntax.name},", "dicom")
            error.file = path
            raise error
        is_read = decoder.is_available and (syntax != JPEGExtended12Bit or header.BitsStored <= 8)
    except NotImplementedError:
        is_read = False
    if not is_read:
        remedy = "Export it uncompressed, or as JPEG Baseline, JPEG Lossless or RLE"
        remedy += ", or as an MP4 video" * (syntax in MPEGTransferSyntaxes)
        raise InputError(f"its transfer syntax, {syntax.name}, is not supported", remedy, file=path)


def _check_deflated_size(path: Path) -> None:
    """pydicom unpacks the whole of such a file, even for its header."""
    meta = read_file_meta_info(path)
    if meta.get("TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
        return
    inflater, size = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS), 0
    with path.open("rb") as file:
        file.seek(_META_START + meta.FileMetaInformationGroupLength)
        while not inflater.eof and (data := file.read(1 << 12)):
            limits.PIXEL_BYTES.check(size := size + len(inflater.decompress(data)), path)


def _regions(header: pydicom.Dataset) -> list[Region]:
    regions = []
    for item in header.get("SequenceOfUltrasoundRegions", ()):
        # GDCM, and so ITK, writes a region without corners.
        left, top = item.get("RegionLocationMinX0") or 0, item.get("RegionLocationMinY0") or 0
        right = item.get("RegionLocationMaxX1") or header.Columns - 1
        bottom = item.get("RegionLocationMaxY1") or header.Rows - 1
        across, down = (abs(item.get(f"PhysicalDelta{axis}") or 0.0) * 10 for axis in "XY")
        in_cm = all(item.get(f"PhysicalUnits{axis}Direction") == _CENTIMETRES for axis in "XY")
        is_picture = item.get("RegionSpatialFormat", _TWO_DIMENSIONAL) == _TWO_DIMENSIONAL
        spacing_mm = (across, down) if in_cm and is_picture and across > 0 and down > 0 else None
        # Philips gives the width where the standard wants the last column, so one pixel over is allowed.
        stale = right > header.Columns or bottom > header.Rows
        probe_row = None
        if spacing_mm and (reference := item.get("ReferencePixelY0")) is not None:
            probe_row = (
                top + reference - (item.get("ReferencePixelPhysicalValueY") or 0) / item.PhysicalDeltaY
            )
        regions.append(Region(left, top, right, bottom, spacing_mm, stale, probe_row))
    return regions


def _spacing_mm(header: pydicom.Dataset, regions: list[Region]) -> tuple[tuple[float, ...] | None, str]:
    """The one scale of the image, or why there is none."""
    scales = [region.spacing_mm for region in regions if region.spacing_mm]
    if any(region.stale and region.spacing_mm for region in regions):
        return None, (
            f"The scale is unreliable (stale): the region that gives {scales[0][0]:.4f} mm a pixel "
            "overruns the image, so the image was resized."
        )
    if scales and not np.allclose(scales, scales[0], rtol=1e-3):
        return None, "The regions differ in scale, so the image has no single one."
    if scales:
        return scales[0], ""
    stated, *others = frame_spacings_mm(header)
    if not all(np.allclose(other, stated, rtol=1e-3) for other in others):
        return None, "The frames differ in scale, so the file has no single one."
    # Converters write a spacing of 1 where they know none.
    if len(stated) == 2 and (stated > 0).all() and (stated != 1).any():
        return tuple(stated[::-1].tolist()), ""
    return None, "The scale is unknown: no region gives one."


def _frames(path: Path, header: pydicom.Dataset, count: int) -> Iterator[NDArray[Any]]:
    decoded = stored_frames(path, header.file_meta.TransferSyntaxUID)
    for index in range(count):
        with _explained(path, f"frame {index + 1} of {count}"):
            frame = _displayed(next(decoded), header)
        yield frame


def _displayed(frame: NDArray[Any], header: pydicom.Dataset) -> NDArray[Any]:
    frame = frame.astype(frame.dtype.name, copy=False)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(frame, header)[..., :3]
        # Some scanners keep 8-bit colours in the low half of 16-bit entries.
        is_deep = colours.dtype.itemsize > 1 and colours.max() > 255
        return (colours >> 8 if is_deep else colours).astype(np.uint8)
    if header.PhotometricInterpretation == "MONOCHROME1":
        return np.asarray((1 << header.BitsStored) - 1 - frame if frame.dtype.kind == "u" else ~frame)
    if header.PhotometricInterpretation == "RGB" and frame.dtype == np.uint8 and _is_luma_and_chroma(frame):
        return convert_color_space(frame, "YBR_FULL", "RGB")
    return frame


def _is_luma_and_chroma(frame: NDArray[Any]) -> bool:
    """Ultrasound is mostly grey. Grey in YBR that is labelled RGB has its last two channels at 128."""
    step = max(1, round(math.sqrt(frame[..., 0].size / _JPEG_PROBE_PIXELS)))
    first, *others = np.moveaxis(frame[::step, ::step].astype(int), -1, 0)
    centred = (abs(others[0] - 128) < 6) & (abs(others[1] - 128) < 6)
    return bool(np.mean(centred & (abs(first - 128) > 24)) > 0.5)


@contextmanager
def _explained(path: Path, place: str = "") -> Iterator[None]:
    """pydicom reports damage through any exception, and its words may quote the patient's details."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MissingExtraError):
        raise
    except InvalidDicomError:
        cause = "this is not a DICOM file, or is one without the file header"
        raise InputError(cause, "Export it as DICOM Part 10", file=path) from None
    except Exception:
        cause = "it is truncated, damaged or in an encoding that cannot be decoded"
        raise InputError(cause, "Export it again, uncompressed", file=path, place=place) from None
