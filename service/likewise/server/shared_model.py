"""One copy of the version in service, which all workers map.

They do not map the model folder itself, because writing over a mapped file kills its readers.
"""

import shutil
from pathlib import Path

from filelock import FileLock

from likewise.model import Model, load
from likewise.server.logs import fields, log
from likewise.storage import folder


class SharedModel:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._lock = scratch, FileLock(scratch / "copies.lock")

    def load(self, path: Path) -> Model:
        """Open the copy of a version, made now if this worker is the first to ask. Older copies go."""
        version = folder.locate(path)
        copy = self._scratch / folder.read_manifest(version).version
        try:
            with self._lock:
                if not copy.exists():
                    self._copy(version, copy)
                model = load(copy)
                for older in set(folder.version_folders(self._scratch)) - {copy}:
                    shutil.rmtree(older, ignore_errors=True)
                return model
        except OSError as error:
            log.warning("The rows cannot be shared between workers", extra=fields(reason=error.strerror))
            return load(version)

    def in_service(self) -> Model | None:
        """What the other workers serve."""
        with self._lock:
            return next(map(load, folder.version_folders(self._scratch)), None)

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
