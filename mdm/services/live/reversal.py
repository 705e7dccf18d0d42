"""Taking back what a span of transactions did to records, locks and judgements. Regrouping sees to their entities."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from pydantic_core import from_json, to_json

from mdm.services.live.judgements import is_obeyed, judge
from mdm.services.live.membership import copy_lock, locks_of, rewrite
from mdm.services.live.outcomes import Done
from mdm.services.live.past import versions_at
from mdm.services.live.reader import Reader
from mdm.services.live.state import Change, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import JudgementRow, LockRow


def removed(version: Version) -> Version:
    """With no time of its own, so that the same row can bring the record back."""
    return replace(version, status="deleted", survivor_id=None, updated_at=None)


@dataclass
class Reversal:
    span: range = range(0)
    versions: dict[int, Version] = field(default_factory=dict)
    """What each record goes back to."""
    _locks: dict[int, list[LockRow]] = field(default_factory=dict)
    """By entity, those that the transactions set or ended."""

    def find_versions(self, reader: Reader, record_ids: Sequence[int]) -> set[int]:
        """Gives the records that the transactions wrote and that have been changed since. The later word stands."""
        records, kept = reader.numbered(record_ids), set()
        before, left = (versions_at(reader, records, moment) for moment in (self.span[0] - 1, self.span[-1]))
        for record, written in left.items():
            now, earlier = record.version, before.get(record)
            if written.transaction_id not in self.span:
                continue
            values, then = from_json(now.data), from_json(written.data)
            same = now.status == written.status and all(values.get(name) == value for name, value in then.items())
            if not same or not values or (earlier and not from_json(earlier.data)):
                kept.add(record.record_id)
            elif earlier:  # A field that was added since keeps its value.
                newer = {name: value for name, value in values.items() if name not in then}
                data = to_json(from_json(earlier.data) | newer).decode()
                self.versions[record.record_id] = replace(earlier, data=data)
            elif now.status != "deleted":
                self.versions[record.record_id] = removed(now)
        return kept

    def restore_records(self, space: Workspace, change: Change, records: Sequence[Record], done: Done) -> None:
        for record in records:
            if version := self.versions.get(record.record_id):
                if version.status == "deleted":
                    done.deleted += 1
                elif record.version.status == "deleted":
                    done.added += 1
                else:
                    done.updated += 1
                rewrite(space, change, record, version)
                record.confirmed_at = None

    def read_locks(self, space: Workspace) -> None:
        self._locks = defaultdict(list)
        for lock in space.rows(LockRow, ("entity_id",), list(space.entities), ended=True) if self.span else ():
            if (lock.transaction_id in self.span) != ((lock.ended_by or 0) in self.span):
                self._locks[lock.entity_id].append(lock)

    def end_locks(self, space: Workspace, change: Change, entity_ids: Iterable[int]) -> list[LockRow]:
        """Ends those that the transactions set on these entities, and gives those that they ended."""
        locks = [lock for number in entity_ids for lock in self._locks.pop(number, ())]
        for lock in locks:
            if lock.transaction_id in self.span:
                space.end(lock, change)
        return [lock for lock in locks if lock.transaction_id not in self.span]

    def restore_decisions(
        self, space: Workspace, change: Change, records: Sequence[Record], ended: Sequence[LockRow]
    ) -> None:
        """The locks and judgements that the transactions ended, unless the entities now go against them."""
        for lock in ended:
            entity = space.stub(lock.entity_id)
            if entity in change.touched and all(other.field_group != lock.field_group for other in locks_of(entity)):
                copy_lock(space, change, lock, entity)
        restored = [record.record_id for record in records if record.record_id in self.versions]
        for old in dict.fromkeys(row for number in restored for row in space.judgements.get(number, ())):
            if old.transaction_id < self.span[0] and (old.ended_by or 0) in self.span and _may_hold(space, old):
                judge(space, change, old.verdict, old.sides)


def _may_hold(space: Workspace, judgement: JudgementRow) -> bool:
    members = [record for record in space.numbered(list(judgement.sides)) if record.linked]
    is_repeated = any(row.sides == judgement.sides for row in space.judgements_of(members, judgement.verdict))
    return not is_repeated and is_obeyed(space, judgement)
