"""Changes to many entities that no command expresses: those of a rule change, a back-out or an erasure."""

import gc
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import polars as pl
from pydantic_core import from_json, to_json

from mdm.services.live.admission import Step
from mdm.services.live.commands import BaseCommand
from mdm.services.live.commit import change_set
from mdm.services.live.garbage import collector_paused
from mdm.services.live.generic import heed_generic_in
from mdm.services.live.judgements import kept_apart
from mdm.services.live.linking import link
from mdm.services.live.membership import conclude, locks_of, rewrite
from mdm.services.live.outcomes import Done
from mdm.services.live.reader import Reader
from mdm.services.live.regrouping import Group, Later, regroup
from mdm.services.live.reversal import Reversal, removed
from mdm.services.live.reviewing import close_review
from mdm.services.live.reviews import Doubt, Score
from mdm.services.live.rules import Rules
from mdm.services.live.state import Change, Effect, Record
from mdm.services.live.turn import Turn
from mdm.services.live.workspace import Workspace
from mdm.store.change_set import commit
from mdm.store.live_rows import DuplicateRow, HoldRow

T = TypeVar("T")

_RUN = 5_000


@dataclass
class Revision:
    """One entity type's part of such a change. It asks no plug-in, and commits a few thousand entities at a time."""

    turn: Turn
    rules: Rules
    kind: str
    command: BaseCommand
    """Who does it, and why."""
    done: Done = field(default_factory=Done)
    progress: Callable[[str], None] = lambda _: None
    rewritten: set[int] = field(default_factory=set)
    """The entities whose golden record it has written."""
    new_values: dict[int, str] = field(default_factory=dict)
    """By record, the values of new fields as JSON. They are written when its entity is regrouped or refreshed."""
    _reversal: Reversal = field(default_factory=Reversal)

    def take_back(self, first: int, last: int, record_ids: Sequence[int] = ()) -> tuple[set[int], set[int]]:
        """From now on, regrouping also undoes what these transactions did to locks, and to the values of these records.

        Gives the records that will go back, and those that will not because they have been changed since.
        """
        self._reversal, kept = Reversal(range(first, last + 1)), set[int]()
        for start in range(0, len(record_ids), _RUN):
            reader = Reader(self.turn.connection, self.turn.backend, self.rules)
            kept |= self._reversal.find_versions(reader, record_ids[start : start + _RUN])
        return set(self._reversal.versions), kept

    def regroup(self, groups: Sequence[Group], later: Later) -> set[int]:
        """One transaction for each group. Gives the records that could not be placed as planned."""
        unsettled, reversal = set[int](), self._reversal
        for space, run in self._runs("regrouping entities", groups):
            records = space.numbered([number for group in run for number in group.homes])
            homes = [space.stub(home) for group in run for home in set(group.homes.values()) if home]
            space.complete([*homes, *(record.entity for record in records)])
            space.read_judgements(record.record_id for record in records)
            space.read_matches({record.entity for record in records if record.entity})
            reversal.read_locks(space)
            for group in run:
                change, records = self._begin(space), space.numbered(group.homes)
                self._fill(space, change, records)
                reversal.restore_records(space, change, records, self.done)
                entity_ids = {*group.homes.values(), *(r.entity.entity_id for r in records if r.entity)}
                ended = reversal.end_locks(space, change, filter(None, entity_ids))
                unsettled |= regroup(space, change, group, later)
                reversal.restore_decisions(space, change, records, ended)
                conclude(space, change)
        return unsettled

    def refresh(self, entity_ids: Collection[int], reviews: bool = True) -> None:
        """Writes the golden records of entities that keep their records. With `reviews`, theirs are scored again."""
        for space, run in self._runs("writing golden records", sorted(entity_ids)):
            space.complete(entities := list(map(space.stub, run)))
            for entity in entities:
                if entity.active or any(number in self.new_values for number in entity.members):
                    change = self._begin(space)
                    self._fill(space, change, list(entity.members.values()))
                    change.touched[entity] = None
                    conclude(space, change)
            if not reviews:
                space.unreviewed.clear()

    def rematch(self, record_ids: Collection[int], merging: bool = False) -> None:
        """Each of these active records, as if it had just been updated. With `merging`, as with `auto_merge`."""
        for space, run in self._runs("catching up", sorted(record_ids)):
            steps, space.may_merge = [], space.may_merge or merging
            for record in space.numbered(run):
                change = self._begin(space)
                change.touched.update(dict.fromkeys(filter(None, [record.entity])))
                steps.append(Step("updated", record, record.version, record.version, record.confirmed_at, change))
            link(space, steps)
        self.done.caught_up += len(record_ids)

    def delete(self, record_ids: Collection[int], promised: Mapping[int, int]) -> None:
        """The entities that only these records held together part. `promised` gives others an entity to return to."""
        for space, run in self._runs("deleting records", sorted(record_ids)):
            records = space.numbered(run)
            changes = {record.record_id: self._begin(space) for record in records}
            for hold in space.holds(records):
                _drop_hold(space, changes[hold.record_id], hold)
            steps = [Step("deleted", r, r.version, removed(r.version), change=changes[r.record_id]) for r in records]
            link(space, steps, promised)
        self.done.deleted += len(record_ids)

    def drop_holds(self, hold_ids: Collection[int]) -> None:
        """With them go those that wait on a record which `take_back` deletes."""
        leaving = [number for number, version in self._reversal.versions.items() if version.status == "deleted"]
        for column, ids in (("hold_id", hold_ids), ("record_id", leaving)):
            for space, run in self._runs("dropping held updates", sorted(ids)):
                for hold in space.rows(HoldRow, (column,), run):
                    if space.numbered([hold.record_id]):
                        _drop_hold(space, self._begin(space), hold)

    def heed_generic(self, new: pl.DataFrame) -> None:
        """Finds the values that a records frame will make generic, and takes them out of its `rules` and the model."""
        for space, _ in self._runs("counting values", [None]):
            link(space, heed_generic_in(space, new))
            self.rules = space.rules

    def rescore_reviews(self, scores: Mapping[int, Score | None]) -> None:
        """By the number of an open potential duplicate. None closes it."""
        for space, run in self._runs("scoring reviews", sorted(scores)):
            for row in space.rows(DuplicateRow, ("duplicate_id",), run):
                if score := scores[row.duplicate_id]:
                    space.altered(replace(row, **score._asdict(), model_id=self.rules.model.model_id))
                else:
                    close_review(space, row, self._begin(space))

    def open_reviews(self, pairs: Sequence[tuple[int, int, Score | None]]) -> None:
        """Each is a record of two entities that have no open review. One with no score is scored first."""
        for space, run in self._runs("opening reviews", pairs):
            space.complete(record.entity for record in space.numbered({n for a, b, _ in run for n in (a, b)}))
            for a, b, score in run:
                both = [record for end in (a, b) if (entity := space.records[end].entity) for record in entity.active]
                if not kept_apart(space, both):
                    space.doubts.append(Doubt(a, b, self._begin(space).transaction_id, score))

    def erase(self, entity_ids: Collection[int], record_ids: Collection[int], hold_ids: Collection[int]) -> int:
        """Deletes the records in one transaction, which ends their links, locks and reviews. Gives its number."""
        for space, _ in self._runs("erasing", [None]):
            change, entities = self._begin(space), list(map(space.stub, entity_ids))
            space.complete(entities)
            space.read_matches(entities)
            for hold in space.rows(HoldRow, ("hold_id",), hold_ids):
                _drop_hold(space, change, hold)
            for record in space.numbered(record_ids):
                if record.version.status != "deleted":
                    rewrite(space, change, record, replace(record.version, status="deleted", survivor_id=None))
            conclude(space, change)
            for entity in entities:
                for lock in locks_of(entity):
                    space.end(lock, change)
                change.effects.append(Effect("erased", entity))
        return change.transaction_id

    def _runs(self, label: str, items: Sequence[T]) -> Iterator[tuple[Workspace, Sequence[T]]]:
        """A workspace for each run of the items. It is committed when the caller's loop comes back for the next."""
        connection, backend = self.turn.connection, self.turn.backend
        for start in range(0, len(items), _RUN):
            with collector_paused(), backend.using_indexes(connection):
                yield (space := Workspace(connection, backend, self.rules)), items[start : start + _RUN]
                commit(connection, backend, change_set(space))
                if start:  # Only a full collection frees the run before, which the caller's loop kept for a while.
                    gc.collect()
            self._count(space)
            self.progress(f"{self.rules.entity_type}: {label}, {min(start + _RUN, len(items)):,} of {len(items):,}")

    def _begin(self, space: Workspace) -> Change:
        return space.begin(self.command, self.kind)

    def _count(self, space: Workspace) -> None:
        kinds = Counter(effect.kind for change in space.changes for effect in change.effects)
        written = {entity.entity_id for change in space.changes for entity in change.left} - self.rewritten
        self.rewritten |= written
        self.done.merges += kinds["merged"]
        self.done.splits += kinds["split"]
        self.done.moved += kinds["linked"]
        self.done.rewritten += len(written)

    def _fill(self, space: Workspace, change: Change, records: Sequence[Record]) -> None:
        for record in records:
            values = self.new_values.pop(record.record_id, None)
            if values and record.version.status in ("active", "inactive"):
                data = to_json(from_json(record.version.data) | from_json(values)).decode()
                rewrite(space, change, record, replace(record.version, data=data))
                self.done.updated += 1


def _drop_hold(space: Workspace, change: Change, hold: HoldRow) -> None:
    for record in space.numbered([hold.record_id]) if hold.ended_by is None else ():
        space.end(hold, change, "moot")
        change.effects.append(Effect("review_closed", record.entity, record.record_id))
