"""Nested records as a table, in the shape that `mdm.model.nesting` describes, but built a column at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from mdm.connectors.spool import Spool
from mdm.connectors.table import Batch, Table, Unreadable, check_width, column_names, trimmed, without_oversized
from mdm.model.errors import InputError
from mdm.model.nesting import DEEPEST, OWN_TEXT, TooDeepError, list_text
from mdm.model.rows import POSITION, text_of

LONGEST_RECORD = 1 << 22
"""Characters in a record of JSON, XML, HTML, `.xlsx` or the flat format."""
_CHUNK = 5_000
_EMPTY: dict[str, Any] = {}


class Records(NamedTuple):
    positions: Sequence[int]
    records: list[dict[str, Any]]
    unreadable: list[Unreadable]


def too_long(path: Path, position: int) -> InputError:
    return InputError(f"{path}: record {position:,} has over {LONGEST_RECORD:,} characters, which is the limit.")


def too_deep(path: Path) -> InputError:
    return InputError(f"{path} is nested more than {DEEPEST} levels deep, which is the limit.")


def table_of(path: Path, read: Callable[[], Iterable[Records]], known_lists: Iterable[str], notes: list[str]) -> Table:
    """What is a list in any record is a list in all, so a list that shows itself late takes a second reading."""
    lists = set(known_lists)
    while True:
        spool = Spool(path)
        for positions, records, unreadable in read():
            for at in range(0, len(records) or 1, _CHUNK):
                rows = _frame(path, records[at : at + _CHUNK], positions[at : at + _CHUNK], lists, spool)
                spool.add(without_oversized(Batch(rows, [] if at else unreadable)))
        if not spool.stale:
            break
    # An object that is null in some records is no column beside its members.
    parents = {name.rsplit(".", up)[0] for name in spool.filled for up in range(1, name.count(".") + 1)}
    kept = [name for name, filled in spool.filled.items() if filled or name not in parents]
    names = dict(zip(kept, column_names(name[1:] for name in kept), strict=True))
    found = sorted(name for name in lists if f".{name}" in names)
    options = {"lists": ", ".join(found)} if found else {}
    return Table(
        [*names.values()], spool.batches(names), notes, options, frozenset(names[f".{n}"] for n in found), True
    )


def _frame(path: Path, records: list[Any], positions: Sequence[int], lists: set[str], spool: Spool) -> pl.DataFrame:
    """Each column's name starts with a dot, which keeps Polars from taking it for a pattern."""
    before, columns = set(lists), dict[str, pl.Series]()
    try:
        for name, values in _members("", records, lists, 1, path):
            column = pl.Series(name, values, pl.String)
            columns[name] = columns[name].fill_null(column) if name in columns else column
            check_width(path, len(columns))
    except TooDeepError:
        raise too_deep(path) from None
    for new in lists - before:
        spool.stale |= any(filled and f"{name}.".startswith(f".{new}.") for name, filled in spool.filled.items())
    return trimmed(pl.DataFrame([*columns.values(), pl.Series(POSITION, positions, pl.Int64)]))


def _by_key(objects: list[dict[str, Any]], path: Path) -> Iterator[tuple[str, Sequence[Any]]]:
    if objects and len(set(map(len, objects))) == 1 and len(first := objects[0]) > 1:
        check_width(path, len(first))
        with suppress(KeyError):  # Mostly they all have the same keys.
            return zip(first, zip(*map(itemgetter(*first), objects), strict=True), strict=True)
    keys = dict.fromkeys(chain.from_iterable(objects))
    check_width(path, len(keys))
    return ((key, [members.get(key) for members in objects]) for key in keys)


def _members(
    prefix: str, objects: list[dict[str, Any]], lists: set[str], depth: int, path: Path
) -> Iterator[tuple[str, Sequence[str | None]]]:
    if depth > DEEPEST:
        raise TooDeepError
    for key, values in _by_key(objects, path):
        name = (prefix or ".value") if key == OWN_TEXT else f"{prefix}.{key}"
        kinds = set(map(type, values)) - {NoneType}
        if name[1:] in lists or (list in kinds and any(type(value) is list and value for value in values)):
            lists.add(name[1:])
            yield name, [None if v is None else list_text(v if type(v) is list else [v], depth) for v in values]
        elif kinds <= {str}:
            yield name, values
        else:
            if kinds != {dict}:
                yield name, [None if type(value) in (dict, list) else text_of(value) for value in values]
            if dict in kinds:
                yield from _members(name, [v if type(v) is dict else _EMPTY for v in values], lists, depth + 1, path)
