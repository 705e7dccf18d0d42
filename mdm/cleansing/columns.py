"""Finds a column under any spelling of its name, or a value inside a column that holds a list."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache

import polars as pl

from mdm.model.nesting import flatten
from mdm.model.rows import folded

Row = Mapping[str, str | None]
_INTO_A_LIST = re.compile(
    r"(?P<list>.+?)(?:(?:\.|\[(?=\d+]))(?P<place>\d{1,6})]?|\[(?P<member>[^]=]+)=(?P<text>[^]]*)])(?:\.(?P<rest>.+))?"
)
_path_of = lru_cache(maxsize=4096)(_INTO_A_LIST.fullmatch)


def find_column(name: str, columns: Collection[str]) -> str | None:
    """The very name wins, and then the last that is like it."""
    return name if name in columns else {folded(column): column for column in columns}.get(folded(name))


def columns_under(path: str, columns: Collection[str]) -> list[str]:
    """The columns that `name.0.family` or `name[use=official].family` reads: the list, and a lone item's members."""
    if not (found := _path_of(path)):
        return []
    start = f"{found['list'].casefold()}."
    return [name for name in columns if folded(name) == folded(found["list"]) or name.casefold().startswith(start)]


def cells_of(row: Row) -> Callable[[str], str | None]:
    """A column that the row lacks is empty."""
    spellings: dict[str, str | None] = {}

    def cell(column: str) -> str | None:
        if column in row:
            return row[column]
        if not spellings:
            spellings.update({folded(name): text for name, text in row.items()})
        return spellings[folded(column)] if folded(column) in spellings else _picked(row, column)

    return cell


def picked_column(rows: pl.DataFrame, path: str) -> pl.Series | None:
    """What `cells_of` finds at a path in each row. None if there is no such list."""
    if not (columns := columns_under(path, rows.columns)):
        return None
    return pl.Series([_picked(row, path) for row in rows[columns].iter_rows(named=True)], dtype=pl.String)


def items_of(text: str) -> list[dict[str, str | None]]:
    """Text that is no JSON list is one item, whose member is `value`."""
    if text[0] in "[{":
        with suppress(ValueError, RecursionError):
            found = json.loads(text, parse_int=str, parse_float=str)
            listed = flatten({"items": found if isinstance(found, list) else [found]})["items"] or "[]"
            return list(json.loads(listed.encode(errors="replace")))
    return [{"value": text}]


def _picked(row: Row, path: str) -> str | None:
    if not (step := _path_of(path)):
        return None
    filled = {name: text for name in columns_under(path, row) if (text := row[name])}
    whole = filled.pop(find_column(step["list"], filled) or "", None)
    # Where a list has one item, XML and some JSON give the item itself.
    members = {name[len(step["list"]) + 1 :]: text for name, text in filled.items()}
    items = items_of(whole) if whole else [{}]
    cells = [cells_of(item | members) for item in items]
    if step["place"]:
        chosen = cells[int(step["place"]) :][:1]
    else:
        chosen = [cell for cell in cells if cell(step["member"].strip()) == step["text"].strip(" '\"")]
    return next(filter(None, (cell(step["rest"] or "value") for cell in chosen)), None)
