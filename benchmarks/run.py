"""Install the peers, run the benchmarks in turn, and print their tables as Markdown.

    python benchmarks/run.py --data FOLDER [SUITE ...]

Needs Linux, two cores, wrk, and any Python 3.11 or later. Likewise and each peer get an environment
of their own under --work, which is kept until its pins change. FOLDER holds the public tables that
the suites name, such as adult.csv and bank.csv. Each suite's docstring states its method.
"""

import argparse
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PEERS = HERE / "peers"

SERVERS = ["fastapi", "mlserver", "bentoml", "litserve"]
PINS = {
    "likewise": [ROOT / "requirements-dev.txt"],
    "search": [ROOT / "requirements.txt", PEERS / "search.txt"],
    "howso": [PEERS / "howso.txt"],
    **{name: [PEERS / "common.txt", PEERS / f"{name}.txt"] for name in (*SERVERS, "shap")},
}
# Each suite's environments; it runs in the first.
SERVICE_SUITES = {
    "serving": ["likewise", *SERVERS],
    "serving_explanations": ["likewise", "shap"],
    "against_howso": ["likewise", "howso"],
    "interfaces": ["likewise"],
    "files": ["likewise", "fastapi"],
    "cluster": ["likewise"],
    "scale": ["likewise"],
    "footprint": ["likewise", "fastapi", "mlserver"],
    "endurance": ["likewise"],
    "fuzz": ["likewise"],
}
SUITES = SERVICE_SUITES | {
    "search": ["search"],
    "filters": ["search"],
    "tuning": ["likewise"],
    "explanations": ["likewise"],
}
NOTABLE = {
    *("likewise", "numba", "numpy", "pandas", "polars", "scikit-learn", "scipy", "uvicorn", *SERVERS),
    *(
        "faiss-cpu",
        "pykdtree",
        "scikit-learn-intelex",
        "schemathesis",
        "catboost",
        "lightgbm",
        "howso-engine",
    ),
}


def install(name: str, work: Path) -> Path:
    """The environment's Python."""
    folder = work / "envs" / name
    python = folder / "bin" / "python"
    ours = name in ("likewise", "search")
    wanted = "".join(path.read_text() for path in PINS[name]) + (str(ROOT) if ours else "")
    stamp, digest = folder / "installed", hashlib.sha256(wanted.encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Installing {name} into {folder}", file=sys.stderr)
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [str(python), "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, *(f"--requirement={path}" for path in PINS[name])], check=True)
        if ours:
            subprocess.run([*pip, "--no-deps", "--editable", ROOT], check=True)
        stamp.write_text(digest)
    return python


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def describe(pythons: dict[str, Path]) -> None:
    processor = next(line for line in output_of("lscpu").splitlines() if line.startswith("Model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    print(
        f"# Benchmarks\n\n{processor.partition(':')[2].strip()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB; Linux {platform.machine()}; Python {platform.python_version()}; "
        f"commit {output_of('git', '-C', ROOT, 'describe', '--always', '--dirty')}; "
        f"load average at the start {os.getloadavg()[0]:.1f}.\n\n| Environment | Versions |\n| --- | --- |"
    )
    for name, python in pythons.items():
        pins = [
            line.split("==") for line in output_of(python, "-m", "pip", "list", "--format=freeze").split()
        ]
        print(f"| {name} | {', '.join(' '.join(pin) for pin in pins if pin[0].lower() in NOTABLE)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--work", type=Path, default=HERE / ".work", help="for environments, models and logs")
    parser.add_argument("--quick", action="store_true", help="a smoke test of the service's suites")
    options = parser.parse_intermixed_args()
    suites = options.suites or list(SERVICE_SUITES if options.quick else SUITES)
    for name in set(suites) - SUITES.keys():
        parser.error(f"there is no suite {name!r}; choose from {', '.join(SUITES)}")
    if SERVICE_SUITES.keys() & suites and not shutil.which("wrk"):
        parser.error("wrk is not installed")

    # The first two hold OpenBLAS to slower code. Without the third, the first import leaves .pyc files.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH"):
        os.environ.pop(variable, None)
    os.environ["PYTHONUNBUFFERED"] = "1"
    work = options.work.resolve()
    pythons = {name: install(name, work) for name in PINS if any(name in SUITES[each] for each in suites)}
    describe(pythons)
    shutil.rmtree(work / "cases", ignore_errors=True)  # suites share models, but only of this code

    failed = []
    for name in suites:
        print(f"\n## {name.capitalize()}\n", flush=True)
        command = [pythons[SUITES[name][0]], HERE / f"{name}.py", "--data", options.data]
        if name in SERVICE_SUITES:
            command += ["--work", work, *(["--quick"] if options.quick else [])]
        started = time.monotonic()
        if subprocess.run(command, check=False).returncode:
            failed.append(name)
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
