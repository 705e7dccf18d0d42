"""`mdm export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mdm.cli.options import (
    Options,
    named_values,
    open_hub,
)
from mdm.cli.terminal import say


def export(
    context: typer.Context,
    what: Annotated[
        Literal[
            "xref", "golden", "records", "matches", "duplicates", "suspects", "rejects", "labels", "groups", "flat"
        ],
        typer.Argument(
            metavar="WHAT",
            help="The cross-reference, golden records, records with their EUIDs, assumed matches, potential "
            "duplicates, entities that look wrong, rejected rows, stewards' judgements, households, or records in "
            "the flat format.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .parquet, .jsonl or, for rejects, .xlsx.")],
    entity: Annotated[str | None, typer.Option(metavar="TYPE", help="One entity type. Default: all.")] = None,
    origins: Annotated[bool, typer.Option("--origins", help="Add each golden value's record and rule.")] = False,
    image: Annotated[bool, typer.Option("--image", help="Read the master image, as for sign-off.")] = False,
    option: Options = None,
) -> None:
    """Write a table of the index, or of the image that awaits sign-off. Nothing is masked."""
    from mdm.interfaces.export.files import export_file

    if what == "flat":
        from mdm.interfaces.export.flat import export_flat

        if image or origins:
            raise typer.BadParameter("a flat file takes neither --image nor --origins.")
        say(export_flat(open_hub(context), out, entity, named_values(option)))
        return
    if option:
        raise typer.BadParameter("only a flat file takes --option.")
    say(f"Wrote {export_file(open_hub(context), what, out, entity, origins, image):,} rows to {out}.")
