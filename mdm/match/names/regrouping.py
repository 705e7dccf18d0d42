"""Picks the few pairs of names that may be split differently over their fields, and compares them word by word."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, where_true
from mdm.match.levels import MISSING, Outcome
from mdm.match.names.alignment import align
from mdm.match.names.spellings import consonants
from mdm.match.names.vocabulary import (
    AS_MIDDLE,
    FAMILY_DIFFERENT,
    FAMILY_PART,
    FAMILY_RESPELT,
    FAMILY_TYPO,
    RESPELT,
    SAME,
    SHORT,
    Names,
    Vocabulary,
)
from mdm.match.priors import prior_levels, priors
from mdm.match.words import Words

_GIVEN_CLOSENESS = np.array([np.nan, *(level.closeness for level in prior_levels("person_name", "given"))])
_GIVEN_AGREES, _GIVEN_DIFFERS = _GIVEN_CLOSENESS > 0.75, _GIVEN_CLOSENESS < 0.45
_FAMILY_AGREES = np.isin(np.arange(FAMILY_RESPELT + 1), (SAME, FAMILY_TYPO, FAMILY_RESPELT))
_TURNED_DOUBT = priors("person_name")["swaps"]["both_agree"]
# What a row has that another may hold in other fields.
_FORENAMES, _FAMILY_NAMES, _MIDDLE_NAME, _NO_GIVEN_NAME = (np.uint8(1 << bit) for bit in range(4))


class Regrouper:
    def __init__(self, vocabulary: Vocabulary, names: Names, vocabulary_of: Callable[[Words], Vocabulary]) -> None:
        """`names` are those of every row."""
        self._vocabulary, self._names, self._vocabulary_of = vocabulary, names, vocabulary_of
        self._words = vocabulary.words
        self._compound = np.strings.find(self._words.text, b" ") >= 0
        self._traits = (
            (self._compound.take(names.given) | self._compound.take(names.middle)) * _FORENAMES
            | self._compound.take(names.family) * _FAMILY_NAMES
            | (self._words.length > 1).take(names.middle) * _MIDDLE_NAME
            | (names.given == 0) * _NO_GIVEN_NAME
        )

    def look_again(self, a: Ints, b: Ints, outcomes: list[Outcome], swapped: Ints) -> None:
        """Corrects the outcomes for the given, family and middle names of pairs of rows."""
        traits = self._traits.take(a) | self._traits.take(b)
        if not traits.any():
            return
        given, family = outcomes[0].level, outcomes[1].level
        settled = (given == SAME) & (family == SAME) & (traits & _FORENAMES == 0)
        unrelated = (family == FAMILY_DIFFERENT) & (traits & (_FORENAMES | _FAMILY_NAMES) == 0)
        open_pairs = (traits != 0) & ~settled & ~unrelated
        crossed = np.zeros(len(a), bool)
        crossed[swapped] = True
        at = where_true(open_pairs)
        if not len(at):
            return
        left, right = self._names.take(a.take(at)), self._names.take(b.take(at))
        chosen = where_true(self._may_gain(left, right, traits.take(at), given.take(at), family.take(at), crossed[at]))
        if len(chosen):
            self._realign(left.take(chosen), right.take(chosen), outcomes, at.take(chosen))

    def _may_gain(self, a: Names, b: Names, traits: Ints, given: Ints, family: Ints, crossed: Bools) -> Bools:
        given_agrees, family_agrees = _GIVEN_AGREES.take(given), _FAMILY_AGREES.take(family)
        has_middle, wanted = traits & _MIDDLE_NAME != 0, np.zeros(len(traits), bool)
        if (traits & (_FORENAMES | _FAMILY_NAMES)).any():
            same_forenames = (a.given == b.given) & ((a.middle == b.middle) | (a.middle == 0) | (b.middle == 0))
            wanted |= (traits & _FORENAMES != 0) & ~((same_forenames | crossed & given_agrees) & family_agrees)
            unexplained = ~family_agrees & (family != FAMILY_PART) & (family != MISSING)
            wanted |= (traits & _FAMILY_NAMES != 0) & unexplained & (crossed | ~_GIVEN_DIFFERS.take(given))
        if len(at := where_true(crossed & ~(given_agrees & family_agrees) & has_middle)):
            heard = [self._union(self._vocabulary.consonants, side.take(at)) for side in (a, b)]
            wanted[at] |= (heard[0] == heard[1]) | (given.take(at) == AS_MIDDLE)
        if len(at := where_true(family == FAMILY_PART)):
            x, y = a.take(at), b.take(at)
            wanted[at] |= (given.take(at) == AS_MIDDLE) | self._may_hold_more(x, y) | self._may_hold_more(y, x)
        if len(at := where_true(wanted)):
            wanted[at] = self._has_hope(a.take(at), b.take(at), given.take(at), family.take(at))
        if len(asked := where_true(family_agrees & ~given_agrees & (given != MISSING) & has_middle)):
            for names, other in ((a, b), (b, a)):
                # A syllable that is spelt in several ways may start with another letter: Hsiu Ying, and Xiuying.
                first, whole = names.given.take(asked), other.given.take(asked)
                initial, listed = self._vocabulary.initial, self._vocabulary.given_group.take(first) != 0
                if len(at := asked[(initial.take(first) == initial.take(whole)) | listed]):
                    wanted[at] |= self._may_run_together(names.take(at), other.given.take(at))
        return wanted

    def _has_hope(self, a: Names, b: Names, given: Ints, family: Ints) -> Bools:
        """Whether both the given and the family name have a word that the other name may hold somewhere."""
        pieces = self._pieces
        all_a, all_b = self._union(pieces, a), self._union(pieces, b)
        given_met = (pieces.take(a.given) & all_b | pieces.take(b.given) & all_a) != 0
        family_met = (pieces.take(a.family) & all_b | pieces.take(b.family) & all_a) != 0
        result: Bools = (given_met | ~_GIVEN_DIFFERS.take(given)) & (family_met | (family != FAMILY_DIFFERENT))
        return result

    @staticmethod
    def _union(bits: Ints, names: Names) -> Ints:
        return bits.take(names.given) | bits.take(names.middle) | bits.take(names.family)

    def _may_hold_more(self, names: Names, other: Names) -> Bools:
        """Whether the family name, of which the other's is a part, may hold another of the other's words too."""
        compound, length = self._compound.take(names.family), self._words.length
        has_middle = self._pieces.take(names.family) & self._pieces.take(other.middle) != 0
        has_middle &= length.take(other.middle) > 1
        is_whole = (names.given == 0) & (length.take(names.family) > length.take(other.family) + 1)
        result: Bools = np.where(compound, has_middle | self._compound.take(other.family), is_whole)
        return result

    def _may_run_together(self, names: Names, other: Ints) -> Bools:
        """Whether the given and middle name may be the other's given name."""
        length, heard = self._words.length, self._vocabulary.consonants
        spare = length.take(names.given) + length.take(names.middle) - length.take(other)
        same_consonants = heard.take(names.given) | heard.take(names.middle) == heard.take(other)
        result: Bools = (
            (np.minimum(length.take(names.given), length.take(names.middle)) > 1)
            & (np.abs(spare) <= 2)
            & same_consonants
        )
        return result

    @cached_property
    def _pieces(self) -> Digests:
        """Per word, a bit for its consonants, and one for those of each of its pieces."""

        def bits(heard: Ints) -> Digests:
            return np.uint64(1) << (heard % 61).astype(np.uint64)

        found = bits(self._vocabulary.consonants)
        found[0] = 0
        compound = where_true(self._compound)
        pieces = [text.split() for text in self._words.strings(compound)]
        heard = consonants(Words.of(["", *(piece for of_word in pieces for piece in of_word)]))[1:]
        np.bitwise_or.at(found, np.repeat(compound, list(map(len, pieces))), bits(heard))
        return found

    def _realign(self, a: Names, b: Names, outcomes: list[Outcome], at: Ints) -> None:
        texts = (zip(*(self._words.strings(part) for part in side), strict=True) for side in (a, b))
        alignments = list(map(align, *texts))
        codes = {"": 0}
        parts = np.array([[codes.setdefault(text, len(codes)) for text in (*x, *y)] for x, y, *_ in alignments]).T
        given, family, middle = self._vocabulary_of(Words.of(codes)).compare(Names(*parts[:3]), Names(*parts[3:]))
        given_respelt, family_respelt, given_partial, family_partial, turned = np.array([x[2:] for x in alignments]).T
        given.level[(given.level == SAME) & given_respelt] = RESPELT
        given.level[(given.level == SAME) & given_partial] = SHORT
        family.level[(family.level == SAME) & family_respelt] = FAMILY_RESPELT
        family.level[family_partial] = FAMILY_PART
        for outcome, found in zip(outcomes, (given, family, middle), strict=True):
            outcome.level[at] = found.level
            outcome.chance[at] = np.minimum(found.chance * np.where(turned, _TURNED_DOUBT, 1), 1)
