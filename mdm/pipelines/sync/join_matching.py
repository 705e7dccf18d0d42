"""Matching a mass of new records against the index and each other, with the bulk matcher and the frozen model."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from mdm.match.arrays import Bools, Ints, distinct, find, pack, unpack
from mdm.match.bars import REASONS, Bar
from mdm.match.bulk import BulkMatcher
from mdm.match.evidence import gather_evidence
from mdm.match.labels import Labels
from mdm.match.links import Links, find_links
from mdm.match.scoring import probability
from mdm.pipelines.sync.join_reading import Surroundings
from mdm.resolve.clusters import Clusters
from mdm.resolve.components import components
from mdm.resolve.resolver import resolve
from mdm.services.live.judgements import Partition
from mdm.services.live.rules import Rules
from mdm.services.matching.bulk import encode_records, inverse, systems_of, thread_pool

_BRIDGED = "joined by a new source's records"


@dataclass(frozen=True)
class Joined:
    """A record is known here by its row in the frame that was matched."""

    label: Ints
    """For each record, one that stands for its entity."""
    matches: pl.DataFrame
    """`left`, `right`, `weight`, `probability` and `rule`."""
    doubts: pl.DataFrame
    """The same with `reason`, for each pair of entities to review of which either took a new record."""


def match_new(rules: Rules, records: pl.DataFrame, around: Surroundings) -> Joined:
    """`records` are those of `around`, and then the new ones. No two entities of the index are merged."""
    model, count = rules.matcher.model, around.records.height
    with thread_pool() as pool:
        encoded = encode_records(records, rules.config, rules.entity_type, model, pool)
        order, number = encoded.order, inverse(encoded.order)
        systems = systems_of(records["system"], rules.config).take(order)
        evidence = gather_evidence(rules.matcher.attributes, encoded.values, systems, model, pool)
        matcher, is_new = BulkMatcher.frozen(evidence, model, pool), order >= count

        def numbers(record_ids: pl.Series) -> Ints:
            rows = record_ids.replace_strict(around.records["_record_id"], np.arange(count), return_dtype=pl.Int64)
            return number.take(rows.to_numpy())

        _, first, entity = np.unique(around.records["_entity_id"].to_numpy(), return_index=True, return_inverse=True)
        before = number.take(np.concatenate((first.take(entity), np.arange(count, records.height))).take(order))
        judged = numbers(around.apart["record_a"]), numbers(around.apart["record_b"])
        apart = Labels(*judged, np.zeros(around.apart.height, bool))
        found = resolve(matcher.scorer, _links(matcher, is_new, pool), apart, before, pool)

        kept = _keeping_euids(found.merges, found.label, before, is_new)
        merges, bridges = found.merges.take(np.flatnonzero(kept)), found.merges.take(np.flatnonzero(~kept))
        root, _ = components(len(order), before.take(merges.left), before.take(merges.right))
        clusters = Clusters(matcher.scorer, root.take(before), apart, pool)
        left = np.concatenate((found.duplicates.left, bridges.left, numbers(around.reviews["record_a"])))
        right = np.concatenate((found.duplicates.right, bridges.right, numbers(around.reviews["record_b"])))
        doubts = rescored(clusters, left, right, is_new, found.duplicates)

    names = pl.Series([*(rule.name for rule in model.settings.rules), None], dtype=pl.String)
    reasons = pl.Series(list(REASONS.values())).gather(doubts.bar)
    bridged = (doubts.bar == Bar.NONE) & (doubts.weight >= model.settings.match_threshold.bits)
    return Joined(
        order.take(clusters.label.take(number)),
        _table(merges, order).with_columns(rule=names.gather(merges.rule.astype(np.int64))),
        _table(doubts, order).with_columns(reason=reasons.set(pl.Series(bridged), _BRIDGED)),
    )


def _links(matcher: BulkMatcher, is_new: Bools, pool: Executor) -> Links:
    def score(partition: int) -> Links:
        left, right = matcher.blocks.pairs(*matcher.blocks.bounds[partition : partition + 2])
        wanted = is_new.take(left) | is_new.take(right)
        return find_links(matcher.scorer, left[wanted], right[wanted])

    return Links.joined(list(pool.map(score, range(matcher.blocks.partitions))))


def _keeping_euids(merges: Links, label: Ints, before: Ints, is_new: Bools) -> Bools:
    """The merges to make. Where they would join entities of the index, the weakest are left out."""
    old = distinct(before[~is_new])
    shared = np.flatnonzero(np.bincount(label.take(old), minlength=len(label)).take(label.take(merges.left)) > 1)
    shared = shared.take(np.argsort(-merges.weight.take(shared), kind="stable"))
    left, right = (before.take(side.take(shared)).tolist() for side in (merges.left, merges.right))
    parts, kept = Partition([*left, *right]), np.ones(len(merges.left), bool)
    has_euid = {own for own in (*left, *right) if not is_new[own]}
    for merge, a, b in zip(shared.tolist(), left, right, strict=True):
        held = len(has_euid & {parts.root(a), parts.root(b)})
        if held == 2:
            kept[merge] = False
            continue
        parts.join((a, b))
        if held:
            has_euid.add(parts.root(a))
    return kept


def rescored(clusters: Clusters, left: Ints, right: Ints, is_new: Bools, earlier: Links) -> Links:
    """Scores the pairs again, as the entities now stand."""
    label, grown = clusters.label, np.zeros(len(is_new), bool)
    grown[label[is_new]] = True

    def pairs(left: Ints, right: Ints) -> Ints:
        return pack(np.minimum(label.take(left), label.take(right)), np.maximum(label.take(left), label.take(right)))

    packed, chosen = np.unique(pairs(left, right), return_index=True)
    a, b = unpack(packed.astype(np.int64))
    wanted = (a != b) & (grown.take(a) | grown.take(b))
    if not wanted.any():
        return Links.joined([])
    chosen, scores = chosen[wanted], clusters.score(a[wanted], b[wanted])
    torn = distinct(pairs(earlier.left, earlier.right)[earlier.bar == Bar.AMBIGUOUS])
    scores.bar[(scores.bar == Bar.NONE) & find(torn, packed[wanted])[1]] = Bar.AMBIGUOUS
    threshold = clusters.scorer.model.settings.duplicate_threshold.bits
    links = Links(left.take(chosen), right.take(chosen), *scores)
    return links.take(np.flatnonzero((links.weight >= threshold) & (links.bar <= Bar.CONFLICT)))


def _table(links: Links, order: Ints) -> pl.DataFrame:
    scores = {"weight": links.weight.astype(np.float64).round(2), "probability": probability(links.weight).round(6)}
    return pl.DataFrame({"left": order.take(links.left), "right": order.take(links.right), **scores})
