"""A persistent message for each change, on a topic exchange. A batch is one transaction of the broker's."""

from pathlib import Path

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pydantic_core import to_json

from mdm.interfaces.subscribers.broker import connect, declared, disconnect, faults_reported
from mdm.interfaces.subscribers.channel import Channel, DeliveryError
from mdm.interfaces.subscribers.messages import MessageBatch
from mdm.model.subscribers import Topic


class TopicChannel(Channel):
    def __init__(self, settings: Topic, name: str, folder: Path) -> None:
        self._settings, self._name, self._folder = settings, name, folder
        self._connection: pika.BlockingConnection | None = None
        self._channel: BlockingChannel | None = None
        self._returned: list[str] = []

    def send(self, batch: MessageBatch) -> None:
        settings = self._settings
        with faults_reported(settings):
            channel = self._channel or self._open()
            self._returned.clear()
            for message in batch.messages:
                properties = pika.BasicProperties(
                    content_type="application/json", delivery_mode=2, message_id=message["id"], type=message["type"]
                )
                key = f"{self._name}.{message['entity_type']}.{message['type']}"
                channel.basic_publish(settings.exchange, key, to_json(message), properties, settings.unrouted == "wait")
            channel.tx_commit()
            channel.connection.process_data_events(0)  # The broker returns messages before it confirms the commit.
        if self._returned:
            raise DeliveryError(
                f"No queue is bound to the exchange {settings.exchange} for {self._returned[0]}. "
                "Bind one, or set `queue` or `unrouted: drop`."
            )

    def close(self) -> None:
        disconnect(self._connection)
        self._connection = self._channel = None

    def _open(self) -> BlockingChannel:
        exchange, queue = self._settings.exchange, self._settings.queue
        connection = self._connection = connect(self._settings, self._folder)
        declared(
            connection, lambda channel, passive: channel.exchange_declare(exchange, "topic", passive, durable=True)
        )
        channel = connection.channel()
        if queue:
            declared(connection, lambda channel, passive: channel.queue_declare(queue, passive, durable=True))
            channel.queue_bind(queue, exchange, f"{self._name}.#")
        channel.add_on_return_callback(lambda _, returned, *__: self._returned.append(str(returned.routing_key)))
        channel.tx_select()
        self._channel = channel
        return channel
