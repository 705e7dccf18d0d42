"""A sync and the queue. It waits for another's hold, and takes one itself when its commit will be long."""

from collections.abc import Iterator
from contextlib import contextmanager

from mdm.pipelines.sync.reading import PostponedError
from mdm.services.hub import Hub
from mdm.services.queue import release as reopen
from mdm.services.queue.holding import is_abandoned, passing_hold
from mdm.services.queue.replaying import Progress
from mdm.services.queue.storage import PASSING, Holder, Queue


def refuse_if_held(queue: Queue) -> None:
    if queue.state().held_by not in (None, *PASSING):
        raise PostponedError("The queue is held. Run `mdm queue replay`, and then try again.")


@contextmanager
def held_for_commit(hub: Hub, queue: Queue, holder: Holder, is_long: bool, progress: Progress) -> Iterator[None]:
    """If the commit is long, writes are queued meanwhile and replayed afterwards."""
    if not is_long:
        yield
        return
    with passing_hold(hub, queue, holder):
        try:
            yield
        finally:
            _reopen(hub, holder, progress)


def release(hub: Hub, queue: Queue, progress: Progress) -> None:
    """Ends a hold that was left by a sync or a rule change that was killed."""
    if (state := queue.state()).held_by and is_abandoned(hub, queue, state):
        _reopen(hub, state.held_by, progress)


def _reopen(hub: Hub, holder: Holder, progress: Progress) -> None:
    if replayed := reopen(hub, holder, progress):
        progress(f"the index is open again: {replayed}")
