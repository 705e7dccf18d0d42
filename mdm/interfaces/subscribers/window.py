"""The next stretch of the event feed, in whole transactions unless one is very large."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from mdm.store import feed_queries as queries
from mdm.store.database import Connection
from mdm.store.live_queries import fetch

_WHOLE_UP_TO = 1000


class FeedEvent(NamedTuple):
    event_id: int
    transaction_id: int
    entity_id: int
    record_id: int
    kind: str
    other_id: int


class FeedTransaction(NamedTuple):
    transaction_id: int
    kind: str
    actor: str
    committed_at: datetime
    first_event: int | None
    last_event: int | None
    events: list[FeedEvent]
    """Those in the window, which may include some from before its start."""

    @property
    def is_small(self) -> bool:
        return bool(self.first_event and self.last_event and self.last_event - self.first_event < _WHOLE_UP_TO)


def read_window(index: Connection, after: int, size: int) -> list[FeedTransaction]:
    events = _events(index, after, size)
    rows = fetch(index, queries.TRANSACTIONS, {event.transaction_id for event in events})
    found = {row[0]: FeedTransaction._make((*row, [])) for row in rows}
    for event in events:
        found[event.transaction_id].events.append(event)
    window = [found[number] for number in sorted(found)]
    for transaction in window[:1] + window[1:][-1:]:
        first, last = transaction.first_event or 0, transaction.last_event or 0
        if transaction.is_small and len(transaction.events) <= last - first:
            transaction.events[:] = [
                event for event in _events(index, first - 1, last - first + 1) if event.event_id <= last
            ]
    return window


def _events(index: Connection, after: int, most: int) -> Sequence[FeedEvent]:
    return [*map(FeedEvent._make, index.execute(queries.EVENTS_AFTER, {"after": after, "most": most}).all())]
