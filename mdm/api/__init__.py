"""The Python API. The HTTP API over the same services is in `mdm.api.app`."""

from mdm.api.python import EntityIndex, MasterIndex
from mdm.model.errors import MdmError
from mdm.services.live.errors import ConflictError, NotFoundError, RefusedError, RejectedError, StaleError, VetoedError
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.admission import Queued

__all__ = [
    "ConflictError",
    "EntityIndex",
    "MasterIndex",
    "MdmError",
    "NotFoundError",
    "Outcome",
    "Queued",
    "RefusedError",
    "RejectedError",
    "StaleError",
    "VetoedError",
]
