"""Short strings, graded by a similarity measure or by a plug-in."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, JaroWinkler

from mdm.match.arrays import Floats, Ints, pack, unpack, where_true
from mdm.match.comparators.exact import ExactComparator
from mdm.match.levels import Comparison, Outcome, exact_levels
from mdm.match.priors import prior_levels
from mdm.match.words import Words
from mdm.model.mistakes import must_be_one_of
from mdm.model.plugins import load_plugin

# Each scorer with its top score.
MEASURES: Mapping[str, tuple[Callable[..., Any], float]] = {
    "jaro_winkler": (JaroWinkler.similarity, 1),
    "levenshtein": (OSA.normalized_similarity, 1),
    "token_sort": (fuzz.token_sort_ratio, 100),
    "token_set": (fuzz.token_set_ratio, 100),
}

LEVELS = prior_levels("things", "string")
SAME, CLOSE, SIMILAR, DIFFERENT = range(1, 5)


def similarity(words: Words, a: Ints, b: Ints, measure: str) -> Floats:
    scorer, top = MEASURES[measure]
    return np.asarray(words.score(a, b, scorer) / top)


class StringComparator(ExactComparator):
    defaults: ClassVar[Mapping[str, float | str]] = MappingProxyType(
        {"measure": "levenshtein", "close": 0.8, "similar": 0.6}
    )

    def prepare(self) -> None:
        super().prepare()
        measure = str(self.parameters.get("measure", "levenshtein"))
        must_be_one_of(measure, MEASURES, "measure", "attributes", self.name, "parameters", "measure")
        self.comparisons = (Comparison(self.name, "other", LEVELS),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        a, b = self.part.at(a, b)
        level = exact_levels(a, b, DIFFERENT)
        rest = where_true(level == DIFFERENT)
        if self.comparisons[0].role == "option" and "function" not in self.parameters:
            # XL is not nearly XXL, nor 1994 nearly 1995.
            level[rest[self.same_options(a.take(rest), b.take(rest))]] = SAME
        else:
            alike = self.similarity(a.take(rest), b.take(rest))
            level[rest[alike >= self.number("similar")]] = SIMILAR
            level[rest[alike >= self.number("close")]] = CLOSE
        return [Outcome(level, np.maximum(self.chance.take(a), self.chance.take(b)))]

    def similarity(self, a: Ints, b: Ints) -> Floats:
        words = self.part.words
        close = where_true(words.may_resemble(a, b)) if not self._tuned() else np.arange(len(a))
        alike = np.zeros(len(a), np.float32)
        alike[close] = similarity(words, a.take(close), b.take(close), str(self.parameters["measure"]))
        return alike

    def _tuned(self) -> bool:
        """The letters in common rule out a pair only at the default settings."""
        return self.parameters != self.defaults


class PluginComparator(StringComparator):
    """A user's function of two differing standard values, which returns their similarity from 0 to 1."""

    defaults: ClassVar[Mapping[str, float | str]] = MappingProxyType({"function": "", "close": 0.8, "similar": 0.6})

    def arrange(self) -> None:
        self.function = load_plugin("comparator", str(self.parameters["function"]))

    def similarity(self, a: Ints, b: Ints) -> Floats:
        pairs, position = np.unique(pack(np.minimum(a, b), np.maximum(a, b)), return_inverse=True)
        texts = zip(*map(self.part.words.strings, unpack(pairs)), strict=True)
        return np.array([self.function(*sorted(pair)) for pair in texts], np.float32).take(position)
