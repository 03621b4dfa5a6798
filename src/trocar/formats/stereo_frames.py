"""Stereo pairs from two stills, videos or folders, or from one that holds both eyes."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal

import numpy as np

from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.formats.images import Image, read_frames

Layout = Literal["side-by-side", "top-bottom"]


def read_pairs(
    left: PathLike, right: PathLike | None = None, layout: Layout | None = None
) -> Iterator[tuple[Image, Image]]:
    """Without `right`, each frame is halved: by default across its longer side, with the left eye first."""
    if right is None:
        for frame in read_frames(left):
            axis = int(layout == "side-by-side" if layout else frame.shape[1] > frame.shape[0])
            if frame.shape[axis] % 2:
                cause = f"a frame of {frame.shape[1]}x{frame.shape[0]} does not halve into two eyes"
                raise InputError(cause, "Give the right image too", file=left)
            first, second = np.split(frame, 2, axis)
            yield first, second
        return
    for count, (one, other) in enumerate(zip_longest(read_frames(left), read_frames(right))):
        if one is None or other is None:
            raise InputError(
                f"this eye ends after {count} frames, before the other",
                "Give two recordings of the same length",
                file=left if one is None else right,
            )
        yield one, other
