"""`mdm view`."""

from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import say

app = typer.Typer(name="view", no_args_is_help=True, help="List, export and publish the named views of mdm.yaml.")


@app.command("list")
def list_(context: typer.Context) -> None:
    """List the views, each with its fields."""
    from mdm.services.views.definition import Lens

    config = open_hub(context).config
    if not config.views:
        say("There are no views. Add one under `views` in mdm.yaml.")
    for lens in (Lens.named(config, name) for name in config.views):
        marks = dict.fromkeys(lens.masked, " (masked)") | dict.fromkeys(lens.revealed, " (revealed)")
        typer.echo(
            f"{lens.name} ({lens.entity_type}): {', '.join(field + marks.get(field, '') for field in lens.fields)}"
        )


@app.command()
def export(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="VIEW", help="Default: all that have the setting `export`.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Ends in .csv, .json, .jsonl, .xml or .parquet. Default: in view-exports/."),
    ] = None,
) -> None:
    """Write views to files now."""
    from mdm.interfaces.views.exporting import export_view, exported_views

    if out and len(names or ()) != 1:
        raise typer.BadParameter("--out takes one view.")
    hub = open_hub(context)
    for name in exported_views(hub, names or ()):
        count, paths = export_view(hub, name, out)
        say(f"Wrote {count:,} rows to {', '.join(map(str, paths))}.")


@app.command()
def publish(context: typer.Context) -> None:
    """Make the database's SQL views agree with mdm.yaml, and print their names."""
    from mdm.services.views.publishing import publish_views

    if not (names := publish_views(open_hub(context))):
        say("No view is published. Give one `sql: true` in mdm.yaml.")
    for name in names:
        typer.echo(name)
