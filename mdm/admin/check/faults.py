"""The index's invariants. Faults name rows by their numbers, never by their values."""

from collections.abc import Callable, Iterator

from mdm.admin.check import derived, identity, stewardship
from mdm.admin.erasure.erasing import erasure_faults
from mdm.services.hub import Hub
from mdm.services.live.upgrading import open_index
from mdm.services.matching.frozen_model import active_models
from mdm.services.snapshot import Snapshot
from mdm.store.integrity import constraint_faults, missing_tables

INVARIANTS: dict[str, Callable[[Snapshot], Iterator[str]]] = {
    "constraints": lambda index: constraint_faults(index.database, index.connection),
    "EUIDs": identity.euids,
    "membership": identity.membership,
    "history": identity.history,
    "potential duplicates": identity.potential_duplicates,
    "judgements": stewardship.judgements,
    "locks": stewardship.locks,
    "held updates": stewardship.held_updates,
    "golden records": derived.golden_records,
    "child rows": derived.child_rows,
    "references": derived.references,
    "keys": derived.keys,
}


def check_index(hub: Hub) -> Iterator[tuple[str, list[str]]]:
    """Each invariant and its faults, by the rules of the index's model."""
    with open_index(hub) as database, database.reading() as connection:
        if missing := missing_tables(connection):
            yield "constraints", [f"the table {name} is missing" for name in missing]
            return
        index = Snapshot(database, connection, active_models(connection, hub.folder))
        for name, invariant in INVARIANTS.items():
            yield name, list(invariant(index))
        yield "erasures", list(erasure_faults(hub, database, connection))
