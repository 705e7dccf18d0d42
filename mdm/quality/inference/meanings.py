"""What one column holds, judged alone: by its name where the values bear that out, or else by the values."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mdm.quality.inference import shapes
from mdm.quality.inference.column import Column
from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.issuers import has_form_of, issuer_of
from mdm.quality.inference.words import word_list

# `phone_type` describes a phone, and is none.
_ASIDES = {"type", "kind", "status", "flag", "verified", "valid", "opt", "optin", "consent", "count", "ext"}
_ASIDES |= {"extension", "is", "has", "soundex", "metaphone", "hash", "quality", "use", "updated", "modified", "length"}
RELATIVES = {"mother", "father", "guardian", "parent", "spouse", "partner", "kin", "emergency", "guarantor"}
OTHER_PARTIES = RELATIVES | word_list("other_parties")
_OF_BIRTH = {"pob", "birth", "origin", "issuing", "citizenship"}

NAME_PARTS = {"person_name", "title", "given_name", "middle_name", "family_name", "birth_name", "generation"}
_PERSONAL = {*NAME_PARTS, *ADDRESS_PARTS, "name", "phone", "email", "sex", "birth_date", "identifier"}
_OF_A_PARTY = {*_PERSONAL, "business_name", "alias", "website", "birth_year", "birth_month", "birth_day", None}


@dataclass(eq=False)
class Reading:
    """What a column is taken for. `meaning` is one of headers.txt's, or `unknown`, `words`, `serial`, `aside`, or
    `other_party` for a detail of somebody else."""

    column: Column
    meaning: str
    by_name: bool
    issuer: str | None = None
    group: str | None = None
    attribute: str | None = None
    """Of a relative's name."""
    joined: list[str] = field(default_factory=list)
    """The columns that make the value, where it takes several."""
    separator: str = " "
    is_option: bool = False
    """It tells a thing's variants apart."""

    @property
    def qualifiers(self) -> set[str]:
        return set(self.column.header.qualifiers)

    @property
    def is_serial_number(self) -> bool:
        """A maker's, and not the count of rows that often has the same name."""
        is_named = any(word.startswith(("serial", "serien")) or word == "serie" for word in self.column.header.words)
        return is_named and self.meaning == "reference" and self.column.share(r"\d{1,6}") < 0.5


def _is_words(column: Column) -> bool:
    return column.share(shapes.WORDS) >= 0.6


def _is_name_part(words: str) -> Callable[[Column], bool]:
    # `last_order` begins like `last_name`, so its values have to show more.
    def fits(column: Column) -> bool:
        doubtful = column.header.weak and column.header.qualifiers
        return _is_words(column) and (not doubtful or column.share_with_word(words) > 0.05)

    return fits


def _is_date(column: Column) -> bool:
    return column.share(f"{shapes.DATE}|{shapes.TIMESTAMP}|{shapes.YEAR}|\\d{{4,8}}(\\.\\d+)?") >= 0.5


def _is_address(column: Column) -> bool:
    if column.share(f"{shapes.EMAIL}|{shapes.URL}|{shapes.NETWORK_ADDRESS}") >= 0.5:
        return False
    header = column.header
    vague = {"location", "line", "add"} & set(header.words) and not {"address", "addr"} & set(header.words)
    if vague:
        return _street_share(column) >= 0.3
    # A second line may hold only a flat's number, such as 3B.
    return (header.number or 1) > 1 or column.share(r"[\da-f.]+") < 0.5


def _is_street(column: Column) -> bool:
    return column.share(shapes.HAS_A_WORD) >= 0.5 and (not column.header.weak or column.variety > 0.2)


def _is_region(column: Column) -> bool:
    if column.header.weak and column.share(shapes.AMOUNT) >= 0.5:
        return False
    return column.share("(in)?active|open|closed|new|used|pending|draft|deleted") < 0.5


def _is_identifier(column: Column) -> bool:
    is_other = column.share(f"(?!\\d+$)({shapes.DATE})|\\d{{1,6}}[.,]\\d\\d") >= 0.7
    return column.share(r".*\d.*") >= 0.3 and not is_other and has_form_of(column, column.header.issuer)


def _has_own_hosts(column: Column) -> bool:
    """Links to one shop's products, or to pictures, differ only in their paths."""
    links = set(column.values)
    return len({link.split("//")[-1].partition("/")[0] for link in links}) > len(links) / 2


def _at_least(share: float, pattern: str) -> Callable[[Column], bool]:
    return lambda column: column.share(pattern) >= share


_FITS: dict[str, Callable[[Column], bool]] = {
    "person_name": _is_words,
    "name": lambda column: column.share(f"{shapes.CODE}|{shapes.EMAIL}|[\\W\\d]+") < 0.7,
    "given_name": _is_name_part("given_names"),
    "family_name": _is_name_part("family_names"),
    "middle_name": _is_words,
    "birth_name": _is_words,
    "second_family_name": _is_words,
    "title": _is_words,
    "heading": lambda column: column.variety > 0.2,
    "business_name": lambda column: column.share(f"{shapes.CODE}|{shapes.URL}|{shapes.EMAIL}") < 0.5,
    "address": _is_address,
    "house_number": _at_least(0.5, r"\d.{0,9}"),
    "unit": lambda column: not column.header.weak or column.share(rf".*\d.*|{shapes.UNIT}|[a-z]") >= 0.5,
    "city": lambda column: column.share(shapes.DIGITS) < 0.5,
    "street": _is_street,
    "region": _is_region,
    "country": lambda column: not column.header.weak or column.share(shapes.WORDS) >= 0.5,
    "postcode": lambda column: column.share(r"(?=.*\d).{3,12}") >= 0.5 and column.share(shapes.FRACTION) < 0.5,
    "latitude": _at_least(0.5, r"[-+]?\d.*"),
    "longitude": _at_least(0.5, r"[-+]?\d.*"),
    "phone": _at_least(0.4, r"(?!\d{4}-\d\d-\d\d$)(\D{0,12}\d){6}.{0,40}"),
    "email": _at_least(0.3, r".*@.*"),
    "website": lambda column: column.share(shapes.WEBSITE) >= 0.4 and _has_own_hosts(column),
    "sex": lambda column: column.share(shapes.SEX_OR_OTHER) >= 0.6 or not column.header.weak,
    "birth_date": lambda column: _is_date(column) or not column.header.weak,
    "lasting_date": _is_date,
    "date": _is_date,
    "updated_at": lambda column: _is_date(column) or column.share(shapes.UNIX_TIME) > 0.5,
    "identifier": _is_identifier,
    "alias": lambda column: column.share(shapes.HAS_A_WORD) >= 0.5 and column.share(shapes.EMAIL) < 0.5,
    "birth_order": lambda column: column.share(f"0|{shapes.BIRTH_ORDER}") >= 0.7,
    "multiple_birth": lambda column: column.share(f"{shapes.BOOLEAN}|{shapes.PLURALITY}|[2-8tfu]") >= 0.7,
    "row_number": _at_least(0.9, shapes.DIGITS),
    "reference": lambda column: column.share(r".*\d.*") >= 0.5 and column.share(f"(?!\\d+$){shapes.PHONE}") < 0.7,
    "price": _at_least(0.6, shapes.AMOUNT),
    "number": _at_least(0.6, shapes.AMOUNT),
    "year": _at_least(0.6, shapes.YEAR),
}


def could_be(column: Column, meaning: str) -> bool:
    """For a column that nothing names: a birth date or a sex may be misspelt only under its own name."""
    if meaning in ("birth_date", "sex"):
        return _is_date(column) if meaning == "birth_date" else column.share(shapes.SEX_OR_OTHER) >= 0.6
    return _FITS.get(meaning, bool)(column)


def read_column(column: Column, subject: str | None = None) -> Reading:
    """`subject` is a word for another party that in this file means its own."""
    header = column.header
    meaning, others = header.meaning, set(header.qualifiers) - {subject}
    if meaning in _PERSONAL and others & _ASIDES:
        return Reading(column, "aside", True)
    if meaning in _OF_A_PARTY and others & OTHER_PARTIES:
        return Reading(column, "other_party", True)
    if meaning in ADDRESS_PARTS and others & _OF_BIRTH:
        return Reading(column, "string", True)
    if meaning == "multiple_birth" and _numbers_the_twins(column):
        meaning = "birth_order"
    if meaning == "heading" and column.share(shapes.HONORIFIC) >= 0.5:
        meaning = "title"
    if meaning == "text" and header.weak and has_legal_forms(column):
        meaning = "name"
    if meaning == "family_name" and header.number == 2 and header.words[0] == "apellido":
        meaning = "second_family_name"
    if meaning in ("own_id", "reference") and column.share(shapes.SSN) >= 0.5:
        meaning = None
    if meaning and (not column.values or _FITS.get(meaning, bool)(column)):
        return Reading(column, meaning, True, issuer_of(column) if meaning == "identifier" else None)
    meaning, _, issuer = _by_values(column).partition("/")
    return Reading(column, meaning, False, issuer or None)


def _numbers_the_twins(column: Column) -> bool:
    """A count of those born together is 1 for nearly everybody. An order is given for few, and is as often 2."""
    is_count = "plurality" in column.header.words or column.share("1") > 0.8
    is_numbered = column.share("[1-8]") >= 0.9 and column.share("1") > 0 and not is_count
    return is_numbered or column.share(shapes.LETTERED_TWIN) >= 0.7


def _by_values(column: Column) -> str:
    if not column.values:
        return "unknown"
    if column.share(shapes.UUID) >= 0.9 or column.is_counter:
        return "serial"
    for meaning, pattern, least in _TELLING_SHAPES:
        if column.share(pattern) >= least:
            return meaning
    if column.share(shapes.SURE_WEBSITE) >= 0.6 and _has_own_hosts(column):
        return "website"
    if column.share(shapes.SEX) >= 0.6 and column.share(shapes.SEX_OR_OTHER) >= 0.9:
        return "sex"
    if column.share(shapes.HONORIFIC) >= 0.7:
        return "title"
    if column.share(shapes.PLURALITY) >= 0.9 and column.share("singleton") > 0:
        return "multiple_birth"
    if column.share(shapes.BOOLEAN) == 1:
        return "aside"
    if sum(map(_is_nhs_number, column.values)) >= 0.8 * max(len(column.values), 3):
        return "identifier/nhs"
    if column.share(shapes.PHONE) >= 0.7 and column.share(r"0\d{11,}") < 0.5:
        return "phone"
    if _street_share(column) >= 0.4 and column.mean_words < 12:
        return "address"
    return _kind_of_words(column) if column.share(rf"(?s)(?!({shapes.CODE})$).*[^\W\d_].*") >= 0.6 else "unknown"


_TELLING_SHAPES = (
    ("email", shapes.EMAIL, 0.6),
    ("date", shapes.DATE, 0.7),
    ("bookkeeping", f"{shapes.TIMESTAMP}|{shapes.DATE}", 0.7),
    ("identifier/ssn", shapes.SSN, 0.3),
    ("identifier/nino", shapes.NINO, 0.7),
    ("postcode", shapes.LETTERED_POSTCODE, 0.6),
    ("coordinates", shapes.COORDINATES, 0.7),
    ("generation", shapes.GENERATION, 0.7),
    ("unit", shapes.UNIT, 0.6),
    ("identifier/lei", shapes.LEI, 0.8),
    ("birth_order", shapes.LETTERED_TWIN, 0.7),
    ("year", shapes.YEAR, 0.95),
    ("price", shapes.PRICE, 0.6),
)


def _is_nhs_number(value: str) -> bool:
    digits = value.replace(" ", "").replace("-", "")
    if len(digits) != 10 or not digits.isdecimal():
        return False
    return sum(int(digit) * (10 - at) for at, digit in enumerate(digits)) % 11 == 0


def _street_share(column: Column) -> float:
    if column.mean_words < 1.5:
        return 0
    typed = column.share_with_word("streets") - column.share(r"(dr|st)\b\D*")  # Doctors and saints.
    return max(typed, column.share(shapes.NUMBERED_STREET) if typed > 0.05 or column.variety > 0.5 else 0)


def _is_category(column: Column) -> bool:
    """Among a handful of colours or towns, one Amber or Florence is a large share."""
    return len(column.distinct) <= min(5, len(column.values) / 20)


def person_share(column: Column) -> float:
    """How much the values look like people's whole names, less how much they look like businesses'."""
    if column.mean_words > 4.5 or _is_category(column):
        return 0
    known = max(column.share_with_word("given_names"), column.share_with_word("family_names"))
    return known * column.share(shapes.WORDS) - 2 * max(column.share_with_word("businesses"), _legal_form_share(column))


def names_businesses(column: Column) -> bool:
    return has_legal_forms(column) or (column.share_with_word("businesses") >= 0.3 and column.mean_words < 7.5)


def has_legal_forms(column: Column) -> bool:
    return _legal_form_share(column) >= 0.15


def _legal_form_share(column: Column) -> float:
    """At either end of the name, where a product's title does not have its maker's."""
    ends = column.share_with_word("legal_forms", -1) + column.share_with_word("legal_forms_in_front", 0)
    return ends + column.share(shapes.DOTTED_OR_UNSPACED_LEGAL_FORM)


def _kind_of_words(column: Column) -> str:
    if not column.is_constant and column.share(shapes.INITIAL) >= 0.8 and len(column.tokens) > 8:
        return "middle_name"
    regions, countries = column.share_in("regions"), column.share_in("countries")
    if max(regions, countries) >= 0.7 and _is_words(column):
        return "country" if countries > regions else "region"
    if column.mean_words >= 1.5:
        if person_share(column) >= 0.2:
            return "person_name"
        if names_businesses(column) and column.variety > 0.3:
            return "business_name"
    elif _is_words(column) and not _is_category(column):
        given, family = column.share_with_word("given_names", 0), column.share_with_word("family_names")
        if max(given, family) > column.share_with_word("places"):
            if given >= 0.12 and given > 1.5 * family:
                return "middle_name" if column.share(shapes.INITIAL) > 0.25 else "given_name"
            if family >= 0.05 and column.variety > 0.2:
                return "family_name"
    return "words"
