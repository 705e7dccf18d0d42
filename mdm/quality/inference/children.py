"""Child lists from the columns that hold lists."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import cast

import polars as pl

from mdm.model.fields import RESERVED_NAMES, ChildList, Field, FieldType
from mdm.model.nesting import list_text
from mdm.model.rows import POSITION
from mdm.quality.inference.bookkeeping import SUBJECTS
from mdm.quality.inference.column import columns_of
from mdm.quality.inference.context import GROUPS, settle
from mdm.quality.inference.headers import ADDRESS_PARTS, read_header
from mdm.quality.inference.issuers import checked_or_not
from mdm.quality.inference.meanings import NAME_PARTS, Reading, read_column
from mdm.quality.inference.slots import FIXED_TYPES

_LISTS_SEEN = 1_000
_MOST_MEMBERS = 200
_DETAILS = {*NAME_PARTS, *ADDRESS_PARTS, "name", "alias", "business_name", "phone", "email", "identifier", "own_id"}
_DETAIL_WORDS = {"alias", "aka", "telecom", "identifier", "identification", "nickname", "name"}
_IDLE_WORDS = {"list", "history", "number", "detail", "info", "entry", "item", "tbl", "table", "element", "value"}
_SAYS_NOTHING = {"value", "number", "no", "num", "text", "line", "address"}
_SUBTYPES = {"type", "use", "kind", "label", "usage"}
_ITEMS = {"phone": r"[+(]*(?:\d[-(). ]*){7,15}", "email": r"[^\s@,;|]+@[^\s@,;|]+"}


@dataclass(frozen=True)
class ListReading:
    column: str
    members: dict[str, Reading]
    describes_record: bool
    """The items are the record's own names, addresses or numbers, and not its orders or its relatives."""
    separator: str | None = None
    """Set if the column is text with this between its items."""
    name: str | None = None
    """The child list's, if not the column's."""


def _singular(word: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<=alias)es$|(?<![su])(?<!alia)s$", "", re.sub("ies$", "y", word))


def _list_words(name: str) -> list[str]:
    return list(dict.fromkeys(_singular(word) for word in read_header(name).words))


def holds_details(name: str, owner: str = "") -> bool:
    """Whether a list or table of this name has its owner's own addresses, phones, names or identifiers."""
    passed = SUBJECTS - {"contact"} | GROUPS - _DETAIL_WORDS | _IDLE_WORDS | set(_list_words(owner))
    words = [word for word in _list_words(name) if word not in passed]
    header = read_header(" ".join(words))
    is_detail = header.meaning in _DETAILS - {"own_id"} and not header.qualifiers and "contact" not in words
    return bool(words) and (is_detail or set(words) <= _DETAIL_WORDS)


def read_list(rows: pl.LazyFrame, column: str, owner: str, members: Collection[str] = ()) -> ListReading:
    """`members` are those that are known without looking."""
    texts = rows.select(pl.col(column).drop_nulls().bottom_k_by(pl.col(column).drop_nulls().hash(), _LISTS_SEEN))
    items = [item for text in texts.collect().to_series().sort() for item in json.loads(text)[:20]]
    names = list(dict.fromkeys([*members, *(name for item in items for name in item)]))[:_MOST_MEMBERS]
    about = " ".join(word for word in _list_words(column) if word not in _list_words(owner))
    # `value` in a list of phones is a phone.
    labels = {f"{about} {name}" if name.lower() in _SAYS_NOTHING else f" {name}": name for name in names}
    series = [pl.Series(label, [item.get(name) for item in items], pl.String) for label, name in labels.items()]
    frame = pl.DataFrame([*series, pl.int_range(len(items), eager=True).alias(POSITION)])
    readings = {labels[column.name]: read_column(column) for column in columns_of(frame.lazy())} if names else {}
    return ListReading(column, readings, holds_details(column, owner))


def read_crowded(rows: pl.LazyFrame, column: str) -> ListReading | None:
    """A column of phones or e-mail addresses, if its cells hold several. Google's export puts `:::` between them."""
    header = read_header(column)
    if header.qualifiers or not (item := _ITEMS.get(header.meaning or "")):
        return None
    several = pl.col(column).filter(pl.col(column).str.contains(r":::|[;,|\n]"))
    cells, filled = rows.select(several.implode(), filled=pl.col(column).count()).collect().row(0)
    for mark in (":::", ";", ",", "|", "\n"):
        is_list = re.compile(rf"{item}(?: ?{re.escape(mark)} ?{item})+").fullmatch
        lists = sorted(cell for cell in cells if mark in cell and is_list(cell))
        if lists and (mark == ":::" or 100 * len(lists) >= filled):
            name, texts = f"{header.meaning}s", [list_text(cell.split(mark)) for cell in lists[:_LISTS_SEEN]]
            return replace(read_list(pl.LazyFrame({name: texts}), name, ""), column=column, separator=mark, name=name)
    return None


class ChildLists:
    """An entity type's child lists, which its sources share by name."""

    def __init__(self, entity: str, taken: Collection[str]) -> None:
        self._entity, self._taken = entity, taken
        self._fields: dict[str, dict[str, Field]] = {}

    def add(self, found: ListReading, carried: Collection[str]) -> tuple[str, dict[str, str]]:
        """The child list's name, and the member that feeds each of its fields."""
        parts_of_name = found.column.split(".")
        name = found.name or _name(max(parts_of_name, key=lambda part: holds_details(part) or part.endswith("s")))
        name = f"{name}_list" if name in self._taken or name in RESERVED_NAMES else name
        fields, mapping = self._fields.setdefault(name, {}), dict[str, str]()
        # Only names are trusted here: by its values, a list's `label` could pass for a given name.
        evidence = [
            reading
            for member, reading in found.members.items()
            if f"{found.column}.{member}" not in carried
            and (reading.by_name or reading.meaning in ("phone", "email", "address", "identifier"))
            and _name(member).split("_")[-1] not in _SUBTYPES
        ]
        kept = settle(evidence, self._entity) if found.describes_record else []
        parts = {label for reading in kept for label in reading.joined}
        for member, reading in found.members.items():
            field, field_name = _field(reading, reading in kept or reading.column.name in parts), _name(member)
            while field_name in mapping or fields.setdefault(field_name, field) != field:
                field_name = f"{field_name}_{field.type}"
            mapping[field_name] = member
        return name, mapping

    def settings(self) -> dict[str, ChildList]:
        return {name: ChildList(fields=fields, subtype=_subtype(fields)) for name, fields in self._fields.items()}


def _name(text: str) -> str:
    return "_".join(read_header(text).words)[:60] or "value"


def _field(reading: Reading, is_evidence: bool) -> Field:
    nested = any(value.startswith('[{"') for value in reading.column.values)
    if is_evidence and not nested and reading.meaning in FIXED_TYPES - {"birth_date", "sex"}:
        return Field(type=cast(FieldType, reading.meaning), group=reading.group, attribute=reading.attribute)
    if is_evidence and reading.meaning == "identifier" and reading.issuer:
        return Field(type="identifier", issuer=checked_or_not(reading.issuer, [reading.column]))
    secret = reading.meaning in ("identifier", "reference", "own_id")
    return Field(type="string", match=False, sensitive=secret or None)


def _subtype(fields: dict[str, Field]) -> str | None:
    return next((name for name, spec in fields.items() if not spec.match and name.split("_")[-1] in _SUBTYPES), None)
