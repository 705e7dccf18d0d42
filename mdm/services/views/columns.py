"""The types of a view's columns, which follow from the index's active model."""

import json
from functools import cached_property

import polars as pl

from mdm.model.attributes import Attribute, Origin
from mdm.model.plain_values import DATES, NUMBERS
from mdm.model.views import type_of
from mdm.services.matching.frozen_model import FrozenModel, active_models
from mdm.services.views.definition import Lens
from mdm.store.database import Connection
from mdm.store.view_sql import ViewSql

RECORDS, RELATIONSHIPS = "records", "relationships"
_RECORD_IDS = pl.List(pl.Struct({"system": pl.String, "local_id": pl.String}))


class Columns:
    def __init__(self, connection: Connection, lens: Lens) -> None:
        self.lens, self.sql = lens, ViewSql(connection.dialect.name)
        self.model = next(iter(active_models(connection, lens.config.folder, lens.entity_type)), None)
        """None while the index is empty."""
        groups = (self.model or FrozenModel(0, lens.entity_type, lens.config, "")).groups
        self._groups = {field: group for group in groups if not group.is_child for field in group.fields}

    @cached_property
    def golden(self) -> dict[str, pl.DataType]:
        """The view's fields and child lists, as text."""
        return {
            name: pl.List(pl.Struct(dict.fromkeys(parts, pl.String)))
            if parts
            else pl.List(pl.String)
            if self.is_list(name)
            else pl.String()
            for name, parts in self.lens.members.items()
        }

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({"euid": pl.String(), **self.golden, **({RECORDS: _RECORD_IDS} if self.lens.systems else {})})

    def is_list(self, field: str) -> bool:
        return field in self._groups and self._groups[field].is_union

    def is_typed(self, field: str) -> bool:
        plain = field in self.lens.fields and field not in self.lens.masked and not self.is_list(field)
        return plain and type_of(self.lens.spec, field) in (*DATES, *NUMBERS)

    def text_column(self, field: str) -> str:
        """The name of the column beside a typed one that has the value as it came."""
        name = f"{field}_text"
        while name in self.lens.fields or name in self.lens.members:
            name += "_"
        return name

    def typed(self, field: str, text: str) -> str:
        """SQL for a date or a number, read by the conventions of the system that gave it."""
        group = self._groups[field].name if field in self._groups else None
        return self.sql.typed(text, type_of(self.lens.spec, field), self.sql.by_origin(group, self._seconds(field)))

    def _seconds(self, field: str) -> dict[str, bool]:
        """For each system, whether it writes the day first, or a decimal comma."""
        from mdm.standardize import Conventions
        from mdm.standardize.rulebook import Rulebook

        if not self.model:
            return {}
        rulebook = Rulebook(self.model.config, Conventions.model_validate(json.loads(self.model.body)["conventions"]))
        (child, _, name), kind = field.rpartition("."), type_of(self.lens.spec, field)
        attribute, origin = Attribute(field, "date", []), Origin({kind: name}, child or None)
        contexts = {system: rulebook.context(system, attribute, origin) for system in rulebook.systems}
        if kind in DATES:
            return {
                system: (context.date_order or context.locale.date_order) != "mdy"
                for system, context in contexts.items()
            }
        return {system: context.locale.settings["decimal_mark"] == "comma" for system, context in contexts.items()}
