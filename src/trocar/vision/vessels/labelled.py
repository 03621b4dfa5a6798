"""A lab's images with their masks, for training and for scoring."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.formats.images import Image, list_images, page_count, read_frames
from trocar.formats.masks import MASK_SUFFIXES, mask_stem, read_drawings
from trocar.vision.vessels.labels import Mask, Modality
from trocar.vision.vessels.meanings import Meanings, evident_meanings, labels_of, stated_meanings
from trocar.vision.vessels.planes import eight_bit


class Still(NamedTuple):
    image: Image
    labels: Mask


class Case(NamedTuple):
    """A still, or the frames of one clip."""

    group: str
    """Cases of one group, such as a person, stay on one side of a split."""
    files: list[tuple[Path, Path]]
    """Each image with its mask."""
    meanings: Meanings

    def names(self) -> list[str]:
        """One for each frame."""
        counts = [(image.name, page_count(image)) for image, _ in self.files]
        return [
            f"{name}, page {page + 1}" if count > 1 else name
            for name, count in counts
            for page in range(count)
        ]

    def read(self) -> Iterator[Still]:
        for image_file, mask_file in self.files:
            for image, drawing in zip_longest(read_frames(image_file), read_drawings(mask_file)):
                if image is None or drawing is None:
                    cause = f"the mask has {'more' if image is None else 'fewer'} pages than its image"
                    raise InputError(cause, "Save a mask for each page", file=mask_file)
                with blamed_on(mask_file):
                    labels = _fitted(labels_of(drawing, self.meanings), drawing.corner, image.shape[:2])
                yield Still(eight_bit(image), labels)


def _fitted(labels: Mask, corner: tuple[int, int] | None, shape: tuple[int, ...]) -> Mask:
    if corner is not None:
        margins = np.column_stack([corner, np.subtract(shape, labels.shape) - corner])
        labels = np.pad(labels, margins) if margins.min() >= 0 else labels
    if labels.shape != shape:
        cause = f"the mask is {labels.shape[::-1]} pixels, and its image {shape[::-1]}"
        turned = ", drawn on the image as its EXIF rotation turns it" * (labels.shape == shape[::-1])
        raise InputError(cause, f"Save both at one size{turned}")
    return labels


def list_cases(folder: PathLike, modality: Modality, labels: str | None = None) -> list[Case]:
    """From `index.csv` (image, mask and perhaps group), or else from `images` and `masks`, matched by stem.

    A folder inside `images` is a clip, and so is a TIFF of several pages. `labels` is like
    "1=artery,2=vein", and makes other values background.
    """
    root = Path(folder)
    index = next((file for file in sorted(root.glob("*")) if file.name.lower() == "index.csv"), None)
    listed = _indexed(index) if index else _by_stem(root)
    masks = [mask for _, files in listed for _, mask in files]
    meanings = stated_meanings(labels) if labels else evident_meanings(masks, modality)
    return [Case(group, files, meanings) for group, files in listed]


def _indexed(file: Path) -> list[tuple[str, list[tuple[Path, Path]]]]:
    from trocar.formats.tables import read_table

    root, index = file.parent, read_table(file)
    images, masks = (
        [PureWindowsPath(path).as_posix() for path in index.text(index.select(name)[0])]
        for name in ("image", "mask")
    )
    for row, paths in enumerate(zip(images, masks, strict=True)):
        if "." in paths:
            raise InputError(
                "an image or a mask is not named", "Name both", file=file, place=index.place(row)
            )
    groups = index.text(name) if (name := index.find("group")) else images
    rows = zip(groups, images, masks, strict=True)
    return [(group or image, [(root / image, root / mask)]) for group, image, mask in rows]


def _by_stem(root: Path) -> list[tuple[str, list[tuple[Path, Path]]]]:
    if not ((root / "images").is_dir() and (root / "masks").is_dir()):
        raise InputError("it holds neither index.csv nor the folders images and masks", "Add them", file=root)

    def pairs(clip: str) -> list[tuple[Path, Path]]:
        masks: dict[str, Path] = {}
        for mask in list_images(root / "masks" / clip, MASK_SUFFIXES):
            if (other := masks.setdefault(mask_stem(mask), mask)) != mask:
                raise InputError(f"{other.name} is a mask of the same image", "Keep one", file=mask)
        images = list_images(root / "images" / clip)
        if lone := next((image for image in images if image.stem not in masks), None):
            raise InputError("this image has no mask", f"Add {Path('masks', clip, lone.stem)}.png", file=lone)
        return [(image, masks[image.stem]) for image in images]

    entries = [entry for entry in sorted((root / "images").iterdir()) if not entry.name.startswith(".")]
    clips = [(entry.name, pairs(entry.name)) for entry in entries if entry.is_dir()]
    stills = pairs("") if not clips or any(map(Path.is_file, entries)) else []
    return clips + [(pair[0].name, [pair]) for pair in stills]
