"""One copy of the version in service, which all workers map.

They do not map the model folder itself, because writing over a mapped file kills its readers.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from likewise.server.logs import fields, log
from likewise.storage import folder

if TYPE_CHECKING:
    from likewise.model import Model

_PREFIX, _OWNER = "likewise-workers-", "owner.lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for the workers. Those of killed services hold rows, and are removed."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{folder.PRIVATE}"):
        with suppress(OSError), FileLock(lock.with_name(_OWNER), timeout=0):
            shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as scratch,
        FileLock(Path(scratch, _OWNER)),
    ):
        Path(scratch, folder.PRIVATE).touch()
        yield Path(scratch)


def _load(version: Path) -> "Model":
    from likewise.model import load  # only workers pay for numba

    return load(version)


class SharedModel:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def load(self, path: Path) -> "Model":
        """Open the copy of a version, made now if this worker is the first to ask. Older copies go."""
        version = folder.locate(path)
        copy = self._scratch / folder.read_manifest(version).version
        try:
            with self._lock():
                if not copy.exists():
                    self._copy(version, copy)
                model = _load(copy)
                for older in set(folder.version_folders(self._scratch)) - {copy}:
                    shutil.rmtree(older, ignore_errors=True)
                return model
        except OSError as error:
            log.warning("The rows cannot be shared between workers", extra=fields(reason=error.strerror))
            return _load(version)

    def in_service(self) -> "Model | None":
        """What the other workers serve."""
        with self._lock():
            return next(map(_load, folder.version_folders(self._scratch)), None)

    def _lock(self) -> FileLock:
        return FileLock(self._scratch / "copies.lock")

    def _copy(self, version: Path, copy: Path) -> None:
        staging = self._scratch / "staging"
        staging.mkdir(0o700, exist_ok=True)
        try:
            for name in [*folder.verify(version).files, folder.MANIFEST]:
                shutil.copyfile(version / name, staging / name)
            folder.verify(staging)  # the original may have changed meanwhile
            staging.rename(copy)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
