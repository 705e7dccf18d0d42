"""Excel workbooks: which sheets to read.

`sheet` takes names or numbers, with commas. By default it is the largest visible sheet, and any with the same columns.

It reads `.xlsx`, `.xlsm` and `.xls`. A date becomes ISO 8601, and a number has no exponent. In `.xlsx`, the zeros that
a format such as `00000` shows are kept. Excel keeps only 15 digits of a number, and the run warns of longer ones. A
formula gives its saved result, and a workbook that has none is refused. A merged cell holds for each of its rows.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from zipfile import is_zipfile

import polars as pl

from mdm.connectors.combined import combine
from mdm.connectors.grid import Sheet, filled_down, grid_frame, grid_table
from mdm.connectors.options import header_line, listed, take
from mdm.connectors.table import Table
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.rows import text_of


def read(path: Path, options: Mapping[str, str]) -> Table:
    named, named_line = take(path, "excel", options, "sheet", "header_line")
    line, notes = header_line(path, named_line), list[str]()
    if is_zipfile(path):
        from mdm.connectors.xlsx import sheets_of

        sheets = sheets_of(path, notes)
    else:
        sheets = _old_sheets(path)
    chosen = _named(path, sheets, named) if named else _with_the_data(path, sheets, line, notes)
    labels = {sheet.name: f"{path.name}, sheet {sheet.name}" if len(sheets) > 1 else path.name for sheet in chosen}
    tables = ((labels[s.name], table) for s in chosen if (table := grid_table(labels[s.name], s.frames(), line)))
    if (first := next(tables, None)) is None:
        raise InputError(f"{path} is empty. It needs a header row and a row for each record.")
    table = combine(path.name, chain([first], tables)) if len(chosen) > 1 else first[1]
    table.notes.extend(dict.fromkeys(notes))
    return table


def _named(path: Path, sheets: list[Sheet], named: str) -> list[Sheet]:
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)} | {s.name.casefold(): s for s in sheets}
    names = [named] if named.casefold() in known else listed(named)
    for name in names:
        if name.casefold() not in known:
            raise InputError(f"{path} has no sheet '{name}'. {choices(name, [sheet.name for sheet in sheets])}")
    return [known[name.casefold()] for name in names]


def _with_the_data(path: Path, sheets: list[Sheet], line: int | None, notes: list[str]) -> list[Sheet]:
    """The largest visible sheet, and those with the same columns, as when a long table runs over."""
    if len(visible := [sheet for sheet in sheets if sheet.visible]) < 2:
        return visible
    heads = {sheet: table for sheet in visible if (table := grid_table(sheet.name, islice(sheet.frames(), 1), line))}
    if not heads:
        return []
    largest = max(heads, key=lambda sheet: (len(heads[sheet].columns) > 1, sheet.size))
    chosen = [sheet for sheet, head in heads.items() if set(head.columns) == set(heads[largest].columns)]
    if len(heads) > 1:
        others = ", ".join(sheet.name for sheet in heads if sheet not in chosen)
        used = ", ".join(sheet.name for sheet in chosen) + f", and not {others}" * bool(others)
        notes.append(f"{path.name}: read the sheet {used}. The option 'sheet' chooses.")
    return chosen


def _old_sheets(path: Path) -> list[Sheet]:
    """The binary format has at most 65,536 rows a sheet, so it is read whole."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            grids = {
                (about.name, about.visible == SheetVisibleEnum.Visible): book.get_sheet_by_name(
                    about.name, load_merged_cells=True
                )
                for about in book.sheets_metadata
                if about.typ == SheetTypeEnum.WorkSheet
            }
    except CalamineError as error:
        locked = isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in path.read_bytes()
        problem = "needs a password" if locked else "is empty or damaged, or is not an Excel workbook"
        raise InputError(f"{path} {problem}. Save it again as .xlsx.") from None

    def sheet(name: str, visible: bool) -> Sheet:
        grid = grids[name, visible]

        def frames() -> Iterator[pl.DataFrame]:
            rows = [[text_of(cell) for cell in row] for row in grid.to_python(skip_empty_area=False)]
            merged = [(left, top + 1, bottom + 1) for (top, left), (bottom, _) in grid.merged_cell_ranges or ()]
            yield from filled_down([grid_frame(path, rows, range(1, len(rows) + 1))], merged)

        return Sheet(name, visible, grid.height * grid.width, frames)

    return [sheet(*key) for key in grids]
