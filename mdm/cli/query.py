"""`mdm query`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mdm.cli.options import (
    named_values,
    open_hub,
)
from mdm.cli.terminal import printable, say
from mdm.model.counts import count_of

if TYPE_CHECKING:
    import polars as pl

_SHOWN_ROWS = 40


def query(
    context: typer.Context,
    sql: Annotated[
        str, typer.Argument(metavar="SQL", help="A SELECT, the name of a saved query, or - for standard input.")
    ],
    parameters: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="The value of $NAME. Repeatable.")
    ] = None,
    reveal: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Show a sensitive field, SOURCE.COLUMN or all in clear. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the rows. Its ending sets the format.")
    ] = None,
    kind: Annotated[
        Literal["csv", "json", "jsonl", "xml", "parquet"] | None,
        typer.Option("--format", help="For standard output. Default: a table on a terminal, or else csv."),
    ] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="Replaces the time limit. Such as 30s or 10m.")
    ] = None,
    max_rows: Annotated[int | None, typer.Option(metavar="N", min=1, help="Fail if the result has more.")] = None,
    cache: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Take a result up to this old. A statement is not cached without it; 0s runs a saved query afresh.",
        ),
    ] = None,
) -> None:
    """Run a read-only query over the index and the sources. `mdm query "show tables"` lists them."""
    from mdm.connectors.streams import as_bytes, format_of
    from mdm.interfaces.queries.command import run_command, save_result

    if out:
        format_of(out)
    hub = open_hub(context)
    settings = {"reveal": reveal, "timeout": timeout, "max_rows": max_rows, "cache": cache}
    result = run_command(hub, sys.stdin.read() if sql == "-" else sql, named_values(parameters), settings)
    say(result.notes + [f"This result is from the cache, and {result.age} s old."] * bool(result.age))
    if out:
        save_result(hub, result, out)
        say(f"Wrote {count_of(result.rows.height, 'row')} to {out}.")
    elif kind or not sys.stdout.isatty():
        typer.echo(as_bytes(result.rows, kind or "csv"), nl=False)
    else:
        _show(result.rows)


def _show(rows: "pl.DataFrame") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        return Text("" if value is None else printable(str(value)))

    table = Table(box=None)
    for name, kind in rows.schema.items():
        table.add_column(cell(name), justify="right" if kind.is_numeric() else "left", no_wrap=True)
    for row in rows.head(_SHOWN_ROWS).iter_rows():
        table.add_row(*map(cell, row))
    Console(width=10_000).print(table)
    more = f", of which the first {_SHOWN_ROWS} are shown. Pipe it, or use --out, for all" * (rows.height > _SHOWN_ROWS)
    say(f"{count_of(rows.height, 'row')}{more}.")
