"""A mail server on loopback that keeps what it is sent."""

import email
import email.policy
from contextlib import contextmanager

from aiosmtpd.controller import Controller


class Mailbox:
    def __init__(self, port):
        self.mails = []
        self.settings = {
            "server": "127.0.0.1", "port": port, "security": "none", "sender": "m@example.org", "to": "ops@example.org"
        }  # fmt: skip

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def running_mailbox(port):
    (server := Controller(mailbox := Mailbox(port), "127.0.0.1", port, ready_timeout=120)).start()
    try:
        yield mailbox
    finally:
        server.stop()
