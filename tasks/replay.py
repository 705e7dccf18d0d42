"""The tasks that replay the queue. A retry goes on where the last attempt ended."""

from pathlib import Path

from mdm.tasks.stage import Progress, stage_task

from mdm.services import queue
from mdm.services.hub import Hub
from mdm.services.queue import Replayed


@stage_task("replay")
def replay(hub: Path) -> Replayed:
    progress = Progress("replay")
    done = queue.replay(Hub.open(hub), progress)
    progress.done(f"{done}; the index is open")
    return done


@stage_task("replay")
def replay_loaded(hub: Path) -> None:
    progress = Progress("replay")
    done = queue.replay_after_load(Hub.open(hub), progress)
    progress.done(f"{done}; the index is open" if done else "skipped, as an operator holds the queue")
