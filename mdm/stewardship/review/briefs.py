"""The two sides of many cases at a glance, for a list."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from mdm.store import schema
from mdm.store.cases import Case
from mdm.store.database import Connection
from mdm.store.entities import golden_of
from mdm.store.records import records_with_euids
from mdm.store.rows import read_rows


class Brief(BaseModel):
    euid: str | None
    system: str | None = None
    values: dict[str, Any]


def briefs_of(connection: Connection, cases: Sequence[Case]) -> list[tuple[Brief, Brief]]:
    """The cases are of one kind."""
    if cases and cases[0].kind == "duplicate":
        pairs = [(case.entity_a or 0, case.entity_b or 0) for case in cases]
        golden = golden_of(connection, {entity_id for pair in pairs for entity_id in pair})
        found = {entity_id: Brief(euid=euid, values=values) for entity_id, (euid, values) in golden.items()}
        return [(found[a], found[b]) for a, b in pairs]
    rows = records_with_euids(connection, {record_id for case in cases for record_id in (case.record_a, case.record_b)})
    found = {row.record_id: Brief(euid=row.euid, system=row.system, values=row.data) for row in rows}
    if cases and cases[0].kind == "held":
        holds = read_rows(connection, schema.held_updates, hold_id=[case.case_id for case in cases])
        sent = {hold["hold_id"]: hold["data"] for hold in holds}
        return [(stored := found[c.record_a], stored.model_copy(update={"values": sent[c.case_id]})) for c in cases]
    return [(found[case.record_a], found[case.record_b]) for case in cases]
