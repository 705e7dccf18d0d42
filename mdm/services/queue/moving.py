"""Taking the queue, the tokens, the accounts and the audit log along when a hub is given another database."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, func, select

from mdm.model.errors import ConfigError
from mdm.services.hub import Hub
from mdm.services.queue.storage import Queue, append, last_applied
from mdm.store import audit
from mdm.store.accounts import password_links, sessions, users
from mdm.store.database import Database, DatabaseError
from mdm.store.queue import queue as queue_table
from mdm.store.queue import queue_state, queue_url
from mdm.store.tokens import tokens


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
        with old.index.reading() as connection:
            waiting = old.after(last_applied(connection, state))
        with new.locked() as (target, target_state):
            append(target, target_state, [command for _, command in waiting])
            target.execute(queue_state.update().values(held_by=target_state.held_by or state.held_by))
            _copy_tokens(source, target)
            _copy_accounts(source, target)
            _copy_audit_log(source, target)
        moved = hub.with_database(written_as)
        source.execute(queue_table.delete())
        source.execute(queue_state.update().values(last_cleared=state.last_ticket))
        return moved


def refuse_if_writes_are_stranded(hub: Hub) -> None:
    """Editing `database` by hand leaves the queue in the hub's first database, where no replay would find it."""
    first = replace(hub, config=hub.config.model_copy(update={"database": None}))
    file = Path(queue_url(first.database_url).removeprefix("sqlite:///"))
    if first.database_url == hub.database_url or not file.exists():
        return
    with Queue.open(first) as old, Queue.open(hub) as new:
        waiting = sum(own.queued for own in old.backlog().values())
        if waiting and old.state().queue_id != new.state().queue_id:
            raise ConfigError(
                f"Writes that were queued before `database` was set still wait in {file}: {waiting:,}. To take them "
                "along, remove that setting from mdm.yaml and run `mdm load --database URL`. Or else delete the file."
            )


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
        lacking = select(table).where(~table.c.entry_id.between(low or 0, high or 0))
        for rows in source.execute(lacking, execution_options={"yield_per": 5000}).mappings().partitions():
            target.execute(table.insert(), list(map(dict, rows)))
