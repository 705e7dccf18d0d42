"""`mdm status`."""

import json

import typer

from mdm.cli.options import (
    AsJson,
    open_hub,
)
from mdm.cli.terminal import print_table


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Count what the index holds."""
    from mdm.services.status import index_status

    counts = {name: status.model_dump() for name, status in index_status(open_hub(context)).items()}
    if as_json:
        typer.echo(json.dumps(counts))
    else:
        header = ["Entity type", "Records", "Entities", "Rejected", "Potential duplicates", "Queued"]
        print_table(header, [[name, *numbers.values()] for name, numbers in counts.items()])
