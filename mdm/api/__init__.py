"""The Python API. The HTTP API over the same services is in `mdm.api.app`."""

from mdm.api.notebook.columns import standardize
from mdm.api.notebook.matching import match
from mdm.api.notebook.result import MatchResult
from mdm.api.python import EntityIndex, MasterIndex
from mdm.model.errors import MdmError
from mdm.services.live.errors import ConflictError, NotFoundError, RefusedError, RejectedError, StaleError, VetoedError
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.admission import Queued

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
