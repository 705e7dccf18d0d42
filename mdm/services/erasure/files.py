"""An entity's rows in the corrections, and in the other files of the hub's folder."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from mdm.connectors.readers import open_table
from mdm.model.errors import MdmError
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure.copies import source_files, user_files
from mdm.services.erasure.ledger import Ledger, Remaining
from mdm.services.erasure.subject import Subject
from mdm.services.intake.corrections import CORRECTIONS, Correction, Corrections, cells_in
from mdm.services.replacing import replacing

_TABLES = (".parquet", ".xlsx")
_DATABASE = re.compile(r"\.(db|sqlite3?)(-wal|-shm|-journal)?$")


def own_corrections(subject: Subject) -> list[Correction]:
    config = subject.hub.config

    def is_own(correction: Correction) -> bool:
        if not (source := config.sources.get(correction.source)):
            return subject.likeness.probably(f"{correction.original} {json.dumps(correction.row, ensure_ascii=False)}")
        if source.entity_type != subject.entity_type:
            return False
        mapping, cells = SourceMapping(config, correction.source), cells_in(correction.original)
        before = mapping.flat_record(cells)["local_id"] if cells else None, cells or correction.original
        after = mapping.flat_record(correction.row)["local_id"], correction.row
        if found := subject.claims(source.system, *after) or subject.claims(source.system, *before):
            subject.marks.add_row(source.system, *before)  # Or it would be a reject again, with its correction gone.
        return found

    return [own for own in Corrections(subject.hub) if is_own(own)]


def clear_files(subject: Subject) -> tuple[Counter[str], list[Remaining]]:
    """Takes its rows out of the corrections and the exports. Other files that hold it are the user's, and are named."""
    hub, removed, remaining = subject.hub, Counter[str](), []
    if corrections := own_corrections(subject):
        Corrections(hub).remove(corrections)
        removed["corrections"] = len(corrections)

    def is_own(text: str) -> bool:
        return bool(subject.named.search(text)) or subject.likeness.probably(text)

    kinds, sources = {Path(own.id): own.kind for own in Ledger.of(hub).copies.read()}, source_files(hub)
    for file in user_files(hub):
        kind, path = kinds.get(file.resolve()), file.resolve()
        is_source = path in sources or not sources.isdisjoint(path.parents)
        if is_source or kind == "backup" or _DATABASE.search(file.name) or file == hub.folder / CORRECTIONS:
            continue
        rows = 0
        with suppress(MdmError, pl.exceptions.PolarsError, PermissionError):  # It is no table, whatever its name.
            rows = sum(map(is_own, _rows(file)))
        if rows and kind == "dossier":
            file.unlink()
            removed["exported files"] += 1
        elif rows and kind == "export":
            _rewrite(path, is_own)
            removed["exported rows"] += rows
        elif rows:
            remaining.append(Remaining(kind="file", where=str(file)))
    return removed, remaining


def _table(file: Path) -> pl.DataFrame:
    if file.suffix.lower() == ".parquet":
        return pl.read_parquet(file, glob=False)
    rows = open_table(file).collect().rows
    return rows.drop(name for name in rows.columns if name.startswith("_mdm_"))


def _texts(table: pl.DataFrame) -> Iterator[str]:
    for part in table.iter_slices(100_000):
        yield from part.select(pl.struct(pl.all()).struct.json_encode()).to_series()


def _lines(file: BinaryIO, quoted: bool) -> Iterator[bytes]:
    """In CSV, a row goes on while a quote is open."""
    row = b""
    for line in file:
        row += line
        if not (quoted and row.count(b'"') % 2 and len(row) < 1 << 20):
            yield row
            row = b""
    yield row


def _rows(file: Path) -> Iterator[str]:
    if file.suffix.lower() in _TABLES:
        yield from _texts(_table(file))
        return
    with file.open("rb") as stream:
        yield from (row.decode(errors="replace") for row in _lines(stream, file.suffix.lower() == ".csv"))


def _rewrite(file: Path, is_own: Callable[[str], bool]) -> None:
    with replacing(file) as partial:
        if file.suffix.lower() not in _TABLES:
            with file.open("rb") as old, partial.open("wb") as new:
                rows = _lines(old, file.suffix.lower() == ".csv")
                new.writelines(row for row in rows if not is_own(row.decode(errors="replace")))
            return
        table = _table(file)
        table = table.filter(~pl.Series(map(is_own, _texts(table)), dtype=pl.Boolean))
        if file.suffix.lower() == ".parquet":
            table.write_parquet(partial, compression="snappy")
        else:
            from mdm.connectors.workbook import write_workbook

            write_workbook(table, partial)
