"""A turn at changing the index. Commands, revisions and bulk additions are all committed within one."""

from collections.abc import Collection, Sequence

from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.change_set import ChangeSet, commit
from mdm.store.counters import Counters, read_counters, read_issued, write_counters
from mdm.store.database import Connection
from mdm.store.erasures import add_rewinds


class Turn:
    """Holds the lock on the counters from its making to the end of the database transaction."""

    def __init__(self, connection: Connection, backend: Backend) -> None:
        self.connection, self.backend = connection, backend
        self.before = read_counters(connection, lock=True)
        """The numbers that had been issued when it began."""

    def note(self, kind: str, actor: str, reason: str | None) -> int:
        """A transaction that concerns no entity, and so has no events. Gives its number."""
        return self._add_transaction(kind, actor, reason, [])

    def skip_to(self, issued: Counters) -> None:
        """No number up to these will be issued, since another copy of the index may have done so."""
        write_counters(self.connection, read_counters(self.connection).highest(issued))

    def rewind(self, entity_types: Collection[str], to_event: int, actor: str) -> None:
        """Tells the feed that the events after `to_event` are void."""
        first = read_counters(self.connection).last_event + 1
        number = self._add_transaction("restore", actor, None, ["rewound"] * len(entity_types))
        add_rewinds(self.connection, number, dict(enumerate(entity_types, first)), to_event)

    def _add_transaction(self, kind: str, actor: str, reason: str | None, events: Sequence[str]) -> int:
        changes = ChangeSet(start := read_issued(self.connection))
        number, first = start.counters.last_transaction + 1, start.counters.last_event + 1
        changes.added[schema.transactions] = [(number, kind, actor, reason, None, first, first + len(events) - 1)]
        changes.added[schema.events] = [(n, number, None, None, event, None) for n, event in enumerate(events, first)]
        commit(self.connection, self.backend, changes)
        return number
