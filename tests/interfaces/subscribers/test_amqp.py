"""Topics out and queues in, on RabbitMQ."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pika
import pytest

from mdm.interfaces.subscribers import inbound
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.services.access.masks import MASK

pytestmark = pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")


@pytest.fixture(scope="module")
def broker_urls(tmp_path_factory, certificate):
    """Plain, and with TLS. The node, and the port mapper that Erlang needs, listen on loopback ports of their own."""
    server, epmd = Path("/usr/lib/rabbitmq/bin/rabbitmq-server"), shutil.which("epmd")
    if not server.exists() or not epmd:
        pytest.skip("RabbitMQ is not installed: install the system package `rabbitmq-server`")
    home, password = tmp_path_factory.mktemp("rabbitmq"), uuid.uuid4().hex
    with ExitStack() as held:
        port, secure, mapper, peers = (
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in "1234"
        )
    settings = [f"listeners.tcp.1 = 127.0.0.1:{port}", "default_user = mdm", f"default_pass = {password}"]
    settings += [f"listeners.ssl.1 = 127.0.0.1:{secure}"]
    settings += [f"ssl_options.{name} = {certificate}" for name in ("cacertfile", "certfile", "keyfile")]
    (home / "rabbitmq.conf").write_text("\n".join([*settings, "disk_free_limit.absolute = 1MB", ""]))
    (home / "plugins").write_text("[].")
    variables = {
        "NODENAME": "mdm@localhost", "DIST_PORT": peers, "CONFIG_FILE": home / "rabbitmq.conf",
        "CONF_ENV_FILE": home / "none", "ENABLED_PLUGINS_FILE": home / "plugins", "MNESIA_BASE": home / "data",
        "LOG_BASE": home / "log",
        "SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
    }  # fmt: skip
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "ERL_EPMD_PORT": str(mapper)}
    env |= {"ERL_EPMD_ADDRESS": "127.0.0.1"} | {f"RABBITMQ_{name}": str(value) for name, value in variables.items()}
    url, deadline = f"amqp://mdm:{password}@127.0.0.1:{port}", time.monotonic() + 300
    with ExitStack() as stack, (home / "output").open("w") as output:
        for command in ([epmd], [server]):
            options = {"stdout": output, "stderr": output, "stdin": subprocess.DEVNULL, "start_new_session": True}
            process = stack.enter_context(subprocess.Popen(command, env=env, cwd=home, **options))
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        while True:
            with suppress(pika.exceptions.AMQPError), pika.BlockingConnection(pika.URLParameters(url)):
                break
            assert process.poll() is None, (home / "output").read_text()
            assert time.monotonic() < deadline, "RabbitMQ did not start"
            time.sleep(0.2)
        yield url, f"amqps://mdm:{password}@127.0.0.1:{secure}"


@pytest.fixture
def broker(broker_urls):
    return broker_urls[0]


@pytest.fixture
def channel(broker):
    with pika.BlockingConnection(pika.URLParameters(broker)) as connection:
        (channel := connection.channel()).confirm_delivery()
        yield channel


def drain(channel, queue):
    return list(iter(lambda: channel.basic_get(queue, auto_ack=True), (None, None, None)))


def test_a_topic_keeps_messages_back_until_a_queue_is_bound(office, broker, channel, consumer):
    bus = {"amqp": {"url": broker, "exchange": "master"}}
    own_queue = {"amqp": bus["amqp"] | {"queue": "all"}}
    choosy = {"amqp": bus["amqp"] | {"unrouted": "drop"}}
    office.subscribe(bus=bus, own=own_queue, choosy=choosy)
    ann = office.put("a/1", "ann")
    unbound = "No queue is bound to the exchange master for bus.person.created."
    assert office.deliver() == {"bus": f"{unbound} Bind one, or set `queue` or `unrouted: drop`."}
    for queue, pattern in (("late", "bus.#"), ("merges", "choosy.*.merged")):
        channel.queue_declare(queue)
        channel.queue_bind(queue, "master", pattern)
    office.index.merge(ann, office.put("a/2", "bob"))
    assert office.deliver() == {}
    for sent, properties, body in drain(channel, "late"):
        consumer.apply(message := json.loads(body))
        assert (properties.message_id, properties.delivery_mode) == (message["id"], 2)
        assert sent.routing_key == f"bus.person.{message['type']}"
    assert [message["type"] for message in consumer.messages] == ["created", "created", "merged", "updated"]
    assert consumer.xref == office.xref
    assert (len(drain(channel, "all")), len(drain(channel, "merges"))) == (4, 1)

    office.index.erase(ann)
    assert office.deliver() == {}
    erasures = drain(channel, "late")
    assert {sent.routing_key for sent, _, _ in erasures} == {"bus.person.erased"}
    for _, _, body in erasures:
        consumer.apply(json.loads(body))
    assert consumer.held == {}


def test_nothing_passes_over_tls_unless_the_brokers_certificate_is_right(office, broker_urls, channel, certificate):
    def deliver(**settings):
        office.configure(inbound={"his": settings | {"queue": "tls-in", "system": "a"}})
        return office.subscribe(bus={"amqp": settings | {"queue": "tls-out"}})

    url, ca_file = broker_urls[1], str(certificate)
    office.put("a/1", "ann")
    channel.queue_declare("tls-in")
    channel.basic_publish("", "tls-in", json.dumps({"local_id": "2", "values": office.values("bob")}))
    for problems in (deliver(url=url), deliver(url=url.replace("127.0.0.1", "localhost"), ca_file=ca_file)):
        assert ["certificate that is not trusted" in problem for problem in problems.values()] == [True, True], problems
    assert deliver(url=url, ca_file=ca_file) == {}
    sent = [json.loads(body).get("golden") for *_, body in drain(channel, "tls-out")]
    assert [message["given"] for message in sent if message] == ["Annika", "Robert"]


def test_an_erased_person_does_not_come_back_as_a_dead_letter(office, broker, channel):
    office.index.erase(office.put("a/1", "ann"))
    office.configure(inbound={"his": {"url": broker, "queue": "erased", "system": "a"}})
    channel.queue_declare("erased")
    channel.basic_publish("", "erased", json.dumps({"local_id": "1", "values": office.values("ann"), "reason": "Ann"}))
    assert office.deliver() == {}
    (letter,) = office.master.dead_letters()
    assert (letter.command.local_id, letter.command.values, letter.command.reason) == ("", {}, None)
    assert "has been erased" in letter.problem


def test_a_refused_password_is_named_and_not_shown(office, broker):
    office.configure(inbound={"his": {"url": broker.replace("mdm:", "mdm:opensesame"), "queue": "x"}})
    problem = office.deliver()["his"]
    assert ("refused the user" in problem, "opensesame" in problem) == (True, False)


def test_inbound_writes_are_applied_in_order_and_poison_goes_to_the_dead_letters(
    database_url, open_office, broker, channel
):
    office, queue = open_office(database_url), uuid.uuid4().hex
    channel.queue_declare(queue, durable=True, arguments={"x-max-length": 1000})
    office.configure(inbound={"his": {"url": broker, "queue": queue, "system": "a"}})
    ann, bob = ({"local_id": number, "values": office.values(name)} for number, name in ((1, "ann"), ("2", "bob")))
    poison = {
        b"\xff\x00 536-22-8174": "not JSON",
        b"[" * 50 + b"]" * 50: "nested deeper",
        b"7": "must be a JSON object",
        json.dumps({"local_id": "3"}).encode(): "values: Field required",
        json.dumps(ann | {"Quillfeather": 1}).encode(): "no members but kind",
        json.dumps(ann | {"kind": "merge"}).encode(): "kind: Input should be",
        json.dumps(ann | {"system": "b"}).encode(): "only the records of a",
        json.dumps({"local_id": "1", "values": office.values("ann", ssn=MASK)}).encode(): "the mask",
        json.dumps({"kind": "delete", "local_id": "99"}).encode(): "no record with that local id",
    }
    later = {"changes": [bob, ann | {"values": office.values("ann", tier="tin")}, {"kind": "delete", "local_id": "2"}]}
    for body in (json.dumps(ann).encode(), *poison, b"\xef\xbb\xbf" + json.dumps(later).encode()):
        channel.basic_publish("", queue, body)
    assert office.deliver() == {}
    assert [name for _, name, _ in office.xref] == ["1"]
    assert office.index.record("a", "1").values["tier"] == "tin"
    assert office.index.history(office.xref[0][2])[0].actor == "amqp:his"
    letters = office.master.dead_letters()
    assert [reason in letter.problem for reason, letter in zip(poison.values(), letters, strict=True)] == [True] * 9
    assert letters[0].command.values == {"message": "\\xff\x00 536-22-8174"}
    assert not [letter for letter in letters if "8174" in letter.problem or "Quill" in letter.problem]
    assert (drain(channel, queue), office.standing("his").messages) == ([], 11)


def test_a_message_is_acknowledged_only_once_it_is_stored(office, broker, channel, monkeypatch):
    office.configure(inbound={"his": {"url": broker, "queue": "writes"}})
    assert office.deliver() == {}
    channel.basic_publish("", "writes", json.dumps({"system": "b", "local_id": "1", "values": office.values("ann")}))

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(inbound, "append", full)
        assert office.deliver() == {"his": "No space left on device."}
    office.master.hold()
    assert office.deliver() == {}
    assert (drain(channel, "writes"), office.master.backlog()["person"].queued) == ([], 1)
    office.master.replay()
    assert office.index.record("b", "1").values["given"] == "Annika"


def test_a_running_hub_passes_a_write_from_one_queue_to_another_and_outlives_a_deleted_one(
    office, broker, channel, wait_until
):
    office.configure(
        inbound={"his": {"url": broker, "queue": "from-his", "system": "a"}},
        subscribers={"bus": {"amqp": {"url": broker, "queue": "to-bus"}}},
    )
    (dispatcher := Dispatcher(office.master)).start()
    try:
        for number, person in enumerate(("ann", "bob"), 1):
            wait_until(lambda: channel.queue_declare("from-his", durable=True).method.consumer_count)
            channel.basic_publish("", "from-his", json.dumps({"local_id": number, "values": office.values(person)}))
            wait_until(lambda number=number: office.standing("bus").messages == number)
            channel.queue_delete("from-his")
    finally:
        dispatcher.stop()
    assert [json.loads(body)["golden"]["given"] for *_, body in drain(channel, "to-bus")] == ["Annika", "Robert"]


def test_a_message_that_comes_again_does_not_overwrite_a_later_correction(office, broker, channel, monkeypatch):
    office.configure(inbound={"his": {"url": broker, "queue": "again", "system": "a"}})
    assert office.deliver() == {}
    body = json.dumps({"local_id": "1", "values": office.values("ann", tier="tin")})

    def tier_after_correction_and(*message_ids):
        office.index.put("a", "1", office.values("ann", tier="gold"))
        for message_id in message_ids:
            channel.basic_publish("", "again", body, pika.BasicProperties(message_id=message_id))
        assert office.deliver() == {}
        return office.index.record("a", "1").values["tier"]

    channel.basic_publish("", "again", body)
    with monkeypatch.context() as patch:
        patch.setattr(pika.channel.Channel, "basic_ack", lambda *_, **__: 1 / 0)
        assert "his" in office.deliver()
    assert tier_after_correction_and() == "gold"
    assert drain(channel, "again") == []
    assert [tier_after_correction_and(name) for name in (None, "m1", "m1", "m2")] == ["tin", "tin", "gold", "tin"]
