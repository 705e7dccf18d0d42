"""Bringing one entity type's entities and reviews to a target, and catching up on what came since it was made."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json

from mdm.pipelines.rule_changes.ledger import Span
from mdm.pipelines.rule_changes.past import Since
from mdm.pipelines.rule_changes.reading import SCORE, followed, paired
from mdm.pipelines.rule_changes.regrouping import Group, regroup
from mdm.pipelines.rule_changes.session import Session
from mdm.pipelines.rule_changes.target import Target
from mdm.services.live.admission import Step
from mdm.services.live.judgements import kept_apart
from mdm.services.live.linking import link
from mdm.services.live.membership import conclude, copy_lock, locks_of, rewrite
from mdm.services.live.reviews import close_review
from mdm.services.live.rules import Rules
from mdm.services.live.state import Change, Doubt, Entity, Record, Score
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import DuplicateRow, LockRow

Amend = Callable[[Workspace, Change, Sequence[Record]], None]
_PAIR = ["a", "b"]


@dataclass
class Reshaping:
    session: Session
    rules: Rules
    since: Since
    undoes: Span | None = None
    """The transactions that are being taken back, whose locks go with them."""
    values: dict[int, str] = field(default_factory=dict)
    """Those of new fields, by record, until they are written."""
    unsettled: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.frames = self.session.frames(self.rules.entity_type)
        self._open = set(self.frames.reviews()["duplicate_id"])

    def regroup(self, target: Target, before: Amend | None = None, after: Amend | None = None) -> None:
        """Each group is one transaction, to which `before` and `after` may add."""
        if target.places is None or target.links is None:
            return
        groups: dict[int, Group] = defaultdict(Group)
        for number, record_id, cluster, home in target.places["group", "record_id", "cluster", "home"].iter_rows():
            groups[number].homes[record_id] = home
            if cluster is not None:
                groups[number].clusters[record_id] = cluster
        for row in target.links.join(
            target.places["record_id", "group"], on="record_id", maintain_order="left"
        ).iter_rows(named=True):
            groups[row.pop("group")].links.append(row)

        def work(space: Workspace, run: Sequence[Group]) -> None:
            records = space.numbered([number for group in run for number in group.homes])
            homes = [space.stub(home) for group in run for home in set(group.homes.values()) if home]
            space.complete([*homes, *(record.entity for record in records)])
            space.read_judgements(record.record_id for record in records)
            space.read_matches({record.entity for record in records if record.entity})
            locks = self._undone_locks(space)
            for group in run:
                change, own = self.session.begin(space), [space.records[n] for n in group.homes if n in space.records]
                (before or self._fill)(space, change, own)
                entities = {*(record.entity for record in own), *(space.stub(n) for n in group.homes.values() if n)}
                undone = [lock for entity in entities if entity for lock in locks.pop(entity.entity_id, ())]
                for lock in undone:
                    if self._is_undone(lock.transaction_id):
                        space.end(lock, change)
                self.unsettled |= regroup(space, change, group, self.since)
                self._restore_locks(space, change, undone)
                if after:
                    after(space, change, own)
                conclude(space, change)

        self.session.in_runs(self.rules, "regrouping entities", list(groups.values()), work, target.reviews is None)

    def refresh(self, entity_ids: Collection[int], reviews: bool) -> None:
        """Writes the new fields' values and the golden records of entities that keep their records."""

        def work(space: Workspace, run: Sequence[int]) -> None:
            space.complete(entities := list(map(space.stub, run)))
            for entity in entities:
                if entity.active or any(number in self.values for number in entity.members):
                    change = self.session.begin(space)
                    self._fill(space, change, list(entity.members.values()))
                    change.touched[entity] = None
                    conclude(space, change)

        self.session.in_runs(self.rules, "writing golden records", sorted(entity_ids), work, reviews)

    def stale_entities(self) -> set[int]:
        """Those that are not as the target's maker saw them."""
        return self.since.entities | self.frames.entities_of(self.since.records | self.unsettled)

    def reconcile(self, wanted: pl.DataFrame) -> None:
        """A review that stays keeps its number. Those of stale entities stay too, until they are scored again."""
        every, dismissed = self.frames.reviews(), self.frames.reviews("dismiss")
        ids = {number for rows in (every, wanted, dismissed) for side in "ab" for number in rows[f"record_{side}"]}
        places, is_stale = self.frames.places(ids), pl.any_horizontal(pl.col(_PAIR).is_in(list(self.stale_entities())))
        wanted, dismissed = paired(wanted, places), paired(dismissed, places)
        stored = followed(every, wanted, places)
        wanted = wanted.with_columns(pl.col("model_id").fill_null(self.rules.model.model_id))
        is_later = pl.col("transaction_id").is_between(self.since.after + 1, self.since.until)
        staying = stored.join(wanted.select(*_PAIR, *SCORE, found=True), on=_PAIR, how="left", suffix="_new")
        staying = staying.filter(pl.col("found").fill_null(False) | is_stale | is_later)
        differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_new")) for name in ("weight", "reason"))
        rescored = pl.col("found").fill_null(False) & differs & ~is_stale
        named = {"entity_a": "a", "entity_b": "b", "record_a": "record_a", "record_b": "record_b"}
        in_place = staying.select("duplicate_id", **named).join(every, on=["duplicate_id", *named])["duplicate_id"]
        altered = staying.filter(rescored | ~pl.col("duplicate_id").is_in(in_place.implode()))
        scores = (pl.when(rescored).then(f"{name}_new").otherwise(name).alias(name) for name in SCORE)
        altered = altered.select("duplicate_id", *scores, **named)
        values = {row["duplicate_id"]: row for row in altered.iter_rows(named=True)}

        def amend(space: Workspace, run: Sequence[int]) -> None:
            for row in space.rows(DuplicateRow, ("duplicate_id",), run):
                if own := values.get(row.duplicate_id):
                    space.altered(replace(row, **own))
                else:
                    close_review(space, row, self.session.begin(space))

        closing = every.join(staying, on="duplicate_id", how="anti")["duplicate_id"]
        self.session.in_runs(self.rules, "scoring reviews", sorted([*closing, *values]), amend)
        opening = wanted.join(pl.concat([stored, dismissed]), on=_PAIR, how="anti").sort(_PAIR)
        self.open(opening.with_columns(weight=pl.when(~is_stale).then("weight")))

    def open(self, reviews: pl.DataFrame) -> None:
        """Each is of two entities that have no open review. One with no weight is scored first."""

        def work(space: Workspace, run: Sequence[Any]) -> None:
            space.complete(own.entity for own in space.numbered({number for row in run for number in row[:2]}))
            for first, second, weight, chance, reason in run:
                a, b = space.records[first], space.records[second]
                if a.entity and b.entity and not kept_apart(space, [*a.entity.active, *b.entity.active]):
                    score = None if weight is None else Score(weight, chance, reason)
                    space.doubts.append(Doubt(a, b, self.session.begin(space), score))

        rows = reviews["record_a", "record_b", "weight", "probability", "reason"].rows()
        self.session.in_runs(self.rules, "opening reviews", rows, work)

    def rematch(self, record_ids: Collection[int]) -> None:
        """Each record as if it had just been updated."""

        def work(space: Workspace, run: Sequence[int]) -> None:
            steps = []
            for record in space.numbered(run):
                change = self.session.begin(space)
                change.touched.update(dict.fromkeys(filter(None, [record.entity])))
                steps.append(Step("updated", record, record.version, record.version, record.confirmed_at, change))
            link(space, steps)

        active = sorted(self.frames.places({*record_ids, *self.unsettled})["record_id"])
        self.session.in_runs(self.rules, "catching up", active, work)
        self.session.done.caught_up += len(active)

    def count_reviews(self) -> None:
        now = set(self.frames.reviews()["duplicate_id"])
        self.session.done.reviews_opened += len(now - self._open)
        self.session.done.reviews_closed += len(self._open - now)

    def _fill(self, space: Workspace, change: Change, records: Sequence[Record]) -> None:
        for record in records:
            if (values := self.values.pop(record.record_id, None)) and record.version.status in ("active", "inactive"):
                data = to_json(from_json(record.version.data) | from_json(values)).decode()
                rewrite(space, change, record, replace(record.version, data=data))
                self.session.done.updated += 1

    def _is_undone(self, transaction_id: int | None) -> bool:
        return bool(self.undoes and transaction_id and self.undoes[0] <= transaction_id <= self.undoes[1])

    def _undone_locks(self, space: Workspace) -> dict[int, list[LockRow]]:
        found = defaultdict(list)
        for lock in space.rows(LockRow, ("entity_id",), list(space.entities), ended=True) if self.undoes else ():
            if self._is_undone(lock.transaction_id) != self._is_undone(lock.ended_by):
                found[lock.entity_id].append(lock)
        return found

    def _restore_locks(self, space: Workspace, change: Change, locks: Sequence[LockRow]) -> None:
        for lock in locks:
            entity: Entity = space.stub(lock.entity_id)
            free = all(own.field_group != lock.field_group for own in locks_of(entity))
            if free and self._is_undone(lock.ended_by) and entity in change.touched:
                copy_lock(space, change, lock, entity)
