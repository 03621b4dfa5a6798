"""What every stereo method takes and gives."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import kernel
from trocar.core.errors import InputError
from trocar.formats.images import Image

TRUSTED = 0.5
"""The confidence from which a pixel counts as measured. Filled-in pixels stay below it."""

SMALLEST_SIDE_PX = 8
_SAMPLE_SIDE = 64
_GLINT_RARITY = 50
"""Up to one pixel in this many may be far brighter than the scene."""


class Match(NamedTuple):
    """The left image's disparity, and how far each pixel of it can be trusted."""

    disparity: Image
    """Dense float32 pixels: left column x shows what right column x - disparity shows."""
    confidence: Image
    """Float32 from 0 to 1."""


def grey(image: Image) -> Image:
    """Of an 8-bit image. Weighs red and blue alike, so that RGB and BGR give the same result."""
    if image.ndim == 2:
        return image
    mixed = np.empty(image.shape[:2], np.uint8)
    _mix_channels(image.ravel(), mixed.ravel())
    return mixed


@kernel(_nrt=False)
def _mix_channels(colours: Image, mixed: Image) -> None:
    for pixel in range(len(mixed)):
        mixed[pixel] = (
            np.int16(colours[3 * pixel + 1]) * 2 + colours[3 * pixel] + colours[3 * pixel + 2] + 2
        ) >> 2


def shrunk(image: Image, by: int) -> Image:
    rows, columns = image.shape[0] // by, image.shape[1] // by
    return cv2.resize(image[: by * rows, : by * columns], (columns, rows), interpolation=cv2.INTER_AREA)


def checked_pair(left: ArrayLike, right: ArrayLike) -> tuple[Image, Image]:
    """Two contiguous 8-bit images of one shape, both grey or both of three channels."""
    eyes = [_checked(left, "left"), _checked(right, "right")]
    if eyes[0].shape[:2] != eyes[1].shape[:2]:
        sizes = " and ".join(f"{eye.shape[1]}x{eye.shape[0]}" for eye in eyes)
        raise InputError(f"the two images differ in size: {sizes}", "Give both eyes of one frame, uncropped")
    eyes = [_eight_bit(eye) for eye in eyes]
    if eyes[0].ndim != eyes[1].ndim:
        return grey(eyes[0]), grey(eyes[1])
    return eyes[0], eyes[1]


def _checked(eye: ArrayLike, name: str) -> Image:
    image = np.asarray(eye)
    if image.dtype.kind not in "buif" or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"the {name} image is an array of {image.dtype} with shape {image.shape}",
            "Give numbers as rows x columns, or as rows x columns x 3 for colour",
        )
    if min(image.shape[:2]) < SMALLEST_SIDE_PX:
        raise InputError(
            f"the {name} image has a side of under {SMALLEST_SIDE_PX} pixels", "Give a whole image"
        )
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"the {name} image holds NaN or infinity", "Set those pixels to 0")
    if image.ndim == 2:
        return image
    return image[..., 0] if image.shape[2] == 1 else image[..., :3]


def _eight_bit(image: Image) -> Image:
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    # Cameras put 10 or 12 bits in a 16-bit file, so the type says nothing of the range. Nor may a glint,
    # a hot pixel or a raised black level squeeze the tissue into a few grey levels.
    sample = np.sort(
        image[:: len(image) // _SAMPLE_SIDE + 1, :: image.shape[1] // _SAMPLE_SIDE + 1], axis=None
    )
    dark, bright = float(sample[len(sample) // 100]), float(sample[-1 - len(sample) // _GLINT_RARITY])
    room = (bright - dark) / 2 or math.inf
    darkest = max(min(float(image.min()), 0), dark - room)
    brightest = min(float(image.max()), bright + room)
    scale = 255 / ((brightest - darkest) or 1)
    readable = image if image.dtype == np.uint16 else image.astype(np.float32)
    eight_bit: Image = cv2.addWeighted(readable, scale, readable, 0, -darkest * scale, dtype=cv2.CV_8U)
    return eight_bit
