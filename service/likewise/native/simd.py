"""Vectors of float32 and blocks of bytes for numba, as LLVM's vector types, which fit any processor.

numba's automatic vectoriser keeps no running totals in registers across a loop over coordinates,
and stops at 256 bits. Offsets count items from the start of a C-ordered array, and nothing checks
them. Items have 4 bytes, except in a block's array. A mask is an int64 with a bit for each lane.
"""

import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

Vector = Any  # a vector has no Python form
BLOCK = 32  # bytes, read and written whole whatever a text's length, so arrays need that many to spare
SPARE = b"," * BLOCK  # follows every text that is copied from

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_BYTES = ir.VectorType(ir.IntType(8), BLOCK)
_BFLOAT16 = ir.VectorType(ir.IntType(16), 64)
# LLVM 22 miscompiles vector.compress for Arm's SVE, so it is used only where it is tested.
_COMPRESS_IS_TESTED = platform.machine().lower() in ("x86_64", "amd64")


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"float32x{count}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.count))


def _instruction(result: Any = None) -> Callable[[Callable[..., Any]], Any]:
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
                return _spread(builder, context.cast(builder, value, kind, types.float32), vector.count)

            values = map(plain, signature.args[0], cgutils.unpack_tuple(builder, packed[0]))
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        def declare(_: Any, *kinds: Any) -> Any:
            returned = result or next(kind for kind in kinds if isinstance(kind, _Vector))
            return returned(types.StarArgTuple.from_types(kinds)), generate

        declare.__name__ = emit.__name__
        return intrinsic(declare)

    return define


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _address(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [offset]), kind.as_pointer())


def _spread(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _flags(builder: Any, mask: Any, count: int) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(count)), ir.VectorType(ir.IntType(1), count))


def _loader(count: int) -> Any:
    @_instruction(_Vector(count))
    def load(builder: Any, array: Any, offset: Any) -> Any:
        return builder.load(_address(builder, array, offset, ir.VectorType(_FLOAT, count)), align=4)

    return load


def _comparison(operator: str) -> Any:
    @_instruction(types.int64)
    def compare(builder: Any, left: Any, right: Any) -> Any:
        flags = builder.fcmp_ordered(operator, left, right)
        return builder.zext(builder.bitcast(flags, ir.IntType(left.type.count)), _LONG)

    return compare


def _reducer(name: str) -> Any:
    @_instruction(types.float32)
    def reduce(builder: Any, vector: Any) -> Any:
        # Floats that are not negative sort as their bits do, and integers need no care for NaN.
        bits = builder.bitcast(vector, ir.VectorType(_INT, vector.type.count))
        return builder.bitcast(
            _call(builder, f"vector.reduce.{name}.v{bits.type.count}i32", _INT, bits), _FLOAT
        )

    return reduce


load16, load64 = _loader(16), _loader(64)
fill16, fill64 = (_instruction(_Vector(count))(lambda builder, spread: spread) for count in (16, 64))
add, subtract = _instruction()(ir.IRBuilder.fadd), _instruction()(ir.IRBuilder.fsub)
count_lanes = _instruction(types.int64)(ir.IRBuilder.ctpop)
at_most, equal = _comparison("<="), _comparison("==")
lesser = _instruction()(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greater = _instruction()(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
least, greatest = _reducer("smin"), _reducer("smax")


@_instruction(types.void)
def store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, array, offset, vector.type), align=4)


def _copy_each(builder: Any, array: Any, offset: Any, vector: Any, mask: Any) -> None:
    spilled, left = cgutils.alloca_once(builder, vector.type), cgutils.alloca_once(builder, _LONG)
    builder.store(vector, spilled)
    builder.store(mask, left)
    with cgutils.for_range(builder, builder.ctpop(mask)) as loop:
        bits = builder.load(left)
        lane = builder.gep(
            builder.bitcast(spilled, _FLOAT.as_pointer()), [builder.cttz(bits, ir.IntType(1)(0))]
        )
        builder.store(builder.load(lane), _address(builder, array, builder.add(offset, loop.index), _FLOAT))
        builder.store(builder.and_(bits, builder.sub(bits, _LONG(1))), left)


def _compress(builder: Any, array: Any, offset: Any, vector: Any, mask: Any) -> None:
    kind = ir.VectorType(_FLOAT, 16)
    for first in range(0, vector.type.count, 16):
        some = builder.shuffle_vector(vector, vector, ir.VectorType(_INT, 16)([*range(first, first + 16)]))
        bits = builder.and_(builder.lshr(mask, _LONG(first)), _LONG(0xFFFF))
        flags = _flags(builder, bits, 16)
        packed = _call(builder, "experimental.vector.compress.v16f32", kind, some, flags, kind(ir.Undefined))
        builder.store(packed, _address(builder, array, offset, kind), align=4)
        offset = builder.add(offset, builder.ctpop(bits))


# Stores the lanes in a mask side by side, and clobbers up to 16 items after them.
store_chosen = _instruction(types.void)(_compress if _COMPRESS_IS_TESTED else _copy_each)


@_instruction(types.float32)
def float_at(builder: Any, array: Any, offset: Any) -> Any:
    return builder.load(_address(builder, array, offset, _FLOAT))


@_instruction(types.int64)
def int_at(builder: Any, array: Any, offset: Any) -> Any:
    return builder.sext(builder.load(_address(builder, array, offset, _INT)), _LONG)


@_instruction(types.void)
def store_bfloat16(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    """Store 64 lanes in 32 items, each rounded to its upper 16 bits."""
    kind = ir.VectorType(_INT, 64)
    rounded = builder.lshr(builder.add(builder.bitcast(vector, kind), kind([0x8000] * 64)), kind([16] * 64))
    builder.store(builder.trunc(rounded, _BFLOAT16), _address(builder, array, offset, _BFLOAT16), align=4)


@_instruction(_Vector(64))
def load_bfloat16(builder: Any, array: Any, offset: Any) -> Any:
    kind = ir.VectorType(_INT, 64)
    halves = builder.zext(builder.load(_address(builder, array, offset, _BFLOAT16), align=4), kind)
    return builder.bitcast(builder.shl(halves, kind([16] * 64)), ir.VectorType(_FLOAT, 64))


@_instruction(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Ask for a line ahead of its use. Any offset is harmless."""
    place = _address(builder, array, offset, ir.IntType(8))
    _call(builder, "prefetch.p0", ir.VoidType(), place, _INT(0), _INT(2), _INT(1))


@_instruction()
def choose(builder: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return builder.select(_flags(builder, mask, chosen.type.count), chosen, other)


@_instruction()
def add_square(builder: Any, total: Any, vector: Any) -> Any:
    return _call(builder, f"fmuladd.v{total.type.count}f32", total.type, vector, vector, total)


@_instruction()
def absolute(builder: Any, vector: Any) -> Any:
    return _call(builder, f"fabs.v{vector.type.count}f32", vector.type, vector)


@_instruction(types.int64)
def first_lane(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, ir.IntType(1)(0))


@_instruction(types.int64)
def first_lanes(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes, which is at least one."""
    some = builder.lshr(_LONG(-1), builder.sub(_LONG(64), count))
    return builder.select(builder.icmp_signed("<", count, _LONG(64)), some, _LONG(-1))


@_instruction(types.void)
def copy_block(builder: Any, out: Any, at: Any, source: Any, start: Any) -> None:
    block = builder.load(_address(builder, source, start, _BYTES), align=1)
    builder.store(block, _address(builder, out, at, _BYTES), align=1)


@_instruction(types.int64)
def find_in_block(builder: Any, source: Any, start: Any, byte: Any) -> Any:
    """How far into the block `byte` first occurs; BLOCK if it does not."""
    block = builder.load(_address(builder, source, start, _BYTES), align=1)
    found = builder.icmp_unsigned("==", block, _spread(builder, builder.trunc(byte, _BYTES.element), BLOCK))
    return builder.zext(builder.cttz(builder.bitcast(found, ir.IntType(BLOCK)), ir.IntType(1)(0)), _LONG)
