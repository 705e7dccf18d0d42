"""Counts in the terminal."""

from collections.abc import Sequence

import typer


def print_table(header: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
    """The first column names the row, and the others hold counts."""
    cells = [header, *([f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    typer.echo()
    for number, (name, *counts) in enumerate(cells):
        typer.secho("   ".join([name.ljust(widths[0]), *map(str.rjust, counts, widths[1:])]), bold=number == 0 or None)
