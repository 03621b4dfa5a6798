"""A kernel's argument types as JSON, so that another process can compile it before anything calls it."""

from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np

types: Any = numba.types


def spelt(kind: Any) -> Any:
    """An array is like "float64 2 C", a tuple is a list, and a named tuple has its class as the key."""
    if isinstance(kind, types.BaseNamedTuple):
        return {f"{kind.instance_class.__module__}:{kind.instance_class.__name__}": [*map(spelt, kind)]}
    if isinstance(kind, types.BaseTuple | tuple):
        return [*map(spelt, kind)]
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + " readonly" * (not kind.mutable)
    if isinstance(kind, types.IntegerLiteral | types.BooleanLiteral):
        return kind.literal_value
    if isinstance(kind, types.Number | types.Boolean):
        return str(kind)
    if isinstance(kind, types.NoneType):
        return None
    raise NotImplementedError(kind)


def typed(spelling: Any) -> Any:
    match spelling:
        case dict():
            ((name, fields),) = spelling.items()
            return types.BaseTuple.from_types([*map(typed, fields)], resolve_name(name))
        case list():
            return types.Tuple([*map(typed, spelling)])
        case str() if " " in spelling:
            dtype, axes, layout, *readonly = spelling.split()
            return types.Array(typed(dtype), int(axes), layout, readonly=bool(readonly))
        case str():
            return numba.from_dtype(np.dtype(spelling))
        case None:
            return types.none
    return types.literal(spelling)
