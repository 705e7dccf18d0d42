"""`mdm status`."""

import json
from pathlib import Path

import typer

from mdm.cli.options import (
    AsJson,
    open_hub,
)
from mdm.cli.terminal import print_table, say


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Count what the index holds, and say if a model wants retraining or a server has refused `mdm.yaml`."""
    from mdm.services.refused_settings import HEADLINE, refused_mistake
    from mdm.services.status import index_status

    if mistake := refused_mistake(Path(context.obj)):
        say(f"{HEADLINE} A running server refused it: {mistake}")
    statuses = index_status(hub := open_hub(context))
    if as_json:
        typer.echo(json.dumps({name: each.model_dump() for name, each in statuses.items()}))
        return
    header = ["Entity type", "Records", "Entities", "Rejected", "Potential duplicates", "Queued"]
    print_table(header, [[name, *each.model_dump(exclude={"retraining"}).values()] for name, each in statuses.items()])
    for name, each in statuses.items():
        if each.retraining:
            from mdm.admin.retraining import next_step

            typer.echo(f"\n{name}: {each.retraining} {next_step(hub, name)}")
