"""Copying short texts inside a kernel, a block at a time.

A block is read and written whole, whatever the text's length, so arrays need BLOCK bytes to spare.
"""

from typing import Any

from llvmlite import ir
from numba import int64, void
from numba.extending import intrinsic

BLOCK = 32
SPARE = b"," * BLOCK  # follows every text that is copied from
_BYTES = ir.VectorType(ir.IntType(8), BLOCK)


def _block_at(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _BYTES.as_pointer())


def _copy_block(typing: Any, out: Any, at: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        block = builder.load(_block_at(context, builder, source, *values[2:]), align=1)
        builder.store(block, _block_at(context, builder, out, *values[:2]), align=1)

    return void(out, int64, source, int64), generate


def _find_in_block(typing: Any, source: Any, start: Any, byte: Any) -> Any:
    """How far into the block the constant `byte` first occurs; BLOCK if it does not."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block = builder.load(_block_at(context, builder, source, *values[:2]), align=1)
        found = builder.icmp_unsigned("==", block, ir.Constant(_BYTES, [byte.literal_value] * BLOCK))
        position = builder.cttz(builder.bitcast(found, ir.IntType(BLOCK)), ir.Constant(ir.IntType(1), 0))
        return builder.zext(position, ir.IntType(64))

    return int64(source, int64, byte), generate


copy_block: Any = intrinsic(_copy_block)
find_in_block: Any = intrinsic(prefer_literal=True)(_find_in_block)
