"""How two alike titles differ, term by term. One term in the place of another marks a variant: a size, a colour."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache
from itertools import product
from math import fsum
from string import ascii_lowercase
from typing import NamedTuple

from rapidfuzz.distance import OSA, LCSseq

from mdm.match.business.vocabulary import are_two_terms
from mdm.match.priors import prior_levels
from mdm.match.terms import Terms, read_terms, vocabulary

LEVELS = prior_levels("things", "wording")
SAME, SAME_MODEL, MORE, REWORDED, OPTION, OPTION_ADDED, REPLACED, OTHER_NUMBER, OTHER_OPTION = range(1, 10)
_REPLACEMENT = 2
"""The most words on each side of a replacement, as in "sky blue" for "sand"."""
_WORTH_A_SEARCH = 0.35
_TERM_OF_ART, _LONG_WORD = 6, 7
_YEAR = re.compile(r"\b(?:19|20)\d\d(?=[a-c]?\b)")
_ENDINGS = ("s", "es", "d", "ed", "ing")
_VOWELS = frozenset("aeiou")
_SYLLABLE = re.compile("[aeiou]+")
_MOST_SYLLABLES = 3
"""Of an abbreviation."""


class Rarity(NamedTuple):
    """Of the terms of the titles at hand."""

    bits: Mapping[str, float]
    established: Set[str]
    """So many titles hold these that they are hardly typing errors."""
    commonplace: Set[str]
    """So many hold these that they name a material or a standard, such as SS304, and no model."""

    def of(self, terms: Iterable[str]) -> float:
        return fsum(map(self.bits.__getitem__, terms))


class Title(NamedTuple):
    terms: Terms
    bits: float
    context: Set[str]
    """The terms of the record's other short values. One source puts in the title what another has a column for."""


class _Difference:
    """What is left of two titles when the terms that they share are taken away."""

    def __init__(self, a: Terms, b: Terms, left_a: Set[str], left_b: Set[str]) -> None:
        self.a, self.b, self.left_a, self.left_b = a, b, left_a, left_b
        self.numbers_a, self.numbers_b = left_a & a.model_numbers, left_b & b.model_numbers
        self.words_a, self.words_b = left_a - self.numbers_a, left_b - self.numbers_b

    def is_only_change(self) -> bool:
        """All the rest stands in the same order, as it does down a price list."""
        rest_a = [term for term in self.a.order if term not in self.left_a]
        return rest_a == [term for term in self.b.order if term not in self.left_b]

    def is_small_addition(self) -> bool:
        if self.numbers_a or self.numbers_b:
            return not (self.words_a or self.words_b) and self.is_only_change()
        return (
            not (self.words_a and self.words_b)
            and len(self.words_a | self.words_b) <= _REPLACEMENT
            and self.is_only_change()
        )

    def is_replacement(self) -> bool:
        are_few = 0 < len(self.words_a) <= _REPLACEMENT and 0 < len(self.words_b) <= _REPLACEMENT
        return are_few and self._is_in_one_place()

    def _is_in_one_place(self) -> bool:
        """The words that differ stand beside the same term, or at the same end."""
        return not _neighbours(self.a, self.words_a).isdisjoint(_neighbours(self.b, self.words_b))

    def is_suffixed(self) -> bool:
        """One has the other's model number with an ending, which often stands for a colour."""
        sides = (self.numbers_a, self.b.model_numbers), (self.numbers_b, self.a.model_numbers)
        return any(x.startswith(y) for numbers, others in sides for x in numbers for y in others)

    def in_one_series(self) -> list[tuple[str, str]]:
        pairs = product(self.numbers_a, self.numbers_b)
        return [(x, y) for x, y in pairs if OSA.distance(x, y, score_cutoff=2) <= 2 and x not in y and y not in x]

    def has_other_numbers(self) -> bool:
        return _has_number(self.words_a) and _has_number(self.words_b)

    def shares_a_model(self, rarity: Rarity) -> bool:
        shared = (self.a.model_numbers - self.numbers_a) | (self.b.model_numbers - self.numbers_b)
        shared -= rarity.established if self.has_other_numbers() else rarity.commonplace
        if not shared or (self.numbers_a and self.numbers_b) or self.is_suffixed():
            return False
        if self.a.order[-1] == self.b.order[-1] in shared or not self.is_only_change():
            return True
        # Words that are only added, or put in another's place, name a part or a variant of that model.
        return bool(self.words_a and self.words_b) and not self._is_in_one_place()

    def names_an_option(self) -> bool:
        known, words = vocabulary(), self.words_a | self.words_b
        options = known.qualifiers, known.kind, self.a.amounts, self.b.amounts
        return self.is_suffixed() or not all(map(words.isdisjoint, options))


def compare_wording(a: Title, b: Title, rarity: Rarity, hardly_alike: bool) -> tuple[int, float]:
    """The level, and the greater share of either title that the other record has, with rare terms counting most."""
    if hardly_alike:
        # Most such pairs are strangers, and not worth a search for slips and abbreviations.
        outright = rarity.of(a.terms.every & b.terms.every) / (min(a.bits, b.bits) or 1)
        if outright < _WORTH_A_SEARCH:
            return REWORDED, outright
    spare_a, spare_b = _unanswered(a.terms, b.terms, rarity.established)
    left_a, left_b = _outside(spare_a, b.context, rarity.established), _outside(spare_b, a.context, rarity.established)
    lacking = min(rarity.of(left_a) / a.bits, rarity.of(left_b) / b.bits) if left_a and left_b else 0
    if not (spare_a or spare_b):
        level = OTHER_OPTION if _other_option(a.terms, b.terms) or _say_otherwise(a.terms, b.terms) else SAME
    else:
        in_titles = _Difference(a.terms, b.terms, spare_a, spare_b)
        level = _level(in_titles, _Difference(a.terms, b.terms, left_a, left_b), rarity)
    return level, 1 - lacking


def same_option(a: str, b: str) -> bool:
    """Whether two sizes, colours or model numbers are one, however each is written."""
    if a.replace(" ", "") == b.replace(" ", "") or set(_YEAR.findall(a)) & set(_YEAR.findall(b)):
        return True
    short, long = sorted((a, b), key=len)
    if short == long[2:] and _YEAR.fullmatch(long):
        return True
    return not any(_unanswered(read_terms(a), read_terms(b), frozenset()))


def _level(in_titles: _Difference, in_records: _Difference, rarity: Rarity) -> int:
    """The second leaves out the terms that the other record has in a column."""
    if _other_option(in_titles.a, in_titles.b):
        return OTHER_OPTION
    replaced, series = in_titles.is_replacement(), in_titles.in_one_series()
    if (replaced or series) and in_titles.is_only_change():
        words_a, words_b = in_titles.words_a, in_titles.words_b
        if (series and len(words_a) == len(words_b) <= _REPLACEMENT) or _kinds(words_a) & _kinds(words_b):
            return OTHER_OPTION
        if not series:
            # In a large catalogue, the same slip is made often enough to pass for a word.
            return REWORDED if _may_be_slips(words_a, words_b) else REPLACED
    left = in_records
    if not (left.left_a or left.left_b):
        return SAME
    if left.shares_a_model(rarity):
        return SAME_MODEL
    if left.has_other_numbers():
        # Where much else differs too, the two numbers need not be of one thing.
        return OTHER_NUMBER if min(len(left.words_a), len(left.words_b)) <= _REPLACEMENT else OPTION
    if series:
        # Sellers end one model number in different ways: BK or BL for black.
        return (
            OPTION if all(x.rstrip(ascii_lowercase) == y.rstrip(ascii_lowercase) for x, y in series) else OTHER_NUMBER
        )
    if replaced:
        return REPLACED
    if left.names_an_option():
        return OPTION_ADDED if in_titles.is_small_addition() else OPTION
    if left.left_a and left.left_b:
        return REWORDED
    words = left.words_a | left.words_b
    return OPTION if words and all(word[0].isdigit() or len(word) == 1 for word in words) else MORE


def _unanswered(a: Terms, b: Terms, established: Set[str]) -> tuple[Set[str], Set[str]]:
    """The terms of each that the other lacks, even mistyped, abbreviated, spaced otherwise or in another unit."""
    only_a, only_b = a.every - b.every, b.every - a.every
    answered: set[str] = set()
    for terms, only, other in ((a, only_a, b), (b, only_b, a)):
        for term in only:
            if term in other.joined:
                answered.update(other.joined[term], (term,))
            elif term in terms.amounts and terms.amounts[term] in other.amounts.values():
                answered.add(term)
    only_a, only_b = only_a - answered, only_b - answered
    for x in only_a:
        for y in only_b:
            if (x[0] == y[0] or x[-1] == y[-1]) and _one_word(x, y, x in established, y in established):
                answered.update((x, y))
    return only_a - answered, only_b - answered


@lru_cache(1 << 16)
def _one_word(a: str, b: str, a_is_established: bool, b_is_established: bool) -> bool:
    known = vocabulary()
    (short, established), (long, _) = sorted(((a, a_is_established), (b, b_is_established)), key=lambda x: len(x[0]))
    if not (a.isalpha() and b.isalpha()):
        # A model number may go without the letters of its series.
        return len(short) > 3 and long.endswith(short) and long.removesuffix(short).isalpha()
    if a in known.kind and b in known.kind:
        return False
    if _are_other_substances(a, b):
        return False
    if long.removeprefix(short) in _ENDINGS:
        return len(short) > 2
    if len(short) == 1:
        return long[0] == short and known.kind.get(long) == "size" and len(long) > 4
    if long.startswith(short):
        return len(long) > 3 and short not in known.kind and not (a_is_established and b_is_established)
    is_contracted = short[0] == long[0] and LCSseq.similarity(short, long) == len(short)
    is_contracted &= len(_SYLLABLE.findall(short)) <= _MOST_SYLLABLES  # Prednisone is not short for prednisolone.
    if is_contracted and (not established or _VOWELS.isdisjoint(short[1:])):
        return True
    if a[:-1] == b[:-1] and a_is_established == b_is_established:
        # Codes of one series differ in their last letter.
        return False
    if len(long) < 4 or (a_is_established and b_is_established and len(short) < _LONG_WORD):
        return False
    most = 1 + (len(short) >= _LONG_WORD and a_is_established != b_is_established)
    # A slip seldom turns one long word into another: nitrate and nitrite.
    return OSA.distance(a, b, score_cutoff=2) <= most and not (len(short) >= _TERM_OF_ART and are_two_terms(a, b))


def _are_other_substances(a: str, b: str) -> bool:
    return any(a[:-size] == b[:-size] and {a[-size:], b[-size:]} in vocabulary().endings for size in (2, 3))


def _other_option(a: Terms, b: Terms) -> bool:
    """Each has a colour, or a volume, that the other lacks."""
    for kind, options in a.options.items():
        if kind in b.options and not (options <= b.options[kind] or options >= b.options[kind]):
            return True
    return False


def _say_otherwise(a: Terms, b: Terms) -> bool:
    """With the same terms: 6' and 6", 2 pole 4 way and 4 pole 2 way, or HDMI to VGA and VGA to HDMI."""
    if len(a.marks) == len(b.marks) and a.marks != b.marks:
        return True
    if a.order == b.order or a.every != b.every or len(a.order) != len(b.order):
        return False
    if a.leads_from and b.leads_from and a.leads_from != b.leads_from:
        return True
    return all(x == y or (x[0] + y[0]).isdigit() for x, y in zip(a.order, b.order, strict=True))


def _outside(spare: Set[str], context: Set[str], established: Set[str]) -> Set[str]:
    """The terms that the other record has in no column, even mistyped or as an initial."""
    left = spare - context
    if len(left) == len(spare):
        return left
    return {
        term
        for term in left
        if not any(
            term[0] == other[0]
            and (len(term) == 1 or _one_word(term, other, term in established, other in established))
            for other in context
            if other.isalpha()
        )
    }


def _may_be_slips(words_a: Set[str], words_b: Set[str]) -> bool:
    return len(words_a) == len(words_b) and all(
        any(_one_word(x, y, False, True) or _one_word(x, y, True, False) for y in words_b) for x in words_a
    )


def _neighbours(terms: Terms, words: Set[str]) -> set[tuple[int, str]]:
    padded = ("", *terms.order, "")
    return {(side, padded[padded.index(word) + side]) for word in words for side in (-1, 1)}


def _has_number(words: Set[str]) -> bool:
    return any(word[0].isdigit() for word in words)


def _kinds(words: Set[str]) -> set[str]:
    kind = vocabulary().kind
    return {"size" if word[0].isdigit() or len(word) == 1 else kind.get(word, "") for word in words} - {""}
