"""The search, compiled for other processors, equals a float64 scan. Arm's code runs under qemu."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from llvmlite import binding as llvm
from programs import run
from scipy.spatial.distance import cdist

from likewise.search.index import Index
from likewise.search.metric import Metric

HERE = Path(__file__).parent
METRICS = get_args(Metric)
# LLVM's name for a processor: its kind of machine, and qemu's processor with the same vectors.
PROCESSORS = {
    "x86-64-v3": ("x86_64", "Haswell"),
    "neoverse-n1": ("aarch64", "neoverse-n1"),
    "neoverse-v1": ("aarch64", "max,sve256=on"),
    "neoverse-v2": ("aarch64", "max,sve128=on"),
}
FEATURES = {"x86_64": "+avx2", "aarch64": ""}  # those that change what Likewise generates


@pytest.fixture(scope="module", params=PROCESSORS)
def command(request, large_scratch):
    """Runs the search as compiled for one processor."""
    machine, emulated = PROCESSORS[request.param]
    code, program = large_scratch / f"{machine}.ll", large_scratch / request.param
    if not code.exists():
        run(sys.executable, HERE / "emit_search.py", FEATURES[machine], code)
    program.with_suffix(".o").write_bytes(retarget(code.read_text(), machine, request.param))
    sources = [HERE / "search_main.c", program.with_suffix(".o")]
    run(f"{machine}-linux-gnu-gcc", "-static", "-o", program, *sources, "-lm")
    return [f"qemu-{machine}", "-cpu", emulated, program]


def retarget(code, machine, processor):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = f"{machine}-unknown-linux-gnu"
    target = llvm.Target.from_triple(triple).create_target_machine(
        processor, opt=3, reloc="pic", codemodel="small"
    )
    module = llvm.parse_assembly(code)
    module.triple, module.data_layout = triple, str(target.target_data)
    for part in [*module.functions, *module.global_variables]:
        if not part.is_declaration and part.name != "answer":
            part.linkage = "internal"  # so that the wrapper for Python is dropped
    passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return target.emit_object(module)


def answer_with(command, index, metric, queries, limits, distances, positions):
    points, next_copy, frame, tree = (index.arrays[name] for name in ("points", "next_copy", "frame", "tree"))
    lengths = map(len, (next_copy, frame, tree, index.mask))
    sizes = np.array([METRICS.index(metric), *points.shape, *lengths, *distances.shape])
    given = b"".join(
        array.tobytes() for array in (sizes, points, next_copy, frame, tree, index.mask, queries)
    )
    output = subprocess.run(command, input=given, capture_output=True, check=True, timeout=300).stdout
    distances.flat = np.frombuffer(output, np.float64, distances.size)
    positions.flat = np.frombuffer(output, np.int64, offset=distances.nbytes)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("rows", "width", "decimals"), [(3000, 3, 1), (3000, 30, 9), (14_000, 90, 9)])
def test_the_search_equals_a_scan(command, metric, rows, width, decimals, masked):
    """The tables have copies and ties, queries that walk together, and sketches, in that order."""
    points, queries = np.split(
        np.random.default_rng(0).normal(size=(rows + 12, width)).round(decimals), [rows]
    )
    index = Index.build(points, metric)
    exact = cdist(queries, points, {"manhattan": "cityblock"}.get(metric, metric))
    if masked:
        index = Index(index.arrays, metric, np.arange(rows) % 3 > 0)
        exact[:, ::3] = np.inf
    index._answer = partial(answer_with, command, index, metric)
    nearest = np.argsort(exact, axis=1, kind="stable")[:, :10]
    distances, positions = index.query(queries, 10, threads=1)
    np.testing.assert_array_equal(positions, nearest)
    np.testing.assert_array_equal(distances, np.take_along_axis(exact, nearest, axis=1))
