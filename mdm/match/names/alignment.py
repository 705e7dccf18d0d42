"""Lines up two names that are split differently over their fields, so that like is compared with like.

"Ines | Carvajal | Ruiz" and "Ines | | Ruiz Carvajal" have one family name. "Maria Jose" and "Maria | Fernanda" have
one given name, and two middle names.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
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


@lru_cache(1 << 15)
def align(a: Name, b: Name) -> Alignment:
    if b < a:
        found = align(b, a)
        return found._replace(a=found.b, b=found.a)
    left, right = _words(a), _words(b)
    _pair_up(left, right)
    turned = _adopt_order(*sorted((left, right), key=len))
    given = [next((word for word in side if word.role == "given"), None) for side in (left, right)]
    left, right = (
        [word for word in side if word not in given and (word.text not in _MINOR or len(side) < 3)]
        for side in (left, right)
    )
    family, family_partial, family_respelt = _family_names(left, right)
    middle = _middle_names(left, right)
    spare = [any(word.role == "given" and not word.partner for word in side) for side in (left, right)]
    names = [(word.text if word else "", middle[side], family[side]) for side, word in enumerate(given)]
    given_respelt = bool(given[0] and given[0].respelt)
    return Alignment(
        names[0], names[1], given_respelt, family_respelt, any(spare) and not all(middle), family_partial, turned
    )


def _words(name: Name) -> list[_Word]:
    return [_Word(text, role) for role, part in zip(_ROLES, name, strict=True) for text in part.split()[:_MOST_WORDS]]


def _pair_up(left: list[_Word], right: list[_Word]) -> None:
    """Equal words first, in the same field before another; then other spellings, words run together, and initials."""
    for x, y in _open_pairs(left, right):
        if x.text == y.text and not (x.partner or y.partner):
            x.partner, y.partner = y, x
    _split_joined(left, right)
    _split_joined(right, left)
    pairs = _open_pairs(left, right)
    for x, y in pairs:
        if not (x.partner or y.partner) and _one_name(x.text, y.text, x.role, y.role):
            x.partner, y.partner, x.respelt, y.respelt = y, x, True, True
            x.text = y.text = max(x.text, y.text, key=len)
    for x, y in pairs:
        is_initial = x.text == y.text[0] or y.text == x.text[0]
        if is_initial and not (x.partner or y.partner) and (x.role == "family") == (y.role == "family"):
            x.partner, y.partner = y, x


def _open_pairs(left: list[_Word], right: list[_Word]) -> list[tuple[_Word, _Word]]:
    pairs = [(x, y) for x in left if not x.partner for y in right if not y.partner]
    return sorted(pairs, key=lambda pair: pair[0].role != pair[1].role)


def _one_name(a: str, b: str, *roles: _Role) -> bool:
    return min(len(a), len(b)) > 1 and spell_one_name(a, b, "family" if "family" in roles else "given")


def _split_joined(joined: list[_Word], apart: list[_Word]) -> None:
    """Cuts up a word that the other name has as two or three: Xiuying, and Xiu Ying."""
    words = [word for word in joined if not word.partner and len(word.text) > 2]
    for size, start in product(range(2, _MOST_JOINED + 1), range(len(apart) - 1)) if words else ():
        pieces = apart[start : start + size]
        if len(pieces) < size or any(piece.partner for piece in pieces):
            continue
        texts = [piece.text for piece in pieces]
        spellings = (" ".join(texts), "".join(usual_spelling(text, "given") for text in texts))
        for word, spelling in product(words, spellings):
            # Vowels that one script leaves out may make it shorter by half.
            if word.partner or not len(spelling) / 2 <= len(word.text) <= len(spelling) + 3:
                continue
            if pieces[0].partner or not _one_name(word.text, spelling, word.role):
                continue
            respelt = word.text != "".join(texts)
            cut = [_Word(piece.text, word.role, piece, respelt) for piece in pieces]
            for piece, partner in zip(pieces, cut, strict=True):
                piece.partner, piece.respelt = partner, respelt
            at = joined.index(word)
            joined[at : at + 1], word.partner = cut, word


def _adopt_order(fewer: list[_Word], more: list[_Word]) -> bool:
    """Where one name is all in the other, but for the end at which the family name stands, both take its roles.

    Says whether one was turned. Any other order is another name, as Jose Luis is not Luis Jose.
    """
    main = [word for word in fewer if word.text not in _MINOR]
    places = [more.index(word.partner) for word in main if word.partner]
    if len(main) < 2 or len(places) < len(main):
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


def _family_names(left: list[_Word], right: list[_Word]) -> tuple[list[str], bool, bool]:
    """The two family names, whether one has a word more, and whether a word is spelt otherwise."""
    shared = [word for word in left if word.partner in right and "family" in (word.role, word.partner.role)]
    partners = [word.partner for word in shared]
    rest = [
        " ".join(word.text for word in side if word.role == "family" and word not in taken)
        for side, taken in ((left, shared), (right, partners))
    ]
    if not shared or all(rest):
        return rest, False, False
    name = " ".join(word.text for word in shared)
    return [name, name], any(rest), any(word.respelt for word in shared)


def _middle_names(left: list[_Word], right: list[_Word]) -> tuple[str, str]:
    """The likest two of the forenames that are left over, or else a middle name that both have."""
    spare = [[word.text for word in side if word.role != "family" and not word.partner] for side in (left, right)]
    if all(spare):
        return max(product(spare[0], spare[1]), key=lambda pair: JaroWinkler.similarity(*pair))
    for word in left:
        if word.partner and word.partner in right and word.role == word.partner.role == "middle":
            return word.text, word.partner.text
    return "", ""
