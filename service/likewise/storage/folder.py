"""Reading a model folder. Nothing here unpickles, so opening a model runs none of its code."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray
from pydantic import ValidationError

from likewise.columns.text import Text
from likewise.errors import ModelError, quote
from likewise.native.arrays import aligned_bytes
from likewise.predict.manifest import FORMAT, Manifest
from likewise.storage.migrations import upgraded

CURRENT = "current"
MANIFEST = "manifest.json"
PIPELINE = "pipeline.joblib"
REPORT = "report.html"
PRIVATE = ".likewise-private"  # marks a folder of copies that only one running service knows of
TEXT_PREFIX = "text_"  # then a column's position, and one of its encoder's arrays
VERSION_NAME = re.compile(r"[0-9a-f]{12}")


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def checksum_of(content: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def content_checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()


def current_version(root: Path) -> str | None:
    """The version in service, or None if the folder has no `current`."""
    pointer = root / CURRENT
    try:
        version = pointer.read_bytes().decode(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise unreadable(pointer, error) from None
    if not VERSION_NAME.fullmatch(version):
        raise ModelError(f"{pointer} does not hold the name of a model version.")
    return version


def locate(path: Path) -> Path:
    """The version's folder that `path` means: its current version, or itself."""
    if version := current_version(path):
        return path / version
    if (path / MANIFEST).exists():
        return path
    if not path.exists():
        raise ModelError(f"There is no model at {path}. Make one with `likewise train`.")
    raise ModelError(f"{path} is not a model folder: it has neither `{CURRENT}` nor {MANIFEST}.")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = orjson.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise ModelError(
                f"{path} has format {content['format']}, from a newer Likewise; "
                f"this one reads up to format {FORMAT}. Upgrade Likewise."
            )
        if content.pop("checksum") != content_checksum(content):
            raise _damaged(path)
        return Manifest.model_validate(upgraded(content))
    except OSError as error:
        raise unreadable(path, error) from None
    except (orjson.JSONDecodeError, KeyError, TypeError, ValidationError):
        raise _damaged(path) from None


def verify(folder: Path) -> Manifest:
    """The manifest of a version whose files are all as they were written."""
    manifest = read_manifest(folder)
    for name, checksum in manifest.files.items():
        with _reading(folder, name) as path:
            if file_checksum(path) != checksum:
                raise _damaged(path)
    return manifest


def open_version(folder: Path) -> tuple[Manifest, dict[str, NDArray[Any]]]:
    """Verify a version and read its arrays into memory.

    Only a private copy is mapped: a process dies if a file is written over while it has it mapped.
    """
    while True:
        manifest = read_manifest(folder)
        try:
            return manifest, _read_arrays(folder, manifest)
        except ModelError:
            if read_manifest(folder).files == manifest.files:  # or else a purge has just replaced them
                raise


def _read_arrays(folder: Path, manifest: Manifest) -> dict[str, NDArray[Any]]:
    arrays = {}
    private = (folder.parent / PRIVATE).exists()
    for name, checksum in manifest.files.items():
        with _reading(folder, name) as path:
            if path.suffix == ".npy" and not private:
                arrays[path.stem] = _read_array(path, checksum)
            elif file_checksum(path) != checksum:
                raise _damaged(path)
            elif path.suffix == ".npy":
                arrays[path.stem] = np.asarray(np.load(path, mmap_mode="r"))
    for at, column in enumerate(manifest.columns):
        if isinstance(column, Text):
            prefix = f"{TEXT_PREFIX}{at}_"
            column.arrays.update(
                {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
            )
    return arrays


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[Path]:
    if Path(name).name != name:
        raise _damaged(folder / name)
    try:
        yield folder / name
    except OSError as error:
        raise unreadable(folder / name, error) from None


def _read_array(path: Path, checksum: str) -> NDArray[Any]:
    """The bytes that are checked are the bytes that are used, whatever happens to the file meanwhile."""
    size = path.stat().st_size
    content = aligned_bytes(size).data
    with path.open("rb") as file:
        complete = file.readinto(content) == size
    if not complete or checksum_of(content) != checksum:
        raise _damaged(path)
    head = io.BytesIO(content[:4096])
    np.lib.format.read_magic(head)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(head)
    cells = np.frombuffer(content[head.tell() :].toreadonly(), dtype)
    return cells.reshape(shape, order="F" if fortran else "C")


def version_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise ModelError(f"There is no model folder at {root}.")
    return [path for path in root.iterdir() if VERSION_NAME.fullmatch(path.name) and path.is_dir()]


def find_version(root: Path, version: str) -> Path:
    if not VERSION_NAME.fullmatch(version) or not (root / version).is_dir():
        raise ModelError(f"Version {quote(version)} is not in {root}: it is gone, or was never there.")
    return root / version


def unreadable(path: Path, error: OSError) -> ModelError:
    hint = " A model is readable by its owner and group only." if isinstance(error, PermissionError) else ""
    return ModelError(f"Cannot read {path}: {error.strerror}.{hint}")


def _damaged(path: Path) -> ModelError:
    return ModelError(f"{path} is damaged or was altered. Restore it, train again, or use another version.")
