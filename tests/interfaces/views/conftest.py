"""A small hub with views and queries on each database, shared by a module's tests, and its API in this process."""

import sqlite3
import uuid
from contextlib import closing, contextmanager
from types import SimpleNamespace

import psycopg
import pytest
from fastapi.testclient import TestClient

from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub
from mdm.store.audit import entries, subjects

CONFIG = """
locale: us
entity_types:
  person:
    fields:
      given: given_name
      family: family_name
      born: birth_date
      ssn: {type: identifier, issuer: ssn}
      city: city
      state: region
      phone: phone
      income: {type: number, match: false}
      note: {type: text, match: false}
    children:
      cards: {fields: {kind: {type: code, match: false}, number: identifier, issued: {type: date, match: false}}}
    survivorship: {systems: [clinic, lab], fields: {phone: union}, as_typed: all}
systems: {clinic: {}, lab: {date_order: dmy}}
sources:
  clinic:
    system: clinic
    entity_type: person
    path: clinic.csv
    id: id
    children: {cards: [{kind: card, number: card_no, issued: card_on}]}
  lab: {system: lab, entity_type: person, path: lab.csv, id: id}
access:
  roles:
    researcher: {permissions: [read], hides: [born]}
views:
  ohio:
    where: {state: OH}
    fields: [given, family, born, ssn, phone, cards]
    local_ids: [lab]
    sql: true
    export: {every: 1d, formats: [csv, xml]}
  secret-everyone: {reveal: [ssn], mask: [phone], local_ids: all, sql: true}
query_sources:
  orders: {database: "sqlite:///orders.db", table: orders, types: {amount: decimal, placed: date}, sensitive: [pin]}
queries:
  orders_of:
    sql: |
      SELECT euid, o.item, o.amount FROM orders o JOIN xref x ON (x.system, x.local_id) = (o.system, o.customer)
      WHERE x.euid = $euid AND placed >= $since ORDER BY item
    parameters: {euid: euid, since: {type: date, default: 2000-01-01}}
    cache: 1h
  numbers: {sql: "SELECT ssn, born FROM person WHERE family = 'Quigley'", reveal: ssn}
  stewards_only: {sql: "SELECT CAST(family AS INTEGER) FROM person", roles: steward}
"""
FIELDS = ("given", "family", "born", "ssn", "city", "state", "phone", "income")
ANN = ("Annabel", "Quigley", "1961-03-14", "212-34-5671", "Dayton", "OH", "(937) 461-2278", "$1,200.50")
RECORDS = {
    "clinic/C1": (*ANN, {"card": "gold", "card_no": "77123", "card_on": "3 Feb 2020"}),
    "lab/L1": (ANN[0], "Formerly", *ANN[2:6], "(937) 461-9900", None, {}),
    "lab/L2": (
        "William",
        "Smith",
        "02/11/1984",
        "431-87-1902",
        "Akron",
        "oh",
        None,
        "12,5",
        {"note": "=1+1 <b>&\x00\r"},
    ),
    "clinic/C3": ("Chloé", "Smith", "02/11/1999", "563-21-8834", "Salem", "OR", "(503) 362-9140", "n/a", {}),
}
ORDERS = [
    ("clinic", "C1", "splint", "12.50", "2024-01-05", "212-34-5671", "4417"),
    ("lab", "L1", "assay", "7.25", "2019-06-01", "212-34-5671", None),
    ("lab", "C1", "stray", "1", "2024-02-01", None, None),
    ("lab", "L2", "swab", "3", "2024-03-01", None, "9902"),
]


@contextmanager
def _world(folder, database=None):
    (folder / "mdm.yaml").write_text(CONFIG)
    (folder / "clinic.csv").write_text(
        "id,family,ssn,card,card_no,card_on,balance\nC1,Quigley,212-34-5671,gold,77123,,90\n"
    )
    with closing(sqlite3.connect(folder / "orders.db")) as orders, orders:
        orders.execute("CREATE TABLE orders (system, customer, item, amount, placed, buyer_ssn, pin)")
        orders.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?)", ORDERS)
    hub = Hub.open(folder).with_database(database) if database else Hub.open(folder)
    with MasterIndex(folder) as master, TestClient(create_app(master), base_url="http://testserver/api/v1") as client:
        people = master["person"]
        for name, (*values, more) in RECORDS.items():
            people.put(*name.split("/"), dict(zip(FIELDS, values, strict=True)) | more)
        ann, other = people.record("clinic", "C1").euid, people.record("lab", "L1").euid
        if ann != other:
            people.merge(ann, other)

        def token(role):
            return {"Authorization": f"Bearer {create_token(hub, uuid.uuid4().hex, role)}"}

        def last_audit():
            with master.access.database.reading() as connection:
                row = connection.execute(entries.select().order_by(entries.c.entry_id.desc())).first()
                named = connection.execute(subjects.select().where(subjects.c.entry_id == row.entry_id))
                return row.action, row.what, {record.euid for record in named}

        bill, chloe = people.record("lab", "L2").euid, people.record("clinic", "C3").euid
        yield SimpleNamespace(
            hub=hub, master=master, people=people, client=client, token=token, last_audit=last_audit,
            ann=ann, bill=bill, chloe=chloe,
        )  # fmt: skip


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def world(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    if request.param == "sqlite":
        with _world(folder) as made:
            yield made
        return
    server, name = request.getfixturevalue("postgres_server"), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        with _world(folder, f"{server}/{name}") as made:
            yield made
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The same on SQLite alone, for what does not depend on the database."""
    with _world(tmp_path_factory.mktemp("queries")) as made:
        yield made
