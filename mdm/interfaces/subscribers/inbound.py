"""Taking writes from an AMQP queue. A message is acknowledged once it is in the hub's own queue, on disk."""

from collections.abc import Iterator

import pika
from pika.adapters.blocking_connection import BlockingChannel

from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.subscribers.broker import connect, declared, disconnect, faults_reported
from mdm.interfaces.subscribers.health import CourierHealth
from mdm.interfaces.subscribers.inbound_messages import InboundParser
from mdm.interfaces.subscribers.job import CourierJob
from mdm.services.queue.replaying import Replayer
from mdm.services.queue.storage import append
from mdm.store.leases import Lease

_PREFETCH, _MOST_BYTES = 2000, 32 << 20
_WAIT, _GATHER = 0.3, 0.005


class Intake(CourierJob):
    def __init__(self, opened: OpenedHub, name: str, health: CourierHealth, lease: Lease) -> None:
        self._opened, self._health, self._lease = opened, health, lease
        self._settings = opened.hub.config.inbound[name]
        self._reading = InboundParser(opened.hub.config, name, opened.live.bar)
        self._connection: pika.BlockingConnection | None = None
        self._channel: BlockingChannel | None = None
        self._arrived: list[tuple[int, bytes]] = []

    def step(self, *, hurry: bool = False) -> bool:
        queue = self._opened.queue
        self._apply()  # What an earlier process stored and did not live to apply comes first, whatever the broker does.
        with faults_reported(self._settings):
            channel = self._channel or self._open()
            taken = list(self._take(channel))
        if not taken:
            return False
        commands = [command for _, body in taken for command in self._reading.commands(body)]
        self._lease()
        with queue.locked() as (connection, state):
            self._opened.must_be_current()
            append(connection, state, commands)
            self._health.succeeded(connection, len(taken))
        with faults_reported(self._settings):
            channel.basic_ack(taken[-1][0], multiple=True)
        self._apply()
        return True

    def close(self) -> None:
        """The broker takes back whatever was not acknowledged, in its order."""
        disconnect(self._connection)
        self._connection = self._channel = None
        self._arrived.clear()

    def _apply(self) -> None:
        if not self._opened.queue.state().held:
            Replayer(self._opened.queue, lambda: self._opened.live).run(reopen=False)

    def _open(self) -> BlockingChannel:
        name = self._settings.queue
        connection = self._connection = connect(self._settings, self._opened.hub.folder)
        declared(connection, lambda channel, passive: channel.queue_declare(name, passive, durable=True))
        channel = connection.channel()
        channel.basic_qos(prefetch_count=_PREFETCH)
        channel.basic_consume(name, lambda _, sent, __, body: self._arrived.append((sent.delivery_tag or 0, body)))
        with self._opened.queue.database.writing() as store:
            self._health.succeeded(store, 0)
        self._channel = channel
        return channel

    def _take(self, channel: BlockingChannel) -> Iterator[tuple[int, bytes]]:
        known = -1
        while known < len(self._arrived) and sum(len(body) for _, body in self._arrived) < _MOST_BYTES:
            known = len(self._arrived)
            channel.connection.process_data_events(_GATHER if known else _WAIT)
        if not channel.is_open or not channel.consumer_tags:  # The queue was deleted.
            self.close()
        yield from self._arrived
        self._arrived.clear()
