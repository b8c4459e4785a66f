"""One run: settle what an earlier one has left, then score the parts that lack answers."""

from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from likewise.bulk.cluster import Results, cluster
from likewise.bulk.job import Job, ModelState, Request, Task
from likewise.bulk.output_folder import Begun, OutputFolder, output_folder
from likewise.bulk.parts import Part, find_parts
from likewise.errors import ModelError, OptionError, TableError
from likewise.model import Model, load, opened
from likewise.predict.selection import Selection
from likewise.scoring import Tally
from likewise.storage.reference import Reference
from likewise.tables.options import ReadOptions

_MOST_FAILURES_SHOWN = 10
_RESTART = "Pass --restart to delete the answers there, or choose another folder."


class Summary(NamedTuple):
    state: ModelState
    parts: int
    kept: int  # parts that an earlier run had answered
    tally: Tally


def score_parts(
    request: Request,
    patterns: Sequence[str],
    out: Path,
    *,
    scheduler: str | None,
    restart: bool,
    say: Callable[[str], object],
    progress: Callable[[int, int], object],
) -> Summary:
    """`progress` is told how many parts are done, and of how many."""
    parts = find_parts(patterns, out, request.format and f".{request.format}")
    ReadOptions.checked(**request.reading)
    job = _job(request, load(request.model), travels=bool(scheduler))
    with (
        cluster(scheduler, say) if scheduler else nullcontext(_in_turn) as results_of,
        output_folder(out.absolute()) as folder,
    ):
        earlier = None if restart else _job_to_resume(folder, job, parts, say)
        kept = list(filter(folder.holds, parts)) if earlier else []
        job, failures = earlier or job, []
        folder.begin(Begun(request, job.state), kept)
        tasks = [
            folder.task(number, part) for number, part in enumerate(parts) if part.name not in folder.done
        ]
        progress(len(kept), len(parts))
        with closing(results_of(job, tasks)) as results:
            for task, result in results:
                if isinstance(result, str):
                    failures.append(f"{task.part.path}: {result}")
                else:
                    folder.take_in(task, result)
                    progress(len(folder.done), len(parts))
        if failures:
            raise TableError(_failed(failures, len(parts)))
        folder.finish()
    return Summary(
        job.state, len(parts), len(kept), Tally.total(folder.done[part.name].tally for part in parts)
    )


def _in_turn(job: Job, tasks: Sequence[Task]) -> Results:
    return ((task, job.score(task)) for task in tasks)


def _job(request: Request, model: Model, *, travels: bool) -> Job:
    """By reference even here, so that each part sees whether rows have been erased."""
    Selection.of(model.manifest, request.where, request.k)
    return Job(model.reference() if travels or model.row_log else model, ModelState.of(model), request)


def _job_to_resume(
    folder: OutputFolder, job: Job, parts: list[Part], say: Callable[[str], object]
) -> Job | None:
    """With the model as it gave the folder's answers; None if those cannot stand."""
    there = {name for name in folder.done if (folder.path / name).exists()}
    if not folder.begun or not there:
        return None
    if differing := _differences(folder.begun.request, job.request):
        raise OptionError(f"{folder.path} holds answers with another {' and '.join(differing)}. {_RESTART}")
    if strays := there - {part.name for part in parts}:
        source = folder.done[min(strays)].source
        raise OptionError(
            f"{folder.path} holds answers for {source}, which is not among the parts. {_RESTART}"
        )
    state = folder.begun.state
    if state == job.state:
        return job
    if not folder.finished and isinstance(job.model, Reference):
        earlier = job.model.at(state.version, state.revision)
        with suppress(ModelError):  # the version is gone
            if state == ModelState.of(opened(earlier)):
                say(
                    f"The model has changed, but this run goes on with version {state.version} at revision "
                    f"{state.revision}, as it began. --restart takes today's model."
                )
                return Job(earlier, state, job.request)
    say("The model or its rows have changed since the earlier run, so every part is scored again.")
    return None


def _differences(before: Request, now: Request) -> list[str]:
    old, new = ({**asdict(each), **each.reading, "reading": None} for each in (before, now))
    names = [name for name in old | new if old.get(name) != new.get(name)]
    return [name if name == "model" else f"--{name.replace('_', '-')}" for name in names]


def _failed(failures: list[str], parts: int) -> str:
    more = len(failures) - _MOST_FAILURES_SHOWN
    return "\n".join(
        [
            f"{len(failures):,} of {parts:,} parts could not be scored. "
            "Correct them and run the same command again; the others are kept.",
            *sorted(failures)[:_MOST_FAILURES_SHOWN],
            *[f"And {more:,} more."] * (more > 0),
        ]
    )
