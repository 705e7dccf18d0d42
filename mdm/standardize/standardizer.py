"""Standardizes the attributes of records, in bulk and one at a time."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from mdm.model.attributes import Attribute, Origin
from mdm.model.config import HubConfig
from mdm.standardize.aliases import Aliases
from mdm.standardize.bulk import standardize_columns
from mdm.standardize.conventions import Conventions
from mdm.standardize.reader import Parts
from mdm.standardize.references import references_in, references_in_all
from mdm.standardize.rulebook import Rulebook, reading_of
from mdm.standardize.single import OriginReader
from mdm.standardize.spelling import Spelling


class Standardizer:
    """Safe to share between threads."""

    def __init__(self, config: HubConfig, conventions: Conventions) -> None:
        self._rulebook = Rulebook(config, conventions)
        self._aliases = {name: Aliases(text) for name, text in conventions.aliases.items()}
        self.spelling = Spelling(self._rulebook)
        self._readers: dict[str, list[OriginReader]] = {}
        self._shared: dict[tuple[object, ...], OriginReader] = {}

    def attribute(self, records: pl.DataFrame, attribute: Attribute) -> pl.DataFrame:
        """A row per usable value, in order of record: `record`, `subtype`, and every part of the kind."""
        if attribute.namings:
            return references_in_all(records, attribute, self._aliases.get(attribute.name))
        return standardize_columns(self._rulebook, records, attribute)

    def record(self, record: Mapping[str, Any], attribute: Attribute) -> list[Parts]:
        """One record's values: `subtype`, and every part of the kind. They are shared, and must not be changed."""
        if attribute.namings:
            return references_in(record, attribute, self._aliases.get(attribute.name))
        if (readers := self._readers.get(attribute.signature)) is None:
            readers = [self._reader(attribute, origin) for origin in attribute.origins]
            self._readers[attribute.signature] = readers
        values: list[Parts] = []
        for reader in readers:
            values += reader.values(record)
        return values

    def typed(self, text: str, attribute: Attribute, country: str | None = None) -> dict[str, str]:
        """The parts of a value that one field holds whole, as they were typed."""
        context = self._rulebook.context("", attribute, attribute.origins[0])
        context = self._rulebook.abroad(context, attribute.kind, country, attribute.kind == "address" and text)
        return self._rulebook.reader(attribute, context, attribute.kind).typed(text)

    def _reader(self, attribute: Attribute, origin: Origin) -> OriginReader:
        """One for all the attributes that read these fields alike."""
        telling = origin.country, origin.line, bool(origin.child and origin.inherits)
        key = *reading_of(attribute), *origin.fields.items(), origin.child, origin.subtype, *telling
        if key not in self._shared:
            self._shared[key] = OriginReader(self._rulebook, attribute, origin)
        return self._shared[key]
