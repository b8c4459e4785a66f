"""Holding Likewise and its peers to AVX2, on a processor that has AVX-512."""

import ctypes
import os
import sys
from pathlib import Path

_SWITCHES = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2",
    "NUMBA_CACHE_DIR": str(Path(__file__).resolve().parents[1] / ".work" / "numba-avx2"),
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
_DAL_LEVELS = {0: "SSE2", 2: "SSE4.2", 4: "AVX2", 6: "AVX-512"}


def restart_with_avx2() -> None:
    """Libraries read their switches as they load."""
    if not _SWITCHES.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | _SWITCHES)


def _dal_level(avx2: bool) -> str:
    """oneDAL has no variable for this, only calls of C++."""
    library = ctypes.CDLL("libonedal_core.so.4")
    prefix = "_ZN4daal8services10interface111Environment"
    (get_instance := library[f"{prefix}11getInstanceEv"]).restype = ctypes.c_void_p
    environment = ctypes.c_void_p(get_instance())
    if avx2:
        library[f"{prefix}8setCpuIdEi"](environment, 4)
    return _DAL_LEVELS[library[f"{prefix}8getCpuIdEi"](environment, 0)]


def check_vector_units(avx2: bool) -> str:
    """What each library says that it uses. scikit-learn, SciPy and pykdtree are otherwise built for SSE2."""
    import faiss
    import numba
    import numpy as np
    from threadpoolctl import threadpool_info

    from likewise.native import simd

    probe = numba.njit(lambda floats: simd.store(floats, 0, simd.absolute(simd.load64(floats, 64))))
    probe(np.zeros(128, np.float32))
    (code,) = probe.inspect_asm().values()
    blas = {each["architecture"] for each in threadpool_info() if each["internal_api"] == "openblas"}
    units = {
        "Likewise": "AVX-512" if "zmm" in code else "AVX2" if "ymm" in code else "narrower",
        "NumPy": np.lib.introspect.opt_func_info("^exp$", "float64")["exp"]["dd"]["current"],
        "OpenBLAS": " and ".join(sorted(blas)),
        "FAISS": faiss.SIMDConfig.get_level_name(),
        "oneDAL": _dal_level(avx2),
    }
    said = ", ".join(f"{name} {unit}" for name, unit in units.items())
    if avx2 and not set(units.values()) <= {"AVX2", "X86_V3", "Haswell"}:
        raise SystemExit(f"A switch to AVX2 had no effect: {said}.")
    return said
