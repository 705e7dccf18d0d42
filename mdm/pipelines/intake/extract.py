"""Stage 1: each source to one Parquet file of text, a batch at a time."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from mdm.connectors.sources import read_source
from mdm.connectors.stores import RemoteFile, open_store, settled_files
from mdm.connectors.table import FromWatermark, Table
from mdm.model.errors import ConfigError
from mdm.model.locations import Location
from mdm.model.rows import PROBLEM, TEXT
from mdm.pipelines.intake.appending import appending
from mdm.pipelines.intake.screening import Screen
from mdm.pipelines.manifest import file_digest
from mdm.services.hub import Hub
from mdm.services.replacing import replacing

Follower = Callable[[pl.DataFrame], None]
"""Is given each part of an extract as it is written. The first is empty."""


class Extracted(BaseModel):
    source: str
    path: Path
    rows: int
    """The unreadable ones included."""
    unreadable: int
    columns: list[str]
    notes: list[str]
    taken_at: datetime
    """Just before the reading began."""
    files: list[RemoteFile] = []
    waiting: list[str] = []
    """Files left alone as they are still being written, so that the extract is no full snapshot."""
    open_ends: list[int] = []
    """The positions of the rows that end a file and have no line end, and so may be cut short."""


def list_files(hub: Hub, source: str, settle_seconds: float = 0) -> list[RemoteFile]:
    """In order of name. `settle_seconds` applies to local files whose source does not set its own."""
    location = hub.config.sources[source]
    if location.kind != "files":
        raise ConfigError(f"The source '{source}' reads {location.where}, which has no files to list.")
    with open_store(location, hub.folder) as store:
        files = settled_files(store, location, settle_seconds)
    return files[-1:] if location.sync.newest_file else files


def location_state(hub: Hub, location: Location) -> list[object]:
    """What shows that a location's rows have changed. A database or web service has nothing of the kind."""
    if location.kind != "files":
        return [location.where]
    plugin, local = (location.reader or "").rpartition(":")[0], hub.folder / location.path
    named = [plugin if plugin.endswith(".py") else None, location.options.get("object")]
    paths = [hub.folder / name for name in named if name]
    with open_store(location, hub.folder) as store:
        if store.server:
            return [*(file.model_dump(mode="json") for file in store.files()), *map(file_digest, paths)]
        if plugin and local.is_dir():
            paths += sorted(file for file in local.rglob("*") if file.is_file())
        else:
            paths += [hub.folder / file.name for file in store.files()] or [local]
    return [(path.name, file_digest(path)) for path in paths]


def extract(
    hub: Hub,
    source: str,
    folder: Path,
    *,
    files: Sequence[RemoteFile] | None = None,
    since: FromWatermark | None = None,
    follow: Follower = lambda _: None,
) -> Extracted:
    """`files` chooses among those of `list_files`, and `since` among a database's rows."""
    taken_at = datetime.now(UTC)
    if files is None and hub.config.sources[source].sync.newest_file:
        files = list_files(hub, source)
    opened = read_source(hub.config, source, hub.work, files, since)
    screen, path, notes = Screen(hub, source), folder / f"{source}.parquet", opened.table.notes
    rows, unreadable = write_extract(opened.table, path, screen, follow)
    if screen.dropped:
        notes.append(f"Rows of {source} that were left out, as they have been erased: {screen.dropped:,}.")
    elif not rows and since is None:
        notes.append(f"{hub.config.sources[source].where} has a header but no rows.")
    return Extracted(
        source=source,
        path=path,
        rows=rows,
        unreadable=unreadable,
        columns=opened.table.columns,
        notes=notes,
        taken_at=taken_at,
        files=opened.files,
        waiting=opened.waiting,
        open_ends=opened.table.open_ends,
    )


def write_extract(
    table: Table, path: Path, screen: Screen | None = None, follow: Follower = lambda _: None
) -> tuple[int, int]:
    """Returns how many rows there were, and how many of them were unreadable."""
    empty = pl.DataFrame(schema={**table.schema, TEXT: pl.String, PROBLEM: pl.String})
    rows = unreadable = 0
    with replacing(path) as partial, appending(partial, empty.schema) as append:
        follow(empty)
        for batch in table.batches:
            frame = pl.concat([empty, batch.rows, batch.unreadable_frame], how="diagonal")
            append(frame := screen(frame) if screen else frame)
            follow(frame)
            rows, unreadable = rows + frame.height, unreadable + frame[PROBLEM].count()
    return rows, unreadable


def scan_rows(path: Path) -> pl.LazyFrame:
    """The readable rows of an extract."""
    return scan(path).filter(pl.col(PROBLEM).is_null()).drop(TEXT, PROBLEM)


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
