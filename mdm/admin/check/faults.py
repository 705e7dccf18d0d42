"""The index's invariants. Faults name rows by their numbers, never by their values."""

from collections.abc import Callable, Iterator

from mdm.admin.check import derived, identity, stewardship
from mdm.admin.erasure.erasing import erasure_faults
from mdm.services.hub import Hub
from mdm.services.live.upgrading import open_index
from mdm.services.matching.frozen_model import active_models
from mdm.services.relationships.following import stale_links
from mdm.services.relationships.relations import Relations
from mdm.services.snapshot import Snapshot
from mdm.store.integrity import constraint_faults, missing_tables

INVARIANTS: dict[str, Callable[[Snapshot], Iterator[str]]] = {
    # Every key, index and foreign key exists and is obeyed.
    "constraints": lambda index: constraint_faults(index.database, index.connection),
    "EUIDs": identity.euids,  # Each is its entity's number or came from an older index, and none can be issued again.
    # Each active record is in one active entity, which assumed matches and judgements connect. The matcher has not
    # joined two records of a duplicate-free system.
    "membership": identity.membership,
    # The events give the cross-reference and the redirects. Each change of a record kept the version before.
    "history": identity.history,
    # Each open pair is there once, with a record of each entity.
    "potential duplicates": identity.potential_duplicates,
    "judgements": stewardship.judgements,  # None is broken, and none has an open review against it.
    "locks": stewardship.locks,  # A value has one at most, and none is on a record that has left.
    "held updates": stewardship.held_updates,  # A record has one at most, and none if it has left.
    "golden records": derived.golden_records,  # They are what the records give.
    "child rows": derived.child_rows,  # They are what the records give.
    "references": derived.references,  # They are what the records give.
    "keys": derived.keys,  # They are what the records give.
}


def check_index(hub: Hub) -> Iterator[tuple[str, list[str]]]:
    """Each invariant and its faults, by the rules of the index's model."""
    with open_index(hub) as database, database.reading() as connection:
        if missing := missing_tables(connection):
            yield "constraints", [f"the table {name} is missing" for name in missing]
            return
        index = Snapshot(database, connection, active_models(connection, hub.folder), hub.config.operations.budget)
        for name, invariant in INVARIANTS.items():
            yield name, list(invariant(index))
        stale = stale_links(database, connection, Relations(hub.config))
        yield "golden links", [f"entities whose stored links or ancestors are wrong: {stale:,}"] * bool(stale)
        yield "erasures", list(erasure_faults(hub, database, connection))
