"""One change's database transaction. All that it does to entities goes through the index's revisions.

A planned link is left out if it goes against a judgement, or would join two entities by a record that has changed
since. Those records are then matched as any update is.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.ledger import Details, Entry, Kind
from mdm.pipelines.sync.holding import held_for_commit, refuse_if_held, release
from mdm.services.hub import Hub
from mdm.services.live.commands import BaseCommand
from mdm.services.live.frames import Frames
from mdm.services.live.outcomes import Done
from mdm.services.live.revision import Revision
from mdm.services.live.rules import Rules
from mdm.services.live.turn import Turn
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.queue.storage import Queue
from mdm.services.system_user import system_user
from mdm.services.views.publishing import publish_in
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.rows import read_column

Progress = Callable[[str], None]

LONG_COMMIT = 2_000
"""From so many records, writers are queued instead of being kept waiting."""


class Session:
    def __init__(
        self, hub: Hub, database: Database, connection: Connection, kind: Kind, reason: str, progress: Progress
    ) -> None:
        self.hub, self.database, self.connection, self.progress = hub, database, connection, progress
        self._kind, self._command = kind, BaseCommand(entity_type="", actor=system_user(), reason=reason)
        self._turn = Turn(hub, database, connection)
        self.first = self._turn.note("model", self._command.actor, reason)
        self.done = Done()
        self._open_reviews, self._rewritten = _open_reviews(connection), set[int]()

    def frames(self, entity_type: str) -> Frames:
        return Frames(self.database, self.connection, entity_type)

    def revision(self, model: FrozenModel) -> Revision:
        rules = Rules(self.hub, model)
        return Revision(self._turn, rules, self._kind, self._command, self.done, self.progress, self._rewritten)

    def entry(self, details: Details) -> Entry:
        last, still_open = read_counters(self.connection).last_transaction, _open_reviews(self.connection)
        details.done = self.done
        self.done.reviews_opened = len(still_open - self._open_reviews)
        self.done.reviews_closed = len(self._open_reviews - still_open)
        return Entry(
            first_transaction=self.first, last_transaction=last, kind=self._kind, status="done", details=details
        )


def _open_reviews(connection: Connection) -> set[int]:
    return set(read_column(connection, schema.potential_duplicates.c.duplicate_id, status="open"))


@contextmanager
def changing(hub: Hub, queue: Queue, kind: Kind, reason: str, size: int, progress: Progress) -> Iterator[Session]:
    """Commits whole or not at all. Readers see the index as it was until then. Needs the hub's lock."""
    refuse_if_held(queue)
    release(hub, queue, progress)
    with held_for_commit(hub, queue, "rule change", size >= LONG_COMMIT, progress), queue.index.writing() as connection:
        yield Session(hub, queue.index, connection, kind, reason, progress)
    try:
        publish_in(queue.index, hub.config)
    except MdmError as error:  # The change itself has committed.
        progress(f"The SQL views could not be brought up to date. {error}")
