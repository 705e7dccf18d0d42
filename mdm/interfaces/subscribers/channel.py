"""What every channel has in common."""

from mdm.interfaces.subscribers.messages import MessageBatch
from mdm.model.errors import MdmError

UNTRUSTED = (
    "has a certificate that is not trusted, has expired or is another host's. "
    "For an authority of your own, set `ca_file`."
)


class DeliveryError(MdmError):
    """The other side did not take the batch. The message holds no secret and none of its answer."""

    def __init__(self, problem: str, wait: float = 0) -> None:
        super().__init__(problem)
        self.wait = wait
        """The seconds for which it asked to be left alone."""


class TooLargeError(DeliveryError):
    """A smaller batch may do."""


class CopyLostError(MdmError):
    """The subscriber has nothing to apply changes to, and needs a snapshot."""


class Channel:
    def send(self, batch: MessageBatch) -> None:
        """Returns only once the other side has stored every message."""
        raise NotImplementedError

    def close(self) -> None:
        """The next `send` connects again."""
