"""One commit's rows, written with a fixed number of statements."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, select

from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.statements import among

_golden, _children = schema.golden_records, schema.child_rows
_KEEP_GOLDEN = schema.golden_versions.insert().from_select(
    _golden.columns.keys(), select(_golden).where(among(_golden.c.entity_id))
)
_DROP_GOLDEN = _golden.delete().where(among(_golden.c.entity_id))
_DROP_CHILDREN = _children.delete().where(among(_children.c.record_id))
_ORDER = {table: place for place, table in enumerate(schema.INDEX_TABLES)}


@dataclass
class Writes:
    """Rows are whole, in the order of their table's columns, with JSON as text."""

    added: dict[Table, list[tuple[Any, ...]]] = field(default_factory=lambda: defaultdict(list))
    replaced: dict[Table, list[tuple[Any, ...]]] = field(default_factory=lambda: defaultdict(list))
    old_golden: list[int] = field(default_factory=list)
    """The entities whose stored golden record passes into history."""
    old_children: list[int] = field(default_factory=list)
    old_keys: list[tuple[int, int, int]] = field(default_factory=list)
    later_generic: dict[int, str | None] = field(default_factory=dict)
    """By model."""

    def count(self) -> int:
        return sum(map(len, (*self.added.values(), *self.replaced.values())))

    def send(self, connection: Connection, backend: Backend) -> None:
        if self.old_golden:
            connection.execute(_KEEP_GOLDEN, {"wanted": self.old_golden})
            connection.execute(_DROP_GOLDEN, {"wanted": self.old_golden})
        if self.old_children:
            connection.execute(_DROP_CHILDREN, {"wanted": self.old_children})
        for model_id, values in self.later_generic.items():
            connection.execute(schema.models.update().filter_by(model_id=model_id).values(later_generic=values))
        if self.old_keys:
            backend.drop_keys(connection, self.old_keys)
        for table in sorted({*self.added, *self.replaced}, key=_ORDER.__getitem__):
            for rows, replace in ((self.added[table], False), (self.replaced[table], True)):
                if rows:
                    backend.write_rows(connection, table, rows, replace)
