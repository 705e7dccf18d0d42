"""Learns the weights without labels, by expectation-maximisation over a sample of the candidate pairs.

Left to itself, EM calls the largest class of alike pairs "the same", even if they are relatives or sister companies.
So a value's error rate is learnt only from the pairs that are certain without that value.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdm.match.answers import learn_from_answers
from mdm.match.arrays import Floats
from mdm.match.blocks import Blocks
from mdm.match.competition import Competition
from mdm.match.corpus import Corpus
from mdm.match.dependence import find_overlaps
from mdm.match.labels import HELD, Labels
from mdm.match.levels import INDIVIDUAL_ROLES, TEXT_ROLES, Comparison, Outcome, Role
from mdm.match.model import MatchModel
from mdm.match.odds import forbids, prior_odds
from mdm.match.part_statistics import PartStatistics
from mdm.match.priors import priors
from mdm.match.rivals import BY_NAME, prior_overlaps, prior_rivals
from mdm.match.safeguards.base import Pairs
from mdm.match.sample import TrainingSample
from mdm.match.scoring import Scorer, Tables
from mdm.match.siblings import PRIOR_RATIO, SIBLINGS, learn_leanings
from mdm.match.strangers import learn_strangers
from mdm.match.system_training import SystemCounts
from mdm.match.systems import RecordSystems

_PRIORS = priors("training")
_STRENGTH = _PRIORS["strength"]
# Relatives share a home, a phone and a mailbox, so it takes another of the individual's values to be certain.
_WITNESSES: Mapping[Role, tuple[Role, ...]] = {
    "given": ("birth_date", "identifier"),
    "birth_date": ("given", "identifier"),
    "sex": ("given", "birth_date", "identifier"),
}


def assume_priors(comparisons: Sequence[Comparison], model: MatchModel) -> None:
    model.odds = {comparison.name: prior_odds(comparison) for comparison in comparisons}
    model.rivals = prior_rivals(comparisons, model.organization_is) if model.settings.weighs_rivals else {}
    model.overlaps = prior_overlaps(comparisons)


def learn_chance(corpus: Corpus, comparisons: Sequence[Comparison], statistics: PartStatistics) -> list[float]:
    """Fills in how strangers compare, and the overlaps. It needs no blocks, so it can be done while they are made."""
    model, records = corpus.model, len(corpus.records)
    assume_priors(comparisons, model)
    model.prior = -float(np.log2(max(records, 2)))
    model.overlaps += find_overlaps(comparisons, statistics)
    return learn_strangers(corpus) if records > 1 else []


def learn_matches(
    corpus: Corpus,
    comparisons: Sequence[Comparison],
    blocks: Blocks,
    labels: Labels,
    by_chance: list[float],
    pool: Executor,
) -> None:
    """Then fills in how one entity's records compare, the prior and the rivals."""
    model, systems = corpus.model, corpus.records.systems
    if len(corpus.records) > 1:
        if any(comparison.role != "other" for comparison in comparisons):
            # Columns of no known meaning must earn their place, or enough of them would hide every match.
            for comparison in comparisons:
                model.odds[comparison.name].informative = comparison.role != "other"
        sample = TrainingSample.draw(corpus, blocks, labels, pool)
        untrained = model.model_copy(update={"frequencies": {}, "keys": []}).model_copy(deep=True)
        if implausible := _Training(systems, sample, model, by_chance).run():
            model.odds, model.rivals, model.prior = untrained.odds, untrained.rivals, untrained.prior
            model.fallback, model.system_pairs = implausible, []
            _Training(systems, sample, model, by_chance).run()
        if len(labels.same) and model.settings.prior_weight is None:
            _Training(systems, sample, model, by_chance).heed_answers(labels)
    if model.settings.prior_weight is not None:
        model.least_evidence = 0


class _Beliefs(NamedTuple):
    """What the model so far makes of the sample's pairs."""

    tables: Tables
    ratio: Floats
    odds: Floats
    """Of one entity, among competitors, and whatever was judged."""
    same: Floats
    rivals: Floats
    """By rival and pair, its probability."""
    certain: list[Floats]
    """By comparison and pair, `same` if the pair is certain without that comparison, and else nothing."""


class _Training:
    def __init__(
        self, systems: RecordSystems, sample: TrainingSample, model: MatchModel, by_chance: list[float]
    ) -> None:
        self.evidence, self.sample, self.model, self.by_chance = sample.excerpt.evidence, sample, model, by_chance
        self.records = len(systems.code)
        exclusive = systems.exclusive
        self.competition = Competition((exclusive[sample.left], exclusive[sample.right]), sample.left, sample.right)
        self.set_sizes = np.bincount(exclusive).astype(float)
        self.by_system = SystemCounts(systems, sample)
        self.sides = systems.take(np.concatenate((sample.left, sample.right)))

    def run(self) -> str | None:
        """Says what is implausible in the result, if anything is."""
        model = self.model
        model.iterations = 0
        # The rivals are counted first, or the first pairs to seem certain could be relatives.
        beliefs = self._settle(self._expect(), fixed=INDIVIDUAL_ROLES)
        if not model.fallback:
            beliefs = self._settle(beliefs, fixed=())
        self._set_least_evidence(beliefs)
        pairs = Pairs(beliefs.tables.roles, self.sample.found.level)
        certain = dict(zip((each.role for each in self.evidence.comparisons), beliefs.certain, strict=True))
        rivals = beliefs.rivals.sum(axis=0)
        model.unreliable = {} if model.fallback else self.by_system.unreliable(pairs, certain, beliefs.same, rivals)
        return _implausibility(pairs, beliefs.same, len(self.sample.known))

    def heed_answers(self, labels: Labels) -> None:
        sample, judged = self.sample, np.arange(len(self.sample.known))
        scorer = Scorer(self.evidence, self.model)
        left, right = (sample.excerpt.places(side[judged]) for side in (sample.left, sample.right))
        held = scorer.judge(sample.found.take(judged), None, left, right).bar != 0
        first, second = (sets[judged] for sets in self.competition.sets)
        held |= (first == second) & (first != 0)  # Of one duplicate-free system, however alike.
        weight = np.where(held, HELD, np.log2(self._expect().odds[judged] + 1e-30))
        learn_from_answers(self.model, self.evidence.comparisons, sample.found.level[:, judged], weight, labels)

    def _settle(self, beliefs: _Beliefs, fixed: Sequence[Role]) -> _Beliefs:
        """Iterates until the beliefs stand still. The `fixed` roles keep their m."""
        limits = _PRIORS["convergence"]
        for _ in range(limits["most_iterations"]):
            self._update_m(beliefs, fixed)
            self._update_rivals(beliefs)
            self._update_prior(beliefs)
            before, beliefs = beliefs.same, self._expect()
            self.model.iterations += 1
            self.model.converged = bool(np.abs(beliefs.same - before).sum() <= limits["settled"] * (before.sum() + 1))
            if self.model.converged:
                break
        return beliefs

    def _expect(self) -> _Beliefs:
        sample, tables = self.sample, Tables(self.evidence.comparisons, self.model)
        outcomes = zip(tables.ratios.values(), sample.found.level, sample.found.chance, strict=True)
        ratio = np.reshape([ratios.of(Outcome(*outcome)) for ratios, *outcome in outcomes], sample.found.level.shape)
        found, evidence = replace(sample.found, ratio=ratio), tables.weigher.evidence(ratio)
        first = np.arange(len(sample.left))
        terms = tables.systems.of_pairs(self.sides, None, first, first + len(first))
        against = tables.weigher.against(found, evidence, terms)
        odds = self.competition.contested(1 / against.sum(axis=0))
        same = odds / (1 + odds)
        same[: len(sample.known)] = sample.known
        least, full = _PRIORS["certainty"]["from"], _PRIORS["certainty"]["to"]
        certain: list[Floats] = []
        pairs = Pairs(tables.roles, found.level)
        for comparison in self.evidence.comparisons:
            if comparison.role in TEXT_ROLES:
                # A thing known by its text has nothing else to be certain by.
                certain.append(same)
                continue
            without = 1 / (1 + tables.weigher.against_without(comparison, found, against))
            if witnesses := _WITNESSES.get(comparison.role):
                without *= np.any([pairs.within(role, 0.5) for role in witnesses], axis=0)
            without[: len(sample.known)] = 1
            certain.append(same * np.clip((without - least) / (full - least), 0, 1))
        return _Beliefs(tables, ratio, odds, same, against[1:] / against.sum(axis=0) * (1 - same), certain)

    def _update_m(self, beliefs: _Beliefs, fixed: Sequence[Role]) -> None:
        rows = zip(self.evidence.comparisons, self.sample.found.level, beliefs.certain, self.by_chance, strict=True)
        for comparison, level, certain, by_chance in rows:
            if comparison.role in fixed:
                continue
            odds, levels = self.model.odds[comparison.name], comparison.levels
            seen = np.bincount(level, certain, len(comparison.names))[1:]
            strength = _STRENGTH["m_of_unknown_columns" if comparison.role == "other" else "m"]
            m = seen + strength * np.array([prior.m for prior in levels])
            m = np.minimum(m, m.sum() * np.array([prior.most for prior in levels]))
            odds.m = (m / [m[comparison.contexts == prior.context].sum() for prior in levels]).tolist()
            odds.forbids = forbids(comparison, seen[[prior.conflict for prior in levels]].sum(), seen.sum())
            if comparison.role == "other":
                odds.informative = _agrees_above_chance(seen[comparison.agrees[1:]].sum(), seen.sum(), by_chance)

    def _update_prior(self, beliefs: _Beliefs) -> None:
        records, all_pairs, same = self.records, self.sample.all_pairs, beliefs.same * self.sample.drawn
        open_share = self.competition.open_share(self.set_sizes, same * records * (records - 1) / 2 / all_pairs)
        self.model.prior = float(np.log2((same.sum() + 1) / (all_pairs * open_share + records)))
        if len(self.evidence.comparators) == 1:
            # One attribute cannot tell how many of its agreements are chance, so duplicates are taken to be common.
            self.model.prior = max(self.model.prior, -float(np.log2(records)))
        self.model.scarcity = float(np.log2((all_pairs + records) / (all_pairs * open_share + records)))
        self.model.system_pairs = self.by_system.pairs(beliefs.same, beliefs.rivals.sum(axis=0))

    def _update_rivals(self, beliefs: _Beliefs) -> None:
        drawn, found = self.sample.drawn, self.sample.found
        # Many rivals show that the data is large enough to have shown its duplicates too.
        strength = 1 + _STRENGTH["rival"] / (1 + beliefs.rivals[:, drawn].sum() / _STRENGTH["rival_halved_at"])

        def learnt_ratio(rival: Floats, prior: float) -> float:
            return float((rival[drawn].sum() + strength * prior) / (beliefs.same[drawn].sum() + strength))

        for (name, odds), probability in zip(self.model.rivals.items(), beliefs.rivals, strict=True):
            if name == SIBLINGS:
                odds.ratio = learnt_ratio(probability, PRIOR_RATIO)
                learn_leanings(self.evidence.comparisons, found.level, probability, self.model)
                continue
            rival = BY_NAME[name]
            odds.ratio = learnt_ratio(probability, rival.ratio)
            if rival.follows:
                leader = self.model.rivals.get(rival.follows)
                odds.ratio = max(odds.ratio, rival.ratio * (leader.ratio if leader else 1))
                for comparison in self.evidence.comparisons:
                    if leader and comparison.role in rival.shares and comparison.name in leader.shares:
                        odds.shares[comparison.name] = max(
                            rival.shares[comparison.role], leader.shares[comparison.name]
                        )
                continue
            for comparison, level, ratio in zip(self.evidence.comparisons, found.level, beliefs.ratio, strict=True):
                share = odds.shares.get(comparison.name, 0)
                if 0 < share < 1 and comparison.role not in rival.fixed:
                    weight = probability * (level != 0)
                    shared = (weight * share * ratio / (1 - share + share * ratio)).sum()
                    prior = _STRENGTH["share"] * rival.shares[comparison.role]
                    learnt = (shared + prior) / (weight.sum() + _STRENGTH["share"])
                    odds.shares[comparison.name] = float(min(learnt, _PRIORS["shares"]["most"]))

    def _set_least_evidence(self, beliefs: _Beliefs) -> None:
        limits = _PRIORS["least_evidence"]
        # A second look at a title does not make the usual match any richer.
        second_looks = np.array([each.conditional for each in self.evidence.comparisons], bool)[:, None]
        evidence = beliefs.tables.weigher.evidence(np.where(second_looks, 1, beliefs.ratio))
        usual = float(np.average(np.append(evidence, 0), weights=np.append(beliefs.same, 1e-9)))
        least = limits["bits"] + limits["more_in_a_small_file"] / (1 + self.records / limits["small_file"])
        self.model.least_evidence = min(least, max(usual * limits["share_of_usual"], 0))


def _agrees_above_chance(agreeing: float, compared: float, by_chance: float) -> bool:
    """Whether the certain matches fit a value that is often copied at least as well as one that is drawn afresh."""
    copied = np.array([0, *np.linspace(_PRIORS["informative"]["least_copied"], 0.99, 15)])
    chance = by_chance + (1 - by_chance) * copied
    fit = agreeing * np.log(chance) + (compared - agreeing) * np.log1p(-chance)
    return bool(np.logaddexp.reduce(fit[1:]) - np.log(len(fit) - 1) >= fit[0] - 0.1)


def _implausibility(pairs: Pairs, same: Floats, labelled: int) -> str | None:
    limits = _PRIORS["plausibility"]
    contradicted = (np.sum([pairs.differ(role) for role in INDIVIDUAL_ROLES], axis=0) >= 2)[labelled:]
    matches = same[labelled:].sum()
    share = same[labelled:] @ contradicted / max(matches, limits["least_matches"])
    if share <= limits["most_contradicted"]:
        return None
    return f"{share:.0%} of the pairs that it took for matches differ wholly in two identifying values"
