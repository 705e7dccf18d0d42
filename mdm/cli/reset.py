"""`mdm reset`."""

import typer

from mdm.cli.options import Yes, open_hub
from mdm.cli.terminal import confirm, say


def reset(context: typer.Context, yes: Yes = False) -> None:
    """Delete all that the index holds, so that it can be loaded again. Its EUIDs are never issued again."""
    from mdm.admin.reset import describe_loss, reset_index

    hub = open_hub(context)
    if not yes:
        say(f"This deletes {describe_loss(hub)}, with all history. It cannot be undone.")
        confirm("reset", "Nothing was deleted.")
    reset_index(hub)
    say("The index is empty. `mdm load` fills it again, with new EUIDs.")
    say("If systems are sending changes, run `mdm queue hold` now: a load needs the index to stay empty.")
