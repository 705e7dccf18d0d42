"""A turn at changing the index. Commands, revisions and bulk additions are all committed within one."""

import logging
from collections.abc import Collection, Sequence
from functools import partial

from mdm.services.hub import Hub
from mdm.services.issued_mark import issued_anywhere, issued_in, note_issued
from mdm.services.live.skipping import skipped
from mdm.store import schema
from mdm.store.change_set import ChangeSet, commit
from mdm.store.counters import Counters, read_counters, read_issued, read_standing, stamp_lineage, write_counters
from mdm.store.database import Connection, Database, on_issuing
from mdm.store.erasures import add_rewinds
from mdm.store.models import is_empty

_WENT_BACK = "The database may have lost commits, as in a failover or when an older copy is put back"

_log = logging.getLogger(__name__)


def catch_going_back(hub: Hub, database: Database, *, opening: bool = False) -> None:
    """Takes a turn if the database has gone back, since that puts it right. Call it outside any transaction.

    A hub that is `opening` also sees an older copy at another address.
    """
    issued = issued_anywhere(hub) if opening else issued_in(hub, database.name)
    with database.glancing() as connection:
        standing = read_standing(connection, database.backend)
        # An empty index is left alone, so that the image which it held can be loaded again with its EUIDs.
        went_back = standing.is_behind(issued) and (standing.is_copy or not is_empty(connection))
    if went_back:
        with database.writing() as connection:
            Turn(hub, database, connection, issued)
    else:
        note_issued(hub, database.name, standing.counters)


class Turn:
    """Holds the lock on the counters from its making to the end of the database transaction."""

    def __init__(self, hub: Hub, database: Database, connection: Connection, issued: Counters | None = None) -> None:
        self.connection, self.backend = connection, database.backend
        standing = read_standing(connection, self.backend, lock=True)
        self.ledger_edition, self.before = standing.ledger_edition, standing.counters
        """`before` is the numbers that had been issued when it began."""
        on_issuing(connection, partial(note_issued, hub, database.name))
        if standing.is_behind(issued := issued or issued_in(hub, database.name)):
            self._skip_lost(hub, issued)
            self.before = read_counters(connection)

    def note(self, kind: str, actor: str, reason: str | None) -> int:
        """A transaction that concerns no entity, and so has no events. Gives its number."""
        return self._add_transaction(kind, actor, reason, [])

    def skip_to(self, issued: Counters) -> None:
        """No number up to these will be issued, since another copy of the index may have done so."""
        write_counters(self.connection, read_counters(self.connection).highest(issued))

    def rewind(self, entity_types: Collection[str], to_event: int, actor: str, reason: str | None = None) -> None:
        """Tells the feed that the events after `to_event` are void."""
        first = read_counters(self.connection).last_event + 1
        number = self._add_transaction("restore", actor, reason, ["rewound"] * len(entity_types))
        add_rewinds(self.connection, number, dict(enumerate(entity_types, first)), to_event)

    def _skip_lost(self, hub: Hub, committed: Counters) -> None:
        """No number that the lost commits may have issued is issued again, and the feed's followers are told."""
        stamp_lineage(self.connection, self.backend)
        self.skip_to(committed)
        if is_empty(self.connection) or not (as_of := read_issued(self.connection).committed_at):
            return
        self.skip_to(ahead := skipped(read_counters(self.connection), as_of, hub.config.euid))
        self.rewind(hub.config.entity_types, self.before.last_event, "mdm", _WENT_BACK)
        gap = ahead.last_entity - self.before.last_entity
        _log.warning("%s. %d EUIDs are skipped, and the feed is rewound. See the runbook.", _WENT_BACK, gap)

    def _add_transaction(self, kind: str, actor: str, reason: str | None, events: Sequence[str]) -> int:
        changes = ChangeSet(start := read_issued(self.connection))
        number, first = start.counters.last_transaction + 1, start.counters.last_event + 1
        changes.added[schema.transactions] = [(number, kind, actor, reason, None, first, first + len(events) - 1)]
        changes.added[schema.events] = [(n, number, None, None, event, None) for n, event in enumerate(events, first)]
        commit(self.connection, self.backend, changes)
        return number
