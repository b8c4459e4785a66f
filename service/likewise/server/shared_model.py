"""One copy of the version in service, which all workers map.

They do not map the model folder itself, because writing over a mapped file kills its readers.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from likewise.model import Model, load
from likewise.server.logs import fields, log
from likewise.storage import folder


def edition(version: Path) -> str | None:
    """The checksum of a version's manifest, which holds those of its other files. None if unreadable."""
    try:
        return folder.file_checksum(version / folder.MANIFEST)
    except OSError:
        return None


class SharedModel:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._lock = scratch, FileLock(scratch / "copies.lock")

    def load(self, version: Path) -> Model:
        """Open the copy of a version, made now if this worker is the first to ask. Older copies go."""
        copy = self._scratch / folder.read_manifest(version).version
        try:
            with self._lock:
                if edition(copy) != edition(version):  # a purge rewrites a version under its name
                    self._copy(version, copy)
                model = load(copy, changes=False)
                self._remove_all_but(copy)
                return model
        except OSError as error:
            log.warning("The rows cannot be shared between workers", extra=fields(reason=error.strerror))
            with suppress(OSError), self._lock:  # a copy left behind could hold purged rows
                self._remove_all_but(None)
            return load(version, changes=False)

    def in_service(self) -> Model | None:
        """What the other workers serve."""
        with self._lock:
            return next((load(copy, changes=False) for copy in folder.version_folders(self._scratch)), None)

    def _remove_all_but(self, kept: Path | None) -> None:
        for older in set(folder.version_folders(self._scratch)) - {kept}:
            shutil.rmtree(older, ignore_errors=True)

    def _copy(self, version: Path, copy: Path) -> None:
        staging = self._scratch / "staging"
        staging.mkdir(0o700, exist_ok=True)
        try:
            for name in [*folder.verify(version).files, folder.MANIFEST]:
                shutil.copyfile(version / name, staging / name)
            folder.verify(staging)  # the original may have changed meanwhile
            shutil.rmtree(copy, ignore_errors=True)
            staging.rename(copy)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
