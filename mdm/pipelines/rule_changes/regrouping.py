"""Putting a group of records into the entities that a target gives them, as far as later changes allow."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mdm.pipelines.rule_changes.past import Since
from mdm.services.live.judgements import held_together, kept_apart
from mdm.services.live.membership import move, new_entity, retire, revive
from mdm.services.live.reviews import share_a_seat
from mdm.services.live.state import Change, Entity, Record
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import MatchRow


@dataclass
class Group:
    clusters: dict[int, int] = field(default_factory=dict)
    homes: dict[int, int | None] = field(default_factory=dict)
    """Both by record id."""
    links: list[dict[str, Any]] = field(default_factory=list)


def regroup(space: Workspace, change: Change, group: Group, since: Since) -> set[int]:
    """Gives the records that could not be linked as planned, and must be matched again.

    The records and their entities have been read, with their matches.
    """
    records = [space.records[number] for number in group.homes if number in space.records]
    entities = dict.fromkeys(record.entity for record in records if record.entity and record.version.active)
    members = {own.record_id: own for own in (*(r for e in entities for r in e.active), *records) if own.version.active}
    # One whose own change took it elsewhere is no longer the record that was placed.
    planned = {
        n: own for n, own in group.clusters.items() if n in members and not (n in since.changed and n in since.moved)
    }
    parts, unsettled = _Parts(space, members, planned), set[int]()
    present = {frozenset((own.record_id, own.partner_id)): own for own in space.matches_of(members.values())}
    for link in group.links:
        a, b = ends = link["record_id"], link["partner_id"]
        placed = a in planned and b in planned
        if (
            not placed
            or (members[a].entity is not members[b].entity and not since.changed.isdisjoint(ends))
            or not parts.join(a, b, inherited=link["weight"] is None)
        ):
            unsettled.update(ends)
        elif not present.pop(frozenset(ends), None):
            link["model_id"] = link["model_id"] or space.rules.model.model_id
            row = MatchRow(**link, match_id=space.number(MatchRow), transaction_id=change.transaction_id)
            space.index_match(space.add(row))
    # A record that came later stays with the best of its partners, and joins no clusters.
    for match in sorted(present.values(), key=lambda own: -(own.weight or 0)):
        a, b = match.record_id, match.partner_id
        if match.weight is None and parts.join(a, b, inherited=True):
            continue
        later = a not in planned or b not in planned
        if not later or parts.are_placed_apart(a, b) or not parts.join(a, b):
            space.end(match, change, "superseded")
            unsettled.update((a, b) if later else ())
    homes = {number: group.homes[number] for number in planned}
    rehome(space, change, parts.clusters(), homes)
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
            {self._planned.get(own.record_id) for own in self._records[self._partition.root(end)]} - {None}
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
        if seated and share_a_seat(space.rules, *([own.version for own in side] for side in (left, right))):
            return False
        self._partition.join((low, high))
        left += self._records.pop(high)
        return True

    def clusters(self) -> list[list[Record]]:
        return [sorted(own, key=lambda record: record.record_id) for _, own in sorted(self._records.items())]


def rehome(
    space: Workspace, change: Change, clusters: Sequence[Sequence[Record]], homes: Mapping[int, int | None]
) -> None:
    """Makes each cluster an entity. A record claims its home, if it has one, and otherwise the entity that it is in.

    An EUID goes to the cluster with most claims to it, those to a home first. Of several, the oldest survives.
    """
    present = dict.fromkeys(own.entity for cluster in clusters for own in cluster if own.entity)
    claims: dict[Entity, tuple[int, int, int]] = {}
    for number, cluster in enumerate(clusters):
        votes = Counter(_claim(space, record, homes, present) for record in cluster)
        for entity in {entity for entity, _ in votes if entity}:
            claim = votes[entity, True], votes[entity, False], -number
            claims[entity] = max(claims.get(entity, claim), claim)
    heirs: dict[Entity, Entity] = {}
    for number, cluster in enumerate(clusters):
        own = sorted((entity for entity, claim in claims.items() if claim[2] == -number), key=lambda e: e.age)
        origins = [record.entity for record in cluster if record.linked and record.entity]
        target = own[0] if own else new_entity(space, change, next(iter(origins), None))
        if target.survivor:
            revive(space, change, target, target.heir)
        heirs = dict.fromkeys(origins, target) | heirs | dict.fromkeys(own, target)
        move(space, change, cluster, target)
    for entity in present:
        if not entity.active and not entity.survivor and entity in heirs:
            retire(space, change, entity, heirs[entity])


def _claim(
    space: Workspace, record: Record, homes: Mapping[int, int | None], present: Mapping[Entity, None]
) -> tuple[Entity | None, bool]:
    if record.record_id in homes:
        home = space.stub(number) if (number := homes[record.record_id]) else None
        # An EUID that has since gone to other records stays with them.
        if home is None or home.heir in present or not home.heir.active:
            return home, True
    return record.entity, False
