"""A small hub with subscribers, and a consumer that knows nothing but what it is sent."""

import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from exports import export_table
from standardwebhooks import Webhook

from mdm.api import MasterIndex
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.interfaces.subscribers.status import read_standings

SECRET = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cy0wMTIzNDU2Nzg5"
FIELDS = {
    "given": "given_name", "family": "family_name", "born": "birth_date",
    "ssn": {"type": "identifier", "issuer": "ssn"}, "street": "address", "zip": "postcode", "phone": "phone",
    "tier": {"type": "code", "match": False},
}  # fmt: skip
PEOPLE = {
    "ann": ("Annika", "Quillfeather", "1961-03-27", "536-22-8174", "12 Larch Road", "02139", "(617) 253-4481", "gold"),
    "bob": ("Robert", "Okonkwo", "1988-11-02", "419-70-3356", "900 Harbor Avenue", "98126", "(206) 684-7712", "gold"),
    "cy": ("Cyrus", "Vandermölen", "1975-06-14", "287-45-9021", "5 Mill Lane", "60614", "(312) 744-5000", "plain"),
}


class Consumer:
    """Applies messages as docs/how-to/subscribers.md says."""

    def __init__(self):
        self.messages, self.held, self.versions, self.stale = [], {}, {}, set()

    def apply(self, message):
        self.messages.append(message)
        if message["type"] == "snapshot_begin":
            self.stale = set(self.held)
        elif message["type"] == "snapshot_end":
            self.held = {euid: message for euid, message in self.held.items() if euid not in self.stale}
        elif "records" in message:
            self.stale.discard(message["euid"])
            self.held.pop(message["euid"], None)
            if message["type"] in ("snapshot", "created", "updated", "split"):
                self.held[message["euid"]] = message

    @property
    def xref(self):
        return sorted(
            (r["system"], r["local_id"], euid) for euid, message in self.held.items() for r in message["records"]
        )

    def take(self):
        """The messages since the last call."""
        messages, self.messages = self.messages, []
        return messages


class Receiver(Consumer):
    """A webhook that checks signatures with the standard's own library. `answer` may give another status than 204."""

    def __init__(self, certificate=None):
        super().__init__()
        self.requests, self.answer, lock, receiver = [], lambda events: 204, threading.Lock(), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                events = Webhook(SECRET).verify(body, dict(self.headers))["events"]
                status = receiver.answer(events)
                with lock:
                    receiver.requests.append((self.headers, events, status))
                    for event in events if status in (204, 504) else ():  # 504: it was applied, but the answer is lost.
                        receiver.apply(event)
                self.send_response(status)
                self.send_header("retry-after", "1800" if status == 429 else "")
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.server.handle_error = lambda *_: None  # A sender that is killed hangs up.
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}/hook"
        self.settings = {"webhook": {"url": url, "secret": SECRET}}


class Office:
    def __init__(self, folder, url=None):
        self.folder, self.master = folder, None
        if not (folder / "mdm.yaml").exists():
            config = {"locale": "us", "entity_types": {"person": {"fields": FIELDS}}, "systems": {"a": {}, "b": {}}}
            folder.mkdir()
            (folder / "mdm.yaml").write_text(yaml.safe_dump(config | {"database": url}, sort_keys=False))
        self.master = MasterIndex(folder, actor="tester")
        self.index = self.master["person"]

    def configure(self, **sections):
        config = yaml.safe_load((self.folder / "mdm.yaml").read_text()) | sections
        (self.folder / "new.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        (self.folder / "new.yaml").replace(self.folder / "mdm.yaml")

    def subscribe(self, **subscribers):
        self.configure(subscribers=subscribers)
        assert list(self.master.hub.config.subscribers) == list(subscribers)
        return self.deliver()

    def values(self, person, **changes):
        return dict(zip(FIELDS, PEOPLE[person], strict=True)) | changes

    def put(self, name, person, **changes):
        return self.index.put(*name.split("/"), self.values(person, **changes)).euid

    def deliver(self):
        """The problems, by name."""
        return {route.name: problem for route, problem in Dispatcher(self.master).catch_up().items() if problem}

    def standing(self, name):
        return next(standing for standing in read_standings(self.master.opened) if standing.name == name)

    @property
    def xref(self):
        return sorted(export_table(self.master.hub, "xref").select("system", "local_id", "euid").rows())


@pytest.fixture
def open_office(tmp_path):
    offices = []

    def make(url=None, folder=None):
        offices.append(Office(folder or tmp_path / "office", url))
        return offices[-1]

    yield make
    for office in offices:
        office.master.close()


@pytest.fixture
def office(open_office):
    return open_office()


@pytest.fixture
def make_receiver():
    receivers = []
    yield lambda certificate=None: receivers.append(Receiver(certificate)) or receivers[-1]
    for receiver in receivers:
        receiver.server.shutdown()
        receiver.server.server_close()


@pytest.fixture
def receiver(make_receiver):
    return make_receiver()


@pytest.fixture
def consumer():
    return Consumer()


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "Gave up waiting"
            time.sleep(0.02)

    return wait
