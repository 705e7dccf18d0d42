"""Finds the reader for a file. A format is one module here with `read(path, options) -> Table`."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from mdm.connectors.formats import format_of, packing_of
from mdm.connectors.table import Batch, Table
from mdm.connectors.text_file import lacks_line_end
from mdm.model.errors import InputError, MdmError
from mdm.model.locations import FORMATS
from mdm.model.plugins import load_plugin
from mdm.model.rows import POSITION

_NESTED, _IN_LINES = ("json", "jsonl", "xml"), ("csv", "jsonl", "fixed", "flat")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a source's files."""

    reader: str | None = None
    """A format or a plug-in. By default the file decides."""
    options: Mapping[str, str] | None = None
    folder: Path = Path()
    """Where plug-ins and the files that options name are looked for."""
    scratch: Path | None = None
    """Where copies of files are unpacked or downloaded."""
    lists: Collection[str] = ()
    """Columns that the mapping takes for lists, which XML cannot show where an element occurs once."""
    check: Callable[[str, Table], None] = lambda _name, _table: None
    """Called for each file, before its columns are lined up with those of others."""

    @property
    def is_plugin(self) -> bool:
        return self.reader is not None and self.reader not in FORMATS


def open_table(
    path: Path, reader: str | None = None, options: Mapping[str, str] | None = None, folder: Path = Path()
) -> Table:
    return open_file(path, ReadOptions(reader, options, folder))


def open_file(path: Path, reading: ReadOptions, name: str | None = None) -> Table:
    """`name` is what messages call the file, where `path` is only a copy."""
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if not (path.is_file() or reading.is_plugin):
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}. Name a file.")
    name = name or str(path)
    with _called(path, name):
        if not reading.is_plugin and (packing := packing_of(path)) in ("gzip", "zip"):
            return _unpacked(path, reading, name, packing == "zip")
        table = _read(path, reading)

    def batches() -> Iterator[Batch]:
        with _called(path, name):
            yield from table.batches

    reading.check(name, table)
    return replace(table, batches=batches())


def _read(path: Path, reading: ReadOptions) -> Table:
    options = dict(reading.options or {})
    if reading.reader and reading.is_plugin:
        from mdm.connectors.plugin import read_with

        return read_with(load_plugin("reader", reading.reader, reading.folder), reading.reader, path, options)
    reader = reading.reader or ("flat" if "object" in options else "fixed" if "columns" in options else format_of(path))
    if reader == "sqlite":
        raise InputError(f"{path} is an SQLite database. Give it as `database: sqlite:///FILE`, with a `table`.")
    if reader in _NESTED and reading.lists:
        options["lists"] = ",".join([options.get("lists", ""), *reading.lists])
    if "object" in options:
        options["object"] = str(reading.folder / options["object"])
    table = cast(Table, import_module(f"mdm.connectors.{FORMATS[reader]}").read(path, options))
    return replace(table, batches=_noting_last_row(table)) if reader in _IN_LINES and lacks_line_end(path) else table


def _noting_last_row(table: Table) -> Iterator[Batch]:
    for batch in table.batches:
        positions = [*table.open_ends, *batch.rows[POSITION].tail(1), *(row.position for row in batch.unreadable)]
        table.open_ends[:] = sorted(positions)[-1:]
        yield batch


def _unpacked(path: Path, reading: ReadOptions, name: str, is_zip: bool) -> Table:
    from mdm.connectors.archives import gunzip, unzip
    from mdm.connectors.combined import combine_nested

    options = dict(reading.options or {})
    member = options.pop("member", None) if is_zip else None

    def parts(folder: Path, lists: set[str]) -> Iterator[tuple[str, Table]]:
        for inner, copy in unzip(path, folder, member) if is_zip else [("", gunzip(path, folder))]:
            if packing_of(copy) in ("gzip", "zip"):
                raise InputError(f"{path} holds another archive. Unpack it yourself.")
            label = f"{name}/{inner}" if inner else name
            yield (
                inner or path.name,
                open_file(copy, replace(reading, options=options, lists={*reading.lists, *lists}), label),
            )

    with TemporaryDirectory(prefix=".unpacked-", dir=reading.scratch) as folder:
        return combine_nested(path.name, lambda lists: parts(Path(folder), lists))


@contextmanager
def _called(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except MdmError as error:
        error.args = (str(error).replace(str(path), name),)
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
