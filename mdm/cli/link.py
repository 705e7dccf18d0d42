"""`mdm link`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mdm.cli.options import (
    Options,
    named_values,
    open_hub,
)
from mdm.cli.terminal import say


def link(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The rows to look for, in any format that is read.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The same rows with their verdicts. Its ending sets the format.")
    ],
    golden: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Add this golden value to each match. Repeatable.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=COLUMN", help="A field's column. Repeatable. Default: worked out."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="Of the file's dates. Default: worked out.")
    ] = None,
    entity: Annotated[str | None, typer.Option(metavar="TYPE", help="Needed if the hub has several.")] = None,
    option: Options = None,
) -> None:
    """Find each row of a file in the index, and give it its EUID. The index is not changed."""
    from mdm.pipelines.matching.link_file import link_file

    hub, columns, options = open_hub(context), named_values(column), named_values(option)
    counts = link_file(
        hub,
        file,
        out,
        say,
        entity_type=entity,
        columns=columns,
        date_order=date_order,
        golden=golden or (),
        options=options,
    )
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(counts.items()))
    say(f"Wrote {counts.total():,} rows to {out}" + f": {verdicts}" * bool(verdicts) + ".")
