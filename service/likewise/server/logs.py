"""JSON logs. An exception is logged by type and place only, since its message may quote a value."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

log = logging.getLogger("likewise")


def fields(**values: Any) -> dict[str, Any]:
    """For the `extra` of a logging call."""
    return {"fields": values}


def failure(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "at": [f"{frame.filename}:{frame.lineno}" for frame in frames]}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            entry |= failure(record.exc_info[1])
        return orjson.dumps(entry).decode()


LOG_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "likewise.server.logs.JsonFormatter"}},
    "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["json"], "level": "WARNING"},
    "loggers": {"likewise": {"level": "INFO"}, "uvicorn.error": {"level": "INFO"}},
}
