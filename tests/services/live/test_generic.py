"""Values that become generic while the index is live."""

import pytest
from strangers import strangers

from mdm.services.live.index import LiveIndex

CARD = {"ssn": "512-44-9087", "born": "1971-04-09"}
SHARED = {"card": CARD, "phone": {"phone": "617-253-4481"}, "email": {"email": "desk@clinic.org"}}


def rows(count, shared):
    return [
        {"given": each.given, "family": each.family, "zip": each.home.postcode} | shared for each in strangers(count)
    ]


def put_all(desk, values, first=0):
    return desk.index.apply([desk.command("Put", f"a/{n}", values=row) for n, row in enumerate(values, first)])


def evidence(desk, a, b):
    steps = desk.index.compare("person", desk.euid(a), desk.euid(b)).steps
    return {step.name for step in steps if step.weight}


@pytest.mark.parametrize("shared", SHARED)
def test_strangers_with_one_value_stay_apart_in_a_batch(desk, shared):
    outcomes = put_all(desk, rows(150, SHARED[shared]))
    assert len({outcome.euid for outcome in outcomes}) == 150
    assert not evidence(desk, "a/0", "a/1") & {"ssn", "birth_date", "phone", "email"}


def test_strangers_with_one_card_stay_apart_one_by_one(either_desk):
    for number, row in enumerate(rows(40, CARD)):
        either_desk.put(f"a/{number}", row)
    assert len(either_desk.clusters()) == 40
    assert not evidence(either_desk, "a/0", "a/1") & {"ssn", "birth_date"}


def test_those_whom_the_value_had_joined_are_parted_unless_a_steward_joined_them(desk):
    card = {"ssn": CARD["ssn"]}
    for name, values in {"x": {"given": "Annika", "family": "Holt"}, "y": {"given": "Cyrus", "family": "Lund"}}.items():
        assert desk.put(f"a/{name}", card | values).outcome in ("created", "flagged")
        desk.put(f"b/{name}", card | values)
    assert desk.clusters() == ["a/x b/x", "a/y b/y"]
    desk.do("ConfirmMatch", match_id=desk.index.assumed_matches("person", desk.euid("a/y"))[0].match_id)
    kept = desk.euid("a/x")
    with LiveIndex(desk.hub) as other:
        assert other.match("person", card)
        put_all(desk, rows(5, card))
        assert not other.match("person", card)
    assert {"a/x", "b/x", "a/y b/y"} <= set(desk.clusters())
    assert kept in (desk.euid("a/x"), desk.euid("b/x"))


def test_a_rehearsal_makes_nothing_generic(desk, people):
    desk.put("a/ann", people["ann"])
    card = {"ssn": people["ann"]["ssn"]}
    desk.index.rehearse([desk.command("Put", f"b/{n}", values=row) for n, row in enumerate(rows(9, card))])
    assert desk.index.match("person", card)


def test_one_persons_many_noisy_records_make_nothing_generic(desk, people):
    ann = people["ann"]
    slips = [{name: ann[name][:-1] + letter} for name in ("given", "family") for letter in "bcdfg"]
    put_all(desk, [ann | slip for slip in slips] + [ann | {"note": str(number)} for number in range(30)])
    assert len(desk.clusters()) == 1
    assert not desk.index.rules("person").model.later_generic


def test_the_birth_dates_of_one_school_year_are_not_generic(desk):
    pupils = [row | {"born": f"2019-03-{number % 14 + 1:02}"} for number, row in enumerate(rows(420, {}))]
    put_all(desk, pupils)
    assert not desk.index.rules("person").model.later_generic
