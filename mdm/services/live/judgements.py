"""Stewards' judgements. Each covers sets of records, so it outlasts the loss of any one of them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from mdm.services.live.state import Change, Record
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import JudgementRow


class Partition:
    """Sets of record ids, joined pair by pair. A set is named by its lowest."""

    def __init__(self, ids: Iterable[int]) -> None:
        self._parent = {number: number for number in ids}

    def root(self, number: int) -> int:
        while (parent := self._parent[number]) != number:
            self._parent[number] = number = self._parent[parent]
        return number

    def join(self, ids: Iterable[int]) -> None:
        """Passes over the ids that it was not made with."""
        for a, b in pairwise([number for number in ids if number in self._parent]):
            low, high = sorted((self.root(a), self.root(b)))
            self._parent[high] = low

    def roots(self) -> dict[int, int]:
        return {number: self.root(number) for number in self._parent}


def held_together(space: Workspace, records: Sequence[Record], by_matches: bool = True) -> Partition:
    """What judgements and assumed matches among these records still bind."""
    partition = Partition(record.record_id for record in records)
    for judgement in space.judgements_of(records, "same"):
        partition.join(judgement.sides)
    for match in space.matches_of(records) if by_matches else ():
        partition.join((match.record_id, match.partner_id))
    return partition


def judge(space: Workspace, change: Change, verdict: str, sides: Mapping[int, int]) -> None:
    """`sides` gives each record its side. A judgement with nothing left to say is not kept."""
    if len(sides if verdict == "same" else set(sides.values())) > 1:
        row = JudgementRow(
            judgement_id=space.number(JudgementRow), transaction_id=change.transaction_id,
            verdict=verdict, sides=dict(sides),
        )  # fmt: skip
        space.index_judgement(space.add(row))


def sides_of(*sides: Iterable[Record]) -> dict[int, int]:
    return {record.record_id: side for side, records in enumerate(sides) for record in records}


def release(space: Workspace, change: Change, record: Record, verdict: str | None = None) -> None:
    """Takes one record out of its judgements. They go on holding for the others."""
    for judgement in space.judgements_of([record], verdict):
        space.end(judgement, change)
        rest = {number: side for number, side in judgement.sides.items() if number != record.record_id}
        judge(space, change, judgement.verdict, rest)


def kept_apart(space: Workspace, records: Collection[Record]) -> list[JudgementRow]:
    """The judgements against these records' being one entity."""
    ids = {record.record_id for record in records}
    return [
        judgement
        for judgement in space.judgements_of(records, "different")
        if len({side for number, side in judgement.sides.items() if number in ids}) > 1
    ]


def is_obeyed(space: Workspace, judgement: JudgementRow) -> bool:
    members = [record for record in space.numbered(list(judgement.sides)) if record.linked]
    a, b = ({r.entity for r in members if bool(judgement.sides[r.record_id]) == side} for side in (False, True))
    return len(a | b) <= 1 if judgement.verdict == "same" else not a & b


def judge_same(space: Workspace, change: Change, a: Sequence[Record], b: Sequence[Record]) -> None:
    """Overrules earlier judgements only as far as they kept these very records apart."""
    joined = sides_of(a, b)
    for old in kept_apart(space, [*a, *b]):
        space.end(old, change)
        judge(space, change, "different", {n: side for n, side in old.sides.items() if side or n not in joined})
        judge(space, change, "different", {n: side for n, side in old.sides.items() if bool(side) != (n in joined)})
    judge(space, change, "same", joined)


def unbind(space: Workspace, change: Change, a: Sequence[Record], b: Sequence[Record]) -> None:
    """Ends what holds two parts of an entity together, and binds records that were held only through the other part."""
    apart = sides_of(a, b)
    for match in space.matches_of(a):
        if apart.get(match.record_id) != apart.get(match.partner_id):
            space.end(match, change, "undone")
    for old in space.judgements_of(a, "same"):
        if any(apart.get(number) != 0 for number in old.sides):
            space.end(old, change)
            for first in (True, False):
                part = {number: side for number, side in old.sides.items() if (apart.get(number) == 0) == first}
                if len(set(part.values())) > 1:
                    judge(space, change, "same", part)
    for side in (a, b):
        if len(set((roots := held_together(space, side).roots()).values())) > 1:
            judge(space, change, "same", roots)
