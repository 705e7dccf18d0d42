"""Finds the reader for a file. A format is one module here with `read(path, options) -> Table`."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import cast

from mdm.connectors.table import Table
from mdm.model.config import HubConfig
from mdm.model.errors import InputError
from mdm.model.locations import FORMATS
from mdm.model.plugins import load_plugin


_EXTENSIONS = {".parquet": "parquet", ".pq": "parquet", ".parq": "parquet"}
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".xml", ".html", ".gz", ".zip", ".pdf", ".db"}


def open_source(config: HubConfig, name: str) -> Table:
    source = config.sources[name]
    return open_table(config.folder / source.path, source.reader, source.options, config.folder)


def open_table(
    path: Path, reader: str | None = None, options: Mapping[str, str] | None = None, folder: Path = Path()
) -> Table:
    """`reader` is a format, or a plug-in that is looked for in `folder`. By default the extension decides."""
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if reader is not None and reader not in FORMATS:
        from mdm.connectors.plugin import read_with

        return read_with(load_plugin("reader", reader, folder), reader, path, options or {})
    if not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}. Name a file.")
    extension = path.suffix.lower()
    if reader is None and extension in _OTHER_FORMATS:
        raise InputError(f"{path}: {extension} files cannot be read. Save it as CSV or Parquet, or name a reader.")
    module = import_module(f"mdm.connectors.{FORMATS[reader or _EXTENSIONS.get(extension, 'csv')]}")
    try:
        return cast(Table, module.read(path, options or {}))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
