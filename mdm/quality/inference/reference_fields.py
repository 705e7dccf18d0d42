"""Gives the references that were found their fields, once every entity type has its others."""

from collections.abc import Mapping
from itertools import chain, count
from typing import Any

from mdm.model.fields import RESERVED_NAMES, Field
from mdm.model.relations import Relation
from mdm.model.sources import Value
from mdm.quality.inference import shapes
from mdm.quality.inference.meanings import Reading
from mdm.quality.inference.references import COMPANY, Found, Table
from mdm.standardize.identifier import is_register

_ROLES = ("role", "job_title", "position", "contact_title", "contact_role")
_DATES = {"start": {"start", "from", "since", "begin", "effective"}, "end": {"end", "to", "until", "till"}}
_NOT_OF_LINKS = ("own_id", "row_number", "updated_at")


class ReferenceFields:
    """Adds to `fields`, which are by entity type, and to the settings of the `sources`."""

    def __init__(self, fields: dict[str, dict[str, Field]], sources: Mapping[str, dict[str, Any]]) -> None:
        self._fields, self._sources = fields, sources
        self._names: dict[tuple[str | None, ...], str] = {}
        self._systems: dict[tuple[str, str], dict[str, str]] = {}
        self.relations: dict[str, Relation] = {}

    def add(self, found: Found, **settings: Any) -> str:
        """Columns of several files that state one relation in one way share a field. Gives its name."""
        column, target = found.reading.column, self._sources[found.target.source]
        mapped = target["fields"].items() if found.by else ()
        by = next((name for name, value in mapped if found.by and value.columns == [found.by.column.name]), None)
        if by and self._fields[target["entity_type"]][by].type != "identifier":
            by = None
        if found.by and by and is_register(found.by.issuer):
            settings["sensitive"] = False if Field(type="reference", by=by).masked else None
        if not found.is_evidence:
            settings["match"] = False
        if found.is_hierarchy and "of" not in settings:
            self.relations[found.relation] = Relation(hierarchy=True)
        name, value = "_".join(column.header.words), Value(columns=[column.name])
        return self._add(found.table.source, found.target.source, found.relation, name, value, by=by, **settings)

    def add_company(self, source: str, target: str, value: Value) -> None:
        """From a contact to the organization in the same row."""
        self._add(source, target, COMPANY, "company_id", value)

    def add_links(self, table: Table, start: Found, end: Found) -> None:
        """For a file of links, whose other columns describe them."""
        source = self._sources[table.source]
        fields = self._fields.setdefault(source["entity_type"], {})
        settings: dict[str, Any] = {"attributes": []}
        for reading in table.readings:
            if reading in (start.reading, end.reading, table.key) or reading.meaning in _NOT_OF_LINKS:
                continue
            name, setting = _free("_".join(reading.column.header.words), fields), _date_setting(reading)
            fields[name] = Field(type="date" if setting else "string", match=False)
            source["fields"][name] = Value(columns=[reading.column.name])
            if setting and setting not in settings:
                settings[setting] = name
            else:
                settings["attributes"].append(name)
        self.add(end, of=self.add(start, relation=None), **settings)
        if end.is_hierarchy and not settings["attributes"]:
            self.relations[end.relation] = Relation(hierarchy=True)

    def _add(self, source: str, target: str, relation: str, name: str, value: Value, /, **settings: Any) -> str:
        stating, named = self._sources[source], self._sources[target]
        entity, to = stating["entity_type"], named["entity_type"]
        fields = self._fields[entity]
        key = entity, relation, to, settings.get("by")
        if key not in self._names or self._names[key] in stating["fields"]:
            self._names[key] = _free(name, fields)
        elif self._names[key] not in (name, common := f"{relation}_{settings.get('by') or 'id'}"):
            self._names[key] = self._renamed(entity, self._names[key], _free(common, fields))
        name = self._names[key]
        systems = self._systems.setdefault((entity, name), {})
        if not settings.get("by"):
            systems[stating["system"]] = named["system"]
        others = {source: target for source, target in systems.items() if source != target}
        system = next(iter(others.values())) if others and len(set(systems.values())) == 1 else others or None
        roles = [role for role in _ROLES if role in fields and relation == COMPANY]
        usual = {"relation": relation if relation != name else None, "attributes": roles}
        fields[name] = Field(type="reference", to=to if to != entity else None, system=system, **usual | settings)
        stating["fields"][name] = value
        return name

    def _renamed(self, entity: str, old: str, new: str) -> str:
        """A field that columns of several names feed is named after none of them."""
        self._fields[entity][new] = self._fields[entity].pop(old)
        self._systems[entity, new] = self._systems.pop((entity, old))
        for source in self._sources.values():
            if source["entity_type"] == entity and old in source["fields"]:
                source["fields"][new] = source["fields"].pop(old)
        return new


def _date_setting(reading: Reading) -> str | None:
    column = reading.column
    is_date = column.share(f"{shapes.DATE}|{shapes.YEAR}|{shapes.TIMESTAMP}") >= 0.8 or not column.values
    return next((name for name, words in _DATES.items() if is_date and words & set(column.header.words)), None)


def _free(name: str, taken: Mapping[str, Field]) -> str:
    name = name[:80] or "column"
    names = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(free for free in names if free not in taken and free not in RESERVED_NAMES)
