"""Reads one of a hub's sources: its own rows, checked against its mapping, with its joins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

import polars as pl

from mdm.cleansing.columns import columns_under, find_column
from mdm.connectors.locations import Opened, read_location
from mdm.connectors.readers import ReadOptions
from mdm.connectors.stores import RemoteFile
from mdm.connectors.table import Batch, FromWatermark, Table
from mdm.model.config import HubConfig
from mdm.model.errors import InputError
from mdm.model.rows import POSITION, folded
from mdm.model.sources import Join
from mdm.quality.child_rows import NUMBER
from mdm.quality.mapping import SourceMapping

_FEW_ROWS = 1_000


def open_source(config: HubConfig, name: str) -> Table:
    return read_source(config, name).table


def read_source(
    config: HubConfig,
    name: str,
    scratch: Path | None = None,
    files: Sequence[RemoteFile] | None = None,
    since: FromWatermark | None = None,
) -> Opened:
    source, mapping = config.sources[name], SourceMapping(config, name)
    wanted = [column for column, _ in mapping.uses() if column.partition(".")[0] not in source.joins]
    wanted = [column for column in wanted if NUMBER not in column]  # Numbered columns come and go.
    seen: dict[str, list[str]] = {}

    def remember(file: str, table: Table) -> None:
        if not table.sparse:
            seen[file] = table.columns

    lists = [rows.each for child in source.children.values() for rows in child if rows.each and not rows.separator]
    reading = ReadOptions(folder=config.folder, scratch=scratch, lists=lists, check=remember)
    opened = read_location(source, reading, files, since)
    main_table = table = opened.table
    # A path stands for the list that it leads into. In a plain table, `phone.1` is a column that may have been lost.
    holders = table.columns if table.sparse else table.lists
    wanted = [name for column in wanted for name in columns_under(column, holders) or [column]]
    for column in wanted if not table.sparse else ():
        if "[" not in column and columns_under(column, table.columns) and not find_column(column, table.columns):
            raise InputError(f"{source.where} has no column '{column}'. For a list in a cell, write its place as [0].")
    if table.sparse:
        table = _with_absent_members(table, wanted, is_part=files is not None)
    table = joined(table, source.joins, reading)
    mapping.locate(table.columns)
    # Lining files up would hide that one of them lacks a column.
    for file, columns in seen.items() if len(seen) > 1 else ():
        lacking = set(map(folded, main_table.columns)) - set(map(folded, columns))
        if missing := [column for column in wanted if folded(column) in lacking]:
            raise InputError(f"{file} has no column '{missing[0]}', which the other files of source '{name}' have.")
    return opened._replace(table=table)


def joined(table: Table, joins: Mapping[str, Join], reading: ReadOptions) -> Table:
    if not joins:
        return table
    from mdm.connectors.joins import with_joins

    for_join = replace(reading, lists=(), check=ReadOptions().check)
    table = with_joins(table, joins, lambda join: read_location(join, for_join).table)
    return replace(table, lists=table.lists | {name for name, join in joins.items() if join.many})


def _with_absent_members(table: Table, wanted: list[str], is_part: bool) -> Table:
    """A few new records need not have every member. One that seems renamed or reshaped still stops the run."""
    present, used = set(map(folded, table.columns)), set(map(folded, wanted))
    absent = [column for column in dict.fromkeys(wanted) if folded(column) not in present]
    if not absent or (table.columns and not is_part):
        return table
    head, batches = list[Batch](), table.batches
    while sum(batch.rows.height for batch in head) <= _FEW_ROWS and (batch := next(batches, None)):
        head.append(batch)
    unused = sorted(present - used)
    changed = any(
        get_close_matches(folded(column), unused, cutoff=0.75)
        or any(column.startswith(f"{list_name}.") for list_name in table.lists)
        for column in absent
    )
    if changed or sum(batch.rows.height for batch in head) > _FEW_ROWS or (present and not present & used):
        return replace(table, batches=chain(head, batches))
    empty = [pl.lit(None, pl.String).alias(column) for column in absent]
    filled = (Batch(batch.rows.select(*table.columns, *empty, POSITION), batch.unreadable) for batch in head)
    table.notes.extend([f"No new record has {', '.join(absent)}."] * bool(table.columns))
    return replace(table, columns=[*table.columns, *absent], batches=filled)
