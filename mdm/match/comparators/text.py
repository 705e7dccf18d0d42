"""Free text and business names, by the cosine of their character n-grams, weighted by rarity."""

from collections.abc import Callable
from functools import cached_property
from types import MappingProxyType

import numpy as np

from mdm.match import wording
from mdm.match.arrays import Digests, Floats, Ints, cross, is_first, items_of, offsets_of, where_true
from mdm.match.comparators.base import Comparator, Entries, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import Comparison, Level, Outcome, Role
from mdm.match.tokens import Pieces, numbered, split, squeezed
from mdm.match.values import Part
from mdm.match.vectors import Vectors

_STEPS = 10
_SAME, _REORDERED = 0.9999, 0.97
_MUCH_ALIKE = 6
"""The level of texts that are half alike."""
_LONG_TEXT = 100
_KEY_WORDS, _PAIRED_WORDS = 8, 4
_KEYS = (
    ("rare_words", 0.7, 1e-3), ("uncommon_words", 0.93, 1e-2), ("word_pairs", 0.8, 2e-6),
    ("start", 0.7, 1e-4), ("any_order", 0.4, 1e-6),
)  # fmt: skip
_MOST_BEARERS = {"rare_words": 10, "uncommon_words": 60}


def graded_levels(m: tuple[float, ...], u: tuple[float, ...]) -> tuple[Level, ...]:
    """From "same" down through tenths of similarity."""
    names = ["same", *(f"{100 - step * 10 - 10}% alike" for step in range(_STEPS - 1)), "different"]
    closeness = [1, *(0.9 - step / 10 for step in range(_STEPS))]
    levels = zip(names[1:], m[1:], u, np.round(closeness[1:], 1).tolist(), strict=True)
    return (Level("same", m[0], 1, 1, "value"), *(Level(*level, basis="graded") for level in levels))


TITLE = graded_levels(
    (0.3, 0.12, 0.11, 0.11, 0.1, 0.085, 0.07, 0.05, 0.03, 0.015, 0.01),
    (1e-5, 2e-5, 4e-5, 8e-5, 2e-4, 4e-4, 1e-3, 3e-3, 0.015, 0.98),
)
NUMBERS = graded_levels(
    (0.8, 0.005, 0.01, 0.015, 0.02, 0.02, 0.02, 0.02, 0.02, 0.02, 0.05),
    (3e-5, 5e-5, 1e-4, 2e-4, 3e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.99),
)
DETAIL = graded_levels(
    (0.15, 0.08, 0.08, 0.08, 0.08, 0.08, 0.08, 0.08, 0.08, 0.08, 0.13),
    (1e-4, 1e-4, 2e-4, 3e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.02, 0.97),
)


def _graded(
    vectors: Vectors, chance: Floats, a: Ints, b: Ints, least: Callable[[Ints, Ints], Floats] | None = None
) -> Outcome:
    both = where_true((vectors.size.take(a) > 0) & (vectors.size.take(b) > 0))
    a, b, outcome = a.take(both), b.take(both), Outcome(np.zeros(len(a), np.uint8), np.ones(len(a), np.float32))
    cosine = vectors.cosine(a, b)
    if least:
        close = where_true((cosine > 0.25) & (cosine < _REORDERED))
        cosine[close] = np.maximum(cosine[close], least(a.take(close), b.take(close)))
    step = np.clip((1 - cosine) * _STEPS, 0, _STEPS - 1e-3)
    outcome.level[both] = np.where(cosine > _SAME, 1, step.astype(np.uint8) + 2)
    outcome.chance[both] = np.where(cosine > _SAME, np.maximum(chance.take(a), chance.take(b)), np.exp2(step % 1 - 0.5))
    return outcome


class TextComparator(Comparator):
    defaults = MappingProxyType({"shortest": 0, "longest": 0})
    role: Role = "title"

    def arrange(self) -> None:
        self.part_name, self.part = next(iter(self.values.parts.items()))
        self.squeezed = squeezed(self.part.words)

    def prepare(self) -> None:
        words = self.part.words
        self.is_long = self.frequencies.has("long") or (
            not self.frequencies.has("short") and np.median(np.append(words.length[self.part.codes], 0)) > _LONG_TEXT
        )
        shortest = longest = 4 if self.is_long else 3
        shortest = min(max(int(self.number("shortest") or shortest), 1), 8)
        sizes = range(shortest, min(max(int(self.number("longest") or longest), shortest), 8) + 1)
        self.vectors = Vectors(self.squeezed, sizes, self.frequencies, "long" if self.is_long else "short")
        role: Role = "detail" if self.is_long else self.role
        self.comparisons = (Comparison(self.name, role, DETAIL if self.is_long else TITLE),)
        self.chance = self.chances("text", Part(self.part.codes, self.squeezed), Spread(1e-5, personal=True))
        if role == "title":
            # Siblings in a catalogue share most words, and differ in a model number.
            numbers, self.main_number = numbered(words)
            self.number_vectors = Vectors(numbers, range(3, 6), self.frequencies, "numbers")
            self.number_chance = self.chances("number", Part(self.part.codes, self.main_number), Spread(2e-5))
            self.comparisons += (
                Comparison(f"{self.name}.numbers", "model_number", NUMBERS),
                Comparison(f"{self.name}.words", "wording", wording.LEVELS),
            )

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        a, b = self.part.at(a, b)
        outcomes = [_graded(self.vectors, self.chance, a, b, self._least_alike)]
        if len(self.comparisons) > 1:
            outcomes += [self._numbers(a, b), self._wording(a, b, outcomes[0])]
        return outcomes

    def _least_alike(self, a: Ints, b: Ints) -> Floats:
        """N-grams make too much of another word order, and of one slip in a short name."""
        length = np.maximum(self.squeezed.length.take(a), self.squeezed.length.take(b))
        slip = (self.squeezed.edits(a, b, 1) == 1) * (1 - 2 / length) * (self.role == "business_name")
        return np.where(self._any_order.take(a) == self._any_order.take(b), _REORDERED, slip)

    def _numbers(self, a: Ints, b: Ints) -> Outcome:
        """The numbers are the same if one text's main number is in the other, perhaps with a suffix."""
        outcome = _graded(self.number_vectors, self.number_chance, a, b)
        close = where_true((outcome.level > 1) & (outcome.level <= _STEPS))
        held = np.zeros(len(a), bool)
        chance = np.ones(len(a), np.float32)
        for x, y in ((a.take(close), b.take(close)), (b.take(close), a.take(close))):
            found = np.strings.find(self.squeezed.text.take(y), self.main_number.text.take(x)) >= 0
            # A stray "1080p" must not speak for a text whose partner has a longer number.
            found &= 2 * self.main_number.length.take(x) > self.main_number.length.take(y)
            held[close[found]] = True
            chance[close[found]] = np.minimum(chance[close[found]], self.number_chance.take(x[found]))
        outcome.level[held], outcome.chance[held] = 1, chance[held]
        return outcome

    def _wording(self, a: Ints, b: Ints, text: Outcome) -> Outcome:
        level = np.zeros(len(a), np.uint8)
        alike = where_true((text.level >= 1) & (text.level <= _MUCH_ALIKE))
        texts = (self.part.words.strings(side.take(alike)) for side in (a, b))
        level[alike] = list(map(wording.compare_wording, *texts))
        return Outcome(level, np.ones(len(a), np.float32))

    def key_hints(self) -> list[KeyHint]:
        trust = 0.5 if self.is_long else 1
        return [KeyHint(part, {"text": 0.99, part: chance * trust}, collision) for part, chance, collision in _KEYS]

    def derived_parts(self) -> list[str]:
        return ["any_order", "rare_words", "uncommon_words", "word_pairs", "start"]

    def derived(self, part: str) -> Entries:
        count = len(self.squeezed)
        if part == "start":
            return Entries(self.values.record, self.squeezed.prefixes(8).digest.take(self.part.codes))
        if part == "any_order":
            return Entries(self.values.record, self._any_order.take(self.part.codes))
        words, bearers, rank = self._ranked_words
        if part == "word_pairs":
            rarest = where_true(rank < _PAIRED_WORDS)
            code, digest = words.code.take(rarest), words.digest.take(rarest)
            code, i, j = cross(offsets_of(code, count), np.arange(count), np.arange(count))
            pieces = Pieces(code[i < j], digest.take(i[i < j]) + digest.take(j[i < j]))
        else:
            kept = (bearers <= _MOST_BEARERS[part]) & (rank < _KEY_WORDS)
            pieces = Pieces(words.code[kept], words.digest[kept])
        row, position = items_of(offsets_of(pieces.code, count), self.part.codes.astype(np.intp))
        return Entries(self.values.record.take(row), pieces.digest.take(position))

    @cached_property
    def _words(self) -> Pieces:
        return split(self.part.words)

    @cached_property
    def _any_order(self) -> Digests:
        total = np.zeros(len(self.squeezed), np.uint64)
        np.add.at(total, *self._words)
        return total

    @cached_property
    def _ranked_words(self) -> tuple[Pieces, Floats, Ints]:
        """Each text's words from the rarest, with the number of texts that hold each and its rank in its own."""
        code, digest = self._words
        bearers = self.frequencies.of("words", digest).counts_of(digest)
        order = np.lexsort((digest, bearers, code))
        order = order[is_first(code.take(order)) | is_first(digest.take(order))]
        code = code.take(order)
        rank = np.arange(len(code)) - offsets_of(code, len(self.squeezed)).take(code)
        return Pieces(code, digest.take(order)), bearers.take(order), rank
