"""Vectors of float32 and blocks of bytes for numba, as LLVM's vector types, which fit any processor.

numba's automatic vectoriser keeps no running totals in registers across a loop over coordinates,
and stops at 256 bits. Offsets count items from the start of a C-ordered array, and nothing checks
them. Items have 4 bytes, except in a block's array. A mask is an int64 with a bit for each lane.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, register_model

Vector = Any  # a vector has no Python form
BLOCK = 32  # bytes, read and written whole whatever a text's length, so arrays need that many to spare
SPARE = b"," * BLOCK  # follows every text that is copied from

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_BYTES = ir.VectorType(ir.IntType(8), BLOCK)


def has_feature(name: str) -> bool:
    """Whether the processor that numba compiles for has this, by LLVM's name."""
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return f"+{name}" in features.split(",")


ROOMY = has_feature("avx512f")  # whether the registers hold several vectors of 64 lanes


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"float32x{count}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.count))


def instruction(result: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable in kernels. `result` defaults to the first vector's type.

    Arrays arrive as pointers, integers as int64, and a float as a vector with it in every lane.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            def plain(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, _Vector):
                    return value
                if not isinstance(kind, types.Float):
                    return context.cast(builder, value, kind, types.int64)
                vector = next(each for each in [result, *signature.args[0]] if isinstance(each, _Vector))
                return spread(builder, context.cast(builder, value, kind, types.float32), vector.count)

            values = map(plain, signature.args[0], cgutils.unpack_tuple(builder, packed[0]))
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        def declare(_: Any, *kinds: Any) -> Any:
            returned = result or next(kind for kind in kinds if isinstance(kind, _Vector))
            return returned(types.StarArgTuple.from_types(kinds)), generate

        declare.__name__ = emit.__name__
        return intrinsic(declare)

    return define


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def pointer_to(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [offset]), kind.as_pointer())


def spread(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _flags(builder: Any, mask: Any, count: int) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(count)), ir.VectorType(ir.IntType(1), count))


def _sixteens(builder: Any, vector: Any) -> list[Any]:
    parts = ([*range(first, first + 16)] for first in range(0, vector.type.count, 16))
    return [builder.shuffle_vector(vector, vector, ir.VectorType(_INT, 16)(part)) for part in parts]


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _loader(count: int) -> Any:
    @instruction(_Vector(count))
    def load(builder: Any, array: Any, offset: Any) -> Any:
        return builder.load(pointer_to(builder, array, offset, ir.VectorType(_FLOAT, count)), align=4)

    return load


def _comparison(operator: str) -> Any:
    @instruction(types.int64)
    def compare(builder: Any, left: Any, right: Any) -> Any:
        flags = builder.fcmp_ordered(operator, left, right)
        return builder.zext(builder.bitcast(flags, ir.IntType(left.type.count)), _LONG)

    return compare


def _reducer(name: str) -> Any:
    @instruction(types.float32)
    def extreme(builder: Any, vector: Any) -> Any:
        # Floats that are not negative sort as their bits do, and integers need no care for NaN.
        bits = builder.bitcast(vector, ir.VectorType(_INT, vector.type.count))
        return builder.bitcast(
            call(builder, f"vector.reduce.{name}.v{bits.type.count}i32", _INT, bits), _FLOAT
        )

    return extreme


load16, load64 = _loader(16), _loader(64)
fill8, fill16, fill64 = (instruction(_Vector(count))(lambda _, filled: filled) for count in (8, 16, 64))
add, subtract = instruction()(ir.IRBuilder.fadd), instruction()(ir.IRBuilder.fsub)
count_lanes = instruction(types.int64)(ir.IRBuilder.ctpop)
at_most, equal = _comparison("<="), _comparison("==")
lesser = instruction()(_lesser)
greater = instruction()(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
least, greatest = _reducer("smin"), _reducer("smax")


@instruction(types.void)
def store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, pointer_to(builder, array, offset, vector.type), align=4)


def _copy_each(builder: Any, array: Any, offset: Any, vector: Any, mask: Any) -> None:
    spilled, left = cgutils.alloca_once(builder, vector.type), cgutils.alloca_once(builder, _LONG)
    builder.store(vector, spilled)
    builder.store(mask, left)
    with cgutils.for_range(builder, builder.ctpop(mask)) as loop:
        bits = builder.load(left)
        lane = builder.gep(
            builder.bitcast(spilled, _FLOAT.as_pointer()), [builder.cttz(bits, ir.IntType(1)(0))]
        )
        builder.store(builder.load(lane), pointer_to(builder, array, builder.add(offset, loop.index), _FLOAT))
        builder.store(builder.and_(bits, builder.sub(bits, _LONG(1))), left)


def _compress(builder: Any, array: Any, offset: Any, vector: Any, mask: Any) -> None:
    kind = ir.VectorType(_FLOAT, 16)
    for part, some in enumerate(_sixteens(builder, vector)):
        bits = builder.and_(builder.lshr(mask, _LONG(16 * part)), _LONG(0xFFFF))
        flags = _flags(builder, bits, 16)
        packed = call(builder, "experimental.vector.compress.v16f32", kind, some, flags, kind(ir.Undefined))
        builder.store(packed, pointer_to(builder, array, offset, kind), align=4)
        offset = builder.add(offset, builder.ctpop(bits))


@instruction(types.void)
def store_chosen(builder: Any, array: Any, offset: Any, vector: Any, mask: Any) -> None:
    """Store the lanes in a mask side by side, and clobber up to 16 items after them."""
    # LLVM 22 miscompiles vector.compress for Arm's SVE, and spells it out slowly for AVX2.
    (_compress if has_feature("avx512f") else _copy_each)(builder, array, offset, vector, mask)


@instruction(types.float32)
def float_at(builder: Any, array: Any, offset: Any) -> Any:
    return builder.load(pointer_to(builder, array, offset, _FLOAT))


@instruction(types.int64)
def int_at(builder: Any, array: Any, offset: Any) -> Any:
    return builder.sext(builder.load(pointer_to(builder, array, offset, _INT)), _LONG)


@instruction(_Vector(8))
def load_gaps(builder: Any, first: Any, second: Any, offset: Any, count: Any, scale: Any) -> Any:
    """Up to eight differences of two float64 arrays, times the first item of `scale`. Other lanes are 0."""
    kind, lanes = ir.VectorType(ir.DoubleType(), 8), ir.VectorType(_INT, 8)([*range(8)])
    flags = builder.icmp_signed("<", lanes, spread(builder, builder.trunc(count, _INT), 8))
    left, right = (
        call(builder, "masked.load.v8f64.p0", kind, builder.gep(each, [offset]), _INT(8), flags, kind(None))
        for each in (first, second)
    )
    gaps = builder.fmul(builder.fsub(left, right), spread(builder, builder.load(scale), 8))
    return builder.fptrunc(gaps, ir.VectorType(_FLOAT, 8))


@instruction(types.float32)
def total(builder: Any, vector: Any) -> Any:
    result = call(builder, f"vector.reduce.fadd.v{vector.type.count}f32", _FLOAT, _FLOAT(-0.0), vector)
    result.fastmath.add("reassoc")
    return result


@instruction(_Vector(16))
def folded(builder: Any, vector: Any) -> Any:
    """The least of every sixteenth lane."""
    return reduce(partial(_lesser, builder), _sixteens(builder, vector))


@instruction(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Ask for a line ahead of its use. Any offset is harmless."""
    place = pointer_to(builder, array, offset, ir.IntType(8))
    call(builder, "prefetch.p0", ir.VoidType(), place, _INT(0), _INT(2), _INT(1))


@instruction()
def choose(builder: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return builder.select(_flags(builder, mask, chosen.type.count), chosen, other)


@instruction()
def add_square(builder: Any, total: Any, vector: Any) -> Any:
    return call(builder, f"fmuladd.v{total.type.count}f32", total.type, vector, vector, total)


@instruction()
def absolute(builder: Any, vector: Any) -> Any:
    return call(builder, f"fabs.v{vector.type.count}f32", vector.type, vector)


@instruction(types.int64)
def first_lane(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, ir.IntType(1)(0))


@instruction(types.int64)
def first_lanes(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes, which is at least one."""
    some = builder.lshr(_LONG(-1), builder.sub(_LONG(64), count))
    return builder.select(builder.icmp_signed("<", count, _LONG(64)), some, _LONG(-1))


@instruction(types.void)
def copy_block(builder: Any, out: Any, at: Any, source: Any, start: Any) -> None:
    block = builder.load(pointer_to(builder, source, start, _BYTES), align=1)
    builder.store(block, pointer_to(builder, out, at, _BYTES), align=1)


@instruction(types.int64)
def find_in_block(builder: Any, source: Any, start: Any, byte: Any) -> Any:
    """How far into the block `byte` first occurs; BLOCK if it does not."""
    block = builder.load(pointer_to(builder, source, start, _BYTES), align=1)
    found = builder.icmp_unsigned("==", block, spread(builder, builder.trunc(byte, _BYTES.element), BLOCK))
    return builder.zext(builder.cttz(builder.bitcast(found, ir.IntType(BLOCK)), ir.IntType(1)(0)), _LONG)
