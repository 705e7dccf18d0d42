"""Standardizes an attribute of one record at a time."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from mdm.model.attributes import Attribute, Origin
from mdm.standardize.kinds import KINDS
from mdm.standardize.reader import Parts
from mdm.standardize.rulebook import RowReader, Rulebook, label

_REMEMBERED = 16_384


class OriginReader:
    """Reads each value once: cleansing, matching and survivorship all ask, and a household's records share many."""

    def __init__(self, rulebook: Rulebook, attribute: Attribute, origin: Origin) -> None:
        self._rulebook, self._attribute, self._origin = rulebook, attribute, origin
        self._types, self._names = tuple(origin.fields), tuple(origin.fields.values())
        self._blank = dict.fromkeys(("subtype", *KINDS[attribute.kind].schema))
        self._country, self._line = origin.country or "", origin.line or ""
        self._by_system: dict[str, RowReader] = {}
        self._known = lru_cache(_REMEMBERED, typed=True)(self._read)

    def values(self, record: Mapping[str, Any]) -> list[Parts]:
        origin = self._origin
        if not origin.child:
            return self._of_row(record, record, record.get("system") or "")
        if not (rows := record.get(origin.child)):
            return []
        system, telling = record.get("system") or "", record if origin.inherits else None
        return [value for row in rows if row for value in self._of_row(row, telling or row, system)]

    def _of_row(self, row: Mapping[str, Any], telling: Mapping[str, Any], system: str) -> list[Parts]:
        if not (reader := self._by_system.get(system)):
            context = self._rulebook.context(system, self._attribute, self._origin)
            reader = self._by_system[system] = self._rulebook.row_reader(self._attribute, context)
        if self._country or self._line:
            reader = self._abroad(reader, telling.get(self._country), telling.get(self._line))
        return self._known(reader, row.get(self._origin.subtype or ""), *map(row.get, self._names))

    def _read(self, reader: RowReader, subtype: object, *values: object) -> list[Parts]:
        texts: dict[str, str] = {
            field: str(text) for field, text in zip(self._types, values, strict=True) if text is not None
        }
        found = reader.read(texts)
        if self._attribute.kind == "address" and found and (country := found[0].get("country")):
            # A line that names another country is read again, by that country's rules.
            named = self._abroad(reader, country)
            found = found if named is reader else named.read(texts)
        blank = self._blank | {"subtype": label(subtype)} if self._origin.subtype else self._blank
        return [blank | value for value in found]

    def _abroad(self, reader: RowReader, country: object, line: object = None) -> RowReader:
        if not (code := reader.whereabouts.of_record(country, line)):
            return reader
        context = self._rulebook.in_country(reader.context, self._attribute.kind, code)
        return reader if context is reader.context else self._rulebook.row_reader(self._attribute, context)
