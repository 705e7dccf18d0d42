"""Taking along all that a load would not make again, when a hub is given another database."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from mdm.model.errors import ConfigError
from mdm.services.erasure_ledger.copies import note_copy
from mdm.services.hub import Hub
from mdm.services.queue.storage import Queue, QueueState, last_applied
from mdm.store import schema
from mdm.store.database import Connection, Database, DatabaseError, Table
from mdm.store.models import is_empty
from mdm.store.moving import copy_beside_queue
from mdm.store.queue import dead_letters, queue_state, queue_url
from mdm.store.queue import queue as queue_table
from mdm.store.rows import add_rows, change_rows, count_rows, delete_rows, has_rows, rows_after

_SQLITE = "sqlite:///"
_ROWS_AT_ONCE = 10_000


def move_hub(hub: Hub, database: Database, url: str, written_as: str) -> Hub:
    """Records `written_as` in `mdm.yaml`. A running server waits meanwhile, and then follows."""
    with ExitStack() as stack:
        new = Queue(database, url)
        stack.enter_context(new.database)
        new.state()
        try:
            old = stack.enter_context(Queue.open(hub))
            same = old.state().queue_id == new.state().queue_id
        except DatabaseError:  # Which may be why it is being replaced.
            same = True
        if same:
            return hub.with_database(written_as)
        source, state = stack.enter_context(old.locked())
        _refuse_to_leave_changes(old.index, database)
        with new.locked() as (target, target_state):
            _copy_writes(old, state, database, target, target_state)
            copy_beside_queue(source, target)
        moved = hub.with_database(written_as)
        delete_rows(source, queue_table)
        change_rows(source, queue_state, {"last_cleared": state.last_ticket})
        with old.index.writing() as connection:
            delete_rows(connection, dead_letters)
        if hub.database_url.startswith(_SQLITE):
            note_copy(moved, Path(hub.database_url.removeprefix(_SQLITE)), "database")
        return moved


def refuse_if_writes_are_stranded(hub: Hub) -> None:
    """Editing `database` by hand leaves the queue in the hub's first database, where no replay would find it."""
    first = replace(hub, config=hub.config.model_copy(update={"database": None}))
    file = Path(queue_url(first.database_url).removeprefix(_SQLITE))
    if first.database_url == hub.database_url or not file.exists():
        return
    with Queue.open(first) as old, Queue.open(hub) as new:
        waiting = sum(waiting.queued + waiting.dead_letters for waiting in old.backlog().values())
        if waiting and old.state().queue_id != new.state().queue_id:
            raise ConfigError(
                f"Writes that were queued before `database` was set still wait in {file}: {waiting:,}. To take them "
                "along, remove that setting from mdm.yaml and run `mdm load --database URL`. Or else delete the file."
            )


def _refuse_to_leave_changes(old: Database, new: Database) -> None:
    with old.reading() as source, new.reading() as target:
        if is_empty(source) or not is_empty(target):
            return
        if changes := count_rows(source, schema.transactions) - count_rows(source, schema.transactions, kind="load"):
            raise ConfigError(
                f"{old.name} holds changes that a new load would lose: {changes:,}. To move them too, use `mdm backup` "
                "and `mdm restore --database URL`. To give them up, run `mdm reset` first."
            )


def _copy_writes(old: Queue, state: QueueState, index: Database, target: Connection, there: QueueState) -> None:
    """The waiting ones and the dead letters. They keep their tickets, unless the other queue has those in use."""
    with old.index.reading() as connection:
        applied = last_applied(connection, state)
    with index.writing() as connection:
        is_free = there.last_cleared == there.last_ticket <= state.last_ticket
        is_free &= last_applied(connection, there.model_copy(update={"last_cleared": 0})) <= applied
        is_free &= not has_rows(connection, dead_letters)
        shift = 0 if is_free else there.last_ticket
        _copy_rows(old.index, connection, dead_letters, 0, shift)
        _copy_rows(old.database, target, queue_table, applied, shift)
    numbers = {"last_ticket": state.last_ticket + shift, "last_cleared": applied if is_free else there.last_cleared}
    change_rows(target, queue_state, numbers | {"held_by": there.held_by or state.held_by})


def _copy_rows(source: Database, target: Connection, table: Table, after: int, shift: int) -> None:
    with source.reading() as connection:
        while rows := rows_after(connection, table, after, _ROWS_AT_ONCE):
            add_rows(target, table, *(row._asdict() | {"ticket": row.ticket + shift} for row in rows))
            after = rows[-1].ticket
