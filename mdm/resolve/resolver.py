"""Links, judgements and earlier membership in; entities and potential duplicates out.

Near-certain links seed clusters. Then clusters are scored against each other on all the values that they hold, and
mutual best partners merge, round after round, until nothing changes.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Bools, Floats, Ints, distinct, is_first, mix, pack, runs, spans, where_true
from mdm.match.bars import Bar
from mdm.match.competition import Competition
from mdm.match.labels import NO_LABELS, Labels
from mdm.match.links import Links
from mdm.match.scoring import Scorer, in_doubt
from mdm.resolve.clusters import Clusters
from mdm.resolve.components import components
from mdm.resolve.reviews import shortlisted
from mdm.resolve.suspects import Sign

_SEED_MARGIN = 8
"""Bits above the match threshold from which a link is near certain."""
_AMBIGUITY = 2
"""A second partner within this many bits of the best is a serious alternative."""
_ALTERNATIVES = 4
_EVEN = 1
"""The bits by which a pair must beat its competitors."""
_PATIENCE = 12
"""After this many rounds, clusters join their best partners all at once, so that none need grow by ones."""
_MOST_ROUNDS = 60


class Resolution(NamedTuple):
    label: Ints
    """Per record, the lowest record of its entity."""
    merges: Links
    """One link per merge, with the score of the two clusters at that time. Round by round, the strongest first."""
    duplicates: Links
    """One link per pair of entities that a steward should see, with the score of the two entities."""
    near_misses: Floats
    """The weights of the pairs of entities that a lower duplicate threshold would add."""
    signs: list[Sign] | None = None
    """What looks wrong in the entities' values, if that was seen to while they were at hand."""


def resolve(
    scorer: Scorer,
    links: Links,
    judgements: Labels = NO_LABELS,
    entities: Ints | None = None,
    pool: Executor | None = None,
    arrivals: bool = False,
    numbers: Ints | None = None,
) -> Resolution:
    """`entities` gives each record a record that it is already known to be with.

    With `arrivals`, the links are only those of some arriving records, which are their right ends.
    Where the records are a partition of a match, `numbers` are those that they have in the whole.
    """
    label = bound_together(scorer.evidence.records, judgements, entities)
    return _Resolver(Clusters(scorer, label, judgements, pool), links, entities is None, numbers).run(arrivals)


def bound_together(records: int, judgements: Labels, entities: Ints | None) -> Ints:
    """For each record, the lowest that judgements and earlier membership join it with."""
    alone = np.arange(records)
    bound = alone[:0] if entities is None else where_true(entities != alone)
    label, _ = components(
        records,
        np.concatenate((judgements.left[judgements.same], bound)),
        np.concatenate((judgements.right[judgements.same], bound if entities is None else entities[bound])),
    )
    return label


class _Resolver:
    def __init__(self, clusters: Clusters, links: Links, scattered: bool, numbers: Ints | None) -> None:
        self.scattered, self.numbers = scattered, numbers
        self.clusters = clusters
        self.settings = clusters.scorer.model.settings
        self.threshold = self.settings.match_threshold.bits
        self.edges = links
        """One link per pair of clusters, with their current score."""
        self.merges: list[Links] = []
        grown = np.bincount(clusters.label, minlength=len(clusters.label)) > 1
        grown[np.concatenate(clusters.apart)] = True
        if grown.any():
            self._rescore(grown)

    def run(self, arrivals: bool) -> Resolution:
        self._merge(self._sound(self._eligible(self.threshold + _SEED_MARGIN)))
        for number in range(_MOST_ROUNDS + 1):
            chosen, ambiguous = self._choose(hurry=number >= _PATIENCE)
            if not len(chosen) or number == _MOST_ROUNDS:
                break
            self._merge(chosen)
        edges = self.edges
        edges.bar[ambiguous] = Bar.AMBIGUOUS
        edges.weight[ambiguous] = in_doubt(edges.weight[ambiguous], edges.bar[ambiguous], self.settings)
        possible = where_true(edges.bar <= Bar.CONFLICT)
        edges = edges.take(possible[shortlisted(edges.take(possible), self._ends(possible), arrivals)])
        doubtful = edges.weight >= self.settings.duplicate_threshold.bits
        duplicates = edges.take(where_true(doubtful))
        return Resolution(self.clusters.label, Links.joined(self.merges), duplicates, edges.weight[~doubtful])

    def _ends(self, edges: Ints) -> tuple[Ints, Ints]:
        return self.clusters.label.take(self.edges.left.take(edges)), self.clusters.label.take(
            self.edges.right.take(edges)
        )

    def _eligible(self, weight: float) -> Ints:
        return where_true((self.edges.weight >= weight) & (self.edges.bar == Bar.NONE))

    def _sound(self, edges: Ints) -> Ints:
        """A spanning forest of the edges, less the trees that cannot be one entity."""
        if not len(edges):
            return edges
        a, b = self._ends(edges)
        root, forest = components(len(self.clusters.label), a, b)
        unsound = np.zeros(len(root), bool)
        unsound[self.clusters.unsound(root)] = True
        return edges.take(forest[~unsound.take(root.take(a.take(forest)))])

    def _choose(self, hurry: bool) -> tuple[Ints, Ints]:
        """The edges to merge in this round, and those held back as ambiguous."""
        edges = self._eligible(self.threshold)
        if not len(edges):
            return edges, edges
        outbid = self._outbid(edges)
        edges, contested = edges[~outbid], edges[outbid]
        choices = self._ranked(edges)
        torn = np.zeros(len(self.clusters.label), bool)
        torn[self._torn(choices)] = True
        a, b = self._ends(edges)
        # A cluster that is torn between two partners joins neither, and must not keep them waiting.
        held = torn.take(a) | torn.take(b)
        choices = self._ranked(edges[~held])
        best = np.sort(choices.edge[is_first(choices.cluster)])
        mutual = best[1:][best[1:] == best[:-1]]
        chosen = distinct(np.concatenate((mutual, self._sound(best[is_first(best)])))) if hurry else mutual
        return chosen, np.concatenate((contested, edges[held]))

    def _outbid(self, edges: Ints) -> Bools:
        """The edges that fall below the threshold once those that want the same seat have had their say."""
        exclusive = self.clusters.scorer.evidence.systems.exclusive
        if not exclusive.any():
            return np.zeros(len(edges), bool)
        edges_taken = self.edges.take(edges)
        competition = Competition(
            (exclusive.take(edges_taken.left), exclusive.take(edges_taken.right)), *self._ends(edges)
        )
        # Only differences between weights matter here, and beyond some size not even those.
        odds = competition.contested(
            np.exp2(np.minimum(edges_taken.weight.astype(float) - self.threshold, 200) + _EVEN)
        )
        return np.asarray(odds < 2**_EVEN)

    def _ranked(self, edges: Ints) -> "_Choices":
        a, b = self._ends(edges)
        # Ties fall by a digest, so that many equal partners pair off instead of all waiting for one.
        # Among earlier entities they fall by order alone, which other problems in the same run do not disturb.
        x, y = (a, b) if self.numbers is None else (self.numbers.take(a), self.numbers.take(b))
        pairs = pack(np.minimum(x, y), np.maximum(x, y)).view(np.uint64)
        luck = mix(pairs) if self.scattered else pairs
        order = np.lexsort((luck, -self.edges.weight.take(edges)))
        cluster, partner = np.column_stack((a, b))[order].ravel(), np.column_stack((b, a))[order].ravel()
        grouped = np.argsort(cluster, kind="stable")
        return _Choices(cluster.take(grouped), partner.take(grouped), edges.take(order).take(grouped // 2))

    def _torn(self, choices: "_Choices") -> Ints:
        """Clusters with a near-best partner that could not join them once they had joined the best."""
        starts, counts = runs(choices.cluster)
        owner, other = spans(starts + 1, np.minimum(counts - 1, _ALTERNATIVES))
        best = starts.take(owner)
        weight = self.edges.weight.take(choices.edge)
        serious = weight.take(other) > weight.take(best) - _AMBIGUITY
        best, other = best[serious], other[serious]
        if not len(best):
            return best
        cluster = choices.cluster.take(best)
        scores = self.clusters.score(cluster, choices.partner.take(other), also=choices.partner.take(best))
        return cluster[(scores.weight < 0) | (scores.bar >= Bar.TWINS)]

    def _merge(self, edges: Ints) -> None:
        if not len(edges):
            return
        self.merges.append(self.edges.take(edges.take(np.argsort(-self.edges.weight.take(edges), kind="stable"))))
        a, b = self._ends(edges)
        root, _ = components(len(self.clusters.label), a, b)
        self.clusters.label = root.take(self.clusters.label)
        grown = np.zeros(len(root), bool)
        grown[root.take(a)] = True
        self._rescore(grown)

    def _rescore(self, changed: Bools) -> None:
        label = self.clusters.label
        a, b = label.take(self.edges.left), label.take(self.edges.right)
        touched = changed.take(a) | changed.take(b)
        stale = where_true(touched & (a != b))
        if not len(stale):
            self.edges = self.edges.take(where_true(~touched))
            return
        a, b = a.take(stale), b.take(stale)
        pairs = pack(np.minimum(a, b), np.maximum(a, b))
        order = np.lexsort((-self.edges.weight.take(stale), pairs))
        order = order[is_first(pairs.take(order))]
        stale, pairs = stale.take(order), pairs.take(order)
        scores = self.clusters.score(pairs >> 32, pairs & 0xFFFFFFFF)
        fresh = Links(self.edges.left.take(stale), self.edges.right.take(stale), *scores)
        self.edges = Links.joined([self.edges.take(where_true(~touched)), fresh])


class _Choices(NamedTuple):
    """Each cluster's partners, best first."""

    cluster: Ints
    partner: Ints
    edge: Ints
