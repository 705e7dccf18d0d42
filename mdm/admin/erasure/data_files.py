"""Rewriting PostgreSQL's data files, where an erased row's bytes stay until something is written over them.

That locks each table while it is copied, so it is left to housekeeping. SQLite's files are rewritten by the erasure.

It is put off if a table stays in use for 5 seconds or, behind PgBouncer, at all. The planner's samples of local ids and
notes are rewritten too, if the hub's role owns the database. Then the receipt gets its `rewritten_at`.
"""

from mdm.admin.erasure.erasing import erasure_lock
from mdm.admin.erasure.places import PLACES, SubjectRows
from mdm.services.erasure_ledger.copies import on_the_server
from mdm.services.erasure_ledger.ledger import Ledger, now
from mdm.services.erasure_ledger.sharing import share_ledger
from mdm.services.hub import Hub
from mdm.store.database import Database, DatabaseError

_ONLY_NUMBERS = {
    name
    for name, steps in PLACES.items()
    if len(steps) == 1 and isinstance(steps[0], SubjectRows) and steps[0].blank == {}
}


def rewrite_data_files(hub: Hub) -> str | None:
    """If any erasure awaits that. Gives a note of what came of it. Needs the hub's lock."""
    register = Ledger.of(hub).erasures
    if not (hub.config.housekeeping.rewrite_after_erasure and on_the_server(hub)):
        return None
    with erasure_lock(hub):
        if not (due := {erasure.id for erasure in register.read() if erasure.finished_at and not erasure.rewritten_at}):
            return None
        with Database(hub.database_url) as index:
            try:
                index.rewrite([name for name in PLACES if name not in _ONLY_NUMBERS])
            except DatabaseError as error:
                return f"Erased values may still be in the database's files, until the next run. {error}"
            for erasure in (erasure for erasure in register.read() if erasure.id in due):
                erasure.rewritten_at = now()
                others = [place for place in erasure.remaining if place.kind != "server"]
                erasure.remaining = [*others, *on_the_server(hub, is_rewritten=True)]
                register.put(erasure)
            share_ledger(hub, index)
    return f"The database's files were rewritten, to clear what erasures had left in them: {len(due):,}."
