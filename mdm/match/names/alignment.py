"""Lines up two names that are split differently over their fields, so that like is compared with like.

"Ines | Carvajal | Ruiz" and "Ines | | Ruiz Carvajal" have one family name. "Maria Jose" and "Maria | Fernanda" have
one given name, and two middle names.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product, starmap
from typing import Literal, NamedTuple

from rapidfuzz.distance import JaroWinkler

from mdm.match.names.spellings import spell_one_name, usual_spelling
from mdm.match.priors import priors

Name = tuple[str, str, str]
"""Given, middle and family name."""
_Role = Literal["given", "middle", "family"]
_ROLES: tuple[_Role, ...] = ("given", "middle", "family")
_MINOR = frozenset(priors("name_lists")["minor_words"]["words"].split())
_MOST_JOINED, _MOST_WORDS = 3, 10


class Alignment(NamedTuple):
    a: Name
    b: Name
    """Where the two spell a word differently, both have one of the spellings here."""
    given_respelt: bool
    family_respelt: bool
    given_partial: bool
    family_partial: bool
    """One name has a word more."""
    turned: bool
    """One has the family name at the other end."""


@dataclass(eq=False, slots=True)
class _Word:
    text: str
    role: _Role
    partner: "_Word | None" = None
    respelt: bool = False


def align(a: Name, b: Name) -> Alignment:
    if a <= b:
        return _align(a, b)
    b, a, *differences = _align(b, a)
    return Alignment(a, b, *differences)


@lru_cache(1 << 15)
def _align(a: Name, b: Name) -> Alignment:
    left, right = list(starmap(_Word, _words(a))), list(starmap(_Word, _words(b)))
    _pair_up(left, right)
    turned = _adopt_order(left, right) if len(left) <= len(right) else _adopt_order(right, left)
    (given_a, left, spare_a), (given_b, right, spare_b) = _given_and_rest(left), _given_and_rest(right)
    family_a, family_b, family_partial, family_respelt = _family_names(left, right)
    middle_a, middle_b = _middle_names(left, right)
    a, b = (given_a.text, middle_a, family_a), (given_b.text, middle_b, family_b)
    given_partial = (spare_a or spare_b) and not (middle_a and middle_b)
    return Alignment(a, b, given_a.respelt, family_respelt, given_partial, family_partial, turned)


@lru_cache(1 << 14)
def _words(name: Name) -> list[tuple[str, _Role]]:
    return [(text, role) for role, part in zip(_ROLES, name, strict=True) for text in part.split()[:_MOST_WORDS]]


def _given_and_rest(words: list[_Word]) -> tuple[_Word, list[_Word], bool]:
    """The first given name, the other words that count, and whether one of those is a given name with no partner."""
    given, rest, has_spare = None, [], False
    for word in words:
        is_given = word.role == "given"
        if is_given and not given:
            given = word
        elif len(words) < 3 or word.text not in _MINOR:
            rest.append(word)
            has_spare |= is_given and not word.partner
    return given or _Word("", "given"), rest, has_spare


def _pair_up(left: list[_Word], right: list[_Word]) -> None:
    """Equal words first, in the same field before another; then other spellings, words run together, and initials."""
    for x, y in _same_field_first([(x, y) for x in left for y in right if x.text == y.text]):
        if not (x.partner or y.partner):
            x.partner, y.partner = y, x
    if not (pairs := _open_pairs(left, right)):
        return
    if _split_joined(left, right) | _split_joined(right, left):
        pairs = _open_pairs(left, right)
    for x, y in _same_field_first(
        [(x, y) for x, y in pairs if _one_name(x.text, y.text, "family" in (x.role, y.role))]
    ):
        if not (x.partner or y.partner):
            x.partner, y.partner, x.respelt, y.respelt = y, x, True, True
            x.text = y.text = max(x.text, y.text, key=len)
    for x, y in _same_field_first([(x, y) for x, y in pairs if x.text == y.text[0] or y.text == x.text[0]]):
        if not (x.partner or y.partner) and (x.role == "family") == (y.role == "family"):
            x.partner, y.partner = y, x


def _open_pairs(left: list[_Word], right: list[_Word]) -> list[tuple[_Word, _Word]]:
    return [(x, y) for x in left if not x.partner for y in right if not y.partner]


def _same_field_first(pairs: list[tuple[_Word, _Word]]) -> list[tuple[_Word, _Word]]:
    return sorted(pairs, key=lambda pair: pair[0].role != pair[1].role) if len(pairs) > 1 else pairs


def _one_name(a: str, b: str, of_family: bool) -> bool:
    return len(a) > 1 and len(b) > 1 and spell_one_name(a, b, "family" if of_family else "given")


def _split_joined(joined: list[_Word], apart: list[_Word]) -> bool:
    """Cuts up a word that the other name has as two or three: Xiuying, and Xiu Ying. Says whether there was one."""
    words = [word for word in joined if not word.partner and len(word.text) > 2]
    open_texts, found = tuple(["" if piece.partner else piece.text for piece in apart]), False
    for span, spellings in _runs(open_texts) if words and len(apart) - open_texts.count("") > 1 else ():
        for word in words:
            for spelling in spellings:
                # Vowels that one script leaves out may make it shorter by half.
                if not len(spelling) / 2 <= len(word.text) <= len(spelling) + 3:
                    continue
                if not _one_name(word.text, spelling, word.role == "family"):
                    continue
                pieces = apart[span]
                if word.partner or any(piece.partner for piece in pieces):
                    continue
                respelt = word.text != "".join(open_texts[span])
                cut = [_Word(piece.text, word.role, piece, respelt) for piece in pieces]
                for piece, partner in zip(pieces, cut, strict=True):
                    piece.partner, piece.respelt = partner, respelt
                at = joined.index(word)
                joined[at : at + 1], word.partner, found = cut, word, True
    return found


@lru_cache(1 << 14)
def _runs(texts: tuple[str, ...]) -> list[tuple[slice, tuple[str, str]]]:
    """Each two or three neighbours that are not blank, and the ways to write them as one word."""
    spans = [slice(at, at + size) for size in range(2, _MOST_JOINED + 1) for at in range(len(texts) + 1 - size)]
    usual = [usual_spelling(text, "given") for text in texts]
    return [(span, (" ".join(texts[span]), "".join(usual[span]))) for span in spans if all(texts[span])]


def _adopt_order(fewer: list[_Word], more: list[_Word]) -> bool:
    """Where one name is all in the other, but for the end at which the family name stands, both take its roles.

    Says whether one was turned. Any other order is another name, as Jose Luis is not Luis Jose.
    """
    main = [word for word in fewer if word.text not in _MINOR]
    places = [more.index(word.partner) for word in main if word.partner]
    if len(places) < max(len(main), 2):
        return False
    start = places.index(min(places))
    if places[start:] + places[:start] != sorted(places):
        return False
    is_whole = all(word.partner or word.text in _MINOR for word in more)
    if not start and not is_whole:
        return False
    for word in more:
        word.role = word.partner.role if word.partner else "middle"
    for word in (*fewer, *more):
        if word in (main[0], main[0].partner):
            word.role = "given"
        elif word.role == "given":
            word.role = "middle"
    return bool(start)


def _family_names(left: list[_Word], right: list[_Word]) -> tuple[str, str, bool, bool]:
    """The two family names, whether one has a word more, and whether a word is spelt otherwise."""
    shared = [word for word in left if word.partner in right and "family" in (word.role, word.partner.role)]
    rest_a = " ".join([word.text for word in left if word.role == "family" and word not in shared])
    rest_b = " ".join([word.text for word in right if word.role == "family" and word.partner not in shared])
    if not shared or (rest_a and rest_b):
        return rest_a, rest_b, False, False
    name = " ".join([word.text for word in shared])
    return name, name, bool(rest_a or rest_b), any(word.respelt for word in shared)


def _middle_names(left: list[_Word], right: list[_Word]) -> tuple[str, str]:
    """The likest two of the forenames that are left over, or else a middle name that both have."""
    spare_a = [word.text for word in left if word.role != "family" and not word.partner]
    if spare_a and (spare_b := [word.text for word in right if word.role != "family" and not word.partner]):
        return max(product(spare_a, spare_b), key=lambda pair: JaroWinkler.similarity(*pair))
    for word in left:
        if word.partner and word.partner in right and word.role == word.partner.role == "middle":
            return word.text, word.partner.text
    return "", ""
