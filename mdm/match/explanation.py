"""Why a score is what it is: a level and a weight per comparison, the rival that came closest, the rule that fired."""

from dataclasses import dataclass, replace

import numpy as np

from mdm.match.arrays import Ints
from mdm.match.bars import REASONS
from mdm.match.comparing import Findings
from mdm.match.groups import Groups
from mdm.match.rules import NO_RULE
from mdm.match.scoring import Scorer, probability

_VISIBLE = 0.005
_ROUNDED = 0.02
"""Stored weights have two decimals."""


@dataclass(frozen=True)
class Step:
    name: str
    level: str
    weight: float


@dataclass(frozen=True)
class Explanation:
    weight: float
    probability: float
    steps: list[Step]
    """They add up to the weight: the prior, each comparison, then the corrections."""
    rival: str
    """The likeliest explanation other than one entity."""
    rule: str | None
    bar: str | None

    def totalling(self, weight: float | None, cause: str) -> "Explanation":
        """For a weight that rests on more than these two sides as they are. The `cause` accounts for the rest."""
        if weight is None or abs(weight - self.weight) <= _ROUNDED:
            return self
        steps = [*self.steps, Step("context", cause, weight - self.weight)]
        return replace(self, weight=weight, probability=float(probability(np.array(weight))), steps=steps)

    def __str__(self) -> str:
        steps = [f"{step.name}: {step.level} {step.weight:+.1f}" for step in self.steps if step.level != "missing"]
        return "; ".join([*steps, f"closest rival: {self.rival}"])


def explain(scorer: Scorer, groups: Groups, left: Ints, right: Ints) -> list[Explanation]:
    return _explained(scorer, scorer.compare_groups(groups, left, right), groups, left, right)


def explain_hopeful(scorer: Scorer, groups: Groups, left: Ints, right: Ints, floor: float) -> dict[int, Explanation]:
    """By the number of the pair, for those that could reach the floor."""
    findings = scorer.compare_groups(groups, left, right)
    if not len(hopeful := scorer.hopeful(findings, floor)):
        return {}
    found = _explained(scorer, findings.take(hopeful), groups, left.take(hopeful), right.take(hopeful))
    return dict(zip(hopeful.tolist(), found, strict=True))


def _explained(scorer: Scorer, findings: Findings, groups: Groups, left: Ints, right: Ints) -> list[Explanation]:
    systems, evidence, against = weighing = scorer.weigh(findings, groups, left, right)
    scores, weigher = scorer.judge(findings, groups, left, right, weighing), scorer.weigher
    bits, affinity = np.log2(findings.ratio), weigher.affinity(systems)
    weight = -np.log2(against.sum(axis=0))
    corrections = np.array(
        [affinity, evidence - bits.sum(axis=0), weight - evidence - weigher.prior - affinity, scores.weight - weight]
    )
    rows = zip(
        findings.level.T.tolist(), bits.T.tolist(), corrections.T.tolist(), against.argmax(axis=0).tolist(),
        probability(scores.weight).tolist(), *(array.tolist() for array in scores), strict=True,
    )  # fmt: skip
    explanations = []
    for levels, weights, (by_system, overlap, rivalry, overruled), closest, chance, total, bar, fired in rows:
        rule = None if fired == NO_RULE else scorer.rules.rules[fired].name
        steps = [Step("prior", "any two records", weigher.prior + by_system)]
        steps += [
            Step(comparison.name, comparison.names[level], weight)
            for comparison, level, weight in zip(weigher.comparisons, levels, weights, strict=True)
        ]
        extras = (("overlap", "counted once", overlap), ("rival", weigher.names[closest], rivalry))
        steps += [Step(*extra) for extra in extras if abs(extra[2]) > _VISIBLE]
        if rule:
            steps.append(Step("rule", rule, overruled))
        elif abs(overruled) > _VISIBLE:
            steps.append(Step("safeguard", REASONS[bar], overruled))
        explanations.append(
            Explanation(total, chance, steps, weigher.names[closest], rule, REASONS[bar] if bar else None)
        )
    return explanations
