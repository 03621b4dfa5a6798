"""Numba's compiler and its disk cache, as `arrays.kernel` uses them. Importing this module is slow."""

import functools
import re
import sys
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum, EnumMeta
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import njit
from numba.extending import is_jitted

_DEFAULTS: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
# Left unset, these are taken from whichever caller compiles a kernel first, and the cache keeps that choice.
_DEFAULTS |= {"fastmath": False, "error_model": "python", "forceinline": False, "_nrt": True}


def compiled_on_first_call(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    options = _DEFAULTS | options
    # Numba watches only a kernel's own file, yet bakes in the constants and kernels of other files.
    # Its cache goes by name, so the name changes when they do. It changes with the file too, since Numba
    # unpickles an old index before it checks the date, and fails on a type that has since been removed.
    key = numba.__version__, _baked(tuple(options.items())), _checksum(function.__module__)
    function.__qualname__ += f"_{zlib.crc32(repr(key).encode()):x}"
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Neither trocar's folder nor the user's cache can be written.
        return njit(**options)(function)


def callees(kernel: Any) -> list[Any]:
    """The other kernels that this one names."""
    return [value for value in _named_by(kernel) if is_jitted(value)]


@functools.cache
def _checksum(module_name: str) -> int:
    """Of a module's text, and of the values that it holds when its first kernel is defined."""
    names = vars(sys.modules[module_name])
    text = Path(names["__file__"]).read_text(encoding="utf-8")
    named = _named(names, set(re.findall(r"\w+", text)))
    values = (value for value in named if not (_is_intrinsic(value) and value.__module__ == module_name))
    return zlib.crc32(repr([text, *filter(None, map(_baked, values))]).encode())


@functools.cache
def _kernel_checksum(kernel: Any) -> int:
    function = kernel.py_func
    parts = function.__code__, function.__defaults__, *kernel.targetoptions.items(), *_named_by(kernel)
    return zlib.crc32(repr(_baked(parts)).encode())


def _named_by(kernel: Any) -> list[Any]:
    values = _named(kernel.py_func.__globals__, kernel.py_func.__code__.co_names)
    return [value for value in values if value is not kernel]


def _named(names: Mapping[str, Any], used: Collection[str]) -> Iterator[Any]:
    """Those of a module's values that are `used`, also through a module of trocar's or of its own package."""
    for name in sorted(names.keys() & used):
        value = names[name]
        if not isinstance(value, ModuleType):
            yield None if name.startswith("__") else value
        elif value.__name__.partition(".")[0] in ("trocar", names["__name__"].partition(".")[0]):
            yield from (vars(value)[each] for each in sorted(vars(value).keys() & used) if each[:2] != "__")


def _baked(value: Any) -> object:
    """What a kernel that names `value` has compiled into it. Python's own functions leave nothing."""
    if isinstance(value, int | float | str | np.generic | Enum):
        return repr(value)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, zlib.crc32(value.tobytes())
    if isinstance(value, tuple):
        return [_baked(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_baked(each)) for each in value)
    if isinstance(value, EnumMeta):
        return _baked(tuple(value))
    if isinstance(value, type) and hasattr(value, "_fields"):
        return value.__module__, value._fields, _baked(tuple(value.__annotations__.values()))
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _baked(value.co_consts)
    if is_jitted(value):
        return _kernel_checksum(value)
    if _is_intrinsic(value):
        return _checksum(value.__module__)  # It may run any of its module's code.
    return None


def _is_intrinsic(value: Any) -> bool:
    return type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__")
