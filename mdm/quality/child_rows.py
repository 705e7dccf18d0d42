"""A child list's rows from a source's columns: plain ones, numbered ones, or one that holds a list."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

import polars as pl

from mdm.cleansing.columns import cells_of, items_of, picked_column
from mdm.cleansing.transforms import tidied
from mdm.model.fields import ChildList
from mdm.model.rows import folded, text_of
from mdm.model.sources import ChildRows
from mdm.model.transforms import LookupTable
from mdm.quality.values import RowFrame, SingleRow, ValueMaker

T = TypeVar("T")
NUMBER = "{n}"
_TEXT = r'"(?:[^"\\]|\\[^u]|\\u[^dD])*"'
_OBJECT = rf"\{{{_TEXT}:{_TEXT}(?:,{_TEXT}:{_TEXT})*\}}"
_AS_READERS_WRITE_IT = rf"^\[{_OBJECT}(?:,{_OBJECT})*\]$"


def numbers_in(template: str, columns: Collection[str]) -> set[str]:
    """The numbers with which `phone_{n}` names one of the columns. `phone` itself has the number ''."""
    start, _, end = ("".join(filter(str.isalnum, part.casefold())) for part in template.partition(NUMBER))
    found = (re.fullmatch(f"{start}([0-9]*){end}", folded(column)) for column in columns)
    return {group[1] for group in found if group}


class ChildMaker:
    def __init__(self, spec: ChildRows, child: ChildList, lookups: Mapping[str, LookupTable]) -> None:
        self._spec, self._names = spec, list(child.fields)
        self._values = {name: ValueMaker(value, lookups) for name, value in spec.fields.items()}
        self._numbered = [column for column in spec.reads if NUMBER in column]
        # Constants, defaults and the subtype label a child row; they do not make one.
        read = [name for name, value in spec.fields.items() if value.reads]
        labels = {child.subtype, *(name for name in read if spec.fields[name].default)}
        self._substance = [name for name in read if name not in labels] or read

    def _spellings(self, columns: Collection[str]) -> Iterator[Callable[[str], str]]:
        """For each child row that the columns themselves can hold, how its columns are named."""
        if each := self._spec.each:
            # Where a list has one item, XML and some JSON give the item itself.
            if any(column.casefold().startswith(f"{each.casefold()}.") for column in columns):
                yield lambda name: f"{each}.{name}"
        elif self._numbered:
            numbers = {number for template in self._numbered for number in numbers_in(template, columns)}
            for number in sorted(numbers, key=lambda number: (len(number), number)):
                yield lambda name, number=number: name.replace(NUMBER, number)  # type: ignore[misc]
        else:
            yield str

    def one(self, row: SingleRow, columns: Collection[str]) -> Iterator[dict[str, str | None]]:
        listed = self._spec.each and row.cell(self._spec.each)
        cells = [cells_of(item) for item in _items(listed, self._spec.separator)] if listed else []
        for cell in (*cells, *(_respelt(row.cell, spelt) for spelt in self._spellings(columns))):
            single = SingleRow(cell, row.faults)
            if self._spec.when is None or single.answer(self._spec.when):
                values = {name: value.one(single) for name, value in self._values.items()}
                if not self._substance or any(map(values.get, self._substance)):
                    yield {name: values.get(name) for name in self._names}

    def many(self, rows: RowFrame, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        """Frames of `number` and `row`, which put in order of number give each record's rows in order."""
        listed = rows.find(self._spec.each) if self._spec.each else None
        groups = [] if listed is None or not listed.count() else [_item_rows(listed, self._spec.separator, rows)]
        groups += [
            RowFrame(_respelt(rows.find, spelt), rows.numbers, rows.faults) for spelt in self._spellings(columns)
        ]
        for group in groups:
            group = group.where(group.answers(self._spec.when).fill_null(False)) if self._spec.when else group
            values = {name: value.many(group) for name, value in self._values.items()}
            frame = pl.DataFrame({name: values.get(name, group.repeated(None)) for name in self._names})
            filled = frame.select(pl.any_horizontal(pl.col(self._substance or self._names).is_not_null())).to_series()
            made = pl.DataFrame({"number": group.numbers, "row": frame.to_struct()})
            yield made.filter(filled) if self._substance else made


def _respelt(find: Callable[[str], T], spelt: Callable[[str], str]) -> Callable[[str], T]:
    return lambda name: find(spelt(name))


def _items(text: str, separator: str | None) -> list[dict[str, str | None]]:
    return [{"value": item} for item in map(text_of, text.split(separator)) if item] if separator else items_of(text)


def _item_rows(listed: pl.Series, separator: str | None, rows: RowFrame) -> RowFrame:
    lists = pl.DataFrame({"number": rows.numbers, "items": listed}).drop_nulls("items")
    if separator:
        lists = lists.with_columns(pl.col("items").str.split(separator)).explode("items")
        lists = lists.with_columns(items=tidied(lists["items"])).drop_nulls("items")
        members = {"value": lists["items"]}
    else:
        texts = lists["items"]
        odd = (~texts.str.contains(_AS_READERS_WRITE_IT) | texts.str.contains(r"[\x00-\x1f]")).arg_true()
        try:
            decoded = _decoded(texts, odd)
        except pl.exceptions.PolarsError:
            decoded = _decoded(texts, texts.is_not_null().arg_true())
        lists = lists.with_columns(items=decoded).explode("items").drop_nulls("items")
        members = {column.name: tidied(column) for column in lists["items"].struct.unnest()} if lists.height else {}

    def find(name: str) -> pl.Series | None:
        spellings = sorted(
            (member for member in members if folded(member) == folded(name)), key=lambda other: other != name
        )
        if not spellings:
            return picked_column(pl.DataFrame(members), name)
        return pl.select(pl.coalesce(members[spelling] for spelling in spellings)).to_series()

    return RowFrame(find, lists["number"], rows.faults)


def _decoded(texts: pl.Series, odd: pl.Series) -> pl.Series:
    """The lists at `odd` are first read one by one, as a live record's are."""
    if len(odd):
        texts = texts.clone().scatter(odd, [json.dumps(items_of(text)) for text in texts.gather(odd)])
    return texts.str.json_decode(infer_schema_length=None)
