"""A source's mapping, run backwards."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from mdm.model.config import HubConfig
from mdm.model.sources import Value

_LOSSY = ("split", "extract", "replace", "truncate")


@dataclass(frozen=True)
class Column:
    """One that a field holds whole."""

    name: str
    value: Value
    codes: Mapping[str, str]
    """By the value that each is looked up as."""

    def cell(self, text: str | None) -> str | None:
        if text is None:
            return None
        text = self.codes.get(text, text)
        with suppress(ValueError):
            return date.fromisoformat(text).strftime(self.value.date_format) if self.value.date_format else text
        return text


class SourceColumns:
    def __init__(self, config: HubConfig, name: str) -> None:
        self.source = source = config.sources[name]
        field_columns = {field: Value(columns=[field]) for field in config.entity_types[source.entity_type].fields}
        self._values = field_columns if source.fields is None else source.fields
        self.ids = source.id.columns if source.id and self._is_whole(source.id) else []
        self.fields: dict[str, Column] = {}
        for field, value in self._values.items():
            taken = [*self.ids, *(column.name for column in self.fields.values())]
            if len(value.columns) == 1 and self._is_whole(value) and value.columns[0] not in taken:
                table = config.lookups[value.lookup].values if isinstance(value.lookup, str) else value.lookup or {}
                codes = {meaning: code for code, meaning in reversed(table.items()) if meaning}
                self.fields[field] = Column(value.columns[0], value, codes)

    @cached_property
    def names(self) -> list[str]:
        time = [self.source.updated_at.column] if self.source.updated_at else []
        return list(dict.fromkeys([*self.ids, *(column.name for column in self.fields.values()), *time]))

    @property
    def left_out(self) -> list[str]:
        """The columns that are mapped in a way which cannot be undone."""
        lists = (rows for child in self.source.children.values() for rows in child)
        read = [name for value in self._values.values() for name in value.reads]
        read += [name for rows in lists for name in ([rows.each] if rows.each else rows.reads)]
        return [name for name in dict.fromkeys(read) if name not in self.names]

    def row(
        self, local_id: str, updated_at: datetime | None, values: Mapping[str, str | None]
    ) -> dict[str, str | None]:
        row: dict[str, str | None] = {}
        if self.source.id and self.ids:
            row |= zip(self.ids, local_id.split(self.source.id.separator, len(self.ids) - 1), strict=False)
        if (time := self.source.updated_at) and updated_at:
            unix = time.format == "unix"
            row[time.column] = f"{updated_at.timestamp():.0f}" if unix else updated_at.strftime(time.format or "%FT%TZ")
        return row | {column.name: column.cell(values.get(field)) for field, column in self.fields.items()}

    def _is_whole(self, value: Value) -> bool:
        is_joined = any(name.partition(".")[0] in self.source.joins for name in value.columns)
        return not is_joined and not any(getattr(value, name) for name in _LOSSY)
