"""The folder of a run's answers, and its journal of the parts that are done."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from likewise.bulk.job import ModelState, Request, Task
from likewise.bulk.parts import Part, Stamp
from likewise.errors import OptionError, TableError
from likewise.scoring import Tally
from likewise.tables.atomic_file import whole_file

PRIVATE = ".likewise"


class Begun(msgspec.Struct, tag=True):
    request: Request
    state: ModelState


class Done(msgspec.Struct, tag=True):
    name: str
    source: str
    stamp: Stamp
    size: int  # of the answers
    tally: Tally


class Finished(msgspec.Struct, tag=True):
    pass


Entry = Begun | Done | Finished
_decode = msgspec.json.Decoder(Entry).decode


class OutputFolder:
    """Only this process gives a part its name, so the late work of an earlier run's worker never shows."""

    def __init__(self, path: Path) -> None:
        self.path, self._journal = path, path / PRIVATE / "journal"
        self._staging = path / PRIVATE / f"staging-{secrets.token_hex(8)}"
        entries: list[Entry] = []
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
            with suppress(msgspec.DecodeError):  # a line that was cut short; its part is scored again
                entries.append(_decode(line))
        self.begun = next((entry for entry in entries if isinstance(entry, Begun)), None)
        self.done = {entry.name: entry for entry in entries if isinstance(entry, Done)}
        self.finished = bool(entries) and isinstance(entries[-1], Finished)

    def holds(self, part: Part) -> bool:
        """Whether its answers are there, whole, and are of the file as it is now."""
        done, answers = self.done.get(part.name), self.path / part.name
        same = done and (done.source, done.stamp) == (str(part.path), part.stamp)
        return bool(done and same and answers.is_file() and answers.stat().st_size == done.size)

    def begin(self, begun: Begun, kept: list[Part]) -> None:
        """Delete all earlier answers but those of the `kept` parts."""
        done = {part.name: self.done[part.name] for part in kept}
        for name in self.done.keys() - done.keys():
            if (answers := self.path / name).resolve().is_relative_to(self.path.resolve()):
                answers.unlink(missing_ok=True)
        with whole_file(self._journal) as file:
            file.writelines([_line(begun), *map(_line, done.values())])
        self.begun, self.done = begun, done
        self._staging.mkdir()

    def task(self, number: int, part: Part) -> Task:
        return Task(part, self._staging / str(number))

    def take_in(self, task: Task, tally: Tally) -> None:
        """The journal is written first, so that it knows of every file that a later run must delete."""
        part, answers = task.part, self.path / task.part.name
        self.done[part.name] = Done(part.name, str(part.path), part.stamp, task.staged.stat().st_size, tally)
        self._append(self.done[part.name])
        answers.parent.mkdir(parents=True, exist_ok=True)
        task.staged.replace(answers)

    def finish(self) -> None:
        self._append(Finished())

    def _append(self, entry: Entry) -> None:
        with self._journal.open("ab") as file:
            file.write(_line(entry))


@contextmanager
def output_folder(path: Path) -> Iterator[OutputFolder]:
    """For one run at a time."""
    private = path / PRIVATE
    try:
        if not private.is_dir() and path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise OptionError(f"--out {path} is in use for something else. Choose a new or empty folder.")
        private.mkdir(parents=True, exist_ok=True)
        with FileLock(private / "lock", timeout=0):
            _clear_staging(private)
            try:
                yield OutputFolder(path)
            finally:
                _clear_staging(private)
    except Timeout:
        raise OptionError(f"Another run is writing to {path}. Wait for it, or stop it.") from None
    except OSError as error:
        raise TableError(f"Cannot write {path}: {error.strerror or error}.") from None


def _clear_staging(private: Path) -> None:
    for staging in private.glob("staging-*"):
        shutil.rmtree(staging, ignore_errors=True)


def _line(entry: Entry) -> bytes:
    return msgspec.json.encode(entry) + b"\n"
