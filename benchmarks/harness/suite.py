"""A suite's options, its timer, and the tables that it prints. Peers import this too."""

import argparse
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

MIB = 2**20


@dataclass(frozen=True)
class Options:
    data: Path
    work: Path
    quick: bool


def read_options(description: str | None) -> Options:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--work", type=Path, required=True, help="the folder that run.py installed into")
    parser.add_argument("--quick", action="store_true", help="a smoke test, whose figures mean little")
    given = parser.parse_args()
    return Options(given.data.resolve(), given.work.resolve(), given.quick)


def median_milliseconds(call: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    timings = []
    for each in inputs:
        started = time.perf_counter()
        call(each)
        timings.append(time.perf_counter() - started)
    return 1000 * median(timings)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(figure(cell) if isinstance(cell, float) else str(cell) for cell in row), "|")
    print(flush=True)
