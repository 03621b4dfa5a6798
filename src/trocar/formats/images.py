"""Still images and video. Arrays are grey (rows x columns) or RGB (rows x columns x 3)."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core import limits
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike, atomic_path
from trocar.formats.video import timed_frames

if TYPE_CHECKING:
    import PIL.Image

Image = NDArray[Any]
"""Of the depth that the file has: 8 or 16 bits, or float32."""

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pfm", ".webp")
VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".mpg", ".mpeg", ".webm", ".wmv")

_DEEP_SUFFIXES = {"uint16": (".png", ".tif", ".tiff", ".pgm", ".ppm"), "float32": (".pfm", ".tif", ".tiff")}
_PAGED_FORMATS = ("TIFF", "PNG", "WEBP", "GIF")
_SUBFILE_TYPE, _REDUCED_COPY = 254, 1
_PAGE_BATCH_PIXELS = 16_000_000
_RESAVE = "Save it as PNG, JPEG, TIFF or BMP"
_DAMAGED = "the image is cut short, damaged or of an unknown kind"


def image_bytes(path: PathLike) -> bytes:
    try:
        limits.IMAGE_BYTES.check_file(path)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the image: {error.strerror}", "Check the path", file=path) from None


def read_image(path: PathLike) -> Image:
    with blamed_on(path):
        return decode_image(image_bytes(path))


def decode_image(content: bytes) -> Image:
    """As a viewer shows it: turned as its EXIF tag says, and black where it is transparent."""
    pages = _decoded_pages(content)
    image = next(pages)
    if next(pages, None) is not None:
        raise InputError("the file has several pages, where one image is needed", "Save that page alone")
    return image


def page_count(path: PathLike) -> int:
    with blamed_on(path), opened_pages(path) as (_, pages):
        return len(pages)


@contextmanager
def opened_pages(source: bytes | PathLike) -> Iterator[tuple["PIL.Image.Image", list[int]]]:
    """A file as Pillow sees it, not yet decoded, and the numbers of its pages. Thumbnails are no pages."""
    import PIL.Image

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            PIL.Image.open(io.BytesIO(source) if isinstance(source, bytes) else Path(source)) as file,
        ):
            count = getattr(file, "n_frames", 1) if file.format in _PAGED_FORMATS else 1
            limits.FRAMES.check(count)
            limits.IMAGE_PIXELS.check(file.width * file.height)
            pages = list(range(count))
            if count > 1 and file.format == "TIFF":
                pages = [page for page in pages if not _is_thumbnail(file, page)] or pages
                file.seek(pages[0])
            yield file, pages
    except InputError:
        raise
    except PIL.Image.DecompressionBombError:
        limits.IMAGE_PIXELS.check(np.inf)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read the image: {error.strerror}", "Check the path") from None
    except PIL.UnidentifiedImageError:
        cause = "this is not an image of a kind that is read, or its header is cut short"
        raise InputError(cause, f"{_RESAVE}, in grey or RGB of 8 or 16 bits") from None
    except Exception:  # Pillow raises whatever the damage leads to.
        raise InputError(_DAMAGED, _RESAVE) from None


def _is_thumbnail(file: Any, page: int) -> bool:
    file.seek(page)
    limits.IMAGE_PIXELS.check(file.width * file.height)
    return bool(file.tag_v2.get(_SUBFILE_TYPE, 0) & _REDUCED_COPY)


def _decoded_pages(content: bytes) -> Iterator[Image]:
    """Pillow reads the size without decoding, but only OpenCV keeps 16-bit colour."""
    with opened_pages(content) as (file, pages):
        is_single, is_opaque = pages == [0], not file.has_transparency_data
        batch = max(1, _PAGE_BATCH_PIXELS // (file.width * file.height))
    data, flags = np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    start, decoded = 0, list[Any]()
    for page in pages:
        try:
            if page >= start + len(decoded):
                start, span = page, (page, min(page + batch, pages[-1] + 1))
                decoded = (
                    [cv2.imdecode(data, flags)]
                    if is_single
                    else list(cv2.imdecodemulti(data, flags, None, span)[1])
                )
        except cv2.error:
            decoded = []
        if not decoded or (image := decoded[page - start]) is None:
            raise InputError(_DAMAGED, _RESAVE, place="" if is_single else f"page {page + 1}")
        yield _swap_red_and_blue(image if is_opaque else _over_black(image, content, page))


def _over_black(image: Image, content: bytes, page: int) -> Image:
    import PIL.ImageOps

    with opened_pages(content) as (file, _):
        file.seek(page)
        rgba = np.asarray(PIL.ImageOps.exif_transpose(file).convert("RGBA"))
        # OpenCV has applied the alpha of such a TIFF already.
        image = (
            rgba[..., 2::-1].copy()
            if file.format == "TIFF" and image.shape[2:] and image.itemsize == 1
            else image
        )
        alpha = rgba[..., 3]
        # Frame grabbers fill a fourth channel that they do not use with zeros.
        if alpha.min() == alpha.max():
            return image
        share = alpha.reshape(*image.shape[:2], *[1] * (image.ndim - 2)) / np.float32(255)
    return np.asarray(np.rint(image * share), image.dtype)


def write_image(path: PathLike, image: Image) -> None:
    """Write in the format that the suffix names, which must be able to hold the array's depth."""
    suffix = Path(path).suffix.lower()
    allowed = _DEEP_SUFFIXES.get(image.dtype.name, IMAGE_SUFFIXES if image.dtype == np.uint8 else ())
    if suffix not in allowed:
        remedy = f"Use one of {', '.join(allowed)}" if allowed else "Convert it to uint8, uint16 or float32"
        raise InputError(f"a {suffix!r} file cannot hold a {image.dtype} image", remedy, file=path)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if suffix == ".pfm":  # OpenCV would write it to a temporary file, and read that back.
            file.write(
                f"{'PF' if image.ndim == 3 else 'Pf'}\n{image.shape[1]} {image.shape[0]}\n-1\n".encode()
            )
            file.write(np.ascontiguousarray(image[::-1], "<f4").data)
        else:
            file.write(cv2.imencode(suffix, _swap_red_and_blue(image))[1].data)


def list_images(folder: PathLike, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """A folder's images, with `frame2` before `frame10`. Hidden files are left out."""
    if not Path(folder).is_dir():
        raise InputError("there is no such folder", "Check its name", file=folder)
    found = [
        path
        for path in Path(folder).iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    ]
    if not found:
        others = sorted({path.suffix for path in Path(folder).iterdir() if path.suffix})[:5]
        cause = "the folder holds no image" + (f", only {', '.join(others)} files" if others else "")
        raise InputError(cause, f"Export them as one of {', '.join(suffixes)}", file=folder)
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(24), path.name.lower()))


def is_video(path: PathLike) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def read_frames(path: PathLike) -> Iterator[Image]:
    """Each frame of a video, each page of an image file, or those of every image in a folder."""
    return (frame for _, frame in read_timed_frames(path))


def read_timed_frames(path: PathLike) -> Iterator[tuple[float, Image]]:
    """With each frame's time in seconds, which only a video has: elsewhere it is NaN."""
    is_folder = Path(path).is_dir()
    if is_video(path) and not is_folder:
        yield from timed_frames(Path(path))
        return
    for file in list_images(path) if is_folder else [path]:
        with blamed_on(file):
            yield from ((np.nan, page) for page in _decoded_pages(image_bytes(file)))


def _swap_red_and_blue(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if image.ndim == 3 else image
