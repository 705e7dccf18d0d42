"""From a source's own columns to its entity type's fields, for a frame of rows or for one."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import polars as pl

from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.rows import POSITION, text_of
from mdm.model.sources import Source, Value
from mdm.quality.timestamps import TIME, parse_time, parse_times

UNREAD_TIME = "_mdm_unread_time"
"""True for a row whose update time is there but cannot be read."""
UNREAD_TIME_WARNING = "the update time cannot be read"


@lru_cache(maxsize=4096)
def folded(column: str) -> str:
    """`First Name`, `first_name` and `FirstName` are one column."""
    return "".join(filter(str.isalnum, column.casefold())) or column


def columns_used(source: Source) -> Iterator[tuple[str, str]]:
    values = [*(source.fields or {}).items(), *([("local_id", source.id)] if source.id else [])]
    for child, rows in source.children.items():
        values += [(f"{child}.{field}", value) for row in rows for field, value in row.items()]
    yield from ((column, target) for target, value in values for column in value.columns)
    if source.updated_at:
        yield source.updated_at.column, "updated_at"


def records_schema(entity: EntityType) -> pl.Schema:
    lists = {
        name: pl.List(pl.Struct(dict.fromkeys(child.fields, pl.String))) for name, child in entity.children.items()
    }
    head = {"system": pl.String(), "local_id": pl.String(), "updated_at": TIME}
    return pl.Schema({**head, **dict.fromkeys(entity.fields, pl.String()), **lists})


class SourceMapping:
    def __init__(self, config: HubConfig, name: str) -> None:
        self.name = name
        self.source = config.sources[name]
        self.entity = config.entity_types[self.source.entity_type]
        own_names = {field: Value(columns=[field]) for field in self.entity.fields}
        self.fields = own_names if self.source.fields is None else self.source.fields

    def uses(self) -> Iterator[tuple[str, str]]:
        """Each column that is read, with the field or setting that it feeds."""
        return columns_used(self.source.model_copy(update={"fields": self.fields}))

    def locate(self, columns: Collection[str]) -> dict[str, str]:
        """The source's present spelling of each column that is read. Stops if one has gone."""
        spellings = {folded(column): column for column in columns}
        wanted = dict(self.uses())
        found = {name: name if name in columns else spellings.get(folded(name), "") for name in wanted}
        optional = self.entity.fields if self.source.fields is None else {}
        missing = [name for name in wanted if not found[name] and wanted[name] not in optional]
        where = f"{self.source.path} (source '{self.name}')"
        if not any(found[name] for name in wanted):
            # What stands in the header's place may be a person's data, so it is not quoted.
            raise InputError(f"{where} has none of the columns {', '.join(wanted)}. Check the file and its header.")
        if missing:
            listed = ", ".join(f"'{name}'" for name in missing)
            raise InputError(
                f"{where} has no column {listed}. Restore it in the file, or change the source in mdm.yaml. "
                + choices(missing[0], list(columns))
            )
        return {name: column for name, column in found.items() if column}

    def frame(self, rows: pl.DataFrame, numbered_with: pl.DataFrame | None = None) -> pl.DataFrame:
        """A records frame, with `POSITION`.

        In a source with no id a row gets a digest or, given the unreadable rows to count too, its number.
        """
        columns = [name for name in rows.columns if not name.startswith("_mdm_")]
        found = self.locate(columns)
        local_id: pl.Expr | pl.Series
        if self.source.id:
            local_id = _expression(self.source.id, found)
        elif numbered_with is not None:
            skipped = numbered_with[POSITION].search_sorted(rows[POSITION])
            local_id = (pl.int_range(1, rows.height + 1, eager=True) + skipped).cast(pl.String)
        else:
            local_id = _digests(rows[columns])
        times, unread = pl.lit(None, TIME), pl.lit(False)
        if update := self.source.updated_at:
            times = pl.lit(parse_times(rows[found[update.column]], update.format))
            unread = times.is_null() & pl.col(found[update.column]).is_not_null()
        return rows.select(
            pl.lit(self.source.system).alias("system"),
            local_id.alias("local_id"),
            times.alias("updated_at"),
            *(_expression(self.fields.get(name), found).alias(name) for name in self.entity.fields),
            *(self._child_rows(name, found).alias(name) for name in self.entity.children),
            unread.alias(UNREAD_TIME),
            POSITION,
        )

    def _child_rows(self, child: str, found: Mapping[str, str]) -> pl.Expr:
        fields = self.entity.children[child].fields
        rows = []
        for row in self.source.children.get(child, []):
            # Constants label a child row; they do not make one.
            filled = [_expression(value, found).is_not_null() for value in row.values() if value.columns]
            members = pl.struct(_expression(row.get(name), found).alias(name) for name in fields)
            rows.append(pl.when(pl.any_horizontal(filled or [True])).then(members))
        if not rows:
            return pl.lit([], pl.List(pl.Struct(dict.fromkeys(fields, pl.String))))
        return pl.concat_list(rows).list.drop_nulls()

    def record(self, row: Mapping[str, object], local_id: str | None = None) -> dict[str, Any]:
        """What `frame` gives for one row. A column that the row lacks is empty."""
        texts = {name: text_of(value) for name, value in row.items()}
        texts = {folded(name): text for name, text in texts.items()} | {f"\0{name}": t for name, t in texts.items()}

        def cell(column: str) -> str | None:
            return texts.get(f"\0{column}", texts.get(folded(column)))

        def value(spec: Value | None) -> str | None:
            if spec is None:
                return None
            return spec.constant or spec.separator.join(filter(None, map(cell, spec.columns))) or None

        if local_id is None:
            local_id = value(self.source.id) if self.source.id else _digest(row)
        update = self.source.updated_at
        time = cell(update.column) if update else None
        record: dict[str, Any] = {"system": self.source.system, "local_id": text_of(local_id)}
        record["updated_at"] = parse_time(time, update.format) if update and time else None
        record[UNREAD_TIME] = bool(time) and record["updated_at"] is None
        record |= {name: value(self.fields.get(name)) for name in self.entity.fields}
        for name, child in self.entity.children.items():
            record[name] = [
                {field: value(specs.get(field)) for field in child.fields}
                for specs in self.source.children.get(name, [])
                if any([value(spec) for spec in specs.values() if spec.columns] or [True])
            ]
        return record


def _expression(value: Value | None, found: Mapping[str, str]) -> pl.Expr:
    columns = [pl.col(found[name]) for name in value.columns if name in found] if value else []
    if value is None or not columns:
        return pl.lit((value and value.constant) or None, pl.String)
    if len(columns) == 1:
        return columns[0]
    return pl.concat_str(columns, separator=value.separator, ignore_nulls=True).replace("", None)


# A digest covers the filled cells under their folded names, so it outlasts a new order or spelling of the columns.
def _digests(rows: pl.DataFrame) -> pl.Series:
    cells = [f"{folded(name)}\x1f" + pl.col(name) for name in sorted(rows.columns, key=folded)]
    texts = rows.select(pl.concat_str(cells, separator="\x1e", ignore_nulls=True)).to_series()
    return pl.Series(map(_hashed, texts), dtype=pl.String)


def _digest(row: Mapping[str, object]) -> str:
    cells = ((folded(name), text_of(row[name])) for name in sorted(row, key=folded))
    return _hashed("\x1e".join(f"{name}\x1f{text}" for name, text in cells if text))


def _hashed(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()
