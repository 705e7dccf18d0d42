"""A small person hub and a small product hub, whose rules make their cases certain, and stewards to work on them."""

import json
import shutil
from contextlib import ExitStack

import pytest
import yaml
from starlette.testclient import TestClient

from mdm.api import MasterIndex
from mdm.model.access import Caller
from mdm.store import schema
from mdm.store.cases import CaseFilter, Cases
from mdm.web.app import create_pages
from mdm.web.guard import csrf_token

# `code` links two records for sure, and `hint` sends them to review.
FIELDS = {
    "person": {
        "name": "given_name", "family": "family_name", "born": "birth_date", "street": "address", "zip": "postcode",
        "code": {"type": "identifier", "issuer": "card"}, "hint": "email", "remark": {"type": "string", "match": False},
    },
    "product": {
        "name": "text", "brand": "string", "price": "number", "code": {"type": "identifier", "issuer": "article"},
        "hint": "code", "remark": {"type": "string", "match": False},
    },
}  # fmt: skip
THINGS = {
    "person": [
        ("Marguerite", "Oakhollow", "1961-03-14", "12 Tanner Row", "01852"),
        ("Desmond", "Quillfeather", "1978-11-02", "407 Ferry Lane", "46802"),
        ("Ingrid", "Vasterby", "1990-07-23", "88 Kiln Road", "48910"),
        ("Tobias", "Wrenfield", "1955-01-30", "5 Orchard Close", "45402"),
        ("Priyanka", "Zellweger", "1984-09-09", "2301 Lock Street", "16502"),
        ("Casimir", "Brightwater", "2001-05-17", "64 Foundry Way", "44121"),
    ],
    "product": [
        ("Marguerite drip coffee maker DC1200", "Norvo", "59"),
        ("Desmond cordless hedge trimmer HT2240", "Trelling", "139"),
        ("Ingrid folding treadmill PW900", "Pacewell", "799"),
        ("Tobias reading lamp GL77", "Glimmer", "24"),
        ("Priyanka cast iron skillet SK28", "Hearthly", "41"),
        ("Casimir waterproof rucksack RX35", "Fellgear", "88"),
    ],
}


class World:
    """Thing 0 is the linked records a/0, b/0 and a/0x. Things 1 to 3 are potential duplicates, a/N with b/N."""

    def __init__(self, folder, kind):
        self.folder, self.type, self.master = folder, kind, MasterIndex(folder)
        self.index = self.master.of(kind, Caller("feed", "admin"))

    @classmethod
    def create(cls, folder, kind, database="sqlite:///index.db"):
        rules = [
            {"name": "same code", "when": {FIELDS[kind]["code"]["issuer"]: "exact"}, "then": "merge"},
            {"name": "same hint", "when": {"email" if kind == "person" else "hint": "exact"}, "then": "review"},
        ]
        entity = {
            "fields": FIELDS[kind],
            "children": {"tags": {"fields": {"tag": {"type": "string", "match": False}}}},
            "cleansing": {"rules": [{"field": "name", "required": True}]},
            "matching": {"rules": rules},
        }
        config = {
            "database": database,
            "locale": "us",
            "entity_types": {kind: entity},
            "systems": {"a": {}, "b": {}},
            "sources": {"a": {"system": "a", "entity_type": kind, "path": "a.csv", "id": "id"}},
        }
        folder.mkdir(exist_ok=True)
        (folder / "mdm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        world = cls(folder, kind)
        for name in ("a/0", "b/0", "a/0x"):
            world.put(name, 0, code="7301-5528", remark=f"from {name}")
        for number in (1, 2, 3):
            for system in "ab":
                world.put(f"{system}/{number}", number, hint=f"hint{number}@mail.test")
        for name, role in (("ann", "steward"), ("bob", "steward"), ("rex", "reader")):
            world.master.access.accounts.create(name, [role])
        return world

    def values(self, number):
        return dict(zip(FIELDS[self.type], THINGS[self.type][number], strict=False))

    def put(self, name, number, **changes):
        system, local_id = name.split("/")
        values = self.values(number) | changes
        return self.index.do("put", system=system, local_id=local_id, values=values, layout="fields")

    def record(self, name):
        return self.index.record(*name.split("/"))

    def euid(self, name):
        return self.record(name).euid

    def entity(self, name):
        return self.index.entity(self.euid(name))

    def page(self, name):
        return f"/entities/{self.type}/{self.euid(name)}"

    def together(self, *names):
        return len(set(map(self.euid, names))) == 1

    def cases(self, **wanted):
        with self.master.live.database.reading() as connection:
            return Cases(connection, self.type, "ann").page(CaseFilter(**wanted), 0, 1000)

    def hold_an_update(self):
        self.put("a/4", 4)
        assert self.put("a/4", 5).outcome == "held"

    def reject_a_row(self, original=None):
        row = {"id": "9", **self.values(5), "name": None, "code": "9911-2233"}
        original = original or json.dumps(row, ensure_ascii=False)
        data = {"system": "a", "local_id": "9", "position": 7, "reasons": ["name is missing"], "original": original}
        with self.master.live.database.writing() as connection:
            about = {"reject_id": 1, "transaction_id": 1, "entity_type": self.type, "source": "a"}
            connection.execute(schema.rejects.insert().values(**about, data=data))

    def kill_a_letter(self):
        self.master.hold()
        self.index.put("a", "8", self.values(4) | {"name": "", "code": "8844-6677"})
        self.master.replay()

    def require_approval(self):
        config = yaml.safe_load((self.folder / "mdm.yaml").read_text())
        config["entity_types"][self.type]["stewardship"] = {"second_approver": True}
        (self.folder / "mdm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        self.index = self.master.of(self.type, self.index.caller)


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in FIELDS}
    for kind, folder in folders.items():
        World.create(folder, kind).master.close()
    return folders


def _copy(originals, kind, tmp_path):
    world = World(shutil.copytree(originals[kind], tmp_path / "hub"), kind)
    with world.master:
        yield world


@pytest.fixture(params=list(FIELDS))
def world(request, originals, tmp_path):
    yield from _copy(originals, request.param, tmp_path)


@pytest.fixture
def people(originals, tmp_path):
    yield from _copy(originals, "person", tmp_path)


@pytest.fixture
def people_on_both(database_url, tmp_path):
    world = World.create(tmp_path / "hub", "person", database_url)
    with world.master:
        yield world


@pytest.fixture
def client():
    """`client(master, "ann")` is signed in, and needs no browser."""

    def sign_in(master, name):
        session = master.access.accounts.start_session(name)
        headers = {"x-csrf-token": csrf_token(session)}
        return TestClient(create_pages(master), cookies={"mdm_session": session}, headers=headers)

    return sign_in


@pytest.fixture
def visit(browser, serving):
    """`visit(master, "ann")` is a signed-in tab. A script's error, or a request to another host, fails the test."""
    faults, addresses = [], {}
    with ExitStack() as servers, ExitStack() as tabs:

        def open_tab(master, name, **options):
            if master not in addresses:
                addresses[master] = servers.enter_context(serving(create_pages(master)))
            address = addresses[master]
            context = tabs.enter_context(browser.new_context(base_url=address, **options))
            context.set_default_timeout(60_000)
            session = master.access.accounts.start_session(name)
            context.add_cookies([{"name": "mdm_session", "value": session, "url": address}])
            tab = context.new_page()
            tab.on("pageerror", lambda error: faults.append(str(error)))
            tab.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
            tab.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
            tab.on("response", lambda got: got.status < 500 or faults.append(f"{got.status} {got.url}"))
            return tab

        yield open_tab
    assert not faults
