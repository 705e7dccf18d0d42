"""Standardizes the attributes of records, in bulk and one at a time."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from mdm.model.attributes import Attribute, Origin
from mdm.model.config import HubConfig
from mdm.standardize.bulk import standardize_columns
from mdm.standardize.conventions import Conventions
from mdm.standardize.kinds import KINDS
from mdm.standardize.reader import Parts
from mdm.standardize.rulebook import Rulebook, label


class Standardizer:
    """Safe to share between threads."""

    def __init__(self, config: HubConfig, conventions: Conventions) -> None:
        self._rulebook = Rulebook(config, conventions)

    def attribute(self, records: pl.DataFrame, attribute: Attribute) -> pl.DataFrame:
        """A row per usable value, in order of record: `record`, `subtype`, and every part of the kind."""
        return standardize_columns(self._rulebook, records, attribute)

    def record(self, record: Mapping[str, Any], attribute: Attribute) -> list[Parts]:
        """One record's values: `subtype`, and every part of the kind."""
        schema, values = KINDS[attribute.kind].schema, []
        for origin in attribute.origins:
            for row in filter(None, record.get(origin.child) or ()) if origin.child else (record,):
                subtype = label(row.get(origin.subtype)) if origin.subtype else None
                for value in self._read(row, record.get("system") or "", attribute, origin):
                    values.append({"subtype": subtype, **{part: value.get(part) for part in schema}})
        return values

    def typed(self, text: str, attribute: Attribute, country: str | None = None) -> dict[str, str]:
        """The parts of a value that one field holds whole, as they were typed."""
        context = self._rulebook.abroad(self._rulebook.context("", attribute, attribute.origins[0]), country)
        return self._rulebook.reader(attribute, context, attribute.kind).typed(text)

    def _read(self, row: Mapping[str, Any], system: str, attribute: Attribute, origin: Origin) -> list[Parts]:
        rulebook = self._rulebook
        texts = {str(field): str(row[name]) for field, name in origin.fields.items() if row.get(name) is not None}
        context = rulebook.context(system, attribute, origin)
        if country := rulebook.country_field(attribute, origin):
            context = rulebook.abroad(context, row.get(country))
        found = rulebook.read(texts, attribute, context)
        if attribute.kind == "address" and found:
            # A line that names another country is read again, by that country's rules.
            named = rulebook.abroad(context, found[0].get("country"))
            return found if named == context else rulebook.read(texts, attribute, named)
        return found
