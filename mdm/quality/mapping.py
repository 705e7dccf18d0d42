"""From a source's own columns to its entity type's fields, for a frame of rows or for one."""

from collections.abc import Collection, Iterator, Mapping
from hashlib import blake2b
from typing import Any

import polars as pl

from mdm.cleansing.columns import cells_of, columns_under, find_column, picked_column
from mdm.cleansing.timestamps import TIME, believed, latest_believable, parse_time, parse_times
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.nesting import flatten
from mdm.model.rows import POSITION, folded, text_of
from mdm.model.sources import Source, Value
from mdm.model.sql import formula
from mdm.model.statements import DELETED_BY
from mdm.quality.child_rows import NUMBER, ChildMaker, numbers_in
from mdm.quality.values import RowFrame, SingleRow, ValueMaker

UNREAD_TIME = "_mdm_unread_time"
"""True for a row whose update time is there but cannot be read."""
UNREAD_TIME_WARNING = "the update time cannot be read or is in the future"
FAULT = "_mdm_fault"
"""Why a row cannot be mapped; null for the others."""


def columns_used(source: Source) -> Iterator[tuple[str, str]]:
    values = [*(source.fields or {}).items(), *([("local_id", source.id)] if source.id else [])]
    yield from ((column, target) for target, value in values for column in value.reads)
    for child, lists in source.children.items():
        for rows in lists:
            reads = {rows.each: child} if rows.each else {name: f"{child}.{to}" for name, to in rows.reads.items()}
            yield from reads.items()
    if source.updated_at:
        yield source.updated_at.column, "updated_at"
    yield from ((column, "filter") for column in (formula(source.filter).names if source.filter else ()))


def value_schema(entity: EntityType) -> dict[str, pl.DataType]:
    lists = {
        name: pl.List(pl.Struct(dict.fromkeys(child.fields, pl.String))) for name, child in entity.children.items()
    }
    return {**dict.fromkeys(entity.fields, pl.String()), **lists}


def records_schema(entity: EntityType) -> pl.Schema:
    return pl.Schema({"system": pl.String(), "local_id": pl.String(), "updated_at": TIME, **value_schema(entity)})


class SourceMapping:
    def __init__(self, config: HubConfig, name: str) -> None:
        self.name = name
        self.source = source = config.sources[name]
        self.entity = config.entity_types[source.entity_type]
        same_named_columns = {field: Value(columns=[field]) for field in self.entity.fields}
        self.fields = same_named_columns if source.fields is None else source.fields
        self.values = {field: ValueMaker(value, config.lookups) for field, value in self.fields.items()}
        self._id = ValueMaker(source.id, config.lookups) if source.id else None
        self.drops_rows = bool(source.filter) or source.is_hl7
        self._children = {
            name: [ChildMaker(rows, child, config.lookups) for rows in source.children.get(name, [])]
            for name, child in self.entity.children.items()
        }

    def uses(self) -> Iterator[tuple[str, str]]:
        """Each column that is read, with the field or setting that it feeds."""
        return columns_used(self.source.model_copy(update={"fields": self.fields}))

    def feeds(self, columns: Collection[str]) -> dict[str, list[str]]:
        """What each of the columns feeds."""
        found: dict[str, list[str]] = {column: [] for column in columns}
        for name, target in dict.fromkeys(self.uses()):
            # What else a list holds is not known, so it must not pass for the field that a path into it feeds.
            is_path = columns_under(name, columns) and not find_column(name, columns)
            for column in self._spellings(name, columns):
                found[column].append(f"{target} (in part)" if is_path else target)
        return found

    def _spellings(self, name: str, columns: Collection[str]) -> list[str]:
        """The columns that a name stands for."""
        if NUMBER in name:
            return [column for column in columns if numbers_in(name, [column])]
        found = [header] if (header := find_column(name, columns)) else columns_under(name, columns)
        if any(rows.each == name for lists in self.source.children.values() for rows in lists):
            found += [column for column in columns if column.casefold().startswith(f"{name.casefold()}.")]
        return found

    def is_masked(self, targets: Collection[str]) -> bool:
        """Whether reports hide a column that feeds these. Nothing says what an unmapped column holds."""
        fields = self.entity.all_fields
        masked = [fields[name].masked for name in targets if name in fields]
        return not masked or any(masked) or "local_id" in targets

    def locate(self, columns: Collection[str]) -> dict[str, str]:
        """The source's present spelling of each column that is read. Stops if the columns have changed."""
        wanted, where = dict(self.uses()), f"{self.source.where} (source '{self.name}')"
        found = {name: self._spellings(name, columns) for name in (*wanted, *(self.source.columns or ()))}
        if not any(found.values()):
            # What stands in the header's place may be a person's data, so it is not quoted.
            raise InputError(f"{where} has none of the columns {', '.join(wanted)}. Check the file and its header.")
        optional = self.entity.fields if self.source.fields is None else {}
        pinned = self.source.columns or ()
        missing = [name for name in found if not found[name] and (name in pinned or wanted[name] not in optional)]
        known = {column for spellings in found.values() for column in spellings}
        others = [name for name in columns if name not in known and name.partition(".")[0] not in self.source.joins]
        if missing:
            fed = ", ".join(f"'{name}'" + (f" (for {wanted[name]})" if name in wanted else "") for name in missing)
            rest = f"Of its {'new' if pinned else 'unmapped'} columns: {choices(missing[0], others)}" if others else ""
            raise InputError(f"{where} has no column {fed}. Restore it, or change the source in mdm.yaml. {rest}")
        if pinned and others:
            raise InputError(
                f"{where} has gained the column {', '.join(map(repr, others))}. Remove it, or add it to the source's "
                "`columns` in mdm.yaml." + ("" if self._id else " With no `id`, that makes new records of its rows.")
            )
        return {name: found[name][0] for name in wanted if found[name]}

    def keeps(self, rows: pl.DataFrame) -> pl.Series:
        """The rows that pass the filter, and those on which it fails, which must be rejected and not lost."""
        kept = pl.repeat(True, rows.height, eager=True)
        if self.source.filter:
            kept = (wrapped := _rows_of(rows)).answers(self.source.filter).fill_null(False)
            kept = kept.scatter(wrapped.faults[0][1], True) if wrapped.faults else kept
        return kept & rows[DELETED_BY].is_null() if self.source.is_hl7 and DELETED_BY in rows else kept

    def frame(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A records frame of the rows that pass the filter, with `POSITION`, `UNREAD_TIME` and `FAULT`."""
        return self.mapped(rows.filter(self.keeps(rows)) if self.drops_rows else rows)

    def mapped(self, rows: pl.DataFrame, numbers: pl.Series | None = None) -> pl.DataFrame:
        """As `frame`, with every row. In a source with no id, a row gets its number if given, or else a digest."""
        columns, wrapped = [name for name in rows.columns if not name.startswith("_mdm_")], _rows_of(rows)
        self.locate(columns)
        if self.source.filter:
            wrapped.answers(self.source.filter)
        if self._id:
            local_id = self._id.many(wrapped)
        else:
            local_id = _digests(rows[columns]) if numbers is None else numbers.cast(pl.String)
        times, unread = pl.lit(None, TIME), pl.lit(False)
        if update := self.source.updated_at:
            times = pl.lit(parse_times(wrapped.column(update.column), update.format))
            times = pl.when(times <= latest_believable()).then(times)
            unread = times.is_null() & pl.lit(wrapped.column(update.column)).is_not_null()
        absent = pl.lit(None, pl.String)
        values = {
            name: self.values[name].many(wrapped) if name in self.values else absent for name in self.entity.fields
        }
        values |= {name: self._child_rows(name, wrapped, columns) for name in self._children}
        fault: pl.Expr | pl.Series = absent
        if wrapped.faults:
            fault = wrapped.repeated(None)
            for reason, failing in reversed(wrapped.faults):
                fault = fault.scatter(failing, reason)
        head: dict[str, pl.Expr | pl.Series] = {
            "system": pl.lit(self.source.system),
            "local_id": local_id,
            "updated_at": times,
        }
        named = {**head, **values, UNREAD_TIME: unread, FAULT: fault}
        return rows[[POSITION]].with_columns(value.alias(name) for name, value in named.items())[[*named, POSITION]]

    def _child_rows(self, child: str, rows: RowFrame, columns: Collection[str]) -> pl.Expr | pl.Series:
        none = pl.lit([], records_schema(self.entity)[child])
        if not (made := [frame for maker in self._children[child] for frame in maker.many(rows, columns)]):
            return none
        lists = pl.concat(made).group_by("number").agg("row")
        lists = rows.numbers.to_frame("number").join(lists, on="number", how="left", maintain_order="left")
        return lists.select(pl.col("row").fill_null(none)).to_series()

    def leaves_out(self, row: Mapping[str, str | None]) -> bool:
        """Whether the filter drops a flat row."""
        if not self.source.filter:
            return False
        single = SingleRow(cells_of(row), [])
        return not single.answer(self.source.filter) and not single.faults

    def local_id(self, row: Mapping[str, str | None]) -> str | None:
        """Of a flat row."""
        return text_of(self._id.one(SingleRow(cells_of(row), [])) if self._id else _digest(row))

    def record(self, row: Mapping[str, object], local_id: str | None = None) -> dict[str, Any]:
        """What `mapped` gives for one row, which may be nested. A column that the row lacks is empty."""
        return self.flat_record(flatten(row), local_id)

    def flat_record(self, row: Mapping[str, str | None], local_id: str | None = None) -> dict[str, Any]:
        single, update = SingleRow(cells_of(row), []), self.source.updated_at
        if self.source.filter:
            single.answer(self.source.filter)
        if local_id is None:
            local_id = self._id.one(single) if self._id else _digest(row)
        time = single.cell(update.column) if update else None
        record: dict[str, Any] = {"system": self.source.system, "local_id": text_of(local_id)}
        record["updated_at"] = believed(parse_time(time, update.format)) if update and time else None
        record[UNREAD_TIME] = bool(time) and record["updated_at"] is None
        for name in self.entity.fields:
            record[name] = self.values[name].one(single) if name in self.values else None
        for name, makers in self._children.items():
            record[name] = [child for maker in makers for child in maker.one(single, row)]
        record[FAULT] = single.faults[0] if single.faults else None
        return record


def _rows_of(rows: pl.DataFrame) -> RowFrame:
    columns = [name for name in rows.columns if not name.startswith("_mdm_")]

    def find(name: str) -> pl.Series | None:
        return rows[found] if (found := find_column(name, columns)) else picked_column(rows, name)

    return RowFrame(find, pl.int_range(rows.height, dtype=pl.UInt32, eager=True), [])


# A digest covers the filled cells under their folded names, so it outlasts a new order or spelling of the columns.
def _digests(rows: pl.DataFrame) -> pl.Series:
    cells = [f"{folded(name)}\x1f" + pl.col(name) for name in sorted(rows.columns, key=folded)]
    texts = rows.select(pl.concat_str(cells, separator="\x1e", ignore_nulls=True)).to_series()
    return pl.Series(map(_hashed, texts), dtype=pl.String)


def _digest(row: Mapping[str, str | None]) -> str:
    return _hashed("\x1e".join(f"{folded(name)}\x1f{row[name]}" for name in sorted(row, key=folded) if row[name]))


def _hashed(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()
