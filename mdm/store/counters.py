"""The last numbers issued. They never go back, not even when the index starts over."""

import secrets
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, Self

from pydantic import BaseModel
from sqlalchemy import Connection, Select, bindparam, func, literal_column, select

from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.prepared import run

WRITTEN = "counters written"
"""Where a connection's `info` has the counters that its transaction last wrote."""


class Counters(BaseModel, frozen=True):
    last_entity: int = 0
    last_record: int = 0
    last_transaction: int = 0
    last_event: int = 0

    def highest(self, other: Self) -> Self:
        return self.model_copy(update={name: max(getattr(self, name), getattr(other, name)) for name in COUNTED})

    def covers(self, other: Self) -> bool:
        return all(getattr(self, name) >= getattr(other, name) for name in COUNTED)


class Issued(NamedTuple):
    """Where all numbering stands at one moment."""

    counters: Counters
    last: dict[str, int]
    """The highest number by the name of its key column, such as `record_id` or `match_id`."""
    committed_at: datetime | None

    def moved(self, key: str, number: int, now: "Issued") -> int:
        """A number that was given out on from this moment, as it becomes once others have gone on to `now`."""
        return number + now.last[key] - self.last[key] if number > self.last[key] else number


class Standing(NamedTuple):
    """What a writer checks before it writes."""

    counters: Counters
    ledger_edition: str | None
    is_copy: bool
    """The counters were last written in another database, of which this is a promoted standby or a copy."""

    def is_behind(self, committed: Counters) -> bool:
        """Whether commits may be missing. `committed` is what the caller saw committed before this was read."""
        return self.is_copy or not self.counters.covers(committed)


COUNTED = {
    "last_entity": schema.entities, "last_record": schema.records,
    "last_transaction": schema.transactions, "last_event": schema.events,
}  # fmt: skip
_UNCOUNTED = (
    schema.assumed_matches,
    schema.potential_duplicates,
    schema.judgements,
    schema.held_updates,
    schema.locks,
    schema.relationship_decisions,
)
_KEYS = [key for table in (*COUNTED.values(), *_UNCOUNTED) for key in table.primary_key]

_READ = select(*(schema.counters.c[name] for name in Counters.model_fields))
_LOCK, _WRITE = _READ.with_for_update(), schema.counters.update()
_SET = _WRITE.values({name: bindparam(name) for name in Counters.model_fields})
_ISSUED = _READ.add_columns(
    *(
        select(func.max(column)).scalar_subquery()
        for column in (*_KEYS[len(COUNTED) :], schema.transactions.c.committed_at)
    )
)


def read_counters(connection: Connection, *, lock: bool = False) -> Counters:
    """With `lock`, waits for other writers and keeps them out until the transaction ends."""
    return Counters(**run(connection, _LOCK if lock else _READ)[0]._asdict())


def read_standing(connection: Connection, backend: Backend, *, lock: bool = False) -> Standing:
    *numbers, ledger_edition, is_copy = run(connection, _standing(backend.lineage(connection), lock))[0]
    return Standing(Counters(**dict(zip(COUNTED, numbers, strict=True))), ledger_edition, bool(is_copy))


@cache
def _standing(lineage: str, lock: bool) -> Select[*tuple[Any, ...]]:
    columns = schema.counters.c
    return (_LOCK if lock else _READ).add_columns(columns.ledger_edition, columns.lineage != literal_column(lineage))


def stamp_lineage(connection: Connection, backend: Backend, *, unless_stamped: bool = False) -> None:
    statement = _WRITE.values(lineage=literal_column(backend.lineage(connection)))
    connection.execute(statement.filter_by(lineage=None) if unless_stamped else statement)


def new_ledger_edition(connection: Connection) -> None:
    connection.execute(_WRITE.values(ledger_edition=secrets.token_hex(8)))


def read_issued(connection: Connection) -> Issued:
    *numbers, committed_at = run(connection, _ISSUED)[0]
    last = {key.name: number or 0 for key, number in zip(_KEYS, numbers, strict=True)}
    return Issued(Counters(**dict(zip(COUNTED, numbers, strict=False))), last, committed_at)


def write_counters(connection: Connection, counters: Counters) -> None:
    run(connection, _SET, **counters.model_dump())
    connection.info[WRITTEN] = counters
