"""The Python API. The HTTP API over the same services is in `mdm.api.app`."""

from importlib import import_module
from typing import TYPE_CHECKING

from mdm.api.python import EntityIndex, MasterIndex
from mdm.model.errors import MdmError
from mdm.services.live.errors import ConflictError, NotFoundError, RefusedError, RejectedError, StaleError, VetoedError
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.admission import Queued

if TYPE_CHECKING:
    from mdm.api.notebook.columns import standardize
    from mdm.api.notebook.matching import match
    from mdm.api.notebook.result import MatchResult

__all__ = [
    "ConflictError",
    "EntityIndex",
    "MasterIndex",
    "MatchResult",
    "MdmError",
    "NotFoundError",
    "Outcome",
    "Queued",
    "RefusedError",
    "RejectedError",
    "StaleError",
    "VetoedError",
    "match",
    "standardize",
]

_FOR_NOTEBOOKS = {"MatchResult": "result", "match": "matching", "standardize": "columns"}


def __getattr__(name: str) -> object:
    """The notebook's code is imported on first use, since every server imports this package."""
    if name not in _FOR_NOTEBOOKS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"mdm.api.notebook.{_FOR_NOTEBOOKS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
