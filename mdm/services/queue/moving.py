"""Taking along all that a load would not make again, when a hub is given another database."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Select, Table, exists, func, select

from mdm.model.errors import ConfigError
from mdm.services.erasure_ledger.copies import note_copy
from mdm.services.hub import Hub
from mdm.services.queue.holding import is_empty
from mdm.services.queue.storage import Queue, QueueState, last_applied
from mdm.store import audit, schema
from mdm.store.accounts import password_links, sessions, users
from mdm.store.database import Database, DatabaseError
from mdm.store.deliveries import deliveries, sent, subscriptions
from mdm.store.queue import dead_letters, queue_state, queue_url
from mdm.store.queue import queue as queue_table
from mdm.store.tokens import tokens

_SQLITE = "sqlite:///"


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
            _copy_subscribers(source, target)
            _copy_tokens(source, target)
            _copy_accounts(source, target)
            _copy_audit_log(source, target)
        moved = hub.with_database(written_as)
        source.execute(queue_table.delete())
        source.execute(queue_state.update().values(last_cleared=state.last_ticket))
        with old.index.writing() as connection:
            connection.execute(dead_letters.delete())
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
        waiting = sum(own.queued + own.dead_letters for own in old.backlog().values())
        if waiting and old.state().queue_id != new.state().queue_id:
            raise ConfigError(
                f"Writes that were queued before `database` was set still wait in {file}: {waiting:,}. To take them "
                "along, remove that setting from mdm.yaml and run `mdm load --database URL`. Or else delete the file."
            )


def _refuse_to_leave_changes(old: Database, new: Database) -> None:
    with old.reading() as source, new.reading() as target:
        if is_empty(source) or not is_empty(target):
            return
        if changes := source.scalar(select(func.count()).where(schema.transactions.c.kind != "load")):
            raise ConfigError(
                f"{old.name} holds changes that a new load would lose: {changes:,}. To move them too, use `mdm backup` "
                "and `mdm restore --database URL`. To give them up, run `mdm reset` first."
            )


def _copy_writes(old: Queue, state: QueueState, index: Database, target: Connection, there: QueueState) -> None:
    """The waiting ones and the dead letters. They keep their tickets, unless the other queue has those in use."""
    with old.index.reading() as connection:
        applied = last_applied(connection, state)
        letters = connection.execute(select(dead_letters)).mappings().all()
    waiting = [
        {"ticket": ticket, "entity_type": own["entity_type"], "command": own} for ticket, own in old.after(applied)
    ]
    with index.writing() as connection:
        is_free = there.last_cleared == there.last_ticket <= state.last_ticket
        is_free &= last_applied(connection, there.model_copy(update={"last_cleared": 0})) <= applied
        is_free &= not connection.scalar(select(exists(dead_letters.select())))
        shift = 0 if is_free else there.last_ticket
        for into, table, rows in ((connection, dead_letters, letters), (target, queue_table, waiting)):
            if rows:
                into.execute(table.insert(), [{**own, "ticket": own["ticket"] + shift} for own in rows])
    numbers = {"last_ticket": state.last_ticket + shift, "last_cleared": applied if is_free else there.last_cleared}
    target.execute(queue_state.update().values(**numbers, held_by=there.held_by or state.held_by))


def _copy_subscribers(source: Connection, target: Connection) -> None:
    """One whose place the new index does not have is sent `rewound` and a snapshot."""
    target.execute(subscriptions.delete())
    _copy(source, target, subscriptions, select(subscriptions))
    known = set(target.scalars(select(deliveries.c.delivery_id)))
    for table in (deliveries, sent):
        _copy(source, target, table, select(table), lambda row: row["delivery_id"] not in known)


def _copy(
    source: Connection, target: Connection, table: Table, query: Select[Any], wanted: Callable[[Any], bool] = bool
) -> None:
    for rows in source.execute(query, execution_options={"yield_per": 5000}).mappings().partitions():
        if new := [dict(row) for row in rows if wanted(row)]:
            target.execute(table.insert(), new)


def _copy_tokens(source: Connection, target: Connection) -> None:
    """One that either side has revoked stays revoked."""
    known = set(target.scalars(select(tokens.c.digest)))
    for token in source.execute(select(tokens)).mappings():
        if token["digest"] not in known:
            target.execute(tokens.insert().values(dict(token)))
        elif token["revoked_at"]:
            target.execute(tokens.update().where(tokens.c.digest == token["digest"]).values(dict(token)))


def _copy_accounts(source: Connection, target: Connection) -> None:
    for table, key in ((users, "name"), (password_links, "digest"), (sessions, "digest")):
        for row in source.execute(select(table)).mappings():
            if not target.execute(table.update().where(table.c[key] == row[key]).values(dict(row))).rowcount:
                target.execute(table.insert().values(dict(row)))


def _copy_audit_log(source: Connection, target: Connection) -> None:
    """The hub's folder notes the last entry, so a log that began afresh would count as tampered with."""
    number = audit.entries.c.entry_id
    low, high = target.execute(select(func.min(number), func.max(number))).one()
    for table in (audit.entries, audit.subjects):
        _copy(source, target, table, select(table).where(~table.c.entry_id.between(low or 0, high or 0)))
