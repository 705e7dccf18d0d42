"""How an entity stands to others."""

from typing import Any, Literal

from pydantic import BaseModel

from mdm.services.live.commands import RecordId
from mdm.services.live.index import LiveIndex
from mdm.store import schema
from mdm.store.entities import entity_with, golden_of, kept_apart, likeliest_duplicates
from mdm.store.rows import read_column, read_rows

MOST_OF_A_KIND = 10


class Relation(BaseModel):
    kind: Literal["duplicate", "different"]
    euid: str
    golden: dict[str, Any]
    case_id: int | None = None


class Relations(BaseModel):
    relations: list[Relation]
    absorbed: list[str]
    """The retired EUIDs that were merged into it."""
    merged_records: list[RecordId]
    """Those that gave way to one of its records."""
    holds: list[int]
    """Its records' updates that wait for a steward."""


def surroundings_of(live: LiveIndex, entity_type: str, euid: str) -> Relations:
    with live.database.reading() as connection:
        number = entity_with(connection, euid).entity_id
        found: list[Any] = [("duplicate", *row) for row in likeliest_duplicates(connection, number, MOST_OF_A_KIND)]
        found += [("different", other, None) for other in kept_apart(connection, number, MOST_OF_A_KIND)]
        others = golden_of(connection, [other for _, other, _ in found])
        records = read_rows(connection, schema.records, "record_id", "system", "local_id", "status", entity_id=number)
        members = [record["record_id"] for record in records]
        return Relations(
            relations=[
                Relation(kind=kind, euid=others[other][0], golden=others[other][1], case_id=case_id)
                for kind, other, case_id in found
            ],
            absorbed=[row["euid"] for row in read_rows(connection, schema.entities, "euid", survivor_id=number)],
            merged_records=[
                RecordId(system=row["system"], local_id=row["local_id"]) for row in records if row["status"] == "merged"
            ],
            holds=list(read_column(connection, schema.held_updates.c.hold_id, record_id=members, status="open")),
        )
