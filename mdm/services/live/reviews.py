"""Keeps the open potential duplicates true to the entities: one for each pair, with the pair's present score."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from mdm.match.bars import REASONS, Bar
from mdm.match.explanation import Explanation
from mdm.services.live.judgements import kept_apart
from mdm.services.live.rules import Rules
from mdm.services.live.state import Change, Effect, Entity, Record, Score, Version
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import DuplicateRow

_GREW = "alike since a later change"


@dataclass(slots=True, eq=False)
class _Pair:
    a: Record
    b: Record
    change: Change
    score: Score | None = None
    """None if either entity has changed since it was scored."""
    reason: str | None = None
    row: DuplicateRow | None = None


def explain_sides(rules: Rules, pairs: Sequence[tuple[Sequence[Version], Sequence[Version]]]) -> list[Explanation]:
    """The score of each two sets of records."""
    versions: list[Version] = []
    scopes: list[int] = []
    places = []
    for number, (a, b) in enumerate(pairs):
        start, middle, end = len(versions), len(versions) + len(a), len(versions) + len(a) + len(b)
        places.append((range(start, middle), range(middle, end)))
        versions += [*a, *b]
        scopes += [number] * (end - start)
    return rules.pool(versions, scopes).explain(places) if pairs else []


def share_a_seat(rules: Rules, a: Sequence[Version], b: Sequence[Version]) -> bool:
    """Whether both hold a record of one duplicate-free system."""
    left, right = ({rules.exclusive.get(version.system) for version in side} for side in (a, b))
    return bool((left & right) - {None})


def refresh_reviews(space: Workspace) -> None:
    """Runs once the entities have their numbers."""
    pairs: dict[tuple[Entity, Entity], _Pair] = {}
    touched = {entity.entity_id for change in space.changes for entity in change.touched if not entity.is_new}
    rows = [row for row in space.rows(DuplicateRow, ("entity_a", "entity_b"), touched) if row.ended_by is None]
    records = space.numbered({number for row in rows for number in (row.record_a, row.record_b)})
    named = [space.stub(number) for row in rows for number in (row.entity_a, row.entity_b)]
    space.complete([*named, *(record.entity for record in records)])
    for row in rows:
        old = space.stub(row.entity_a), space.stub(row.entity_b)
        change = _latest(*(entity.changed_by for entity in old))
        kept = False
        for a, b in product(_stand_ins(space, old[0], row.record_a), _stand_ins(space, old[1], row.record_b)):
            if (pair := _pair(pairs, a, b, change)) and not pair.row and not kept:
                pair.row, pair.reason, kept = row, row.reason, True
        if not kept:
            close_review(space, row, change)
    for doubt in space.doubts:
        if pair := _pair(pairs, doubt.a, doubt.b, doubt.change):
            pair.score, pair.reason = doubt.score, doubt.score.reason if doubt.score else pair.reason
            if pair.change is not doubt.change:
                pair.score = None
    _rescore(space, {entities: pair for entities, pair in pairs.items() if pair.score is None})
    for entities, pair in pairs.items():
        if pair.score:
            _keep(space, *entities, pair, pair.score)
        elif pair.row:
            close_review(space, pair.row, pair.change)


def _stand_ins(space: Workspace, entity: Entity, record_id: int) -> list[Record]:
    """Where one side's records are now: the one that it named, and the rest if that has left them."""
    record, rest = space.records[record_id], entity.heir.active
    return [record] if record in rest else [*rest[:1], record]


def _latest(*changes: Change | None) -> Change:
    return max(filter(None, changes), key=lambda change: change.transaction_id)


def _pair(pairs: dict[tuple[Entity, Entity], _Pair], a: Record, b: Record, change: Change) -> _Pair | None:
    if not (a.linked and b.linked and a.entity and b.entity) or a.entity is b.entity:
        return None
    if b.entity.age < a.entity.age:
        return _pair(pairs, b, a, change)
    change = _latest(change, a.entity.changed_by, b.entity.changed_by)
    return pairs.setdefault((a.entity, b.entity), _Pair(a, b, change))


def _rescore(space: Workspace, pairs: dict[tuple[Entity, Entity], _Pair]) -> None:
    sides = {
        pair: ([record.version for record in a.active], [record.version for record in b.active])
        for (a, b), pair in pairs.items()
        if not kept_apart(space, [*a.active, *b.active])
    }
    sides = {pair: own for pair, own in sides.items() if not share_a_seat(space.rules, *own)}
    settings = space.rules.settings
    for pair, found in zip(sides, explain_sides(space.rules, list(sides.values())), strict=True):
        if found.weight >= settings.duplicate_threshold.bits and found.bar != REASONS[Bar.FORBID_RULE]:
            reason = found.bar or REASONS[Bar.NONE]
            if not found.bar and found.weight >= settings.match_threshold.bits:
                reason = pair.reason if pair.reason == REASONS[Bar.AMBIGUOUS] else _GREW
            pair.score = Score(round(found.weight, 2), round(found.probability, 6), reason or _GREW)


def _keep(space: Workspace, a: Entity, b: Entity, pair: _Pair, score: Score) -> None:
    values: dict[str, Any] = score._asdict() | {
        "entity_a": a.entity_id, "entity_b": b.entity_id, "record_a": pair.a.record_id, "record_b": pair.b.record_id,
        "model_id": space.rules.model.model_id,
    }  # fmt: skip
    if pair.row:
        for name, value in values.items():
            setattr(pair.row, name, value)
        space.altered(pair.row)
    else:
        values |= {"duplicate_id": space.number(DuplicateRow), "transaction_id": pair.change.transaction_id}
        space.add(DuplicateRow(**values, entity_type=space.rules.entity_type))
        pair.change.effects.append(Effect("review_opened", a, other=b))


def close_review(space: Workspace, row: DuplicateRow, change: Change, status: str = "moot") -> None:
    space.end(row, change, status)
    change.effects.append(Effect("review_closed", space.stub(row.entity_a), other=space.stub(row.entity_b)))
