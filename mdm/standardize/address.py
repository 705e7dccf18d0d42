"""Addresses, on one line or in fields.

- A line may hold any of the parts, with or without commas. A part's own field wins over a line.
- A number after a street that has none before it, as in `Via Roma 12`, is the house number.
- Of two lines, the street is the one with a street type. Building names, floors and other words go to `extra`.
- `51st` and `First` in a street's name are `51` and `1`. A postcode loses its spaces and its +4, and regains the
  leading zeros that a spreadsheet dropped.
- `Hauptstraße`, `Hauptstr.` and `Haupt-Straße` are one street.
"""

import re
from collections.abc import Sequence

from mdm.standardize.address_field import COUNTRY_MARK, PartReader
from mdm.standardize.address_line import AddressLine
from mdm.standardize.grammar import COMMA, Form, Lexicon, Shape, Token, fold_with_places, phrase_at
from mdm.standardize.grammar_bulk import ColumnGrammar
from mdm.standardize.locale import Locale
from mdm.standardize.merging import Fields, T
from mdm.standardize.number_last_line import NumberLastLine
from mdm.standardize.reader import Context, Reader
from mdm.standardize.text import compact

PARTS = (
    "house_number", "direction", "street_name", "street_type", "unit", "po_box", "extra",
    "city", "region", "postcode", "country",
)  # fmt: skip
QUALIFIERS = ("care_of",)

_PIECE = re.compile(
    r"""(?P<comma>[,;|\n\r])
      | (?P<sign>\#)
      | (?P<zip>\d{5})-?(?P<plus>\d{4})(?![a-z0-9])
      | (?P<half>(?:\d+-)?(?:1/2|[13]/4))(?![a-z0-9])
      | (?P<flat>[a-z]?\d+[a-z]?/\d+[a-z]?(?:-\d+[a-z]?)?)(?![a-z0-9])
      | (?P<range>\d+[a-z]?(?:-\d+[a-z]?)+)(?![a-z0-9])
      | (?:\d+-[a-z]|[a-z]\d*-\d+)(?![a-z0-9])
      | [a-z](?:\.[a-z](?![a-z0-9]))+\.?
      | (?:apt|unit|ste|suite|box|flat)(?=\d)
      | ELISION [a-z0-9]+(?:['`][a-z0-9]+)*\.?""",
    re.VERBOSE,
)
_FLAT = re.compile(r"u?(\w+)/(.+)")
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th|er|eme)")
_STREET = ("direction", "street_name", "street_type")


class AddressGrammar(ColumnGrammar):
    """Reads a whole address, or one of its lines."""

    ordinary = "[a-z]+|[0-9]{1,8}[a-z]?|[a-z]{1,2}[0-9][a-z0-9]?"
    unspaced = frozenset({"house_number", "unit", "po_box", "postcode"})

    def __init__(self, context: Context, field: str) -> None:
        super().__init__()
        locale = self._locale = context.locale
        self._field = field
        self._placeholders = locale.placeholders("address")
        self._slash_parts_unit = locale.settings["slash_parts_unit"] == "yes"
        elision = "(?:[ld]|qu)'|" if locale.settings["apostrophe_parts_words"] == "yes" else ""
        number_last = locale.settings["house_number_position"] == "last"
        # Italian shortens piazza to P.zza, and viale to V.le.
        short_types = (
            word for word, standard in locale["leading_street_types"].items() if len(standard) > len(word) > 2
        )
        dotted = "".join(rf"{word[0]}\.{word[1:]}(?![a-z])|" for word in short_types if number_last)
        self._piece = re.compile(_PIECE.pattern.replace("ELISION", dotted + elision), re.VERBOSE)
        self._rules = NumberLastLine if number_last else AddressLine
        self._is_postcode = re.compile(locale.settings["postcode"]).fullmatch
        self._marks_postcodes = locale.settings["postcode_position"] == "before_city" or number_last
        endings = "|".join(locale["street_endings"])
        self.respelt = endings and f"(?:{endings})$"
        self._compound = re.compile(f"([a-z]{{2,}}?)({endings})") if endings else None
        types = {**locale["street_types"], **locale["street_types_also_names"]}
        regions = locale["regions"]
        types_lead = locale.settings["street_type_position"] == "first" and not locale["street_endings"]
        lists = {
            "type": types,
            "strong_type": locale["street_types"],
            "leading_type": locale["street_types" if types_lead else "leading_street_types"],
            "direction": locale["directions"],
            "spelt_out": [word for word in locale["directions"] if len(word) > 2],
            "region": [name for name in regions if " " not in name],
            "region_code": [name for name in regions if len(name) <= 3],
            "unit": locale["units"],
            "floor": locale["floors"],
            "building": locale["buildings"],
            "number_sign": locale["number_signs"],
            "route": locale["routes"],
            "route_qualifier": locale["route_qualifiers"],
            "route_suffix": locale["route_suffixes"],
            "numbered_type": locale["numbered_street_types"],
            "unit_word": locale["unnumbered_units"],
            "repeat": locale["house_number_suffixes"],
            "landmark": locale["landmark_words"],
            "particle": locale["place_particles"],
            "city_prefix": locale["city_prefixes"],
            "cedex": locale["postal_words"],
        }
        patterns = {
            "word": "[a-z]{2,}",
            "letter": "[a-z]",
            "digits": "[0-9]+",
            "number": "[0-9][a-z0-9/-]*",
            "mixed": "[a-z]+[0-9][a-z0-9]*",
        } | {
            name: pattern
            for name in ("postcode", "postcode_start", "postcode_end")
            if (pattern := locale.settings.get(name))
        }
        if number_last:
            patterns |= {"long_number": "[0-9]{4,6}", "short_number": "[0-9]{1,4}"}
        phrases = [*self._placeholders, *locale["countries"], *locale["po_boxes"]]
        phrases += [*locale["address_care_of"], *locale["address_attention"]]
        self.lexicon = Lexicon(lists, patterns, [*phrases, *(name for name in regions if " " in name)])
        # An ordinal that might have ended a postcode, as in G1 1ST, loses its letters only here.
        ordinals = {f"{digit}{letters}": str(digit) for digit in range(10) for letters in ("st", "nd", "rd", "th")}
        place_words = {**locale["directions"], **locale["place_words"], **ordinals}
        self.spellings = {
            "direction": locale["directions"],
            "street_name": {**locale["street_types"], **place_words},
            "street_type": types,
            "extra": {**locale["street_types"], **locale["floors"], **locale["buildings"], **place_words},
            "city": place_words,
            "house_number": {**locale["house_number_suffixes"], **{half: f"-{half}" for half in ("1/2", "1/4", "3/4")}},
        }
        compass = {f"{a} {b}": a + b for a in "ns" for b in "ew"}
        self.synonyms = {"region": regions, "country": locale["countries"], "direction": compass}
        self.typed_as = dict.fromkeys(_STREET, "street") | {"plus_four": "postcode", "attention": "care_of"}

    def _tokens(self, chunk: str) -> list[Token]:
        folded, places = fold_with_places(chunk)
        if self._marks_postcodes and (mark := COUNTRY_MARK.match(folded)):
            folded, places = folded[mark.end() :], places[mark.end() :]
        tokens = []

        def add(text: str, group: int | str = 0, *tags: str) -> None:
            tokens.append(
                Token(text, self.lexicon.form(text, *tags), places[piece.start(group)], places[piece.end(group)])
            )

        for piece in self._piece.finditer(folded):
            if piece["comma"]:
                tokens.append(Token(",", COMMA, places[piece.start()], places[piece.end()]))
            elif piece["sign"]:
                add("no", 0, "number_sign")
            elif piece["zip"]:
                add(piece["zip"], "zip")
                add(piece["plus"], "plus", "plus_four")
            elif piece["half"] and not self._slash_parts_unit:
                add(piece[0], 0, *([] if "-" in piece[0] else ["fraction"]))
            elif (flat := _FLAT.fullmatch(piece[0])) and self._slash_parts_unit:
                add(flat[1], 0, "unit_prefix")
                tokens[-1] = tokens[-1]._replace(end=places[piece.start() + flat.end(1)])
                add(flat[2])  # As typed, 2/18 is the house number.
            elif self._is_postcode(piece[0]):
                add(piece[0].replace("-", ""))  # 00-950, or 2182ND, which is no ordinal.
            elif piece["half"] or piece["flat"] or piece["range"]:
                add(piece[0])
            elif found := self._compound_of(text := compact(piece[0])):
                middle = places[piece.end() - piece[0].endswith(".") - len(found[2])]
                tokens.append(Token(found[1], self.lexicon.form(found[1]), places[piece.start()], middle))
                tokens.append(Token(found[2], self.lexicon.form(found[2]), middle, places[piece.end()]))
            elif ordinal := _ORDINAL.fullmatch(text):
                # 51st Street is also written 51 Street. Left untagged, it is never taken for a house number.
                tags = {"ordinal", *self.lexicon.form(text).tags & {"postcode_end"}}
                start, end = places[piece.start()], places[piece.end()]
                tokens.append(Token(text if "postcode_end" in tags else ordinal[1], Form(frozenset(tags)), start, end))
            else:
                add(text)
        return tokens

    def _compound_of(self, word: str) -> re.Match[str] | None:
        """Hauptstraße is also written Haupt-Straße and Haupt Str."""
        return self._compound.fullmatch(word) if self._compound and word not in self.lexicon.vocabulary else None

    def _roles(self, shape: Shape) -> Sequence[str | None]:
        if phrase_at(shape, 0, len(shape)) in self._placeholders:
            return [None] * len(shape)
        return self._rules(shape, self._locale, self._field).read()


def reader(context: Context, field: str) -> Reader:
    if field in ("address", "address_2", "street"):
        return AddressGrammar(context, field)
    return PartReader(context, field)


def merge(fields: Fields[T], locale: Locale) -> list[dict[str, T | None]]:
    """A part's own field wins over a line. Of two lines, the street is the one that has a street type."""
    part, first, choose = fields.part, fields.first, fields.choose
    lines = ("street", "address", "address_2")
    address = {
        name: first(part(name, name), part("street", name), part("address", name), part("address_2", name))
        for name in PARTS
    }

    has_street = part("street", "street_name")
    main = {name: choose(has_street, part("street", name), part("address", name)) for name in _STREET}
    second = {name: part("address_2", name) for name in _STREET}
    untyped = choose(main["street_type"], None, second["street_type"])
    swapped = choose(main["street_name"], untyped, second["street_name"])
    address |= {name: choose(swapped, second[name], main[name]) for name in _STREET}
    displaced = [choose(swapped, main[name], second[name]) for name in _STREET]

    # What follows the street on its line is the city, unless the city's own field says otherwise.
    beyond = first(*(part(line, "city") for line in lines))
    beyond = choose(fields.same(beyond, address["city"]), None, beyond)
    extra = fields.join(first(part("street", "extra"), part("address", "extra")), part("address_2", "extra"))
    address["extra"] = fields.join(extra, *displaced, beyond)
    address["care_of"] = first(*(part(line, "care_of") for line in lines))
    return [address]
