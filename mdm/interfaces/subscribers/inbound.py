"""Taking writes from an AMQP queue. A message is acknowledged once it is in the hub's own queue, on disk."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.spec import Basic, BasicProperties

from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.subscribers.broker import connect, declared, disconnect, faults_reported
from mdm.interfaces.subscribers.health import CourierHealth
from mdm.interfaces.subscribers.inbound_messages import InboundParser
from mdm.interfaces.subscribers.job import CourierJob
from mdm.services.queue.replaying import Replayer
from mdm.services.queue.storage import append
from mdm.store.database import Connection
from mdm.store.inbound import count_copies, stored_copies
from mdm.store.leases import Lease

_PREFETCH, _MOST_BYTES = 2000, 32 << 20
_WAIT, _GATHER = 0.3, 0.005


class _Message(NamedTuple):
    tag: int
    body: bytes
    digest: str
    """Of its queue, id and body."""
    has_id: bool
    redelivered: bool


class Intake(CourierJob):
    def __init__(self, opened: OpenedHub, name: str, health: CourierHealth, lease: Lease) -> None:
        self._opened, self._health, self._lease, self._name = opened, health, lease, name
        self._settings = opened.hub.config.inbound[name]
        self._reading = InboundParser(opened.hub.config, name, opened.live.bar)
        self._connection: pika.BlockingConnection | None = None
        self._channel: BlockingChannel | None = None
        self._arrived: list[_Message] = []

    def step(self, *, hurry: bool = False) -> bool:
        queue = self._opened.queue
        self._apply()  # What an earlier process stored and did not live to apply comes first, whatever the broker does.
        with faults_reported(self._settings):
            channel = self._channel or self._open()
            taken = list(self._take(channel))
        if not taken:
            return False
        self._opened.live.follow_ledger()
        commands = {message.tag: self._reading.commands(message.body) for message in taken}
        self._lease()
        with queue.locked() as (connection, state):
            self._opened.must_be_current()
            fresh = _without_repeats(connection, taken)
            append(connection, state, [command for message in fresh for command in commands[message.tag]])
            self._health.succeeded(connection, len(fresh))
        with faults_reported(self._settings):
            channel.basic_ack(taken[-1].tag, multiple=True)
            channel.basic_qos(prefetch_count=_PREFETCH)  # Its answer shows that the acknowledgement has arrived.
        # From now on, the same body with no id is a new message.
        settled = Counter[str]()
        settled.subtract(message.digest for message in taken if not message.has_id)
        with queue.database.writing() as connection:
            count_copies(connection, settled)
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
        channel.basic_consume(name, self._receive)
        with self._opened.queue.database.writing() as store:
            self._health.succeeded(store, 0)
        self._channel = channel
        return channel

    def _receive(self, _: object, delivery: Basic.Deliver, properties: BasicProperties, body: bytes) -> None:
        digest = self._opened.access.key.sign("inbound", f"{self._name}\n{properties.message_id!r}\n{body!r}")
        has_id, redelivered = bool(properties.message_id), bool(delivery.redelivered)
        self._arrived.append(_Message(delivery.delivery_tag or 0, body, digest, has_id, redelivered))

    def _take(self, channel: BlockingChannel) -> Iterator[_Message]:
        known = -1
        while known < len(self._arrived) and sum(len(message.body) for message in self._arrived) < _MOST_BYTES:
            known = len(self._arrived)
            channel.connection.process_data_events(_GATHER if known else _WAIT)
        if not channel.is_open or not channel.consumer_tags:  # The queue was deleted.
            self.close()
        yield from self._arrived
        self._arrived.clear()


def _without_repeats(connection: Connection, messages: Sequence[_Message]) -> list[_Message]:
    """Notes the others as stored. One with no id is a repeat only if the broker sends an unacknowledged copy again."""
    stored, fresh = stored_copies(connection, {message.digest for message in messages}), []
    for message in messages:
        is_repeat = stored[message.digest] > 0 and (message.has_id or message.redelivered)
        stored[message.digest] += 1 if message.has_id else -is_repeat
        fresh += [message] * (not is_repeat)
    count_copies(connection, Counter(message.digest for message in fresh))
    return fresh
