"""An index that another edition of the code wrote."""

import json
import sys

from sqlalchemy import select

from mdm.model.plugins import forget_plugin_files
from mdm.services.live.index import LiveIndex
from mdm.services.matching import edition
from mdm.store import schema


def as_another_edition_left_it(desk):
    with desk.index.database.writing() as connection:
        body = json.loads(connection.scalar(select(schema.models.c.body))) | {"frequencies": {}}
        body["keys"].append({"parts": ["person_name.no_longer_made"], "max_block": 100})
        connection.execute(schema.models.update().values(edition="another", body=json.dumps(body)))
        connection.execute(schema.record_keys.update().values(key=schema.record_keys.c.key / 2))
        connection.execute(schema.golden_records.update().values(data={"given": "Spelt Otherwise"}))


def test_keys_and_golden_records_are_derived_again(desk, people):
    euid = desk.put("a/ann", people["ann"]).euid
    as_another_edition_left_it(desk)
    with LiveIndex(desk.hub) as index:
        assert index.entity("person", euid).golden["given"] == "Annika"
        assert index.history("person", euid)[0].kind == "upgrade"
    assert desk.put("b/ann", people["ann"]).euid == euid


def test_one_with_no_active_record_opens(desk, people):
    desk.put("a/ann", people["ann"])
    desk.do("Delete", "a/ann")
    as_another_edition_left_it(desk)
    with LiveIndex(desk.hub):
        assert desk.put("a/bob", people["bob"]).euid == desk.put("b/bob", people["bob"]).euid


def test_a_frozen_model_that_lacks_tables_does_not_count_what_it_scores(desk, people):
    matcher = desk.index.rules("person").matcher
    matcher.model.frequencies.clear()
    ann = matcher.standardize(people["ann"] | {"system": "a"})
    alone, crowd = (matcher.pool([ann] * count, ["a"] * count).explain([([0], [1])])[0] for count in (2, 30))
    assert (alone.weight, matcher.model.frequencies) == (crowd.weight, {})


def test_a_new_version_of_an_installed_plug_in_has_its_keys_made_again(open_desk, people, tmp_path, monkeypatch):
    def install(code):
        (tmp_path / "acme_keys.py").write_text(f"def key(name): return {code}")
        sys.modules.pop("acme_keys", None)  # As in a new process.
        forget_plugin_files()
        edition._packages.cache_clear()

    monkeypatch.syspath_prepend(tmp_path)
    install("name")
    desk = open_desk(matching={"keys": [["person_name.family:acme_keys:key"]]})
    euid = desk.put("a/ann", people["ann"]).euid
    install("name[::-1]")
    for _ in range(2):
        with LiveIndex(desk.hub):
            pass
    with desk.index.database.reading() as connection:
        reasons = connection.scalars(select(schema.transactions.c.reason)).all()
    assert reasons.count("Upgrade to a new release") == 1
    assert desk.put("b/ann", people["ann"]).euid == euid
