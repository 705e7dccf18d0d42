"""E-mail, tables and files, each against a real server. And the settings."""

import email
import email.policy
import json
import re

import pytest
import sqlalchemy
from aiosmtpd.controller import Controller
from mail_server import running_mailbox

from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.model.errors import ConfigError
from mdm.services.access.masks import MASK
from mdm.services.hub import Hub


def test_e_mail_gathers_changes_and_waits_for_its_server(office, free_port, wait_until):
    received = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    office.put("a/0", "bob")
    settings = {"server": "127.0.0.1", "port": free_port, "security": "none", "sender": "m@example.org"}
    office.subscribe(desk={"email": settings | {"to": "desk@example.org"}, "every": "1h"})
    cy, ann = office.put("a/1", "cy", tier="x\nBcc: y@example.org"), office.put("a/2", "ann")
    office.index.merge(cy, ann)
    assert "No e-mail could be sent" in office.deliver()["desk"]
    (server := Controller(Mailbox(), "127.0.0.1", free_port, ready_timeout=120)).start()
    (dispatcher := Dispatcher(office.master)).start()
    try:
        wait_until(lambda: received)
        office.index.unmerge(ann)
        wait_until(lambda: office.standing("desk").state == "current" and office.standing("desk").waiting_events)
    finally:
        dispatcher.stop()
        server.stop()
    (mail,) = received
    text = mail.get_content()
    assert mail["Subject"] == "mdm: desk: 2 created, 1 merged, 1 updated"
    assert f"person {ann}: merged into {cy}" in text
    assert ("Vandermölen" in text, "Okonkwo" in text, "9021" in text, "\nBcc" in text) == (True, False, False, False)


@pytest.mark.parametrize("kind", ["sqlite", "postgres_url", "mariadb_url"])
def test_tables_are_kept_current(office, request, kind):
    url = f"sqlite:///{office.folder}/copy.db" if kind == "sqlite" else request.getfixturevalue(kind)
    engine = sqlalchemy.create_engine(url.replace("mariadb:", "mariadb+pymysql:"), poolclass=sqlalchemy.NullPool)

    def run(statement):
        with engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return sorted(map(tuple, result)) if result.returns_rows else None

    run("CREATE TABLE theirs (euid VARCHAR(64))")
    if kind == "postgres_url":  # Nothing can then be deleted from a table that has no key.
        run("CREATE PUBLICATION everything FOR ALL TABLES")
    ann = office.put("a/1", "ann")
    office.configure(views={"v": {"fields": ["family", "ssn"], "local_ids": "all"}})
    copy = {"database": {"url": url, "table": "people"}, "view": "v"}
    problems = office.subscribe(copy=copy, wrong={"database": {"url": url, "table": "theirs"}})
    assert list(problems) == ["wrong"]
    assert "was not made by this hub" in problems["wrong"]

    bob, cy = office.put("a/x", "bob"), office.put("a/X", "cy", family="'); DROP TABLE people; -- 𝔘")
    office.index.merge(ann, bob)
    office.subscribe(copy=copy)
    assert run("SELECT x.system, local_id, euid FROM people_xref x") == office.xref
    assert run("SELECT euid, ssn FROM people") == [(ann, MASK), (cy, MASK)]
    assert run(f"SELECT family FROM people WHERE euid = '{cy}'") == [("'); DROP TABLE people; -- 𝔘",)]

    office.configure(views={"v": {"fields": ["tier"], "where": {"tier": "gold"}, "local_ids": "all"}})
    assert office.deliver() == {}
    assert run("SELECT euid, tier, family FROM people") == [(ann, "gold", None)]

    run("DROP TABLE people")
    office.put("a/X", "cy", tier="gold")
    assert office.deliver() == {}
    assert run("SELECT euid FROM people") == [(ann,), (cy,)]
    assert run("SELECT x.system, local_id, euid FROM people_xref x") == office.xref


@pytest.mark.parametrize("place", ["sftp", "here"])
def test_files_appear_whole_and_in_order(office, consumer, request, place):
    if place == "sftp":
        server = request.getfixturevalue("sftp_server")
        folder, files = server.folder / "outbox", {"path": f"{server.url}/outbox", "connection": server.connection}
    else:
        folder, files = office.folder / "outbox", "outbox"
    ann = office.put("a/1", "ann")
    astray = files | {"path": f"{server.url}/no/outbox"} if place == "sftp" else str(office.folder.parent / "no/outbox")
    problems = office.subscribe(batch={"files": files, "batch": 4, "paused": True}, astray={"files": astray})
    assert "no/outbox cannot be written to" in problems["astray"]
    office.index.merge(ann, office.put("a/2", "bob"))
    office.put("b/3", "cy")
    assert office.subscribe(batch={"files": files, "batch": 4}) == {}
    names = sorted(folder.iterdir())
    assert [bool(re.fullmatch(r"batch-\d{8}T\d{12}Z\.jsonl", name.name)) for name in names] == [True, True]
    for line in (line for name in names for line in name.read_text().splitlines()):
        consumer.apply(json.loads(line))
    assert consumer.xref == office.xref


def test_each_kind_of_subscriber_is_told_of_an_erasure(office, consumer, receiver, free_port):
    url, outbox = f"sqlite:///{office.folder}/copy.db", office.folder / "outbox"
    with running_mailbox(free_port) as mailbox:
        copy = {"database": {"url": url, "table": "people"}}
        office.put("a/2", "bob")
        office.subscribe(crm=receiver.settings, desk={"email": mailbox.settings}, copy=copy, batch={"files": "outbox"})
        ann = office.put("a/1", "ann")
        assert office.deliver() == {}
        assert ann in receiver.held
        office.index.erase(ann)
        assert office.deliver() == {}
    for line in (line for file in sorted(outbox.iterdir()) for line in file.read_text().splitlines()):
        consumer.apply(json.loads(line))
    for subscriber in (receiver, consumer):
        assert ([subscriber.messages[-1][name] for name in ("type", "euid")], subscriber.xref) == (
            ["erased", ann],
            office.xref,
        )
    text = mailbox.mails[-1].get_content()
    assert (f"person {ann}: erased" in text, "Quillfeather" in text) == (True, False)
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        for table in ("people", "people_xref"):
            assert connection.exec_driver_sql(f"SELECT euid FROM {table}").all() == [office.xref[0][2:]]


def test_a_webhook_over_tls_is_sent_nothing_unless_its_certificate_is_right(office, make_receiver, certificate):
    receiver = make_receiver(certificate)
    unknown = receiver.settings["webhook"]
    trusted = unknown | {"ca_file": str(certificate)}
    another_host = trusted | {"url": trusted["url"].replace("127.0.0.1", "localhost")}
    office.put("a/1", "ann")
    problems = office.subscribe(unknown={"webhook": unknown}, another_host={"webhook": another_host})
    assert ["certificate that is not trusted" in problem for problem in problems.values()] == [True, True]
    assert receiver.requests == []
    assert office.subscribe(unknown={"webhook": trusted}) == {}
    assert receiver.xref == office.xref != []


def test_a_webhook_in_clear_goes_through_no_proxy(office, make_receiver, monkeypatch):
    receiver, proxy = make_receiver(), make_receiver()
    monkeypatch.setenv("http_proxy", proxy.settings["webhook"]["url"])
    monkeypatch.setenv("no_proxy", "")
    office.put("a/1", "ann")
    assert office.subscribe(crm=receiver.settings) == {}
    assert (receiver.xref, proxy.requests) == (office.xref, [])


HOOK = {"url": "https://crm.example.org/hook", "secret": "whsec_" + "A" * 32}


@pytest.mark.parametrize(
    ("subscriber", "problem"),
    [
        ({}, "needs exactly one of: webhook, amqp"),
        ({"webhook": HOOK | {"secret": "opensesame"}}, r"webhook\.secret: must be whsec_"),
        ({"webhook": HOOK | {"url": "http://crm.example.org/opensesame"}}, "in clear"),
        ({"webhook": HOOK | {"url": "crm.example.org/opensesame"}}, "starts with https://"),
        ({"webhook": HOOK | {"headers": {"key": "opensesame\nx: y"}}}, "one line"),
        ({"amqp": {"url": "amqp://me:opensesame@mq.example.org"}}, "in clear"),
        ({"webhook": HOOK, "events": ["merge"]}, "Did you mean 'merged'"),
        ({"webhook": HOOK, "view": "sales"}, "no view 'sales'"),
        ({"webhook": HOOK, "system": "c"}, "no system 'c'"),
        ({"webhook": HOOK, "echo": "all"}, "needs 'system'"),
        ({"webhook": HOOK, "where": {"teir": "gold"}}, "Did you mean 'tier'"),
        ({"database": {"url": "sqlite:///x.db", "table": "mdm_records"}}, "no first mdm_"),
        ({"database": {"url": "sqlite:///x.db", "table": "t"}, "events": "merged"}, "out of date"),
        ({"files": "sftp://me:opensesame@host/in"}, r"files: holds a password"),
        ({"files": "s3://bucket/in"}, "must be a folder"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_no_secret(tmp_path, subscriber, problem):
    hub = {"entity_types": {"item": {"fields": {"tier": "code"}}}, "subscribers": {"crm": subscriber}}
    (tmp_path / "mdm.yaml").write_text(json.dumps(hub, indent=1))
    with pytest.raises(ConfigError, match=rf"line \d+: subscribers\.crm.*{problem}") as raised:
        Hub.open(tmp_path)
    assert "opensesame" not in str(raised.value)
