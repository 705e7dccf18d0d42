"""The few moves of which every transaction is made. Each one notes its events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mdm.services.live.state import Change, Effect, Entity, Makeup, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import LockRow


def rewrite(space: Workspace, change: Change, record: Record, version: Version) -> None:
    """Gives a record new values or a new status. If it is no longer active, it leaves the cross-reference."""
    version.transaction_id = change.transaction_id
    record.earlier += (record.version,)
    record.version = version
    space.changed_records[record] = None
    change.effects.append(Effect("changed", record.entity, record.record_id))
    if record.entity and (record.linked or version.status == "deleted"):
        change.touched[record.entity] = None
    if not version.active:
        unlink(space, change, record)
    if version.status == "deleted":
        place(space, record, None)


def unlink(space: Workspace, change: Change, record: Record) -> None:
    if record.linked and record.entity:
        record.linked = False
        change.touched[record.entity] = None
        change.effects.append(Effect("unlinked", record.entity, record.record_id))
        for match in space.matches_of([record]):
            space.end(match, change, "superseded")


def move(space: Workspace, change: Change, records: Iterable[Record], entity: Entity) -> None:
    for record in records:
        if record.version.active and not (record.linked and record.entity is entity):
            if record.linked and record.entity:
                change.touched[record.entity] = None
            record.linked, change.touched[entity] = True, None
            change.effects.append(Effect("linked", entity, record.record_id))
        place(space, record, entity)


def place(space: Workspace, record: Record, entity: Entity | None) -> None:
    """The records that were merged into this one go where it goes."""
    if (old := record.entity) is entity:
        return
    record.entity, space.changed_records[record] = entity, None
    if old:
        del old.members[record.record_id]
    if entity:
        entity.members[record.record_id] = record
        for follower in list(old.members.values()) if old else ():
            if follower.version.survivor_id == record.record_id:
                place(space, follower, entity)


def new_entity(space: Workspace, change: Change, origin: Entity | None = None) -> Entity:
    entity = Entity((change.transaction_id, len(space.new_entities)), whole=True)
    space.new_entities.append(entity)
    change.effects.append(Effect("created", entity))
    if origin:
        change.effects.append(Effect("split", entity, other=origin))
    return entity


def retire(space: Workspace, change: Change, entity: Entity, survivor: Entity) -> None:
    """The survivor inherits its locks. It keeps them too, for the day that it is unmerged."""
    move(space, change, [record for record in entity.members.values() if not record.version.active], survivor)
    entity.status, entity.survivor = "retired", survivor
    space.changed_entities[entity] = change.touched[entity] = change.touched[survivor] = None
    change.effects.append(Effect("merged", entity, other=survivor))
    taken = {lock.field_group for lock in locks_of(survivor)}
    for lock in locks_of(entity):
        if lock.field_group not in taken:
            copy_lock(space, change, lock, survivor)


def revive(space: Workspace, change: Change, entity: Entity, origin: Entity) -> None:
    entity.survivor = None
    space.changed_entities[entity] = change.touched[entity] = None
    change.effects.append(Effect("split", entity, other=origin))
    own = {(lock.field_group, lock.set_on) for lock in locks_of(entity)}
    for lock in locks_of(origin):
        if (lock.field_group, lock.set_on) in own:
            space.end(lock, change)


def locks_of(entity: Entity) -> list[LockRow]:
    return [lock for lock in entity.locks if lock.ended_by is None]


def copy_lock(space: Workspace, change: Change, lock: LockRow, entity: Entity) -> None:
    fresh = {"lock_id": space.number(LockRow), "entity_id": entity.entity_id, "transaction_id": change.transaction_id}
    entity.locks.append(space.add(replace(lock, **fresh, ended_by=None)))  # type: ignore[arg-type]


def settle(space: Workspace, change: Change, clusters: Sequence[Sequence[Record]], mover: Record | None = None) -> None:
    """Makes each cluster an entity. An EUID stays with most of its records, and of several the oldest survives."""
    claims: dict[Entity, tuple[tuple[int, bool, int], int]] = {}
    for number, cluster in enumerate(clusters):
        held: Counter[Entity] = Counter()
        for record in cluster:
            if record.entity:
                held[record.entity] += record.linked
        for entity, count in held.items():
            claim = (count, mover not in cluster, -min(record.record_id for record in cluster)), number
            claims[entity] = max(claims.get(entity, claim), claim)
    for number, cluster in enumerate(clusters):
        own = sorted((entity for entity, (_, heir) in claims.items() if heir == number), key=lambda e: e.age)
        origin = next((record.entity for record in cluster if record.linked), None)
        target = own[0] if own else new_entity(space, change, origin)
        move(space, change, cluster, target)
        for entity in own[1:]:
            retire(space, change, entity, target)


def conclude(space: Workspace, change: Change) -> None:
    """Brings the status and locks of each entity that was touched into line with its records."""
    for entity in change.touched:
        entity.changed_by = change
        if entity.survivor:
            continue
        active = entity.active
        resting = any(record.version.status == "inactive" for record in entity.members.values())
        status = "active" if active else "inactive" if resting else "retired"
        if status != entity.status:
            entity.status, space.changed_entities[entity] = status, None
            if status == "retired":
                change.effects.append(Effect("retired", entity))
        for lock in locks_of(entity):
            if lock.record_id and not any(record.record_id == lock.record_id for record in active):
                space.end(lock, change)
        if status != "retired" and entity.age[0] != change.transaction_id:
            change.effects.append(Effect("updated", entity))
        if active:
            change.left[entity] = Makeup({record.record_id: record.version for record in active}, locks_of(entity))
