"""A source's mapping, run backwards."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from mdm.interfaces.updates.cells import CellMaker, Cells, NameParts
from mdm.interfaces.updates.lists import ListColumns
from mdm.model.config import HubConfig
from mdm.model.sources import Value
from mdm.quality.child_rows import NUMBER


class SourceColumns:
    """`hidden` fields, and lists that have one, get no column. `longest` has the most rows of each child list."""

    def __init__(
        self, config: HubConfig, name: str, hidden: Collection[str], longest: Mapping[str, int], name_parts: NameParts
    ) -> None:
        self.source = source = config.sources[name]
        field_columns = {field: Value(columns=[field]) for field in config.entity_types[source.entity_type].fields}
        self._values = field_columns if source.fields is None else source.fields
        maker_of = partial(CellMaker, config, name_parts=name_parts)
        self.ids = maker_of({"id": source.id}, []).names if source.id else []
        shown = {field: value for field, value in self._values.items() if field not in hidden}
        # Without one of its parts, a column would lose that part.
        partial_columns = [name for field, value in self._values.items() if field in hidden for name in value.columns]
        self.fields = maker_of(shown, [*self.ids, *partial_columns])
        self.lists: dict[str, ListColumns] = {}
        taken = [*self.ids, *self.fields.names]
        for child, entries in source.children.items():
            columns = ListColumns(entries, max(longest.get(child, 1), 1), partial(maker_of, taken=[]))
            is_shown = not any(f"{child}.{field}" in hidden for field in columns.fields)
            if columns.names and is_shown and set(taken).isdisjoint(columns.names):
                self.lists[child] = columns
                taken += columns.names
        self.names = list(dict.fromkeys([*taken, *([source.updated_at.column] if source.updated_at else [])]))

    @property
    def left_out(self) -> list[str]:
        """The columns that are mapped in a way which cannot be undone."""
        lists = (rows for child, each in self.source.children.items() if child not in self.lists for rows in each)
        read = [name for value in self._values.values() for name in value.reads]
        read += [name.replace(NUMBER, "N") for rows in lists for name in ([rows.each] if rows.each else rows.reads)]
        return [name for name in dict.fromkeys(read) if name not in self.names]

    def cells(self, values: Mapping[str, Any]) -> Cells:
        cells = self.fields.cells(values)
        for child, columns in self.lists.items():
            rows: Sequence[Mapping[str, str | None]] = values.get(child) or ()
            cells |= columns.cells(rows)
        return cells

    def keys(self, local_id: str, updated_at: datetime | None) -> Cells:
        """The cells that say which row it is, and of when."""
        row: Cells = {}
        if self.source.id and self.ids:
            row |= zip(self.ids, local_id.split(self.source.id.separator, len(self.ids) - 1), strict=False)
        if (time := self.source.updated_at) and updated_at:
            unix = time.format == "unix"
            row[time.column] = f"{updated_at.timestamp():.0f}" if unix else updated_at.strftime(time.format or "%FT%TZ")
        return row
