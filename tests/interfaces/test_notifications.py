"""The `operations` section, and notices by e-mail."""

import email
import json
import re
import smtplib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from mdm.interfaces.notifications import Notice, notify
from mdm.model.errors import ConfigError
from mdm.model.operations import Notify
from mdm.services.hub import read_config, read_operations

FAILURE = Notice(hub="/hubs/a\nBcc: x@example.org", flow="sync", run="sync a", state="Failed", message="It broke.")
HUB = """entity_types: {item: {fields: {name: string}}}
systems: {shop: {}}
sources:
  shop: {system: shop, entity_type: item, path: shop.csv}
  stock: {system: shop, entity_type: item, database: "sqlite:///stock.db", table: stock}
"""


def test_a_failed_webhook_is_not_named_and_does_not_stop_the_e_mail(free_port):
    received = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            received.append(envelope)
            return "250 OK"

    settings = {"server": "127.0.0.1", "port": free_port, "sender": "mdm@example.org", "to": "ops@example.org"}
    (server := Controller(Mailbox(), "127.0.0.1", free_port, ready_timeout=120)).start()
    try:
        both = Notify(webhook=f"http://127.0.0.1:{free_port}/opensesame", email=settings | {"security": "none"})
        (problem,) = notify(both, FAILURE)
        (refusal,) = notify(Notify(email=settings), FAILURE)
    finally:
        server.stop()
    assert "webhook" in problem
    assert "opensesame" not in problem
    assert "SMTPNotSupportedError" in refusal  # By default nothing is sent in the clear.
    (envelope,) = received
    assert envelope.rcpt_tos == ["ops@example.org"]
    message = email.message_from_bytes(envelope.content)
    assert message["Subject"].startswith("mdm: sync failed in /hubs/a")
    assert "It broke." in message.get_payload()


def test_a_chat_service_that_refuses_unknown_members_gets_the_text_alone():
    shown = []

    class StrictChat(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            shown.extend([body["text"]] if list(body) == ["text"] else [])
            self.send_response(200 if shown else 400)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), StrictChat) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert notify(Notify(webhook=f"http://127.0.0.1:{server.server_port}"), FAILURE) == []
        finally:
            server.shutdown()
    assert shown == [FAILURE.text]


def test_whom_to_notify_is_read_from_a_file_that_is_broken_elsewhere(tmp_path):
    (tmp_path / ".env").write_text("HOOK=https://example.org/hook\n")
    (path := tmp_path / "mdm.yaml").write_text("a: [\noperations:\n# Ours\n\n  notify:\n    webhook: ${HOOK}\nb: }\n")
    assert read_operations(path).notify.webhook.get_secret_value() == "https://example.org/hook"


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{workers: dask}", "tcp://host:8786"),
        ("{exchange: 'ftp://host/x'}", "s3://BUCKET"),
        ("{sync: {shopp: {every: 5m}}}", "shop"),
        ("{sync: {shop: {every: 5}}}", "such as 30s"),
        ("{sync: {shop: {every: 0s}}}", "greater than"),
        ("{sync: {shop: {every: 5m, cron: '0 2 * * *'}}}", "Keep one"),
        ("{sync: {shop: {cron: '61 2 * * *'}}}", "minute"),
        ("{sync: {shop: {cron: '* 0 2 * * *'}}}", "0 2 * * *"),
        ("{housekeeping: {cron: '0 2 * * *', timezone: Mars}}", "Europe/London"),
        ("{sync: {stock: {on_arrival: true}}}", "source of files"),
        ("{notify: {webhook: example.org}}", "https://"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, section, message):
    (path := tmp_path / "mdm.yaml").write_text(f"{HUB}operations: {section}\n")
    with pytest.raises(ConfigError, match=f"line 6: operations.*{re.escape(message)}"):
        read_config(path)


@pytest.mark.parametrize(("security", "port"), [("starttls", 587), ("tls", 465)])
def test_the_default_port_is_that_of_the_kind_of_encryption(monkeypatch, security, port):
    asked = []

    def connect(_, host, port):
        asked.append(port)
        raise ConnectionRefusedError

    monkeypatch.setattr(smtplib.SMTP, "connect", connect)
    settings = {"server": "127.0.0.1", "security": security, "sender": "mdm@example.org", "to": "ops@example.org"}
    notify(Notify(email=settings), FAILURE)
    assert asked == [port]
