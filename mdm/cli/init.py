"""`mdm init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.options import Entity, IdColumn, Locale, Unique, say


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make the hub in.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="CSV or Parquet files. Each is one system, named after it."),
    ] = None,
    id_column: IdColumn = None,
    entity: Entity = None,
    unique: Unique = False,
    locale: Locale = None,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="A postgresql:// URL. Default: SQLite, in the hub's folder.")
    ] = None,
) -> None:
    """Make a hub, with a commented mdm.yaml worked out from the files."""
    from mdm.services.init import init_hub

    made = init_hub(
        folder, files or [], id_column=id_column, entity=entity, unique=unique, locale=locale, database=database
    )
    for line in made.notes:
        typer.echo(line)
    following = "Check it" if files else "Add its systems and sources"
    say([f"Wrote {folder / 'mdm.yaml'}. {following}, then run: mdm --hub {shlex.quote(str(folder))} load"])
