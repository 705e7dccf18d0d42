"""Housekeeping."""

from pathlib import Path

from mdm.flows.operated import hub_flow
from mdm.tasks.housekeeping import tidy
from mdm.tasks.stage import Progress

from mdm.admin.housekeeping import Tidied
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock


@hub_flow("housekeeping", "housekeeping {hub.name}")
def housekeeping(hub: Path) -> Tidied:
    """Removes old working files, which hold personal data, and old sync runs. Plans any retraining that is due.

    Args:
        hub: The folder that holds mdm.yaml.
    """
    with load_lock(Hub.open(hub), wait=True, on_wait=Progress("tidy")):
        return tidy(hub)
