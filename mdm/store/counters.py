"""The last numbers issued. They never go back, not even when the index starts over."""

from typing import Self

from pydantic import BaseModel
from sqlalchemy import Connection, select

from mdm.store import schema


class Counters(BaseModel, frozen=True):
    last_entity: int = 0
    last_record: int = 0
    last_transaction: int = 0
    last_event: int = 0

    def highest(self, other: Self) -> Self:
        return self.model_copy(update={name: max(number, getattr(other, name)) for name, number in self})

    def covers(self, other: Self) -> bool:
        return self.highest(other) == self


_READ = select(*(schema.counters.c[name] for name in Counters.model_fields))
_LOCK, _WRITE = _READ.with_for_update(), schema.counters.update()


def read_counters(connection: Connection, *, lock: bool = False) -> Counters:
    """With `lock`, waits for other writers and keeps them out until the transaction ends."""
    return Counters(**connection.execute(_LOCK if lock else _READ).one()._asdict())


def write_counters(connection: Connection, counters: Counters) -> None:
    connection.execute(_WRITE, counters.model_dump())
