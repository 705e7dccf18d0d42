"""The distinct words of some names, and the level at which two of them agree as given, middle or family names."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from mdm.match.arrays import Bools, Floats, Ints, distinct, where_true
from mdm.match.frequencies import FrequencyTable, Spread
from mdm.match.levels import Levels, Outcome, exact_levels
from mdm.match.names.nicknames import Nicknames
from mdm.match.names.slips import Slips
from mdm.match.names.spellings import OPENINGS, consonants, sounds, spelling_groups, spells_with_vowels, usual_sounds
from mdm.match.priors import priors
from mdm.match.words import Words

# The levels of priors/person_name.toml.
SAME, NICKNAME, TYPO, SHORT, SIMILAR, AS_MIDDLE, DIFFERENT, INITIAL, OTHER_INITIAL, AS_INITIAL = range(1, 11)
MISTYPED_NICKNAME, RESPELT, TEMPORARY, OTHER_NEWBORN, TWO_PEOPLE = range(11, 16)
FAMILY_TYPO, FAMILY_PART, FAMILY_SIMILAR, FAMILY_DIFFERENT, FAMILY_RESPELT = range(2, 7)
MIDDLE_SIMILAR, MIDDLE_DIFFERENT, MIDDLE_INITIAL, MIDDLE_OTHER_INITIAL = range(2, 6)

_SPREAD = priors("person_name")["spread"]
_VOWELS = Words.of(["aeiou"]).letters[0]


class Names(NamedTuple):
    """One side of some pairs, as codes of words."""

    given: Ints
    middle: Ints
    family: Ints

    def take(self, pairs: Ints) -> "Names":
        # Widened once, as NumPy would otherwise do at every look-up.
        return Names(*(codes.take(pairs).astype(np.intp, copy=False) for codes in self))


class _Likeness(NamedTuple):
    """Of some pairs of differing words, those that may be alike, and how."""

    pairs: Ints
    a: Ints
    b: Ints
    shorter: Ints
    typo: Bools
    similar: Bools
    respelt: Bools
    nested: Ints
    """Places in `pairs` at which one word, of three letters or more, has no letter that the other lacks."""


class Vocabulary:
    def __init__(self, words: Words, given: FrequencyTable, family: FrequencyTable, similar: float) -> None:
        self.words, self._similar = words, similar
        self.initial = words.bytes[:, 0].copy()
        self.is_initial = (words.length == 1) | (words.bytes[:, 1] == ord(" "))
        self._lone_initial = self.initial * self.is_initial
        self.given_chance = given.chance(words.digest, Spread(_SPREAD["given"]))
        self.family_chance = family.chance(words.digest, Spread(_SPREAD["family"]))
        self.nicknames = Nicknames(words)
        bearers = given.counts_of(words.digest)
        self._slips = Slips(words, bearers, self.nicknames.known)
        self._rare = ~self.nicknames.known & ((bearers == 0) | (self.given_chance < _SPREAD["rare"]))
        self._sounds = np.full(len(words), None, object)

    @cached_property
    def consonants(self) -> Ints:
        return consonants(self.words)

    @cached_property
    def given_group(self) -> Ints:
        return spelling_groups(self.words, "given")

    @cached_property
    def _family_group(self) -> Ints:
        return spelling_groups(self.words, "family")

    def compare(self, a: Names, b: Names) -> list[Outcome]:
        """The outcomes for the given, family and middle names."""
        given, family = self._given(a, b), self._family(a, b)
        self._find_mistyped_nicknames(given, family, a.given, b.given)
        self._find_two_slips(given, family, a.given, b.given)
        return [given, family, self._middle(a.middle, b.middle)]

    def _given(self, a: Names, b: Names) -> Outcome:
        level = exact_levels(a.given, b.given, DIFFERENT)
        self._initials(level, a.given, b.given, INITIAL, OTHER_INITIAL)
        outcome = Outcome(level, _commoner(self.given_chance, a.given, b.given))
        rest = where_true(level == DIFFERENT)
        if not len(rest):
            return outcome
        x, y, middle_x, middle_y = a.given.take(rest), b.given.take(rest), a.middle.take(rest), b.middle.take(rest)
        found = np.full(len(rest), DIFFERENT, np.uint8)
        for given, middle in ((x, middle_y), (y, middle_x)):
            found[self._lone_initial.take(middle) == self.initial.take(given)] = AS_INITIAL
        # Who gives one name as both their first and their middle name has given only the middle one.
        repeated = (found == AS_INITIAL) & ((x == middle_x) | (y == middle_y))
        repeated &= self.initial.take(middle_x) == self.initial.take(middle_y)
        found[(x == middle_y) | (y == middle_x) | repeated] = AS_MIDDLE
        self._spell_forenames(found, x, y)
        if len(short := where_true(found == SHORT)):
            for first, middle, whole in ((x, middle_x, y), (y, middle_y, x)):
                found[short[self._is_half(first.take(short), middle.take(short), whole.take(short))]] = SIMILAR
        level[rest] = found
        return outcome

    def _is_half(self, given: Ints, middle: Ints, other: Ints) -> Bools:
        """Abdul, with the middle name Rahim, is no short form of Abdulkarim: it is half of a name as long."""
        length = self.words.length
        as_long = np.abs(length.take(given) + length.take(middle) - length.take(other)) <= 1
        result: Bools = as_long & (length.take(middle) > 1) & ~self.nicknames.known.take(given)
        return result

    def _spell_forenames(self, level: Levels, a: Ints, b: Ints) -> None:
        """Sets the given name's level for those of the differing words that are alike."""
        if like := self._likeness(a, b):
            slip = like.typo & (like.shorter >= 3)
            short, starts = np.zeros(len(slip), bool), like.nested
            if len(starts):
                starts = starts[self.words.one_starts_other(like.a.take(starts), like.b.take(starts))]
            if len(starts):
                short[starts] = True
                apart = starts[self._slips.one_adds_an_ending(like.a.take(starts), like.b.take(starts))]
                short[apart], like.similar[apart], slip[apart] = False, True, False
            if len(slips := where_true(slip)):
                slip[slips] = ~self._slips.are_two_names(like.a.take(slips), like.b.take(slips))
            # Sara and Sarah are both established, and yet one name.
            if len(doubted := where_true(like.typo & ~slip)):
                like.respelt[doubted] |= self._sound_the_same(like.a.take(doubted), like.b.take(doubted))
            level[like.pairs[like.similar | like.typo]] = SIMILAR
            level[like.pairs[short & ~like.typo]] = SHORT
            level[like.pairs[slip]] = TYPO
            level[like.pairs[like.respelt]] = RESPELT
        level[_in_one_group(self.given_group, a, b)] = RESPELT
        level[self.nicknames.related(a, b)] = NICKNAME

    def _find_mistyped_nicknames(self, given: Outcome, family: Outcome, a: Ints, b: Ints) -> None:
        """Dear, so only where the family name leaves hope and one given name is too rare to be meant."""
        unlike = (given.level == DIFFERENT) | (given.level == SIMILAR) | (given.level == AS_INITIAL)
        hopeful = where_true(unlike & (family.level != FAMILY_DIFFERENT))
        if not len(hopeful):
            return
        x, y = a.take(hopeful), b.take(hopeful)
        slip, other = np.concatenate((x, y)), np.concatenate((y, x))
        asked = where_true(self._rare.take(slip) & self.nicknames.known.take(other))
        if not len(asked):
            return
        found = asked[self.nicknames.related_but_mistyped(slip.take(asked), other.take(asked))]
        if len(found):
            meant = self._slips.is_established(slip.take(found), other.take(found))
            given.level[hopeful[found[~meant] % len(hopeful)]] = MISTYPED_NICKNAME

    def _find_two_slips(self, given: Outcome, family: Outcome, a: Ints, b: Ints) -> None:
        """Dear, so only where the family name leaves hope."""
        if len(asked := where_true((given.level == SIMILAR) & (family.level != FAMILY_DIFFERENT))):
            given.level[asked[self._slips.are_slips_for_one_name(a.take(asked), b.take(asked))]] = TYPO

    def _family(self, a: Names, b: Names) -> Outcome:
        level = exact_levels(a.family, b.family, FAMILY_DIFFERENT)
        outcome = Outcome(level, _commoner(self.family_chance, a.family, b.family))
        rest = where_true(level == FAMILY_DIFFERENT)
        if not len(rest):
            return outcome
        x, y = a.family.take(rest), b.family.take(rest)
        if like := self._likeness(x, y):
            at = rest.take(like.pairs)
            level[at[like.similar | like.typo]] = FAMILY_SIMILAR
            if len(nested := like.nested):
                level[at[nested[self.words.one_holds_other(like.a.take(nested), like.b.take(nested))]]] = FAMILY_PART
            level[at[like.typo & (like.shorter >= 3)]] = FAMILY_TYPO
            level[at[like.respelt]] = FAMILY_RESPELT
        level[rest[_in_one_group(self._family_group, x, y)]] = FAMILY_RESPELT
        # A first surname, or a maiden name, often stands as the middle name.
        level[rest[(x == b.middle.take(rest)) | (y == a.middle.take(rest))]] = FAMILY_PART
        return outcome

    def _middle(self, a: Ints, b: Ints) -> Outcome:
        level = exact_levels(a, b, MIDDLE_DIFFERENT)
        self._initials(level, a, b, MIDDLE_INITIAL, MIDDLE_OTHER_INITIAL)
        outcome = Outcome(level, _commoner(self.given_chance, a, b))
        rest = where_true(level == MIDDLE_DIFFERENT)
        if len(rest):
            found = np.full(len(rest), DIFFERENT, np.uint8)
            self._spell_forenames(found, a.take(rest), b.take(rest))
            level[rest[(found != DIFFERENT) & (found != SIMILAR)]] = MIDDLE_SIMILAR
        return outcome

    def _initials(self, level: Levels, a: Ints, b: Ints, same: int, other: int) -> None:
        if len(short := where_true(np.logical_and(self.is_initial.take(a) | self.is_initial.take(b), level))):
            level[short] = np.where(self.initial.take(a.take(short)) == self.initial.take(b.take(short)), same, other)

    def _likeness(self, a: Ints, b: Ints) -> _Likeness | None:
        close = where_true(self.words.may_resemble(a, b))
        if not len(close):
            return None
        x, y = a.take(close), b.take(close)
        length_x, length_y = self.words.length.take(x), self.words.length.take(y)
        shorter, longer = np.minimum(length_x, length_y), np.maximum(length_x, length_y)
        # The measures are dear. That at most so many letters can be matched rules out most pairs first.
        matched = self.words.most_matched(x, y)
        typo, similar, respelt = np.zeros((3, len(close)), bool)
        if len(rest := where_true(longer - matched <= 1 + (shorter >= 5))):
            edits = self.words.edits(x.take(rest), y.take(rest), 2)
            typo[rest], similar[rest] = edits == 1, (edits == 2) & (shorter.take(rest) >= 5)
        if len(rest := where_true(~(similar | typo) & (self.initial.take(x) == self.initial.take(y)))):
            similar[rest] = self.words.are_similar(x.take(rest), y.take(rest), self._similar)
        rest = where_true(~typo & (self.consonants.take(x) == self.consonants.take(y)))
        if len(rest):
            rest = rest[OPENINGS.take(self.initial.take(x[rest])) == OPENINGS.take(self.initial.take(y[rest]))]
        if len(rest):
            far_x, far_y = x.take(rest), y.take(rest)
            respelt[rest] = self._sound_the_same(far_x, far_y) | self._one_lacks_vowels(far_x, far_y)
            # Yousef and Yusuf are one slip apart once they are spelt by the same rules.
            rest = rest[similar.take(rest) & (shorter.take(rest) >= 5)]
        if len(rest):
            heard = [self._sounds.take(side.take(rest)).tolist() for side in (x, y)]
            typo[rest] = process.cpdist(*heard, scorer=OSA.distance, score_cutoff=1) == 1
        nested = where_true((matched == shorter) & (shorter >= 3))
        if not len(nested) and not (typo | similar | respelt).any():
            return None
        return _Likeness(close, x, y, shorter, typo, similar, respelt, nested)

    def _sound_the_same(self, a: Ints, b: Ints) -> Bools:
        """A word's sound is worked out when it is first needed, which for most words is never."""
        codes = distinct(np.concatenate((a, b)))
        new = codes[np.equal(self._sounds.take(codes), None)]  # type: ignore[call-overload]
        usual = usual_sounds("family")
        self._sounds[new] = [usual.get(sound, sound) for sound in sounds(self.words.strings(new))]
        same: Bools = self._sounds.take(a) == self._sounds.take(b)
        return same

    def _one_lacks_vowels(self, a: Ints, b: Ints) -> Bools:
        found = np.zeros(len(a), bool)
        for bare, other in ((a, b), (b, a)):
            if len(asked := where_true(self.words.letters.take(bare) & _VOWELS == 0)):
                asked = asked[~self._slips.known.take(bare.take(asked))]
                pairs = self.words.strings(bare.take(asked)), self.words.strings(other.take(asked))
                found[asked] |= np.fromiter(map(spells_with_vowels, *pairs), bool)
        return found


def _commoner(chances: Floats, a: Ints, b: Ints) -> Floats:
    return np.maximum(chances.take(a), chances.take(b))


def _in_one_group(groups: Ints, a: Ints, b: Ints) -> Ints:
    group = groups.take(a)
    return where_true((group == groups.take(b)) & (group != 0))
