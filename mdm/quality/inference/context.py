"""Settles each column's meaning in the light of the entity type and of the file's other columns."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse

from mdm.model.groupings import AT_WORK
from mdm.quality.inference import shapes
from mdm.quality.inference.bookkeeping import SUBJECTS
from mdm.quality.inference.circumstances import carry_by_name, carry_by_values, keep_beside_bare_names
from mdm.quality.inference.entity import is_seldom_filled, is_staff
from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.meanings import NAME_PARTS, Reading, names_businesses, person_share
from mdm.quality.inference.options import mark_options
from mdm.quality.inference.others import name_relatives, set_others_apart, set_others_numbers_apart
from mdm.quality.inference.subject import leading, of_owner

_MAIN = {"home", "primary", "main", "current", "legal", "residential", "physical", "domicile"}
_FORMER = {"previous", "prev", "prior", "former", "old", "alias", "aka", "alt", "alternate", "other"}
GROUPS = _MAIN | _FORMER | AT_WORK | {"business", "billing", "bill", "shipping", "ship", "delivery", "mailing"}
GROUPS |= {"mail", "postal", "registered", "secondary", "nick", "nickname", "preferred"}
_SHARED = 0.8
"""A column with a smaller share of the subject's distinct names is about something that several have in common."""
_NEVER_MAIN = _FORMER | {"dba", "trading", "short"}
_KINDS_OF_NAME = GROUPS | _NEVER_MAIN | {"long", "full", "local", "english", "official", "original", "common"}


class _File:
    def __init__(self, readings: list[Reading]) -> None:
        self.readings = readings

    def all(self, *meanings: str) -> list[Reading]:
        return [reading for reading in self.readings if reading.meaning in meanings]

    def open(self, meaning: str, pattern: str, least: float = 0.8) -> list[Reading]:
        """Columns of that shape whose name told nothing."""
        return [r for r in self.all(meaning) if not r.by_name and r.column.share(pattern) >= least]

    def distance(self, reading: Reading, *meanings: str) -> int:
        return min((abs(reading.column.place - other.column.place) for other in self.all(*meanings)), default=99)


def _take(readings: Iterable[Reading], meaning: str) -> None:
    for reading in readings:
        reading.meaning = meaning


def settle(readings: list[Reading], entity: str) -> list[Reading]:
    """Changes the readings, and returns those left when the parts of one value have been joined."""
    file = _File(readings)
    _split_values(file)
    is_party = entity in ("person", "organization")
    set_others_numbers_apart(file.readings, entity, GROUPS | SUBJECTS)
    if entity == "person":
        _switchboards(file)
        carry_by_name(file.readings)
        _aliases(file)
        _person_names(file)
        set_others_apart(file.readings, GROUPS | SUBJECTS - {"account", "acct", "company", "org", "organization"})
        _birth_date(file)
        _age(file)
    else:
        _names_of_things(file, entity)
    if entity == "organization":
        carry_by_name(file.readings)
    # A thing's code may look like a postcode.
    located = [*file.all("address", "street"), *(reading for reading in file.all("postcode") if reading.by_name)]
    if is_party or not all(map(is_seldom_filled, located)):
        _unnamed_address_parts(file)
        _unnamed_numbers(file, entity)
        _address_lines(file)
    else:
        _take(file.all(*ADDRESS_PARTS), "string")
    _coordinates(file)
    if is_party:
        carry_by_values(file.readings, entity)
    else:
        mark_options(file.readings)
    if entity == "person":
        keep_beside_bare_names(file.readings)
        _places_of_work(file)
    for family in (NAME_PARTS, ADDRESS_PARTS, {"phone"}, {"email"}, {"business_name"}):
        _tell_apart(file.all(*family))
    if entity == "person":
        name_relatives(file.readings)
    return file.readings


def _split_values(file: _File) -> None:
    """Joins the columns that are one part of a name or an address between them."""
    for family in file.all("family_name")[:1]:
        _join(file, family, [*file.all("family_prefix")[:1], family, *file.all("second_family_name")[:1]], " ")
    for line in sorted(file.all("address", "street"), key=lambda reading: file.distance(reading, "last_line"))[:1]:
        if last := file.all("last_line")[:1]:
            line.meaning = "address"
            _join(file, line, [line, *last], ", ")
    _take(file.all("last_line"), "address")
    _take(file.all("family_prefix", "second_family_name"), "string")


def _switchboards(file: _File) -> None:
    """A phone or mailbox that comes with the company says no more than the company does."""
    owners = of_owner(file.readings)
    if any(reading.meaning == "business_name" for reading in owners):
        _take((reading for reading in owners if reading.meaning in ("phone", "email", "website")), "other_party")


def _aliases(file: _File) -> None:
    """A further name is a second value of the person's name, and no part of the first."""
    further = [
        r for r in file.all("name", "person_name") if r.qualifiers & _FORMER and r.qualifiers <= GROUPS | SUBJECTS
    ]
    further += file.all("alias")
    is_named = any(r not in further for r in file.all("name", "person_name", "given_name", "family_name"))
    for reading in further:
        column = reading.column
        given, family = column.share_with_word("given_names"), column.share_with_word("family_names")
        if column.mean_words >= 1.3 or not column.values:
            reading.meaning = "person_name"
        else:
            reading.meaning = "given_name" if given > family else "family_name" if family else "string"
        if is_named and reading.meaning != "string":
            word = next((word for word in column.header.terms if word in _FORMER), "alias")
            reading.group = f"{word}_{column.header.number}" if (column.header.number or 1) > 1 else word


def _person_names(file: _File) -> None:
    for reading in file.all("name"):
        column = reading.column
        parts = {other.meaning for other in file.all("given_name", "family_name") if not other.group}
        # Beside the person's own name, `team_name` names something else.
        if (
            reading.qualifiers - GROUPS - SUBJECTS
            and (parts or file.all("person_name"))
            and person_share(column) < 0.05
        ):
            reading.meaning = "string"
        elif len(parts) == 1 and column.mean_words < 1.7:
            reading.meaning = "family_name" if "given_name" in parts else "given_name"
        else:
            reading.meaning = "person_name"
    for reading in file.all("birth_name"):
        reading.meaning, reading.group = "family_name", "birth" if file.all("family_name") else None
    _take(file.all("business_name"), "string")
    _take(file.all("heading"), "circumstance")  # A job title.

    # Initials that stand beside a family name alone are those of the given names.
    if file.all("family_name") and not file.all("given_name", "person_name"):
        _take([reading for reading in file.all("middle_name") if not reading.by_name][:1], "given_name")

    # Of two columns of given names that only their values revealed, the emptier holds middle names.
    givens = sorted(file.all("given_name"), key=lambda r: (not r.by_name, -round(r.column.filled, 1), r.column.place))
    for reading in givens[1:]:
        if not reading.by_name or reading.column.header.number == 2:
            lone = not file.all("family_name") and reading.column.filled > 0.9
            reading.meaning = "family_name" if lone else "words" if file.all("middle_name") else "middle_name"
    for meaning in ("family_name", "person_name"):
        ranked = [reading for reading in file.all(meaning) if not reading.group]
        ranked.sort(key=lambda r: (not r.by_name, -r.column.share_with_word("family_names")))
        _take((reading for reading in ranked[1:] if not reading.by_name), "words")
    if any(r.by_name for r in file.all("given_name")) and any(r.by_name for r in file.all("family_name")):
        _take((reading for reading in file.all("person_name") if not reading.by_name), "words")

    # Names from a language that the lists lack are known by their variety and their place.
    for missing, partner in (("given_name", "family_name"), ("family_name", "given_name")):
        spare = [r for r in file.open("words", shapes.WORDS) if r.column.variety > 0.3 and r.column.filled > 0.7]
        if spare and not file.all(missing, "person_name"):
            best = min(spare, key=lambda reading: file.distance(reading, partner, "middle_name"))
            if best.column.mean_words < 1.5:
                best.meaning = missing
            elif best.column.mean_words < 4 and not file.all(partner):
                best.meaning = "person_name"


def _unnamed_birth_parts(file: _File) -> None:
    """Years that spread over generations, with months and days beside them."""
    for year in (reading for reading in file.all("year") if not reading.by_name and reading.column.years_spanned >= 15):
        near = [
            reading
            for reading in file.open("unknown", shapes.DAY, 0.95)
            if abs(reading.column.place - year.column.place) < 3
        ]
        near.sort(key=lambda reading: -reading.column.share(shapes.MONTH))
        if len(near) == 2 and near[0].column.share(shapes.MONTH) >= 0.95 > near[1].column.share(shapes.MONTH):
            year.meaning, near[0].meaning, near[1].meaning = "birth_year", "birth_month", "birth_day"


def _birth_date(file: _File) -> None:
    if not file.all("birth_date", "birth_year"):
        _unnamed_birth_parts(file)
    parts = [file.all(part)[0] for part in ("birth_year", "birth_month", "birth_day") if file.all(part)]
    day = [r for r in file.all("birth_date") if r.column.values and r.column.share(r"\d\d?") == 1]
    if len(parts) == 2 and day:
        parts.append(day[0])
    if parts and parts[0].meaning == "birth_year" and len(file.all("birth_date")) == len(day):
        _join(file, parts[0], parts if len(parts) == 3 else parts[:1], "-")
        parts[0].meaning = "birth_date"
    _take(file.all("birth_year", "birth_month", "birth_day"), "aside")
    if not file.all("birth_date"):
        # Under a name that says something else, only a lifetime's spread will do.
        dates = file.all("date", "year")
        dates = [r for r in dates if not (r.by_name and r.qualifiers) or r.column.years_spanned >= 65]
        if (best := max(dates, key=lambda r: r.column.years_spanned, default=None)) and best.column.years_spanned >= 15:
            best.meaning = "birth_date"
    _take(file.all("birth_date")[1:], "aside")


def _age(file: _File) -> None:
    """Where there is no birth date, nothing else tells a parent from a child of the same name."""
    ages = [r for r in file.all("bookkeeping") if set(r.column.header.words) - SUBJECTS - {"years"} == {"age"}]
    if not file.all("birth_date"):
        _take([reading for reading in ages if reading.column.share(r"\d{1,3}") >= 0.9][:1], "age")


def _names_of_things(file: _File, entity: str) -> None:
    _take(file.all("birth_date"), "lasting_date")
    _take(file.all("birth_year"), "year")
    _take(file.all("sex", "birth_month", "birth_day", "birth_order", "multiple_birth"), "string")
    names = [r for r in file.all("name", "heading") if not is_staff(r)]
    names.sort(key=lambda reading: (len(reading.qualifiers - GROUPS), reading.meaning != "name"))
    lead, owners = leading(file.readings), of_owner(file.readings)
    if entity == "organization":
        if lead and lead.meaning == "name" and names_businesses(lead.column):
            # Funds are not their manager.
            _take((reading for reading in owners if reading.meaning == "business_name"), "other_party")
        if own := next((reading.column for reading in file.all("business_name") if reading.by_name), None):
            # Nor are schools their district.
            shared = [r for r in file.all("business_name") if r.column.uniqueness < _SHARED * own.uniqueness]
            _take((reading for reading in shared if not reading.by_name), "other_party")
        else:
            varied = [r for r in file.all("words", "person_name", "family_name") if r.column.variety > 0.3]
            varied.sort(key=lambda reading: (reading.by_name, -reading.column.variety * reading.column.filled))
            _take(names[:1] or ([] if file.all("business_name") else varied[:1]), "business_name")
        further = [r for r in file.all("name") if r.qualifiers <= _KINDS_OF_NAME | SUBJECTS and not is_staff(r)]
        _take([*further, *filterfalse(is_staff, file.all("alias"))], "business_name")
        # Sister companies share their staff.
        staff = file.all("name", "alias", "words", "string", "unknown", "lasting_date", "title", "heading", *NAME_PARTS)
        _take(filter(is_staff, staff), "other_party")
        _take(file.all("title", "heading"), "circumstance")
    else:
        names = [lead] if lead and owners else names
        _take(file.all("alias"), "text")
        _take((reading for reading in file.readings if reading.is_serial_number), "identifier")
        # A thing's provider or agent describes it, and so do the words that are only circumstances of people.
        described = [
            r for r in file.all("other_party") if "parent" not in r.qualifiers and r.column.share(shapes.CODE) < 0.5
        ]
        _take([*described, *file.all("circumstance")], "string")
        # A description is the title where nothing else is, however short it is and however many variants share it.
        is_titled = any(r.column.mean_words >= 2 and r.column.variety > 0.3 for r in file.all("text"))
        _take(names[:1] or ([] if is_titled else [r for r in file.all("text") if r.by_name][:1]), "heading")
        _take((reading for reading in names[1:] if reading.column.mean_words >= 3), "text")
        _take((reading for reading in names[1:] if reading.meaning == "heading"), "string")
    for reading in file.all("name", *NAME_PARTS, *([] if entity == "organization" else ["business_name"])):
        reading.meaning = "string" if reading.by_name else "words"


def _is_numbered(line: Reading) -> bool:
    return line.column.share(f"{shapes.NUMBERED_STREET}|{shapes.STREET_THEN_NUMBER}") >= 0.3


def _unnamed_address_parts(file: _File) -> None:
    if not file.all("postcode"):
        found = [r for r in file.open("unknown", shapes.POSTCODE) if r.column.share(r"\d{1,3}") < 0.1]
        # A name that is not known may be a foreign word for a postcode, or mean any other number.
        places = [place.column for place in file.all("city", "region")]
        found = [r for r in found if r.column.header.meaningless or any(map(r.column.starts_alike_within, places))]
        _take(sorted(found, key=lambda r: file.distance(r, "city", "region", "address"))[:1], "postcode")
    unnumbered = [r for r in file.all("address", "street") if not _is_numbered(r)]
    if unnumbered and not file.all("house_number"):
        found = file.open("unknown", shapes.HOUSE_NUMBER, 0.9)
        found += [r for r in file.all("reference", "row_number") if not r.qualifiers and r.column.uniqueness < 0.9]
        found = [r for r in found if r.column.header.meaningless or file.distance(r, "address", "street") == 1]
        found = [r for r in found if r.column.height <= 20 or len(r.column.distinct) > 10]  # Not a code for a category.
        _take(sorted(found, key=lambda r: file.distance(r, "address", "street"))[:1], "house_number")
    if not file.all("city") and file.all(*ADDRESS_PARTS):

        def likeness(reading: Reading) -> float:
            beside = file.distance(reading, "postcode", "region") == 1
            column = reading.column
            return 4 * column.share_with_word("places") + 0.3 * beside + column.filled - column.share(r".*\d.*") * 3

        found = [r for r in file.open("words", shapes.WORDS) if r.column.mean_words < 2.5]
        found = [r for r in found if likeness(r) >= (0.8 if r.column.header.meaningless else 1.25)]
        _take(sorted(found, key=likeness)[-1:], "city")
    if not file.all("address_2") and file.all("city"):
        between = (
            r for r in file.all("words") if file.distance(r, "address", "street") == file.distance(r, "city") == 1
        )
        _take((reading for reading in between if reading.column.header.meaningless), "address_2")


def _unnamed_numbers(file: _File, entity: str) -> None:
    for reading in file.all("unknown"):
        column = reading.column
        if entity == "organization" and column.header.meaningless and column.share(shapes.LOCAL_PHONE) >= 0.9:
            reading.meaning = "phone"
        elif column.variety > 0.5 and column.share(r"(?=(\D*\d){5})[\w -]{6,30}") >= 0.8:
            reading.meaning = "reference"


def _address_lines(file: _File) -> None:
    numbers = {r.column.header.number for r in file.all("city", "postcode")} - {None}
    for reading in file.all("address", "street"):
        number = reading.column.header.number
        if number is not None and number > 1 and reading.by_name and len(numbers) < 2:
            reading.meaning = "address_2"
    if len(file.all("address")) > 1 and len(file.all("city", "postcode")) < 3:
        ranked = sorted(file.all("address"), key=lambda r: (not r.by_name, -r.column.share_with_word("streets")))
        for reading in (reading for reading in ranked[1:] if not reading.by_name):
            reading.meaning = "address_2" if reading.column.header.meaningless else "words"
    # A county beside a state, or a village beside a town, makes no second address.
    for part in ("region", "city", "country"):
        plain = [r for r in file.all(part) if not GROUPS & r.qualifiers and r.column.header.number is None]
        plain.sort(key=lambda r: (not r.by_name, r.column.header.weak, bool(r.qualifiers), -round(r.column.filled, 1)))
        _take(plain[1:], "string")
    for reading in file.all("address", "street"):
        numbered, label = _is_numbered(reading), reading.qualifiers & GROUPS
        if file.all("house_number") and not numbered and not reading.joined:
            reading.meaning = "street"
        elif numbered and not any(reading.qualifiers & GROUPS == label for reading in file.all("address")):
            reading.meaning = "address"
    for street in file.all("street")[:1]:
        types = file.all("street_type")[:1]
        leads = any("voie" in reading.column.name.lower() for reading in types)
        _join(
            file, street, [*file.all("street_direction")[:1], *([*types, street] if leads else [street, *types])], " "
        )
    _take(file.all("street_type", "street_direction"), "string")
    lines: defaultdict[frozenset[str], list[Reading]] = defaultdict(list)
    for reading in sorted(file.all("address_2"), key=lambda r: (r.column.header.number or 9, r.column.name)):
        lines[frozenset(reading.qualifiers & GROUPS)].append(reading)
    for group in lines.values():
        _join(file, group[0], group, ", ")


def _places_of_work(file: _File) -> None:
    """Where someone works is evidence, but is never the main address, which lines up with other files' homes."""
    taken: set[tuple[str, str]] = set()
    for reading in file.all(*ADDRESS_PARTS):
        for word in sorted(reading.qualifiers & AT_WORK)[:1]:
            number = reading.column.header.number
            reading.group = f"{word}_{number}" if (reading.meaning, word) in taken else word
            taken.add((reading.meaning, word))


def _coordinates(file: _File) -> None:
    degrees = file.open("unknown", shapes.DEGREES)
    if len(degrees) == 2 and not file.all("latitude", "longitude"):
        degrees.sort(key=lambda reading: reading.column.share(r"-?(9\d|1\d\d)[.,].*") > 0)
        degrees[0].meaning, degrees[1].meaning = "latitude", "longitude"
    if not (file.all("latitude") and file.all("longitude")):
        _take(file.all("latitude", "longitude"), "number")


def _join(file: _File, into: Reading, parts: list[Reading], separator: str) -> None:
    if len(parts) > 1:
        into.joined, into.separator = [part.column.name for part in parts], separator
        file.readings = [reading for reading in file.readings if reading is into or reading not in parts]


def _tell_apart(family: list[Reading]) -> None:
    """Gives a second name, address or phone a group. The main one has none, so it lines up with a file's only one."""
    meanings = [reading.meaning for reading in family if not reading.group]
    if len(set(meanings)) == len(meanings):
        return

    def label(reading: Reading) -> str:
        header = reading.column.header
        named = [word for word in header.terms if word in GROUPS and (word, reading.meaning) != ("postal", "postcode")]
        if len(set(meanings)) == 1 and not header.meaningless:
            return "_".join(named or (word for word in header.words if word != "1"))
        is_second_part = reading.meaning in ("address_2", "middle_name")
        numbered = header.number not in (None, 1) and not is_second_part and reading.by_name
        return "_".join(named) or (str(header.number) if numbered else "")

    labels = {reading: label(reading) for reading in family if not reading.group}

    def rank(name: str) -> tuple[bool, bool, bool, float, str]:
        filled = sum(reading.column.filled for reading in labels if labels[reading] == name)
        is_further = "fax" in name or not _NEVER_MAIN.isdisjoint(name.split("_"))
        return name != "", name not in _MAIN, is_further, -round(filled), name

    main = min(labels.values(), key=rank)
    taken: set[tuple[str, str | None]] = set()
    # Of two lines with one label, the shorter is the one that the city and postcode complete.
    for reading, name in sorted(labels.items(), key=lambda item: round(item[0].column.mean_words / 2)):
        reading.group = None if name == main else name
        while (reading.meaning, reading.group) in taken:
            reading.group = f"{reading.group}_2" if reading.group else "other"
        taken.add((reading.meaning, reading.group))
