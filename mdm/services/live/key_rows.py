"""The stored keys follow the records. They do not depend on entities, so a large run writes them early."""

from collections.abc import Iterable, Sequence

import polars as pl

from mdm.services.live.admission import Step
from mdm.services.live.candidates import keys_of
from mdm.services.live.state import Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store import schema

Row = tuple[int, int, int]


def key_changes(space: Workspace, versions: Iterable[tuple[Record, Version]]) -> tuple[list[Row], list[Row]]:
    """The rows to drop and to add, for these to be the records' versions."""
    changes = [(record, space.keyed.get(record, record.stored), version) for record, version in versions]
    changes = [change for change in changes if change[1] is not change[2]]
    space.rules.find_keys([own for _, *both in changes for own in both if own and own.active])
    model_id, dropped, added = space.rules.model.keyed_as, list[Row](), list[Row]()
    for record, before, after in changes:
        old, new, space.keyed[record] = keys_of(before), keys_of(after), after
        dropped += [(key, record.record_id, model_id) for key in old - new]
        added += [(key, record.record_id, model_id) for key in new - old]
    return dropped, added


def write_keys_ahead(space: Workspace, steps: Sequence[Step]) -> None:
    """They are most of the database's work, which it can do while the entities are worked out."""
    last = {step.record: step.after for step in steps if step.record and step.after and step.change}
    (dropped, added), connection = key_changes(space, last.items()), space.connection
    rows = pl.DataFrame(added, dict.fromkeys(schema.record_keys.columns.keys(), pl.Int64), orient="row")

    def write() -> None:
        if dropped:
            space.backend.drop_keys(connection, dropped)
        space.backend.copy_in(connection, schema.record_keys, [rows.sort("key")])

    space.lend_connection(write)
