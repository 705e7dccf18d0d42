"""The words of business names, and when two spellings are one word."""

import re
from functools import cache, lru_cache
from typing import Literal

from rapidfuzz.distance import OSA, LCSseq
from spellchecker import SpellChecker

from mdm.match.priors import priors
from mdm.standardize.locale import DEFAULT_LOCALE, Locales

Kinship = Literal["abbreviated", "typo"]

_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN_TENS = ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc")
_ROMAN_L = 50
"""Far more often a letter."""
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")
_LETTERS_OR_DIGITS = re.compile(r"[a-z]+|[0-9]+")
# Romanized Chinese has so few syllables that one a letter away is another character.
_SYLLABLE = re.compile(r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?[iu]?(?:[aeiou](?:ng?)?|ai|ei|ao|ou)")
# Sounds that one romanization, or one keyboard, spells unlike another.
_SOUNDS = {
    "shch": "sh", "sch": "sh", "kh": "h", "ph": "f", "ck": "k", "ts": "z", "tz": "z", "x": "ks", "q": "k", "w": "v",
    "ae": "a", "oe": "o", "ue": "u", "ou": "u", "j": "i", "y": "i",
}  # fmt: skip
_SOUND = re.compile("|".join(_SOUNDS))
_DOUBLED = re.compile(r"(.)\1+")
# A plural, an adjective, and the two ways to end "adviser" or "theater".
_VARYING_END = re.compile(r"(?:er|or|re|r?al|(?<!e)e)?s?$")
_VOWELS = frozenset("aeiou")
# In letters.
_SHORTEST_ABBREVIATION, _SHORTEST_WITH_SLIP, _SHORT, _SHORTEST_WITH_TWO_SLIPS = 3, 4, 5, 9


@cache
def listed(table: str) -> frozenset[str]:
    return frozenset(priors("business_words")[table]["words"].split())


@cache
def _numbers() -> dict[str, int]:
    lists = priors("business_words")["numbers"]
    numbers = {_ROMAN_TENS[n // 10] + _ROMAN_UNITS[n % 10]: n for n in range(1, 100) if n != _ROMAN_L}
    for name in ("units", "ordinals", "german"):
        numbers |= {word: n for n, word in enumerate(lists[name].split(), 1)}
    return numbers | {word: 10 * n for n, word in enumerate(lists["tens"].split(), 2)}


@cache
def _long_forms() -> dict[str, list[str]]:
    """The words that the standardizer abbreviates, which it cannot do once they are mistyped."""
    forms: dict[str, list[str]] = {}
    for spelling, standard in Locales()[DEFAULT_LOCALE]["business_words"].items():
        forms.setdefault(standard, []).append(spelling)
    return forms


@cache
def _spelt_out_legal_forms() -> list[str]:
    return [form for form in Locales()[DEFAULT_LOCALE]["legal_forms"] if form.isalpha() and len(form) > 6]


@lru_cache(1 << 16)
def words_of(name: str) -> tuple[str, ...]:
    """With numbers in digits, spaced initials as one word, and no joining words."""
    numbers, joining = _numbers(), listed("joining")
    words: list[str] = []
    previous = ""
    for word in name.split():
        if len(word) == 1 == len(previous) and (previous + word).isalpha():
            # The last letter may have been read as a numeral.
            words[-1] = (words[-1] if words[-1].isalpha() else previous) + word
        elif word in numbers:
            follows_tens = previous.endswith("ty") and previous in numbers and numbers[word] < 10
            words.append(str(numbers[word] + (int(words.pop()) if follows_tens else 0)))
        elif word.isalpha():
            words.append(word)
        else:
            pieces = _LETTERS_OR_DIGITS.findall(ordinal[1] if (ordinal := _ORDINAL.fullmatch(word)) else word)
            words += [piece.lstrip("0") or "0" for piece in pieces]
        previous = word
    # The last word joins nothing, as in "Series E".
    return (*(word for word in words[:-1] if word not in joining), *words[-1:])


def is_label(word: str) -> bool:
    """A number or a letter, as tells one of a series from the next."""
    return len(word) == 1 or word.isdigit()


@lru_cache(1 << 16)
def kinship(a: str, b: str) -> Kinship | None:
    """How two differing words may be one. The order of the two does not matter."""
    if is_label(a) or is_label(b) or {a, b} <= listed("sisters"):
        return None
    if _SYLLABLE.fullmatch(a) and _SYLLABLE.fullmatch(b):
        return None
    if not (a in _long_forms() and b in _long_forms()) and any(
        _is_slip(x, y) for x in _spelt_out(a) for y in _spelt_out(b)
    ):
        return "typo"
    shortened = any(_abbreviates(short, long) for short, word in ((a, b), (b, a)) for long in _spelt_out(word))
    return "abbreviated" if shortened else None


@lru_cache(1 << 14)
def are_two_words(a: str, b: str) -> bool:
    """Whether both of two like spellings are English, as "packing" and "parking" are. A slip seldom makes a word."""
    if _are_spellings(a, b):
        return False
    english = _english(priors("business_names")["english_word"]["uses"])
    # A dictionary lacks most words that are coined with a prefix, such as "microsystems".
    cuts = range(_SHORTEST_WITH_SLIP, min(len(a), len(b)) - _SHORTEST_WITH_SLIP + 1)
    prefixes = ((a[:-cut], b[:-cut]) for cut in cuts if a[-cut:] == b[-cut:] and a[-cut:] in english)
    return any(map(english.issuperset, ((a, b), *prefixes)))


def are_two_terms(a: str, b: str) -> bool:
    """The same for the words of a catalogue, which may be as rare as "hexane"."""
    return not _are_spellings(a, b) and _english(0).issuperset((a, b))


def _are_spellings(a: str, b: str) -> bool:
    return _sound(_VARYING_END.sub("", a)) == _sound(_VARYING_END.sub("", b))


@cache
def _english(least_uses: int) -> frozenset[str]:
    return frozenset(word for word, uses in SpellChecker().word_frequency.items() if uses >= least_uses)


@lru_cache(1 << 14)
def is_legal_form(word: str) -> bool:
    """One that the standardizer missed, because it is mistyped or cut off."""
    cut_off = len(word) > _SHORTEST_WITH_SLIP
    return any((cut_off and form.startswith(word)) or _is_slip(word, form) for form in _spelt_out_legal_forms())


def are_akin(a: str, b: str) -> bool:
    """Whether one legal form is often written for the other."""
    renderings = priors("business_words")["renderings"]["of"]
    return not listed("vague_forms").isdisjoint((a, b)) or a in renderings.get(b, ()) or b in renderings.get(a, ())


def _spelt_out(word: str) -> list[str]:
    return [spelling for spelling in _long_forms().get(word, ()) if spelling != word] or [word]


def _is_slip(a: str, b: str) -> bool:
    shorter, longer = sorted((len(a), len(b)))
    if longer < _SHORTEST_WITH_SLIP:
        return False
    edits = OSA.distance(a, b, score_cutoff=3)
    if edits == 1:
        # A short word with another first letter, or another vowel at its end, is another word: Maria and Mario.
        other_ending = longer <= _SHORT and a[:-1] == b[:-1] and {a[-1], b[-1]} <= _VOWELS
        return not other_ending and (longer > _SHORTEST_WITH_SLIP or a[0] == b[0])
    if edits == 2 and shorter >= _SHORTEST_WITH_TWO_SLIPS and a[:3] == b[:3]:
        return True
    return edits <= longer // 3 and _sound(a) == _sound(b)


def _sound(word: str) -> str:
    return _DOUBLED.sub(r"\1", _SOUND.sub(lambda found: _SOUNDS[found[0]], word))


def _abbreviates(short: str, long: str) -> bool:
    """Its start, as "petro" is, or its consonants, as "plmbg" are."""
    if len(short) < _SHORTEST_ABBREVIATION or len(short) >= len(long) - 1 or short[0] != long[0]:
        return False
    return long.startswith(short) or (_VOWELS.isdisjoint(short[1:]) and LCSseq.similarity(short, long) == len(short))
