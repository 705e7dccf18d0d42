"""People's names in other scripts, in the Latin letters that their bearers would use.

Transliterating letter by letter leaves out what a script does not write, such as the short vowels of Arabic.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from mdm.standardize.grammar import fold_with_places
from mdm.standardize.text import compact, fold

UNVOWELLED = re.compile("[\u0591-\u05c7\u05d0-\u05ea\u0621-\u065f\u066e-\u06d5\u200c]+")
"""A word in Hebrew or Arabic letters."""
_POINTS = re.compile("[\u0591-\u05c7\u0640\u064b-\u065f\u0670\u200c]")
_ARTICLE, _SERVANT = "\u0627\u0644", "\u0639\u0628\u062f"

# The scripts of India have one layout, each in a block of its own. Those of the south sound a last consonant's vowel.
_INDIC, _SOUTH_INDIC, _BLOCK = range(0x900, 0xD80), range(0xB80, 0xD80), 0x80
_CONSONANTS, _VOWEL_SIGNS, _VIRAMA, _NASAL = range(0x15, 0x3A), range(0x3C, 0x4E), 0x4D, 0x02
_INDIC_LETTERS = {0x1A: "ch", 0x1B: "chh", 0x36: "sh", 0x37: "sh", 0x43: "ri", _NASAL: "n"}


@cache
def _tables() -> Mapping[str, Mapping[str, str]]:
    return tomllib.loads(files(__package__).joinpath("romanizations.toml").read_text("utf-8"))


@cache
def _by_spelling(table: str) -> Mapping[str, str]:
    return {_plain(spelling): latin for latin, spellings in _tables()[table].items() for spelling in spellings.split()}


@cache
def _letter_forms() -> Mapping[int, str]:
    return {ord(form): letter for letter, forms in _tables()["letter_forms"].items() for form in forms}


def _plain(word: str) -> str:
    return _POINTS.sub("", word).translate(_letter_forms())


def family_name(characters: str) -> str:
    """A family name in Chinese characters or Hangul. Some are not read as the ordinary word is."""
    return _by_spelling("family_names").get(characters) or compact(characters)


def romanize_with_places(chunk: str) -> tuple[str, Sequence[int]]:
    """As `fold_with_places`, for a name."""
    if max(chunk, default="") < "\u0370":
        return fold_with_places(chunk)
    chunk = "".join(character.lower()[0] for character in chunk)
    pieces = [_indic(chunk, at) if ord(letter) in _INDIC else fold(letter) for at, letter in enumerate(chunk)]
    pairs = _by_spelling("letter_pairs")
    for at in range(len(chunk) - 1):
        if latin := pairs.get(chunk[at : at + 2]):
            pieces[at : at + 2] = latin, ""
    for word in UNVOWELLED.finditer(chunk):
        if latin := _vowelled(_plain(word[0])):
            pieces[word.start() : word.end()] = [latin, *[""] * (len(word[0]) - 1)]
    return "".join(pieces), [*(at for at, piece in enumerate(pieces) for _ in piece), len(chunk)]


def _vowelled(word: str) -> str | None:
    if known := _by_spelling("names").get(word):
        return known
    for prefix, latin in ((_ARTICLE, "al"), (_SERVANT + _ARTICLE, "abdul")):
        if word.startswith(prefix) and (rest := _by_spelling("names").get(word.removeprefix(prefix))):
            return latin + rest
    return None


def _indic(word: str, at: int) -> str:
    """A consonant carries an "a" unless a sign gives it another vowel or none."""

    def letter(place: int) -> int | None:
        return ord(word[place]) % _BLOCK if 0 <= place < len(word) and ord(word[place]) in _INDIC else None

    latin = _INDIC_LETTERS.get(ord(word[at]) % _BLOCK) or fold(word[at])
    if letter(at) not in _CONSONANTS or letter(at + 1) in _VOWEL_SIGNS:
        return latin
    silent = letter(at + 1) is None and letter(at - 1) != _VIRAMA and ord(word[at]) not in _SOUTH_INDIC
    return latin if silent else latin + "a"
