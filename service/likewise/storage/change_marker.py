"""Telling the processes of one machine that rows have changed, for the price of one `stat`."""

import os
from contextlib import suppress
from pathlib import Path


class ChangeMarker:
    """A file that grows by a byte with each write. A file's time would be too coarse.

    It only hurries readers, who also poll the database, so a folder that cannot be written is no error.
    """

    def __init__(self, folder: Path) -> None:
        self._path = str(folder / ".likewise-changes")

    def advance(self) -> None:
        """Call after a commit, and before it is acknowledged."""
        with suppress(OSError), open(self._path, "ab", buffering=0) as file:  # noqa: PTH123
            file.write(b".")

    def read(self) -> int:
        try:
            return os.stat(self._path).st_size  # noqa: PTH116 (twice as quick as Path's)
        except OSError:
            return 0
