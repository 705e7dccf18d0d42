"""Taking the queue and the tokens along when a hub is given another database."""

from contextlib import ExitStack

from sqlalchemy import select

from mdm.services.hub import Hub
from mdm.services.queue.storage import Queue, append, last_applied
from mdm.store.database import Database, DatabaseError
from mdm.store.queue import queue as queue_table
from mdm.store.queue import queue_state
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
            known = set(target.scalars(select(tokens.c.digest)))
            for token in source.execute(select(tokens)).mappings():
                if token["digest"] in known and token["revoked_at"]:
                    target.execute(tokens.update().where(tokens.c.digest == token["digest"]).values(dict(token)))
                elif token["digest"] not in known:
                    target.execute(tokens.insert().values(dict(token)))
        moved = hub.with_database(written_as)
        source.execute(queue_table.delete())
        source.execute(queue_state.update().values(last_cleared=state.last_ticket))
        return moved
