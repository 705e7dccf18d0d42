"""One plain-text e-mail for each batch, for people to read."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from mdm.interfaces.notifications import send_mail
from mdm.interfaces.subscribers.channel import Channel, DeliveryError
from mdm.interfaces.subscribers.messages import Message, MessageBatch
from mdm.model.operations import Email

_RELATED = {"survivor": "into", "split_from": "from", "reason": "because of:"}


class MailChannel(Channel):
    def __init__(self, settings: Email, name: str) -> None:
        self._settings, self._name = settings, name

    def send(self, batch: MessageBatch) -> None:
        counts = Counter(message["type"].replace("_", " ") for message in batch.messages)
        subject = f"{self._name}: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())}"
        text = "\n\n".join("\n".join(_lines(message)) for message in batch.messages)
        try:
            refused = send_mail(self._settings, subject, text)
        except (OSError, ValueError) as error:
            server = self._settings.server
            raise DeliveryError(f"No e-mail could be sent through {server} ({type(error).__name__}).") from None
        if refused:
            places = ", ".join(str(place) for place, address in enumerate(self._settings.to, 1) if address in refused)
            raise DeliveryError(f"The mail server refused an address of `to`: number {places}.")


def _lines(message: Message) -> Iterator[str]:
    related = (f" {word} {message[name]}" for name, word in _RELATED.items() if name in message)
    subject = f"{message['entity_type']} {message['euid']}" if "euid" in message else "The feed"
    yield f"{subject}: {message['type'].replace('_', ' ')}{''.join(related)}"
    details = {
        "time": message["time"] and f"{message['time'][:19].replace('T', ' ')} UTC",
        "review": message.get("review"),
        "your ids": message.get("local_ids"),
        "records": [f"{record['system']}/{record['local_id']}" for record in message.get("records", ())],
    }
    for name, value in [*details.items(), *(message.get("golden") or {}).items()]:
        if value:
            yield f"    {name}: {_text(value)}"


def _text(value: Any) -> str:
    """On one line, so that a value cannot pass for a change."""
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(member)}" for name, member in value.items() if member)
    return "; ".join(map(_text, value)) if isinstance(value, list) else " ".join(str(value).split())
