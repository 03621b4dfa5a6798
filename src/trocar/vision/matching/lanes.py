"""Vectors of 64 bytes for Numba kernels.

They are plain LLVM vectors, which become AVX-512, AVX2, SSE2 or NEON as the CPU allows. Sums and differences
saturate. Loads and stores take a flat offset into a contiguous array and check no bounds.
"""

# Numba's extension API has no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64

_BYTE = ir.IntType(8)
_VECTOR = ir.VectorType(_BYTE, LANES)


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _Lanes("lanes")


def _operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM instructions, given a builder, into one that kernels can call."""

    def wrap(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                )
            ]
            return emit(builder, *values)

        def typed(_: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__ = emit.__name__
        operation: Callable[..., Any] = intrinsic(typed)
        return operation

    return wrap


def _llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v64i8"), vectors)


def _address(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


@_operation(_lanes)
def load(builder: Any, data: Any, offset: Any) -> Any:
    return builder.load(_address(builder, data, offset), align=1)


@_operation(types.void)
def store(builder: Any, data: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, data, offset), align=1)


@_operation(_lanes)
def spread(builder: Any, integer: Any) -> Any:
    """The integer's low byte in every lane."""
    first = builder.insert_element(_VECTOR(None), builder.trunc(integer, _BYTE), ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * LANES)


@_operation(_lanes)
def plus(builder: Any, a: Any, b: Any) -> Any:
    return _llvm(builder, "uadd.sat", a, b)


@_operation(_lanes)
def minus(builder: Any, a: Any, b: Any) -> Any:
    return _llvm(builder, "usub.sat", a, b)


@_operation(_lanes)
def least(builder: Any, a: Any, b: Any) -> Any:
    return _llvm(builder, "umin", a, b)


@_operation(_lanes)
def halved(builder: Any, a: Any) -> Any:
    return builder.lshr(a, _VECTOR([1] * LANES))


@_operation(_lanes)
def distance(builder: Any, a: Any, b: Any) -> Any:
    return builder.sub(_llvm(builder, "umax", a, b), _llvm(builder, "umin", a, b))


@_operation(_lanes)
def hamming(builder: Any, a: Any, b: Any) -> Any:
    return _llvm(builder, "ctpop", builder.xor(a, b))


@_operation(_lanes)
def where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", a, b), then, otherwise)


@_operation(types.void)
def interleave_eight(
    builder: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any, target_stride: Any
) -> None:
    """Read eight vectors and write them as eight more: all their first bytes, all their second, and so on."""

    def row(data: Any, first: Any, step: Any, index: int) -> Any:
        return _address(builder, data, builder.add(first, builder.mul(step, step.type(index))))

    rows = [builder.load(row(source, start, stride, index), align=1) for index in range(8)]
    zipped = [lane // 2 + LANES * (lane % 2) for lane in range(2 * LANES)]
    for _ in range(3):
        rows = [
            _shuffle(builder, rows[index], rows[index + 4], half)
            for index in range(4)
            for half in (zipped[:LANES], zipped[LANES:])
        ]
    for index, vector in enumerate(rows):
        builder.store(vector, row(target, target_start, target_stride, index), align=1)
