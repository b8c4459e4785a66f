"""Scoring one part. This is what a worker is sent, and runs."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from likewise.bulk.parts import Part, stamp_of
from likewise.errors import InputError, ModelError, TableError
from likewise.model import Model, opened
from likewise.predict.selection import Selection
from likewise.scoring import Scoring, Tally, write_as
from likewise.storage import folder
from likewise.storage.reference import Reference
from likewise.tables.atomic_file import whole_file
from likewise.tables.options import ReadOptions
from likewise.tables.sources import open_source


class Request(msgspec.Struct):
    """All that a user can ask for that changes the answers, each named as its option."""

    model: str
    format: str | None = None
    neighbors: int | None = None
    leave_self_out: bool = False
    where: Any = None
    k: int | None = None
    reading: dict[str, Any] = {}


class ModelState(msgspec.Struct):
    """Equal states give equal answers."""

    version: str
    revision: int
    rows: int  # an erasure takes its row out of earlier revisions too
    files: str  # a purge rewrites a version under its own name

    @classmethod
    def of(cls, model: Model) -> "ModelState":
        snapshot = model.snapshot
        files = folder.content_checksum(dict(snapshot.manifest.files))
        return cls(model.version, snapshot.revision, snapshot.rows.count, files)


class Task(NamedTuple):
    part: Part
    staged: Path  # where its answers wait until the run takes them in


class Job(NamedTuple):
    model: Reference | Model  # itself if it has no folder
    state: ModelState
    request: Request

    def score(self, task: Task) -> Tally | str:
        """What was met, or what is wrong with this part. A fault that all parts share is raised."""
        model = opened(self.model) if isinstance(self.model, Reference) else self.model
        request, part = self.request, task.part
        if ModelState.of(model) != self.state:
            raise ModelError(
                "Rows were erased or purged during the run. Run the same command again; it will start over."
            )
        if not task.staged.parent.is_dir():
            raise TableError(
                f"A worker cannot see {task.staged.parent}. "
                "Every machine needs the model, the parts and the output folder at the same paths."
            )
        with whole_file(task.staged) as file:
            try:
                source = open_source(part.path, ReadOptions.checked(**request.reading))
                selection = Selection.of(model.manifest, request.where, request.k)
                scoring = Scoring(model, source, request.leave_self_out, selection=selection)
                write_as(Path(part.name).suffix.lower(), scoring, file, request.neighbors)
                if stamp_of(part.path)[:2] != part.stamp[:2]:
                    raise TableError("It changed during the run.")
            except (TableError, InputError) as error:
                return str(error)
            file.flush()
            os.fsync(file.fileno())  # or a machine that fails could leave a part that only looks whole
        return scoring.tally
