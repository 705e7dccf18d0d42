"""A steward's ways of parting an entity."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from mdm.services.live.errors import ConflictError
from mdm.services.live.judgements import Partition, held_together, judge, sides_of, unbind
from mdm.services.live.membership import copy_lock, locks_of, settle
from mdm.services.live.past import PastMerge, origin_of, past_merges
from mdm.services.live.state import Change, Entity, Record
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import LockRow, MatchRow


def split(space: Workspace, change: Change, entity: Entity, ids: Collection[int], they_leave: bool = True) -> Entity:
    """Gives the entity that the named records now form.

    A part that was once an entity has that EUID back. Otherwise the EUID stays with the records that are not named or,
    if neither side was said to leave, with the larger part.
    """
    named, rest = _parts(entity, ids)
    promised = dict.fromkeys(rest, entity) if they_leave else {}
    for merge in past_merges(space, entity):
        if _held_it(named, merge):
            promised |= dict.fromkeys(named, merge.entity)
            break
        # An EUID that only a split ever issued is no reason for those that stay to give up theirs.
        if _held_it(rest, merge) and not (they_leave and origin_of(space, merge.entity)):
            since = [lock for lock in locks_of(entity) if lock.transaction_id > merge.transaction_id]
            _part(space, change, entity, named, rest, dict.fromkeys(rest, merge.entity))
            _hand_over(space, change, since if they_leave else [], merge.entity)
            return entity
    return _part(space, change, entity, named, rest, promised)


def _parts(entity: Entity, ids: Collection[int]) -> tuple[list[Record], list[Record]]:
    named = [record for record in entity.active if record.record_id in ids]
    rest = [record for record in entity.active if record.record_id not in ids]
    if not named or not rest:
        raise ConflictError("A split must leave active records on both sides.")
    return named, rest


def _held_it(part: Sequence[Record], merge: PastMerge) -> bool:
    ids = {record.record_id for record in part}
    return bool(merge.holders) and merge.holders <= ids and ids.isdisjoint(merge.opposite)


def _part(
    space: Workspace, change: Change, entity: Entity, named: Sequence[Record], rest: Sequence[Record],
    promised: Mapping[Record, Entity], keep_apart: bool = True,
) -> Entity:  # fmt: skip
    space.read_matches([entity])
    unbind(space, change, named, rest)
    if keep_apart:
        judge(space, change, "different", sides_of(named, rest))
    settle(space, change, [rest, named], named[0], {r.record_id: home.entity_id for r, home in promised.items()})
    assert named[0].entity is not None
    return named[0].entity


def _hand_over(space: Workspace, change: Change, locks: Sequence[LockRow], to: Entity) -> None:
    """The locks that were set since a merge stay with the records that stay, even if those take their old EUID."""
    for lock in locks:
        if lock.ended_by is None and (lock.record_id is None or lock.record_id in to.members):
            for old in (lock, *(other for other in locks_of(to) if other.field_group == lock.field_group)):
                space.end(old, change)
            copy_lock(space, change, replace(lock, set_on=to.entity_id), to)


def unmerge(space: Workspace, change: Change, retired: Entity, keep_apart: bool = True) -> Entity:
    """Records that came after the merge go with the side that they are most strongly linked to."""
    heir = retired.heir
    if heir is retired:
        raise ConflictError("That EUID is not merged into another.")
    merge = next((past for past in past_merges(space, heir) if past.entity is retired and past.holders), None)
    if merge is None:
        raise ConflictError("None of that EUID's records is still active in the entity that it was merged into.")
    space.read_matches([heir])
    sides = Partition(record.record_id for record in heir.active)
    sides.join(merge.holders)
    sides.join(merge.opposite)
    holder, other = min(merge.holders), min(merge.opposite, default=None)
    for match in sorted(space.matches_of(heir.active), key=lambda match: -(match.weight or 0)):
        if other is None or {sides.root(match.record_id), sides.root(match.partner_id)} != {
            *map(sides.root, (holder, other))
        }:
            sides.join((match.record_id, match.partner_id))
    ids = {number for number, root in sides.roots().items() if root == sides.root(holder)}
    named, rest = _parts(heir, merge.holders if len(ids) == len(heir.active) else ids)
    return _part(space, change, heir, named, rest, dict.fromkeys(named, retired), keep_apart)


def undo_match(space: Workspace, change: Change, match: MatchRow, records: Sequence[Record]) -> Entity:
    entity = records[0].entity
    assert entity is not None
    space.read_matches([entity])
    space.end(match, change, "undone")
    roots = held_together(space, entity.active).roots()
    if roots[match.record_id] == roots[match.partner_id]:
        raise ConflictError("A steward has since judged these records to be the same. Split them instead.")
    ids = {number for number, root in roots.items() if root == roots[match.record_id]}
    return split(space, change, entity, ids, they_leave=False)
