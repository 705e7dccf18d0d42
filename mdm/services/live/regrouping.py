"""Putting a group of records into the entities that a plan or the history gives them, as far as later changes allow."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mdm.services.live.judgements import held_together, kept_apart
from mdm.services.live.membership import settle
from mdm.services.live.state import Change, Record
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import MatchRow


@dataclass
class Group:
    """All the records of some entities, as they are to be."""

    clusters: dict[int, int] = field(default_factory=dict)
    """By record id, a number for its future entity. A record that is to leave has none."""
    homes: dict[int, int | None] = field(default_factory=dict)
    """By record id, the entity whose EUID it is to have, or None for a new one."""
    links: list[dict[str, Any]] = field(default_factory=list)
    """The assumed matches among them."""


@dataclass(frozen=True)
class Later:
    """The records that have been written since the groups were worked out."""

    changed: set[int]
    """Those with other values, or another status."""
    moved: set[int]
    """Those that arrived, or went to another entity."""


def regroup(space: Workspace, change: Change, group: Group, later: Later) -> set[int]:
    """Gives the records that could not be linked as planned, and must be matched again.

    The records and their entities have been read, with their matches.
    """
    records = [space.records[number] for number in group.homes if number in space.records]
    entities = dict.fromkeys(record.entity for record in records if record.entity and record.version.active)
    members = {r.record_id: r for r in (*(r for e in entities for r in e.active), *records) if r.version.active}
    # One that a later write took elsewhere is no longer the record that was placed.
    planned = {
        n: cluster
        for n, cluster in group.clusters.items()
        if n in members and not (n in later.changed and n in later.moved)
    }
    parts, unsettled = _Parts(space, members, planned), set[int]()
    present = {frozenset((match.record_id, match.partner_id)): match for match in space.matches_of(members.values())}
    for link in group.links:
        a, b = ends = link["record_id"], link["partner_id"]
        placed = a in planned and b in planned
        if (
            not placed
            or (members[a].entity is not members[b].entity and not later.changed.isdisjoint(ends))
            or not parts.join(a, b, inherited=link["weight"] is None)
        ):
            unsettled.update(ends)
        elif not present.pop(frozenset(ends), None):
            link["model_id"] = link["model_id"] or space.rules.model.model_id
            row = MatchRow(**link, match_id=space.number(MatchRow), transaction_id=change.transaction_id)
            space.index_match(space.add(row))
    # A record that came later stays with the best of its partners, and joins no clusters.
    for match in sorted(present.values(), key=lambda match: -(match.weight or 0)):
        a, b = match.record_id, match.partner_id
        if match.weight is None and parts.join(a, b, inherited=True):
            continue
        is_later = a not in planned or b not in planned
        if not is_later or parts.are_placed_apart(a, b) or not parts.join(a, b):
            space.end(match, change, "superseded")
            unsettled.update((a, b) if is_later else ())
    homes = {number: group.homes[number] for number in planned}
    settle(space, change, parts.clusters(), promised=homes)
    return unsettled


class _Parts:
    """Sets of records that grow from the judgements, and never against one."""

    def __init__(self, space: Workspace, members: Mapping[int, Record], planned: Mapping[int, int]) -> None:
        self._space, self._planned = space, planned
        self._partition = held_together(space, list(members.values()), by_matches=False)
        self._records: dict[int, list[Record]] = defaultdict(list)
        for number, root in self._partition.roots().items():
            self._records[root].append(members[number])

    def are_placed_apart(self, a: int, b: int) -> bool:
        left, right = (
            {self._planned.get(record.record_id) for record in self._records[self._partition.root(end)]} - {None}
            for end in (a, b)
        )
        return bool(left and right and left != right)

    def join(self, a: int, b: int, inherited: bool = False) -> bool:
        low, high = sorted((self._partition.root(a), self._partition.root(b)))
        if low == high:
            return True
        left, right, space = self._records[low], self._records[high], self._space
        if space.judgements and kept_apart(space, [*left, *right]):
            return False
        seated = space.rules.exclusive and not inherited
        if seated and space.rules.share_a_seat(*([record.version for record in side] for side in (left, right))):
            return False
        self._partition.join((low, high))
        left += self._records.pop(high)
        return True

    def clusters(self) -> list[list[Record]]:
        return [sorted(part, key=lambda record: record.record_id) for _, part in sorted(self._records.items())]
