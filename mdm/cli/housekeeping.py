"""`mdm housekeeping`."""

import typer

from mdm.cli.options import open_hub, say


def housekeeping(context: typer.Context) -> None:
    """Remove old working files, which hold personal data, and old sync runs."""
    from mdm.services.housekeeping import tidy
    from mdm.services.load_lock import load_lock

    hub = open_hub(context)
    with load_lock(hub, wait=True):
        done = tidy(hub)
    say([*done.notes, f"{done}."])
