"""A suite's options, and the tables that it prints."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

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


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(figure(cell) if isinstance(cell, float) else str(cell) for cell in row), "|")
    print(flush=True)
