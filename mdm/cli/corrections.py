"""`mdm corrections`."""

from typing import Annotated

import typer

from mdm.cli.options import open_hub, open_master
from mdm.cli.terminal import say
from mdm.services.system_user import system_user

app = typer.Typer(
    name="corrections", no_args_is_help=True, help="List and withdraw the corrections and discards of rejected rows."
)


@app.command("list")
def list_corrections(context: typer.Context) -> None:
    """Print one JSON object a line, oldest first: its key, the row as it came and as corrected, and by whom."""
    import json

    from mdm.pipelines.intake.corrections import Corrections

    corrections = list(Corrections(open_hub(context)))
    for correction in corrections:
        typer.echo(json.dumps({"key": correction.key} | correction.model_dump(mode="json"), ensure_ascii=False))
    say(["There are no corrections."] * (not corrections))


@app.command()
def withdraw(
    context: typer.Context,
    key: Annotated[str, typer.Argument(metavar="KEY", help="As `mdm corrections list` prints it.")],
) -> None:
    """Make the row a reject again, and put its record back as it was."""
    from mdm.interfaces import corrections

    with open_master(context) as master:
        say(corrections.withdraw(master, corrections.find_correction(master, key), system_user()))
