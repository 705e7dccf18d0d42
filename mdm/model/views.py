"""The `views` section of `mdm.yaml`: which entities an audience gets, with which fields, and what is masked."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from mdm.model.access import ALL_FIELDS
from mdm.model.entity_type import EntityType
from mdm.model.fields import FieldType
from mdm.model.mistakes import Mistake, inside, must_be_a_name, must_be_one_of, must_name_a_type
from mdm.model.operations import Schedule
from mdm.model.plain_values import DATES, NUMBERS, dates_of, lowered, numbers_of
from mdm.model.settings import ONE_OR_MORE, Names, Settings

Format = Literal["json", "jsonl", "csv", "xml", "parquet"]
SYSTEM = "system"
"""In a filter, the systems of an entity's active records."""

_Texts = Annotated[Names, Field(min_length=1)]
_LONGEST_SQL_NAME = 63


class Criterion(Settings):
    """What one field must meet. In `mdm.yaml`, a value or a list of them stands for `one_of`.

    Text is compared apart from letter case and spaces at the ends. A country's name stands for its code too. Of a
    field's several values, one must meet the tests, and none may be in `none_of`. Two tests of one child list may be
    met by different rows. A value with two readings, such as `03/04/1961`, must be within the bounds both ways.

    `min`, `max` and typed columns read dates like `1984-02-29`, `19840229`, `29/2/1984`, `2/29/1984`, `29 Feb 1984` and
    `Feb 29, 1984`, perhaps with a time. They read numbers like `-1234.5`, `1,234.50`, `1 234,50` and `1.234,50`,
    perhaps with `$`, `€` or `£`.
    """

    one_of: _Texts | None = None
    """The field is one of these."""
    none_of: _Texts | None = None
    """It is none of these, or is empty."""
    starts_with: _Texts | None = None
    """It starts with one of these."""
    present: bool | None = None
    """It has a value, or with `false` has none."""
    min: str | None = None
    """It is a date or number from this one on."""
    max: str | None = None
    """It is a date or number up to this one."""

    @cached_property
    def wanted(self) -> frozenset[str]:
        return _in_any_case(self.one_of or ())

    @cached_property
    def unwanted(self) -> frozenset[str]:
        return _in_any_case(self.none_of or ())

    @cached_property
    def starts(self) -> tuple[str, ...]:
        return tuple(sorted(_in_any_case(self.starts_with or ())))

    @property
    def needs_a_value(self) -> bool:
        return bool(self.one_of or self.starts_with or self.present or self.min or self.max)

    def bounds(self, kind: FieldType) -> tuple[Any, Any]:
        if kind in DATES:
            return date.fromisoformat(self.min or "0001-01-01"), date.fromisoformat(self.max or "9999-12-31")
        return float(self.min or -1e300), float(self.max or 1e300)

    def met_by(self, values: Iterable[str], kind: FieldType) -> bool:
        """Of several values, none may be unwanted, and one must meet all the rest."""
        texts = [text for text in map(lowered, values) if text]
        if (texts and self.present is False) or not self.unwanted.isdisjoint(texts):
            return False
        return not self.needs_a_value or any(self._takes(text, kind) for text in texts)

    def _takes(self, text: str, kind: FieldType) -> bool:
        if (self.one_of and text not in self.wanted) or (self.starts_with and not text.startswith(self.starts)):
            return False
        if not self.min and not self.max:
            return True
        (least, most), readings = self.bounds(kind), dates_of(text) if kind in DATES else numbers_of(text)
        return bool(readings) and all(least <= reading <= most for reading in readings)

    def check(self, kind: FieldType) -> None:
        if not self.min and not self.max:
            return
        if kind not in (*DATES, *NUMBERS):
            raise Mistake((), "min and max need a field that is a date or a number.")
        with suppress(ValueError):
            least, most = self.bounds(kind)
            if least <= most and (kind in DATES or math.isfinite(most - least)):
                return
        example = "dates such as 1984-02-29" if kind in DATES else "numbers"
        raise Mistake((), f"min and max take {example}, and min cannot be above max.")

    @model_validator(mode="before")
    @classmethod
    def _from_values_alone(cls, value: Any) -> Any:
        return {} if value is None else {"one_of": value} if isinstance(value, str | list) else value

    @model_validator(mode="after")
    def _asks_something(self) -> "Criterion":
        if not (self.needs_a_value or self.none_of or self.present is False):
            raise ValueError(f"give a value, a list, or any of: {', '.join(type(self).model_fields)}.")
        if not all(map(lowered, [*(self.one_of or ()), *(self.none_of or ()), *(self.starts_with or ())])):
            raise ValueError("a value cannot be empty. Use `present`.")
        return self


Where = Annotated[
    list[Annotated[dict[str, Criterion], Field(min_length=1)]],
    BeforeValidator(lambda value: [value] if isinstance(value, dict) else value),
]
"""An entity passes if it meets every criterion of any one item. With no items, all pass."""


def passes(where: Where, spec: EntityType, golden: Mapping[str, Any], systems: Collection[str]) -> bool:
    return not where or any(
        all(
            criterion.met_by(systems if name == SYSTEM else _values(golden, name), type_of(spec, name))
            for name, criterion in criteria.items()
        )
        for criteria in where
    )


def type_of(spec: EntityType, name: str) -> FieldType:
    child, _, field = name.rpartition(".")
    return "code" if name == SYSTEM else (spec.children[child] if child else spec).fields[field].type


def check_where(where: Where, spec: EntityType, systems: Collection[str]) -> None:
    for number, criteria in enumerate(where):
        for name, criterion in criteria.items():
            must_be_one_of(name, [*spec.all_fields, SYSTEM], "field", number, name)
            for system in [*(criterion.one_of or ()), *(criterion.none_of or ())] if name == SYSTEM else ():
                must_be_one_of(system, systems, "system", number, name)
            with inside(number, name):
                criterion.check(type_of(spec, name))


class Export(Schedule):
    formats: Annotated[list[Format], ONE_OR_MORE, Field(min_length=1)] = ["csv"]
    """A file is written in each."""


class View(Settings):
    entity_type: str | None = None
    """A hub with one entity type need not name it."""
    description: str = ""
    """Shown to whoever may read the view."""
    where: Where = []
    """The entities that meet every line of any one filter. By default, every active one."""
    fields: _Texts | None = None
    """`FIELD`, `CHILD` or `CHILD.FIELD`, in the order of the columns. By default all, later ones included,
    except former details."""
    reveal: Names = []
    """The sensitive fields that are shown in clear, or `all`."""
    mask: Names = []
    """Other fields to mask. It wins over `reveal`."""
    local_ids: Names = []
    """The systems whose active records are listed in `records`, or `all`."""
    relations: Names = []
    """Those whose outgoing links are listed in `relationships`. Their fields must be in clear."""
    export: Export | None = None
    """When it is written to `view-exports/`, and in which formats."""
    sql: bool = False
    """Whether it is published in the index's database. On PostgreSQL a date is a `date`, and a number a `double
    precision`. On SQLite they are ISO text and `REAL`. Each has `FIELD_text` beside it, and is null if its spelling is
    unknown or ambiguous. A field that survives by `union` is a JSON array, and all else is text."""

    def type_in(self, entity_types: Collection[str]) -> str:
        return self.entity_type or next(iter(entity_types))

    def check(self, entity_types: Mapping[str, EntityType], systems: Collection[str]) -> None:
        must_name_a_type(self.entity_type, entity_types)
        spec = entity_types[self.type_in(entity_types)]
        with inside("where"):
            check_where(self.where, spec, systems)
        known = [*spec.all_fields, *spec.children]
        for setting, names in (("fields", self.fields or ()), ("reveal", self.reveal), ("mask", self.mask)):
            for name in names:
                must_be_one_of(name, known + [ALL_FIELDS] * (setting == "reveal"), "field", setting)
        for system in self.local_ids:
            must_be_one_of(system, [*systems, ALL_FIELDS], "system", "local_ids")
        if self.local_ids and {"records"} & {*spec.fields, *spec.children} & set(self.fields or ["records"]):
            raise Mistake(("local_ids",), "are shown as 'records', so leave the field of that name out of the view.")

    @model_validator(mode="before")
    @classmethod
    def _from_name_alone(cls, value: Any) -> Any:
        return {} if value is None else value


def check_views(views: Mapping[str, View], entity_types: Mapping[str, EntityType], systems: Collection[str]) -> None:
    taken: set[str] = set()
    for name, view in views.items():
        must_be_a_name(name)
        with inside(name):
            view.check(entity_types, systems)
        spec = entity_types[view.type_in(entity_types)]
        parts = "", "records", *spec.children, *["relationships"] * bool(view.relations)
        for table in (sql_name(name, part) for part in parts) if view.sql else ():
            if table in taken or len(table.encode()) > _LONGEST_SQL_NAME:
                raise Mistake((name,), f"the SQL name {table} is too long, or is another view's. Choose another name.")
            taken.add(table)


def sql_name(view: str, part: str = "") -> str:
    return re.sub(r"\W", "_", f"view_{view}{f'_{part}' * bool(part)}".lower())


def named_fields(spec: EntityType, names: Iterable[str]) -> list[str]:
    """As `FIELD` and `CHILD.FIELD`."""
    return list(
        dict.fromkeys(field for name in names for field in spec.all_fields if name in (field, field.partition(".")[0]))
    )


def _in_any_case(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(
        lowered(spelling) for text in texts for spelling in (text, text.lower(), text.upper(), text.title())
    )


def _values(golden: Mapping[str, Any], name: str) -> Iterator[str]:
    top, _, part = name.partition(".")
    held = golden.get(top)
    for item in held if isinstance(held, list) else [held]:
        value = item.get(part) if isinstance(item, Mapping) else item
        yield from [value] if isinstance(value, str) else []
