"""Keeping several workers running. uvicorn's own supervisor waits on a stuck one, deaf to signals."""

import socket
from time import monotonic
from weakref import WeakKeyDictionary, WeakSet

from uvicorn.config import Config
from uvicorn.supervisors.multiprocess import Multiprocess, Process

from likewise.errors import LikewiseError
from likewise.server.logs import fields, log

_START_SECONDS = 600  # a first start compiles
_SILENT_SECONDS = 20
_RETRY_SECONDS = 10
_EXIT_SECONDS = 3


class Supervisor(Multiprocess):
    def __init__(self, config: Config, sockets: list[socket.socket]) -> None:
        super().__init__(config, sockets)
        self._started = WeakSet[Process]()
        self._deadlines = WeakKeyDictionary[Process, float]()  # to answer by
        self._retry_at = WeakKeyDictionary[Process, float]()
        self._failing: set[int] = set()  # places in `processes` whose last start failed

    def keep_subprocess_alive(self) -> None:
        for at, worker in enumerate(self.processes):
            if self.should_exit.is_set():
                return
            if not (ended := worker.exitcode is not None):
                self._check(worker)
            if worker in self._started:
                self._failing.discard(at)
            elif ended:
                self._failing.add(at)
                self._retry_at.setdefault(worker, monotonic() + _RETRY_SECONDS)
            if ended and monotonic() > self._retry_at.get(worker, 0):
                self.processes[at] = self._replacement(worker)
        if len(self._failing) == len(self.processes):  # an open port would only leave requests hanging
            self.terminate_all()
            self.join_all()
            raise LikewiseError("No worker can start. The log says why.")

    def join_all(self) -> None:
        for listener in self.sockets:
            listener.close()
        allowed = self.config.timeout_lame_duck + (self.config.timeout_graceful_shutdown or 0)
        deadline = monotonic() + allowed + _EXIT_SECONDS
        for worker in self.processes:
            worker.process.join(max(0, deadline - monotonic()))
            worker.kill()
            worker.join()

    def _check(self, worker: Process) -> None:
        if worker.is_ready(timeout=0.25):
            self._started.add(worker)
            self._deadlines[worker] = monotonic() + _SILENT_SECONDS
        elif monotonic() > self._deadlines.setdefault(worker, monotonic() + _START_SECONDS):
            worker.kill()

    def _replacement(self, worker: Process) -> Process:
        log.warning("A worker ended and is replaced", extra=fields(worker=worker.pid, status=worker.exitcode))
        worker.kill()  # which closes its pipes
        replacement = Process(self.config, self.sockets)
        replacement.start()
        return replacement
