"""Requests that each change one record. They wait on the event loop, which costs less than a thread for each."""

import asyncio
from itertools import islice
from typing import Any, NamedTuple

from mdm.interfaces.entity_index import CheckedBatch, EntityIndex, or_raise
from mdm.interfaces.master_index import MasterIndex
from mdm.model.errors import MdmError
from mdm.services.batching import Gatherer
from mdm.services.queue.admission import Answer


class _Write(NamedTuple):
    through: EntityIndex
    change: dict[str, Any]


class SingleWrites:
    def __init__(self, master: MasterIndex) -> None:
        self._master, self._gathered = master, Gatherer[_Write, Answer](self._send)

    async def do(self, index: EntityIndex, kind: str, **arguments: Any) -> Answer:
        """As `index.do`."""
        return or_raise(await asyncio.wrap_future(self._gathered.start(_Write(index, {"kind": kind, **arguments}))))

    def _send(self, writes: list[_Write]) -> list[Answer | Exception]:
        batches = list(map(_checked, writes))
        commands = [command for batch in batches if isinstance(batch, CheckedBatch) for command in batch.commands]
        answers = iter(self._master.submit(commands) if commands else ())
        return [
            batch.answered(list(islice(answers, len(batch.commands))))[0] if isinstance(batch, CheckedBatch) else batch
            for batch in batches
        ]


def _checked(write: _Write) -> CheckedBatch | MdmError:
    try:
        return write.through.checked([write.change])
    except MdmError as error:
        return error
