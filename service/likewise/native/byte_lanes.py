"""Sums over rows of eight bytes, which x86-64 works out several times as fast as sums over floats.

These take the vectors of simd.py as plain bits. 64 lanes hold 32 rows, or two int32 totals for each.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from likewise.native.simd import call, has_feature, instruction, pointer_to, spread

_BYTE, _SHORT, _INT, _LONG = map(ir.IntType, (8, 16, 32, 64))
# Without VNNI two products are added in 16 bits, so a query's bytes must be halved: from -64 to 64.
SPARE_BITS = 0 if has_feature("avx512vnni") else 1
_Add = Callable[[Any, Any, Any, Any], Any]


def _as(builder: Any, vector: Any, element: Any) -> Any:
    bits = vector.type.count * getattr(vector.type.element, "width", 32)
    return builder.bitcast(vector, ir.VectorType(element, bits // getattr(element, "width", 32)))


def _lanes(builder: Any, first: Any, second: Any, chosen: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(chosen))(list(chosen)))


def _neighbours_added(builder: Any, vector: Any) -> Any:
    even, odd = (_lanes(builder, vector, vector, range(first, vector.type.count, 2)) for first in (0, 1))
    return builder.add(even, odd)


def _widened(extend: Any, vector: Any, element: Any) -> Any:
    return extend(vector, ir.VectorType(element, vector.type.count))


def _fours_added(builder: Any, shorts: Any) -> Any:
    return _neighbours_added(builder, _widened(builder.sext, _neighbours_added(builder, shorts), _INT))


def _x86(builder: Any, name: str, element: Any, *values: Any) -> Any:
    """An instruction that AVX2 has at 256 bits and AVX-512 at 512."""
    name = f"x86.avx512.{name}.512" if has_feature("avx512bw") else f"x86.avx2.{name}"
    return call(builder, name, _as(builder, values[0], element).type, *values)


def _add_products(builder: Any, totals: Any, rows: Any, query: Any) -> Any:
    if has_feature("avx512vnni"):
        return _x86(builder, "vpdpbusd", _INT, totals, _as(builder, rows, _INT), _as(builder, query, _INT))
    if has_feature("avx2"):
        wide = has_feature("avx512bw")
        pairs = _x86(builder, "pmaddubs.w" if wide else "pmadd.ub.sw", _SHORT, rows, query)
        ones = pairs.type([1] * pairs.type.count)
        return builder.add(totals, _x86(builder, "pmaddw.d" if wide else "pmadd.wd", _INT, pairs, ones))
    products = builder.mul(_widened(builder.zext, rows, _SHORT), _widened(builder.sext, query, _SHORT))
    return builder.add(totals, _fours_added(builder, products))


def _add_gaps(builder: Any, totals: Any, rows: Any, query: Any) -> Any:
    if has_feature("avx2"):
        return builder.add(totals, _as(builder, _x86(builder, "psad.bw", _LONG, rows, query), _INT))
    above = builder.icmp_unsigned(">", rows, query)
    gaps = builder.sub(builder.select(above, rows, query), builder.select(above, query, rows))
    return builder.add(totals, _fours_added(builder, _widened(builder.zext, gaps, _SHORT)))


def _accumulator(add: _Add) -> Any:
    @instruction()
    def accumulate(builder: Any, totals: Any, rows: Any, queries: Any, offset: Any) -> Any:
        count = 16 if has_feature("avx512bw") else 8 if has_feature("avx2") else 4  # lanes in a register
        eight = builder.load(pointer_to(builder, queries, offset, _LONG), align=1)
        query, sums = _as(builder, spread(builder, eight, count // 2), _BYTE), []
        for first in range(0, 64, count):
            total, some = (
                _lanes(builder, each, each, range(first, first + count)) for each in (totals, rows)
            )
            sums.append(add(builder, _as(builder, total, _INT), _as(builder, some, _BYTE), query))
        while len(sums) > 1:
            left, right, *sums = sums
            sums.append(_lanes(builder, left, right, range(2 * left.type.count)))
        return builder.bitcast(sums[0], totals.type)

    return accumulate


# (totals, rows, queries, offset): each row against the eight bytes at the offset. Bytes are unsigned, but
# for products the query's are signed.
add_products, add_gaps = _accumulator(_add_products), _accumulator(_add_gaps)


@instruction()
def row_totals(builder: Any, first: Any, second: Any) -> Any:
    """One int32 for each of 64 rows, from the totals of the first 32 and of the second."""
    both = _as(builder, _lanes(builder, first, second, range(128)), _INT)
    return builder.bitcast(_neighbours_added(builder, both), first.type)


@instruction()
def add_multiple(builder: Any, totals: Any, factor: Any, others: Any, constant: Any) -> Any:
    """`totals + factor * others + constant`, in int32."""
    factor, constant = (spread(builder, builder.trunc(each, _INT), 64) for each in (factor, constant))
    result = builder.add(_as(builder, totals, _INT), builder.mul(factor, _as(builder, others, _INT)))
    return builder.bitcast(builder.add(result, constant), totals.type)


@instruction()
def to_floats(builder: Any, totals: Any) -> Any:
    return builder.sitofp(_as(builder, totals, _INT), totals.type)
