"""Standardizes an attribute of one record at a time."""

from collections.abc import Mapping
from typing import Any

from mdm.model.attributes import Attribute, Origin
from mdm.standardize.kinds import KINDS
from mdm.standardize.reader import Parts
from mdm.standardize.rulebook import RowReader, Rulebook, label


class OriginReader:
    """What does not depend on the record is looked up once."""

    def __init__(self, rulebook: Rulebook, attribute: Attribute, origin: Origin) -> None:
        self._rulebook, self._attribute, self._origin = rulebook, attribute, origin
        self._fields = list(origin.fields.items())
        self._parts = ("subtype", *KINDS[attribute.kind].schema)
        self._country, self._line = origin.country, origin.line
        self._by_system: dict[str, RowReader] = {}

    def values(self, record: Mapping[str, Any]) -> list[Parts]:
        origin, system, values = self._origin, record.get("system") or "", []
        if not (reader := self._by_system.get(system)):
            context = self._rulebook.context(system, self._attribute, origin)
            reader = self._by_system[system] = self._rulebook.row_reader(self._attribute, context)
        for row in filter(None, record.get(origin.child) or ()) if origin.child else (record,):
            for found in self._read(row, record if origin.inherits else row, reader):
                values.append(value := {part: found.get(part) for part in self._parts})
                value["subtype"] = label(row.get(origin.subtype)) if origin.subtype else None
        return values

    def _read(self, row: Mapping[str, Any], telling: Mapping[str, Any], reader: RowReader) -> list[Parts]:
        texts: dict[str, str] = {
            field: str(text) for field, name in self._fields if (text := row.get(name)) is not None
        }
        country, line = self._country and telling.get(self._country), self._line and telling.get(self._line)
        if country or line:
            reader = self._abroad(reader, country, line)
        found = reader.read(texts)
        if self._attribute.kind == "address" and found and (country := found[0].get("country")):
            # A line that names another country is read again, by that country's rules.
            named = self._abroad(reader, country)
            return found if named is reader else named.read(texts)
        return found

    def _abroad(self, reader: RowReader, country: object, line: object = None) -> RowReader:
        context = self._rulebook.abroad(reader.context, self._attribute.kind, country, line)
        return reader if context is reader.context else self._rulebook.row_reader(self._attribute, context)
