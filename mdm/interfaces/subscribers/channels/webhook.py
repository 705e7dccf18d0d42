"""A POST for each batch, signed as Standard Webhooks specifies."""

import hmac
import re
import time
from base64 import b64encode
from datetime import UTC, datetime
from pathlib import Path

import httpx
from pydantic_core import to_json

from mdm.connectors.tls import tls_context
from mdm.interfaces.subscribers.channel import UNTRUSTED, Channel, DeliveryError, TooLargeError
from mdm.interfaces.subscribers.messages import MessageBatch
from mdm.model.subscribers import Webhook

_LONG_ANSWER = 1 << 16


class WebhookChannel(Channel):
    def __init__(self, settings: Webhook, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._client: httpx.Client | None = None

    def send(self, batch: MessageBatch) -> None:
        settings = self._settings
        if not self._client:
            context, seconds = tls_context(self._folder, settings.ca_file), settings.timeout.total_seconds()
            # A proxy of the environment's would read whatever is not encrypted.
            is_encrypted = settings.url.get_secret_value().lower().startswith("https:")
            self._client = httpx.Client(timeout=seconds, verify=context, trust_env=is_encrypted)
        body = to_json({"type": "events", "timestamp": datetime.now(UTC), "events": batch.messages})
        headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        headers |= {"content-type": "application/json"} | _signed(settings.keys, f"msg_{batch.number:016x}", body)
        try:
            with self._client.stream("POST", settings.url.get_secret_value(), content=body, headers=headers) as answer:
                # Reading a short answer keeps the connection. Any other is dropped unread.
                if answer.status_code == 204 or int(answer.headers.get("content-length", _LONG_ANSWER)) < _LONG_ANSWER:
                    for _ in answer.iter_raw():
                        pass
        except httpx.TimeoutException:
            raise DeliveryError(f"The webhook did not answer in {settings.timeout.total_seconds():.0f} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise DeliveryError(f"The webhook {UNTRUSTED}") from None
            in_words = re.sub(r"^\[Errno -?\d+\] ", "", str(error))
            cause = in_words if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise DeliveryError(f"The webhook could not be reached: {cause}.") from None
        if answer.status_code == 413:
            raise TooLargeError("The webhook answered 413: the batch is too large for it.")
        if not answer.is_success:
            wait = answer.headers.get("retry-after", "")
            hint = " Redirects are not followed: give the final address." * answer.is_redirect
            raise DeliveryError(
                f"The webhook answered {answer.status_code}.{hint}", float(wait) if wait.isdecimal() else 0
            )

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None


def _signed(keys: list[bytes], name: str, body: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    signatures = (b64encode(hmac.digest(key, f"{name}.{now}.".encode() + body, "sha256")).decode() for key in keys)
    signature = " ".join(f"v1,{signature}" for signature in signatures)
    return {"webhook-id": name, "webhook-timestamp": now, "webhook-signature": signature}
