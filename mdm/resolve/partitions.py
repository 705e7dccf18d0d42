"""Resolving a bulk match a share at a time. No link or judgement leaves a share, so none bears on another."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from mdm.match.arrays import Bools, Ints, pack, where_true
from mdm.match.bulk import BulkMatcher, Scored
from mdm.match.corpus import Corpus, Excerpt
from mdm.match.labels import Labels
from mdm.match.links import Links
from mdm.match.model import MatchModel
from mdm.match.part_statistics import LARGE
from mdm.match.rules import NO_RULE
from mdm.match.scoring import Scorer, Scores
from mdm.match.shelf import Buckets, Kept, Shelf
from mdm.model.memory import Room
from mdm.resolve.clusters import Clusters
from mdm.resolve.components import components, roots_of
from mdm.resolve.resolver import Resolution, resolve
from mdm.resolve.suspects import Merges, Sign, signs_in_values

_LONGEST_CHAIN = 100_000
_CUTS = (4, 2, 0)
"""Bits below the duplicate threshold."""
_LINKS_AT_ONCE = 1_000_000
_RECORDS_PER_PAIR = 8
_LINKS_PER_RECORD = 4
"""So many take the room of one record."""


class Share(NamedTuple):
    """Whole components of links and judgements, which name each record by its place in `numbers`."""

    numbers: Ints
    links: Links
    judged: Labels
    entities: Ints | None


class Division:
    """The components of a match, in shares that each fit in the room. A record with no link is in none."""

    def __init__(
        self, records: int, links: list[Kept[Links]], judged: Labels, entities: Ints | None, room: int, shelf: Shelf
    ) -> None:
        bound = np.zeros(0, np.intp) if entities is None else where_true(entities != np.arange(records))
        ties = [(judged.left, judged.right), (bound, bound if entities is None else entities.take(bound))]
        share, count = _divided(records, links, ties, room)
        self.numbers: list[Kept[Ints]] = []
        place = np.zeros(records, np.int32)
        for number in range(count):
            members = where_true(share == number).astype(np.int32)
            place[members] = np.arange(len(members))
            self.numbers.append(shelf.put(members))
        self._links = Buckets(count, shelf)
        for left, right, *scores in _batches(links, room):
            self._links.deal(share.take(left), place.take(left), place.take(right), *scores)
        self._judged = share.take(judged.left), Labels(place.take(judged.left), place.take(judged.right), judged.same)
        self._entities = None if entities is None else place.take(entities)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, number: int) -> Share:
        numbers, (of_judged, judged) = self.numbers[number](), self._judged
        labels = Labels(*(column[of_judged == number] for column in (judged.left, judged.right, judged.same)))
        entities = None if self._entities is None else self._entities.take(numbers)
        return Share(numbers, Links(*self._links[number]), labels, entities)


def resolve_all(
    matcher: BulkMatcher, scored: Scored, judged: Labels, entities: Ints | None, pool: Executor
) -> Resolution:
    """`entities` gives each record a record that it is already known to be with."""
    corpus = matcher.corpus
    if corpus.records.fit:
        links = Links.joined([piece() for piece in _unchained(corpus, scored)])
        return resolve(matcher.scorer, _in_order(links), judged, entities, pool)
    division = divide(corpus, scored, judged, entities, corpus.records.room)
    excerpts = corpus.excerpts((numbers() for numbers in division.numbers), pool)

    def resolved(number: int) -> tuple[Ints, Resolution]:
        share = division[number]
        return share.numbers, resolve_share(excerpts[number](pool), corpus.model, share, pool)

    return joined_resolutions(len(corpus.records), map(resolved, range(len(division))))


def divide(corpus: Corpus, scored: Scored, judged: Labels, entities: Ints | None, room: Room) -> Division:
    links, records = _unchained(corpus, scored), corpus.records
    return Division(len(records), links, judged, entities, room.partition, records.shelf())


def resolve_share(excerpt: Excerpt, model: MatchModel, share: Share, pool: Executor | None) -> Resolution:
    """Its labels are by place. Everything in it names records by their numbers in the whole match."""
    numbers, scorer = share.numbers, Scorer(excerpt.evidence, model)
    found = resolve(scorer, _in_order(share.links), share.judged, share.entities, pool, numbers=numbers)
    signs = [sign.renumbered(numbers) for sign in _signs(scorer, found.label, found.merges, share.judged)]
    merges, duplicates = found.merges.renumbered(numbers), found.duplicates.renumbered(numbers)
    return Resolution(numbers.take(found.label), merges, duplicates, found.near_misses, signs)


def joined_resolutions(records: int, shares: Iterable[tuple[Ints, Resolution]]) -> Resolution:
    """Each share's resolution comes with the numbers of its records."""
    label, found = np.arange(records, dtype=np.int32), []
    for numbers, share in shares:
        label[numbers] = share.label
        found.append((share.merges, share.duplicates, share.near_misses, share.signs or []))
    merges, duplicates, near_misses, signs = zip(*found, strict=True)
    return Resolution(
        label, Links.joined(merges), Links.joined(duplicates), np.concatenate(near_misses), [*chain(*signs)]
    )


def _unchained(corpus: Corpus, scored: Scored) -> list[Kept[Links]]:
    records, least = len(corpus.records), corpus.model.settings.duplicate_threshold.bits
    return without_long_chains(scored.links, records, least) if records >= LARGE else scored.links


def without_long_chains(links: list[Kept[Links]], records: int, least: float) -> list[Kept[Links]]:
    """In a large population, faint links between namesakes can chain a good part of all records into one component.

    Such a component loses its faintest links, whatever the room, but none that has the `least` weight of a review.
    """

    def kept(piece: Kept[Links], chained: Bools, floor: float, outside: bool) -> Links:
        found = piece()
        strong = (found.weight >= floor) | (found.rule != NO_RULE)
        return found.take(where_true(np.where(chained.take(found.left), strong, outside)))

    inside = links
    for below in _CUTS:
        root = roots_of(records, (batch[:2] for batch in _batches(inside, _LINKS_AT_ONCE)))
        if not (is_long := np.bincount(root) > _LONGEST_CHAIN).any():
            break
        cut = partial(kept, chained=is_long[root], floor=least - below)
        inside = [partial(cut, piece, outside=False) for piece in links]
        links = [partial(cut, piece, outside=True) for piece in links]
    return links


def score_entities(corpus: Corpus, label: Ints, judged: Labels, pairs: Ints, pool: Executor) -> Scores:
    """Each row of `pairs` has the labels of two entities."""

    def scored(some: Ints) -> Scores:
        wanted = np.isin(label, some)
        excerpt, inside = corpus.excerpt(where_true(wanted), pool=pool), wanted[judged.left] & wanted[judged.right]
        labels = Labels(excerpt.places(judged.left[inside]), excerpt.places(judged.right[inside]), judged.same[inside])
        scorer = Scorer(excerpt.evidence, corpus.model)
        return Clusters(scorer, excerpt.places(label.take(excerpt.numbers)), labels, pool).score(
            *excerpt.places(some).T
        )

    parts = np.array_split(pairs, len(pairs) * _RECORDS_PER_PAIR // corpus.records.room.records + 1)
    return Scores(*map(np.concatenate, zip(*map(scored, parts), strict=True)))


def signs_of(matcher: BulkMatcher, resolution: Resolution, judged: Labels) -> list[Sign]:
    """What looks wrong in the values of the entities."""
    corpus, label = matcher.corpus, resolution.label
    if resolution.signs is not None:
        return resolution.signs
    if corpus.records.fit:
        return _signs(matcher.scorer, label, resolution.merges, judged)
    records = corpus.records
    division = Division(len(label), [lambda: resolution.merges], judged, label, records.room.records, records.shelf())
    signs = []
    for number, excerpt in enumerate(corpus.excerpts(numbers() for numbers in division.numbers)):
        numbers, merges, labels, entities = division[number]
        found = _signs(Scorer(excerpt(None).evidence, corpus.model), cast(Ints, entities), merges, labels)
        signs += [sign.renumbered(numbers) for sign in found]
    return signs


def of_the_matcher(label: Ints, judged: Labels) -> Ints:
    """Without the entities that judgements alone hold together, which are no suspects."""
    if not judged.same.any():
        return label
    bound, _ = components(len(label), judged.left[judged.same], judged.right[judged.same])
    matched = np.zeros(len(label), bool)
    matched[label[bound != label]] = True
    return np.where(matched.take(label), label, np.arange(len(label), dtype=label.dtype))


def _signs(scorer: Scorer, label: Ints, merges: Links, judged: Labels) -> list[Sign]:
    return signs_in_values(scorer, of_the_matcher(label, judged), Merges(*merges[:3]))


def _in_order(links: Links) -> Links:
    """Ties fall by the order of the links."""
    pairs = pack(links.left, links.right)
    return links if (pairs[1:] > pairs[:-1]).all() else links.take(np.argsort(pairs, kind="stable"))


def _batches(links: list[Kept[Links]], size: int) -> Iterator[Links]:
    """At least one."""
    waiting: list[Links] = []
    for piece in links:
        waiting.append(piece())
        if sum(len(each.left) for each in waiting) >= size:
            yield Links.joined(waiting)
            waiting = []
    yield Links.joined(waiting)


def _divided(records: int, links: list[Kept[Links]], ties: list[tuple[Ints, Ints]], room: int) -> tuple[Ints, int]:
    """Each record's share, and their number, which also stands for none."""
    load = np.full(records, _LINKS_PER_RECORD, np.int32)

    def counted(ends: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
        np.add.at(load, ends[0], np.int32(1))
        return ends

    root = roots_of(records, map(counted, chain(ties, (batch[:2] for batch in _batches(links, _LINKS_AT_ONCE)))))
    totals = np.zeros(records, np.int32)
    np.add.at(totals, root, load)
    roots = where_true(totals > _LINKS_PER_RECORD)
    done = np.cumsum(totals.take(roots), dtype=np.int64)
    total = int(done[-1:].sum())
    numbers = (done - 1) * -(-total // (room * _LINKS_PER_RECORD)) // max(total, 1)
    numbers = np.cumsum(np.diff(numbers, prepend=numbers[:1]) > 0)
    count = int(numbers.max(initial=0)) + 1
    share = np.full(records, count, np.min_scalar_type(count))
    share[roots] = numbers
    return share.take(root), count
