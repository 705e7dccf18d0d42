"""Writing an Excel workbook in which every cell is text, so that none is run, rounded or reformatted."""

from pathlib import Path

import polars as pl
from xlsxwriter import Workbook

from mdm.model.errors import ConfigError

LONGEST_CELL = 32_767
_MOST_ROWS, _WIDEST = 1_048_575, 60


def write_workbook(table: pl.DataFrame, path: Path) -> None:
    """A cell past Excel's limit is cut."""
    if table.height > _MOST_ROWS:
        raise ConfigError(f"Excel takes {_MOST_ROWS:,} rows, and there are {table.height:,}. Write a .csv.")
    texts = table.cast(pl.String)
    with path.open("wb") as file, Workbook(file, {"constant_memory": True, "tmpdir": path.parent}) as book:
        sheet, text = book.add_worksheet(), book.add_format({"num_format": "@"})
        for number, column in enumerate(texts):
            width = max([len(column.name), *column.head(1000).drop_nulls().str.len_chars()])
            sheet.set_column(number, number, min(width, _WIDEST) + 3, text)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, table.height, table.width - 1)
        heading = book.add_format({"num_format": "@", "bold": True})
        for number, name in enumerate(texts.columns):
            sheet.write_string(0, number, name, heading)
        for line, row in enumerate(texts.iter_rows(), 1):
            for number, cell in enumerate(row):
                if cell is not None:
                    sheet.write_string(line, number, cell[:LONGEST_CELL], text)
