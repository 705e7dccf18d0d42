"""Reading records and entities, now or as they were."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from mdm.services.live.commands import RecordId
from mdm.services.live.errors import NotFoundError
from mdm.services.live.past import versions_at
from mdm.services.live.reader import Reader
from mdm.services.live.state import Entity, Record, Version
from mdm.services.live.views import EntityView, Origin, RecordView
from mdm.store import history_queries as history
from mdm.store.live_queries import GOLDEN


def name_of(record: Record) -> RecordId:
    return RecordId(system=record.version.system, local_id=record.version.local_id)


def version_of(view: RecordView) -> Version:
    times = view.updated_at, view.received_at
    return Version(
        view.system, view.local_id, "active", *times, None, view.transaction_id, to_json(view.values).decode()
    )


def record_view(reader: Reader, version: Version, entity: Entity | None) -> RecordView:
    reader.complete([entity])
    survivor = reader.numbered([version.survivor_id] if version.survivor_id else [])
    return RecordView(
        system=version.system,
        local_id=version.local_id,
        euid=entity and entity.euid,
        status=version.status,
        values=reader.rules.values(version.row),
        updated_at=version.updated_at,
        received_at=version.received_at,
        transaction_id=version.transaction_id,
        merged_into=survivor[0].version.local_id if survivor else None,
    )


def entity_view(
    reader: Reader, entity: Entity, versions: Sequence[Version], version: int, values: dict[str, Any],
    origins: Mapping[str, Any],
) -> EntityView:  # fmt: skip
    named = {
        group: Origin(rule=origin["rule"], records=[name_of(reader.records[n]) for n in origin["records"] if n])
        for group, origin in origins.items()
        if origin
    }
    return EntityView(
        euid=entity.euid,
        version=version,
        status="active" if any(version.active for version in versions) else "inactive",
        golden=values and reader.rules.values({}) | values,  # A field may be newer than the row.
        origins=named,
        records=[
            record_view(reader, version, entity) for version in sorted(versions, key=lambda v: (v.system, v.local_id))
        ],
    )


def present(reader: Reader, euids: Collection[str]) -> dict[str, EntityView]:
    """A retired EUID leads to its survivor. One that leads nowhere is left out."""
    heirs = {euid: entity.heir for euid, entity in reader.with_euids(euids).items() if entity.heir.status != "retired"}
    golden = {row.entity_id: row for row in reader.fetch(GOLDEN, {heir.entity_id for heir in heirs.values()})}
    views = {}
    for euid, entity in heirs.items():
        row = golden.get(entity.entity_id)
        versions = [member.version for member in entity.members.values() if member.version.status != "merged"]
        views[euid] = entity_view(
            reader, entity, versions, *((row.transaction_id, row.data, row.origins) if row else (0, {}, {}))
        )
    return views


def fate_of(reader: Reader, entity: Entity) -> str:
    """What became of an EUID that leads to no record."""
    events = history.events_of_entities(reader.connection, [entity.heir.entity_id])
    last = max(events, key=lambda event: (event.kind == "erased", event.kind in ("retired", "updated"), event.event_id))
    (transaction,) = history.transactions(reader.connection, [last.transaction_id])
    subject = f"That EUID was merged into {entity.heir.euid}, which" if entity.survivor else "That EUID"
    when = f"on {transaction.committed_at:%Y-%m-%d} (transaction {transaction.transaction_id})"
    if last.kind == "erased":
        return f"{subject} was erased {when}."
    is_stranger = transaction.kind in ("decide_held", "undo")
    cause = "turned out to describe another" if is_stranger else "was deleted"
    return f"{subject} was retired {when}, when its last record {cause}."


def view_at(reader: Reader, entity: Entity, moment: int) -> EntityView | None:
    """None if it had no active record then."""
    records = reader.numbered(history.members_at(reader.connection, entity.entity_id, moment))
    if not records:
        return None
    reader.complete([entity])
    row = history.golden_at(reader.connection, entity.entity_id, moment)
    versions = list(versions_at(reader, records, moment).values())
    return entity_view(reader, entity, versions, row.transaction_id, row.data, row.origins)


def heir_at(reader: Reader, entity: Entity, moment: int) -> EntityView:
    while not (view := view_at(reader, entity, moment)):
        events = history.events_of_entities(reader.connection, [entity.entity_id])
        turns = [event for event in events if event.kind in ("merged", "split") and event.transaction_id <= moment]
        if not turns or turns[-1].kind != "merged":
            raise NotFoundError("That EUID had no active record at that time.")
        entity = reader.stub(turns[-1].other_id)
    return view
