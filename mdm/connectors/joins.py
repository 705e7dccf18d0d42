"""Joins further tables to a source's rows as they stream by. Only the joined tables are held in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from mdm.cleansing.columns import find_column
from mdm.connectors.table import Batch, Table, Unreadable
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.rows import POSITION
from mdm.model.sources import Join

_KEY = "_mdm_key"


def with_joins(table: Table, joins: Mapping[str, Join], open_join: Callable[[Join], Table]) -> Table:
    """Every row stays, with or without a partner. A join may use the columns of an earlier one."""
    for name, join in joins.items():
        table = _joined(table, name, join, open_join(join))
    return table


def _joined(table: Table, name: str, join: Join, other: Table) -> Table:
    source_key = _key(list(join.on), table.columns, f"The source that joins '{name}'")
    other_key = _key(list(join.on.values()), other.columns, f"{join.where} (join '{name}')")
    added = [name] if join.many else [f"{name}.{column}" for column in other.columns]
    if taken := [column for column in added if column in table.columns]:
        raise InputError(f"The join '{name}' would add the column '{taken[0]}', which the source has. Rename the join.")

    def batches() -> Iterator[Batch]:
        partners, unreadable, total = _partners(name, join, other, other_key)
        keys, values, used = partners[_KEY], partners[added], np.zeros(partners.height, bool)
        alone = 0
        for batch in table.batches:
            wanted = batch.rows.select(source_key).to_series()
            places = keys.search_sorted(wanted).clip(upper_bound=max(len(keys) - 1, 0))
            found = keys.gather(places).eq_missing(wanted) if len(keys) else wanted.is_in([]).fill_null(False)
            used[places.filter(found).to_numpy()] = True
            alone += wanted.count() - int(found.sum())
            places = pl.select(pl.when(found).then(places)).to_series()
            rows = batch.rows.hstack([column.gather(places) for column in values])
            yield Batch(rows[[*table.columns, *added, POSITION]], batch.unreadable)
        if unreadable:
            yield Batch(joined.schema.to_frame(), unreadable)
        table.notes.extend(other.notes)
        if alone and not join.many:
            table.notes.append(f"{join.where} has no partner for {alone:,} of the rows that join it as '{name}'.")
        if join.many and (orphans := total - int(partners["_mdm_rows"].filter(pl.Series(used)).sum())):
            table.notes.append(f"{join.where}: {orphans:,} of its {total:,} rows belong to no row that was read.")

    joined = replace(table, columns=[*table.columns, *added], batches=batches())
    return joined


def _partners(name: str, join: Join, other: Table, key: pl.Expr) -> tuple[pl.DataFrame, list[Unreadable], int]:
    """One row per key, in the keys' order; the rows that could not be read; and how many could."""
    frames, unreadable = [], []
    for batch in chain([Batch(other.schema.to_frame())], other.batches):
        values = [pl.col(column).alias(f"{name}.{column}") for column in other.columns]
        frames.append(batch.rows.select(key.alias(_KEY), *([_item(other.columns)] if join.many else values)))
        unreadable += [row._replace(reason=f"in the joined table {name}, {row.reason}") for row in batch.unreadable]
    rows = pl.concat(frames)
    total, rows = rows.height, rows.drop_nulls(_KEY)
    if join.many:
        # Sorted, so that a record is the same in whatever order a database gives its child rows.
        items = pl.col("item").sort().str.join(",")
        rows = rows.filter(pl.col("item") != "{}").group_by(_KEY).agg(items, _mdm_rows=pl.len())
        rows = rows.select(_KEY, "_mdm_rows", ("[" + pl.col("item") + "]").alias(name))
    elif repeated := (rows := rows.unique()).filter(pl.col(_KEY).is_duplicated())[_KEY].n_unique():
        raise InputError(
            f"{join.where} (join '{name}') has differing rows for {repeated:,} of its values of "
            f"{', '.join(join.on.values())}. Add columns to `on`, or set `many: true` to take the rows as a list."
        )
    return rows.sort(_KEY).rechunk(), unreadable, total


def _item(columns: Sequence[str]) -> pl.Expr:
    """A row as a list's item is written: a JSON object with no empty members."""
    members = [
        pl.when(pl.col(name).is_not_null()).then(pl.struct(name).struct.json_encode().str.slice(1).str.head(-1))
        for name in columns
    ]
    return ("{" + pl.concat_str(members, separator=",", ignore_nulls=True) + "}").alias("item")


def _key(names: Sequence[str], columns: Sequence[str], where: str) -> pl.Expr:
    """Null if any part is empty, so that such a row joins nothing."""
    found = []
    for name in names:
        if not (column := find_column(name, columns)):
            raise InputError(f"{where} has no column '{name}' to join on. {choices(name, columns)}")
        found.append(column)
    return pl.concat_str(found, separator="\x1f")
