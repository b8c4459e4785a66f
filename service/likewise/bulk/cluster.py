"""Handing parts to a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from likewise.bulk.job import Job, Task
from likewise.errors import OptionError, ServiceError, quote
from likewise.scoring import Tally

Results = Generator[tuple[Task, Tally | str], None, None]
Runner = Callable[[Job, Sequence[Task]], Results]


@contextmanager
def cluster(address: str, say: Callable[[str], object]) -> Iterator[Runner]:
    try:
        from distributed import Client
    except ImportError:
        raise OptionError("--scheduler needs Dask: pip install 'likewise[dask]'.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ServiceError(f"No Dask scheduler answers at {quote(address)}: {error}") from None
    with client:
        if not client.nthreads():
            say("The cluster has no worker yet. The run will wait for one.")
        yield partial(_results, client)


def _results(client: Any, job: Job, tasks: Sequence[Task]) -> Results:
    """As they come. Dask gives the parts of a worker that dies to another."""
    from distributed import KilledWorker, as_completed

    # The largest go first, so that no worker is left with one of them at the end.
    tasks = sorted(tasks, key=lambda task: -task.part.stamp[0])
    keys = [f"likewise-{task.staged.parent.name}-{task.staged.name}" for task in tasks]
    futures = client.map(partial(_score, job), list(map(_Opaque, tasks)), key=keys)
    by_key = dict(zip(keys, tasks, strict=True))
    for future in as_completed(futures, loop=client.loop):
        try:
            result = future.result()
        except KilledWorker:
            result = "Each worker that took it died. It may need more memory than they have."
        except (CancelledError, OSError):
            raise ServiceError("The cluster has gone. Run the same command again to resume.") from None
        except (ImportError, RuntimeError) as error:  # the second is from a scheduler that cannot unpickle
            hint = "The scheduler and every worker need this version of Likewise."
            raise ServiceError(f"The cluster cannot run the job: {error} {hint}") from None
        future.release()  # or Dask would score it again when its worker leaves
        yield by_key[future.key], result


class _Opaque:
    """Dask looks inside tuples for tasks and keys of its own."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _score(job: Job, given: _Opaque) -> Tally | str:
    return job.score(given.task)
