"""Stopping on SIGTERM, which process 1 of a container would otherwise ignore."""

import os
import signal
import socket
import sys
import threading
import time

_STATUS = 128 + signal.SIGTERM
_SECONDS_TO_CLEAN_UP = 3


def stop_on_sigterm() -> None:
    """Unwind, so that partial files are removed. A command may set a handler of its own instead."""
    signal.signal(signal.SIGTERM, _unwind)
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_enforce, args=[reader], name="likewise-sigterm", daemon=True).start()


def _unwind(*_: object) -> None:
    sys.unraisablehook = lambda _: os._exit(_STATUS)  # a finaliser or a C callback would swallow the exit
    sys.exit(_STATUS)


def _enforce(signals: socket.socket) -> None:
    """Python runs a handler only once compiled code returns, which can take minutes."""
    while number := signals.recv(1):
        if number[0] == signal.SIGTERM and signal.getsignal(signal.SIGTERM) is _unwind:
            time.sleep(_SECONDS_TO_CLEAN_UP)
            os._exit(_STATUS)
