"""Running the app under uvicorn, in one process or several."""

import gc
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from filelock import FileLock

from likewise.errors import LikewiseError, OptionError
from likewise.server.logs import LOG_CONFIG, fields, log
from likewise.server.settings import NOWHERE_TO_LOG, NOWHERE_TO_WRITE, ServiceSettings
from likewise.server.uvicorn_internals.supervisor import Supervisor
from likewise.storage import folder

_PREFIX, _OWNER = "likewise-workers-", "owner.lock"


def serve(model: Path, settings: ServiceSettings, announce: Callable[[str], None]) -> None:
    """Serve until told to stop. `announce` is given the address once the port is open."""
    # uvicorn raises the signal again after its graceful stop; exiting then lets us clean up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if settings.workers == 1:
        config = _config(_worker_app(model, settings), settings)
        uvicorn.Server(config).run([_listen(settings, announce)])
        return
    with _scratch_folder() as scratch:
        if model.is_file():  # so that workers share one copy of the rows
            from likewise.model import load

            if settings.read_keys()[2]:  # the changes would go with the scratch folder
                raise OptionError(NOWHERE_TO_WRITE)
            if settings.log_decisions:
                raise OptionError(NOWHERE_TO_LOG)
            model = (imported := load(model)).save(Path(scratch, "models", imported.name))
        folder.verify(folder.locate(model))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(scratch)
        app = partial(_supervised_app, model, settings, scratch)
        Supervisor(_config(app, settings), [_listen(settings, announce)]).run()


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A private folder for the workers. Those of killed services hold rows, and are removed."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{folder.PRIVATE}"):
        with suppress(OSError), FileLock(lock.with_name(_OWNER), timeout=0):
            shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as scratch,
        FileLock(Path(scratch, _OWNER)),
    ):
        Path(scratch, folder.PRIVATE).touch()
        yield Path(scratch)


def _supervised_app(model: Path, settings: ServiceSettings, scratch: Path) -> Any:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        return _worker_app(model, settings, scratch)
    except LikewiseError as error:
        log.error("A worker cannot start", extra=fields(reason=str(error)))
        sys.exit(1)


def _stop_with_parent() -> None:
    """Workers that outlived a killed parent would keep the port from the next start."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _worker_app(model: Path, settings: ServiceSettings, scratch: Path | None = None) -> Any:
    from likewise.native.threads import usable_cores

    share = str(max(1, usable_cores() // settings.workers))
    os.environ.setdefault("POLARS_MAX_THREADS", share)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # starting makes many objects and no garbage

    from likewise.server.app import App  # only workers pay for numba
    from likewise.server.service import Service

    app = App(Service(model, settings, scratch))
    gc.freeze()
    gc.enable()
    # glibc gives back to the system any block larger than the largest that it has seen freed. Without
    # this, each batch would fault its buffers in afresh.
    bytes(8 << 20)
    # The event loop gives up the GIL at every read and write. By default it would then wait 5 ms
    # for a thread that is parsing a batch.
    sys.setswitchinterval(0.0002)
    return app


def _config(app: Any, settings: ServiceSettings) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        workers=settings.workers,
        factory=settings.workers > 1,
        log_config=LOG_CONFIG,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http="likewise.server.uvicorn_internals.shortcut:ShortcutProtocol",  # only workers import the app
        ws="none",
        timeout_keep_alive=75,  # longer than load balancers keep an idle connection
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=settings.stop_timeout,
        timeout_worker_healthcheck=120,  # a first start compiles, and holds the GIL
    )


def _listen(settings: ServiceSettings, announce: Callable[[str], None]) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    both = settings.host == "::" and socket.has_dualstack_ipv6()
    try:
        listener = socket.create_server(
            (settings.host, settings.port), family=family, backlog=2048, dualstack_ipv6=both
        )
    except OSError as error:
        raise OptionError(
            f"Cannot listen there: {error.strerror}. Choose another --host or --port."
        ) from None
    listener.set_inheritable(True)
    host = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1" if both else "::1"}.get(settings.host, settings.host)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    return listener
