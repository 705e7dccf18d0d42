"""What each case of a bulk decision rests on, so that none is decided on values that nobody saw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mdm.store import schema
from mdm.store.cases import Case
from mdm.store.database import Connection
from mdm.store.entities import euids_of
from mdm.store.rows import read_rows


class Basis(NamedTuple):
    changed_by: int
    """The last transaction that changed one of the case's entities."""
    guard: dict[str, Any]
    """The arguments by which its command is refused after a later one."""


def entities_of(connection: Connection, cases: Sequence[Case]) -> dict[int, list[int]]:
    """By case."""
    ids = {number for case in cases for number in (case.record_a, case.record_b)}
    records = read_rows(connection, schema.records, "record_id", "entity_id", record_id=ids)
    homes = {row["record_id"]: row["entity_id"] for row in records}
    return {
        case.case_id: [*filter(None, {case.entity_a or homes[case.record_a], case.entity_b or homes[case.record_b]})]
        for case in cases
    }


def bases_of(connection: Connection, cases: Sequence[Case]) -> dict[int, Basis]:
    """By case. Merges are guarded by their entities, so that no chain of pairs becomes one entity."""
    entities = entities_of(connection, cases)
    euids = euids_of(connection, {number for numbers in entities.values() for number in numbers})
    golden = read_rows(connection, schema.golden_records, "entity_id", "transaction_id", entity_id=list(euids))
    versions = {row["entity_id"]: row["transaction_id"] for row in golden}
    ids = {number for case in cases for number in (case.record_a, case.record_b)}
    records = read_rows(connection, schema.records, "record_id", "transaction_id", record_id=ids)
    written = {row["record_id"]: row["transaction_id"] for row in records}
    found = {}
    for case in cases:
        seen = {euids[number]: versions.get(number, 0) for number in entities[case.case_id]}
        guard: dict[str, Any] = {"seen": seen}
        if case.kind in ("assumed", "held"):
            guard = {"seen_records": {number: written[number] for number in (case.record_a, case.record_b)}}
        found[case.case_id] = Basis(max(seen.values(), default=0), guard)
    return found
