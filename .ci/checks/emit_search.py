"""FEATURES FILE: write the search kernel as LLVM code, as Likewise generates it for such a processor."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

with tempfile.TemporaryDirectory() as cache:  # a cached kernel does not show its code
    os.environ |= {"NUMBA_CACHE_DIR": cache, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": sys.argv[1]}
    Library = import_module("numba.core.codegen").CPUCodeLibrary
    finalize, codes = Library._finalize_final_module, {}

    def keep_code(library):
        """Finalizing brings in this machine's own instructions, so callers must link a copy from before."""
        library._finalized = True
        library._get_module_for_linking()
        codes[library] = str(library._final_module)
        finalize(library)

    Library._finalize_final_module = keep_code
    (compiled,) = import_module("likewise.search.traversal").answer.overloads.values()
    Path(sys.argv[2]).write_text(codes[compiled.library].replace(compiled.fndesc.mangled_name, "answer"))
