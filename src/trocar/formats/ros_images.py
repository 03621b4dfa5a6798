"""The pixels of ROS's Image and CompressedImage messages."""

import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NAMED = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_TYPED = re.compile(r"(8|16|32|64)([usf])c([134]?)")
_YUV = {
    **dict.fromkeys(("yuv422", "uyvy"), "UYVY"),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), "YUY2"),
    "nv12": "NV12",
    "nv21": "NV21",
}
_DEPTH_HEADER = struct.Struct("<iff")
"""compressedDepth's format, and the two numbers that turn its inverse depths back."""


def image_of(message: Any) -> NDArray[Any]:
    """Grey or RGB; a depth image in its own unit. Raises ValueError for one that cannot be decoded."""
    if hasattr(message, "format"):
        return _decompressed(message.format, bytes(message.data))
    encoding = message.encoding.lower()
    if encoding in _YUV:
        return _from_yuv(message, _YUV[encoding])
    if named := _NAMED.fullmatch(encoding):
        order, code = named[1], f"u{int(named[2]) // 8}"
        channels = len(order) if order.startswith(("rgb", "bgr")) else 1
    elif (typed := _TYPED.fullmatch(encoding)) and encoding[:2] != "8f":
        order, channels = "bgr", int(typed[3] or 1)
        code = f"{typed[2].replace('s', 'i')}{int(typed[1]) // 8}"
    else:
        raise ValueError(f"its encoding, {message.encoding[:40]}, is not supported")
    image = _pixels(message, message.height, code, channels)
    if order.startswith("bayer"):
        return _converted(image, f"Bayer{order[-4:].upper()}2RGB")
    if channels == 1:
        return image[..., 0]
    return np.ascontiguousarray(image[..., :3] if order.startswith("rgb") else image[..., 2::-1])


def _pixels(message: Any, height: int, code: str, channels: int) -> NDArray[Any]:
    dtype = np.dtype((">" if message.is_bigendian else "<") + code)
    row_bytes, data = message.width * channels * dtype.itemsize, np.frombuffer(message.data, np.uint8)
    if not len(data) or len(data) != height * message.step or message.step < row_bytes:
        raise ValueError(
            f"its {len(data)} bytes are no {message.width}x{message.height} {message.encoding} image"
        )
    packed = np.ascontiguousarray(data.reshape(height, -1)[:, :row_bytes])
    return packed.view(dtype).astype(code, copy=False).reshape(height, message.width, channels)


def _from_yuv(message: Any, layout: str) -> NDArray[Any]:
    height, channels = (message.height * 3 // 2, 1) if layout.startswith("NV") else (message.height, 2)
    return _converted(_pixels(message, height, "u1", channels), f"YUV2RGB_{layout}")


def _converted(pixels: NDArray[Any], conversion: str) -> NDArray[Any]:
    import cv2

    try:
        return cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}"))
    except cv2.error:
        raise ValueError("its size does not suit its encoding") from None


def _decompressed(form: str, data: bytes) -> NDArray[Any]:
    from trocar.formats.images import decode_image

    is_depth = "compressedDepth" in form
    if re.search("rvl|h26[45]|hevc|zstd", form.lower()):
        raise ValueError(f"its format, {form[:40]}, is not supported")
    image = decode_image(data[_DEPTH_HEADER.size :] if is_depth else data)
    if not (is_depth and form.startswith("32F")):
        return image
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(divide="ignore"):
        return np.where(image > 0, scale / (image - offset), np.nan).astype(np.float32)
