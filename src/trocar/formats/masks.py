"""Masks as labelling tools export them: grey, palette, colour, transparent, or a Slicer segmentation."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from trocar.core.errors import InputError, blamed_on
from trocar.formats.images import IMAGE_SUFFIXES, Image, image_bytes, opened_pages, read_frames
from trocar.formats.raster_headers import SUFFIXES, open_raster

MASK_SUFFIXES = (*IMAGE_SUFFIXES, ".gif", ".nrrd", ".mha")

_COLOUR = 1 << 24
"""Added to 0xRRGGBB, so that no colour is taken for a number."""


class Drawing(NamedTuple):
    values: NDArray[Any]
    """A whole number for each pixel, 0 where nothing is drawn."""
    names: dict[int, str]
    """What else the file calls a value: a segment's name, or a palette's colour."""
    corner: tuple[int, int] | None = None
    """The row and column in the image at which it starts, if the tool may have cropped it."""

    def used(self) -> list[int]:
        return list(np.unique(self.values[self.values > 0]).tolist())


def spelt_value(value: int) -> str:
    return f"#{value - _COLOUR:06x}" if value >= _COLOUR else str(value)


def mask_stem(path: Path) -> str:
    return path.stem.removesuffix(".seg") if path.suffix.lower() == ".nrrd" else path.stem


def read_drawings(path: Path) -> Iterator[Drawing]:
    """One for each page or slice."""
    with blamed_on(path):
        if path.suffix.lower() in SUFFIXES:
            yield from _segmentation(path)
            return
        with opened_pages(image_bytes(path)) as (file, pages):
            is_plain = file.mode != "P" and not file.has_transparency_data
            drawings = [] if is_plain else [_layer(file, page) for page in pages]
        yield from (Drawing(_values(frame), {}) for frame in read_frames(path)) if is_plain else drawings


def _layer(file: PIL.Image.Image, page: int) -> Drawing:
    file.seek(page)
    upright = PIL.ImageOps.exif_transpose(file)
    rgba = np.asarray(upright.convert("RGBA"))
    alpha, colours = rgba[..., 3], _values(rgba[..., :3])
    # Tools paint at any opacity, and soften the edge.
    shown = alpha >= (int(alpha.min()) + int(alpha.max())) / 2
    if upright.mode == "P":
        indices = np.asarray(upright)
        # Labelling tools keep the numbers in the indices. Programs that shrink a file order them anyhow.
        is_background = colours == 0 if shown.all() else ~shown
        if not is_background.any() or is_background[indices == 0].all():
            used, first = np.unique(indices, return_index=True)
            names = zip(used.tolist(), map(spelt_value, colours.ravel()[first].tolist()), strict=True)
            return Drawing(indices * shown, {index: name for index, name in names if name[0] == "#"})
    is_black_ink = not shown.all() and not colours[shown].any()
    return Drawing(shown * (255 if is_black_ink else colours), {})


def _values(pixels: Image) -> NDArray[Any]:
    if pixels.dtype.kind != "u" and not ((pixels >= 0) & (pixels == np.floor(pixels))).all():
        raise InputError("a mask holds whole numbers from 0, not probabilities", "Apply a threshold")
    whole = pixels if pixels.dtype.itemsize < 4 else np.minimum(pixels, _COLOUR - 1).astype(np.uint32)
    if pixels.ndim == 2:
        return whole
    red, green, blue = np.moveaxis(whole.astype(np.uint32), -1, 0)
    shift = 8 * (pixels.dtype.itemsize == 2)
    colour = _COLOUR | red >> shift << 16 | green >> shift << 8 | blue >> shift
    return np.asarray(np.where((red == green) & (green == blue), red, colour))


def _segmentation(path: Path) -> Iterator[Drawing]:
    """Slicer keeps segments that overlap in layers, each with values of its own."""
    raster = open_raster(path)
    fields, voxels = raster.fields, raster.array()
    layered = [axis for axis, role in enumerate(raster.roles) if role != "space"]
    layers = np.moveaxis(voxels, layered[0], 0) if layered and voxels.ndim == 4 else voxels[None]
    layers = layers.reshape(len(layers), -1, *layers.shape[-2:])
    slices = _values(layers.reshape(-1, layers.shape[-1])).reshape(layers.shape)
    segments = [found[1] for key in fields if (found := re.fullmatch(r"(Segment\d+)_Name", key))]
    values, names, parts = slices.max(axis=0), {}, {}
    try:
        for number, segment in enumerate(segments):
            # Before Slicer 4.11, each segment had a layer to itself.
            layer = int(fields.get(f"{segment}_Layer", number if len(slices) > 1 else 0))
            value = int(fields.get(f"{segment}_LabelValue", 1))
            if len(slices) > 1:
                parts[number + 1] = slices[layer] == value
            names[number + 1 if len(slices) > 1 else value] = fields[f"{segment}_Name"]
        offset = fields.get("Segmentation_ReferenceImageExtentOffset")
        column, row, first = map(int, (offset or "0 0 0").split())
    except (ValueError, IndexError):
        raise InputError("its segments do not match its layers", "Save it again from 3D Slicer") from None
    # Where segments overlap, the smaller shows: a vessel, and not the tissue around it.
    for number, inside in sorted(parts.items(), key=lambda part: -np.count_nonzero(part[1])):
        values = np.where(inside, number, values)
    if first:
        remedy = "Save it again without 'Crop to minimum extent'"
        raise InputError(f"the segmentation is cropped, and starts at slice {first}", remedy)
    for one in values:
        yield Drawing(one, names, (row, column) if offset else None)
