"""Resolving a bulk match a partition at a time. No link or judgement leaves a partition, so none bears on another."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain

import numpy as np

from mdm.match.arrays import Bools, Ints, distinct, pack, where_true
from mdm.match.bulk import BulkMatcher, Scored
from mdm.match.corpus import Corpus, Excerpt
from mdm.match.labels import Labels
from mdm.match.links import Links
from mdm.match.part_statistics import LARGE
from mdm.match.rules import NO_RULE
from mdm.match.scoring import Scorer, Scores
from mdm.match.shelf import Buckets, Kept
from mdm.resolve.clusters import Clusters
from mdm.resolve.components import components
from mdm.resolve.resolver import Resolution, resolve
from mdm.resolve.suspects import Merges, Sign, signs_in_values

_LONGEST_CHAIN = 100_000
_CUTS = (4, 2, 0)
"""Bits below the duplicate threshold."""
_LINKS_AT_ONCE = 1_000_000
_RECORDS_PER_PAIR = 8
_LINKS_PER_RECORD = 4
"""So many take the room of one record."""


def resolve_all(
    matcher: BulkMatcher, scored: Scored, judged: Labels, entities: Ints | None, pool: Executor
) -> Resolution:
    """`entities` gives each record a record that it is already known to be with."""
    corpus = matcher.corpus
    if len(corpus.records) >= LARGE:
        least = corpus.model.settings.duplicate_threshold.bits
        scored = scored._replace(links=without_long_chains(scored.links, len(corpus.records), least))
    if corpus.records.fit:
        return resolve(matcher.scorer, _in_order(scored.joined()), judged, entities, pool)
    bound = np.zeros(0, np.intp) if entities is None else where_true(entities != np.arange(len(entities)))
    ties = [(judged.left, judged.right), (bound, bound if entities is None else entities.take(bound))]
    label, found = np.arange(len(corpus.records), dtype=np.int32), []

    def resolve_one(excerpt: Excerpt, links: Links, labels: Labels) -> None:
        numbers, scorer = excerpt.numbers, Scorer(excerpt.evidence, corpus.model)
        known = None if entities is None else excerpt.places(entities.take(numbers))
        part = resolve(scorer, _in_order(links), labels, known, pool, numbers=numbers)
        label[numbers] = numbers.take(part.label)
        signs = [sign.renumbered(numbers) for sign in _signs(scorer, part.label, part.merges, labels)]
        found.append((part.merges.renumbered(numbers), part.duplicates.renumbered(numbers), part.near_misses, signs))

    for partition in _partitions(corpus, scored.links, ties, judged, pool):
        resolve_one(*partition)
        del partition
    merges, duplicates, near_misses, signs = zip(*found, strict=True)
    return Resolution(
        label, Links.joined(merges), Links.joined(duplicates), np.concatenate(near_misses), [*chain(*signs)]
    )


def without_long_chains(links: list[Kept[Links]], records: int, least: float) -> list[Kept[Links]]:
    """In a large population, faint links between namesakes can chain a good part of all records into one component.

    Such a component loses its faintest links, whatever the room, but none that has the `least` weight of a review.
    """

    def cut(piece: Kept[Links], chained: Bools, floor: float) -> Links:
        found = piece()
        return found.take(where_true(~chained.take(found.left) | (found.weight >= floor) | (found.rule != NO_RULE)))

    for below in _CUTS:
        root = np.arange(records, dtype=np.int32)
        for batch in _batches(links, _LINKS_AT_ONCE):
            _join(root, batch.left, batch.right)
        if not (is_long := np.bincount(root) > _LONGEST_CHAIN).any():
            break
        chained = is_long[root]
        links = [partial(cut, piece, chained, least - below) for piece in links]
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
    joined = where_true(label != np.arange(len(label)))
    ties = [(judged.left, judged.right), (joined, label.take(joined))]
    return [
        sign.renumbered(excerpt.numbers)
        for excerpt, merges, labels in _partitions(corpus, [lambda: resolution.merges], ties, judged, None)
        for sign in _signs(
            Scorer(excerpt.evidence, corpus.model), excerpt.places(label.take(excerpt.numbers)), merges, labels
        )
    ]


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


def _partitions(
    corpus: Corpus, links: list[Kept[Links]], ties: list[tuple[Ints, Ints]], judged: Labels, pool: Executor | None
) -> Iterator[tuple[Excerpt, Links, Labels]]:
    """Whole components of the links and ties, with their records named by place. One with no link is in none."""
    records, shelf = corpus.records, corpus.records.shelf()
    partition, count = _divided(len(records), links, ties, records.room.records)
    dealt = Buckets(count, shelf)
    for piece in _batches(links, records.room.records):
        dealt.deal(partition.take(piece.left), *piece)
    excerpts = corpus.excerpts((where_true(partition == number) for number in range(count)), pool)
    of_judged = partition.take(judged.left)
    del partition

    def made(number: int) -> tuple[Excerpt, Links, Labels]:
        excerpt, (left, right, *scores), chosen = excerpts[number](pool), dealt[number], of_judged == number
        left, right = (excerpt.places(side).astype(np.int32) for side in (left, right))
        labels = Labels(excerpt.places(judged.left[chosen]), excerpt.places(judged.right[chosen]), judged.same[chosen])
        return excerpt, Links(left, right, *scores), labels

    return map(made, range(count))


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
    """Each record's partition, and their number, which also stands for none."""
    ends: Iterable[tuple[Ints, Ints]] = chain(ties, (batch[:2] for batch in _batches(links, _LINKS_AT_ONCE)))
    root, load = np.arange(records, dtype=np.int32), np.zeros(records, np.int32)
    for left, right in ends:
        np.add.at(load, left, np.int32(1))
        _join(root, left, right)
    load += _LINKS_PER_RECORD
    totals = np.zeros(records, np.int32)
    np.add.at(totals, root, load)
    del load
    roots = where_true(totals > _LINKS_PER_RECORD)
    done = np.cumsum(totals.take(roots), dtype=np.int64)
    numbers = (done - 1) // (room * _LINKS_PER_RECORD)
    numbers = np.cumsum(np.diff(numbers, prepend=numbers[:1]) > 0)
    count = int(numbers.max(initial=0)) + 1
    partition = np.full(records, count, np.min_scalar_type(count))
    partition[roots] = numbers
    return partition.take(root), count


def _join(root: Ints, left: Ints, right: Ints) -> None:
    ends = root.take(np.concatenate((left, right)))
    if len(nodes := distinct(ends)):
        root[nodes] = -np.arange(1, len(nodes) + 1)  # For now, each one's place.
        places = -1 - root.take(ends)
        root[nodes] = nodes.take(components(len(nodes), places[: len(left)], places[len(left) :])[0])
        root[:] = root.take(root)
