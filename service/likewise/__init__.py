"""A table goes in; out comes a prediction service that shows its evidence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from likewise.errors import (
    DatabaseUnavailable,
    InputError,
    LikewiseError,
    ModelError,
    NotPromoted,
    OptionError,
    RowNotFound,
    ServiceError,
    TableError,
)
from likewise.results import Answer, Neighbor

if TYPE_CHECKING:
    from likewise.client import Client
    from likewise.fitting import sweep, train
    from likewise.maintenance.purge import purge
    from likewise.maintenance.retrain import retrain
    from likewise.model import Model, load
    from likewise.server.app import create_app

__all__ = [
    "Answer",
    "Client",
    "DatabaseUnavailable",
    "InputError",
    "LikewiseError",
    "Model",
    "ModelError",
    "Neighbor",
    "NotPromoted",
    "OptionError",
    "RowNotFound",
    "ServiceError",
    "TableError",
    "create_app",
    "load",
    "purge",
    "retrain",
    "sweep",
    "train",
]

# Loaded on first use, so that a client does not pay for numba or a trainer for FastAPI.
_HOMES = {
    "Client": "client",
    "create_app": "server.app",
    "Model": "model",
    "load": "model",
    "purge": "maintenance.purge",
    "retrain": "maintenance.retrain",
    "sweep": "fitting",
    "train": "fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'likewise' has no attribute {name!r}")
    return getattr(import_module(f"likewise.{_HOMES[name]}"), name)
