"""Free text and business names, by the cosine of their character n-grams, weighted by rarity."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from types import MappingProxyType

import numpy as np

from mdm.match import wording
from mdm.match.arrays import Digests, Floats, Ints, cross, is_first, items_of, offsets_of, where_true
from mdm.match.comparators.base import Comparator, Entries, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import MISSING, Comparison, Level, Levels, Outcome, Role
from mdm.match.priors import prior_levels, priors
from mdm.match.terms import read_terms
from mdm.match.tokens import Pieces, numbered, split, squeezed
from mdm.match.values import Part, Values
from mdm.match.vectors import Vectors
from mdm.match.words import Words

_STEPS = 10
_SAME, _REORDERED = 0.9999, 0.97
_SOMEWHAT_ALIKE, _MUCH_ALIKE = 9, 6
"""The last levels at which titles, and other texts, are compared term by term."""
_LONG_TEXT = 100
_COMMONPLACE = 30
"""More titles than one thing is known by."""
_KEY_WORDS, _PAIRED_WORDS = 8, 4
_PRIORS = priors("things")
_MOST_BEARERS = {"rare_words": 10, "uncommon_words": 60}


def graded_levels(m: tuple[float, ...], u: tuple[float, ...]) -> tuple[Level, ...]:
    """From "same" down through tenths of similarity."""
    names = ["same", *(f"{100 - step * 10 - 10}% alike" for step in range(_STEPS - 1)), "different"]
    closeness = [1, *(0.9 - step / 10 for step in range(_STEPS))]
    levels = zip(names[1:], m[1:], u, np.round(closeness[1:], 1).tolist(), strict=True)
    return (Level("same", m[0], 1, 1, "value"), *(Level(*level, basis="graded") for level in levels))


TITLE, NUMBERS, DETAIL = (
    graded_levels(_PRIORS[name]["m"], _PRIORS[name]["u"]) for name in ("title", "numbers", "detail")
)
COVERAGE = prior_levels("things", "coverage")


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


def are_long(lengths: Ints) -> bool:
    return bool(np.median(np.append(lengths, np.int16(0))) > _LONG_TEXT)


class TextComparator(Comparator):
    defaults = MappingProxyType({"shortest": 0, "longest": 0})
    context: Sequence[Values] = ()
    """The records' other short values, which may hold words of their titles."""

    def arrange(self) -> None:
        self.part_name, self.part = next(iter(self.values.parts.items()))
        self.squeezed = squeezed(self.part.words)

    def prepare(self) -> None:
        words = self.part.words
        self.is_long = self.frequencies.has("long") or (
            not self.frequencies.has("short") and are_long(words.length[self.part.codes])
        )
        shortest = longest = 4 if self.is_long else 3
        shortest = min(max(int(self.number("shortest") or shortest), 1), 8)
        sizes = range(shortest, min(max(int(self.number("longest") or longest), shortest), 8) + 1)
        self.vectors = Vectors(self.squeezed, sizes, self.frequencies, "long" if self.is_long else "short")
        role: Role = "detail" if self.is_long else "title"
        self.comparisons = (Comparison(self.name, role, DETAIL if self.is_long else TITLE),)
        spread = Spread(_PRIORS["title"]["same_by_chance"], personal=True)
        self.chance = self.chances("text", Part(self.part.codes, self.squeezed), spread)
        if role == "title":
            # Siblings in a catalogue share most words, and differ in a model number.
            numbers, self.main_number = numbered(words)
            self.number_vectors = Vectors(numbers, range(3, 6), self.frequencies, "numbers")
            spread = Spread(_PRIORS["numbers"]["same_by_chance"])
            self.number_chance = self.chances("number", Part(self.part.codes, self.main_number), spread)
            self.word_counts = self.frequencies.of("words", self._words.digest)
            self.comparisons += (
                Comparison(f"{self.name}.numbers", "model_number", NUMBERS),
                Comparison(f"{self.name}.words", "wording", wording.LEVELS, conditional=True),
                Comparison(f"{self.name}.coverage", "coverage", COVERAGE, conditional=True),
            )

    def describe(self, role: Role) -> None:
        """Make this short text something other than a title."""
        text, numbers, words, _ = self.comparisons
        words = replace(words, levels=tuple(replace(level, clash=False) for level in words.levels))
        self.comparisons = (
            replace(text, role=role),
            *(replace(each, role="detail_wording") for each in (numbers, words)),
        )

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        rows, (a, b) = (a, b), self.part.at(a, b)
        outcomes = [_graded(self.vectors, self.chance, a, b, self._least_alike)]
        if len(self.comparisons) > 1:
            outcomes.append(self._numbers(a, b))
            outcomes += self._wording(*rows, outcomes[0].level, outcomes[1].level)
        return outcomes[: len(self.comparisons)]

    def _least_alike(self, a: Ints, b: Ints) -> Floats:
        """N-grams make too much of another word order."""
        return np.where(self._any_order.take(a) == self._any_order.take(b), _REORDERED, 0)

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

    def _wording(self, a: Ints, b: Ints, text: Levels, numbers: Levels) -> list[Outcome]:
        """For pairs of rows, how their terms differ, and how much of one the other has."""
        levels = np.zeros((2, len(a)), np.uint8)
        last = _SOMEWHAT_ALIKE if self.comparisons[0].role == "title" else _MUCH_ALIKE
        alike = where_true((text >= 1) & (text <= last))
        if len(alike):
            rows, position = np.unique(np.concatenate((a.take(alike), b.take(alike))), return_inverse=True)
            titles, rarity = self._titles(rows)
            hardly_alike = (text.take(alike) > _MUCH_ALIKE) & np.isin(numbers.take(alike), (MISSING, len(NUMBERS)))
            left, right = (map(titles.__getitem__, side) for side in position.reshape(2, -1).tolist())
            found = map(wording.compare_wording, left, right, repeat(rarity), hardly_alike.tolist())
            level, share = np.fromiter(found, np.dtype((float, 2)), len(alike)).T
            levels[0, alike] = level
            levels[1, alike] = 1 + (share[:, None] < _PRIORS["coverage"]["least_shares"]).sum(axis=1)
        return [Outcome(level, np.ones(len(a), np.float32)) for level in levels]

    def _titles(self, rows: Ints) -> tuple[list[wording.Title], wording.Rarity]:
        read = list(map(read_terms, self.part.words.strings(self.part.codes.take(rows))))
        contexts: list[set[str]] = [set() for _ in read]
        for values in self.context:
            holders, held = values.rows_of(self.values.record.take(rows))
            for holder, text in zip(holders.tolist(), values.texts(held), strict=True):
                contexts[holder].update(read_terms(text).every, [text.replace(" ", "")])
        rarity = self._rarity(list({term for terms in read for term in terms.every}))
        pairs = zip(read, contexts, strict=True)
        return [wording.Title(terms, rarity.of(terms.every), context) for terms, context in pairs], rarity

    def _rarity(self, terms: list[str]) -> wording.Rarity:
        counts = self.word_counts.counts_of(split(Words.of(["", *terms])).digest)
        bits = np.log2((self.vectors.texts + 4) / np.maximum(counts, 2) + 1)
        established = {terms[number] for number in where_true(counts).tolist()}
        commonplace = {terms[number] for number in where_true(counts >= _COMMONPLACE).tolist()}
        return wording.Rarity(dict(zip(terms, bits.tolist(), strict=True)), established, commonplace)

    def key_hints(self) -> list[KeyHint]:
        keys = _PRIORS["text_keys"]
        trust = keys["trust_in_long_texts"] if self.is_long else 1
        return [
            KeyHint(part, {"text": keys["both_present"], part: chance * trust}, collision)
            for part, chance, collision in keys["parts"]
        ]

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
