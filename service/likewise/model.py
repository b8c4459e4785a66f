"""The public face: Model and load."""

import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, TypeVar, cast

import numpy as np

from likewise.answering import Answerer, Cases
from likewise.errors import ModelError, NotPromoted, OptionError, quote
from likewise.native.arrays import Floats, Ints
from likewise.predict.case_ids import ids_in
from likewise.predict.manifest import Manifest
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Snapshot
from likewise.results import Answer
from likewise.storage import folder, record_changes
from likewise.storage.reference import Reference
from likewise.storage.row_log import Receipts, RowLog
from likewise.tables.options import ReadOptions
from likewise.validation import as_list

if TYPE_CHECKING:
    from likewise.storage.publish import Attachments

_FLOAT = np.dtype(np.float64)
_Frame = TypeVar("_Frame")


class Model:
    """One version of a model. Get one from `likewise.train` or `likewise.load`.

    Where a method takes `rows`, it takes a list of dicts (or one dict), a pandas or polars frame,
    a file's path, a database URL, or, if every column is a number, a 2-D array in the order of `columns`.
    `where` limits the neighbours to rows that meet it, and `k` sets how many vote.
    `read_options`, such as `table` or `decimal`, are those of `likewise predict`.
    """

    def __init__(self, snapshot: Snapshot, attachments: "Attachments") -> None:
        self.answerer = Answerer(snapshot)
        self.attachments = attachments
        self.row_log: RowLog | None = None  # of the folder that it was loaded from or saved to
        self._folder: Path | None = None  # of this version
        self._from_outside = False  # made with no regard to any folder's erasures
        self._writing = threading.Lock()  # or a thread could put back a snapshot that lacks another's change

    @property
    def snapshot(self) -> Snapshot:
        return self.answerer.snapshot

    @snapshot.setter
    def snapshot(self, snapshot: Snapshot) -> None:
        self.answerer = Answerer(snapshot)

    def reference(self) -> Reference:
        """What a pickle of this model holds."""
        snapshot, log = self.snapshot, self.row_log
        if not self._folder:
            raise ModelError(
                "A model reaches another process as a reference to its folder, and this one has none. "
                "Save it first, with `save` or `likewise import`."
            )
        if not log and snapshot.revision != snapshot.manifest.revision:
            raise ModelError("This model's row changes are in memory only. Save it before pickling it.")
        revision = snapshot.revision if log else None
        return Reference(str(self._folder), self.version, revision, in_postgres=bool(log and log.url))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unpickled, tuple(self.reference())

    def __copy__(self) -> "Model":
        other = Model.__new__(Model)
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: object) -> "Model":
        """A snapshot never changes, so copies can share it."""
        other = copy(self)
        other.attachments = dict(self.attachments)
        return other

    def with_snapshot(self, snapshot: Snapshot) -> "Model":
        other = copy(self)
        other.snapshot = snapshot
        return other

    def __repr__(self) -> str:
        rows, k = self.snapshot.rows.count, self.snapshot.k
        return f"<Model {self.name!r} version {self.version}: {rows:,} rows, k={k}>"

    @property
    def manifest(self) -> Manifest:
        return self.snapshot.manifest

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def columns(self) -> list[str]:
        return list(self.snapshot.cases.names)

    def predict(
        self,
        rows: Any,
        *,
        neighbors: int | None = None,
        where: Mapping[str, Any] | None = None,
        k: int | None = None,
        **read_options: Any,
    ) -> list[Answer]:
        """An answer for each row, as `/predict` gives it, listing at most `neighbors` rows."""
        _check_neighbors(neighbors)
        answerer = self.answerer
        selection, column = answerer.selection(where, k), answerer.snapshot.manifest.id_column
        cases = self._read(rows, read_options, selection.follows if selection else (), column)
        if selection:
            runs = answerer.select(cases, selection, first=0)
            answers = [
                each for own, run in runs for each in own.writer.dicts(own.decide(cases.part(run)), neighbors)
            ]
        else:
            answers = answerer.writer.dicts(answerer.decide(cases), neighbors)
        if column:
            for answer, id in zip(answers, ids_in(cases.given, column, len(answers)), strict=True):
                if id is not None:
                    answer["id"] = id
        return answers

    def predict_frame(
        self,
        frame: _Frame,
        *,
        neighbors: int | None = None,
        where: Mapping[str, Any] | None = None,
        k: int | None = None,
        **read_options: Any,
    ) -> _Frame:
        """A pandas or polars frame with the columns that a scored file gains, as a new frame of its kind."""
        import polars as pl

        from likewise.predict.answer_columns import answer_columns, with_answers
        from likewise.tables.sources.frame import eager_frame

        _check_neighbors(neighbors)
        answerer, table = self.answerer, eager_frame(frame, "a pandas or polars frame")
        selection = answerer.selection(where, k)
        cases = self._read(table, read_options, selection.follows if selection else ())
        count, step, answers = len(cases.values), answerer.cases_at_once(selection), []
        cases = cases._replace(input_rows=np.arange(1, count + 1))
        for start in range(0, max(count, 1), step):
            some = cases.part(slice(start, start + step))
            for own, run in answerer.select(some, selection, first=start):
                answers.append(
                    answer_columns(own.snapshot, own.decide(some.part(run)), neighbors, table.columns)
                )
        scored = with_answers(table, pl.concat(answers), self.manifest)
        return cast(_Frame, scored.lazy() if isinstance(frame, pl.LazyFrame) else scored)

    def kneighbors(
        self, rows: Any, *, k: int | None = None, where: Mapping[str, Any] | None = None, **read_options: Any
    ) -> tuple[Floats, Ints]:
        """Distances and training-file row numbers, each (rows, k), nearest first."""
        answerer = self.answerer
        snapshot = answerer.snapshot
        if k is not None and not (isinstance(k, int | np.integer) and 1 <= k <= snapshot.rows.count):
            raise OptionError(f"k must be a whole number between 1 and {snapshot.rows.count}, not {k}.")
        k, selection = k or snapshot.k, None if where is None else answerer.selection(where, None)
        # Reading rows in the general way takes longer than one search, so one ready row skips it.
        ready = type(rows) is np.ndarray and rows.dtype is _FLOAT and rows.shape == snapshot.cases.plain_shape
        try:
            if not selection:
                values = np.ascontiguousarray(rows) if ready else self._read(rows, read_options).values
                distances, positions = snapshot.neighbors(values, k, checked=not ready)
            elif ready and not selection.follows:
                cases = Cases(np.ascontiguousarray(rows))
                distances, positions = answerer.nearest(cases, k, selection, checked=False)
            else:
                cases = self._read(rows, read_options, selection.follows)
                distances, positions = answerer.nearest(cases, k, selection, checked=True)
        except OverflowError:  # reading names the cell
            return self.kneighbors(rows.tolist(), k=k, where=where)
        return distances, snapshot.row_numbers[positions]

    def explain(
        self,
        row: Mapping[str, Any],
        *,
        audience: Literal["person", "analyst"] = "person",
        fixed: Sequence[str] = (),
        where: Mapping[str, Any] | None = None,
        k: int | None = None,
    ) -> dict[str, Any]:
        """Why this row gets its answer, as `/explain` gives it."""
        if audience not in ("person", "analyst"):
            raise OptionError(f"audience must be 'person' or 'analyst', not {quote(audience)}.")
        cases, selection = self.snapshot.cases, Selection.of(self.manifest, where, k)
        return self.answerer.explain(
            cases.one(row), cases.checked(row), selection, audience=audience, fixed=as_list(fixed)
        )

    def notice(self, explanation: dict[str, Any], *, html: bool = True) -> str:
        """An explanation as the one-page notice for the person affected, in HTML or plain text."""
        from likewise.explain.notice import notice_html, notice_text

        return (notice_html if html else notice_text)(explanation, self.manifest)

    def add(self, rows: Any, **read_options: Any) -> Receipts:
        """Add or correct rows, all or none. Gives each one's `id`, `row` and `revision`.

        `rows` are dicts of `id`, `features`, `label` and `info`, or have the columns of the training table.
        A model that was loaded or saved records the change in its folder's database.
        """
        records = self._records(rows, read_options)
        with self._writing:
            put = self.row_log.put if self.row_log else record_changes.put_in_memory
            self.snapshot, receipts = put(self.snapshot, records)
        return receipts

    def erase(self, ids: Any) -> Receipts:
        """Erase the row with this id, or those with these ids, all or none. Files hold them until `purge`."""
        ids = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        with self._writing:
            erase = self.row_log.erase if self.row_log else record_changes.erase_in_memory
            self.snapshot, receipts = erase(self.snapshot, ids)
        return receipts

    def refresh(self) -> None:
        """Take in the row changes that others have made since this model was loaded."""
        with self._writing:
            if self.row_log:
                self.snapshot = self.row_log.catch_up(self.snapshot)

    def save(self, path: str | PathLike[str], *, promote: bool = False) -> Path:
        """Add this version to the model folder `path` and put it in service. Returns its folder.

        Raises NotPromoted, after saving, if it differs markedly from the version in service.
        """
        from likewise.storage.publish import check_destination, publish
        from likewise.storage.stale_tables import joined

        check_destination(root := Path(path))
        self.refresh()
        with self._writing:
            snapshot, attachments = self.snapshot, self.attachments
            version = Snapshot(snapshot.manifest, snapshot.arrays)
            at_home = self.row_log is not None and self.row_log.root.resolve() == root.resolve()
            log = self.row_log if self.row_log and at_home else RowLog(root)
            if not at_home and snapshot.rows.changed:
                version, attachments = _with_changes(version, snapshot)
            if not at_home and (self._from_outside or self.row_log):
                version = joined(version, log)
            named = version.with_manifest(name=root.resolve().name)
            held_back = publish(log, named, attachments, promote=promote)
            self.snapshot, self.attachments, self.row_log = log.catch_up(named), attachments, log
            self._folder = log.root / self.version
        if held_back:
            raise NotPromoted(held_back)
        return root / self.version

    def _records(self, rows: Any, read_options: dict[str, Any]) -> list[Any]:
        if isinstance(rows, Mapping) or (hasattr(rows, "items") and rows.ndim == 1):  # a pandas row
            rows = [rows]
        if isinstance(rows, list | tuple):
            return [_as_record(row, self.manifest) for row in rows]
        from likewise.storage.table_records import records_from_table
        from likewise.tables.sources import open_source

        return records_from_table(self.snapshot, open_source(rows, ReadOptions.checked(**read_options)))

    def _read(
        self, rows: Any, read_options: dict[str, Any], follows: Sequence[str] = (), id: str | None = None
    ) -> Cases:
        """The cells that a filter `follows`, and those of the `id` column, are kept as they were given."""
        cases = self.answerer.snapshot.cases
        if isinstance(rows, (dict, Mapping)) or (hasattr(rows, "items") and rows.ndim == 1):  # a pandas row
            return Cases(cases.one(rows), None, [rows])
        listed = isinstance(rows, list | tuple)
        if isinstance(rows, np.ndarray) or (
            listed and rows and isinstance(rows[0], list | tuple | np.ndarray)
        ):
            values = cases.from_array(rows)
            return Cases(
                values, None, [dict(zip(cases.names, row, strict=True)) for row in rows] if follows else ()
            )
        if listed:
            return Cases(cases.many(rows), None, rows)
        from likewise.tables.sources import open_source
        from likewise.tables.values import ValueReader

        source = open_source(rows, ReadOptions.checked(**read_options))
        values, input_rows, given = ValueReader(self.manifest.columns, source).read_all(follows, id)
        return Cases(values, input_rows if isinstance(rows, str | PathLike) else None, given)


class _Unpickled(Model):
    """Opened at first use: a scheduler unpickles what it only passes on, and a pool hangs if that fails."""

    def __init__(self, *reference: Any) -> None:
        self._reference = Reference(*reference)

    def __getattr__(self, name: str) -> Any:
        if name not in ("answerer", "attachments", "row_log", "_folder", "_from_outside", "_writing"):
            raise AttributeError(f"'Model' object has no attribute {name!r}")
        for key, each in vars(opened(self._reference)).items():
            vars(self).setdefault(key, each)
        return vars(self)[name]

    def reference(self) -> Reference:
        return super().reference() if "answerer" in vars(self) else self._reference

    def __copy__(self) -> Model:
        self.answerer  # noqa: B018 (opens it)
        return super().__copy__()


def _check_neighbors(neighbors: int | None) -> None:
    if neighbors is not None and neighbors < 0:
        raise OptionError(f"neighbors must be 0 or more, not {neighbors}.")


def _as_record(row: Any, manifest: Manifest) -> Any:
    """A row of the training table as a record. Anything else is left for the snapshot to judge."""
    if not hasattr(row, "items") or isinstance(row.get("features"), Mapping):
        return row
    row_id = row.get(manifest.id_column) if manifest.id_column else None
    return {"id": row_id, "features": dict(row.items()), "label": row.get(manifest.target.name)}


def _with_changes(version: Snapshot, changed: Snapshot) -> tuple[Snapshot, "Attachments"]:
    """A new version that holds the changes itself, and nothing of the rows that have gone."""
    from likewise.rewriting.rewrite import new_pipeline, rewritten
    from likewise.storage.build_snapshot import with_version

    snapshot = with_version(rewritten(version, changed.compacted()))
    return snapshot, new_pipeline(snapshot)


def load(path: str | PathLike[str], *, data: Any = None, changes: bool = True, **read_options: Any) -> Model:
    """Open a model folder, one version's folder, or a `.joblib` file.

    Only a `.joblib` file is unpickled, which runs any code in it; `data` is its training table.
    Without `changes`, the version comes as its files hold it, erased rows and all, and has no database.
    """
    path = Path(path)
    if path.name == folder.PIPELINE and (path.parent / folder.MANIFEST).exists() and path.is_file():
        path = path.parent  # opening the version checks that the pipeline is still its own
    if path.is_file():
        if path.suffix not in (".joblib", ".pkl", ".pickle"):
            raise ModelError(f"{path} is neither a model folder nor a .joblib file.")
        from likewise.interop.import_pipeline import import_pipeline

        return finished(*import_pipeline(path, data, ReadOptions.checked(**read_options)))
    version = folder.locate(path)
    manifest, arrays = folder.open_version(version)
    model = _from_folder(version, Snapshot(manifest, arrays), RowLog.of(path) if changes else None)
    model.refresh()
    return model


def opened(reference: Reference) -> Model:
    """As it was when the reference was taken, less any rows that have been erased since."""
    snapshot, log = reference.open()
    model = _from_folder(Path(reference.path), snapshot, log)
    model.answerer = _shared_answerer(snapshot)
    return model


_shared_answerer = lru_cache(1)(Answerer)  # a worker's tasks would each lay out answers and hash the rows


def _from_folder(version: Path, snapshot: Snapshot, log: RowLog | None) -> Model:
    others = [name for name in snapshot.manifest.files if not name.endswith(".npy")]
    model = Model(snapshot, {name: partial(_copy, version.absolute() / name) for name in others})
    model.row_log, model._folder, model._from_outside = log, version.absolute(), True
    return model


def finished(snapshot: Snapshot, pipeline: Any, **explaining: Any) -> Model:
    """Add what explanations need, and name the version."""
    import joblib

    from likewise.explain.statistics import make_statistics
    from likewise.storage.build_snapshot import with_version

    statistics, notices = make_statistics(snapshot, **explaining)
    snapshot = with_version(snapshot, statistics=statistics, notices=snapshot.manifest.notices + notices)
    model = Model(snapshot, {folder.PIPELINE: partial(joblib.dump, pipeline)})
    model._from_outside = True
    return model


def _copy(source: Path, file: BinaryIO) -> None:
    with source.open("rb") as original:
        shutil.copyfileobj(original, file)
