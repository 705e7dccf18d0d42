"""Addresses, on one line or in fields."""

import re
from collections.abc import Sequence

import polars as pl

from mdm.standardize.address_line import AddressLine
from mdm.standardize.grammar import COMMA, Form, Grammar, Lexicon, Shape, Token, fold_with_places, phrase_at
from mdm.standardize.locale import Locale
from mdm.standardize.merging import Fields, T
from mdm.standardize.reader import Context, Parts, Reader, ValueReader, schema_of
from mdm.standardize.text import MAX_LENGTH, compact, fold, words

PARTS = (
    "house_number", "direction", "street_name", "street_type", "unit", "po_box", "extra",
    "city", "region", "postcode", "country",
)  # fmt: skip

_PIECE = re.compile(
    r"""(?P<comma>[,;|\n\r])
      | (?P<sign>\#)
      | (?P<zip>\d{5})-?(?P<plus>\d{4})(?![a-z0-9])
      | (?P<flat>[a-z]?\d+[a-z]?)/(?P<house>\d+[a-z]?(?:-\d+[a-z]?)?)(?![a-z0-9])
      | (?P<range>\d+[a-z]?(?:-\d+[a-z]?)+)(?![a-z0-9])
      | (?:\d+-[a-z]|[a-z]\d*-\d+)(?![a-z0-9])
      | [a-z](?:\.[a-z](?![a-z0-9]))+\.?
      | (?:apt|unit|ste|suite|box|flat)(?=\d)
      | ELISION [a-z0-9]+(?:['`][a-z0-9]+)*\.?""",
    re.VERBOSE,
)
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th|er|eme)")
_STREET = ("direction", "street_name", "street_type")


class AddressGrammar(Grammar):
    """Reads a whole address, or one of its lines."""

    ordinary = "[a-z]+|[0-9]{1,8}[a-z]?|[a-z]{1,2}[0-9][a-z0-9]?"
    unspaced = frozenset({"house_number", "unit", "po_box", "postcode"})

    def __init__(self, context: Context, field: str) -> None:
        super().__init__()
        locale = self._locale = context.locale
        self._field = field
        self._placeholders = locale.placeholders("address")
        elision = "(?:[ld]|qu)'|" if locale.settings["apostrophe_parts_words"] == "yes" else ""
        self._piece = re.compile(_PIECE.pattern.replace("ELISION", elision), re.VERBOSE)
        types = {**locale["street_types"], **locale["street_types_also_names"]}
        regions = locale["regions"]
        lists = {
            "type": types,
            "strong_type": locale["street_types"],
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
            "repeat": locale["house_number_suffixes"],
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
        phrases = [*self._placeholders, *locale["countries"], *locale["po_boxes"]]
        self.lexicon = Lexicon(lists, patterns, [*phrases, *(name for name in regions if " " in name)])
        place_words = {**locale["directions"], **locale["place_words"]}
        self.spellings = {
            "direction": locale["directions"],
            "street_name": {**locale["street_types"], **place_words},
            "street_type": types,
            "extra": {**locale["street_types"], **locale["floors"], **locale["buildings"], **place_words},
            "city": place_words,
            "house_number": locale["house_number_suffixes"],
        }
        compass = {f"{a} {b}": a + b for a in "ns" for b in "ew"}
        self.synonyms = {"region": regions, "country": locale["countries"], "direction": compass}
        self.typed_as = dict.fromkeys(_STREET, "street")

    def _tokens(self, chunk: str) -> list[Token]:
        folded, places = fold_with_places(chunk)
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
            elif piece["flat"] and self._locale.settings["slash_parts_unit"] == "yes":
                add(piece["flat"], "flat", "unit_prefix")
                add(piece["house"])  # As typed, 2/18 is the house number.
            elif piece["flat"] or piece["range"]:
                add(piece[0], 0, *(["fraction"] if piece[0] in ("1/2", "1/4", "3/4") else []))
            elif ordinal := _ORDINAL.fullmatch(text := compact(piece[0])):
                # 51st Street is also written 51 Street. Left untagged, it is never taken for a house number.
                form = Form(frozenset({"ordinal"}))
                if "postcode_end" in self.lexicon.form(text).tags:
                    add(text)
                else:
                    tokens.append(Token(ordinal[1], form, places[piece.start()], places[piece.end()]))
            else:
                add(text)
        return tokens

    def _roles(self, shape: Shape) -> Sequence[str | None]:
        if phrase_at(shape, 0, len(shape)) in self._placeholders:
            return [None] * len(shape)
        return AddressLine(shape, self._locale, self._field).read()


class _PartReader(ValueReader):
    """A field that holds one part."""

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context)
        self.schema = schema_of([field])
        self._field = field
        locale = context.locale
        self._placeholders = locale.placeholders("address")
        self._place_words = {**locale["directions"], **locale["place_words"]}
        self._postcode_digits = int(locale.settings.get("postcode_digits", 0))
        self._standard = getattr(self, f"_{field}")

    def one(self, text: str) -> Parts:
        text = text[:MAX_LENGTH]
        if (plain := words(text)) in self._placeholders and not self._is_code(plain):
            return {}
        standard = self._standard(text, plain)
        return (
            {self._field: standard}
            if standard and (standard not in self._placeholders or self._is_code(standard))
            else {}
        )

    def _is_code(self, plain: str) -> bool:
        return self._field == "country" and plain in self.context.locale["countries"]

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame] | None:
        if self._field == "city":
            lowered = texts.str.to_lowercase()
            listed = "|".join([*self._place_words, *self.context.locale["postal_words"]])
            plain = texts.str.contains("^[A-Za-z]{1,30}(?: [A-Za-z]{1,30}){0,4}$")
            plain &= ~lowered.str.contains(f"(?:^| )(?:{listed})(?: |$)") & ~lowered.is_in(list(self._placeholders))
            return plain, lowered.to_frame("city")
        if self._field == "postcode" and self._postcode_digits:
            plain = texts.str.contains(f"^[0-9]{{{self._postcode_digits}}}$")
            return plain & ~texts.is_in(["00000", "0000", "99999", *self._placeholders]), texts.to_frame("postcode")
        return None

    def _city(self, text: str, plain: str) -> str:
        if self.context.locale.settings["apostrophe_parts_words"] == "yes":
            plain = words(re.sub(r"\b([ld]|qu)'", r"\1 ", fold(text)))
        names = plain.split()
        end = next((place for place, name in enumerate(names) if name in self.context.locale["postal_words"]), None)
        return " ".join([self._place_words.get(name, name) for name in names[:end]])

    def _region(self, text: str, plain: str) -> str:
        regions = self.context.locale["regions"]
        return regions.get(plain) or regions.get(plain.replace(" ", ""), plain)

    def _country(self, text: str, plain: str) -> str:
        countries = self.context.locale["countries"]
        return countries.get(plain) or countries.get(plain.replace(" ", ""), plain)

    def _postcode(self, text: str, plain: str) -> str:
        code = plain.removesuffix(" 0").replace(" ", "") if text.endswith(".0") else plain.replace(" ", "")
        if code.isdigit() and (digits := self._postcode_digits):
            # A spreadsheet drops leading zeros.
            code = code.zfill(digits + 4)[:digits] if digits == 5 and len(code) in (8, 9) else code.zfill(digits)
        return "" if not code.strip("0") or code == "99999" else code

    def _house_number(self, text: str, plain: str) -> str:
        suffixes = self.context.locale["house_number_suffixes"]
        kept = re.findall(r"[a-z0-9]+|(?<=\d)[-/](?=\d)", fold(text.removesuffix(".0")))
        return "".join(suffixes.get(piece, piece) for piece in kept)

    def _unit(self, text: str, plain: str) -> str:
        locale = self.context.locale
        names = plain.split()
        return "".join(name for name in names if name not in locale["units"] and name not in locale["number_signs"])


def reader(context: Context, field: str) -> Reader:
    if field in ("address", "address_2", "street"):
        return AddressGrammar(context, field)
    return _PartReader(context, field)


def merge(fields: Fields[T], locale: Locale) -> list[dict[str, T | None]]:
    """A part's own field wins over a line. Of two lines, the street is the one that has a street type."""
    part, first, choose = fields.part, fields.first, fields.choose
    lines = ("street", "address", "address_2")
    address = {name: first(part(name, name), *(part(line, name) for line in lines)) for name in PARTS}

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
    return [address]
