"""An entity's rows in the corrections, and in the other files of the hub's folder."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path

import polars as pl

from mdm.admin.erasure.subject import Subject
from mdm.admin.erasure.waiting_mentions import in_corrections
from mdm.connectors.readers import open_table
from mdm.model.errors import MdmError
from mdm.pipelines.intake.corrections import CORRECTIONS, Correction, Corrections, cells_in
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.copies import source_files, user_files, without_databases
from mdm.services.erasure_ledger.ledger import Ledger, Remaining
from mdm.services.replacing import replacing

_TABLES = (".parquet", ".xlsx")
_ROWS_AT_ONCE, _LONGEST_ROW = 20_000, 1 << 20


def subject_corrections(subject: Subject) -> list[Correction]:
    config = subject.hub.config

    def is_about_subject(correction: Correction) -> bool:
        if not (source := config.sources.get(correction.source)):
            return subject.likeness.probably(f"{correction.original} {json.dumps(correction.row, ensure_ascii=False)}")
        if source.entity_type != subject.entity_type:
            return False
        mapping, cells = SourceMapping(config, correction.source), cells_in(correction.original)
        before = mapping.flat_record(cells)["local_id"] if cells else None, cells or correction.original
        after = mapping.flat_record(correction.row)["local_id"], correction.row
        if found := subject.claims(source.system, *after) or subject.claims(source.system, *before):
            subject.marks.add_row(source.system, *before)  # Without its correction, the row would be a reject again.
        return found

    return list(filter(is_about_subject, Corrections(subject.hub)))


def clear_files(subject: Subject) -> tuple[Counter[str], list[Remaining]]:
    """Takes its rows out of the corrections and the exports. Other files that hold it are the user's, and are named."""
    hub, removed, remaining = subject.hub, Counter[str](), []
    if corrections := subject_corrections(subject):
        Corrections(hub).remove(corrections)
        removed["corrections"] = len(corrections)
    removed += Counter({"references in corrections": in_corrections(subject)})

    kinds, sources = {Path(copy.id): copy.kind for copy in Ledger.of(hub).copies.read()}, source_files(hub)
    for file in without_databases(hub, user_files(hub)):
        kind, path = kinds.get(file.resolve()), file.resolve()
        is_source = path in sources or not sources.isdisjoint(path.parents)
        if is_source or kind == "backup" or file == hub.folder / CORRECTIONS:
            continue
        rows = set[int]()
        with suppress(MdmError, pl.exceptions.PolarsError, PermissionError):  # It is no table, whatever its name.
            rows = _subject_rows(subject, file)
        if rows and kind == "dossier":
            file.unlink()
            removed["exported files"] += 1
        elif rows and kind == "export":
            _rewrite(file, rows)
            removed["exported rows"] += len(rows)
        elif rows:
            remaining.append(Remaining(kind="file", where=str(file)))
    return removed, remaining


def _subject_rows(subject: Subject, file: Path) -> set[int]:
    """The numbers of the rows that are about the subject."""
    found, start = set[int](), 0
    for texts in _texts(file):
        found.update(start + number for number in subject.among(texts))
        start += len(texts)
    return found


def _texts(file: Path) -> Iterator[pl.Series]:
    if file.suffix.lower() in _TABLES:
        for part in _table(file).iter_slices(_ROWS_AT_ONCE):
            yield part.select(pl.struct(pl.all()).struct.json_encode()).to_series()
        return
    rows = _rows(file)
    while texts := [row.decode(errors="replace") for row in islice(rows, _ROWS_AT_ONCE)]:
        yield pl.Series(texts, dtype=pl.String)


def _table(file: Path) -> pl.DataFrame:
    if file.suffix.lower() == ".parquet":
        return pl.read_parquet(file, glob=False)
    rows = open_table(file).collect().rows
    return rows.drop(name for name in rows.columns if name.startswith("_mdm_"))


def _rows(file: Path) -> Iterator[bytes]:
    """A row goes on over lines while a quote of CSV, or the element of XML, is open."""
    is_csv, is_xml = (file.suffix.lower() == ending for ending in (".csv", ".xml"))
    row, marks = bytearray(), 0
    with file.open("rb") as lines:
        for line in lines:
            marks += line.count(b'"') if is_csv else line.count(b"<row>") + line.count(b"</row>") if is_xml else 0
            if marks % 2 and len(row) < _LONGEST_ROW:
                row += line
            else:
                yield bytes(row + line) if row else line
                row, marks = bytearray(), 0
    yield bytes(row)


def _rewrite(file: Path, without: set[int]) -> None:
    kind = file.suffix.lower()
    with replacing(file.resolve()) as partial:
        if kind not in _TABLES:
            rows = (row for number, row in enumerate(_rows(file)) if number not in without)
            with partial.open("wb") as new:
                new.writelines(_without_last_comma(rows) if kind == ".json" else rows)
            return
        table = _table(file).filter(~pl.int_range(pl.len()).is_in(list(without)))
        if kind == ".parquet":
            table.write_parquet(partial, compression="snappy")
        else:
            from mdm.connectors.workbook import write_workbook

            write_workbook(table, partial)


def _without_last_comma(rows: Iterator[bytes]) -> Iterator[bytes]:
    for row, following in pairwise(chain(rows, [b""])):
        yield row.rstrip(b",\n") + b"\n" if following == b"]\n" else row
