"""What search finds, and what adding a record warns of."""


def found(people, text, **fields):
    return [hit.euid for hit in people.index.search(text, fields).hits]


def test_a_locked_value_is_found_for_as_long_as_it_is_locked(people_on_both):
    people = people_on_both
    assert found(people, "Thistledown") == []
    euid = people.euid("b/1")
    people.index.do("lock", euid=euid, group="family", values={"name": "Des", "family": "Thistledown"})
    assert found(people, "Thistledown") == [euid]
    survivor = people.index.merge(euid, people.euid("a/1")).euid
    assert found(people, "Thistledown") == found(people, "Quillfeather") == [survivor]
    people.index.do("unlock", euid=survivor, group="family")
    assert found(people, "Thistledown") == []


def test_a_local_id_counts_beside_other_details(people):
    people.put("b/PX-0042", 3, born="1999-09-09", street="9 Far Road")
    people.put("b/12", 5)
    euid = people.euid("b/PX-0042")
    assert found(people, "Wrenfield PX-0042")[0] == found(people, "px-0042 Tobias")[0] == euid
    assert found(people, "PX-0042", family="Wrenfield")[0] == found(people, f"Tobias {euid}")[0] == euid
    assert found(people, "12 Tanner Row") == [people.euid("a/0")]


def test_adding_warns_of_an_identifier_that_a_stranger_holds(people, client):
    form = {"system": "a", "local_id": "7", "f.name": "Zed", "f.family": "Orr", "f.code": "73015528"}
    page = client(people.master, "ann").post("/add", data=form).text
    assert "Has the same card" in page
    assert "Marguerite Oakhollow" in page
    assert "Nothing is saved yet" in page
