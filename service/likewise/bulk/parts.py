"""Which files a run reads, and what their answers are called."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from likewise.errors import OptionError, TableError, quote
from likewise.scoring import SUFFIXES
from likewise.tables.options import is_url

_WILDCARD = re.compile(r"[*?[]")
_BOOKKEEPING = re.compile(r"\..*|_[^.]*")  # hidden files, and the likes of Spark's _SUCCESS
_PACKED = re.compile(r"\.(gz|bz2|xz)$")

Stamp = tuple[int, int, int]


class Part(NamedTuple):
    path: Path
    name: str  # of its answers, within the output folder
    stamp: Stamp


def stamp_of(path: Path) -> Stamp:
    """The time of the last change of status is there because a copy can keep the other two."""
    try:
        status = path.stat()
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror}.") from None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def names_several(data: str) -> bool:
    """Whether this is a folder or a pattern. A file may have brackets in its name."""
    if is_url(data):
        return False
    return Path(data).is_dir() or bool(_WILDCARD.search(data) and not Path(data).exists())


def find_parts(patterns: Sequence[str], out: Path, suffix: str | None) -> list[Part]:
    """Answers keep their inputs' names and folders, below the folder that all patterns share."""
    bases, paths, own = [], dict[Path, Path](), out.resolve()
    for pattern in patterns:
        if is_url(pattern) or pattern == "-":
            raise OptionError(
                "Parts must be files. A database or standard input is scored to one --out file."
            )
        base, found = _matches(pattern)
        if base.resolve().is_relative_to(own):
            raise OptionError(f"--out {out} holds the input {quote(pattern)}. Choose another folder.")
        found = [path for path in found if not path.resolve().is_relative_to(own)]
        if not found:
            raise TableError(f"No file matches {quote(pattern, 200)}.")
        bases.append(base)
        for path in found:
            paths.setdefault(path.resolve(), path)  # a file that is matched twice is scored once
    shared, parts = os.path.commonpath(bases), dict[str, Part]()
    for path in sorted(paths.values()):
        name = _answers_name(path.relative_to(shared).as_posix(), suffix)
        if name in parts:
            raise OptionError(f"{parts[name].path} and {path} would both be answered in {name}. Rename one.")
        parts[name] = Part(path, name, stamp_of(path))
    return list(parts.values())


def _matches(pattern: str) -> tuple[Path, list[Path]]:
    """The folder in which a pattern starts, and its files. A folder stands for all files below it."""
    path = Path(pattern)
    fixed = path.parts if path.exists() else [*takewhile(lambda each: not _WILDCARD.search(each), path.parts)]
    base = Path(os.path.abspath(Path(*fixed)))  # noqa: PTH100 (a link may lead elsewhere on another machine)
    if rest := path.parts[len(fixed) :]:
        if ".." in rest:  # the answers would then lie outside their folder
            raise OptionError(f"A pattern cannot go up a folder after a wildcard, as {quote(pattern)} does.")
        found = glob.glob(str(Path(*rest)), root_dir=base, recursive=True)  # noqa: PTH207 (skips hidden folders)
        return base, [file for each in found for file in _files(base / each)]
    return (base, list(_files(base))) if base.is_dir() else (base.parent, [base] * base.is_file())


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield from [path] * (not _BOOKKEEPING.fullmatch(path.name))
        return
    try:
        inside = [each for each in path.iterdir() if not _BOOKKEEPING.fullmatch(each.name)]
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror}.") from None
    for each in inside:
        yield from _files(each)


def _answers_name(name: str, suffix: str | None) -> str:
    """Without a `suffix`, a part's own format if answers can be written in it, else Parquet."""
    name = _PACKED.sub("", name)
    own = Path(name).suffix.lower()
    suffix = suffix or (own if own in SUFFIXES else ".parquet")
    return name if own == suffix else name.removesuffix(Path(name).suffix) + suffix
