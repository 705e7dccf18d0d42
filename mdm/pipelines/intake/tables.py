"""Cleansing with no files of its own, for `mdm match`, a sync and a plan. The rows may wait on disk."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from mdm.match.shelf import Shelf
from mdm.model.config import HubConfig
from mdm.model.memory import Room
from mdm.model.rows import POSITION
from mdm.quality.cleanser import REJECTS, SourceCounts, SourceRows, chunks, cleansers_for, newest
from mdm.quality.mapping import records_schema
from mdm.quality.steps import Judge, direct_verdicts
from mdm.services.matching.sliced import SlicedTable

if TYPE_CHECKING:
    from mdm.standardize import Standardizer

_POSITIONS = pl.Schema({POSITION: pl.Int64()})


class SourceTable(NamedTuple):
    rows: SlicedTable
    unreadable: pl.DataFrame


class CleansedTables(NamedTuple):
    records: SlicedTable
    positions: dict[str, SlicedTable]
    """By source, the position of the row that each record came from."""
    rejects: SlicedTable
    counts: dict[str, SourceCounts]


def cleanse_tables(
    config: HubConfig,
    entity_type: str,
    sources: Mapping[str, SourceTable],
    room: Room,
    judge: Judge = direct_verdicts,
    *,
    standardizer: "Standardizer | None" = None,
    number_rows: bool = False,
) -> CleansedTables:
    """Without a standardizer, the conventions are worked out from the rows, if a rule needs them."""
    shelf = Shelf(any(source.rows.shelf.on_disk for source in sources.values()), room.folder)
    schema, rejects = records_schema(config.entity_types[entity_type]), SlicedTable(REJECTS, shelf)
    scans = {name: source.rows.lazy() for name, source in sources.items()}
    cleansers = cleansers_for(config, entity_type, scans, judge, standardizer)
    table, places = SlicedTable(schema, shelf), {name: SlicedTable(_POSITIONS, shelf) for name in sources}
    for cleanser in cleansers:
        for given in _slices(sources[cleanser.name], room.records):
            good, bad = cleanser.cleanse(given, number_rows)
            places[cleanser.name].add(good.select(POSITION))
            rejects.add(bad)
            for chunk in chunks(good):
                table.add(chunk)
    kept = dict(zip(sources, newest(cleansers), strict=True))
    counts = {cleanser.name: cleanser.counts(kept[cleanser.name]) for cleanser in cleansers}
    places = {name: positions.filter(kept[name]) for name, positions in places.items()}
    return CleansedTables(table.filter(pl.concat(kept.values())), places, rejects, counts)


def _slices(source: SourceTable, size: int) -> Iterator[SourceRows]:
    """Each with the unreadable rows that come before its last, and the last slice with all that are left."""
    unreadable, remaining = source.unreadable, len(source.rows)
    for rows in source.rows.regrouped(size):
        remaining -= len(rows)
        count = unreadable[POSITION].search_sorted(rows[POSITION].tail(1)).item() if remaining else len(unreadable)
        yield SourceRows(rows, unreadable.head(count))
        unreadable = unreadable.slice(count)
