"""A slip or another name? Jayden and Kayden, or Mario and Maria, are a letter apart and yet no typing error.

Two given names one typing error apart are `similar`, and not a `typo`, in any of these cases:

- Each has at least 3% of the other's bearers. A name in the lists counts as two bearers more.
- One letter replaces another whose key it does not touch, and that makes a known name, a rhyme (Brayan, Trayan) or the
  other sex's ending (Mario, Maria).
- One adds an ending to the other, and both are known: Daniel, Danielle.
- Both are made of Chinese, Korean or Vietnamese syllables: Xiaoming, Xiaoping.

Two unknown words that are each one slip from a known name are a `typo`: Hyaden, Hadyen.
"""

import json
import re
from functools import cache, cached_property, lru_cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from rapidfuzz.distance import OSA

from mdm.match.arrays import Bools, Digests, Floats, Ints, among, pack, unpack, where_true
from mdm.match.priors import priors
from mdm.match.words import Words
from mdm.standardize.nicknames import listed_names
from mdm.standardize.text import words as standard_words

_SLIPS = priors("person_name")["slips"]
_IS_VOWEL = np.array([chr(byte) in "aeiouy" for byte in range(256)])
# Chinese, Korean and Vietnamese given names are made freely of one or two syllables, so no list can hold them.
_SYLLABLES = re.compile(
    "(?=.*(?:ng|nh|zh|^x|q[iu]|ao|eo|iu|hy|hui|eun))(?:(?:[zcskptn]h|tr|[b-df-hj-np-tv-z])?[yw]?[aeiou]{1,3}(?:n[gh]?|[mkl])?){1,2}"
)


@cache
def known_names() -> frozenset[str]:
    listed = priors("name_lists")["given_names"]
    names = set(listed["more"].split())
    # Importing the package would cost several times as much as reading its lists.
    folder = Path(str(distribution("mimesis").locate_file("mimesis/datasets")))
    for locale in listed["locales"]:
        text = (folder / locale / "person.json").read_text("utf-8")
        for of_one_sex in json.loads(text)["names"].values():
            names.update(name.lower() if name.isascii() else standard_words(name) for name in of_one_sex)
    return frozenset(names)


@cache
def _known_digests() -> Digests:
    return np.sort(Words.of(known_names()).digest)


@cache
def _next_keys() -> Bools:
    """By two bytes, whether their keys touch."""
    places = {
        ord(key): (row, column + row / 3)
        for row, keys in enumerate(_SLIPS["keyboard"])
        for column, key in enumerate(keys)
    }
    touch = np.zeros((256, 256), bool)
    for key, (row, column) in places.items():
        touch[key, [other for other, at in places.items() if abs(at[0] - row) <= 1 and abs(at[1] - column) < 1.1]] = (
            True
        )
    return touch


class Slips:
    def __init__(self, words: Words, bearers: Floats, western: Bools) -> None:
        """By word: how many records have it as their given name (zero if few), and whether it is surely Western."""
        self.words, self.bearers, self._western = words, bearers, western

    @cached_property
    def known(self) -> Bools:
        known = np.zeros(len(self.words), bool)
        known[among(self.words.digest, _known_digests())] = True
        return known

    @cached_property
    def _ends_in_a(self) -> Bools:
        return np.strings.endswith(self.words.text, b"a")

    def is_established(self, word: Ints, other: Ints) -> Bools:
        """Whether each word has too many bearers to be a slip for the other."""
        length, letters = self.words.length, self.words.letters
        # Two letters of a long name in the other order are a slip, even if that is a name somewhere; but for Christina.
        turned = (length.take(word) == length.take(other)) & (letters.take(word) == letters.take(other))
        turned &= self._ends_in_a.take(word) == self._ends_in_a.take(other)
        known = self.known.take(word) & ~(turned & (length.take(word) >= 5))
        bearers = self.bearers.take(word) + _SLIPS["known_bearers"] * known
        result: Bools = (bearers > 0) & (bearers >= _SLIPS["share"] * self.bearers.take(other))
        return result

    def are_two_names(self, a: Ints, b: Ints) -> Bools:
        """For words that are much alike."""
        two = self.is_established(a, b) & self.is_established(b, a)
        if two.all():
            return two
        needed = _SLIPS["share"] * np.maximum(self.bearers.take(a), self.bearers.take(b))
        unsure = where_true(
            ~two & (needed <= _SLIPS["known_bearers"]) & ~self._western.take(a) & ~self._western.take(b)
        )
        pairs = zip(self.words.strings(a.take(unsure)), self.words.strings(b.take(unsure)), strict=True)
        two[unsure] = [_are_syllables(x) and _are_syllables(y) for x, y in pairs]
        return two | self._differ_by_design(a, b)

    def _differ_by_design(self, a: Ints, b: Ints) -> Bools:
        """One letter in the place of another, where no finger would slip: it makes a rhyme, or the other sex's name."""
        left, right, length = self.words.bytes.take(a, axis=0), self.words.bytes.take(b, axis=0), self.words.length
        differs = left != right
        at, rows = differs.argmax(axis=1), np.arange(len(a))
        x, y = left[rows, at], right[rows, at]
        replaced = (np.count_nonzero(differs, axis=1) == 1) & (x >= ord("a")) & (y >= ord("a"))
        rhyme = (at == 0) & ~_IS_VOWEL.take(x) & ~_IS_VOWEL.take(y) & _IS_VOWEL.take(left[:, 1])
        ending = (at == length.take(a) - 1) & (np.minimum(x, y) == ord("a")) & (np.maximum(x, y) == ord("o"))
        known_a, known_b = (self.known.take(side) | (self.bearers.take(side) > 0) for side in (a, b))
        deliberate = ~_next_keys()[x, y] & (known_a & known_b | rhyme | ending)
        # Of two rhyming words that nobody knows, neither is the name that the other would be a slip for.
        result: Bools = replaced & (deliberate | rhyme & ~known_a & ~known_b)
        return result

    def are_slips_for_one_name(self, a: Ints, b: Ints) -> Bools:
        """Hyaden and Hadyen: neither is a name, and each is one slip from Hayden."""
        found = ~self.known.take(a) & ~self.known.take(b)
        found[found] = self.words.edits(a[found], b[found], 2) == 2
        found[found] = list(map(_has_a_name_between, self.words.strings(a[found]), self.words.strings(b[found])))
        return found

    def one_adds_an_ending(self, a: Ints, b: Ints) -> Bools:
        """For words of which one starts the other: Daniel and Danielle, Paul and Paulette."""
        short = np.where(self.words.length.take(a) < self.words.length.take(b), a, b)
        long = np.where(short == a, b, a)
        found = self.known.take(short) & self.known.take(long)
        if not found.any():
            return found
        pairs, places = np.unique(pack(short[found], long[found]), return_inverse=True)
        texts = zip(*map(self.words.strings, unpack(pairs)), strict=True)
        found[found] = np.array([longer.removeprefix(shorter) in _SLIPS["endings"] for shorter, longer in texts], bool)[
            places
        ]
        return found


@lru_cache(1 << 14)
def _has_a_name_between(a: str, b: str) -> bool:
    near = _slips_from(a, set(b))
    names = near & known_names() | near & listed_names()
    return not (_are_syllables(a) or _are_syllables(b)) and any(OSA.distance(name, b) == 1 for name in names)


def _slips_from(word: str, letters: set[str]) -> set[str]:
    """The word with one letter dropped, two turned, or one of `letters` added or put in another's place."""
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    found = {start + rest[1:2] + turned + rest[2:] for start, rest in cuts for turned in ("", rest[:1])}
    return found | {start + letter + end for start, rest in cuts for letter in letters for end in (rest, rest[1:])}


@lru_cache(1 << 14)
def _are_syllables(word: str) -> bool:
    return len(word) < 13 and bool(_SYLLABLES.fullmatch(word))
