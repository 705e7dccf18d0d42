"""Sending one subscriber its messages, a batch at a time. Its position moves only once a batch is acknowledged."""

import time
from collections.abc import Sequence

from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.subscribers.audience import Audience
from mdm.interfaces.subscribers.channel import Channel, CopyLostError, TooLargeError
from mdm.interfaces.subscribers.composing import EVENTS_A_CHANGE, compose, due_notices
from mdm.interfaces.subscribers.health import CourierHealth
from mdm.interfaces.subscribers.job import CourierJob
from mdm.interfaces.subscribers.ledger import note_acknowledged, note_try
from mdm.interfaces.subscribers.messages import MessageBatch, Outgoing
from mdm.interfaces.subscribers.positions import FeedPosition, advance, enrol
from mdm.store.accounts import users
from mdm.store.counters import read_counters
from mdm.store.leases import Lease
from mdm.store.models import is_empty
from mdm.store.rows import read_column

_FRESH_SECONDS = 2
"""Messages that have waited longer are made again, in case their entity has been erased or the view changed."""
_IDLE_SECONDS = 20


class Delivery(CourierJob):
    def __init__(self, opened: OpenedHub, name: str, health: CourierHealth, lease: Lease) -> None:
        self._index, self._store = opened.live.database, opened.access.database
        self._audience, self._health, self._lease = Audience(opened.hub.config, name), health, lease
        self._channel = _channel(opened, self._audience)
        self._size = self._audience.settings.batch_size
        self._sent_at, self._opened = float("-inf"), opened
        self._has_followed = False

    def step(self, *, hurry: bool = False) -> bool:
        # Whoever holds the queue may keep the database to themselves for long.
        if self._audience.follows and not self._opened.queue.state().held:
            self._opened.followers.catch_up(hurry=hurry or not self._has_followed)
            self._has_followed = True
        position = enrol(self._index, self._store, self._audience)
        if not self._is_due(position, hurry):
            if time.monotonic() > self._sent_at + _IDLE_SECONDS:
                self.close()
            return False
        outgoing, end = compose(self._index, self._audience, position, self._size, self._people())
        start, deadline = position, time.monotonic() + _FRESH_SECONDS
        while outgoing:
            # A batch that failed is sent again as it was, under the same id, however much has gathered since.
            size = min(position.unanswered or self._size, self._size)
            batch, outgoing = outgoing[:size], outgoing[size:]
            if not (moved := self._deliver(position, batch)) or time.monotonic() > deadline:
                return True
            position = moved
        if (end := end._replace(unanswered=0)) != position:
            with self._store.writing() as connection:
                if advance(connection, position, end):
                    self._health.succeeded(connection, 0)
        return end != start

    def close(self) -> None:
        self._channel.close()

    def _is_due(self, position: FeedPosition, hurry: bool) -> bool:
        if position.rewound or position.snapshot:
            return True
        with self._index.glancing() as connection:
            waiting = read_counters(connection).last_event - position.last_event
            if not waiting and self._audience.follows and not is_empty(connection):
                waiting = len(due_notices(connection, self._audience, position, EVENTS_A_CHANGE * self._size))
        rested = time.monotonic() >= self._sent_at + self._audience.settings.rest.total_seconds()
        return waiting != 0 and (hurry or rested or not 0 < waiting < EVENTS_A_CHANGE * self._size)

    def _people(self) -> set[str]:
        if not self._audience.system:
            return set()
        with self._store.glancing() as connection:
            return set(read_column(connection, users.c.name))

    def _deliver(self, position: FeedPosition, outgoing: Sequence[Outgoing]) -> FeedPosition | None:
        """None if the position has been moved some other way."""
        batch, then = MessageBatch.of(outgoing), outgoing[-1].then._replace(unanswered=0)
        self._lease()
        with self._store.writing() as connection:
            if not advance(connection, position, position._replace(unanswered=len(outgoing))):
                return None
            note_try(self._store, connection, self._audience, batch, outgoing)
        try:
            self._channel.send(batch)
        except TooLargeError:
            if len(outgoing) == 1:
                raise
            self._size = len(outgoing) // 2
            return None
        except CopyLostError:
            with self._store.writing() as connection:
                advance(connection, position, position.afresh("start"))
            return None
        self._sent_at = time.monotonic()
        with self._store.writing() as connection:
            moved = advance(connection, position, then)
            note_acknowledged(connection, batch)
            self._health.succeeded(connection, len(outgoing))
        return then if moved else None


def _channel(opened: OpenedHub, audience: Audience) -> Channel:
    """Each is imported only by the hubs that use it."""
    settings, name, folder = audience.settings, audience.name, opened.hub.folder
    if settings.webhook:
        from mdm.interfaces.subscribers.channels.webhook import WebhookChannel

        return WebhookChannel(settings.webhook, folder)
    if settings.amqp:
        from mdm.interfaces.subscribers.channels.topic import TopicChannel

        return TopicChannel(settings.amqp, name, folder)
    if settings.mllp:
        from mdm.connectors.hl7.authorities import Authorities
        from mdm.interfaces.subscribers.channels.hl7 import MllpChannel

        return MllpChannel(settings.mllp, Authorities(opened.hub.config), folder)
    if settings.email:
        from mdm.interfaces.subscribers.channels.mail import MailChannel

        return MailChannel(settings.email, name)
    if settings.database:
        from mdm.interfaces.subscribers.channels.tables import TablesChannel

        return TablesChannel(
            settings.database, list(audience.lens.members), folder, audience.groupings, links=bool(audience.relations)
        )
    if settings.files and settings.files.updates:
        from mdm.interfaces.subscribers.channels.updates import UpdatesChannel

        return UpdatesChannel(settings.files, audience, opened)
    from mdm.interfaces.subscribers.channels.files import FilesChannel

    assert settings.files
    return FilesChannel(settings.files, name, folder)
