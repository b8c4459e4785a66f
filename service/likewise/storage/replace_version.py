"""Putting a new copy of a version in the place of the old one, while services read the folder."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

from likewise.storage.publish import sync_folder

_READY = ".likewise-replacement-"  # then the version's name
_CURRENT_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE


def replace_version(version: Path, staged: Path) -> None:
    """The caller is the folder's sole writer. Where the file system can, the name is never missing."""
    if not _exchange(staged, version):
        ready = staged.rename(version.with_name(_READY + version.name))
        sync_folder(version.parent)
        version.rename(staged)
        ready.rename(version)
    sync_folder(version.parent)
    shutil.rmtree(staged)


def finish_replacements(root: Path) -> None:
    """Complete or undo what a killed `replace_version` left."""
    for ready in root.glob(_READY + "*"):
        version = root / ready.name.removeprefix(_READY)
        if version.exists():
            shutil.rmtree(ready)
        else:
            ready.rename(version)
        sync_folder(root)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. Linux can, on most local file systems."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    return not rename(_CURRENT_FOLDER, os.fsencode(one), _CURRENT_FOLDER, os.fsencode(other), _EXCHANGE)
