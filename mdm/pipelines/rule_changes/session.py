"""One change's database transaction. All that it does to entities goes through the live index's commit."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from sqlalchemy import Connection

from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.ledger import Details, Done, Entry, Kind
from mdm.pipelines.rule_changes.reading import Frames
from mdm.pipelines.sync.holding import refuse_if_held, release
from mdm.pipelines.sync.runs import add_transaction
from mdm.services.hub import Hub
from mdm.services.live.commands import BaseCommand
from mdm.services.live.commit import commit, prepare
from mdm.services.live.linking import EntangledError
from mdm.services.live.rules import Rules
from mdm.services.live.state import Change
from mdm.services.live.workspace import Workspace
from mdm.services.live.writer import collector_paused
from mdm.services.queue.holding import hold_queue
from mdm.services.queue.storage import Queue
from mdm.services.system_user import system_user
from mdm.services.views.publishing import publish_in
from mdm.store.counters import read_counters
from mdm.store.database import Database

T = TypeVar("T")
Progress = Callable[[str], None]

LONG_COMMIT = 2_000
"""From so many records, writers are queued instead of being kept waiting."""
_RUN = 5_000


@dataclass
class Session:
    hub: Hub
    database: Database
    connection: Connection
    kind: Kind
    command: BaseCommand
    progress: Progress
    first: int
    done: Done = field(default_factory=Done)
    touched: set[int] = field(default_factory=set)
    """The entities whose golden record it has written."""

    def frames(self, entity_type: str) -> Frames:
        return Frames(self.database, self.connection, entity_type)

    def begin(self, space: Workspace) -> Change:
        return space.begin(self.command, self.kind)

    def entry(self, details: Details) -> Entry:
        last = read_counters(self.connection).last_transaction
        details.done = self.done
        return Entry(
            first_transaction=self.first, last_transaction=last, kind=self.kind, status="done", details=details
        )

    def in_runs(
        self,
        rules: Rules,
        label: str,
        items: Sequence[T],
        work: Callable[[Workspace, Sequence[T]], None],
        reviews: bool = True,
    ) -> None:
        """Does the work a workspace at a time. With `reviews`, those of its entities are scored again."""
        start, most, backend = 0, _RUN, self.database.backend
        while start < len(items):
            run = items[start : start + most]
            with collector_paused(), backend.using_indexes(self.connection):
                space = Workspace(self.connection, backend, rules, read_counters(self.connection))
                try:
                    work(space, run)
                except EntangledError:
                    most = len(run) // 2
                    continue
                commit(space, prepare(space, reviews))
            self._count(space)
            start, most = start + len(run), min(2 * most, _RUN)
            self.progress(f"{rules.entity_type}: {label}, {start:,} of {len(items):,}")

    def _count(self, space: Workspace) -> None:
        done, kinds = self.done, Counter(effect.kind for change in space.changes for effect in change.effects)
        done.merges += kinds["merged"]
        done.splits += kinds["split"]
        done.moved += kinds["linked"]
        self.touched.update(entity.entity_id for change in space.changes for entity in change.left)
        done.rewritten = len(self.touched)


@contextmanager
def changing(hub: Hub, queue: Queue, kind: Kind, reason: str, size: int, progress: Progress) -> Iterator[Session]:
    """Commits whole or not at all. Readers see the index as it was until then. Needs the hub's lock."""
    refuse_if_held(queue)
    release(hub, queue, progress)
    try:
        if size >= LONG_COMMIT:
            hold_queue(queue, "rule change")
        with queue.index.writing() as connection:
            read_counters(connection, lock=True)
            command = BaseCommand(entity_type="", actor=system_user(), reason=reason)
            first = add_transaction(connection, command, "model")
            yield Session(hub, queue.index, connection, kind, command, progress, first)
    finally:
        release(hub, queue, progress)
    try:
        publish_in(queue.index, hub.config)
    except MdmError as error:  # The change itself has committed.
        progress(f"The SQL views could not be brought up to date. {error}")
