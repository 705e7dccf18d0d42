"""Reads whatever a `Location` names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mdm.connectors.combined import combine_nested
from mdm.connectors.readers import ReadOptions, open_file
from mdm.connectors.stores import RemoteFile, Store, is_pattern, open_store, settled_files
from mdm.connectors.table import Batch, FromWatermark, Table
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location, scheme_of


class Opened(NamedTuple):
    table: Table
    files: list[RemoteFile]
    waiting: list[str]
    """Files left alone, as they are still being written."""


def open_location(location: Location, folder: Path) -> Table:
    return read_location(location, ReadOptions(folder=folder)).table


def read_location(
    location: Location,
    reading: ReadOptions,
    files: Sequence[RemoteFile] | None = None,
    since: FromWatermark | None = None,
) -> Opened:
    """`files` chooses among a pattern's files, and `since` among a database's rows."""
    reading = replace(reading, reader="hl7" if location.is_hl7 else location.reader, options=location.options)
    if location.kind == "database":
        from mdm.connectors.database import read_database

        return Opened(read_database(location, reading.folder, since), [], [])
    if since:
        raise ConfigError(f"{location.where} is no database, so it cannot be read from a watermark.")
    if location.kind == "web":
        from mdm.connectors.web import read_web

        return Opened(read_web(location, reading), [], [])
    local = reading.folder / location.path
    is_no_file = scheme_of(location.path) == "file" and local.exists() and not local.is_file()
    if is_no_file and (reading.is_plugin or not local.is_dir()):
        return Opened(open_file(local, reading), [], [])
    with open_store(location, reading.folder) as store:
        found = settled_files(store, location) if files is None else files
        chosen, waiting = [file for file in found if file.settled], [file.name for file in found if not file.settled]
        if waiting and not chosen:
            raise PassingError(f"{store.label(waiting[0])} is still being written. Try again when it is whole.")
        if not chosen:
            problem = "no file matches" if is_pattern(store.pattern) or local.is_dir() else "no such file"
            raise InputError(f"{store.label(store.pattern)}: {problem}. Check the path.")
        table = _read_files(location, store, chosen, reading)
    if location.is_hl7:
        from mdm.connectors.hl7_files import by_patient

        table = by_patient(table)
    table.notes.extend(f"{store.label(name)} is still being written, and was left alone." for name in waiting)
    return Opened(table, chosen, waiting)


def _read_files(location: Location, store: Store, files: list[RemoteFile], reading: ReadOptions) -> Table:
    if not store.server and len(files) == 1:
        return _read_file(store, files[0], reading, Path())

    def parts(lists: set[str]) -> Iterator[tuple[str, Table]]:
        for file in files:
            with TemporaryDirectory(prefix=".fetched-", dir=reading.scratch) as scratch:
                with_lists = replace(reading, lists={*reading.lists, *lists})
                yield PurePosixPath(file.name).name, _read_file(store, file, with_lists, Path(scratch))

    return combine_nested(location.where, parts)


def _read_file(store: Store, file: RemoteFile, reading: ReadOptions, scratch: Path) -> Table:
    @contextmanager
    def unchanged() -> Iterator[None]:
        try:
            yield
        except InputError:
            if file.is_same(store.file(file.name)):
                raise
        else:
            if file.is_same(store.file(file.name)):
                return
        raise PassingError(f"{store.label(file.name)} changed while it was read. Try again when it is whole.")

    def batches(table: Table) -> Iterator[Batch]:
        with unchanged():
            yield from table.batches

    with unchanged():
        path = store.fetch(file.name, scratch)
        if not store.server:
            table = open_file(path, reading)
            return replace(table, batches=batches(table))
    if path.stat().st_size != file.size:
        raise PassingError(f"{store.label(file.name)} arrived cut short.")
    return open_file(path, reading, store.label(file.name))
