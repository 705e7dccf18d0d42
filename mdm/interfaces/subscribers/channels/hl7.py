"""IHE's update notifications (ITI-10) over MLLP. Each message waits for its ACK."""

import socket
import ssl
from hashlib import sha256
from pathlib import Path

from mdm.connectors.hl7.authorities import Authorities
from mdm.connectors.hl7.message import LARGEST_MESSAGE, Hl7Error, escaped, parse
from mdm.connectors.tls import tls_context
from mdm.interfaces.hl7.mllp import Frames, FramingError
from mdm.interfaces.hl7.replies import encoded, segment
from mdm.interfaces.subscribers.channel import UNTRUSTED, Channel, DeliveryError
from mdm.interfaces.subscribers.messages import Message, MessageBatch
from mdm.model.subscribers import Mllp

_EVENTS = {
    **dict.fromkeys(("created", "updated", "split", "snapshot"), "A31^ADT_A05"),
    **dict.fromkeys(("deactivated", "removed", "erased"), "A29^ADT_A21"),
    "merged": "A40^ADT_A39",
}


class MllpChannel(Channel):
    def __init__(self, settings: Mllp, authorities: Authorities, folder: Path) -> None:
        self._settings, self._authorities, self._folder = settings, authorities, folder
        self._seconds = settings.timeout.total_seconds()

    def send(self, batch: MessageBatch) -> None:
        """A batch has a connection of its own, since receivers close idle ones."""
        where = f"{self._settings.host}:{self._settings.port}"
        if not (messages := [message for message in batch.messages if message["type"] in _EVENTS]):
            return
        try:
            with self._connect() as connection:
                frames = Frames(connection, LARGEST_MESSAGE)
                for message in messages:
                    control_id = sha256(message["id"].encode()).hexdigest()[:20]
                    frames.send(self._notification(message, control_id), self._seconds)
                    if not (answer := frames.receive(self._seconds)):
                        raise DeliveryError(f"{where} closed the connection before it acknowledged a message.")
                    ack = parse(answer[0]).required("MSA")
                    if ack(1) not in ("AA", "CA") or ack(2) != control_id:
                        raise DeliveryError(f"{where} did not accept the message {control_id}.")
        except ssl.SSLCertVerificationError:
            raise DeliveryError(f"{where} {UNTRUSTED}") from None
        except (FramingError, Hl7Error):
            raise DeliveryError(f"{where} answered with something that is no HL7 acknowledgment.") from None
        except OSError as error:
            raise DeliveryError(f"{where} cannot be reached: {error.strerror or 'it did not answer'}.") from None

    def _connect(self) -> socket.socket:
        settings, context = self._settings, None
        if settings.uses_tls:
            context = tls_context(self._folder, settings.ca_file)
            if settings.certificate:
                key = self._folder / settings.key if settings.key else None
                try:
                    context.load_cert_chain(self._folder / settings.certificate, key, password="")
                except OSError:
                    raise DeliveryError("`certificate` and `key` must be PEM files, with no passphrase.") from None
        connection = socket.create_connection((settings.host, settings.port), self._seconds)
        return context.wrap_socket(connection, server_hostname=settings.host) if context else connection

    def _notification(self, message: Message, control_id: str) -> bytes:
        """It has the ids alone. IHE asks for a space in place of the name."""
        event, names = _EVENTS[message["type"]], self._authorities
        numbers = [names.record_number(record["system"], record["local_id"]) for record in message.get("records", ())]
        euid, survivor = names.euid(message["euid"]), message.get("survivor")
        segments = [
            segment("EVN", {1: event[:3], 2: "".join(filter(str.isdigit, (message["time"] or "")[:19])) + "+0000"}),
            segment("PID", {3: names.euid(survivor) if survivor else "~".join([*numbers, euid]), 5: " "}),
            f"MRG|{euid}" if survivor else "PV1||N",
        ]
        receiver = {5: escaped(self._settings.application), 6: escaped(self._settings.facility)}
        return encoded(f"ADT^{event}", receiver | {10: control_id}, segments)
