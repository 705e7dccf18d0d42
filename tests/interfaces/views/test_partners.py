import csv
import io
import json
import re

import polars as pl
import pytest
from lxml import etree
from sqlalchemy import event

from mdm.interfaces.views import reading
from mdm.services.access.masks import MASK


@pytest.fixture
def partner(world):
    headers = world.token("view:ohio")
    return lambda path, method="GET", **options: world.client.request(method, path, headers=headers, **options)


def found(partner, **body):
    answer = partner("/views/ohio/search", "POST", json=body).json()
    assert answer["total"] == len(answer["entities"])
    return [entity["euid"] for entity in answer["entities"]]


def test_a_partner_gets_the_views_entities_and_fields(world, partner):
    assert partner(f"/views/ohio/entities/{world.ann}").json() == {
        "euid": world.ann, "given": "Annabel", "family": "Quigley", "born": "1961-03-14", "ssn": MASK,
        "phone": ["(937) 461-2278", "(937) 461-9900"],
        "cards": [{"kind": "gold", "number": MASK, "issued": "3 Feb 2020"}],
        "records": [{"system": "lab", "local_id": "L1"}],
    }  # fmt: skip
    assert world.last_audit() == ("view", "view ohio", {world.ann})
    first = partner("/views/ohio/entities?limit=1").json()
    rest = partner(f"/views/ohio/entities?after={first['next']}").json()
    assert [entity["euid"] for entity in first["entities"] + rest["entities"]] == [world.ann, world.bill]
    assert rest["next"] is None
    assert [view["name"] for view in partner("/views").json()["views"]] == ["ohio"]


def test_every_other_route_refuses_a_partner_and_names_nothing(world, partner):
    for route in world.client.app.routes:
        if route.rule.permission and not route.path.startswith("/api/v1/views"):
            path = re.sub(r"{[\w:]+}", "1", route.path.replace("{entity_type}", "person"))
            answer = partner(f"http://testserver{path}", min(route.methods))
            assert (answer.status_code, "This token reads only /api/v1/views/ohio." in answer.text) == (403, True), path


def test_an_error_is_the_same_whether_or_not_the_thing_exists(world, partner):
    assert partner(f"/views/ohio/entities/{world.chloe}").json() == partner("/views/ohio/entities/0000099999").json()
    assert partner("/views/secret-everyone").json() == partner("/views/secret-nobody").json()
    assert "secret" not in partner("/views/secret-everyon/entities").text
    refusals = [partner("/views/ohio/search", "POST", json={"fields": {name: "x"}}) for name in ("city", "ssn", "xyzw")]
    assert {(refusal.status_code, refusal.json()["detail"]) for refusal in refusals} == {
        (422, "This view cannot be searched by that field. Valid choices: born, given, family, phone.")
    }


def test_search_matches_only_what_the_view_shows(world, partner):
    for text in ("annabel quigly", "937-461-9900", "1961", "L1", "lab/L1", world.ann):
        assert found(partner, q=text) == [world.ann], text
    assert found(partner, q="smith") == found(partner, fields={"born": "1984-11-02"}, mode="exact") == [world.bill]
    # A masked field, a hidden one, a value that did not survive, a hidden local id, an entity outside the view.
    for text in ("212-34-5671", "77123", "dayton", "formerly", "C1", "chloe", world.chloe):
        assert found(partner, q=text) == [], text
    assert found(partner, q="annabel dayton", mode="exact") == found(partner, q="annabel akron", mode="exact") == []


def test_a_view_follows_changes_and_merges(world, partner):
    values = {"given": "Zebulon", "family": "Vance", "state": "OH"}
    assert found(partner, q="vance") == []
    euid = world.people.put("clinic", "C9", values).euid
    assert found(partner, q="vance") == [euid]
    world.people.put("clinic", "C9", values | {"state": "TX"})
    assert found(partner, q="vance") == []
    world.people.put("clinic", "C9", values)
    world.people.merge(world.bill, euid)
    assert partner(f"/views/ohio/entities/{euid}").json()["euid"] == world.bill
    world.people.delete("clinic", "C9")
    assert found(partner, q="vance") == []


def test_a_view_gives_a_role_no_field_that_it_may_not_see(world):
    def shown(role):
        row = world.client.get(f"/views/secret-everyone/entities/{world.ann}", headers=world.token(role)).json()
        return row["ssn"], row["born"], row["phone"]

    assert shown("researcher") == (MASK, MASK, [MASK, MASK])
    assert shown("view:secret-everyone") == shown("steward") == ("212-34-5671", "1961-03-14", [MASK, MASK])
    assert world.last_audit() == ("reveal", "view secret-everyone: ssn", {world.ann})
    hits = world.client.get("/views/secret-everyone/search?q=1961", headers=world.token("researcher")).json()
    assert hits["total"] == 0


@pytest.mark.parametrize("view", ["ohio", "secret-everyone"])
def test_every_format_holds_the_same_rows(world, view, monkeypatch):
    monkeypatch.setattr(reading, "FRAME_ROWS", 2)
    headers = world.token(f"view:{view}")
    rows = world.client.get(f"/views/{view}/entities", headers=headers).json()["entities"]
    body = {
        kind: world.client.get(f"/views/{view}?format={kind}", headers=headers).content
        for kind in ("json", "jsonl", "csv", "xml", "parquet")
    }
    assert world.last_audit()[1].startswith(f"view {view}: {len(rows)} entities")
    assert json.loads(body["json"]) == list(map(json.loads, body["jsonl"].splitlines())) == rows
    assert pl.read_parquet(body["parquet"]).to_dicts() == rows
    cells = list(csv.DictReader(io.StringIO(body["csv"].decode(), newline="")))
    assert [(cell["euid"], json.loads(cell["cards"])) for cell in cells] == [
        (row["euid"], row["cards"]) for row in rows
    ]
    document = etree.fromstring(body["xml"])
    assert document.xpath("row/euid/text()") == [row["euid"] for row in rows]
    assert document.xpath("row/cards/item/number/text()") == [MASK]
    if view != "ohio":
        assert (cells[1]["note"][:5], document.xpath("row/note/text()")) == ("'=1+1", ["=1+1 <b>&\ufffd"])
    one = world.client.get(f"/views/{view}/entities/{world.ann}", headers=headers | {"Accept": "application/xml"})
    assert etree.tostring(etree.fromstring(one.content)[0]) == etree.tostring(document[0])


def test_a_look_up_scans_no_table(world, partner):
    engine, sent = world.master.live.database.engine, []

    def note(connection, cursor, statement, parameters, *_):
        sent.append((statement, parameters))

    event.listen(engine, "before_cursor_execute", note)
    partner(f"/views/ohio/entities/{world.ann}")
    event.remove(engine, "before_cursor_execute", note)
    sent = [message for message in sent if re.search("mdm_(entities|records)", message[0])]
    assert len(sent) == 3
    with engine.connect() as connection:
        if engine.name == "postgresql":
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off")
        for statement, parameters in sent:
            explain = "EXPLAIN" if engine.name == "postgresql" else "EXPLAIN QUERY PLAN"
            plan = "\n".join(row[-1] for row in connection.exec_driver_sql(f"{explain} {statement}", parameters))
            assert not re.search(r"Seq Scan|SCAN (e|g|mdm_\w+)\b", plan), plan
            assert re.search(r"Cond: \(\(?(euid|entity_id) =|\((euid|entity_id)=", plan), plan
