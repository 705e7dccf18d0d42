"""Where each subscriber stands in the feed, and the ways to move it other than by delivering."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from mdm.interfaces.subscribers.audience import Audience
from mdm.services.hub import CONFIG_NAME
from mdm.store import schema
from mdm.store.audit import take_turn
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.deliveries import subscriptions
from mdm.store.followers import last_notice
from mdm.store.history_ranges import last_before, last_id
from mdm.store.models import is_empty
from mdm.store.rows import add_rows, change_rows, read_column, read_rows, read_value

_CLOCK_TICK = timedelta(milliseconds=20)
"""A file's time may lag by so much."""


class FeedPosition(NamedTuple):
    """A row of `mdm_subscriptions`. A snapshot shows the index as `last_transaction` left it."""

    subscriber: str
    feed: int
    last_event: int
    last_transaction: int
    committed_at: datetime | None
    scope: str
    rewound: str | None = None
    snapshot: str | None = None
    snapshot_after: int | None = None
    unanswered: int = 0
    last_notice: int | None = None

    def afresh(self, snapshot: str | None, rewound: str | None = None) -> "FeedPosition":
        """In a new feed. A notice or a snapshot that it was still owed is not lost."""
        owed = self._replace(rewound=rewound or self.rewound, snapshot=snapshot or self.snapshot)
        return owed._replace(feed=secrets.randbits(56), snapshot_after=None, unanswered=0)


def committed_at(index: Connection, transaction_id: int) -> datetime | None:
    return (
        None
        if is_empty(index)
        else read_value(index, schema.transactions.c.committed_at, transaction_id=transaction_id)
    )


def at_head(index: Connection, audience: Audience) -> FeedPosition:
    last = read_counters(index)
    time = committed_at(index, last.last_transaction)
    head = FeedPosition(audience.name, 0, last.last_event, last.last_transaction, time, audience.scope)
    return with_notices_until(index, head).afresh(None)


def with_notices_until(index: Connection, position: FeedPosition) -> FeedPosition:
    """Past the notices that tell of its last event, or of earlier ones."""
    return position._replace(last_notice=None if is_empty(index) else last_notice(index, position.last_event))


def back_to(index: Connection, position: FeedPosition, transaction_id: int) -> FeedPosition:
    event = min(last_id(index, schema.events, transaction_id), position.last_event)
    time = committed_at(index, transaction_id)
    earlier = position._replace(last_event=event, last_transaction=transaction_id, committed_at=time)
    return with_notices_until(index, earlier)


def _first(index: Connection, audience: Audience) -> FeedPosition:
    """From when `mdm.yaml` was saved, so that it misses nothing that was written before a sender first ran."""
    head = at_head(index, audience)
    if is_empty(index):
        return head
    saved = datetime.fromtimestamp((audience.lens.config.folder / CONFIG_NAME).stat().st_ctime, UTC)
    loaded = max(read_column(index, schema.loads.c.committed_at), default=None)
    number = last_before(index, max(saved, loaded or saved) + _CLOCK_TICK)
    start = back_to(index, head, number) if number < head.last_transaction else head
    return start.afresh(audience.snapshot_for("start") if audience.settings.start == "snapshot" and number else None)


def read_position(store: Connection, subscriber: str) -> FeedPosition | None:
    return next((FeedPosition(**row) for row in read_rows(store, subscriptions, subscriber=subscriber)), None)


def advance(store: Connection, old: FeedPosition, new: FeedPosition) -> bool:
    """False if an operator or another process has moved it since it was read."""
    unmoved = {
        name: getattr(old, name) for name in ("subscriber", "feed", "last_event", "snapshot_after", "last_notice")
    }
    return bool(change_rows(store, subscriptions, new._asdict(), **unmoved))


def move(
    index: Database, store: Database, audience: Audience, step: Callable[[Connection, FeedPosition], FeedPosition]
) -> FeedPosition:
    """Applies `step` to the subscriber's position, which is first made if the subscriber is new."""
    while True:
        with store.writing() as connection, index.reading() as reading:
            take_turn(connection, f"subscriber {audience.name}")
            if not (old := read_position(connection, audience.name)):
                add_rows(connection, subscriptions, (old := _first(reading, audience))._asdict())
            if advance(connection, old, new := step(reading, old)):
                return new


def enrol(index: Database, store: Database, audience: Audience, *, rescope: bool = True) -> FeedPosition:
    """With `rescope`, one whose view or filter has changed is owed a snapshot: what it holds is out of date."""

    def rescoped(reading: Connection, old: FeedPosition) -> FeedPosition:
        if old.scope == audience.scope or not rescope:
            return old
        return with_notices_until(reading, old._replace(scope=audience.scope)).afresh(audience.snapshot_for("view"))

    with store.glancing() as connection:
        position = read_position(connection, audience.name)
    return position if position and position.scope == audience.scope else move(index, store, audience, rescoped)
