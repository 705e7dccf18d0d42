"""Person names, whole or in fields.

- A whole name is read as "Given Middle Family" or "Family, Given Middle". With no comma, the family name is the last
  word and any particles before it, so the first of two surnames is read as a middle name. "Wang Wei" is read family
  name first, as it starts with one of the `leading_family_names`. So are all names of the systems in
  `standardization.family_name_first`.
- Titles, credentials, ranks and bracketed nicknames are set aside. A generation is found in any field. `I` and `V`
  count as one only after a family name.
- Fields win over a whole name, which supplies what they lack. A whole name with another family name is a second value.
- A newborn's temporary name, such as `Baby Boy` or `Twin 1`, goes to `temporary` and keeps only its family name.
- Of two people in one field, such as `Walter & Edith`, the second is `partner`. So is the word that makes a firm or a
  trust of a person's name.
- Other scripts are transliterated. Chinese and Korean names are read family name first. About 200 common Arabic and
  Hebrew names get their vowels from a list. Kanji are read as Chinese, so they do not meet their Latin spellings.
- Müller, Muller and Mueller are all `muller`. Only words that look German lose that `e`.
- Nicknames are not replaced, since one may have several full forms. A single value's answer adds `full_forms`.
"""

import re
from collections.abc import Iterator, Sequence

from mdm.standardize.grammar import COMMA, Form, Lexicon, Shape, Token, phrase_at
from mdm.standardize.grammar_bulk import ColumnGrammar
from mdm.standardize.locale import Locale
from mdm.standardize.merging import Fields, T
from mdm.standardize.name_roles import EPITHETS, NameRoles
from mdm.standardize.reader import Context
from mdm.standardize.scripts import UNVOWELLED, family_name, romanize_with_places
from mdm.standardize.temporary_names import is_alias, take_newborn_words, temporary_patterns
from mdm.standardize.text import compact, words

PARTS = ("title", "given", "middle", "family", "generation", "temporary", "partner")
QUALIFIERS = ("title", "temporary", "partner")

_SIGNS = {"&": "and", "+": "and", "b/o": "baby of", "b/b": "bb", "b/g": "bg"}
_SEX_BEFORE_NAME = re.compile(r"^(bg|bb(?=[^aeiouy]))(?=[a-z]{3})")  # BGKEISHA
_PIECE = re.compile(r"[,;&+]|(?:[^,;&+\x00-\x20.(]|\.(?![a-z]{2})|^\()+\.?|\([^,;\x00-\x20]*")
_SLASH = re.compile(r"(?<=[a-z]{2})/(?=[a-z]{2})|^/$")
_INITIALS = re.compile(r"(?:[a-z]\.-?)+[a-z]\.?")
_VOWELS = frozenset("aeiou")
_FAMILY_FIRST = re.compile("[\u3400-\u9fff\uac00-\ud7a3]+")
"""Chinese characters and Hangul."""
_WIDE_SPACED = re.compile("([\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3]+)\u3000+(\\w+)")
"""A family name and a given name, as Japanese systems write them."""
# An umlaut spelt out, in the first syllable of a word that looks German: Mueller and Juergen, but not Fuentes.
_UMLAUT = re.compile(
    r"\b((?!shoe|[a-z]*?(?:que|gue(?!n[tz])|[ao]r?\b))[^aeiouy ]*[aou])e(?=[^aeiouy ])"
    r"(?=h|[a-z]*?(?:sch|tz|ck|ll|nn|ff|ss|(?:er|el|en|ig|ing|man|rg|rn|ke|th|dt|[rs]t|[lr]z)\b))"
)
_SLAVIC_ENDING = re.compile(r"(?<=sk)(?:i[yij]|y[yij])\b")


class NameGrammar(ColumnGrammar):
    """Reads one field of a name, or the whole."""

    respelt = "[aou]e[^aeiouy]|sk[iy][yij]|^b[bg]"

    def __init__(self, context: Context, field: str) -> None:
        super().__init__()
        locale = context.locale
        self._field, self._family_first = field, context.family_name_first
        self._placeholders = locale.placeholders("name")
        self._trades, self._newborn_openings = locale["name_trailers"], locale["newborn_openings"]
        generations = {**locale["generations"], **locale["generations_also_names"]}
        lists = {
            "title": [*locale["titles"], *locale["titles_also_names"]],
            "generation": generations,
            "doubtful": generations.keys() - locale["generations"].keys(),
            "credential": [*locale["credentials"], *locale["credentials_also_names"]],
            "name": [*locale["titles_also_names"], *locale["credentials_also_names"]],
            "particle": [*locale["particles"], *locale["particles_also_names"]],
            "given": locale["particles_also_names"],
            "rank": locale["ranks"],
            "style": locale["styles"],
            "leading_family": locale["leading_family_names"],
            "may_lead": locale["leading_family_names_also_names"],
            "inner": locale["inner_names"],
            "syllable": locale["name_syllables"],
            "body": locale["names_of_bodies"],
            "conjunction": locale["name_conjunctions"],
        }
        patterns = {"initial": "[a-z]", "ordinal": "[0-9]+(?:st|nd|rd|th)", **temporary_patterns(locale)}
        phrases = [*self._placeholders, *self._trades, *self._newborn_openings, "and", "of", "the", "doe", *EPITHETS]
        self.lexicon = Lexicon(lists, patterns, phrases)
        family_spellings = {"saint": "st", **locale["name_spellings"]}
        self.spellings = {
            "title": {**locale["titles"], **locale["titles_also_names"]},
            "generation": generations,
            **dict.fromkeys(("given", "given_end", "middle"), locale["name_spellings"]),
            **dict.fromkeys(("family", "family_start"), family_spellings),
        }
        self.synonyms = {"generation": {f"{name} {name}": name for name in generations.values()}}

    def _tokens(self, chunk: str) -> list[Token]:
        if self._field == "person_name" and (parted := _WIDE_SPACED.fullmatch(chunk)):
            halves = ((family_name(parted[1]), parted.span(1)), (compact(parted[2]), parted.span(2)))
            return [Token(text, self.lexicon.form(text, "family_first"), *span) for text, span in halves if text]
        if _FAMILY_FIRST.fullmatch(chunk):
            # Written with no space, the family name is the first character, or the first two of four.
            cut = len(chunk) // 2 if self._field == "person_name" and len(chunk) <= 4 else 0
            is_family = self._field == "family_name" or (self._field == "person_name" and len(chunk) == 1)
            rest = family_name(chunk) if is_family else compact(chunk[cut:])
            spans = [(0, cut, family_name(chunk[:cut])), (cut, len(chunk), rest)]
            return [
                Token(text, self.lexicon.form(text, "family_first"), start, end) for start, end, text in spans if text
            ]
        folded, places = romanize_with_places(chunk)
        if self._field == "given_name":
            folded = _SLASH.sub("&", folded)
        tokens = []
        for piece in _PIECE.finditer(folded):
            typed, start, end = piece[0], places[piece.start()], places[piece.end()]
            text = _SIGNS.get(typed) or _respelt(words(typed))
            if self._field == "given_name":
                text = _SEX_BEFORE_NAME.sub(r"\1 ", text)
            if typed in ",;":
                tokens.append(Token(",", COMMA, start, end))
            elif (text in self._placeholders or self._names_newborn(text)) and not _INITIALS.fullmatch(typed):
                # So that "N/A", "Baby-Boy" and "BG-Keisha" read as they do with a space.
                tokens += [Token(word, self.lexicon.form(word), start, end) for word in text.split()]
            elif text and UNVOWELLED.match(chunk, start) and _VOWELS.isdisjoint(text):
                # Without its vowels, a name may look like Mr, Dr or an initial.
                tokens.append(Token(text, Form(frozenset()), start, end))
            elif text:
                tokens.append(Token(text, self.lexicon.form(text, *self._marks(typed, text)), start, end))
        return tokens

    def _names_newborn(self, text: str) -> bool:
        first, *rest = text.split(" ")
        if not rest or self._field == "family_name":
            return False
        is_marked = not self.lexicon.form(first).tags.isdisjoint(("newborn", "maybe_newborn"))
        return is_marked or first in self._newborn_openings or rest[-1] in self._newborn_openings

    def _marks(self, typed: str, text: str) -> Iterator[str]:
        """The tags that a word's punctuation gives it."""
        if typed[0] in "(\"'[":
            yield "opens"
        if typed[-1] in ")\"']":
            yield "closes"
        if " " in text and all("title" in self.lexicon.form(word).tags for word in text.split()):
            yield "title"  # Major-General
        if " " in text and all("syllable" in self.lexicon.form(word).tags for word in text.split()):
            yield "syllables"  # Seo-yeon
        if _INITIALS.fullmatch(typed):
            yield "initial"
        if "." in typed.rstrip(".") and "credential" in self.lexicon.form(text.replace(" ", "")).tags:
            yield "credential"

    def _roles(self, shape: Shape) -> Sequence[str | None]:
        name = NameRoles(shape)
        if is_alias(name):
            name.give(name.left, "alias")
            return name.roles
        is_newborn = take_newborn_words(name, self._field, self._newborn_openings)
        if not is_newborn and phrase_at(shape, 0, len(shape)) in self._placeholders:
            return name.roles
        if self._field == "person_name":
            name.take_body()
        name.take_partner(self._field, self._trades)
        name.take_peerage()
        match self._field:
            case "person_name":
                name.read_whole(self._trades, self._family_first)
            case "title" | "generation":
                name.read_affixes()
            case "given_name":
                name.read_given()
            case "middle_name":
                name.read_middle()
            case _:
                name.read_family()
        if is_newborn:
            # The given name in "Baby Girl Keisha" is the mother's.
            name.give([place for place, role in enumerate(name.roles) if role in ("given", "middle")], "temporary")
        # "Smith, Unknown" keeps its family name.
        for roles in (("given", "middle"), ("given",), ("middle",), ("family",)):
            places = [place for place, role in enumerate(name.roles) if role in roles]
            stretch = [shape[place] for place in places]
            initials = self._field == "person_name" and all("initial" in form.tags for form in stretch)
            if not initials and phrase_at(stretch, 0, len(stretch)) in self._placeholders:
                name.give(places, None)
        name.mark_possible_whole(self._field)
        return name.roles


def _respelt(name: str) -> str:
    """One spelling where transliterations differ: Müller, Muller and Mueller, or Petrovsky and Petrovskiy."""
    return _SLAVIC_ENDING.sub("y", _UMLAUT.sub(r"\1", name))


def merge(fields: Fields[T], locale: Locale) -> list[dict[str, T | None]]:
    """Fields win, and a whole name supplies what they lack. Where it differs from them, it is a second value."""
    part, first, choose = fields.part, fields.first, fields.choose

    def anywhere(name: str) -> T | None:
        sources = ("generation", "title", "given_name", "family_name", "middle_name", "person_name")
        return first(*[part(field, name) for field in sources])

    def unless(value: T | None, *others: T | None) -> T | None:
        return None if value is None else choose(first(*[fields.same(value, other) for other in others]), None, value)

    given_end, family_start = part("given_name", "given_end"), part("family_name", "family_start")
    given = first(fields.join(part("given_name", "given"), given_end), part("family_name", "given"))
    given = unless(given, part("person_name", "title"))
    family = fields.join(family_start, part("family_name", "family"))
    whole_given, whole_family = part("person_name", "given"), part("person_name", "family")
    whole_middle = unless(part("person_name", "middle"), given, family)
    given, family = first(given, unless(whole_given, family)), first(family, unless(whole_family, given))
    middle = first(part("middle_name", "middle"), part("given_name", "middle"), part("family_name", "middle"))
    middle = first(middle, whole_middle)
    name = {"given": given, "middle": middle, "family": family}
    name |= {key: anywhere(key) for key in ("generation", *QUALIFIERS)}

    # "John Smith" in one field, with the other empty, may be a whole name.
    only_given, only_family = choose(family, None, given_end), choose(given, None, family_start)
    differing = choose(whole_given, unless(whole_family, family, given), None)
    other_family = first(differing, only_given, choose(only_family, part("family_name", "family"), None))
    other_given = choose(differing, whole_given, choose(only_given, part("given_name", "given"), only_family))
    other = {key: choose(other_family, value, None) for key, value in name.items()}
    other |= {"given": other_given, "family": other_family}

    values = [name] if other_family is None and other_given is None else [name, other]
    if (temporary := name["temporary"]) is not None:
        values = [value | {key: choose(temporary, None, value[key]) for key in ("given", "middle")} for value in values]
    unnamed = first(anywhere("alias"), *[_is_placeholder(fields, locale, value) for value in values])
    if unnamed is None:
        return values
    return [{key: choose(unnamed, None, piece) for key, piece in value.items()} for value in values]


def _is_placeholder(fields: Fields[T], locale: Locale, name: dict[str, T | None]) -> T | None:
    """Doe is a real family name, and John a real given name. Only the pair is a placeholder."""
    given, family = name["given"], name["family"]
    suspect = fields.among(fields.first(family, given), locale.placeholder_families)
    if suspect is None:
        return None
    whole = fields.join(fields.choose(suspect, given, None), fields.choose(suspect, family, None))
    return fields.among(whole, locale.placeholder_names)
