"""Records, entities and transactions as they stand in memory between reading and committing."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from pydantic_core import from_json

from mdm.services.live.views import EventKind, RecordStatus
from mdm.services.matching.encoded import Place
from mdm.services.matching.live import Standard
from mdm.store.live_rows import LockRow

ABSENCES = ("delete", "deactivate")
"""The kinds of transaction after which a record may come back to its entity."""


@dataclass(slots=True, eq=False)
class Version:
    """A record's state as one transaction left it. What follows from its values is worked out once."""

    system: str
    local_id: str
    status: RecordStatus
    updated_at: datetime | None
    received_at: datetime
    survivor_id: int | None
    transaction_id: int
    data: str
    _row: dict[str, Any] | None = field(default=None, init=False)
    standard: Standard | None = field(default=None, init=False)
    encoded: Place | None = field(default=None, init=False)
    """In a large run, this takes the place of `standard`."""
    keys: set[int] | None = field(default=None, init=False)

    @property
    def row(self) -> dict[str, Any]:
        """As the matcher and survivorship take it."""
        if self._row is None:
            self._row = from_json(self.data)
            self._row.update(
                system=self.system, local_id=self.local_id, updated_at=self.updated_at, _received_at=self.received_at
            )
        return self._row

    @property
    def active(self) -> bool:
        return self.status == "active"


@dataclass(slots=True, eq=False)
class Record:
    record_id: int
    version: Version
    entity: "Entity | None" = None
    confirmed_at: datetime | None = None
    stored: Version | None = None
    stored_confirmation: datetime | None = None
    """The version and the `confirmed_at` that the database holds."""
    linked: bool = False
    """Whether the cross-reference has it. An inactive record keeps its `entity`, but is not linked."""
    earlier: tuple[Version, ...] = ()
    """The versions that were replaced since it was read."""
    left: "Entity | None" = None
    """The entity that it was deleted from or deactivated in. Of a stored record, it is read only if it comes back."""
    left_by: int = 0
    """The transaction in which it left."""


@dataclass(slots=True, eq=False)
class Entity:
    entity_id: int
    """Lower is older. A new entity has a provisional one, above all others, until its change set is made."""
    born: int = 0
    """The transaction that creates it, or 0 if it is stored."""
    euid: str = ""
    status: str = "active"
    survivor: "Entity | None" = None
    members: dict[int, Record] = field(default_factory=dict)
    locks: list[LockRow] = field(default_factory=list)
    whole: bool = False
    """Whether all of its records have been read."""
    changed_by: "Change | None" = None
    origin: "Entity | None" = None
    """Of a new entity, the one that it is split from."""

    @property
    def active(self) -> list[Record]:
        return [record for number in sorted(self.members) if (record := self.members[number]).linked]

    @property
    def heir(self) -> "Entity":
        entity = self
        while entity.survivor:
            entity = entity.survivor
        return entity


class Effect(NamedTuple):
    kind: EventKind
    entity: Entity | None
    record_id: int | None = None
    other: Entity | None = None


class Makeup(NamedTuple):
    """All that a golden record follows from."""

    versions: dict[int, Version]
    locks: list[LockRow]


@dataclass(slots=True, eq=False)
class Change:
    """A transaction in the making."""

    transaction_id: int
    kind: str
    actor: str
    reason: str | None
    effects: list[Effect] = field(default_factory=list)
    touched: dict[Entity, None] = field(default_factory=dict)
    left: dict[Entity, Makeup] = field(default_factory=dict)
    """The entities that it touched and that are still active."""
