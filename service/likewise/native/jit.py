"""How every numba kernel of the project is compiled and cached."""

import inspect
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load without readying the compiler, which imports SciPy and much of numba at every start."""
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # no room
            super().save_overload(signature, compiled)


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Only ever linked into a kernel. numba would optimise and assemble it again for each caller above it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy with the functions whole
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _HelperCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


_HELPER = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def reads(dtype: str, dimensions: int = 1) -> Any:
    """A C-ordered array that a kernel only reads, so one compilation serves memory maps too."""
    return numba.types.Array(getattr(numba, dtype), dimensions, "C", readonly=True)


def writes(dtype: str, dimensions: int = 1) -> Any:
    return numba.types.Array(getattr(numba, dtype), dimensions, "C")


def named(kind: type, *fields: Any) -> Any:
    """A NamedTuple argument. It costs a microsecond a call, and its arrays must be of exactly these types."""
    return numba.types.BaseTuple.from_types(fields, kind)


def kernel(
    *arguments: Any, uses: Sequence[ModuleType] = (), **options: Any
) -> Callable[[Function], Function]:
    """Compile without the GIL: at once, and for these argument types only.

    `uses` names the other modules that are compiled into the kernel, which numba's cache does not watch.
    A kernel that makes no arrays is quicker to call with `_nrt=False`.
    """

    def compile_function(function: Function) -> Function:
        # The name picks the cache file. An older file may name a NamedTuple that is gone, and fail to load.
        for path in [inspect.getfile(function), *map(inspect.getfile, uses)]:
            function.__qualname__ += f"_{zlib.crc32(Path(path).read_bytes()):x}"
        compiled = numba.njit(**{"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"} | options)(
            function
        )
        with suppress(RuntimeError, OSError):  # nowhere to keep the cache
            compiled._cache = _Cache(function)
        compiled.compile(arguments)
        compiled.disable_compile()
        return cast(Function, compiled)

    return compile_function


def unchecked(compiled: Function) -> Function:
    """A kernel without numba's check of its arguments' types, which takes 30 ns for each.

    An array of another type, order or number of dimensions is then misread.
    """
    (only,) = compiled.overloads.values()  # type: ignore[attr-defined]
    return cast(Function, only.entry_point)


def inline(function: Function) -> Function:
    """A helper of a kernel. It counts no references, so it may neither allocate nor return arrays.

    Keep it in the kernel's file, or name its module in the kernel's `uses`.
    """
    return cast(Function, numba.njit(forceinline=True, pipeline_class=_HelperCompiler, **_HELPER)(function))


def outline(function: Function) -> Function:
    """The same for a large helper which would be slow to compile into every call of it."""
    return cast(Function, numba.njit(pipeline_class=_HelperCompiler, **_HELPER)(function))
