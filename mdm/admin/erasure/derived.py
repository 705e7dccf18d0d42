"""The hub's working files, reports and scheduled exports, all of which can be made again.

Keep a new cache under `work/`, or in memory on `OpenedHub`, and an erasure clears it with the rest.
"""

import fcntl
import shutil
from contextlib import ExitStack

from mdm.interfaces.views.exporting import remove_exports
from mdm.pipelines.intake.cleanse import Readings
from mdm.services.hub import Hub

RESTORING = ".restoring-"
"""How the name of a restore's scratch folder starts."""

_WITHOUT_VALUES = ("load.html", "exchange-id", Readings.FILE)


def clear_derived(hub: Hub) -> int:
    """Gives the number of files deleted. Needs the hub's lock."""
    for killed in hub.folder.glob(f"{RESTORING}*"):
        shutil.rmtree(killed, ignore_errors=True)
    with ExitStack() as stack:
        for path in hub.work.glob("search/*.lock"):  # A server may be saving its copy.
            fcntl.flock(stack.enter_context(path.open("w")), fcntl.LOCK_EX)
        # Each folder of `work/` by itself, as it may be a link to a larger disk.
        folders = [hub.reports, *(entry for entry in hub.work.iterdir() if entry.is_dir())]
        found = [*hub.work.iterdir(), *(path for folder in folders for path in folder.rglob("*"))]
        files = [
            path for path in found if not (path.is_dir() or path.suffix == ".lock" or path.name in _WITHOUT_VALUES)
        ]
        for path in files:
            path.unlink(missing_ok=True)
    return len(files) + len(remove_exports(hub))
