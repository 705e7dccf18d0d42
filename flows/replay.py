"""Replaying the queue."""

from pathlib import Path

from mdm.flows.operated import hub_flow
from mdm.tasks import replay as tasks

from mdm.services.queue import Replayed


@hub_flow("replay", "replay {hub.name}")
def replay_queue(hub: Path) -> Replayed:
    """Applies the queued writes in order, each once, and reopens the index.

    Args:
        hub: The folder that holds mdm.yaml.
    """
    return tasks.replay(hub)
