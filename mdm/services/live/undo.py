"""Taking back a steward's decisions: one, or all those of a bulk decision as a unit.

The entities must be in the state that the decisions left, however they came back to it. They are then put into the
state that the decisions found. Both states are read from the history.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from mdm.services.live.commands import DECISIONS, MOST_UNDONE
from mdm.services.live.errors import ConflictError, NotFoundError, RejectedError, StaleError
from mdm.services.live.judgements import held_together, is_obeyed, judge, kept_apart
from mdm.services.live.membership import copy_lock, locks_of, move, place, retire, revive, rewrite
from mdm.services.live.past import versions_at
from mdm.services.live.relating import add_decision
from mdm.services.live.reviewing import close_review
from mdm.services.live.reviews import Doubt, Score
from mdm.services.live.splitting import unmerge
from mdm.services.live.state import Change, Effect, Entity, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store import history_queries as history
from mdm.store.history_queries import places_at
from mdm.store.live_queries import fetch_relationship_decisions
from mdm.store.live_rows import DuplicateRow, HoldRow, JudgementRow, LockRow, MatchRow, RelationshipRow, Row

AnyRow = TypeVar("AnyRow", bound=Row)

_OF_REVIEWS = ("review_opened", "review_closed")
_MOST_NAMED = 10


def undo(space: Workspace, change: Change, span: range) -> Entity | None:
    """Gives one of the entities that it leaves active."""
    if not 0 < span.stop - span.start <= MOST_UNDONE:
        raise RejectedError(f"one undo takes from 1 to {MOST_UNDONE:,} transactions")
    transactions = history.transactions(space.connection, span)
    events = history.events_of_transactions(space.connection, transactions) if len(transactions) == len(span) else ()
    if not any(event.entity_id for event in events):
        raise NotFoundError(f"No {space.rules.entity_type} has a transaction with that number that could be undone.")
    if any(transaction.kind not in DECISIONS for transaction in transactions):
        return _undo_automatic_merges(space, change, events if len(span) == 1 else ())
    decided = _Decided(space, span, transactions, events)
    if not (obstacles := list(dict.fromkeys(decided.obstacles()))):
        return decided.restore(change)
    if retired := decided.buried_merge():
        return decided.lift_merge(change, retired)
    more = [f"and {len(obstacles) - _MOST_NAMED:,} more"] * (len(obstacles) > _MOST_NAMED)
    raise StaleError("Nothing was undone, since its entities have changed", *obstacles[:_MOST_NAMED], *more)


def _undo_automatic_merges(space: Workspace, change: Change, events: Sequence[Any]) -> Entity:
    space.complete(space.stub(event.entity_id) for event in events if event.entity_id)
    merged = [space.stub(event.entity_id) for event in events if event.kind == "merged"]
    if not merged:
        raise ConflictError("Only a steward's decision, or a merge of entities, can be taken back.")
    for entity in merged:
        unmerge(space, change, entity)
    return merged[0]


class _Decided:
    """The entities and records that some decisions concerned, with their history."""

    def __init__(self, space: Workspace, span: range, transactions: Sequence[Any], events: Sequence[Any]) -> None:
        self.space, self.span, self.before, self.after = space, span, span[0] - 1, span[-1]
        self.kinds, self.events = {row.transaction_id: row.kind for row in transactions}, events
        # The other side of a review that merely followed its entity is not concerned.
        changing = {event.transaction_id for event in events if event.kind not in _OF_REVIEWS}
        named = [event for event in events if event.kind not in _OF_REVIEWS or event.transaction_id not in changing]
        ids = sorted({number for event in named for number in (event.entity_id, event.other_id) if number})
        self.entities = {number: space.stub(number) for number in ids}
        space.complete(self.entities.values())
        self.timelines: dict[int, list[Any]] = defaultdict(list)
        for event in history.events_of_entities(space.connection, ids):
            self.timelines[event.entity_id].append(event)
        ever = {event.record_id for timeline in self.timelines.values() for event in timeline if event.kind == "linked"}
        self.links = history.link_events(space.connection, ever)
        self.members: dict[int, list[Record]] = {number: [] for number in ids}
        """As the decisions left them."""
        left = {number: home for number, home in places_at(self.links, self.after).items() if home in self.entities}
        self.records = space.numbered(sorted({*left, *(event.record_id for event in events if event.record_id)}))
        for record in self.records:
            if record.record_id in left:
                self.members[left[record.record_id]].append(record)
        self.versions = versions_at(space, self.records, self.after)
        self.judgements = self._read_judgements()
        self.locks: dict[int, list[LockRow]] = {number: [] for number in ids}
        for lock in space.rows(LockRow, ("entity_id",), ids, ended=True):
            self.locks[lock.entity_id].append(lock)
        self.reviews = space.rows(DuplicateRow, ("entity_a", "entity_b"), ids, ended=True)
        self.holds = space.holds(self.records)
        related = fetch_relationship_decisions(space.connection, [record.record_id for record in self.records])
        concerned = {row.relation for row in related if row.transaction_id in span or (row.ended_by or 0) in span}
        self.related = [row for row in related if row.relation in concerned]

    def _read_judgements(self) -> list[JudgementRow]:
        """Those on the records, and on any others that shared a judgement which the decisions ended."""
        ids = [record.record_id for record in self.records]
        self.space.read_judgements(ids)
        ended = {row for number in ids for row in self.space.judgements[number] if (row.ended_by or 0) in self.span}
        others = {number for row in ended for number in row.sides}.difference(ids)
        self.space.read_judgements(others)
        found = [row for number in ids for row in self.space.judgements[number]]
        found += (row for number in others for row in self.space.judgements[number] if row.transaction_id in self.span)
        return list(dict.fromkeys(found))

    def obstacles(self) -> Iterator[str]:
        """Each difference between the present and what the decisions left."""
        for number, entity in self.entities.items():
            later = [event for event in self.timelines[number] if event.transaction_id > self.after]
            last = max((event.transaction_id for event in later if event.kind not in _OF_REVIEWS), default=0)
            if any(event.kind == "erased" for event in later):
                yield f"{entity.euid} has been erased"
            elif entity.active != self.members[number] or bool(entity.survivor) != self._was_merged(number, self.after):
                yield f"{entity.euid} has other records (transaction {last})"
            elif any(_differing(locks_of(entity), _holding(self.locks[number], self.after), _lock_terms)):
                yield f"{entity.euid} has other locks (transaction {last})"
        for record, version in self.versions.items():
            if record.entity and _state(record.version) != _state(version):
                yield f"a record of {record.entity.euid} was changed (transaction {record.version.transaction_id})"
            elif not record.entity:
                yield f"a record was deleted (transaction {record.version.transaction_id})"
        made, ended = _differing(_holding(self.judgements), _holding(self.judgements, self.after), _judgement_terms)
        yield from (f"its records have been judged again (transaction {row.transaction_id})" for row in made)
        yield from (f"a judgement has ended (transaction {row.ended_by})" for row in ended)
        if any(_differing(_holding(self.related), _holding(self.related, self.after), _relationship_terms)):
            yield "its links have been decided again"
        open_pairs = {(row.entity_a, row.entity_b) for row in _holding(self.reviews)}
        for row in self.reviews:
            if row.status == "dismiss" and row.ended_by in self.span and (row.entity_a, row.entity_b) in open_pairs:
                yield "the potential duplicate is open again"
        waiting = {hold.record_id for hold in _holding(self.holds)}
        for hold in self._decided_holds():
            if hold.record_id in waiting or hold.status == "moot" or hold.data == "{}":
                yield "the held update is open again, or another has taken its place"
        if any(event.kind == "held" for event in self.events):
            yield "it brought back a held update, which must be decided again"

    def restore(self, change: Change) -> Entity | None:
        space = self.space
        change.touched.update(dict.fromkeys(self.entities.values()))
        space.read_matches(self.entities.values(), ended=True)
        self._restore_membership(change)
        self._restore_matches(change)
        surplus, missing = _differing(
            _holding(self.judgements), _holding(self.judgements, self.before), _judgement_terms
        )
        for judgement in surplus:
            space.end(judgement, change)
        for judgement in missing:
            if not is_obeyed(space, judgement):
                raise StaleError("Nothing was undone: other records now go against a judgement that it overruled.")
            judge(space, change, judgement.verdict, judgement.sides)
        for number, entity in self.entities.items():
            extra, lost = _differing(locks_of(entity), _holding(self.locks[number], self.before), _lock_terms)
            for lock in extra:
                space.end(lock, change)
            for lock in lost:
                copy_lock(space, change, lock, entity)
        added, ended = _differing(_holding(self.related), _holding(self.related, self.before), _relationship_terms)
        for decision in added:
            space.end(decision, change)
        for decision in ended:
            add_decision(space, change, decision)
        self._restore_reviews(change)
        for hold in self._decided_holds():
            hold.status, hold.ended_by = "open", None
            space.altered(hold)
            change.effects.append(Effect("held", space.records[hold.record_id].entity, hold.record_id))
        return next((entity for entity in self.entities.values() if entity.active), None)

    def buried_merge(self) -> Entity | None:
        """The entity that the decision retired, if it was one merge and stewards have only merged others in since."""
        if list(self.kinds.values()) not in (["merge"], ["decide_duplicate"]):
            return None
        retired = next((self.entities[event.entity_id] for event in self.events if event.kind == "merged"), None)
        if retired is None or not retired.survivor:
            return None
        now = retired.heir.active
        has_grown = set(self.records) < set(now)
        is_unchanged = all(_state(record.version) == _state(version) for record, version in self.versions.items())
        is_judged = len(set(held_together(self.space, now, by_matches=False).roots().values())) == 1
        return retired if has_grown and is_unchanged and is_judged else None

    def lift_merge(self, change: Change, retired: Entity) -> Entity:
        """Takes one merge out from under later ones, which stand."""
        unmerge(self.space, change, retired, keep_apart=False)
        ids = {record.record_id for record in self.records}
        for overruled in (row for row in self.judgements if row.ended_by == self.after):
            judge(self.space, change, overruled.verdict, {n: side for n, side in overruled.sides.items() if n in ids})
        self._restore_reviews(change)
        return retired

    def _was_merged(self, entity_id: int, moment: int) -> bool:
        turns = (event for event in self.timelines[entity_id] if event.kind in ("merged", "split"))
        return [event.kind for event in turns if event.transaction_id <= moment][-1:] == ["merged"]

    def _was_in_use(self, entity_id: int) -> bool:
        """Whether the decisions found the EUID issued, and not merged into another."""
        is_older = any(event.transaction_id <= self.before for event in self.timelines[entity_id][:1])
        return is_older and not self._was_merged(entity_id, self.before)

    def _restore_membership(self, change: Change) -> None:
        space, homes = self.space, places_at(self.links, self.before)
        for number, entity in self.entities.items():
            if entity.survivor and self._was_in_use(number):
                revive(space, change, entity)
        for record, version in versions_at(space, self.records, self.before).items():
            if _state(version) != _state(record.version):
                rewrite(space, change, record, replace(version))
        for record in self.records:
            if record.version.active:
                move(space, change, [record], self.entities[homes[record.record_id]])
        for record in self.records:
            for survivor in space.numbered(list(filter(None, [record.version.survivor_id]))):
                space.complete([survivor.entity])
                place(space, record, survivor.entity or record.entity)
        for number, entity in self.entities.items():
            if not entity.survivor and not self._was_in_use(number):
                # An EUID that stood for values which are now taken back leads nowhere.
                kept = [record for record in self.members[number] if record.version.data == self.versions[record].data]
                if kept and kept[0].entity and kept[0].entity is not entity:
                    retire(space, change, entity, kept[0].entity)
        # An EUID that a later decision issued, and its undo retired, follows the records that had it.
        later = (event for event in self.links if event.transaction_id > self.after)
        holders = {space.stub(e.entity_id): space.records.get(e.record_id) for e in later if e.kind == "linked"}
        space.complete(holders)
        for entity, holder in holders.items():
            is_stray = entity.entity_id not in self.entities and entity.heir.entity_id in self.entities
            if is_stray and holder in self.versions and holder and holder.entity and holder.entity is not entity.heir:
                retire(space, change, entity, holder.entity)

    def _restore_matches(self, change: Change) -> None:
        space = self.space
        matches = list(dict.fromkeys(match for record in self.records for match in space.matches[record.record_id]))
        surplus, missing = _differing(_holding(matches), _holding(matches, self.before), _match_terms)
        for match in surplus:
            space.end(match, change, "undone")
        for match in missing:
            fresh = replace(match, match_id=space.number(MatchRow), transaction_id=change.transaction_id)
            fresh.status, fresh.ended_by = "active", None
            space.index_match(space.add(fresh))

    def _restore_reviews(self, change: Change) -> None:
        space = self.space
        space.read_reviews(self.entities)
        rows = [row for row in self.reviews if row.ended_by is None or row.ended_by in self.span]
        space.complete(r.entity for r in space.numbered({n for row in rows for n in (row.record_a, row.record_b)}))
        for row in rows:
            a, b = space.records[row.record_a].entity, space.records[row.record_b].entity
            if row.transaction_id in self.span:
                if row.ended_by is None:
                    close_review(space, row, change)
            elif a and b and row.ended_by is None:
                # Or it would be taken for a doubt about both the entity that it is leaving and the one that it joins.
                row.entity_a, row.entity_b = a.entity_id, b.entity_id
                space.reviews.add([row])
            elif a and b and not kept_apart(space, [*a.active, *b.active]):
                score = Score(row.weight or 0, row.probability or 0, row.reason or "")
                space.doubts.append(Doubt(row.record_a, row.record_b, change.transaction_id, score))

    def _decided_holds(self) -> list[HoldRow]:
        """Found by record, since one that was reopened no longer names the transaction that ended it."""
        decided = {
            event.record_id
            for event in self.events
            if self.kinds[event.transaction_id] == "decide_held" and event.kind in ("changed", "review_closed")
        }
        earlier = (hold for hold in self.holds if hold.record_id in decided and hold.transaction_id <= self.before)
        return list({hold.record_id: hold for hold in earlier}.values())


def _holding(rows: Iterable[AnyRow], moment: int | None = None) -> list[AnyRow]:
    """Those in force after that transaction, or now."""
    if moment is None:
        return [row for row in rows if row.ended_by is None]
    return [row for row in rows if row.transaction_id <= moment < (row.ended_by or moment + 1)]


def _differing(
    present: Sequence[AnyRow], wanted: Sequence[AnyRow], terms: Callable[[AnyRow], Hashable]
) -> tuple[list[AnyRow], list[AnyRow]]:
    """The present rows that are not wanted, and the wanted that are not present. Rows are alike if their terms are."""
    have, want = set(map(terms, present)), set(map(terms, wanted))
    return [row for row in present if terms(row) not in want], [row for row in wanted if terms(row) not in have]


def _match_terms(match: MatchRow) -> Hashable:
    return frozenset((match.record_id, match.partner_id))


def _judgement_terms(judgement: JudgementRow) -> Hashable:
    sides = defaultdict(set)
    for record_id, side in judgement.sides.items():
        sides[side].add(record_id)
    return judgement.verdict, frozenset(map(frozenset, sides.values()))


def _relationship_terms(row: RelationshipRow) -> Hashable:
    return row.relation, row.verdict, row.starts, row.ends, row.attributes, frozenset(row.sides.items())


def _lock_terms(lock: LockRow) -> Hashable:
    return lock.field_group, lock.set_on, lock.record_id, lock.data


def _state(version: Version) -> tuple[Any, ...]:
    return version.status, version.survivor_id, version.data
