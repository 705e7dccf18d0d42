"""Holding the queue. Writers look at the hold under the index's lock, so none commits once one of these returns."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from mdm.services.erasure_ledger.sharing import share_ledger
from mdm.services.hub import Hub
from mdm.services.queue.storage import PASSING, Holder, Queue, QueueState
from mdm.store.counters import read_counters
from mdm.store.leases import try_lease
from mdm.store.models import is_empty
from mdm.store.queue import queue_state as state_table
from mdm.store.rows import change_rows

_LONG_COMMIT = "long commit"


def queue_state(hub: Hub) -> QueueState:
    with Queue.open(hub) as queue:
        return queue.state()


def hold(hub: Hub, holder: Holder = "operator") -> None:
    with Queue.open(hub) as queue:
        hold_queue(queue, holder)


def hold_queue(queue: Queue, holder: Holder = "operator") -> None:
    """An operator takes over a sync's hold, so that it outlasts the sync. Any other hold stays whose it is."""
    queue.state()
    with queue.locked() as (connection, state):
        if state.held_by in (None, *PASSING):
            change_rows(connection, state_table, {"held_by": holder})
        if state.held:
            return
    with queue.index.writing() as connection:
        read_counters(connection, lock=True)  # Waits for a write that was let in before the hold.


@contextmanager
def passing_hold(hub: Hub, queue: Queue, holder: Holder) -> Iterator[None]:
    """Holds the queue under a lease that ends with the process. A hold that outlasts this block is abandoned."""
    while True:
        with try_lease(queue.database, hub.work, _LONG_COMMIT) as lease:
            if lease:
                hold_queue(queue, holder)
                yield
                return
        time.sleep(0.05)  # Another long commit has it, or for an instant `is_abandoned`.


def is_abandoned(hub: Hub, queue: Queue, state: QueueState) -> bool:
    """Whether the queue is held for a commit that is no longer running. Anyone may then replay it."""
    if state.held_by not in PASSING:
        return False
    with try_lease(queue.database, hub.work, _LONG_COMMIT) as lease:
        return lease is not None and queue.state().held_by in PASSING


def hold_for_load(hub: Hub) -> None:
    """Holds the queue if the index is empty, so that it stays empty until the load has filled it."""
    with Queue.open(hub) as queue:
        share_ledger(hub, queue.index)  # The load leaves out the rows that any folder has erased.
        if not hub.config.sources or queue.state().held_by == "load":
            return
        with queue.index.writing() as connection:
            read_counters(connection, lock=True)
            if is_empty(connection):
                queue.set_holder("load")
