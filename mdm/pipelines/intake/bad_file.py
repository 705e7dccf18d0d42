"""The bad file as a person corrects it: a rejected row on each line, in its source's own columns.

`mdm export rejects` writes the index's rejects or, before a load, those of the last cleansing. Its columns are:

- `reject`: what `mdm resubmit` knows the row by.
- `source`, `system` and `local_id`: where the row came from.
- `position`: the line on which it starts, or its number in a source that is not text.
- `reasons`: every reason. None quotes a value.
- The source's own columns, which are empty for a row that could not be split.
- `original`: the row as a JSON object, or the text that could not be split. You can correct this instead.
- `check_number` and `check_date`: fixed values, which show whether a spreadsheet reformatted the file. If so, `mdm
  resubmit` undoes that in the cells that you left alone.
"""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import polars as pl

from mdm.connectors.readers import open_table
from mdm.connectors.table import column_names
from mdm.connectors.workbook import LONGEST_CELL, write_workbook
from mdm.model.errors import InputError
from mdm.model.nesting import flatten
from mdm.model.rows import POSITION, folded, text_of
from mdm.pipelines.intake.corrections import cells_in, reject_key
from mdm.pipelines.intake.rejects import Reject, latest_readings, source_columns
from mdm.quality.spreadsheets import WITNESSES, LostDigitsError, Spreadsheet
from mdm.services.hub import Hub
from mdm.services.replacing import replacing

_FIRST = ("reject", "source", "system", "local_id", "position", "reasons")
_TAKEN = {*map(folded, (*_FIRST, "original", *WITNESSES))}

Cells = dict[str, str | None]


@dataclass
class BadFile:
    corrected: list[tuple[int, Reject, Cells]] = field(default_factory=list)
    """Each with its line."""
    faults: list[tuple[int, str]] = field(default_factory=list)
    unknown: int = 0
    """Rows that are rejects no longer."""
    reformatted: bool = False


def _heading(column: str) -> str:
    return f"{column} (column)" if folded(column) in _TAKEN else column


def bad_table(hub: Hub, rejects: pl.DataFrame) -> pl.DataFrame:
    keys = [reject_key(*row) for row in rejects["source", "original"].iter_rows()]
    blank = cache(lambda source: dict.fromkeys(source_columns(hub, source)))
    rows = [cells_in(original) or blank(source) for source, original in rejects["source", "original"].iter_rows()]
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [pl.Series(_heading(name), [row.get(name) for row in rows], pl.String) for name in names]
    table = rejects.with_columns(pl.Series("reject", keys, pl.String))[_FIRST].hstack([*columns, rejects["original"]])
    return table.with_columns(pl.lit(text).alias(name) for name, text in WITNESSES.items())


def write_bad_workbook(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        write_workbook(table.with_columns(pl.col("reasons").list.join("; ")), partial)


def read_bad_file(hub: Hub, path: Path, rejects: Sequence[Reject]) -> BadFile:
    """Rows may have been sorted or removed, and columns moved or removed."""
    batch = open_table(path).collect()
    if "reject" not in batch.rows:
        raise InputError(f"{path} has no column 'reject'. Correct the file that `mdm export rejects` writes.")
    waiting: dict[str, list[Reject]] = {}
    for reject in rejects:
        waiting.setdefault(reject.key, []).append(reject)
    found = BadFile(faults=[(row.position, row.reason) for row in batch.unreadable])
    blank, known = cache(lambda source: source_columns(hub, source)), latest_readings(hub).columns
    for row in batch.rows.iter_rows(named=True):
        line = row.pop(POSITION)
        if not (alike := waiting.get(row["reject"])):
            if row["reject"] in waiting or (row["reject"] or "").startswith("r"):
                found.unknown += 1
            else:
                found.faults.append(
                    (line, "its `reject` cell is empty or changed, and only rejects can be resubmitted")
                )
            continue
        reject, sheet = alike.pop(0), Spreadsheet(row)
        found.reformatted |= sheet.reformats
        before = reject.row or dict.fromkeys(blank(reject.source))
        try:
            cells = dict(_meant(row, before, sheet))
            if cells == before and (text := row.get("original")):
                retyped = _unedited(sheet.meant(text, reject.original), reject.original)
                if retyped and retyped != text_of(reject.original):
                    cells = _split(retyped, known.get(reject.source, []))
        except LostDigitsError:
            found.faults.append((line, "the spreadsheet rounded a long number that was corrected. Use an .xlsx file"))
            continue
        if any(cells.values()):
            found.corrected.append((line, reject, cells))
        else:
            found.faults.append((line, "it is not split into its columns yet. Fill them in, or mend `original`"))
    return found


def _meant(row: Mapping[str, str | None], before: Cells, sheet: Spreadsheet) -> Iterator[tuple[str, str | None]]:
    for name, original in before.items():
        spellings = (*column_names([_heading(name)]), f"'{name}")
        cell = next((row[spelling] for spelling in spellings if spelling in row), original)
        yield name, _unedited(sheet.meant(cell, original), original)


def _unedited(cell: str | None, original: str | None) -> str | None:
    """Excel cuts a long cell, and changes line ends."""
    if cell and original and cell.replace("\r", "") == original[:LONGEST_CELL].replace("\r", "").strip():
        return text_of(original)
    return cell


def _split(text: str, columns: Sequence[str]) -> Cells:
    """Mended text: a JSON object, or a delimited line with a value for each column."""
    with suppress(ValueError, RecursionError):
        if isinstance(members := json.loads(text, parse_int=str, parse_float=str), dict):
            return flatten(members)
    for separator in ",;\t|":
        with suppress(csv.Error):
            if len(cells := next(csv.reader([text], delimiter=separator, strict=True))) == len(columns):
                return dict(zip(columns, map(text_of, cells), strict=True))
    return {}
