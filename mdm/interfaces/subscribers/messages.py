"""What a subscriber is sent.

In `merged`, `deactivated`, `removed` and `erased`, `golden` is null and `records` is empty. Except for `erased`, no
message names an EUID outside the filter: a merge into such an entity is `removed`, and a split from one is `created`.
Messages about an erased entity that were still waiting are dropped.

Three notices have no `euid`, and are always sent. Each has a `reason`:

- `snapshot_begin` and `snapshot_end` have every entity between them. Their reason is `start`, `request`, `load`, `view`
  (the view or filter was edited), `reset` or `restore`.
- `rewound` says that what follows may be older than what you hold. Its reason is `request`, `reset` or `restore`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from mdm.interfaces.subscribers.positions import FeedPosition

Message = dict[str, Any]


class Outgoing(NamedTuple):
    message: Message
    entity_id: int | None
    """None for a notice about the feed itself."""
    then: FeedPosition
    """Where the subscriber stands once it has acknowledged this."""


@dataclass(frozen=True)
class MessageBatch:
    number: int
    """The same whenever the same messages are sent."""
    messages: list[Message]

    @classmethod
    def of(cls, outgoing: Sequence[Outgoing]) -> "MessageBatch":
        messages = [item.message for item in outgoing]
        digest = sha256(" ".join(message["id"] for message in messages).encode()).digest()
        return cls(int.from_bytes(digest[:8]) >> 1, messages)


def envelope(position: FeedPosition, key: int | str, kind: str, entity_type: str) -> Message:
    """What every message has. Its version and time are those of the position's transaction."""
    feed = f"{position.feed:014x}"
    return {
        "id": f"{feed}-{key}",
        "type": kind,
        "feed": feed,
        "entity_type": entity_type,
        "version": position.last_transaction,
        "time": position.committed_at and position.committed_at.isoformat(timespec="microseconds"),
    }
