"""Writing a model folder, so that the version in service stays whole whatever goes wrong."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson
from filelock import FileLock
from numpy.typing import NDArray

from likewise.errors import ModelError
from likewise.predict.describe import describe_split
from likewise.predict.manifest import ERROR_MEASURES, FORMAT, Manifest, Split
from likewise.predict.policy import NONE
from likewise.predict.snapshot import Snapshot
from likewise.storage import folder
from likewise.storage.row_log import RowLog
from likewise.storage.stale_tables import lacking_changes, with_changes

Attachments = Mapping[str, Callable[[BinaryIO], object]]  # file name to a function that writes it

_STAGING = ".likewise-staging-"
_ROW_DROP = 0.2
_SCORE_DROP = 0.05
_ERROR_RISE = 0.15


def check_destination(root: Path) -> None:
    """Refuse a place where writing a model would harm something else."""
    if root.exists() and not root.is_dir():
        raise ModelError(f"{root} is a file. Give a folder for the model.")
    if folder.VERSION_NAME.fullmatch(root.name) and (root / folder.MANIFEST).exists():
        raise ModelError(f"{root} is one version of a model. Give the folder above it.")
    try:
        folder.current_version(root)
    except ModelError as error:
        raise ModelError(f"{error} It would be overwritten: choose another folder, or remove it.") from None


def publish(log: RowLog, snapshot: Snapshot, attachments: Attachments, *, promote: bool) -> str | None:
    """Add a version to the log's folder, and put it in service, or say why it looks like a mistake."""
    root, manifest = log.root, snapshot.manifest
    with sole_writer(root):
        if not _is_whole(root / manifest.version):
            _put_in_place(
                stage_version(root, manifest, snapshot.arrays, attachments), root / manifest.version
            )
        log.reserve(manifest)
        in_service = folder.current_version(root)
        if in_service and not promote and (objections := _objections(log, root / in_service, snapshot)):
            return (
                f"Version {manifest.version} was saved, but {in_service} stays in service: "
                f"{'; '.join(objections)}. If that is intended, pass --promote or run "
                f"`likewise use {root} {manifest.version}`."
            )
        _point_at(root, manifest.version)
    return None


def use_version(root: Path, version: str) -> None:
    folder.verify(folder.find_version(root, version))
    with sole_writer(root):
        _point_at(root, version)


@contextmanager
def sole_writer(root: Path) -> Iterator[None]:
    check_destination(root)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".likewise-lock", mode=0o660):
            _clear_staging(root)  # a killed training leaves rows there
            try:
                yield
            finally:
                _clear_staging(root)
    except OSError as error:
        reason = error.strerror or "the disk may be full"
        raise ModelError(f"Cannot write to {root}: {reason}. The version in service is unchanged.") from None


def _clear_staging(root: Path) -> None:
    for path in root.glob(_STAGING + "*"):
        shutil.rmtree(path, ignore_errors=True)


def _is_whole(version: Path) -> bool:
    with suppress(ModelError):
        return bool(folder.verify(version))
    return False


def stage_version(
    root: Path, manifest: Manifest, arrays: Mapping[str, NDArray[Any]], attachments: Attachments
) -> Path:
    """Write a version to a hidden folder, which lasts as long as `sole_writer`."""
    saved = {f"{name}.npy": partial(np.save, arr=array) for name, array in arrays.items()}
    files: Attachments = {**saved, **attachments}
    staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=root))
    for name, write in files.items():
        _write_file(staging / name, write, 0o640)
    content = manifest.model_dump() | {
        "format": FORMAT,
        "files": {name: folder.file_checksum(staging / name) for name in files},
    }
    text = orjson.dumps(content | {"checksum": folder.content_checksum(content)})
    _write_file(staging / folder.MANIFEST, lambda file: file.write(text), 0o640)
    staging.chmod(0o750)
    sync_folder(staging)
    return staging


def _put_in_place(staging: Path, destination: Path) -> None:
    root = destination.parent
    if destination.exists():  # a damaged copy of this very version
        destination.rename(root / f"{_STAGING}damaged")
    staging.rename(destination)
    sync_folder(root)


def _point_at(root: Path, version: str) -> None:
    pointer = Path(tempfile.mkdtemp(prefix=_STAGING, dir=root)) / folder.CURRENT
    _write_file(pointer, lambda file: file.write(f"{version}\n".encode()), 0o644)
    pointer.replace(root / folder.CURRENT)
    sync_folder(root)


def _write_file(path: Path, write: Callable[[BinaryIO], object], mode: int) -> None:
    with path.open("xb") as file:
        write(file)
        file.flush()
        os.fsync(file.fileno())
    path.chmod(mode)


def sync_folder(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _objections(log: RowLog, in_service: Path, snapshot: Snapshot) -> list[str]:
    new = snapshot.manifest
    try:
        old = folder.read_manifest(in_service)
    except ModelError as error:
        return [f"it cannot be compared with the new one ({error})"]
    found = []
    old_kinds, new_kinds = ({column.name: column.kind for column in each.columns} for each in (old, new))
    if changed := sorted({name for name, _ in old_kinds.items() ^ new_kinds.items()}):
        changes = [f"{n!r} ({old_kinds.get(n, 'absent')} to {new_kinds.get(n, 'absent')})" for n in changed]
        found.append(f"the input columns changed: {', '.join(changes)}")
    if old.target.task != new.target.task:
        found.append(f"the task changed from {old.target.task} to {new.target.task}")
    elif repr(old.target.classes) != repr(new.target.classes):  # repr tells 1 from true
        found.append(f"the classes changed from {old.target.classes} to {new.target.classes}")
    elif objection := _score_objection(old, new):
        found.append(objection)
    if old.policy.costs and not new.policy.costs and not _plain_by_choice(new):
        found.append("it lacks the costs or threshold of that version (give them again, or --cost none)")
    live = with_changes(log, in_service) if log.revision() else None
    if new.rows < (rows := live.rows.count if live else old.rows) * (1 - _ROW_DROP):
        found.append(f"the row count fell from {rows:,} to {new.rows:,}")
    if live and (count := lacking_changes(log, snapshot, live)):
        found.append(
            f"it lacks {count:,} row{'s' * (count > 1)} as added or corrected in service (to keep such "
            f"changes, put them in the table, or run `likewise retrain {log.root}` instead)"
        )
    return found


def _plain_by_choice(manifest: Manifest) -> bool:
    given = [*manifest.options.get("cost", []), *manifest.options.get("threshold", [])]
    return NONE in given or manifest.settings.balanced or not manifest.target.classes


def _score_objection(old: Manifest, new: Manifest) -> str | None:
    if not old.scores or not new.scores:
        return None
    was, now = _split_of(old), _split_of(new)
    if describe_split(was).casefold() != describe_split(now).casefold():
        # The scores answer different questions, so each is only held against its own baseline.
        if old.scores.beats_baseline and not new.scores.beats_baseline and old.fingerprint != new.fingerprint:
            return (
                f"its score ({describe_split(now)}) is no better than the baseline, and cannot be compared "
                f"with that of the version in service ({describe_split(was)})"
            )
        return None
    same_costs = old.policy.costs == new.policy.costs
    if same_costs and (was_cost := old.scores.cost) and (cost := new.scores.cost):
        worse = cost.value > was_cost.value + max(was_cost.value * _ERROR_RISE, 2 * was_cost.error)
        return (
            f"the mean cost went from {_figure(was_cost.value)} to {_figure(cost.value)}" if worse else None
        )
    # Other costs are meant to move the accuracy, but leave the ranking of cases alone.
    if (measure := new.scores.measure if same_costs else "roc_auc") in old.scores.measures:
        before, after = old.scores.measures[measure], new.scores.measures[measure]
        # A time split scores each version on a period of its own, so chance does not cancel out.
        chance = 2 * math.hypot(old.scores.error, new.scores.error) * (now.method == "time" and same_costs)
        if measure in ERROR_MEASURES:
            worse = after > before * (1 + _ERROR_RISE) + chance
        else:
            worse = after < before - _SCORE_DROP - chance
        if worse:
            return f"the score ({measure}) went from {_figure(before)} to {_figure(after)}"
    return None


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _split_of(manifest: Manifest) -> Split:
    """A version that records no split was shuffled, in the groups of --group if it had any."""
    if manifest.scores and manifest.scores.split:
        return manifest.scores.split
    group = manifest.options.get("group")
    return Split(method="groups", groups=[group]) if group else Split(method="shuffled")
