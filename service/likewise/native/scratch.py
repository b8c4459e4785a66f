"""A kernel's working arrays in one allocation, since ten of numba's own take as long as a small search."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Addresses are integers; 0 means that memory ran out. Neither call needs the GIL.
allocate = types.ExternalFunction("PyMem_RawMalloc", types.intp(types.intp))
release = types.ExternalFunction("PyMem_RawFree", types.void(types.intp))
ALIGNMENT = 64  # bytes


@intrinsic  # type: ignore[untyped-decorator]
def take(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """An array on the first cache line from `address`, and the address at which it ends."""
    kind = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number, array = values[0].type, context.make_array(kind)(context, builder)
        start = builder.and_(builder.add(values[0], number(ALIGNMENT - 1)), number(-ALIGNMENT))
        sizes = cgutils.unpack_tuple(builder, values[1])
        strides = [number(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(size, strides[0]))
        data = builder.inttoptr(start, array.data.type)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides[1:], itemsize=strides[-1], meminfo=None
        )
        end = builder.add(start, strides[0])
        return context.make_tuple(builder, signature.return_type, [array._getvalue(), end])

    return types.Tuple([kind, types.intp])(types.intp, types.UniTuple(types.intp, kind.ndim), dtype), generate
