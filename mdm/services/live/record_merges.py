"""A source system's own merges, which come repeated, reversed, and into ids that it has retired since."""

from dataclasses import replace

from mdm.services.live.errors import ConflictError, NotFoundError
from mdm.services.live.judgements import kept_apart
from mdm.services.live.membership import move, rewrite
from mdm.services.live.state import Change, Record
from mdm.services.live.workspace import Workspace


def standing_for(space: Workspace, record: Record) -> Record:
    """The record itself or, if it is retired, the one that has taken its place in the end."""
    seen = {record}
    while record.version.status == "merged" and record.version.survivor_id:
        (record,) = space.numbered([record.version.survivor_id])
        if record in seen:
            break
        seen.add(record)
    return record


def survivor_for(space: Workspace, change: Change, record: Record, named: Record) -> Record | None:
    """The active record that `record` is to be merged into. None if that is so already."""
    if record.version.status == "deleted":
        raise NotFoundError("The record to be retired has been deleted.")
    survivor = standing_for(space, named)
    if record is named or (record is not survivor and standing_for(space, record) is survivor):
        return None
    if record.version.status == "merged":
        raise ConflictError("The record has been merged into another. Unmerge it first.")
    space.complete([record.entity, survivor.entity, named.entity])
    if record is survivor and record.linked and record.entity:  # The two change places.
        space.read_matches([record.entity])
        rewrite(space, change, named, replace(named.version, status="active", survivor_id=None))
        move(space, change, [named], record.entity)
        return named
    refuse_if_parted(space, record, survivor)
    return survivor


def refuse_if_parted(space: Workspace, record: Record, other: Record) -> None:
    """A source speaks for its own two records. It does not overrule a judgement on others of their entities alone."""
    both = [member for end in (record, other) if end.entity for member in end.entity.active]
    if record.entity is not other.entity and kept_apart(space, both) and not kept_apart(space, [record, other]):
        raise ConflictError("A steward has judged other records of the two entities to be different.")
