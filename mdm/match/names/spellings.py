"""Which words spell one name: by their sounds, by a list, or because one has no vowels, as Arabic is written."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Literal

import numpy as np

from mdm.match.arrays import Digests, Ints, find
from mdm.match.priors import priors
from mdm.match.words import Words

NamePart = Literal["given", "family"]

# Romanizations differ within these classes, and in the letters that are in none.
_CONSONANT_CLASSES = ("cgkqsxz", "dt", "b", "l", "m", "n", "r")
_CLASS_OF_BYTE = np.array(
    [sum(1 << bit for bit, letters in enumerate(_CONSONANT_CLASSES) if chr(byte) in letters) for byte in range(256)],
    np.uint8,
)
_CLASS_OF_LETTER = {
    **dict.fromkeys(range(128)),
    **{ord(letter): letters[0] for letters in _CONSONANT_CLASSES for letter in letters},
}
_REPEATED = re.compile(r"(.)(?=\1)")
_UNVOWELLED = re.compile("[b-df-hj-np-tv-z]{3,20}")
_UNVOWELLED_LETTER = re.compile("[dgks]h|th|ts|.")


def _openings() -> Ints:
    table = np.arange(256, dtype=np.uint8)
    # An l is among the vowels because a Latin spelling may lack the Arabic article.
    for letters in (b"aeioulvwy", b"cgjkqsxz", b"bfp"):
        table[list(letters)] = letters[0]
    return table


OPENINGS = _openings()
"""By byte, a class of the letters that one name's spellings may start with."""


def consonants(words: Words) -> Ints:
    """Per word, a bit for each class of consonant in it. The spellings of one name mostly have the same."""
    found: Ints = np.bitwise_or.reduce(_CLASS_OF_BYTE.take(words.bytes[:, : words.length.max(initial=0)].T), axis=0)
    return found


@lru_cache(1 << 15)
def skeleton(word: str) -> str:
    """The same classes in order. It is far cheaper than a word's sound, and rules out nearly all other names.

    It leaves out the Arabic article, which a Latin spelling may lack.
    """
    return _REPEATED.sub("", word.translate(_CLASS_OF_LETTER)).removeprefix("l")


def sounds(words: Sequence[str]) -> list[str]:
    """Each word with one letter for each sound. The rules run over all the words at once."""
    text = "^" + "$^".join(words) + "$"
    for spelling, sound in priors("name_lists")["sounds"]["rules"]:
        text = text.replace(spelling, sound)
    letters = np.frombuffer(text.encode(), np.uint8)
    single = letters[1:][letters[1:] != letters[:-1]]
    return single[:-1].tobytes().decode().split("$^") if words else []


@cache
def _groups(part: NamePart) -> list[list[str]]:
    tables = ("given_spellings", "family_spellings") if part == "family" else ("given_spellings",)
    return [group.split() for table in tables for group in priors("name_lists")[table]["groups"]]


@cache
def usual_sounds(part: NamePart) -> Mapping[str, str]:
    """From the sound of each listed spelling to that of the first in its group. A syllable must be spelt as listed."""
    pairs = [(word, group[0]) for group in _groups(part) for word in group if len(word) > 4]
    return dict(zip(*(sounds(words) for words in zip(*pairs, strict=True)), strict=True))


@cache
def _group_of_word(part: NamePart) -> Mapping[str, int]:
    return {word: number for number, group in enumerate(_groups(part), 1) for word in group}


@cache
def _group_by_digest(part: NamePart) -> tuple[Digests, Ints]:
    groups = _group_of_word(part)
    digests = Words.of(groups).digest
    order = np.argsort(digests)
    return digests.take(order), np.array(list(groups.values()), np.uint16).take(order)


def spelling_groups(words: Words, part: NamePart) -> Ints:
    """Per word, the number of the group that lists it, or zero."""
    digests, groups = _group_by_digest(part)
    position, found = find(digests, words.digest)
    return groups.take(position) * found


def spell_one_name(a: str, b: str, part: NamePart) -> bool:
    groups = _group_of_word(part)
    if groups.get(a, 0) == groups.get(b):
        return True
    if skeleton(a) == skeleton(b):
        return _usual_sound(a, part) == _usual_sound(b, part) or spells_with_vowels(a, b) or spells_with_vowels(b, a)
    return False


@lru_cache(1 << 15)
def _usual_sound(word: str, part: NamePart) -> str:
    (sound,) = sounds([word])
    return usual_sounds(part).get(sound, sound)


def usual_spelling(word: str, part: NamePart) -> str:
    group = _group_of_word(part).get(word)
    return _groups(part)[group - 1][0] if group else word


def is_unvowelled(word: str) -> bool:
    return bool(_UNVOWELLED.fullmatch(word))


def spells_with_vowels(unvowelled: str, other: str) -> bool:
    """Whether the other word is this one with short vowels and doubled consonants: "lkhtyb" and "Al-Khateeb"."""
    if not is_unvowelled(unvowelled) or is_unvowelled(other) or skeleton(unvowelled) != skeleton(other):
        return False
    return bool(_vowelled(unvowelled).fullmatch(other.replace(" ", "")))


@lru_cache(1 << 12)
def _vowelled(word: str) -> re.Pattern[str]:
    spelt = priors("name_lists")["unvowelled"]["letters"]
    letters = [f"(?:{spelt.get(letter, letter)}){{1,2}}" for letter in _UNVOWELLED_LETTER.findall(word)]
    # Latin spellings often drop the article, and the h that ends a woman's name.
    if word[0] == "l" and len(letters) > 3:
        letters[0] = "l?"
    if letters[-1] == "(?:h){1,2}":
        letters[-1] = "[aeh]"
    vowel = "(?:aa|[aeiou])?"
    return re.compile(vowel + vowel.join(letters) + "[ae]?")
