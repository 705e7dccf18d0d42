"""Deterministic rules, tried in order beside the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from mdm.match.arrays import Bools, Ints, cross, where_true
from mdm.match.comparators.base import Comparator
from mdm.match.comparators.string import similarity
from mdm.match.evidence import Evidence
from mdm.match.groups import Groups
from mdm.match.levels import Comparison, Levels
from mdm.model.matching import Rule, Similar
from mdm.model.mistakes import must_be_one_of

NO_RULE = -1


@dataclass(frozen=True)
class _TextCondition:
    comparator: Comparator
    part: str
    similar: Similar

    def holds(self, groups: Groups | None, left: Ints, right: Ints) -> Bools:
        values = self.comparator.values
        offsets, row = groups.holdings(values)[:2] if groups else (values.offsets, np.arange(len(values)))
        pair, i, j = cross(offsets, left, right)
        part = values.parts[self.part]
        a, b = part.at(row.take(i), row.take(j))
        alike = (
            (similarity(part.words, a, b, self.similar.measure) >= self.similar.at_least - 1e-6) & (a != 0) & (b != 0)
        )
        return np.bincount(pair[alike], minlength=len(left)) > 0


class RuleBook:
    def __init__(self, rules: Sequence[Rule], evidence: Evidence) -> None:
        self.rules = rules
        self._levels: list[list[tuple[int, Bools]]] = [[] for _ in rules]
        self._texts: list[list[_TextCondition]] = [[] for _ in rules]
        for number, (rule, levels, texts) in enumerate(zip(rules, self._levels, self._texts, strict=True)):
            place = ("rules", number, "when")
            for name, condition in rule.when.items():
                if isinstance(condition, Similar):
                    texts.append(_TextCondition(*_find_part(evidence, name, *place), condition))
                else:
                    index = evidence.index(name, *place)
                    levels.append((index, allowed_levels(evidence.comparisons[index], condition, *place, name)))

    def first_fired(self, level: Levels, groups: Groups | None, left: Ints, right: Ints) -> Ints:
        """Per pair, the number of the first rule whose conditions all hold."""
        fired = np.full(len(left), NO_RULE, np.int16)
        for number, (levels, texts) in enumerate(zip(self._levels, self._texts, strict=True)):
            # Levels are already known, so they thin out the pairs before any text is compared.
            pairs = where_true(fired == NO_RULE)
            for index, allowed in levels:
                pairs = pairs[allowed.take(level[index].take(pairs))]
            for text in texts:
                pairs = pairs[text.holds(groups, left.take(pairs), right.take(pairs))] if len(pairs) else pairs
            fired[pairs] = number
        return fired


def allowed_levels(comparison: Comparison, condition: str | list[str], *place: str | int) -> Bools:
    closeness = comparison.closeness
    choices = {name: np.array(comparison.names) == name for name in comparison.names} | {
        "missing": ~comparison.compared,
        "exact": closeness == 1,
        "fuzzy": closeness >= 0.5,
        "different": closeness < 0.5,
    }
    names = [condition] if isinstance(condition, str) else condition
    for name in names:
        must_be_one_of(name, choices, "outcome", *place)
    return reduce(np.logical_or, (choices[name] for name in names), np.zeros(len(closeness), bool))


def _find_part(evidence: Evidence, name: str, *place: str | int) -> tuple[Comparator, str]:
    parts: dict[str, tuple[Comparator, str]] = {}
    for comparator in evidence.comparators:
        held_parts = comparator.values.parts
        parts |= {f"{comparator.name}.{part}": (comparator, part) for part in held_parts}
        if held_parts and (len(held_parts) == 1 or comparator.attribute.kind == "business_name"):
            parts[comparator.name] = (comparator, next(iter(held_parts)))
    must_be_one_of(name, parts, "part with text", *place, name)
    return parts[name]
