"""The live master index of one hub."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from sqlalchemy import Connection

from mdm.services.hub import Hub
from mdm.services.live.commands import Command
from mdm.services.live.gathering import Gatherer
from mdm.services.live.outcomes import Impact, Outcome
from mdm.services.live.views import Candidate, EntityView, Event, RecordView
from mdm.store.database import Database


class LiveIndex:
    """Open one for each process, and share it between threads."""

    def __init__(self, hub: Hub, database: Database | None = None) -> None:
        self.hub = hub
        self.database = database or Database(hub.database_url)
        self._gathered = Gatherer(self.apply)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.engine.dispose()

    def write(self, command: Command) -> Outcome:
        return self._gathered(command).or_raise()

    def apply(self, commands: Sequence[Command], connection: Connection | None = None) -> list[Outcome]:
        raise NotImplementedError

    def rehearse(self, commands: Iterable[Command]) -> Impact:
        raise NotImplementedError

    def match(
        self, entity_type: str, values: Mapping[str, Any], system: str | None = None, limit: int = 10
    ) -> list[Candidate]:
        raise NotImplementedError

    def keys(self, entity_type: str, values: Mapping[str, Any], system: str | None = None) -> list[int]:
        raise NotImplementedError

    def record(self, entity_type: str, system: str, local_id: str) -> RecordView:
        raise NotImplementedError

    def entity(self, entity_type: str, euid: str, as_of: datetime | None = None) -> EntityView:
        raise NotImplementedError

    def events(self, entity_type: str | None = None, after: int = 0, limit: int = 1000) -> tuple[list[Event], int]:
        raise NotImplementedError
