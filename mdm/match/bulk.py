"""Matching many records at once: values in, a trained model and partitions of candidate pairs out."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from mdm.match.arrays import Bools, Digests, Ints, mix, where_true
from mdm.match.blocks import Blocks, KeyBlocks, make_blocks
from mdm.match.copies import find_copies, identifying_names
from mdm.match.evidence import Evidence, gather_evidence
from mdm.match.frequencies import digests_to_text
from mdm.match.key_choice import choose_keys
from mdm.match.keys import KeyMaker
from mdm.match.labels import Labels
from mdm.match.links import Links, find_links
from mdm.match.model import KeyPlan, MatchModel
from mdm.match.organization_survey import survey_organizations
from mdm.match.ownership import find_generic
from mdm.match.part_statistics import measure_parts
from mdm.match.scoring import Scorer
from mdm.match.systems import RecordSystems
from mdm.match.training import learn_chance, learn_matches
from mdm.match.values import Values
from mdm.model.attributes import Attribute


def content_order(
    attributes: Sequence[Attribute], values: Mapping[str, Values], names: Digests, pool: Executor
) -> tuple[Ints, Digests]:
    """Records in the order of a digest of their values, so that nothing depends on the order in which they came.

    The identifying values count first, then the others; the digests of their `names` only order records that are
    alike in everything. Also gives the digests of the identifying values, in order.
    """

    def summed(name: str) -> Digests:
        total = np.zeros(len(names), np.uint64)
        np.add.at(total, values[name].record, mix(values[name].identity()))
        return total

    def digest(chosen: Iterable[str], start: Digests) -> Digests:
        return reduce(lambda total, more: mix(total + more), pool.map(summed, chosen), start)

    identifying = identifying_names(attributes)
    content = digest(identifying, np.zeros(len(names), np.uint64))
    whole = digest((name for name in values if name not in identifying), content)
    ranks = content >> 36 << 36 | (whole & 0xFFFF) << 20 | mix(names) >> 44
    order = pl.Series(ranks).arg_sort().to_numpy().astype(np.intp)
    return order, content.take(order)


@dataclass(frozen=True)
class BulkMatcher:
    scorer: Scorer
    blocks: Blocks

    @classmethod
    def trained(
        cls,
        attributes: Sequence[Attribute],
        values: Mapping[str, Values],
        content: Digests,
        systems: RecordSystems,
        model: MatchModel,
        labels: Labels,
        pool: Executor,
    ) -> "BulkMatcher":
        """Fills in a new model from the records, which must be in content order."""
        model.records, model.duplicate_free = len(content), bool(systems.exclusive.any())
        copies = find_copies(attributes, values, content)
        evidence = count_values(attributes, values, copies, systems, model, pool)
        maker = KeyMaker(evidence)
        statistics = measure_parts(maker, copies, pool)
        model.keys = choose_keys(evidence, statistics, model.settings)
        survey_organizations(evidence, model)
        chance = pool.submit(learn_chance, evidence, model, statistics)
        blocks = _blocks(maker, model, pool, learn=True)
        learn_matches(evidence, blocks, model, labels, chance.result())
        return cls(Scorer(evidence, model), blocks)

    @classmethod
    def frozen(cls, evidence: Evidence, model: MatchModel, pool: Executor) -> "BulkMatcher":
        return cls(Scorer(evidence, model), _blocks(KeyMaker(evidence), model, pool, learn=False))

    def score(self, partition: int) -> tuple[Links, int]:
        """A partition's links, and the number of pairs that it compared."""
        left, right = self.blocks.pairs(*self.blocks.bounds[partition : partition + 2])
        return find_links(self.scorer, left, right), len(left)


def count_values(
    attributes: Sequence[Attribute],
    values: Mapping[str, Values],
    copies: Bools,
    systems: RecordSystems,
    model: MatchModel,
    pool: Executor,
) -> Evidence:
    """Fills in the model's generic values and frequencies."""
    counted = values
    if copies.any():
        counted = {name: held.take(where_true(~copies.take(held.record))) for name, held in values.items()}
    model.generic = {name: digests_to_text(found) for name, found in find_generic(attributes, counted).items()}
    if counted is not values:
        gather_evidence(attributes, counted, systems, model, pool)
    evidence = gather_evidence(attributes, values, systems, model, pool)
    model.frequencies = dict(sorted(model.frequencies.items()))
    return evidence


def _blocks(maker: KeyMaker, model: MatchModel, pool: Executor, learn: bool) -> Blocks:
    def of(plan: KeyPlan) -> KeyBlocks:
        return make_blocks(plan, maker.entries(plan, learn))

    return Blocks(list(pool.map(of, model.keys)), maker.evidence.records)
