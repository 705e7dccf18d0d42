"""Taking a transaction back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mdm.services.live.commands import DECISIONS
from mdm.services.live.errors import ConflictError, NotFoundError, StaleError
from mdm.services.live.judgements import judge
from mdm.services.live.membership import copy_lock, move, retire, revive, rewrite
from mdm.services.live.past import versions_at
from mdm.services.live.reviews import Doubt, Score
from mdm.services.live.splitting import unmerge
from mdm.services.live.state import Change, Effect, Entity, Record
from mdm.services.live.workspace import Workspace
from mdm.store import history_queries as history
from mdm.store.live_rows import DuplicateRow, LockRow, MatchRow

_ASIDE = ("review_opened", "review_closed", "held")


def undo(space: Workspace, change: Change, number: int) -> Entity | None:
    found = history.transactions(space.connection, [number])
    events = history.events_of_transaction(space.connection, found[0]) if found else ()
    main = [event for event in events if event.kind not in _ASIDE] or events
    ids = sorted({entity_id for event in main for entity_id in (event.entity_id, event.other_id) if entity_id})
    entities = [space.stub(entity_id) for entity_id in ids]
    space.complete(entities)
    if not entities:
        raise NotFoundError(f"No {space.rules.entity_type} has a transaction with that number that could be undone.")
    if found[0].kind not in DECISIONS:
        return _undo_merges(space, change, events)
    records = space.numbered(sorted({event.record_id for event in events if event.record_id}))
    since = [event for event in history.events_of_entities(space.connection, ids) if event.transaction_id > number]
    if any(event.kind not in _ASIDE for event in since) or any(r.version.transaction_id > number for r in records):
        raise StaleError("Its entities have changed since, so it cannot simply be taken back. Merge or split instead.")
    change.touched.update(dict.fromkeys(entities))
    _restore_rows(space, change, number, entities, records)
    _restore_records(space, change, number, records)
    for event in reversed(events):
        if event.kind in ("created", "split") and not (entity := space.stub(event.entity_id)).active:
            moved = (space.records[event.record_id] for event in events if event.kind == "linked")
            heir = space.stub(event.other_id) if event.other_id else next(moved).entity
            if heir and not entity.survivor and heir.heir is not entity:
                retire(space, change, entity, heir.heir)
    return next((entity for entity in entities if entity.active), None)


def _undo_merges(space: Workspace, change: Change, events: Sequence[Any]) -> Entity:
    merged = [space.stub(event.entity_id) for event in events if event.kind == "merged"]
    if not merged:
        raise ConflictError("Only a steward's decision, or a merge of entities, can be taken back.")
    for entity in merged:
        unmerge(space, change, entity)
    return merged[0]


def _restore_rows(
    space: Workspace, change: Change, number: int, entities: Sequence[Entity], records: Sequence[Record]
) -> None:
    ids, members = [entity.entity_id for entity in entities], [n for entity in entities for n in entity.members]
    space.read_matches(entities, ended=True)
    for match in dict.fromkeys(match for n in members for match in space.matches[n]):
        if match.transaction_id == number:
            space.end(match, change, "undone")
        elif match.ended_by == number:
            fresh = replace(match, match_id=space.number(MatchRow), transaction_id=change.transaction_id)
            fresh.status, fresh.ended_by = "active", None
            space.index_match(space.add(fresh))
    for judgement in dict.fromkeys(judgement for n in members for judgement in space.judgements[n]):
        if judgement.transaction_id == number:
            if judgement.ended_by not in (None, number):
                raise StaleError("Its judgement has been overruled since.")
            space.end(judgement, change)
        elif judgement.ended_by == number:
            judge(space, change, judgement.verdict, judgement.sides)
        elif judgement.transaction_id > number and judgement.ended_by is None:
            raise StaleError("Its records have been judged again since.")
    for lock in space.rows(LockRow, ("entity_id",), ids, ended=True):
        if lock.transaction_id == number:
            space.end(lock, change)
        elif lock.ended_by == number:
            copy_lock(space, change, lock, space.stub(lock.entity_id))
    for row in space.rows(DuplicateRow, ("entity_a", "entity_b"), ids, ended=True):
        if row.ended_by == number:
            a, b = space.numbered([row.record_a, row.record_b])
            space.complete([a.entity, b.entity])
            score = Score(row.weight or 0, row.probability or 0, row.reason or "")
            space.doubts.append(Doubt(row.record_a, row.record_b, change.transaction_id, score))
    holds = space.holds(records)
    for hold in holds:
        if hold.ended_by == number:
            if any(
                held_update.hold_id > hold.hold_id and held_update.record_id == hold.record_id for held_update in holds
            ):
                raise StaleError("Its record has had another update held since.")
            hold.status, hold.ended_by = "open", None
            space.altered(hold)
            change.effects.append(Effect("held", space.records[hold.record_id].entity, hold.record_id))


def _restore_records(space: Workspace, change: Change, number: int, records: Sequence[Record]) -> None:
    links = history.link_events(space.connection, [record.record_id for record in records])
    places = {event.record_id: event.entity_id for event in links if event.transaction_id < number}
    for record, version in versions_at(space, records, number - 1).items():
        if version is not record.version:
            rewrite(space, change, record, replace(version))
        if version.active:
            home = space.stub(places[record.record_id])
            space.complete([home])
            if home.survivor:
                revive(space, change, home, home.heir)
            move(space, change, [record], home)
