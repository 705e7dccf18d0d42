"""What a steward reads before deciding: reviews, links, judgements, explanations and previews."""

from collections.abc import Sequence

from pydantic_core import from_json

from mdm.match.explanation import Explanation
from mdm.services.live.entities import entity_view, name_of, record_view, version_of
from mdm.services.live.errors import NotFoundError
from mdm.services.live.judgements import Partition
from mdm.services.live.past import versions_at
from mdm.services.live.reader import Reader
from mdm.services.live.state import Entity, Record, Version
from mdm.services.live.views import AssumedMatch, EntityView, HeldUpdate, Judgement, PotentialDuplicate, RecordView
from mdm.store import history_queries as history
from mdm.store.live_queries import fetch_judgements, fetch_rows
from mdm.store.live_rows import DuplicateRow, HoldRow, LockRow, MatchRow


def duplicate_views(reader: Reader, rows: Sequence[DuplicateRow]) -> list[PotentialDuplicate]:
    reader.complete(reader.stub(number) for row in rows for number in (row.entity_a, row.entity_b))
    return [
        PotentialDuplicate(
            duplicate_id=row.duplicate_id, euid_a=reader.stub(row.entity_a).euid, euid_b=reader.stub(row.entity_b).euid,
            weight=row.weight, probability=row.probability, reason=row.reason, model_id=row.model_id,
            transaction_id=row.transaction_id, status=row.status,
        )
        for row in rows
    ]  # fmt: skip


def hold_views(reader: Reader, rows: Sequence[HoldRow]) -> list[HeldUpdate]:
    reader.complete(record.entity for record in reader.numbered({row.record_id for row in rows}))
    return [
        HeldUpdate(
            hold_id=row.hold_id, record=record_view(reader, record.version, record.entity), values=from_json(row.data),
            weight=row.weight, transaction_id=row.transaction_id, status=row.status,
        )
        for row in rows
        if (record := reader.records.get(row.record_id))
    ]  # fmt: skip


def match_views(reader: Reader, rows: Sequence[MatchRow]) -> list[AssumedMatch]:
    """Each is explained from the records as they were when it was made. A frozen model gives the same figures."""
    reader.numbered({number for row in rows for number in (row.record_id, row.partner_id)})
    sides: dict[int, list[tuple[list[Version], list[Version]]]] = {}
    for row in rows:
        versions = versions_at(reader, reader.numbered(list(side := _sides(reader, row))), row.transaction_id)
        a, b = (
            [version for record, version in versions.items() if side[record.record_id] == first]
            for first in (True, False)
        )
        sides.setdefault(row.model_id, []).append((a, b))
    found = {n: iter(reader.rules.of_model(reader.connection, n).explain(side)) for n, side in sides.items()}
    return [
        AssumedMatch(
            match_id=row.match_id, record=name_of(reader.records[row.record_id]),
            partner=name_of(reader.records[row.partner_id]), weight=row.weight, probability=row.probability,
            rule=row.rule, model_id=row.model_id, transaction_id=row.transaction_id, active=row.ended_by is None,
            explanation=next(found[row.model_id]).totalling(row.weight, "as it was weighed then"),
        )
        for row in rows
    ]  # fmt: skip


def _sides(reader: Reader, match: MatchRow) -> dict[int, bool]:
    """The records that other links then held to each end of this one. True for its record's end."""
    connection, moment = reader.connection, match.transaction_id
    links = [event for event in history.link_events(connection, [match.record_id]) if event.transaction_id <= moment]
    ids = {match.record_id, match.partner_id, *history.members_at(connection, links[-1].entity_id, moment)}
    partition = Partition(ids)
    for other in fetch_rows(connection, MatchRow, ("record_id",), ids, ended=True):
        if other.match_id < match.match_id and (other.ended_by or moment + 1) > moment:
            partition.join((other.record_id, other.partner_id))
    roots = partition.roots()
    ends = roots[match.record_id], roots[match.partner_id]
    return {n: root == ends[0] for n, root in roots.items() if root in ends} | {match.partner_id: False}


def match_sides(reader: Reader, match_id: int) -> tuple[list[RecordView], list[RecordView]]:
    """What undoing the match would part: the records that other links hold to its record, and the rest."""
    for match in fetch_rows(reader.connection, MatchRow, ("match_id",), [match_id] * (0 < match_id < 2**63)):
        for record in reader.numbered([match.record_id]):
            reader.complete([record.entity])
            records = record.entity.active if record.entity else []
            partition = Partition(ids := [record.record_id for record in records])
            for other in fetch_rows(reader.connection, MatchRow, ("record_id",), ids):
                partition.join((other.record_id, other.partner_id) if other.match_id != match_id else ())
            for judgement in fetch_judgements(reader.connection, ids):
                partition.join(judgement.sides if judgement.verdict == "same" and not judgement.ended_by else ())
            sides: tuple[list[RecordView], list[RecordView]] = [], []
            for held in records:
                apart = partition.root(held.record_id) != partition.root(match.record_id)
                sides[apart].append(record_view(reader, held.version, held.entity))
            return sides
    raise NotFoundError("There is no active assumed match with that number.")


def matches_in(reader: Reader, euid: str) -> list[AssumedMatch]:
    members = list(reader.entity(euid).heir.members)
    return match_views(reader, fetch_rows(reader.connection, MatchRow, ("record_id",), members))


def judgements_on(reader: Reader, euid: str) -> list[Judgement]:
    rows = fetch_judgements(reader.connection, list(reader.entity(euid).heir.members))
    reader.numbered({number for row in rows for number in row.sides})
    return [
        Judgement(
            judgement_id=row.judgement_id,
            same=row.verdict == "same",
            sides=[
                [name_of(reader.records[number]) for number, judged_side in row.sides.items() if judged_side == side]
                for side in sorted(set(row.sides.values()))
            ],
            transaction_id=row.transaction_id,
        )
        for row in rows
        if row.ended_by is None
    ]


def compare_entities(reader: Reader, euid: str, other: str) -> Explanation:
    a, b = ([record.version for record in _active(reader, named).active] for named in (euid, other))
    return reader.rules.explain([(a, b)])[0]


def merged_view(reader: Reader, euid: str, other: str) -> EntityView:
    """The entity that a merge would leave."""
    entities = sorted({_active(reader, euid), _active(reader, other)}, key=lambda entity: entity.entity_id)
    records = [record for entity in entities for record in entity.active]
    locks = fetch_rows(reader.connection, LockRow, ("entity_id",), [entity.entity_id for entity in entities])
    golden = reader.rules.golden(
        {record.record_id: record.version for record in records}, sorted(locks, key=lambda lock: -lock.entity_id)
    )
    return entity_view(reader, entities[0], [record.version for record in records], 0, golden.values, golden.origins)


def imagined_view(reader: Reader, views: Sequence[RecordView]) -> EntityView:
    reader.records = {number: Record(number, version_of(view)) for number, view in enumerate(views, 1)}
    records = list(reader.records.values())
    golden, entity = (
        reader.rules.golden({record.record_id: record.version for record in records}),
        Entity(0, whole=True),
    )
    return entity_view(reader, entity, [record.version for record in records], 0, golden.values, golden.origins)


def _active(reader: Reader, euid: str) -> Entity:
    entity = reader.entity(euid).heir
    if not entity.active:
        raise NotFoundError(f"The entity {entity.euid} has no active record.")
    return entity
