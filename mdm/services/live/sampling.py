"""The records that stand for a very large entity when it is compared, so that a write's cost has a bound."""

from collections.abc import Container, Sequence

from mdm.services.live.state import Record
from mdm.services.live.workspace import Workspace

ENDS = 24
LARGE_ENTITY = 2 * ENDS


def sample_records(space: Workspace, records: Sequence[Record], wanted: Container[Record] = ()) -> list[Record]:
    """The oldest, the newest, those that are wanted, and those that can bar a link. `records` are in order of age."""
    if len(records) <= LARGE_ENTITY:
        return list(records)
    between = (
        record
        for record in records[ENDS:-ENDS]
        if record in wanted
        or record.version.system in space.rules.exclusive
        or (record.record_id in space.judgements and space.judgements_of([record], "different"))
    )
    return [*records[:ENDS], *between, *records[-ENDS:]]
