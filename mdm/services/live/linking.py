"""Puts changed records into entities, with the result of taking them one by one.

Steps that have no entity or review in common cannot affect each other, so they are resolved together in one pool.
A step that shares one with an earlier step waits for a later wave.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mdm.match.bars import Bar
from mdm.match.links import Links
from mdm.services.live.admission import Step
from mdm.services.live.candidates import find_candidates
from mdm.services.live.generic import heed_generic
from mdm.services.live.judgements import held_together, kept_apart, release
from mdm.services.live.membership import conclude, place, rewrite, settle, unlink
from mdm.services.live.returning import home_of, is_return, may_rejoin, parted_from, recall, restore_locks
from mdm.services.live.reviewing import follow_reviews
from mdm.services.live.reviews import Doubt, Score, scores_of
from mdm.services.live.sampling import sample_records
from mdm.services.live.state import Change, Effect, Entity, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import MatchRow

_REGROUP_REACH = 24
"""When an entity is taken apart, each record is compared with this many others of it, and with the changed one."""


@dataclass(slots=True)
class _Problem:
    """One step's records. `roots` and the pairs are in record ids."""

    step: Step
    change: Change
    record: Record
    records: list[Record]
    """All those of its entity, and those that stand for the entities that it links to."""
    shown: list[Record] = field(default_factory=list)
    """Those that the resolver sees."""
    roots: dict[int, int] = field(default_factory=dict)
    """A record that each stays with."""
    inner: list[tuple[int, int]] = field(default_factory=list)
    """The pairs that could hold the record's entity together."""
    outer: list[tuple[int, int]] = field(default_factory=list)
    is_free: bool = True
    """Whether the record can join another entity without retiring an EUID."""
    parted: set[Entity] = field(default_factory=set)
    """The entities that a returning record may join to its own again."""


def look_ahead(wave: int) -> int:
    """How many waiting steps to choose the next wave from. A long chain must not be searched again at every link."""
    return 8 * wave + 8


def link(space: Workspace, steps: Sequence[Step], promised: Mapping[int, int] | None = None) -> None:
    """A step whose `after` is its `before` matches the record again as it is. `promised` is as for `settle`."""
    steps = [*steps, *heed_generic(space, steps)]
    find_candidates(space, steps)
    waiting = [(step, step.record) for step in steps if step.record]
    space.read_judgements(record.record_id for step, record in waiting if step.before)
    recall(space, steps)
    reach = {step: [record, *step.links, *_mates(space, step, record)] for step, record in waiting}
    space.complete(record.entity for records in reach.values() for record in records)
    space.recall_standard_values()
    homes = {home for step, record in waiting if step.after and (home := home_of(step, record))}
    space.read_matches(homes)
    met = {other.entity for step in reach if step.after for other in reach[step] if other.entity}
    space.read_reviews(entity.entity_id for entity in homes | met)
    window = len(waiting)
    while waiting:
        taken: set[object] = set()
        wave: list[tuple[Step, Record]] = []
        later: list[tuple[Step, Record]] = []
        for step, record in waiting[:window]:
            entity_ids = {other.entity.entity_id for other in reach[step] if other.entity}
            if record.left:
                entity_ids.add(record.left.heir.entity_id)
            needed = {*entity_ids, *space.reviews.of(entity_ids), *(r for r in reach[step] if not r.entity)}
            (wave if taken.isdisjoint(needed) else later).append((step, record))
            taken |= needed
        _run_wave(space, wave, promised)
        waiting[:window], window = later, look_ahead(len(wave))


def _mates(space: Workspace, step: Step, record: Record) -> list[Record]:
    """The records that a steward joined it to."""
    judgements = space.judgements_of([record], "same") if step.after else ()
    return space.numbered({number for row in judgements for number in row.sides}) if judgements else []


def _run_wave(space: Workspace, wave: Sequence[tuple[Step, Record]], promised: Mapping[int, int] | None) -> None:
    # An earlier wave may have put a record into an entity whose matches were of no interest until now.
    space.read_matches({home for step, record in wave if step.after and (home := home_of(step, record))})
    problems = [problem for step, record in wave if (problem := _pose(space, step, record))]
    doubts = _solve(space, [problem for problem in problems if problem.inner or problem.outer])
    for problem in problems:
        clusters = defaultdict(list)
        for record in problem.records:
            clusters[problem.roots[record.record_id]].append(record)
        settle(space, problem.change, list(clusters.values()), problem.record, promised)
    for step, record in wave:
        step.entity = record.entity or step.entity
        if record.left and record.linked and record.entity and step.change:
            if is_return(step):
                restore_locks(space, step.change, record.entity, record.left)
            record.left = None
        if step.change:
            conclude(space, step.change)
    space.doubts += doubts
    still_open = follow_reviews(space)
    for doubt, step in doubts.items():
        a, b = space.records[doubt.record_a].entity, space.records[doubt.record_b].entity
        if a and b and step.entity in (a, b) and tuple(sorted((a.entity_id, b.entity_id))) in still_open:
            step.doubted[b if step.entity is a else a] = None


def _pose(space: Workspace, step: Step, record: Record) -> _Problem | None:
    """Writes the record, and says what is then in question."""
    change, after, home = step.change, step.after, home_of(step, record)
    step.entity = home
    if after or step.confirmed_at:
        record.confirmed_at, space.changed_records[record] = step.confirmed_at, None
    if change and not after:
        change.effects.append(Effect("held" if step.result == "held" else "review_closed", home, record.record_id))
    if not change or not after:
        return None
    was_linked = record.linked
    if not step.before:
        after.transaction_id = change.transaction_id
    elif after is not step.before:
        rewrite(space, change, record, after)
    if step.released:
        release(space, change, record)
    if not step.rematch or not (after.active or was_linked):
        return None
    confirmed = {number for judgement in space.judgements_of([record], "same") for number in judgement.sides}
    for match in space.matches_of(home.active if home and step.whole_entity else [record]):
        if not {match.record_id, match.partner_id} <= confirmed:
            space.end(match, change, "superseded")
    if step.stranger and home:
        unlink(space, change, record)
        place(space, record, None)
    elif after.active and not record.entity:
        place(space, record, home)

    fellows = [other for other in home.active if other is not record] if home else []
    if not after.active:
        return _regrouped(space, _Problem(step, change, record, fellows), fellows)
    mates = _mates(space, step, record)
    joined = _entities(mates, record)
    if joined and not was_linked and kept_apart(space, [record, *(r for e in joined for r in e.active)]):
        release(space, change, record, "same")  # While it was away, they joined what it must stay apart from.
        joined = set()
    near, entities = {*step.links, *mates}, _entities(step.links, record) | joined
    others = [
        sample_records(space, e.active, near) for e in sorted(entities, key=lambda e: e.entity_id) if e is not home
    ]
    problem = _Problem(step, change, record, [*fellows, *(r for records in others for r in records), record])
    problem.outer = [(other.record_id, record.record_id) for other in step.links if other.entity is not home]
    problem.is_free = bool(fellows) or not record.entity
    if record.left and is_return(step):
        problem.parted = parted_from(space, record, entities)
    return _regrouped(space, problem, [*fellows, record] if record.entity else fellows, others)


def _entities(records: Iterable[Record], but: Record) -> set[Entity]:
    return {record.entity for record in records if record.entity and record.linked and record is not but}


def _regrouped(
    space: Workspace, problem: _Problem, at_home: Sequence[Record], others: Sequence[Sequence[Record]] = ()
) -> _Problem:
    """Other entities stay whole. The record's home falls into the parts that do not depend on it."""
    if len(problem.records) == 1:
        problem.roots = {record.record_id: record.record_id for record in problem.records}
        return problem
    partition = held_together(space, problem.records)
    for records in others:
        partition.join(record.record_id for record in records)
    problem.roots = roots = partition.roots()
    parts = defaultdict(list)
    for record in at_home:
        parts[roots[record.record_id]].append(record)
    hidden = set(at_home).difference(*(sample_records(space, part, problem.step.links) for part in parts.values()))
    problem.shown = [record for record in problem.records if record not in hidden or record.record_id in parts]
    ids = [record.record_id for record in at_home if record not in hidden]
    for position, a in enumerate(ids):
        near = ids[position + 1 : position + 1 + _REGROUP_REACH]
        problem.inner += [(a, b) for b in dict.fromkeys([*near, ids[-1]]) if roots[a] != roots[b]]
    return problem


def _solve(space: Workspace, problems: Sequence[_Problem]) -> dict[Doubt, Step]:
    """A record that still fits its entity stays there, whatever else it fits. So that is asked first."""
    if not problems:
        return {}
    rules, versions, scopes = space.rules, list[Version](), list[int]()
    places: dict[int, int] = {}
    owners: dict[int, tuple[_Problem, Record]] = {}
    for number, problem in enumerate(problems):
        for record in problem.shown:
            places[record.record_id], owners[len(versions)] = len(versions), (problem, record)
            versions.append(record.version)
        outside = [version for record, version in problem.step.neighbours if record.record_id not in problem.roots]
        versions += rules.witnesses(versions[len(scopes) :], outside)
        scopes += [number] * (len(versions) - len(scopes))
    pool, labels, homes = rules.pool(versions, scopes), list(range(len(versions))), [0] * len(versions)
    numbers: dict[Entity | None, int] = {}
    for position, (problem, record) in owners.items():
        labels[position] = places[problem.roots[record.record_id]]
        if record.entity and not space.may_merge and not (record is problem.record and problem.is_free):
            home = problem.record.entity if record.entity in problem.parted else record.entity
            homes[position] = numbers.setdefault(home, len(numbers) + 1)
    apart = [(places[a], places[b]) for problem in problems for a, b in _apart(space, problem)]
    first = [pair for problem in problems if problem.outer for pair in problem.inner]
    scores = None
    if not any(problem.inner for problem in problems):
        known = (problem.step.links[space.records[other]] for problem in problems for other, _ in problem.outer)
        scores = list(zip(*known, strict=True))
    for pairs in filter(None, (first, [pair for problem in problems for pair in problem.inner + problem.outer])):
        resolution = pool.resolve(labels, [(places[a], places[b]) for a, b in pairs], apart, scores, homes)
        labels, merges = resolution.label.tolist(), resolution.merges
        for left, right, score, rule in zip(merges.left, merges.right, scores_of(merges), merges.rule, strict=True):
            (problem, partner), (_, record) = owners[left], owners[right]
            _add_match(space, problem.change, record, partner, score, rule)
    for problem in problems:
        problem.roots = {record_id: labels[places[root]] for record_id, root in problem.roots.items()}
        if problem.record.left and is_return(problem.step):
            _rejoin(space, problem)
    doubts, found = {}, resolution.duplicates
    for left, right, score in zip(found.left, found.right, scores_of(found), strict=True):
        (problem, a), (_, b) = owners[left], owners[right]
        if problem.roots[a.record_id] != problem.roots[b.record_id]:
            doubts[Doubt(a.record_id, b.record_id, problem.change.transaction_id, score)] = problem.step
    return doubts


def _rejoin(space: Workspace, problem: _Problem) -> None:
    """A record that comes back as it left need only match one of its old fellows, if those are as they were too.

    The resolver alone may refuse it, since what it joins depends on the order in which it meets the records.
    """
    record, roots, homes = problem.record, problem.roots, {problem.record.entity, *problem.parted}
    for partner, (weight, bar, rule) in sorted(problem.step.links.items(), key=lambda link: -link[1][0]):
        mine, theirs = roots[record.record_id], roots.get(partner.record_id)
        if theirs in (None, mine) or bar != Bar.NONE or weight < space.rules.settings.match_threshold.bits:
            continue
        side, other = ([r for r in problem.records if roots[r.record_id] == root] for root in (mine, theirs))
        if all(r.entity in homes for r in (*side, *other)) and may_rejoin(space, record, side, other):
            (score,) = scores_of(Links(*(np.array([column]) for column in (0, 1, weight, bar, rule))))
            _add_match(space, problem.change, record, partner, score, rule)
            roots |= dict.fromkeys((r.record_id for r in other), mine)


def _add_match(
    space: Workspace, change: Change, record: Record, partner: Record, score: Score | None, rule: int
) -> None:
    assert score is not None
    match = MatchRow(
        match_id=space.number(MatchRow), record_id=record.record_id, partner_id=partner.record_id,
        transaction_id=change.transaction_id, model_id=space.rules.model.model_id,
        weight=score.weight, probability=score.probability, rule=space.rules.rule_names[rule],
    )  # fmt: skip
    space.index_match(space.add(match))


def _apart(space: Workspace, problem: _Problem) -> Iterator[tuple[int, int]]:
    for judgement in space.judgements_of(problem.records, "different"):
        sides: tuple[set[int], set[int]] = set(), set()
        for record_id, side in judgement.sides.items():
            if record_id in problem.roots:
                sides[side].add(problem.roots[record_id])
        yield from ((a, b) for a in sides[0] for b in sides[1])
