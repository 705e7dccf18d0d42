"""A system's rows as the index would have them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl
from pydantic_core import from_json

from mdm.interfaces.updates.columns import SourceColumns
from mdm.interfaces.updates.golden_values import GoldenValues
from mdm.model.attributes import Attribute, Origin
from mdm.model.relations import references_of
from mdm.services.live.rules import Rules
from mdm.services.relationships.graph import Graph
from mdm.standardize.record_names import identifier_name, local_id_name
from mdm.store.live_queries import ENTITIES_BY_ID, GOLDEN, RECORDS_BY_ENTITY, fetch
from mdm.store.records import longest_lists, oldest_values

_SAMPLE = 500
_NAME = Attribute("name", "person_name", [Origin({"person_name": "name"})])


class Updates:
    """For one source, at one moment. `hidden` fields get no column."""

    def __init__(self, graph: Graph, rules: Rules, source: str, hidden: Collection[str] = ()) -> None:
        self._connection, self._standardizer = graph.connection, rules.standardizer
        self.system, self.entity_type = rules.config.sources[source].system, rules.entity_type
        sample = oldest_values(self._connection, self.entity_type, self.system, _SAMPLE)
        longest = longest_lists(self._connection, self.entity_type, self.system) if rules.model.spec.children else {}
        self.columns = SourceColumns(rules.config, source, hidden, longest, self._name_parts)
        fields = self.columns.fields.values
        lists = {child: columns.fields for child, columns in self.columns.lists.items()}
        self._golden = GoldenValues(rules, self.system, fields, lists, sample)
        single = {relation.name: relation for relation in graph.relations if not relation.many}
        stated = references_of(self.entity_type, rules.model.spec)
        self._references = [r for r in stated if r.path() in fields and r.relation in single and not r.origin]
        self._graph = graph.only(single[name] for name in sorted({each.relation for each in self._references}))
        source_columns = self.columns.names
        added = ("local_id",) * (not self.columns.ids) + ("euid", "duplicate_of", "changed_columns")
        self._added = {name: f"mdm_{name}" if name in map(str.lower, source_columns) else name for name in added}
        self.schema = pl.Schema(dict.fromkeys([*source_columns, *self._added.values()], pl.String()))

    def rows(self, entity_ids: Collection[int], *, unchanged: bool = False) -> pl.DataFrame:
        """Those of the entities' records that would change, or are duplicates. With `unchanged`, all."""
        return pl.DataFrame(list(self._rows(entity_ids, unchanged)), self.schema)

    def _name_parts(self, text: str) -> dict[str, str]:
        return self._standardizer.typed(text, _NAME)

    def _rows(self, entity_ids: Collection[int], unchanged: bool) -> Iterator[dict[str, str | None]]:
        members = self._members(entity_ids)
        euids = {row.entity_id: row.euid for row in fetch(self._connection, ENTITIES_BY_ID, members)}
        golden = {row.entity_id: row for row in fetch(self._connection, GOLDEN, members)}
        targets = {(link.from_entity, link.relation): link.to_entity for link in self._graph.links_from(members)}
        named = self._members(set(targets.values()))
        for entity_id, records in sorted(members.items()):
            of_system = [record for record in records if record.system == self.system]
            for record in of_system:
                values, best = from_json(record.data), golden[entity_id]
                changes = self._golden.changes(record.record_id, values, best.data, best.origins)
                for reference in self._references:
                    holders = named.get(targets.get((entity_id, reference.relation), 0), ())
                    names = _names(holders, reference.system_named_by(self.system), reference.field.by)
                    plain = identifier_name if reference.field.by else local_id_name
                    kept = map(plain, names if reference.field.by else names[:1])
                    if names and plain(values.get(reference.name)) not in kept:
                        changes[reference.name] = names[0]
                cells = self.columns.cells(values | changes)
                old = self.columns.cells(values) if changes else cells
                changed = [name for name, cell in cells.items() if cell != old[name]]
                if changed or unchanged or record is not of_system[0]:
                    added = {
                        "local_id": record.local_id,
                        "euid": euids[entity_id],
                        "duplicate_of": None if record is of_system[0] else of_system[0].local_id,
                        "changed_columns": "|".join(changed),
                    }
                    row = self.columns.keys(record.local_id, record.updated_at) | cells
                    yield row | {column: added[name] or None for name, column in self._added.items()}

    def _members(self, entity_ids: Collection[int]) -> dict[int, list[Any]]:
        """The active records, oldest first. Of a system's, that is the one to keep."""
        members = defaultdict(list)
        for record in sorted(fetch(self._connection, RECORDS_BY_ENTITY, list(entity_ids)), key=lambda r: r.record_id):
            if record.status == "active":
                members[record.entity_id].append(record)
        return members


def _names(records: Sequence[Any], system: str | None, identifier: str | None) -> list[str]:
    """By which a reference could name the records' entity."""
    of_system = (record for record in records if system in (None, record.system))
    return list(filter(None, (from_json(r.data).get(identifier) if identifier else r.local_id for r in of_system)))
