"""Vectors of 64 bytes for Numba kernels.

They are plain LLVM vectors, which become AVX-512, AVX2, SSE2 or NEON as the CPU allows. Lanes are unsigned
bytes unless a name says otherwise. Loads and stores take a flat offset into a contiguous array and check no
bounds.
"""

# Numba's extension API has no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64
FLOAT_LANES = 16

_BYTE = ir.IntType(8)
_BYTES = ir.VectorType(_BYTE, LANES)
_WORDS = ir.VectorType(ir.IntType(16), LANES)
_FLOATS = ir.VectorType(ir.FloatType(), FLOAT_LANES)


class _Lanes(types.Type):
    def __init__(self, vector: Any) -> None:
        super().__init__(str(vector))
        self.element, self.count = vector.element, vector.count


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(numba_type.element, numba_type.count))


_lanes, _float_lanes = _Lanes(_BYTES), _Lanes(_FLOATS)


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
    kind = vectors[0].type
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _load(builder: Any, data: Any, offset: Any, kind: Any = _BYTES) -> Any:
    return builder.load(builder.bitcast(builder.gep(data, [offset]), kind.as_pointer()), align=1)


def _store(builder: Any, data: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(data, [offset]), vector.type.as_pointer()), align=1)


def _shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def _spread(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * count)


def _all(kind: Any, value: int) -> Any:
    return kind([value] * kind.count)


@_operation(_lanes)
def load(builder: Any, data: Any, offset: Any) -> Any:
    return _load(builder, data, offset)


@_operation(types.void)
def store(builder: Any, data: Any, offset: Any, vector: Any) -> None:
    _store(builder, data, offset, vector)


@_operation(types.void)
def store_halved(builder: Any, data: Any, offset: Any, vector: Any) -> None:
    """Write half a vector: the mean of each two neighbouring lanes, rounded down."""
    kind = ir.VectorType(_WORDS.element, LANES // 2)
    pairs = builder.bitcast(vector, kind)
    sums = builder.add(builder.and_(pairs, _all(kind, 255)), builder.lshr(pairs, _all(kind, 8)))
    _store(
        builder,
        data,
        offset,
        builder.trunc(builder.lshr(sums, _all(kind, 1)), ir.VectorType(_BYTE, kind.count)),
    )


@_operation(_lanes)
def spread(builder: Any, integer: Any) -> Any:
    """The integer's low byte in every lane."""
    return _spread(builder, builder.trunc(integer, _BYTE), LANES)


@_operation(_lanes)
def plus(builder: Any, a: Any, b: Any) -> Any:
    """Wraps around, as `minus` does: many CPUs saturate at half the rate."""
    return builder.add(a, b)


@_operation(_lanes)
def minus(builder: Any, a: Any, b: Any) -> Any:
    return builder.sub(a, b)


@_operation(_lanes)
def least(builder: Any, a: Any, b: Any) -> Any:
    return _llvm(builder, "umin", a, b)


@_operation(_lanes)
def mean(builder: Any, a: Any, b: Any) -> Any:
    """Rounded up."""
    return builder.sub(builder.or_(a, b), builder.lshr(builder.xor(a, b), _all(_BYTES, 1)))


@_operation(_lanes)
def distance(builder: Any, a: Any, b: Any) -> Any:
    return builder.sub(_llvm(builder, "umax", a, b), _llvm(builder, "umin", a, b))


@_operation(_lanes)
def hamming(builder: Any, a: Any, b: Any) -> Any:
    return _llvm(builder, "ctpop", builder.xor(a, b))


@_operation(_lanes)
def where_equal(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.icmp_unsigned("==", a, b), then, otherwise)


@_operation(_lanes)
def with_census_bit(builder: Any, bits: Any, image: Any, at: Any, centre: Any) -> Any:
    """Shift in a 1 where an image of bytes or of int16 is brighter from `at` on than from `centre` on."""
    kind = ir.VectorType(image.type.pointee, LANES)
    compare = builder.icmp_unsigned if kind == _BYTES else builder.icmp_signed
    brighter = compare(">", _load(builder, image, at, kind), _load(builder, image, centre, kind))
    return builder.sub(builder.add(bits, bits), builder.sext(brighter, _BYTES))


@_operation(_lanes)
def rise(builder: Any, image: Any, before: Any, after: Any, gain_256ths: Any) -> Any:
    """128 plus the difference in an int16 image of 12 bits, times a gain below 4, and clipped."""
    wide = ir.VectorType(ir.IntType(32), LANES)
    step = builder.sub(_load(builder, image, after, _WORDS), _load(builder, image, before, _WORDS))
    gain = _spread(builder, builder.trunc(gain_256ths, _WORDS.element), LANES)
    # The high half of a product of words is one instruction.
    factors = (builder.sext(builder.shl(x, _all(_WORDS, bits)), wide) for x, bits in ((step, 3), (gain, 5)))
    scaled = builder.trunc(builder.ashr(builder.mul(*factors), _all(wide, 16)), _WORDS)
    clipped = _llvm(builder, "smin", _llvm(builder, "smax", scaled, _all(_WORDS, -128)), _all(_WORDS, 127))
    return builder.add(builder.trunc(clipped, _BYTES), _all(_BYTES, 128))


@_operation(_float_lanes)
def load_floats(builder: Any, data: Any, offset: Any) -> Any:
    return _load(builder, data, offset, _FLOATS)


@_operation(_float_lanes)
def plus_floats_where_near(builder: Any, total: Any, value: Any, a: Any, b: Any, reach: Any) -> Any:
    reaches = _spread(builder, builder.fptrunc(reach, _FLOATS.element), FLOAT_LANES)
    near = builder.fcmp_ordered("<=", _llvm(builder, "fabs", builder.fsub(a, b)), reaches)
    return builder.fadd(total, builder.select(near, value, _all(_FLOATS, 0)))


@_operation(types.void)
def zip_bytes(builder: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any) -> None:
    """The first half of a transposition of 64x64 bytes, for 8 rows.

    In bits, byte `abcdef` of row `xyz` becomes byte `abfxyz` of the target's vector `cde`. No byte leaves its
    group of 16, which before AVX-512 would double the work.
    """
    rows = [_load(builder, source, _nth(builder, start, stride, row)) for row in range(8)]
    low = [lane // 16 * 16 + lane % 16 // 2 + LANES * (lane % 2) for lane in range(LANES)]
    for _ in range(3):
        rows = [
            _shuffle(builder, rows[row], rows[row + 4], [lane + half for lane in low])
            for row in range(4)
            for half in (0, 8)
        ]
    for row, vector in enumerate(rows):
        _store(builder, target, _nth(builder, target_start, stride.type(LANES), row), vector)


@_operation(types.void)
def zip_octets(builder: Any, source: Any, start: Any, target: Any, target_start: Any, stride: Any) -> None:
    """The second half: of every 8th vector, `uvw`, byte `abfxyz` becomes byte `uvwxyz` of row `ab000f`."""
    kind = ir.VectorType(ir.IntType(64), 8)
    rows = [
        _load(builder, source, _nth(builder, start, start.type(8 * LANES), row), kind) for row in range(8)
    ]
    for bit in (1, 2, 4):
        orders = [[lane & ~bit | half | (8 if lane & bit else 0) for lane in range(8)] for half in (0, bit)]
        rows = [
            _shuffle(builder, rows[row & ~bit], rows[row | bit], orders[row & bit > 0]) for row in range(8)
        ]
    for row, vector in enumerate(rows):
        _store(builder, target, _nth(builder, target_start, stride, row // 2 * 16 + row % 2), vector)


def _nth(builder: Any, start: Any, stride: Any, index: int) -> Any:
    return builder.add(start, builder.mul(stride, stride.type(index)))
