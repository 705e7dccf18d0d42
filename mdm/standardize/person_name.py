"""Person names, whole or in fields."""

import re
from collections.abc import Collection, Sequence

from mdm.standardize.grammar import COMMA, Grammar, Lexicon, Shape, Token, fold_with_places, phrase_at, phrase_from
from mdm.standardize.locale import Locale
from mdm.standardize.merging import Fields, T
from mdm.standardize.reader import Context
from mdm.standardize.text import words

PARTS = ("title", "given", "middle", "family", "generation")

_PIECE = re.compile(r"[,;]|(?:[^,;\x00-\x20.(]|\.(?![a-z]{2})|^\()+\.?|\([^,;\x00-\x20]*")
_INITIALS = re.compile(r"(?:[a-z]\.-?)+[a-z]\.?")
_SUFFIXES = frozenset({"generation", "credential"})


class NameGrammar(Grammar):
    """Reads one field of a name, or the whole."""

    def __init__(self, context: Context, field: str) -> None:
        super().__init__()
        locale = context.locale
        self._field = field
        self._placeholders = locale.placeholders("name")
        self._trades = locale["name_trailers"]
        lists = {
            "title": [*locale["titles"], *locale["titles_also_names"]],
            "generation": locale["generations"],
            "credential": [*locale["credentials"], *locale["credentials_also_names"]],
            "name": [*locale["titles_also_names"], *locale["credentials_also_names"]],
            "particle": [*locale["particles"], *locale["particles_also_names"]],
            "given": locale["particles_also_names"],
            "rank": locale["ranks"],
            "style": locale["styles"],
        }
        patterns = {"initial": "[a-z]", "ordinal": "[0-9]+(?:st|nd|rd|th)"}
        self.lexicon = Lexicon(lists, patterns, [*self._placeholders, *self._trades, "and", "of"])
        self.spellings = {
            "title": {**locale["titles"], **locale["titles_also_names"]},
            "generation": locale["generations"],
            **dict.fromkeys(("family", "family_start"), {"saint": "st"}),
        }
        self.synonyms = {"generation": {f"{name} {name}": name for name in locale["generations"].values()}}

    def _tokens(self, chunk: str) -> list[Token]:
        folded, places = fold_with_places(chunk)
        tokens = []
        for piece in _PIECE.finditer(folded):
            typed, start, end = piece[0], places[piece.start()], places[piece.end()]
            if typed in ",;":
                tokens.append(Token(",", COMMA, start, end))
            elif text := "and" if typed == "&" else words(typed):
                tags = ["opens"] if typed[0] in "(\"'[" else []
                tags += ["closes"] if typed[-1] in ")\"']" else []
                if _INITIALS.fullmatch(typed) or typed == "ph.d.":
                    listed = self.lexicon.form(text.replace(" ", "")).tags
                    tags += ["initial", *(listed & {"credential"})]
                elif " " in text:
                    # So that "N/A" and "Baby-Boy" read as they do with a space.
                    if text in self._placeholders:
                        tokens += [Token(word, self.lexicon.form(word), start, end) for word in text.split()]
                        continue
                    tags += self.lexicon.form(text.split()[0]).tags & {"credential"} and ["trailer"]
                tokens.append(Token(text, self.lexicon.form(text, *tags), start, end))
        return tokens

    def _roles(self, shape: Shape) -> Sequence[str | None]:
        name = _Name(shape)
        whole = phrase_at(shape, 0, len(shape))
        if whole in self._placeholders:
            return name.roles
        name.take_peerage()
        match self._field:
            case "person_name":
                name.read_whole(self._trades)
            case "title" | "generation":
                name.read_affixes()
            case "given_name":
                name.read_given()
            case "middle_name":
                name.read_middle()
            case _:
                name.read_family()
        # "Smith, Baby Boy" keeps its family name.
        for roles in (("given", "middle"), ("given",), ("middle",), ("family",)):
            places = [place for place, role in enumerate(name.roles) if role in roles]
            stretch = [shape[place] for place in places]
            initials = self._field == "person_name" and all("initial" in form.tags for form in stretch)
            if not initials and phrase_at(stretch, 0, len(stretch)) in self._placeholders:
                name.give(places, None)
        name.mark_possible_whole(self._field)
        return name.roles


class _Name:
    """The roles of one name's tokens, as they are settled. `left` holds the places of the words still open."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.tags = [form.tags for form in shape]
        self.roles: list[str | None] = [None] * len(shape)
        self.left = [place for place, form in enumerate(shape) if form != COMMA]

    def give(self, places: Sequence[int], role: str | None) -> None:
        for place in places:
            self.roles[place] = role
        self.left = [place for place in self.left if place not in places]

    def take_peerage(self) -> None:
        """Sets aside "5th Earl of", and after a whole name and a comma, the place too."""
        words = self.left
        for index, place in enumerate(words):
            tags, ends = self.tags[place], place + 1 == len(self.shape) or self.shape[place + 1] == COMMA
            after_ordinal = index > 0 and "ordinal" in self.tags[words[index - 1]]
            before_of = not ends and self.shape[place + 1].word == "of"
            set_off = index > 1 and self.shape[place - 1] == COMMA
            ordinal = "ordinal" in tags and not ("generation" in tags and ends and (index or len(words) == 1))
            rank = "rank" in tags and (after_ordinal or before_of or (set_off and not ends and "name" not in tags))
            if ordinal or rank or "style" in tags or (self.shape[place].word == "of" and not ends):
                self.give(words[index:] if set_off else [place], "suffix")

    def mark_possible_whole(self, field: str) -> None:
        """Parts off the word that would be the other name, had the whole name been typed into this field."""
        role = field.removesuffix("_name")
        places = [place for place, given in enumerate(self.roles) if given == role]
        if role == "given" and len(places) > 1 and "initial" not in self.tags[places[-1]]:
            self.roles[places[-1]] = "given_end"
        elif role == "family" and len(places) > 1 and "particle" not in self.tags[places[0]]:
            self.roles[places[0]] = "family_start"

    def read_affixes(self) -> None:
        for tag in ("generation", "title"):
            self.give([place for place in self.left if tag in self.tags[place]], tag)

    def read_given(self) -> None:
        self._take_nickname()
        self._take_titles(names_needed=1)
        self._take_generations(numerals_from=2)
        if len(self.left) > 1 and "initial" not in self.tags[self.left[0]]:
            while "initial" in self.tags[self.left[-1]] and len(self.left) > 1:
                self.give(self.left[-1:], "middle")
        self.give(self.left, "given")

    def read_middle(self) -> None:
        self._take_generations(numerals_from=len(self.shape))
        self.give(self.left, "middle")

    def read_family(self) -> None:
        if len(self.left) > 1:
            self._take_titles(names_needed=len(self.shape))
        self._take_generations(numerals_from=len(self.shape))
        self._take_credentials(names_needed=1)
        comma = next((place for place in self.left if self._after_comma(place)), None)
        self.give([place for place in self.left if comma is None or place < comma], "family")
        self.give(self.left[:1], "given")
        self.give(self.left, "middle")

    def read_whole(self, trades: Collection[str]) -> None:
        self._take_nickname()
        self._take_titles(names_needed=2)
        for place in self.left[2:]:
            if "trailer" in self.tags[place] and self._after_comma(place):
                self.give([place], "suffix")
            elif phrase_from(self.shape, place, trades):
                self.give([later for later in self.left if later >= place], "suffix")
                break
        self._take_generations(numerals_from=2)
        self._take_credentials(names_needed=2)
        commas = [place for place in self.left[1:] if self._after_comma(place)]
        if commas:
            self.give([place for place in self.left if place < commas[0]], "family")
            self._take_titles(names_needed=1)
            self.give([place for place in self.left if commas[1:] and place >= commas[1]], "middle")
        elif self.left:
            self.give(self._family_places(), "family")
        joined = (
            len(self.left) > 1 and "particle" in self.tags[self.left[0]] and "initial" not in self.tags[self.left[1]]
        )
        self.give(self.left[: 2 if joined and "given" not in self.tags[self.left[0]] else 1], "given")
        self.give(self.left, "middle")

    def _after_comma(self, place: int) -> bool:
        earlier = [other for other in self.left if other < place]
        between = range(earlier[-1], place) if earlier else ()
        # The comma in "George, Duke of Kent" belongs to the rank.
        ranked = any(self.roles[other] == "suffix" and self.tags[other].isdisjoint(_SUFFIXES) for other in between)
        return not ranked and any(self.shape[other] == COMMA for other in between)

    def _family_places(self) -> list[int]:
        left, tags = self.left, self.tags
        if len(left) > 2 and "initial" in tags[left[-1]] and "initial" not in tags[left[0]]:
            return left[:1]  # "Smith John A."
        for index in range(1, len(left) - 1):
            if "particle" in tags[left[index]] and "given" not in tags[left[index]]:
                # "Ortega y Gasset" starts a word earlier.
                return left[index - ("initial" in tags[left[index]] and index > 1) :]
        if len(left) == 2 and "particle" in tags[left[0]] and "given" not in tags[left[0]] and "title" in self.roles:
            return left
        return left[-1:]

    def _take_nickname(self) -> None:
        opens = next((place for place in self.left[1:] if "opens" in self.tags[place]), None)
        if opens is not None:
            closes = next((place for place in self.left if place >= opens and "closes" in self.tags[place]), None)
            inside = [place for place in self.left if closes is not None and opens <= place <= closes]
            self.give([place for place in inside if "generation" not in self.tags[place]], "nickname")

    def _take_titles(self, names_needed: int) -> None:
        """A title that is also a name (Major, Earl) counts only where enough words follow it."""
        while self.left:
            place = self.left[0]
            tags, following = self.tags[place], [self.tags[other] for other in self.left[1:]]
            if self.shape[place].word == "and" and "title" in self.roles:
                self.give([place], None)
                continue
            names = sum(not other & {"initial", *_SUFFIXES} for other in following)
            if "title" not in tags or ("name" in tags and (names < names_needed or COMMA in self.shape[place:][:2])):
                return
            if "generation" in tags and not following:
                return
            self.give([place], "title")

    def _take_generations(self, numerals_from: int) -> None:
        """A lone V is an initial, unless it ends a name that is whole without it."""
        for index, place in enumerate(self.left):
            tags = self.tags[place]
            last = place == len(self.shape) - 1 and COMMA not in self.shape[: place - 1]
            numeral = last and index >= numerals_from and self.shape[place - 1] == COMMA
            if "generation" in tags and ("initial" not in tags or numeral) and "name" not in tags:
                self.give([place], "generation")

    def _take_credentials(self, names_needed: int) -> None:
        while len(self.left) > names_needed and "credential" in (tags := self.tags[self.left[-1]]):
            # Ma and Do are family names, and "J.D." may be initials, unless set off from a whole name.
            before = self.left[-2]
            set_off = self._after_comma(self.left[-1]) or "generation" in self.roles[before:]
            inverted = any(self._after_comma(place) for place in self.left[1:-1])
            if "initial" in tags:
                if not set_off and inverted:
                    return
            elif "name" in tags and not set_off:
                return
            self.give(self.left[-1:], "suffix")


def merge(fields: Fields[T], locale: Locale) -> list[dict[str, T | None]]:
    """Fields win, and a whole name supplies what they lack. Where it differs from them, it is a second value."""
    part, first, choose = fields.part, fields.first, fields.choose

    def anywhere(name: str) -> T | None:
        sources = ("generation", "title", "given_name", "family_name", "middle_name", "person_name")
        return first(*(part(field, name) for field in sources))

    def unless(value: T | None, *others: T | None) -> T | None:
        return choose(first(*(fields.same(value, other) for other in others)), None, value)

    given_end, family_start = part("given_name", "given_end"), part("family_name", "family_start")
    given = first(fields.join(part("given_name", "given"), given_end), part("family_name", "given"))
    family = fields.join(family_start, part("family_name", "family"))
    whole_given, whole_family = part("person_name", "given"), part("person_name", "family")
    given, family = first(given, unless(whole_given, family)), first(family, unless(whole_family, given))
    middle = first(part("middle_name", "middle"), part("given_name", "middle"), part("family_name", "middle"))
    middle = first(middle, unless(part("person_name", "middle"), given, family))
    name = {"title": anywhere("title"), "given": given, "middle": middle, "family": family}
    name["generation"] = anywhere("generation")

    # "John Smith" in one field, with the other empty, may be a whole name.
    only_given, only_family = choose(family, None, given_end), choose(given, None, family_start)
    differing = choose(whole_given, unless(whole_family, family, given), None)
    other_family = first(differing, only_given, choose(only_family, part("family_name", "family"), None))
    other_given = choose(differing, whole_given, choose(only_given, part("given_name", "given"), only_family))
    other = {key: choose(other_family, value, None) for key, value in name.items()}
    other |= {"given": other_given, "family": other_family}

    unnamed = first(*(_is_placeholder(fields, locale, value) for value in (name, other)))
    return [{key: choose(unnamed, None, piece) for key, piece in value.items()} for value in (name, other)]


def _is_placeholder(fields: Fields[T], locale: Locale, name: dict[str, T | None]) -> T | None:
    """Doe is a real family name, and John a real given name. Only the pair is a placeholder."""
    pairs = locale["full_name_placeholders"]
    suspect = fields.among(name["family"], {pair.rpartition(" ")[2] for pair in pairs})
    if suspect is None:
        return None
    return fields.among(fields.join(*(fields.choose(suspect, name[key], None) for key in ("given", "family"))), pairs)
