"""Writing a file whole or not at all, so that a run that is killed leaves no rows behind."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from likewise.errors import TableError

_PREFIX = ".likewise-partial-"
_MODE = 0o640


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete. Others cannot read it."""
    partial = path.with_name(_PREFIX + secrets.token_hex(8))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
        with open(partial, "xb", opener=_create) as file:
            _lock(file)
            yield file
            file.flush()
            if not partial.exists():  # a descriptor makes Python follow the link, and is otherwise unused
                os.link(f"/proc/self/fd/{file.fileno()}", partial, src_dir_fd=file.fileno())
            partial.chmod(_MODE)
            if sys.platform == "win32":  # which renames no open file
                file.close()
            partial.replace(path)
    except OSError as error:
        raise TableError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _create(name: str, flags: int) -> int:
    """Without a name, where Linux and the file system allow: such a file goes with its process."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(Path(name).parent, os.O_TMPFILE | os.O_WRONLY, _MODE)
    return os.open(name, flags, _MODE)


def _lock(file: BinaryIO) -> bool:
    """Whether no other run is writing the file. Windows needs no lock, since it removes no open file."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _remove_abandoned(folder: Path) -> None:
    for partial in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if partial.is_dir():  # as version 0.1 left them
                shutil.rmtree(partial)
            elif partial.stat().st_size:  # an empty one may be about to be locked
                with partial.open("r+b") as file:
                    abandoned = _lock(file)
                if abandoned:
                    partial.unlink()
