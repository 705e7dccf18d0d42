"""What is typed for a patient who has no name yet, or whose name nobody knows."""

from collections.abc import Collection, Iterable

from mdm.standardize.grammar import COMMA, phrase_from
from mdm.standardize.locale import Locale
from mdm.standardize.name_roles import NameRoles


def temporary_patterns(locale: Locale) -> dict[str, str]:
    """The tags of such words, also when they are run together: BabyBoyA, Keishasgirl, Trauma12."""
    sure, doubtful = _any_of(locale["newborn_words"]), _any_of(locale["newborn_words_also_names"])
    word, order = f"(?:{sure}|{doubtful})", "(?: ?(?:[a-d]|[0-9]+|one|two|three))"
    unidentified = _any_of(locale["unidentified_words"])
    codes = _any_of((*locale["code_words"], *locale["code_words_also_names"]))
    newborn = (
        f"{sure}{order}?",
        f"{doubtful} ?(?:b|[0-9]+| [a-d])",
        f"(?:[a-z0-9 ]+)?{word} ?{word}(?:[a-z0-9 ]+)?",
        f"(?:[a-z ]{{3,}}(?:girl|s ?boy|s ?baby)){order}?",
        f"{word} ?of[a-z ]*",
    )
    return {
        "newborn": "|".join(newborn),
        "maybe_newborn": doubtful,
        "number": "[0-9]+|one|two|three",
        "order": "[a-d]|i|ii|iii|1st|2nd|3rd",
        "alias": f"z*{unidentified}(?:{codes}|{word}|patient)?(?:[0-9 ][a-z0-9 ]*)?"
        "|(?:john|jane) ?doe[0-9 ]*|(?:doe|unk|unknown) ?[0-9]+",
    }


def _any_of(entries: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(entries))})"


def is_alias(name: NameRoles) -> bool:
    """Trauma Alpha, Unidentified Male, John Doe 2."""
    last = name.shape[-2:]
    numbered = len(last) == 2 and last[0].word == "doe" and "number" in last[1].tags
    return numbered or any("alias" in tags for tags in name.tags)


def take_newborn_words(name: NameRoles, field: str, openings: Collection[str]) -> bool:
    """Sets aside "Baby Boy A" or "Daughter of", and says whether there was any."""
    shape, tags, words = name.shape, name.tags, name.left
    marked = [place for place in words if tags[place] & {"newborn", "maybe_newborn"}]
    if len(marked) == 1 and "newborn" not in tags[marked[0]]:
        # Baby, Boy and Male are family names too.
        is_family = field == "family_name" or (field == "person_name" and marked == words[-1:] and not name.is_inverted)
        marked = [] if is_family else marked
    if field != "family_name":
        start = shape.index(COMMA) + 1 if field == "person_name" and name.is_inverted else 0
        marked += range(start, start + phrase_from(shape, start, openings))
    if field == "given_name" and len(shape) > 1 and shape[-1].word in openings:
        marked.append(len(shape) - 1)  # Keisha BG
    if marked:
        beside = [place for place in words if tags[place] & {"order", "number"} or shape[place].word == "of"]
        name.give([*marked, *beside], "temporary")
    return bool(marked)
