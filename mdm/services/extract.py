"""Stage 1: each source to one Parquet file of text, a batch at a time."""

from pathlib import Path

import polars as pl
from pydantic import BaseModel

from mdm.connectors.readers import open_source
from mdm.connectors.table import Table
from mdm.model.rows import POSITION, PROBLEM, TEXT
from mdm.quality.cleanser import SourceRows
from mdm.quality.mapping import SourceMapping
from mdm.services.hub import Hub
from mdm.services.replacing import replacing


class Extracted(BaseModel):
    source: str
    path: Path
    rows: int
    """The unreadable ones included."""
    unreadable: int
    columns: list[str]
    notes: list[str]


def source_files(hub: Hub, source: str) -> list[Path]:
    """The files whose content decides what `extract` gives, a reader plug-in's included."""
    settings = hub.config.sources[source]
    path, plugin = hub.folder / settings.path, (settings.reader or "").rpartition(":")[0]
    files = sorted(file for file in path.rglob("*") if file.is_file()) if plugin and path.is_dir() else [path]
    return [*files, hub.folder / plugin] if plugin.endswith(".py") else files


def extract(hub: Hub, source: str, folder: Path) -> Extracted:
    table, path = open_source(hub.config, source), folder / f"{source}.parquet"
    SourceMapping(hub.config, source).locate(table.columns)
    rows, unreadable = write_table(table, path)
    notes = table.notes if rows else [*table.notes, f"{hub.config.sources[source].path} has a header but no rows."]
    return Extracted(source=source, path=path, rows=rows, unreadable=unreadable, columns=table.columns, notes=notes)


def write_table(table: Table, path: Path) -> tuple[int, int]:
    """Returns how many rows there were, and how many of them were unreadable."""
    from pyarrow.parquet import ParquetWriter

    empty = pl.DataFrame(schema={**table.schema, TEXT: pl.String, PROBLEM: pl.String})
    rows = unreadable = 0
    with replacing(path) as partial, ParquetWriter(partial, empty.to_arrow().schema, write_statistics=False) as writer:
        for batch in table.batches:
            frame = pl.concat([empty, batch.rows, batch.unreadable_frame], how="diagonal")
            writer.write_table(frame.to_arrow())
            rows, unreadable = rows + frame.height, unreadable + len(batch.unreadable)
    return rows, unreadable


def scan_rows(path: Path) -> pl.LazyFrame:
    """The readable rows of an extract."""
    return _scan(path).filter(pl.col(PROBLEM).is_null()).drop(TEXT, PROBLEM)


def read_extract(path: Path) -> SourceRows:
    unreadable = _scan(path).filter(pl.col(PROBLEM).is_not_null()).select(POSITION, TEXT, PROBLEM)
    return SourceRows(scan_rows(path).collect(), unreadable.collect())


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
