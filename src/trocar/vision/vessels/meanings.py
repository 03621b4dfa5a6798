"""Which of the values, colours or segments in a lab's masks are veins and arteries."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from trocar.core.errors import InputError, unknown_name
from trocar.formats.masks import Drawing, read_drawings, spelt_value
from trocar.vision.vessels.labels import Label, Mask, Modality

Meanings = Mapping[str, Label]
"""By a number, a colour such as `#ff0000`, or a segment's name in lower case."""

_WORDS = {"vein": Label.VEIN, "artery": Label.ARTERY, "vessel": Label.UNKNOWN, "unlabelled": Label.UNLABELLED}
_OWN_NUMBERS = {str(label.value): label for label in Label}
_LARGEST_VESSEL_SHARE = 0.6


def labels_of(drawing: Drawing, meanings: Meanings) -> Mask:
    labels = np.full(drawing.values.shape, meanings.get("0", Label.BACKGROUND), np.uint8)
    for value in drawing.used():
        by_number = meanings.get(spelt_value(value), Label.BACKGROUND)
        labels[drawing.values == value] = meanings.get(drawing.names.get(value, "").lower(), by_number)
    return labels


def stated_meanings(labels: str) -> Meanings:
    meanings = {}
    for entry in labels.lower().split(","):
        if not (parts := re.fullmatch(r"\s*0*([^=:]*[^=:\s])\s*[=:]\s*(\w+)\s*", entry)):
            raise InputError(
                f"{entry!r} names no mask value", "Write it like 1=artery,2=vein", place="--labels"
            )
        if parts[2] not in _WORDS:
            raise unknown_name("label", parts[2], _WORDS, place="--labels")
        meanings[parts[1]] = _WORDS[parts[2]]
    return meanings


def evident_meanings(masks: Iterable[Path], modality: Modality) -> Meanings:
    """One value marks vessels, whatever it is. Several must be trocar's own numbers, or named for a kind."""
    used: dict[str, Path] = {}
    shares = []
    for mask in masks:
        for drawing in read_drawings(mask):
            used |= {_key(drawing, value): mask for value in drawing.used()}
            shares.append(np.count_nonzero(drawing.values) / drawing.values.size)
    named = {key: label for key in used if (label := _named_kind(key)) is not None}
    if len(used) == 1:
        ((key, mask),) = used.items()
        if min(shares) > _LARGEST_VESSEL_SHARE:
            remedy = f"Give --labels 0=vessel if that is the background, or else --labels '{key}=vessel'"
            raise InputError(f"the value {key} covers most of every mask", remedy, file=mask)
        return named or {key: Label.UNKNOWN if modality == "us" else Label.VEIN}
    if strange := [key for key in used if key not in _OWN_NUMBERS and key not in named]:
        example = ",".join(map("=".join, zip(used, ("artery", "vein"), strict=False)))
        remedy = f"Say what the values mean, as in --labels '{example}'; and save masks as PNG, not JPEG"
        cause = f"the mask holds the value {strange[0]}, one of {len(used)} in the masks"
        raise InputError(cause, remedy, file=used[strange[0]])
    return _OWN_NUMBERS | named


def _key(drawing: Drawing, value: int) -> str:
    """A segment's number changes from file to file, and a palette's does not."""
    name = drawing.names.get(value, "#").lower()
    return spelt_value(value) if name.startswith("#") else name


def _named_kind(name: str) -> Label | None:
    kinds = {label for word, label in _WORDS.items() if word in re.findall("[a-z]+", name)}
    return kinds.pop() if len(kinds) == 1 else None
