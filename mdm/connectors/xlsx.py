"""An .xlsx workbook, streamed. The fast libraries hold a whole sheet, and drop the zeros that a format adds."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import ZipFile

import polars as pl

from mdm.connectors import xlsx_markup
from mdm.connectors.archives import open_zip
from mdm.connectors.grid import Sheet, filled_down
from mdm.connectors.table import check_width
from mdm.connectors.xlsx_numbers import Spelling, plain, spelling_of
from mdm.model.errors import InputError
from mdm.model.rows import POSITION

_GRID_CELLS = 2_000_000


@dataclass(frozen=True)
class _Book:
    path: Path
    strings: pl.Series
    spellings: dict[str, Spelling]
    """By style number, for the styles that show a number as a date or a code."""
    notes: list[str]


def sheets_of(path: Path, notes: list[str]) -> list[Sheet]:
    with open_zip(path) as archive:
        try:
            return _sheets(path, archive, notes)
        except (LookupError, ValueError, ExpatError):
            raise InputError(f"{path} is damaged, or is not an .xlsx workbook. Save it again as .xlsx.") from None


def _sheets(path: Path, archive: ZipFile, notes: list[str]) -> list[Sheet]:
    main = _related(path, archive, "")["officeDocument"]
    parts, workbook = _related(path, archive, main), xlsx_markup.tags(path, archive, main)
    from_1904 = any(tag.get("date1904") in ("1", "true") for tag in workbook["workbook/workbookPr"])
    styles = xlsx_markup.tags(path, archive, parts["styles"]) if "styles" in parts else {}
    codes = {tag["numFmtId"]: tag["formatCode"] for tag in styles.get("numFmts/numFmt", [])}
    formats = [tag.get("numFmtId", "0") for tag in styles.get("cellXfs/xf", [])]
    spelt = {number: spelling_of(number, codes.get(number), from_1904) for number in set(formats)}
    spellings = {str(style): spelt[number] for style, number in enumerate(formats) if spelt[number] is not plain}
    strings = [pl.Series([], dtype=pl.String)]
    if "sharedStrings" in parts:
        strings += xlsx_markup.shared_strings(path, archive, parts["sharedStrings"])
    book = _Book(path, pl.concat(strings, rechunk=True), spellings, notes)
    return [
        Sheet(
            tag["name"],
            tag.get("state", "visible") == "visible",
            archive.getinfo(parts[tag["id"]]).file_size,
            partial(_frames, book, parts[tag["id"]]),
        )
        for tag in workbook["sheets/sheet"]
    ]


def _related(path: Path, archive: ZipFile, part: str) -> dict[str, str]:
    """The parts that a part refers to, by id and by kind."""
    folder, name = posixpath.split(part)
    links = xlsx_markup.tags(path, archive, posixpath.join(folder, "_rels", f"{name}.rels"))
    spellings = {member.lower(): member for member in archive.namelist()}
    related: dict[str, str] = {}
    for link in links["Relationships/Relationship"]:
        target = posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/")
        if target.lower() in spellings:
            related |= dict.fromkeys((link["Id"], posixpath.basename(link["Type"])), spellings[target.lower()])
    return related


def _frames(book: _Book, part: str) -> Iterator[pl.DataFrame]:
    with open_zip(book.path) as archive:
        try:
            blocks = (_texts(book, cells) for cells in xlsx_markup.cells(book.path, archive, part))
            frames = (frame for cells in blocks for frame in _grid(book.path, cells))
            yield from filled_down(frames, xlsx_markup.merged_cells(archive, part))
        except (ExpatError, LookupError, ValueError, pl.exceptions.PolarsError):
            raise InputError(f"{book.path} has a damaged sheet. Open it, and save it again as .xlsx.") from None


def _texts(book: _Book, cells: pl.DataFrame) -> pl.DataFrame:
    kind, value, style = pl.col("kind"), pl.col("value"), pl.col("style")
    if (unset := cells.filter(kind == xlsx_markup.UNCALCULATED)).height:
        raise InputError(
            f"{book.path}: the formula in cell {unset['column'][0]}{unset['row'][0]} has never been calculated. "
            "Open the workbook in a spreadsheet program, and save it."
        )
    cells = cells.filter(value != "")
    is_number = kind.is_in(["", "n"])
    unusual = is_number & (style.is_in(list(book.spellings)) | ~value.str.contains(r"^-?[0-9]{1,15}$"))
    numbers = cells.filter(unusual).select(style, value).unique()
    spelt = pl.Series("spelt", [book.spellings.get(s, plain)(v) for s, v in numbers.iter_rows()], pl.String)
    if spelt.str.contains(r"^[0-9]{15,}0$").any():
        book.notes.append(
            f"{book.path.name} has numbers of over 15 digits, whose ends Excel may have turned into zeros. "
            "If they are ids, export them as text."
        )
    cells = cells.join(numbers.with_columns(spelt), on=["style", "value"], how="left", maintain_order="left")
    shared = book.strings.gather(cells.select(pl.when(kind == "s").then(value).cast(pl.UInt32)).to_series())
    text = (
        pl.when(kind == "s").then(shared)
        .when(is_number).then(pl.coalesce("spelt", value))
        .when(kind == "b").then(value.replace({"0": "false", "1": "true"}))
        .when(kind == "d").then(value.str.replace(r"T00:00:00(\.0*)?Z?$", ""))
        .otherwise(value)
    )  # fmt: skip
    return cells.select("column", pl.col("row").cast(pl.Int64).alias(POSITION), text=text)


def _grid(path: Path, cells: pl.DataFrame) -> Iterator[pl.DataFrame]:
    places = {letters: str(xlsx_markup.place_of(letters)) for letters in cells["column"].unique()}
    check_width(path, len(places))
    rows = cells[POSITION].unique().sort()
    for at in range(0, len(rows), step := _GRID_CELLS // (len(places) or 1)):
        some = cells.filter(pl.col(POSITION).is_between(rows[at], rows[at : at + step][-1]))
        grid = rows[at : at + step].to_frame()
        columns = []
        for (letters,), column_cells in some.partition_by("column", as_dict=True).items():
            if not column_cells[POSITION].equals(grid[POSITION]):
                column_cells = grid.join(column_cells, on=POSITION, how="left", validate="1:1", maintain_order="left")
            columns.append(_unescaped(column_cells["text"]).alias(places[letters]))
        yield pl.DataFrame([*columns, grid[POSITION]])


def _unescaped(texts: pl.Series) -> pl.Series:
    """A workbook spells a control character as `_x000D_`."""
    if not texts.str.contains("_x00", literal=True).any():
        return texts
    restore = partial(re.compile("_x(00[0-9A-Fa-f]{2})_").sub, lambda found: chr(int(found[1], 16)))
    return pl.Series([text and restore(text).replace("\r\n", "\n") for text in texts], dtype=pl.String)
