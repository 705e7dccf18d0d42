"""A workspace's potential duplicates, with their events."""

from collections.abc import Sequence
from itertools import chain

from mdm.match.bars import Bar
from mdm.match.scoring import Scores
from mdm.services.live.judgements import kept_apart
from mdm.services.live.reviews import Membership, Pair
from mdm.services.live.sampling import sample_records
from mdm.services.live.state import Change, Effect
from mdm.services.live.views import EventKind
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import DuplicateRow


def follow_reviews(space: Workspace) -> set[Pair]:
    """Catches up on the changes and doubts since the last call. Gives the pairs that it leaves open."""
    changed, doubts, space.unreviewed, space.doubts = space.unreviewed, space.doubts, {}, []
    doubted = (space.records[doubt.record_a].entity for doubt in doubts)
    space.read_reviews([*changed, *(entity.entity_id for entity in doubted if entity)])
    if not (rows := space.reviews.of(changed)) and not doubts:
        return set()
    records = space.numbered({number for row in rows for number in (row.record_a, row.record_b)})
    named = [space.stub(number) for row in rows for number in (row.entity_a, row.entity_b)]
    space.complete([*named, *(record.entity for record in records)])

    def entity_of(record_id: int) -> int | None:
        record = space.records[record_id]
        return record.entity.entity_id if record.entity and record.linked else None

    def first_record(entity_id: int) -> int | None:
        return next((record.record_id for record in space.entities[entity_id].heir.active), None)

    now = Membership(entity_of, first_record, lambda pairs: _weigh(space, pairs))
    rows = space.reviews.follow(space.rules.scoring, now, changed, doubts)
    for row in rows:
        if not row.duplicate_id:
            space.add(row).duplicate_id = space.number(DuplicateRow)
            _note(space, space.change(row.transaction_id), "review_opened", row)
        elif row.ended_by:
            _note(space, space.change(row.ended_by), "review_closed", row)
        space.altered(row)
    return {(row.entity_a, row.entity_b) for row in rows if row.ended_by is None}


def close_review(space: Workspace, row: DuplicateRow, change: Change, status: str = "moot") -> None:
    space.end(row, change, status)
    _note(space, change, "review_closed", row)


def _note(space: Workspace, change: Change, kind: EventKind, row: DuplicateRow) -> None:
    change.effects.append(Effect(kind, space.stub(row.entity_a), other=space.stub(row.entity_b)))


def _weigh(space: Workspace, pairs: Sequence[Pair]) -> Scores:
    space.recall_standard_values()
    shown = {number: sample_records(space, space.entities[number].active) for number in set(chain(*pairs))}
    versions = {number: [record.version for record in records] for number, records in shown.items()}
    pool, sizes = space.rules.pool_of_pairs([(versions[a], versions[b]) for a, b in pairs])
    scores = pool.weigh(sizes)
    scores.bar[[bool(kept_apart(space, shown[a] + shown[b])) for a, b in pairs]] = Bar.JUDGEMENT
    return scores
