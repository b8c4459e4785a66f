"""A file that can be read from its start any number of times, though it came packed or through a pipe."""

import bz2
import gzip
import lzma
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, BinaryIO

_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


class DataFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        """`-` is standard input. Raises OSError."""
        self.path = Path(path)
        self.name = "standard input" if path == "-" else str(path)
        self.suffix = self.path.suffix.lower()
        self._copy: IO[bytes] | None = None
        if path == "-":
            self._keep(sys.stdin.buffer)
        elif not self.path.is_file():
            with self.path.open("rb") as pipe:
                self._keep(pipe)
        start = self.start()
        if unpack := next((each for magic, each in _UNPACKERS.items() if start.startswith(magic)), None):
            self.suffix = Path(self.path.stem).suffix.lower()
            try:
                with self.open() as packed, unpack(packed) as content:
                    self._keep(content)
            except (EOFError, zlib.error, lzma.LZMAError) as error:
                raise OSError(f"it is damaged ({error})") from None

    def __str__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return (os.fstat(self._copy.fileno()) if self._copy else self.path.stat()).st_size

    def open(self) -> BinaryIO:
        if self._copy is None:
            return self.path.open("rb")
        os.lseek(self._copy.fileno(), 0, os.SEEK_SET)
        return open(self._copy.fileno(), "rb", closefd=False)

    def start(self) -> bytes:
        with self.open() as file:
            return file.read(16)

    def _keep(self, stream: IO[bytes]) -> None:
        """On disk, so that memory stays flat; without a name, so that it goes with the process."""
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._copy.close)
        shutil.copyfileobj(stream, self._copy)
        self._copy.flush()
