"""A title read as terms: words, numbers with their units, and model numbers, each in one spelling."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from mdm.match.priors import priors

_CHUNK = re.compile(r"[^\s,;:()\[\]]+")
_TERM = re.compile(r"[a-z]+|\d+(?:\.\d+)*")
_NOT_ALPHANUMERIC = re.compile(r"[^a-z0-9]")
_MODEL_NUMBER = re.compile(
    r"""[a-z][^\d.]*\d[^\d.]*\d[^.]*\.?                       # dsc-w150
      | (?=.{5})[b-df-hj-np-tv-z-]+[aeiou]?[b-df-hj-np-tv-z-]*\d[a-z]*  # np-fd1, but not vegas7
      | \d\d(?!000)\d{3}[^.]*                                # 22101180, but not 50000
      | \d+[a-wyz]+\d\d[^.]*                                 # 2704b001, but not 10x20
    """,
    re.VERBOSE,
)
_FRACTION = re.compile(r"(?<![\d./])(?:(?<![a-wyz])(\d\d?)[- ])?(\d?[13579])/(2|4|8|16|32|64)(?![\d/])")
_MARK = re.compile(r"""(?<=\d)['"]""")
_SPELLINGS = (
    (re.compile(r"(?<![^\s,(])-(?=\d)|\(-\)"), "minus "),
    (re.compile(r"\(\+\)"), "plus "),
    (re.compile(r"<=? ?(?=\d)"), " under "),
    (re.compile(r">=? ?(?=\d)"), " over "),
    (re.compile(r"(?<![\w/-])([a-g])#(?!\d)"), r"\1sharp "),
    (re.compile(r"(?<![^\s(])(?=\.\d)"), "0"),
    (re.compile(r"'s\b"), "s"),
    (re.compile(r"\((?:r|c|tm)\)"), " "),
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),
    (re.compile(r"(?<=\d),(?=\d\d?(?!\d))"), "."),
    (re.compile(r"(?<=\d) ?(?:st|nd|rd|th)\b"), ""),
    (re.compile(r"(?<![\w-])(?:v|ver|version)\.? ?(?=\d+(?:\.\d|\b))"), ""),
    (re.compile(r"(?<![\w.-])0+(?=\d{1,2}\b)"), ""),
    (re.compile(r"(?<=\d)(?:\.0+)+(?!\.?\d)"), ""),
    (re.compile(r"\b(?:x|extra)[- ]large\b"), "xl"),
    (re.compile(r"\b(?:pack|box|case) of (\d+)\b"), r"\1 pack"),
    (re.compile(r"\b(m\d\d?)x(?=\d)"), r"\1 x "),  # A metric thread and a length, not a model number.
    (re.compile(r"(?<=[a-z])\+"), " plus "),
    (re.compile(r"\bvol(?:ume)?\.? ?(\d\d?)\b"), r"\1 volume"),
)


class Vocabulary(NamedTuple):
    fillers: frozenset[str]
    spelling: Mapping[str, str]
    kind: Mapping[str, str]
    """Of each option, such as "colour"."""
    qualifiers: frozenset[str]
    units: Mapping[str, tuple[str, float]]
    endings: frozenset[frozenset[str]]
    """Pairs that make different terms of one stem."""


class Terms(NamedTuple):
    order: tuple[str, ...]
    every: frozenset[str]
    model_numbers: frozenset[str]
    options: Mapping[str, frozenset[str | float]]
    """By kind or dimension: the colours, the volumes in ml."""
    amounts: Mapping[str, tuple[str, float]]
    """The dimension and amount that a number or its unit stands for."""
    joined: Mapping[str, tuple[str, ...]]
    """Neighbouring terms as one word, as another source may write them."""
    leads_from: str | None
    """The word before "to", as in an adapter's title."""
    marks: tuple[str, ...]
    """Of feet and inches. They are no terms, as shops drop them and put one for the other."""


@cache
def vocabulary() -> Vocabulary:
    lists = priors("words_of_things")
    options = {kind: words for kind, words in lists["options"].items() if kind != "reason"}
    qualifiers = lists["qualifiers"]["words"]
    entries = " ".join([*options.values(), qualifiers, lists["numerals"]["words"]]).split()
    return Vocabulary(
        frozenset(lists["fillers"]["words"].split()),
        {word: entry.split("=")[0] for entry in entries for word in entry.split("=")},
        {entry.split("=")[0]: kind for kind, words in options.items() for entry in words.split()},
        frozenset(entry.split("=")[0] for entry in qualifiers.split()),
        {word: tuple(unit) for entry, unit in lists["units"].items() if entry != "reason" for word in entry.split("=")},
        frozenset(frozenset(pair) for each in lists["endings"]["sets"] for pair in combinations(each.split(), 2)),
    )


def _as_decimal(found: re.Match[str]) -> str:
    """Term by term, 1-1/2 would be 1/2, and hardly other than 2."""
    whole, part = int(found[1] or 0), int(found[2]) / int(found[3])
    # The space keeps a comma before it from being read as a decimal point.
    return f" {whole + part}" if part < 1 else found[0]


@lru_cache(1 << 15)
def read_terms(text: str) -> Terms:
    known = vocabulary()
    text = _FRACTION.sub(_as_decimal, text)
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    written: list[str] = []
    model_numbers = set()
    for chunk in _CHUNK.findall(text):
        if chunk.isalpha():
            written.append(chunk)
        elif _MODEL_NUMBER.fullmatch(chunk) and len(number := _NOT_ALPHANUMERIC.sub("", chunk)) > 3:
            written.append(number)
            model_numbers.add(number)
        else:
            written += _TERM.findall(chunk)
    spelt = [known.spelling.get(word, word) for word in written]
    order = tuple(word for word in spelt if word not in known.fillers) or tuple(spelt)
    options: dict[str, frozenset[str | float]] = {}
    amounts = {}
    for word in known.kind.keys() & order:
        options[known.kind[word]] = options.get(known.kind[word], frozenset()) | {word}
    for number, unit in pairwise(spelt):
        if unit in known.units and number.replace(".", "", 1).isdigit():
            dimension, multiple = known.units[unit]
            amount = round(float(number) * multiple, 6)
            amounts[number] = amounts[unit] = dimension, amount
            options[dimension] = options.get(dimension, frozenset()) | {amount}
    joined: dict[str, tuple[str, ...]] = {}
    for start, (first, second) in enumerate(pairwise(written)):
        # 2 and 4 are not 24.
        if not (len(first) < 3 and first.isdigit() and second.isdigit()):
            joined["".join(written[start : start + 3])] = tuple(spelt[start : start + 3])
            joined[first + second] = spelt[start], spelt[start + 1]
    leads_from = next((word for word, following in pairwise(spelt) if following == "to"), None)
    marks = tuple(sorted(_MARK.findall(text.replace("''", '"'))))
    return Terms(order, frozenset(order), frozenset(model_numbers), options, amounts, joined, leads_from, marks)
