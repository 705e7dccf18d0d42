"""`mdm export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mdm.cli.options import open_hub, say


def export(
    context: typer.Context,
    what: Annotated[
        Literal["xref", "golden", "duplicates", "rejects", "labels"], typer.Argument(help="What to write.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Its ending sets the format: .csv, .parquet or .jsonl.")],
    entity: Annotated[str | None, typer.Option(metavar="TYPE", help="One entity type. Default: all.")] = None,
    origins: Annotated[bool, typer.Option("--origins", help="Add each golden value's record and rule.")] = False,
    image: Annotated[bool, typer.Option("--image", help="Read the master image, as for sign-off.")] = False,
) -> None:
    """Write the cross-reference, golden records, potential duplicates, rejects or stewards' labels to a file."""
    from mdm.connectors.output import check_destination, write_table
    from mdm.services.export import export_table

    check_destination(out)
    table = export_table(open_hub(context), what, entity_type=entity, origins=origins, from_image=image)
    write_table(table, out)
    say([f"Wrote {table.height:,} rows to {out}."])
