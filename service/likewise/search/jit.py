"""How every numba kernel of the project is compiled and cached."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def reads(dtype: str, dimensions: int = 1) -> Any:
    """A C-ordered array that a kernel only reads, so one compilation serves memory maps too."""
    return numba.types.Array(getattr(numba, dtype), dimensions, "C", readonly=True)


def writes(dtype: str, dimensions: int = 1) -> Any:
    return numba.types.Array(getattr(numba, dtype), dimensions, "C")


def kernel(*arguments: Any, **options: Any) -> Callable[[Function], Function]:
    """Compile without the GIL: at once if argument types are given, else on the first call."""

    def compile_function(function: Function) -> Function:
        signatures = [arguments] if arguments else None
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(signatures, cache=True, **settings)(function))
        except (RuntimeError, OSError):  # nowhere to keep the cache, or no room there
            return cast(Function, numba.njit(signatures, **settings)(function))

    return compile_function


def inline(function: Function) -> Function:
    """A piece of a kernel. Keep it in its caller's file: the cache watches that file only."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


def routine(function: Function) -> Function:
    """A piece of a kernel that is called, not inlined. It may not allocate, and so counts no references."""
    return cast(Function, numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True)(function))
