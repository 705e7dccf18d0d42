"""Pairs off the words of two business names, and judges what is left over."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mdm.match.business.vocabulary import are_two_words, is_label, is_legal_form, kinship, listed, words_of
from mdm.match.priors import priors

_MOST_JOINED, _INITIALS = 3, 3
_STORE_NUMBER = re.compile(r"(?:(?:store|branch|no) )?(?!(?:19|20)\d\d$)\d{3,6}")
_ESTABLISHED = priors("business_names")["established_word"]

Bearers = Mapping[str, float]
"""By word, the names in the data that hold it, or zero if they are few."""


class Name(NamedTuple):
    words: tuple[str, ...]
    legal_form: str
    loose: bool
    """It comes from a system in which one place often goes by a longer and a shorter name."""

    @classmethod
    def of(cls, name: str, legal_form: str, loose: bool = False) -> "Name":
        return cls(words_of(name), legal_form, loose)


def acronyms(words: Sequence[str], legal_form: str = "") -> set[str]:
    """The C of BBC is its legal form's, and the F of FNB is "First"."""
    if len(words) < 2:
        return set()
    initials = "".join("f" if word == "1" else word[0] for word in words)
    return {initials, initials + legal_form[:1]}


def difference(a: Name, b: Name, bearers: Bearers) -> str:
    """A level of the `words` comparison."""
    if b < a:
        a, b = b, a
    if a.words == b.words:
        return "same"
    left, right = [word for word in a.words if word not in b.words], [word for word in b.words if word not in a.words]
    if not left and not right:
        return "reordered" if _labels(a.words) == _labels(b.words) else "another number"
    if "".join(a.words) == "".join(b.words) and _numbers(a.words) == _numbers(b.words):
        return "same"
    shared = len(left) < len(a.words)
    changes = _join_words(left, right, b) | _join_words(right, left, a)
    changes |= _pair_words(left, right, (a, b), bearers)
    left, right = _telling(left, a, b), _telling(right, b, a)
    if not shared and not changes and (left or right):
        return "different"
    is_informal = (a.loose or b.loose) and not (a.legal_form and b.legal_form)
    if left and right:
        if _numbers(left) and _numbers(right):
            return "another number"
        return "reworded" if is_informal and not _are_rivals(left, right, bearers) else "a word replaced"
    if added := left or right:
        shorter, longer = (b, a) if left else (a, b)
        if is_informal and not listed("sisters").issuperset(added) and not _is_tenant(added, shorter):
            return "reworded"
        return "a word replaced" if "a like word" in changes else _addition(added, shorter, longer)
    return next((change for change in ("a like word", "typo", "abbreviated") if change in changes), "reordered")


def _labels(words: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(is_label, words)))


def _numbers(words: Sequence[str]) -> list[str]:
    return [word for word in words if word.isdigit()]


def _join_words(words: list[str], others: list[str], other_name: Name) -> set[str]:
    """Takes out each word that is several of the others, run together or as their initials."""
    changes = set()
    for word in list(words) if len(others) > 1 else ():
        for start in range(len(others) - 1):
            if others[start][0] != word[0] and others[start] != "1":
                continue
            if found := _run_for(word, others[start:], other_name.legal_form):
                words.remove(word)
                del others[start : start + found[0]]
                changes.add(found[1])
                break
    return changes


def _run_for(word: str, others: list[str], legal_form: str) -> tuple[int, str] | None:
    """How many of the first of the others make the word, and by what change."""
    if word.isdigit():
        return None
    for count in range(2, min(len(others), _MOST_JOINED) + 1):
        joined = "".join(others[:count])
        if joined == word:
            return count, "spacing"
        # The last of them must be in the word: "alphas" is not "alpha b" mistyped.
        is_whole = not _labels(others[:count]) and len(word) > len(joined) - len(others[count - 1]) + 1
        if is_whole and (change := kinship(word, joined)):
            return count, change
    for count in (len(word), len(word) - 1):
        if count <= len(others) and word in acronyms(others[:count], legal_form):
            return count, "abbreviated"
    return None


def _pair_words(left: list[str], right: list[str], names: tuple[Name, Name], bearers: Bearers) -> set[str]:
    """Takes out the words that are one word, mistyped or cut short."""
    changes: set[str] = set()
    for a in list(left):
        for b in right:
            change = kinship(a, b)
            if change == "abbreviated" and _only_start_alike(a, b, names, bearers):
                continue
            if change and not (change == "typo" and _are_established(a, b, bearers)):
                left.remove(a)
                right.remove(b)
                changes.add("a like word" if change == "typo" and _is_like_word(a, b, names) else change)
                break
    return changes


def _only_start_alike(a: str, b: str, names: tuple[Name, Name], bearers: Bearers) -> bool:
    short, long = sorted((a, b), key=len)
    if not long.startswith(short):
        return False
    # Nobody shortens the word that a firm is known by: Martin is not Martinelli.
    if (a, b) == (names[0].words[0], names[1].words[0]):
        return True
    # Nor is a rare word of a registered name cut down to a common one, as "Cargo" would be to "Car".
    return all(name.legal_form for name in names) and bearers[short] > 0 and not bearers[long]


def _is_like_word(a: str, b: str, names: tuple[Name, Name]) -> bool:
    # A first word is mostly a proper name, and one that loses a letter is often a word by chance: Barton and Baron.
    lost_a_letter = len(a) != len(b) and (a, b) == (names[0].words[0], names[1].words[0])
    return not lost_a_letter and are_two_words(a, b)


def _are_established(a: str, b: str, bearers: Bearers) -> bool:
    """Two words, rather than a word and its misspelling."""
    fewer, more = sorted((bearers[a], bearers[b]))
    return bool(fewer >= max(_ESTABLISHED["names"], more * _ESTABLISHED["share"]))


def _are_rivals(left: list[str], right: list[str], bearers: Bearers) -> bool:
    """Each name has a word of its own that names something, rather than describing it or its owner."""
    if all(len(words) == 1 and (is_label(words[0]) or words[0] in listed("sisters")) for words in (left, right)):
        return True
    return all(any(len(word) > _INITIALS and not bearers[word] for word in words) for words in (left, right))


def _telling(left_over: list[str], name: Name, other: Name) -> list[str]:
    """Less a legal form that was not read as one, and an acronym beside its own words."""
    if not left_over:
        return left_over
    idle = {other.legal_form, *acronyms(other.words, other.legal_form)}
    last = name.words[-1] if not name.legal_form and len(name.words) > 1 else None
    return [word for word in left_over if word not in idle and not (word == last and is_legal_form(word))]


def _is_tenant(added: list[str], shorter: Name) -> bool:
    """Whether the added words name a business on the premises of the shorter name's, such as a hotel's restaurant."""
    return not listed("hosts").isdisjoint(shorter.words) and not listed("tenants").isdisjoint(added)


def _is_store_number(added: list[str], shorter: Name) -> bool:
    """A chain numbers its branches in the hundreds, and often omits that. A series has low numbers, or years."""
    is_plain = not (shorter.legal_form or _labels(shorter.words)) and listed("corporate").isdisjoint(shorter.words)
    return is_plain and _STORE_NUMBER.fullmatch(" ".join(added)) is not None


def _addition(added: list[str], shorter: Name, longer: Name) -> str:
    # The first of a series has no number until there is a second.
    if added == ["1"] and not _labels(shorter.words):
        return "abbreviated"
    if _is_store_number(added, shorter) and not longer.legal_form:
        return "one has more"
    if _is_tenant(added, shorter) or _labels(added) or not listed("sisters").isdisjoint(added):
        return "a sister's word added"
    return "more than a registered name" if shorter.legal_form else "one has more"
