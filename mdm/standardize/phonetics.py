"""Phonetic codes. A name with no letters has no code, and so agrees with none."""

import re

import jellyfish

from mdm.standardize.text import MAX_LENGTH, fold

_NOT_LETTER = re.compile("[^a-z]")

# In order: spellings of one sound are unified, then what French leaves unsaid is dropped.
_FRENCH = [
    (re.compile(pattern), sound)
    for pattern, sound in (
        ("y", "i"), ("ph", "f"), ("s?ch(?![rl])|sh", "X"), ("h", ""), ("w", "v"), ("(?:au|eau)l?[tdx]s?$", "o"),
        ("gu(?=[ei])", "G"), ("ge(?=[ao])|g(?=[ei])", "j"), ("gn", "ni"), ("s?c(?=[ei])", "ss"), ("c?qu?|ck?", "k"),
        ("(?<=[aeiou])s(?=[aeiou])", "z"), ("e?au", "o"), ("oe?u(?=[rf])|eu", "e"), ("ou", "U"), ("bv", "v"),
        ("[ae]?i[nm](?![aeiouUnm])|u[nm](?![aeiouUnm])", "1"), ("[ae][nm](?![aeiouUnm])", "2"),
        ("om(?![aeiouUnm])", "on"), ("[ae]i", "e"), (r"(.)\1+", r"\1"), ("(?<=..)e[rz]$", "e"),
        ("(?<=..)(?:[td]|(?<=[12Un])p)?[sxz]?$", ""), ("(?<=..)e$", ""), ("x", "ks"), ("G", "g"), ("U", "w"),
    )
]  # fmt: skip


def _letters(name: str) -> str:
    return _NOT_LETTER.sub("", fold(name[:MAX_LENGTH]))


def soundex(name: str) -> str | None:
    return jellyfish.soundex(_letters(name)) or None


def nysiis(name: str) -> str | None:
    return jellyfish.nysiis(_letters(name)) or None


def metaphone(name: str) -> str | None:
    return jellyfish.metaphone(_letters(name)) or None


def french(name: str) -> str | None:
    """A code for French spelling, under which Renault, Renaud and Reno agree."""
    code = _letters(name[:MAX_LENGTH].lower().replace("ç", "ss"))
    for pattern, sound in _FRENCH:
        code = pattern.sub(sound, code)
    return code.upper() or None
