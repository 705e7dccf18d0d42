"""A steward's commands. Each has a workspace to itself."""

from dataclasses import replace
from typing import Any, TypeVar

from pydantic_core import from_json, to_json

from mdm.model.mistakes import choices
from mdm.services.live import commands
from mdm.services.live.admission import Step
from mdm.services.live.errors import ConflictError, NotFoundError, RejectedError, StaleError
from mdm.services.live.former import with_former
from mdm.services.live.judgements import held_together, judge, judge_same, kept_apart, release, sides_of
from mdm.services.live.layouts import is_unicode
from mdm.services.live.linking import link
from mdm.services.live.membership import conclude, copy_lock, locks_of, move, rewrite, settle
from mdm.services.live.outcomes import Result
from mdm.services.live.plugins import consult
from mdm.services.live.record_merges import refuse_if_parted, standing_for, survivor_for
from mdm.services.live.relating import decide_relationship
from mdm.services.live.reviewing import close_review
from mdm.services.live.splitting import split, undo_match, unmerge
from mdm.services.live.state import Change, Entity, Record
from mdm.services.live.undo import undo
from mdm.services.live.workspace import Workspace
from mdm.store import history_queries as history
from mdm.store.live_rows import DuplicateRow, HoldRow, LockRow, MatchRow
from mdm.survive.groups import FieldGroup
from mdm.survive.single import spelt

Reviewed = TypeVar("Reviewed", MatchRow, DuplicateRow, HoldRow)


def decide(space: Workspace, command: commands.Decision) -> Step:
    consult(space.rules, command)
    change = space.begin(command, command.kind)
    if isinstance(command, commands.DecideHeld):
        return _decide_held(space, change, command)
    result, entity = _carry_out(space, change, command)
    if result == "unchanged":
        space.changes.clear()
        return Step(result, entity=entity)
    if not any(touched.changed_by is change for touched in change.touched):  # Unless `link` has concluded it.
        conclude(space, change)
    return Step(result, change=change, entity=entity)


def _carry_out(space: Workspace, change: Change, command: commands.Decision) -> tuple[Result, Entity | None]:
    match command:
        case commands.Merge():
            a, b = _active(space, command.euid), _active(space, command.other)
            return ("unchanged", a) if a is b else ("merged", _merge(space, change, a, b))
        case commands.Split():
            entity = _active(space, command.euid)
            ids = {_member(space, entity, name).record_id for name in command.records}
            return "split", split(space, change, entity, ids)
        case commands.Unmerge():
            return "split", unmerge(space, change, space.entity(command.euid))
        case commands.UndoMatch():
            match, records = _open(space, MatchRow, command.match_id, "assumed match", "record_id")
            return "split", undo_match(space, change, match, records)
        case commands.ConfirmMatch():
            _, (record, partner) = _open(space, MatchRow, command.match_id, "assumed match", "record_id", "partner_id")
            assert record.entity is not None
            judge(space, change, "same", sides_of([record], [partner]))
            change.touched[record.entity] = None
            return "decided", record.entity
        case commands.ConfirmEntity():
            entity = _active(space, command.euid)
            judge(space, change, "same", sides_of(*([record] for record in entity.active)))
            change.touched[entity] = None
            return "decided", entity
        case commands.MergeRecords():
            return _merge_records(space, change, command)
        case commands.LinkRecords() | commands.UnlinkRecords():
            return _link_records(space, change, command)
        case commands.UnmergeRecord():
            return "split", _unmerge_record(space, change, space.record(command.system, command.local_id))
        case commands.DecideDuplicate():
            return _decide_duplicate(space, change, command)
        case commands.LockValue() | commands.UnlockValue():
            return _lock(space, change, command)
        case commands.DecideRelationship():
            entity = _active(space, command.euid)
            return "decided" if decide_relationship(space, change, command, entity) else "unchanged", entity
        case commands.Undo():
            return "undone", undo(space, change, command.span)
    raise AssertionError(command.kind)


def _active(space: Workspace, euid: str) -> Entity:
    entity = space.entity(euid).heir
    if not entity.active:
        raise ConflictError(f"The entity {entity.euid} has no active record.")
    return entity


def _member(space: Workspace, entity: Entity, name: commands.RecordId) -> Record:
    record = space.record(name.system, name.local_id)
    if record.entity is not entity or not record.linked:
        raise StaleError(f"A record of {name.system} is not an active record of the entity {entity.euid}.")
    return record


def _open(space: Workspace, kind: type[Reviewed], number: int, label: str, *ends: str) -> tuple[Reviewed, list[Record]]:
    """A row that still holds, and the records that it names, with their entities read whole."""
    for row in space.rows(kind, (kind.key,), [number], ended=True):
        if records := space.numbered([getattr(row, end) for end in ends]):
            if row.ended_by is not None:
                raise StaleError(f"That {label} has been closed since ({row.status}).")
            space.complete(record.entity for record in records)
            return row, records
    raise NotFoundError(f"There is no {label} with that number.")


def _merge(space: Workspace, change: Change, a: Entity, b: Entity) -> Entity:
    left, right = a.active, b.active
    for row in space.rows(DuplicateRow, ("entity_a",), [a.entity_id, b.entity_id]):
        if {row.entity_a, row.entity_b} == {a.entity_id, b.entity_id}:
            close_review(space, row, change, "same")
    judge_same(space, change, left, right)
    settle(space, change, [[*left, *right]])
    return a.heir


def _decide_duplicate(space: Workspace, change: Change, command: commands.DecideDuplicate) -> tuple[Result, Entity]:
    row, _ = _open(space, DuplicateRow, command.duplicate_id, "potential duplicate", "record_a", "record_b")
    a, b = space.stub(row.entity_a), space.stub(row.entity_b)
    if command.decision == "same":
        return "merged", _merge(space, change, a, b)
    if command.decision == "different":
        judge(space, change, "different", sides_of(a.active, b.active))
    close_review(space, row, change, command.decision)
    return "decided", a


def _decide_held(space: Workspace, change: Change, command: commands.DecideHeld) -> Step:
    hold, (record,) = _open(space, HoldRow, command.hold_id, "held update", "record_id")
    space.end(hold, change, command.decision)
    step = Step("decided", record, record.version, confirmed_at=record.confirmed_at, change=change)
    if command.decision != "discard":
        times: dict[str, Any] = {"updated_at": hold.updated_at, "received_at": hold.received_at}
        data = hold.data
        if command.decision == "same" and space.rules.model.spec.former:  # Otherwise the old values were another's.
            data = to_json(with_former(space.rules, record.version.row, from_json(data))).decode()
        step.after = replace(record.version, data=data, **times)
        step.confirmed_at = record.confirmed_at and max(record.confirmed_at, hold.received_at)
        step.stranger = step.released = command.decision == "different"
        if command.decision == "same" and record.entity and record.linked:
            judge(space, change, "same", sides_of(record.entity.active, [record]))
    link(space, [step])
    return step


def _merge_records(space: Workspace, change: Change, command: commands.MergeRecords) -> tuple[Result, Entity | None]:
    record, survivor = space.record(command.system, command.local_id), space.record(command.system, command.survivor)
    if command.by_source:
        if not (standing := survivor_for(space, change, record, survivor)):
            space.complete([home := standing_for(space, survivor).entity])
            return "unchanged", home
        survivor = standing
    if record is survivor or not (record.linked and survivor.linked and record.entity and survivor.entity):
        raise ConflictError("Only two different active records can be merged.")
    space.complete([record.entity, survivor.entity])
    space.read_matches([record.entity, survivor.entity])
    if record.entity is survivor.entity:
        judge(space, change, "same", sides_of(record.entity.active, [record]))
    else:
        _merge(space, change, record.entity, survivor.entity)
    # The survivor inherits the judgements that kept the retired record apart from others.
    for old in space.judgements_of([record], "different"):
        if survivor.record_id not in old.sides:
            others = {n: 1 for n, side in old.sides.items() if side != old.sides[record.record_id]}
            judge(space, change, "different", others | sides_of([survivor]))
    rewrite(space, change, record, replace(record.version, status="merged", survivor_id=survivor.record_id))
    return "merged", survivor.entity


def _link_records(
    space: Workspace, change: Change, command: commands.LinkRecords | commands.UnlinkRecords
) -> tuple[Result, Entity]:
    ends = (command.record, command.other)
    record, other = (standing_for(space, space.record(end.system, end.local_id)) for end in ends)
    if not (record.linked and other.linked and record.entity and other.entity):
        raise ConflictError("Both records must be active.")
    space.complete([record.entity, other.entity])
    space.read_matches([record.entity, other.entity])
    is_one = record.entity is other.entity
    if isinstance(command, commands.UnlinkRecords):
        if record is other:
            raise ConflictError("The two ids are of one record.")
        if is_one:
            return "split", split(space, change, record.entity, {other.record_id})
        if kept_apart(space, [record, other]):
            return "unchanged", other.entity
        judge(space, change, "different", sides_of([record], [other]))
    elif not is_one:
        refuse_if_parted(space, record, other)
        return "merged", _merge(space, change, record.entity, other.entity)
    elif len(set(held_together(space, [record, other]).roots().values())) == 1:
        return "unchanged", other.entity
    else:
        judge(space, change, "same", sides_of([record], [other]))
    change.touched.update(dict.fromkeys([record.entity, other.entity]))
    return "decided", other.entity


def _unmerge_record(space: Workspace, change: Change, record: Record) -> Entity | None:
    """The entities that the merge made one are parted again. Otherwise the record is matched afresh."""
    if record.version.status != "merged" or record.entity is None:
        raise ConflictError("That record has not been merged into another.")
    space.complete([home := record.entity])
    merged_by = history.link_events(space.connection, [record.record_id])[-1].transaction_id
    events = history.events_of_transactions(space.connection, history.transactions(space.connection, [merged_by]))
    retired = [space.stub(event.entity_id) for event in events if event.kind == "merged"]
    space.complete(retired)
    after = replace(record.version, status="active", survivor_id=None)
    space.read_matches([home])
    bound = len(set(held_together(space, [*home.active, record]).roots().values())) == 1
    if bound and not kept_apart(space, [*home.active, record]) and retired and retired[0].heir is home:
        rewrite(space, change, record, after)
        move(space, change, [record], home)
        if retired[0] is not home and len(home.active) > 1:
            unmerge(space, change, retired[0])
        return record.entity
    release(space, change, record, "same")
    link(space, [Step("split", record, record.version, after, record.confirmed_at, change)])
    return record.entity


def _lock(
    space: Workspace, change: Change, command: commands.LockValue | commands.UnlockValue
) -> tuple[Result, Entity]:
    entity, groups = _active(space, command.euid), space.rules.model.groups
    names = {field: g for g in groups if not g.is_child for field in g.fields} | {g.name: g for g in groups}
    if (group := names.get(command.group)) is None:
        raise RejectedError(f"there is no such group of fields. {choices(command.group, list(names))}")
    old = [lock for lock in locks_of(entity) if lock.field_group == group.name]
    for lock in old:
        space.end(lock, change)
    if isinstance(command, commands.LockValue) and command.keep:
        if not old:
            raise ConflictError("That value is not locked, so there is no lock to keep.")
        copy_lock(space, change, old[-1], entity)
    elif isinstance(command, commands.LockValue):
        record = _member(space, entity, command.record) if command.record else None
        source = record.record_id if record else None
        lock = LockRow(
            lock_id=space.number(LockRow), entity_id=entity.entity_id, set_on=entity.entity_id,
            transaction_id=change.transaction_id, field_group=group.name, record_id=source,
            data=to_json(_locked_values(space, group, command, record)).decode(),
        )  # fmt: skip
        entity.locks.append(space.add(lock))
    elif not old:
        return "unchanged", entity
    change.touched[entity] = None
    return "decided", entity


def _locked_values(
    space: Workspace, group: FieldGroup, command: commands.LockValue, record: Record | None
) -> dict[str, Any]:
    columns = group.columns
    if (record is None) == (command.values is None):
        raise RejectedError("give either a record or values")
    if not set(command.values or ()) <= set(columns) or not is_unicode(command.values):
        raise RejectedError(f"the values must be text, for the fields {', '.join(columns)}")
    if not record and any(
        space.rules.model.spec.all_fields[n].type == "reference" for n in columns if not group.is_child
    ):
        raise RejectedError("a typed id says nothing of its system. Lock a record's value, or add the link")
    typed = record.version.row if record else space.rules.layouts.by_fields(command.values or {})
    if not record and (faults := space.rules.layouts.checks.faults_in(typed, columns)):
        raise RejectedError(*faults)
    row = spelt(group, typed, space.rules.standardizer)
    listed = group.is_union and not group.is_child
    return {name: [row.get(name)] if listed else row.get(name) for name in columns}
