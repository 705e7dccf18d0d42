"""Puts changed records into entities, with the result of taking them one by one.

Steps that have no entity in common cannot affect each other, so they are resolved together in one pool. A step that
shares one with an earlier step waits for the next wave.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from mdm.match.bars import REASONS
from mdm.match.links import Links
from mdm.match.rules import NO_RULE
from mdm.match.scoring import probability
from mdm.services.live.admission import Step
from mdm.services.live.candidates import find_candidates
from mdm.services.live.generic import heed_generic
from mdm.services.live.judgements import held_together, kept_apart, release
from mdm.services.live.key_rows import write_keys_ahead
from mdm.services.live.membership import conclude, place, rewrite, settle, unlink
from mdm.services.live.state import Change, Doubt, Effect, Entity, Record, Score, Version
from mdm.services.live.workspace import Workspace
from mdm.store.live_rows import MatchRow

_MOST_WAVES = 100
_REGROUP_REACH = 24
"""When an entity is taken apart, each record is compared with this many others of it, and with the changed one."""

Settle = Callable[[Workspace, Change, Sequence[Sequence[Record]], Record], None]
"""Decides which EUID each cluster gets."""


class EntangledError(Exception):
    """Too many of the steps depend on each other. Each holds its entity's records, so memory would grow as a square."""


@dataclass(slots=True)
class _Problem:
    """One step's records. Everything but `records` is in record ids."""

    step: Step
    change: Change
    record: Record
    records: list[Record]
    roots: dict[int, int]
    """A record that each stays with."""
    inner: list[tuple[int, int]] = field(default_factory=list)
    """The pairs that could hold the record's own entity together."""
    outer: list[tuple[int, int]] = field(default_factory=list)


def link(space: Workspace, steps: Sequence[Step], settle: Settle = settle, keys_ahead: bool = False) -> None:
    """A step whose `after` is its `before` matches the record again as it is.

    With `keys_ahead` this writes, so a caller that may give the workspace up needs a savepoint.
    """
    steps = [*steps, *heed_generic(space, steps)]
    find_candidates(space, steps)
    waiting = [(step, step.record) for step in steps if step.record]
    space.read_judgements(record.record_id for step, record in waiting if step.before)
    reach = {step: [record, *step.links, *_mates(space, step, record)] for step, record in waiting}
    space.complete(record.entity for records in reach.values() for record in records)
    space.read_matches({record.entity for step, record in waiting if step.after and record.entity})
    if keys_ahead:
        write_keys_ahead(space, steps)
    for number in count():
        if not waiting:
            return
        if number == _MOST_WAVES:
            raise EntangledError
        taken: set[Entity | Record] = set()
        wave: list[tuple[Step, Record]] = []
        later: list[tuple[Step, Record]] = []
        for step, record in waiting:
            needed = {record, *(own.entity or own for own in reach[step])}
            (wave if taken.isdisjoint(needed) else later).append((step, record))
            taken |= needed
        _run_wave(space, wave, settle)
        waiting = later


def _mates(space: Workspace, step: Step, record: Record) -> list[Record]:
    """The records that a steward joined it to."""
    judgements = space.judgements_of([record], "same") if step.after else ()
    return space.numbered({number for own in judgements for number in own.sides}) if judgements else []


def _run_wave(space: Workspace, wave: Sequence[tuple[Step, Record]], settle: Settle) -> None:
    problems = [problem for step, record in wave if (problem := _pose(space, step, record))]
    known = len(space.doubts)
    _solve(space, [problem for problem in problems if problem.inner or problem.outer])
    for problem in problems:
        clusters = defaultdict(list)
        for record in problem.records:
            clusters[problem.roots[record.record_id]].append(record)
        settle(space, problem.change, list(clusters.values()), problem.record)
    for step, record in wave:
        step.entity = record.entity or step.entity
        if step.change:
            conclude(space, step.change)
    steps = {step.change: step for step, _ in wave}
    for a, b, change, _ in space.doubts[known:]:
        if a.entity and b.entity and (step := steps[change]).entity in (a.entity, b.entity):
            step.doubted.append(b.entity if step.entity is a.entity else a.entity)


def _pose(space: Workspace, step: Step, record: Record) -> _Problem | None:
    """Writes the record, and says what is then in question."""
    change, after, home = step.change, step.after, record.entity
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

    own = [other for other in home.active if other is not record] if home else []
    if not after.active:
        return _regrouped(space, _Problem(step, change, record, own, {}), own)
    joined = _entities(_mates(space, step, record), record)
    if joined and not was_linked and kept_apart(space, [record, *(r for e in joined for r in e.active)]):
        release(space, change, record, "same")  # While it was away, they joined what it must stay apart from.
        joined = {}
    others = [entity.active for entity in _entities(step.links, record) | joined if entity is not home]
    problem = _Problem(step, change, record, [*own, *(r for records in others for r in records), record], {})
    problem.outer = [(other.record_id, record.record_id) for other in step.links if other.entity is not home]
    return _regrouped(space, problem, own if step.stranger or not home else [*own, record], others)


def _entities(records: Iterable[Record], but: Record) -> dict[Entity, None]:
    return {record.entity: None for record in records if record.entity and record.linked and record is not but}


def _regrouped(
    space: Workspace, problem: _Problem, own: Sequence[Record], others: Sequence[Sequence[Record]] = ()
) -> _Problem:
    """Other entities stay whole. The record's own falls into the parts that do not depend on it."""
    if len(problem.records) == 1:
        problem.roots = {record.record_id: record.record_id for record in problem.records}
        return problem
    partition = held_together(space, problem.records)
    for records in others:
        partition.join(record.record_id for record in records)
    problem.roots = roots = partition.roots()
    ids = [record.record_id for record in own]
    for position, a in enumerate(ids):
        near = ids[position + 1 : position + 1 + _REGROUP_REACH]
        problem.inner += [(a, b) for b in dict.fromkeys([*near, ids[-1]]) if roots[a] != roots[b]]
    return problem


def _solve(space: Workspace, problems: Sequence[_Problem]) -> None:
    """A record that still fits its own entity stays there, whatever else it fits. So that is asked first."""
    if not problems:
        return
    versions: list[Version] = []
    scopes: list[int] = []
    places: dict[int, int] = {}
    owners: dict[int, tuple[_Problem, Record]] = {}
    for number, problem in enumerate(problems):
        for record in problem.records:
            places[record.record_id], owners[len(versions)] = len(versions), (problem, record)
            versions.append(record.version)
        outside = [version for record, version in problem.step.neighbours if record.record_id not in problem.roots]
        versions += space.rules.witnesses(versions[len(scopes) :], outside)
        scopes += [number] * (len(versions) - len(scopes))
    pool = space.rules.pool(versions, scopes)
    labels = list(range(len(versions)))
    for problem in problems:
        for record_id, root in problem.roots.items():
            labels[places[record_id]] = places[root]
    apart = [(places[a], places[b], False) for problem in problems for a, b in _apart(space, problem)]
    first = [pair for problem in problems if problem.outer for pair in problem.inner]
    scores = None
    if not any(problem.inner for problem in problems):
        scores = [problem.step.links[space.records[other]] for problem in problems for other, _ in problem.outer]
    for pairs in filter(None, (first, [pair for problem in problems for pair in problem.inner + problem.outer])):
        resolution = pool.resolve(labels, [(places[a], places[b]) for a, b in pairs], apart, scores)
        labels = resolution.label.tolist()
        for left, right, score, rule in _scored(resolution.merges):
            (problem, partner), (_, record) = owners[left], owners[right]
            match = MatchRow(
                match_id=space.number(MatchRow), record_id=record.record_id, partner_id=partner.record_id,
                transaction_id=problem.change.transaction_id, model_id=space.rules.model.model_id,
                weight=score.weight, probability=score.probability,
                rule=None if rule == NO_RULE else space.rules.settings.rules[rule].name,
            )  # fmt: skip
            space.index_match(space.add(match))
    for left, right, score, _ in _scored(resolution.duplicates):
        space.doubts.append(Doubt(owners[left][1], owners[right][1], owners[left][0].change, score))
    for problem in problems:
        problem.roots = {record_id: labels[places[record_id]] for record_id in problem.roots}


def _scored(links: Links) -> Iterator[tuple[int, int, Score, int]]:
    columns = (*links, probability(links.weight))
    for left, right, weight, bar, rule, chance in zip(*(column.tolist() for column in columns), strict=True):
        yield left, right, Score(round(weight, 2), round(chance, 6), REASONS[bar]), rule


def _apart(space: Workspace, problem: _Problem) -> Iterator[tuple[int, int]]:
    for judgement in space.judgements_of(problem.records, "different"):
        sides: tuple[set[int], set[int]] = set(), set()
        for record_id, side in judgement.sides.items():
            if record_id in problem.roots:
                sides[side].add(problem.roots[record_id])
        yield from ((a, b) for a in sides[0] for b in sides[1])
