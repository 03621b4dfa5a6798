"""Single vector operations on voxels, which Numba would otherwise split into several of one number each.

`cells` is flat, with two float32 to a voxel: a value, then a weight.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numba.extending
from llvmlite import ir
from numba.core import cgutils as _cgutils

# Numba annotates these only in part, and an intrinsic is called without its first parameter.
intrinsic: Callable[[Callable[..., Any]], Callable[..., None]] = cast("Any", numba.extending.intrinsic)
types: Any = numba.types
cgutils: Any = _cgutils

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_EIGHT = ir.VectorType(_FLOAT, 8)
_TINY = 2.0**-100


@intrinsic
def count(typing_context: Any, cells: Any, index: Any, value: Any) -> Any:
    """Add `value` to a voxel's sum and 1 to its weight."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.VectorType(_FLOAT, 2)
        address = _address(context, builder, cells, arguments[0], arguments[1], pair)
        added = builder.insert_element(pair([0, 1]), arguments[2], _INT(0))
        builder.store(builder.fadd(builder.load(address, align=4), added), address, align=4)

    return types.void(cells, types.uintp, types.float32), generate


@intrinsic
def blend(typing_context: Any, cells: Any, starts: Any, offsets: Any, value: Any, rounder: Any) -> Any:
    """Move the running means of eight voxels towards `value`, each by its trilinear weight.

    `starts` are the four pairs of neighbours along x, and `offsets` the pixel's x, y and z from the first.
    Adding `rounder` to a mean and taking it off again leaves only the digits that are to be kept.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, starts, offsets, value, rounder = arguments
        added = _EIGHT([1] * 8)
        for axis, offset in enumerate(cgutils.unpack_tuple(builder, offsets)):
            far = [corner >> axis & 1 for corner in range(8)]
            signed = builder.fmul(_repeated(builder, offset), _EIGHT([2 * is_far - 1 for is_far in far]))
            added = builder.fmul(added, builder.fadd(signed, _EIGHT([1 - is_far for is_far in far])))
        addresses = [
            _address(context, builder, cells, array, start, ir.VectorType(_FLOAT, 4))
            for start in cgutils.unpack_tuple(builder, starts)
        ]
        pairs = [builder.load(address, align=4) for address in addresses]
        near, far = (_picked(builder, pairs[first], pairs[first + 1], range(8)) for first in (0, 2))
        means, weights = (_picked(builder, near, far, range(first, 16, 2)) for first in (0, 1))
        weights = builder.fadd(weights, added)
        gain = builder.fdiv(added, builder.fadd(weights, _EIGHT([_TINY] * 8)))
        means = builder.fadd(means, builder.fmul(builder.fsub(_repeated(builder, value), means), gain))
        rounders = _repeated(builder, rounder)
        means = builder.fsub(builder.fadd(means, rounders), rounders)
        for first, address in zip(range(0, 8, 2), addresses, strict=True):
            builder.store(
                _picked(builder, means, weights, [first, first + 8, first + 1, first + 9]), address, align=4
            )

    indexes, numbers = types.UniTuple(types.uintp, 4), types.UniTuple(types.float32, 3)
    return types.void(cells, indexes, numbers, types.float32, types.float32), generate


@intrinsic
def prefetch(typing_context: Any, cells: Any, index: Any) -> Any:
    """Start fetching a voxel from memory, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, cells, arguments[0], arguments[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, _INT(1), _INT(3), _INT(1)])  # To write, into every cache, as data.

    return types.void(cells, types.uintp), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, item: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), item.as_pointer())


def _picked(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _repeated(builder: Any, number: Any) -> Any:
    vector = builder.insert_element(_EIGHT(None), number, _INT(0))
    return _picked(builder, vector, vector, [0] * 8)
