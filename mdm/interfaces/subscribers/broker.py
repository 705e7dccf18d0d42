"""A connection to an AMQP 0-9-1 broker, such as RabbitMQ."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pika
from pika import exceptions
from pika.adapters.blocking_connection import BlockingChannel
from pika.adapters.utils.connection_workflow import AMQPConnectorException

from mdm.connectors.tls import tls_context
from mdm.interfaces.subscribers.channel import UNTRUSTED, DeliveryError
from mdm.model.subscribers import Broker

# Its faults are reported as errors. Its own log would add tracebacks, and may quote a message.
logging.getLogger("pika").propagate = False

_SECONDS = 30
_NOT_FOUND = 404


def connect(settings: Broker, folder: Path) -> pika.BlockingConnection:
    try:
        parameters = pika.URLParameters(settings.url.get_secret_value())
    except (ValueError, TypeError, SyntaxError):
        raise DeliveryError("The broker's url should have the form amqps://USER:PASSWORD@HOST:PORT/VHOST.") from None
    parameters.blocked_connection_timeout = _SECONDS
    if parameters.ssl_options:
        parameters.ssl_options = pika.SSLOptions(tls_context(folder, settings.ca_file), parameters.host)
    return pika.BlockingConnection(parameters)


def disconnect(connection: pika.BlockingConnection | None) -> None:
    if connection:
        with suppress(exceptions.AMQPError, OSError):
            connection.close()


def declared(connection: pika.BlockingConnection, declare: Callable[[BlockingChannel, bool], object]) -> None:
    """Makes an exchange or a queue only if it is missing, so that one with arguments of its own is left alone."""
    try:
        with connection.channel() as channel:
            declare(channel, True)
    except exceptions.ChannelClosedByBroker as error:
        if error.reply_code != _NOT_FOUND:
            raise
        with suppress(exceptions.ChannelClosedByBroker):  # pika raises it once more.
            connection.process_data_events(0)
        with connection.channel() as channel:
            declare(channel, False)


@contextmanager
def faults_reported(settings: Broker) -> Iterator[None]:
    where = f"The broker at {settings.where}"
    try:
        yield
    except (exceptions.ProbableAuthenticationError, exceptions.ProbableAccessDeniedError):
        raise DeliveryError(f"{where} refused the user, password or virtual host.") from None
    except (exceptions.ChannelClosedByBroker, exceptions.ConnectionClosedByBroker) as error:
        raise DeliveryError(f"{where} answered {error.reply_code}: {error.reply_text}.") from None
    except (exceptions.AMQPError, AMQPConnectorException, OSError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in repr(error):
            raise DeliveryError(f"{where} {UNTRUSTED}") from None
        raise DeliveryError(f"{where} could not be reached ({type(error).__name__}).") from None
