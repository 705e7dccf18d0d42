"""A record remembers its entity."""

from itertools import permutations

import pytest

from mdm.services.live.errors import NotFoundError
from mdm.services.matching.live import Pool


@pytest.mark.parametrize("leaving", ["Delete", "Deactivate"])
def test_records_come_back_to_their_euid_and_locks_in_any_order(desk, people, leaving):
    values = {"a/1": people["ann_home"], "a/2": people["ann"], "a/3": people["ann_card"]}
    euid = [desk.put(name, sent).euid for name, sent in values.items()][-1]
    desk.do("LockValue", euid=euid, group="born", record={"system": "a", "local_id": "3"})
    desk.do("LockValue", euid=euid, group="note", values={"note": "typed"})
    before = desk.state()
    for order in permutations(values):
        back = (
            desk.command("Put", name, values=values[name]) if leaving == "Delete" else desk.command("Reactivate", name)
            for name in order
        )
        commands = [*(desk.command(leaving, name) for name in ("a/2", "a/1", "a/3")), *back]
        for batch in [commands] if order[0] == "a/1" else [commands[:3], commands[3:]]:
            desk.index.apply(batch)
        now = desk.state()
        assert (now["xref"], now["reviews"]) == (before["xref"], set())
        assert [desk.entity("a/1").origins[group].rule for group in ("born", "note")] == ["locked"] * 2


def test_a_lock_that_was_set_or_lifted_meanwhile_stands(desk, people):
    euid = [desk.put(name, people["ann"]).euid for name in ("a/1", "a/2")][-1]
    desk.do("LockValue", euid=euid, group="born", record={"system": "a", "local_id": "2"})
    desk.do("Deactivate", "a/2")
    desk.do("LockValue", euid=euid, group="born", values={"born": "1961-03-28"})
    desk.do("UnlockValue", euid=euid, group="born")
    desk.do("Reactivate", "a/2")
    assert desk.entity("a/1").origins["born"].rule != "locked"


def test_another_person_under_the_same_local_id_gets_a_new_euid(desk, people):
    ann = desk.put("a/1", people["ann"]).euid
    deleted = desk.do("Delete", "a/1")
    assert desk.put("a/1", people["bob"]).euid != ann
    with pytest.raises(NotFoundError, match=rf"transaction {deleted.transaction_id}\), when its last record was del"):
        desk.index.entity("person", ann)


def test_a_return_merges_no_entities_that_were_never_one(desk, people):
    for name, who in (("a/1", "ann_home"), ("a/2", "ann_card"), ("b/1", "ann")):
        desk.put(name, people[who])
    before = desk.xref()
    desk.do("Delete", "b/1")
    desk.put("b/1", people["ann"])
    assert desk.xref() == before


def test_a_return_leaves_to_a_steward_what_an_earlier_update_parted(desk, people):
    for name, who in (("a/1", "ann"), ("a/2", "ann"), ("a/1", "ann_home"), ("a/2", "ann_card"), ("a/1", "ann")):
        desk.put(name, people[who])
    before = desk.state()
    assert len(before["reviews"]) == 1
    desk.index.apply([desk.command(kind, name) for name in ("a/1", "a/2") for kind in ("Deactivate", "Reactivate")])
    assert desk.state() == before


@pytest.mark.parametrize("meanwhile", ["nothing", "it changed", "its fellow changed", "its seat was taken"])
def test_an_unchanged_record_rejoins_even_if_the_resolver_would_not_have_it(desk, people, monkeypatch, meanwhile):
    ann = people["ann"]
    euid = [desk.put(name, ann).euid for name in ("a/1", "u/1")][-1]
    desk.do("Delete", "u/1")
    if meanwhile == "its fellow changed":
        desk.put("a/1", ann, zip="02140")
    elif meanwhile == "its seat was taken":
        desk.put("u/2", ann)
    resolve = Pool.resolve
    monkeypatch.setattr(Pool, "resolve", lambda pool, entities, *_: resolve(pool, entities, []))
    back = desk.put("u/1", ann | ({"zip": "02140"} if meanwhile == "it changed" else {}))
    assert (back.euid == euid) == (meanwhile == "nothing")
