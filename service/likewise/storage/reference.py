"""A saved version at one revision, by name alone, so that another process can open the same."""

import os
import threading
from collections import OrderedDict
from pathlib import Path
from typing import NamedTuple

from likewise.errors import ModelError
from likewise.predict.snapshot import Snapshot
from likewise.storage import folder
from likewise.storage.row_log import URL_VARIABLE, RowLog

_MOST_OPEN = 4


class Reference(NamedTuple):
    """It holds no row and no password: each process takes the database's URL from its own environment."""

    path: str  # the version's folder
    version: str
    revision: int | None  # None for the version as its files hold it, without a database
    in_postgres: bool = False

    def at(self, version: str, revision: int) -> "Reference":
        """Another version or revision in the same model folder."""
        path = self.path if version == self.version else str(Path(self.path).parent / version)
        return self._replace(path=path, version=version, revision=revision)

    def open(self) -> tuple[Snapshot, RowLog | None]:
        """The rows of that revision, less any erased since. A process reads the files only once."""
        with _open.lock:
            key = (self.path, self.version, self.revision is None, os.environ.get(URL_VARIABLE))
            opened = _open.versions.pop(key, None)
            if not opened or opened.stamp != _stamp(self):
                opened = _OpenVersion(self)
            _open.versions[key] = opened
            if len(_open.versions) > _MOST_OPEN:
                _open.versions.popitem(last=False)
            return opened.at(self), opened.log


class _OpenVersion:
    def __init__(self, reference: Reference) -> None:
        path, self.stamp = Path(reference.path), _stamp(reference)
        self._version = Snapshot(*folder.open_version(path))
        if (found := self._version.manifest.version) != reference.version:
            raise ModelError(f"{path} now holds version {found}, not {reference.version}.")
        self.log = None if reference.revision is None else RowLog.of(path)
        self._last: tuple[tuple[int, int], Snapshot] | None = None

    def at(self, reference: Reference) -> Snapshot:
        if self.log is None or reference.revision is None:
            return self._version
        if reference.in_postgres and not self.log.url:
            raise ModelError(f"The row changes of {self.log.root} are in PostgreSQL. Set {URL_VARIABLE}.")
        key = reference.revision, self.log.revision()  # any later change may be an erasure
        if not self._last or self._last[0] != key:
            self._last = key, self.log.catch_up(self._version, until=reference.revision)
        if (found := self._last[1].revision) < reference.revision:
            raise ModelError(
                f"The rows of {self.log.root} end at revision {found} here, not {reference.revision}. "
                "Every process needs the same database."
            )
        return self._last[1]


def _stamp(reference: Reference) -> tuple[int, int]:
    """A purge rewrites a version under its own name."""
    try:
        status = Path(reference.path, folder.MANIFEST).stat()
    except FileNotFoundError:
        raise ModelError(
            f"There is no model version at {reference.path}. It was deleted, or this machine does not "
            "have the model folder at that path."
        ) from None
    except OSError as error:
        raise folder.unreadable(Path(reference.path), error) from None
    return status.st_ino, status.st_mtime_ns


class _OpenVersions:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock, self.versions = threading.Lock(), OrderedDict[object, _OpenVersion]()


_open = _OpenVersions()
if hasattr(os, "register_at_fork"):  # a forked process must not share its parent's connections
    os.register_at_fork(after_in_child=_open.reset)
