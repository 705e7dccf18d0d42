"""Talking to the person at the terminal. Messages go to standard error, which leaves standard output to results."""

import sys
from collections.abc import Iterable, Sequence

import typer

from mdm.model.errors import MdmError


def say(lines: Iterable[str] | str) -> None:
    for line in [lines] if isinstance(lines, str) else lines:
        typer.echo(line, err=True)


def confirm(word: str, otherwise: str) -> None:
    """For a command that was not given --yes. `otherwise` says that nothing was done."""
    if not sys.stdin.isatty():
        raise MdmError(f"{otherwise} To confirm, add --yes.")
    if typer.prompt(f"Type the word {word} to confirm", err=True) != word:
        raise MdmError(otherwise)


def printable(text: str) -> str:
    """A value must not steer the terminal."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
    """The first column names the row, and the others hold counts."""
    cells = [header, *([f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    typer.echo()
    for number, (name, *counts) in enumerate(cells):
        typer.secho("   ".join([name.ljust(widths[0]), *map(str.rjust, counts, widths[1:])]), bold=number == 0 or None)
