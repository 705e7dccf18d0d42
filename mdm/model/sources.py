"""Systems, their sources, and how a source's columns become an entity type's fields."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic import Field, field_validator, model_validator

from mdm.model.cleansing import SuiteFile
from mdm.model.entity_type import EntityType
from mdm.model.locations import Location
from mdm.model.mistakes import inside
from mdm.model.patterns import Pattern
from mdm.model.settings import DateOrder, Settings, short_form
from mdm.model.sql import Condition, Sql, formula
from mdm.model.sync import Sync
from mdm.model.transforms import Transforms


class LocalIdRule(Settings):
    """What a system's local ids look like. A row whose id does not is rejected."""

    pattern: Pattern | None = None
    """A regular expression that the whole id must match."""
    min_length: int = 1
    """The fewest characters."""
    max_length: int = 255
    """The most characters."""


class System(Settings):
    unique: bool = False
    """The system holds no two records of one entity."""
    reference: bool = False
    """Reference data: other systems link to its records, which are never merged with other reference records."""
    locale: str | None = None
    """Replaces the hub's, or what would be worked out."""
    date_order: DateOrder | None = None
    """Replaces what would be worked out."""
    local_id: LocalIdRule = LocalIdRule()
    """What its ids look like. An empty one, or one with a control character, is always rejected."""

    @model_validator(mode="before")
    @classmethod
    def _from_name_alone(cls, value: Any) -> Any:
        return {} if value is None else value


class MappingCase(Settings):
    when: Condition | None = None
    """An SQL condition. Without one, the case takes every row that is left."""
    then: "Value"
    """The value."""


class Value(Transforms):
    """Where one value comes from. In `mdm.yaml`, a column's name or a list of them may stand for the whole."""

    columns: list[str] = []
    """Those that are not empty are joined. `column` names just one."""
    separator: str = " "
    """Goes between the columns."""
    constant: str | None = None
    """This text, in every row."""
    sql: Sql | None = None
    """An SQL expression on the row's columns."""
    cases: list[MappingCase] = []
    """The first whose condition holds gives the value."""

    @property
    def reads(self) -> list[str]:
        """Every column that the value depends on."""
        texts = [self.sql, *(case.when for case in self.cases)]
        named = [name for text in texts if text for name in formula(text).names]
        return [*self.columns, *named, *(name for case in self.cases for name in case.then.reads)]

    def within(self) -> Iterator["Value"]:
        yield self
        for case in self.cases:
            yield from case.then.within()

    @model_validator(mode="before")
    @classmethod
    def _from_columns_alone(cls, value: Any) -> Any:
        if isinstance(value, str | list):
            return {"columns": [value] if isinstance(value, str) else value}
        if isinstance(value, dict) and "column" in value and "columns" not in value:
            return {"columns": [value["column"]]} | {key: member for key, member in value.items() if key != "column"}
        return value

    @model_validator(mode="after")
    def _has_one_origin(self) -> "Value":
        if sum(map(bool, (self.columns, self.constant is not None, self.sql, self.cases))) != 1:
            raise ValueError("give exactly one of: column, columns, constant, sql, cases.")
        return self


class ChildRows(Settings):
    """Rows of a child list. In `mdm.yaml`, `fields` alone may stand for the whole. `{n}` in a column is any number."""

    each: str | None = None
    """A column that holds a list. Each item gives a row, and its members are the columns."""
    separator: str | None = Field(default=None, min_length=1)
    """The column of `each` is text, with this between its items."""
    when: Condition | None = None
    """Only the rows for which this SQL condition is true."""
    fields: dict[str, Value]
    """Where each of the child list's fields comes from."""

    @property
    def reads(self) -> dict[str, str]:
        """Each column, or member of an item, with the field that it feeds."""
        tested = dict.fromkeys(formula(self.when).names if self.when else (), "when")
        return tested | {column: field for field, value in self.fields.items() for column in value.reads}

    @model_validator(mode="before")
    @classmethod
    def _from_fields_alone(cls, value: Any) -> Any:
        if isinstance(value, dict) and "each" not in value and not isinstance(value.get("fields"), dict):
            return {"fields": value}
        return value


class Join(Location):
    """A table whose columns join a source's as `NAME.COLUMN` or, with `many`, as the one list `NAME`."""

    on: dict[str, str] = Field(min_length=1)
    """The source's columns, each with the table's that it equals. A name alone stands for both."""
    many: bool = False
    """Adds a list of all the rows that agree. Otherwise two differing rows for one key stop the run."""

    @model_validator(mode="before")
    @classmethod
    def _after_other_tools(cls, value: Any) -> Any:
        """YAML 1.1 libraries take the key `on` for a Boolean, and write it back as `true`."""
        return (
            {"on" if key == "true" else key: member for key, member in value.items()}
            if isinstance(value, dict)
            else value
        )

    @field_validator("on", mode="before")
    @classmethod
    def _from_names_alone(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        return {str(name): name for name in names} if isinstance(names, list) else names


class UpdateTime(Settings):
    """The column that says when a row last changed. In `mdm.yaml`, its name alone may stand for the whole."""

    column: str
    """Its name. A time with no zone is UTC."""
    format: str | None = None
    """A strptime format, or `unix` for seconds since 1970. ISO 8601 is always understood."""

    _short = short_form("column", str)


class Source(Location):
    system: str
    """Whose records these are. A system may have several sources."""
    entity_type: str
    """What they describe."""
    id: Value | None = None
    """The local id. Without one it is a digest of the row, so an edited row is a new record and equal rows collapse."""
    updated_at: UpdateTime | None = None
    """When the source last changed the row, which decides between versions."""
    fields: dict[str, Value] | None = None
    """Where each field comes from. By default, from the column of its own name, if there is one."""
    children: dict[str, list[ChildRows]] = {}
    """The rows of each child list."""
    joins: dict[str, Join] = {}
    """Other tables whose columns the mapping uses."""
    filter: Condition | None = None
    """Only the rows for which this SQL condition is true are loaded."""
    columns: list[str] | None = None
    """All of the source's own columns. With it, any change to them stops the run."""
    suites: list[SuiteFile] = []
    """Great Expectations suites that name the source's columns, and run before the mapping."""
    sync: Sync = Field(default_factory=Sync, exclude=True)
    """How its changes are found, and whether deletes are followed. The mode alone may stand for the whole."""

    def values(self) -> Iterator[Value]:
        children = (value for lists in self.children.values() for rows in lists for value in rows.fields.values())
        for value in (*([self.id] if self.id else []), *(self.fields or {}).values(), *children):
            yield from value.within()

    def fitted_to(self, entity: EntityType) -> "Source":
        """Without the mappings of fields that the entity type lacks."""

        def known(values: dict[str, Value], fields: Collection[str]) -> dict[str, Value]:
            return {name: value for name, value in values.items() if name in fields}

        children = {
            name: [
                child_list.model_copy(update={"fields": kept})
                for child_list in lists
                if (kept := known(child_list.fields, child.fields))
            ]
            for name, lists in self.children.items()
            if (child := entity.children.get(name))
        }
        return self.model_copy(
            update={"fields": self.fields and known(self.fields, entity.fields), "children": children}
        )

    @field_validator("children", mode="before")
    @classmethod
    def _from_one_mapping(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: [rows] if isinstance(rows, dict) else rows for name, rows in value.items()}
        return value

    @model_validator(mode="after")
    def _can_be_synced(self) -> "Source":
        with inside("sync"):
            self.sync.check(self.kind)
        return self
