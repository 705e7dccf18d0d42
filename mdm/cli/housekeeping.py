"""`mdm housekeeping`."""

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import say


def housekeeping(context: typer.Context) -> None:
    """Remove old working files, which hold personal data, and old sync runs. Plan any retraining that is due."""
    from mdm.admin.housekeeping import tidy
    from mdm.services.hub_lock import load_lock

    hub = open_hub(context)
    with load_lock(hub, wait=True, on_wait=say):
        done = tidy(hub)
    say([*done.notes, f"{done}."])
