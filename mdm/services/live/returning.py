"""A record that comes back after a delete or a deactivation, and what it gets back: its EUID, its locks, and the
records that parted from its entity while it was away.

It must still fit the records there. Where neither it nor they have changed, it need only match one of them. The EUID
that the parted records had meanwhile then leads to the old one. A lock holds again unless a steward has locked that
group since. A record that was backed out is matched as a new one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from mdm.services.live.admission import Step
from mdm.services.live.commands import RECORD_CHANGES
from mdm.services.live.judgements import kept_apart
from mdm.services.live.membership import copy_lock, locks_of
from mdm.services.live.past import Origin, kinds_of, origin_of, versions_at
from mdm.services.live.state import ABSENCES, Change, Entity, Record
from mdm.services.live.workspace import Workspace
from mdm.store import history_queries as history


def is_return(step: Step) -> bool:
    return bool(step.before and step.after and step.after.active and not step.before.active and not step.stranger)


def recall(space: Workspace, steps: Sequence[Step]) -> None:
    """Reads which entity each returning record left. One that was backed out should never have been there."""
    away = {step.record.record_id: step.record for step in steps if step.record and is_return(step)}
    exits = {event.record_id: event for event in history.link_events(space.connection, away)}
    kinds = kinds_of(space, {event.transaction_id for event in exits.values()})
    for number, event in exits.items():
        if event.kind == "unlinked" and kinds[event.transaction_id] in ABSENCES:
            away[number].left, away[number].left_by = space.stub(event.entity_id), event.transaction_id
    homes = [entity for record in away.values() for entity in (record.left, record.entity) if entity]
    space.complete(homes)
    space.read_ended_locks([*homes, *(entity.heir for entity in homes)])


def home_of(step: Step, record: Record) -> Entity | None:
    """The entity that the record is in, or that it is coming back to."""
    return record.entity or (record.left.heir if record.left and is_return(step) else None)


def parted_from(space: Workspace, record: Record, others: Iterable[Entity]) -> set[Entity]:
    """Those of the others that were one entity with the record's, until they parted while it was away.

    If its own entity began when another record left, the one that it was parted from then counts too.
    """
    if not (others := {entity for entity in others if entity is not record.entity}):
        return set()

    def in_its_absence(origin: Origin) -> bool:
        return origin.kind in RECORD_CHANGES and origin.transaction_id >= record.left_by

    def in_any_absence(origin: Origin) -> bool:
        return origin.kind in ABSENCES or in_its_absence(origin)

    homes = {*_with_origins(space, record.entity, in_any_absence), *_with_origins(space, record.left, in_any_absence)}
    return {entity for entity in others if not homes.isdisjoint(_with_origins(space, entity, in_its_absence))}


def _with_origins(space: Workspace, entity: Entity | None, counts: Callable[[Origin], bool]) -> Iterator[Entity]:
    while entity:
        yield entity
        origin = origin_of(space, entity)
        entity = origin.entity if origin and counts(origin) else None


def may_rejoin(space: Workspace, record: Record, side: Sequence[Record], other: Sequence[Record]) -> bool:
    """Whether two parts of a returning record's entity are as they were when it left, with nothing to part them."""
    records = [*side, *other]
    if kept_apart(space, records) or space.rules.share_a_seat((r.version for r in side), (r.version for r in other)):
        return False
    moment, values = record.left_by - 1, space.rules.values
    in_memory = {r: v for r in records for v in (*r.earlier, r.version) if v.transaction_id <= moment}
    then = versions_at(space, [r for r in records if r not in in_memory], moment) | in_memory
    return all(r in then and values(then[r].row) == values(r.version.row) for r in records)


def restore_locks(space: Workspace, change: Change, entity: Entity, left: Entity) -> None:
    """Those that ended because a record was away, unless the group has been locked since."""
    if entity is not left.heir and entity.born != change.transaction_id:
        return
    space.read_ended_locks([entity])
    locks = sorted({*left.locks, *entity.locks}, key=lambda lock: lock.lock_id)
    latest = {lock.field_group: lock for lock in [*locks, *locks_of(entity)]}
    active = {record.record_id for record in entity.active} if latest else ()
    ended = {lock: lock.ended_by for lock in latest.values() if lock.ended_by and lock.record_id in active}
    kinds = kinds_of(space, ended.values())
    for lock, ended_by in ended.items():
        if kinds[ended_by] in ABSENCES:
            copy_lock(space, change, lock, entity)
