"""The sections of `mdm.yaml` for federated queries: sources that are never loaded, saved queries, and limits."""

import re
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, model_validator
from pydantic_core import SchemaValidator, core_schema

from mdm.model.access import ALL_FIELDS
from mdm.model.durations import Duration
from mdm.model.entity_type import EntityType
from mdm.model.locations import Location
from mdm.model.mistakes import Mistake, inside, must_be_a_name, must_be_one_of
from mdm.model.settings import Names, Settings, short_form

ColumnType = Literal["text", "integer", "decimal", "date", "timestamp", "boolean"]
XREF = "xref"
FORMAT = "format"
"""In a URL, so no parameter can have this name."""

_Timeout = Annotated[Duration, Field(gt=timedelta(0), le=timedelta(days=1))]
_TEXT = core_schema.str_schema(max_length=10_000, coerce_numbers_to_str=True)
_PARAMETERS: dict[str, tuple[str, core_schema.CoreSchema]] = {
    "text": ("text of up to 10,000 characters", _TEXT),
    "euid": ("an EUID, as text", core_schema.str_schema(max_length=100, strip_whitespace=True)),
    "integer": ("a whole number", core_schema.int_schema(gt=-(2**63), lt=2**63)),
    "decimal": ("a number", core_schema.decimal_schema(max_digits=36, decimal_places=18)),
    "date": ("a date such as 2024-02-29", core_schema.date_schema()),
    "timestamp": ("a time such as 2024-02-29T13:00:00Z", core_schema.datetime_schema()),
    "boolean": ("true or false", core_schema.bool_schema()),
}


class QuerySource(Location):
    """A table that queries can join, and that is never loaded."""

    types: dict[str, ColumnType] = {}
    """The type of each column that is not text. A timestamp is ISO 8601. Leave ids as text, as `local_id` is."""
    sensitive: Names = []
    """Columns to mask."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Needed only where a column's own values leave it open."""
    decimal_mark: Literal["point", "comma"] | None = None
    """The same, for numbers."""


class QueryLimits(Settings):
    timeout: _Timeout = timedelta(seconds=60)
    """How long a query may take, reading its sources included."""
    max_rows: int = Field(1_000_000, gt=0)
    """A larger result is an error, and is never cut short."""
    memory_mb: int = Field(1024, ge=16)
    """For the tables that a query reads and its result, and as much again for DuckDB's work."""


class Parameter(Settings):
    """In `mdm.yaml`, its type alone may stand for the whole."""

    type: ColumnType | Literal["euid"] = "text"
    """What it takes. `euid` turns a retired EUID into its survivor."""
    default: str | None = None
    """Its value when it is left out."""
    required: bool = True
    """Whether it must be given, unless it has a default. Otherwise it is null when it is left out."""

    def read(self, value: object) -> Any:
        """Raises a `ValueError` that says what it takes."""
        expected, schema = _PARAMETERS[self.type]
        try:
            return SchemaValidator(schema).validate_python(value)
        except ValidationError:
            raise ValueError(f"takes {expected}.") from None

    _short = short_form("type", str)

    @model_validator(mode="after")
    def _has_a_usable_default(self) -> "Parameter":
        if self.default is not None:
            self.read(self.default)
        return self


class Query(Settings):
    sql: str = Field(min_length=1)
    """One `SELECT`, in DuckDB's dialect. `$NAME` stands for a parameter."""
    description: str = ""
    """Shown to whoever may run it."""
    parameters: dict[str, Parameter] = {}
    """What a caller gives. A value is never pasted into the SQL."""
    cache: Duration = timedelta(minutes=1)
    """How long a result is reused, for the same parameters and masks. `0s` turns it off."""
    reveal: Names = []
    """What is shown in clear: sensitive fields, `SOURCE.COLUMN`, or `all`."""
    roles: Annotated[Names, Field(min_length=1)] | None = None
    """Those that may run it over HTTP. By default, any that may read."""
    timeout: _Timeout | None = None
    """Replaces that of `query_limits`."""
    max_rows: int | None = Field(None, gt=0)
    """Replaces that of `query_limits`."""

    @model_validator(mode="after")
    def _parameters_can_be_given(self) -> "Query":
        for name in self.parameters:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,99}", name) or name == FORMAT:
                raise Mistake(("parameters", name), "a name takes a to z, digits and '_', and cannot be 'format'.")
        return self


def check_reveal(names: Collection[str], entity_types: Mapping[str, EntityType], sources: Collection[str]) -> None:
    fields = [ALL_FIELDS, *(name for spec in entity_types.values() for name in (*spec.all_fields, *spec.children))]
    for name in names:
        if not any(name.startswith(f"{source}.") for source in sources):
            must_be_one_of(name, [*fields, *(f"{source}.COLUMN" for source in sources)], "field", "reveal")


def check_queries(
    queries: Mapping[str, Query],
    query_sources: Collection[str],
    entity_types: Mapping[str, EntityType],
    sources: Collection[str],
    roles: Collection[str],
) -> None:
    for name in {"views", "queries"} & set(entity_types):
        raise Mistake(("entity_types", name), "the API uses this name for itself. Choose another.")
    taken = {name.lower() for name in (XREF, *entity_types, *sources)}
    for name in query_sources:
        must_be_a_name(name, "query_sources")
        if name.lower() in taken or name.lower().startswith(("view_", "source_")):
            raise Mistake(("query_sources", name), "the name is taken, or starts with view_ or source_.")
        taken.add(name.lower())
    for name, query in queries.items():
        must_be_a_name(name, "queries")
        with inside("queries", name):
            check_reveal(query.reveal, entity_types, [*sources, *query_sources])
            for role in query.roles or ():
                must_be_one_of(role, roles, "role", "roles")
