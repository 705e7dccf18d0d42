"""A steward's ways of parting an entity."""

from collections.abc import Collection, Sequence

from mdm.services.live.errors import ConflictError
from mdm.services.live.judgements import Partition, held_together, judge_different
from mdm.services.live.membership import settle
from mdm.services.live.past import past_merges
from mdm.services.live.state import Change, Entity, Record
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import MatchRow


def split(space: Workspace, change: Change, entity: Entity, ids: Collection[int], to: Entity | None = None) -> Entity:
    """Returns the entity that the records now form. A part that was once an entity gets that EUID back;
    otherwise the larger part keeps the EUID and the other gets a new one."""
    named = [record for record in entity.active if record.record_id in ids]
    rest = [record for record in entity.active if record.record_id not in ids]
    if not named or not rest:
        raise ConflictError("A split must leave active records on both sides.")
    leaving, to = (named, to) if to else _earlier_holder(space, entity, named, rest) or ([], None)
    space.read_matches([entity])
    judge_different(space, change, named, rest)
    promised = {record.record_id: to.entity_id for record in leaving} if to else {}
    settle(space, change, [rest, named], named[0], promised)
    assert named[0].entity is not None
    return named[0].entity


def _earlier_holder(space: Workspace, entity: Entity, *parts: list[Record]) -> tuple[list[Record], Entity] | None:
    for merge in past_merges(space, entity):
        for part in parts:
            ids = {record.record_id for record in part}
            if merge.holders and merge.holders <= ids and ids.isdisjoint(merge.opposite):
                return part, merge.entity
    return None


def unmerge(space: Workspace, change: Change, retired: Entity) -> Entity:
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
    return split(space, change, heir, merge.holders if len(ids) == len(heir.active) else ids, retired)


def undo_match(space: Workspace, change: Change, match: MatchRow, records: Sequence[Record]) -> Entity:
    entity = records[0].entity
    assert entity is not None
    space.read_matches([entity])
    space.end(match, change, "undone")
    roots = held_together(space, entity.active).roots()
    if roots[match.record_id] == roots[match.partner_id]:
        raise ConflictError("A steward has since judged these records to be the same. Split them instead.")
    return split(space, change, entity, {number for number, root in roots.items() if root == roots[match.record_id]})
