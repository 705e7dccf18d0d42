"""`mdm reset`."""

import sys
from typing import Annotated

import typer

from mdm.cli.options import open_hub, say
from mdm.model.errors import MdmError


def reset(
    context: typer.Context, yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False
) -> None:
    """Delete all that the index holds, so that it can be loaded again. Its EUIDs are never issued again."""
    from mdm.services.operating.reset import describe_loss, reset_index

    hub = open_hub(context)
    if not yes:
        say([f"This deletes {describe_loss(hub)}, with all history. It cannot be undone."])
        if not sys.stdin.isatty():
            raise MdmError("Nothing was deleted. Add --yes to confirm.")
        if typer.prompt("Type the word reset to confirm", err=True) != "reset":
            raise MdmError("Nothing was deleted.")
    reset_index(hub)
    say(["The index is empty. `mdm load` fills it again, with new EUIDs."])
    say(["If systems are sending changes, run `mdm queue hold` now: a load needs the index to stay empty."])
