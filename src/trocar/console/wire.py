"""Readings as the JSON that a page receives."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic_core import to_json

from trocar.core.estimate import Estimate

_JPEG_QUALITY = 85


def encode(value: Any) -> str:
    """JSON in which an estimate is an object, an array is nested lists, and NaN is null."""
    return to_json(value, inf_nan_mode="null", fallback=lambda numeric: numeric.tolist()).decode()


def spelled_out(reading: Any) -> Any:
    return reading._asdict() if isinstance(reading, Estimate) else reading


def image(pixels: NDArray[Any], *, lossless: bool = False) -> dict[str, Any]:
    """Grey, RGB or RGBA pixels as the page's `picture` takes them. Deeper images are stretched to 8 bits."""
    if pixels.dtype != np.uint8:
        levels = np.nan_to_num(pixels.astype(np.float32))
        pixels = ((levels - levels.min()) * (255 / (np.ptp(levels) or 1))).astype(np.uint8)
    if pixels.ndim == 3 and pixels.shape[2] not in (3, 4):
        pixels = pixels[..., 0]
    drawn, packed = Image.fromarray(pixels), io.BytesIO()
    kind = "png" if lossless or drawn.mode == "RGBA" else "jpeg"
    drawn.save(packed, kind, quality=_JPEG_QUALITY, compress_level=1)
    url = f"data:image/{kind};base64,{base64.b64encode(packed.getvalue()).decode()}"
    return {"url": url, "width": drawn.width, "height": drawn.height}
