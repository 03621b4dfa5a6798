"""Numba's compiler and its disk cache, as `arrays.kernel` uses them. Importing this module is slow."""

import functools
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (trocar[\w.]*) import (\w*)", re.MULTILINE)


def compiled_on_first_call(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    # Numba watches only a kernel's own file, yet bakes in the constants and kernels of other files.
    # Its cache goes by name, so the name changes when they do. It changes with the file too, since Numba
    # unpickles an old index before it checks the date, and fails on a type that has since been removed.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename)):x}"
    options = {"nogil": True, "no_cfunc_wrapper": True} | options
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Neither trocar's folder nor the user's cache can be written.
        return njit(**options)(function)


@functools.cache
def _checksum(source: Path) -> int:
    checksum = zlib.crc32(source.read_bytes())
    for package, name in _IMPORT.findall(source.read_text(encoding="utf-8")):
        folder = _SOURCE_ROOT.joinpath(*package.split("."))
        for imported in filter(Path.is_file, (folder.with_suffix(".py"), folder / f"{name}.py")):
            text = imported.read_bytes()
            checksum = zlib.crc32(text, checksum ^ (_checksum(imported) if b"\n@kernel" in text else 0))
    return checksum
