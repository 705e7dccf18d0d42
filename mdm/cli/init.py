"""`mdm init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.options import (
    Entity,
    IdColumn,
    Locale,
    Options,
    OrganizationIs,
    Unique,
    named_values,
)
from mdm.cli.terminal import say


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make the hub in.")],
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE", help="Files, quoted patterns, URLs of files or databases, or an object.xml."),
    ] = None,
    id_column: IdColumn = None,
    entity: Entity = None,
    unique: Unique = False,
    organization_is: OrganizationIs = None,
    locale: Locale = None,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The index's postgresql:// URL. Default: SQLite, in the hub's folder."),
    ] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A source database's table. Repeatable. Default: found.")
    ] = None,
    query: Annotated[str | None, typer.Option(metavar="SQL", help="Read a source database through this.")] = None,
    option: Options = None,
    connection: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For a server, such as key_file=FILE. Repeatable.")
    ] = None,
) -> None:
    """Make a hub, with a commented mdm.yaml worked out from the sources."""
    from mdm.admin.init.new_hub import init_hub
    from mdm.pipelines.intake.discovery import SourceOptions

    source_options = SourceOptions(named_values(option), named_values(connection), table or (), query)
    made = init_hub(
        folder,
        files or [],
        id_column=id_column,
        entity=entity,
        unique=unique,
        organization_is=organization_is,
        locale=locale,
        database=database,
        source_options=source_options,
    )
    for line in made.notes:
        typer.echo(line)
    following = "Check it" if made.hub.config.sources else "Add its systems and sources"
    say(f"Wrote {folder / 'mdm.yaml'}. {following}, then run: mdm --hub {shlex.quote(str(folder))} load")
