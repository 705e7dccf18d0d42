"""The few moves of which every transaction is made. Each one notes its events."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from mdm.services.live.euids import Claim, award_euids
from mdm.services.live.sampling import LARGE_ENTITY
from mdm.services.live.state import ABSENCES, Change, Effect, Entity, Makeup, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store import history_queries as history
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
        record.linked, record.left_by = False, change.transaction_id
        record.left = record.entity if change.kind in ABSENCES else None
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
    provisional = change.transaction_id << 64 | len(space.new_entities)
    entity = space.entities[provisional] = Entity(provisional, change.transaction_id, whole=True, origin=origin)
    space.new_entities.append(entity)
    change.effects.append(Effect("created", entity))
    if origin:
        change.effects.append(Effect("split", entity, other=origin))
    return entity


def retire(space: Workspace, change: Change, entity: Entity, survivor: Entity) -> None:
    """The survivor takes its records and inherits its locks. It keeps those too, for the day that it is unmerged."""
    move(space, change, [*entity.active, *entity.members.values()], survivor)
    entity.status, entity.survivor = "retired", survivor
    space.changed_entities[entity] = change.touched[entity] = change.touched[survivor] = None
    change.effects.append(Effect("merged", entity, other=survivor))
    taken = {lock.field_group for lock in locks_of(survivor)}
    for lock in locks_of(entity):
        if lock.field_group not in taken:
            copy_lock(space, change, lock, survivor)


def revive(space: Workspace, change: Change, entity: Entity) -> None:
    """Takes a merged entity out of its heir, with the locks and the inactive records that it brought."""
    heir, survivor = entity.heir, entity.survivor
    entity.survivor, entity.status = None, "active"
    space.changed_entities[entity] = change.touched[entity] = change.touched[heir] = None
    change.effects.append(Effect("split", entity, other=heir))
    brought = {(lock.field_group, lock.set_on) for lock in locks_of(entity)}
    while survivor:
        for lock in locks_of(survivor):
            if (lock.field_group, lock.set_on) in brought:
                space.end(lock, change)
        survivor = survivor.survivor
    inactive = [number for number, record in heir.members.items() if record.version.status == "inactive"]
    homes = {event.record_id: space.stub(event.entity_id) for event in history.link_events(space.connection, inactive)}
    space.complete(homes.values())
    for number, home in homes.items():
        if home.heir is entity:
            place(space, space.records[number], entity)


def locks_of(entity: Entity) -> list[LockRow]:
    return [lock for lock in entity.locks if lock.ended_by is None]


def copy_lock(space: Workspace, change: Change, lock: LockRow, entity: Entity) -> None:
    fresh = {"lock_id": space.number(LockRow), "entity_id": entity.entity_id, "transaction_id": change.transaction_id}
    entity.locks.append(space.add(replace(lock, **fresh, ended_by=None)))  # type: ignore[arg-type]


def settle(
    space: Workspace, change: Change, clusters: Sequence[Sequence[Record]], mover: Record | None = None,
    promised: Mapping[int, int | None] | None = None,
) -> None:  # fmt: skip
    """Makes each cluster an entity. `promised` assigns some records, by id, an entity, or None for a new one."""
    promised = promised or {}
    present = dict.fromkeys(record.entity for cluster in clusters for record in cluster if record.entity)
    claims = [
        claim
        for number, cluster in enumerate(clusters)
        for record in cluster
        if (claim := _claim(space, record, number, promised, present))
    ]
    awarded = award_euids(claims, next((n for n, cluster in enumerate(clusters) if mover in cluster), None))
    heirs: dict[Entity, Entity] = {}
    for number, cluster in enumerate(clusters):
        entities = [space.entities[entity_id] for entity_id in awarded.get(number, ())]
        origins = [record.entity for record in cluster if record.linked and record.entity]
        parent = next(iter(origins), cluster[0].entity if cluster[0].left else None)
        target = entities[0] if entities else new_entity(space, change, parent)
        if target.survivor:
            revive(space, change, target)
        heirs |= {entity: target for entity in origins if entity not in heirs} | dict.fromkeys(entities, target)
        move(space, change, cluster, target)
    for entity in present:
        if heirs.get(entity, entity) is not entity and not entity.survivor:
            retire(space, change, entity, heirs[entity])


def _claim(
    space: Workspace, record: Record, cluster: int, promised: Mapping[int, int | None], present: Container[Entity]
) -> Claim | None:
    if record.record_id in promised:
        if not (entity_id := promised[record.record_id]):
            return None
        space.complete([home := space.stub(entity_id)])
        if home.heir in present or not home.heir.active:  # An EUID that has gone to other records stays with them.
            return Claim(entity_id, cluster, record.record_id, is_active=False, is_promised=True)
    return Claim(record.entity.entity_id, cluster, record.record_id, record.linked) if record.entity else None


def conclude(space: Workspace, change: Change) -> None:
    """Brings the status and locks of each entity that was touched into line with its records."""
    for entity in change.touched:
        previous, entity.changed_by = entity.changed_by, change
        space.unreviewed[entity.entity_id] = change.transaction_id
        if entity.survivor:
            continue
        active = entity.active
        resting = not active and any(record.version.status == "inactive" for record in entity.members.values())
        status = "active" if active else "inactive" if resting else "retired"
        is_back = entity.status == "retired" and status == "active"
        if status != entity.status:
            entity.status, space.changed_entities[entity] = status, None
            if status == "retired":
                change.effects.append(Effect("retired", entity))
        for lock in locks_of(entity):
            if lock.record_id and not any(record.record_id == lock.record_id for record in active):
                space.end(lock, change)
        if status != "retired" and entity.born != change.transaction_id:
            change.effects.append(Effect("created" if is_back else "updated", entity))
        if active:
            change.left[entity] = Makeup({record.record_id: record.version for record in active}, locks_of(entity))
        # A golden record for every step of a very large entity would cost the square of its size.
        if (
            previous
            and previous is not change
            and len(active) > LARGE_ENTITY
            and entity.born != previous.transaction_id
        ):
            previous.left.pop(entity, None)
