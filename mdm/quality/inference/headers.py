"""What a column's name says."""

import re
from dataclasses import dataclass
from functools import cache

from mdm.quality.inference.words import lines, unaccented

ADDRESS_PARTS = {"address", "address_2", "house_number", "street", "unit", "city", "region", "postcode", "country"}

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_UMLAUTS_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MEANINGLESS = {"col", "column", "colonne", "field", "fld", "champ", "attr", "attribute", "var", "value", "val", "data"}
_FILLER = {"of", "de", "du", "d", "la", "le", "the", "s", "txt", "text", "value", "raw", "std", "clean"}
_FILLER |= {"di", "da", "do", "del", "i", "y", "e", "und", "and", "der", "des", "van", "het", "dos", "della", "l"}
# `company_id` is an id and `product_code` a reference, whatever the first word means alone.
_KEY_WORDS = {"id": "own_id", "key": "own_id", "pk": "own_id", "sk": "own_id", "fk": "own_id", "uid": "own_id"}
_KEY_WORDS |= dict.fromkeys(("no", "num", "number", "nbr", "nr", "numero", "code", "ref", "reference"), "reference")
_KEY_WORDS |= dict.fromkeys(("nummer", "codigo", "cod", "codice", "nro"), "reference")
_CAN_OWN_A_KEY = {"name", "business_name", "text", "heading", "string", "brand"}
_CAN_OWN_AN_ID = {"address", "family_name", "city", "region", "country", "house_number", "person_name", "unit"}
# In `company_phone` or `product_weight`, the first word only says whose it is.
_OWNERS = {"business_name"}
_CHANCE_ENDING = re.compile("[a-z]{1,2}name|ident")
"""Such as `lname`, in which `modelname` ends too. Nor is a `resident` an id."""
_STEMS = {"cust", "pat", "pt", "emp", "acct", "account", "mem", "prod", "home", "work", "bill", "ship", "mail"}
_WEAK_RANKS = {"address": 2, "date": 2, "nom": 1.5, "name/owner": -1}
_HALVES = {"given_name", "family_name"}
_CHANGED_BY = {
    "date": [({"birth"}, "birth_date"), ({"death", "founding"}, "lasting_date")],
    "year": [({"birth"}, "birth_year"), ({"death", "founding"}, "lasting_date")],
    "birth_date": [({"place"}, "string"), ({"year"}, "birth_year")],
    "identifier": [({"last", "partial"}, "string"), ({"date", "year", "expiry", "class", "rate", "amount"}, "aside")],
}


@dataclass(frozen=True)
class Header:
    words: tuple[str, ...]
    meaning: str | None = None
    issuer: str | None = None
    weak: bool = False
    qualifiers: tuple[str, ...] = ()
    """The words that the meaning leaves over, such as `home` or `mother`, in English."""
    number: int | None = None
    """The 2 of `address_2`."""

    @property
    def terms(self) -> tuple[str, ...]:
        """All its words, in English where they are known, with the qualifiers that a compound word holds."""
        return tuple(dict.fromkeys((*map(_in_english, self.words), *self.qualifiers)))

    @property
    def meaningless(self) -> bool:
        """Like `col3` or `F12`, which says nothing about the column of that name in another file."""
        return self.meaning is None and all(len(w) < 2 or w.isdigit() or w in _MEANINGLESS for w in self.words)


@cache
def _vocabulary(shortest_abroad: int = 0) -> dict[str, tuple[str, bool]]:
    """Each spelling's meaning, and whether it is weak."""
    abroad = _spellings("headers_abroad").items()
    return {word: entry for word, entry in abroad if len(word) >= shortest_abroad} | _spellings("headers")


def _spellings(name: str) -> dict[str, tuple[str, bool]]:
    entries = (line.split(": ") for line in lines(name))
    return {
        unaccented(spelling).casefold().rstrip("?"): (meaning, word.endswith("?"))
        for meaning, words in entries
        for word in words.split()
        for spelling in ((word,) if word.isascii() else (word, word.translate(_UMLAUTS_SPELT_OUT)))
    }


@cache
def _qualifiers() -> dict[str, str]:
    spellings = _spellings("qualifiers")
    return {english: english for english, _ in spellings.values()} | {word: spellings[word][0] for word in spellings}


def _in_english(word: str) -> str:
    return _qualifiers().get(word, word)


def read_header(name: str) -> Header:
    spaced = _HUMP.sub(" ", unaccented(re.sub("[Nn][°º]|[#№]", " no ", name[:200])))
    tokens = tuple(_TOKEN.findall(spaced.casefold()))
    number = next((int(token) for token in reversed(tokens) if token.isdecimal()), None)
    words = [token for token in tokens if not token.isdigit()]
    if words == ["n"] and number is not None:
        return Header(tokens)
    found = _best_phrase(words) or _best_phrase(words := [part for word in words for part in _unglued(word)])
    if found is None:
        return Header(tokens, qualifiers=tuple(map(_in_english, words)), number=number)
    start, end = found
    meaning, weak = _vocabulary()["".join(words[start:end])]
    # In `mailing_address_city` and `address_street_number`, the last words say which part of the address it is.
    for at in range(start + 1, len(words)) if meaning == "address" else ():
        part, is_weak = _vocabulary().get("".join(words[at:]), ("", True))
        if part in ADDRESS_PARTS - {"address"} and not is_weak:
            meaning, weak, start, end = part, False, at, len(words)
            break
    meaning, _, issuer = meaning.partition("/")
    others = [word for word in words[:start] + words[end:] if word not in _FILLER]
    key = next((word for word in others if word in _KEY_WORDS), None)
    if key and (meaning in _CAN_OWN_A_KEY or (meaning in _CAN_OWN_AN_ID and _KEY_WORDS[key] == "own_id")):
        meaning, weak, others = _KEY_WORDS[key], True, [w for w in words if w != key and w not in _FILLER]
    other_meanings = {_vocabulary().get(word, ("",))[0] for word in others}
    others = [_in_english(word) for word in others]
    if meaning == "birth_date" and other_meanings & ADDRESS_PARTS:
        meaning = "string"
    meaning = next((changed for words, changed in _CHANGED_BY.get(meaning, ()) if words & set(others)), meaning)
    if meaning in _HALVES and other_meanings & (_HALVES - {meaning}):
        meaning = "person_name"
    return Header(tokens, meaning, (meaning == "identifier" and issuer) or None, weak, tuple(others), number)


def _best_phrase(words: list[str]) -> tuple[int, int] | None:
    """The run of words that says most: strong before weak, a thing before its owner, then the longest."""
    vocabulary, ranked = _vocabulary(), []
    for start in range(len(words)):
        for end in range(start + 1, min(start + 6, len(words)) + 1):
            if entry := vocabulary.get(phrase := "".join(words[start:end])):
                meaning, weak = entry
                whole = end - start == len(words)
                owner = meaning in _OWNERS and not phrase.endswith("name")
                rank = 1 if owner else _WEAK_RANKS.get(phrase, _WEAK_RANKS.get(meaning, 0)) if weak else 3
                ranked.append(((whole, rank, meaning in ("updated_at", "bookkeeping"), len(phrase), end), (start, end)))
    return max(ranked)[1] if ranked else None


def _qualified(word: str) -> list[str] | None:
    """Splits `parentlei` or `Rechnungsort` into a qualifier and a spelling."""
    for size in range(len(word) - 2, 3, -1):
        head, rest = word[:size], word[size:]
        if head in _qualifiers() and word not in _qualifiers():
            for tail in (rest, *(rest.removeprefix(link) for link in ("s", "n", "en"))):
                if len(tail) > 1 and tail in _vocabulary():
                    return [head, tail]
    return None


def _is_known(word: str) -> bool:
    return len(word) == 1 or word in _STEMS or word in _qualifiers() or word in _vocabulary()


def _unglued(word: str) -> list[str]:
    """Splits `custfirstname` or `PATDOB` around the longest spelling at either end."""
    if compound := _qualified(word):
        return compound
    vocabulary = _vocabulary(shortest_abroad=8)  # Or `marketing` would start with the German for a brand.
    for size in range(len(word) - 1, 1, -1):
        tail, head = word[-size:], word[:size]
        if _CHANCE_ENDING.fullmatch(tail) and not _is_known(word[:-size]):
            continue
        if tail in vocabulary and (size > 4 or tail in ("dob", "ssn", "zip", "name", "addr", "date")):
            return [word[:-size], tail]
        if tail in ("nr", "nummer") and len(word) - size > 2 and word[:-size] not in vocabulary:
            return [word[:-size], tail]
        if tail in ("id", "no", "num", "city", "sex", "tel") and (word[:-size] in vocabulary or word[:-size] in _STEMS):
            return [word[:-size], tail]
        if head in vocabulary and size > 4 and len(word) - size > 1 and not vocabulary[head][1]:
            return [head, word[size:]]
    return [word]
