"""A sync and the queue. It waits for another's hold, and takes one itself when its commit will be long."""

from collections.abc import Callable

from mdm.pipelines.sync.reading import PostponedError
from mdm.services.hub import Hub
from mdm.services.queue import release as reopen
from mdm.services.queue.storage import PASSING, Queue


def refuse_if_held(queue: Queue) -> None:
    if queue.state().held_by not in (None, *PASSING):
        raise PostponedError("The queue is held. Run `mdm queue replay`, and then try again.")


def release(hub: Hub, queue: Queue, progress: Callable[[str], None]) -> None:
    """Needs the hub's lock, so that the hold is the caller's own or was left by a sync that was killed."""
    if (holder := queue.state().held_by) in PASSING and holder and (replayed := reopen(hub, holder, progress)):
        progress(f"the index is open again: {replayed}")
