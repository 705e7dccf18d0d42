"""A writer decides before its turn. Others may come between, and the result is still that of taking turns."""

from datetime import UTC, datetime

import pytest

from mdm.services.live import drafting


@pytest.fixture
def decisions(monkeypatch):
    """The local id of the first command of each run that is worked out."""
    made, work_out = [], drafting._work_out
    monkeypatch.setattr(
        drafting, "_work_out", lambda space, commands: made.append(commands[0].local_id) or work_out(space, commands)
    )
    return made


def overtaken(desk, commands, meanwhile):
    draft = desk.index.draft(commands)
    meanwhile()
    with desk.index.database.writing() as connection:
        return desk.index.writer(connection, draft).apply(commands)


def test_an_unrelated_write_only_moves_its_numbers(database_url, open_desk, people, decisions):
    desk, in_turn = open_desk(database_url), open_desk()
    sent = {"a/1": "ann", "b/1": "ann_home", "a/2": "twin", "a/9": "cy"}
    commands = [desk.command("Put", name, values=people[who] | {"pets": [{"pet": name}]}) for name, who in sent.items()]
    others = [desk.command("Put", name, values=people["bob"]) for name in ("b/7", "b/8")]
    for each in (desk, in_turn):
        each.put("a/9", people["cy"])
    decisions.clear()
    outcomes = overtaken(desk, commands, lambda: desk.index.apply(others))
    assert decisions == ["1", "7"]
    assert outcomes == in_turn.index.apply([*others, *commands])[2:]
    assert (desk.xref(), desk.reviews()) == (in_turn.xref(), in_turn.reviews())
    assert desk.entity("a/1").origins == in_turn.entity("a/1").origins


@pytest.mark.parametrize("name", ["b/1", "a/1"])
def test_a_newcomer_with_its_key_or_name_makes_it_decide_again(either_desk, people, name):
    desk = either_desk
    desk.put("a/9", people["cy"])
    other = people["ann" if name == "b/1" else "bob"]
    (outcome,) = overtaken(desk, [desk.command("Put", "a/1", values=people["ann"])], lambda: desk.put(name, other))
    assert (outcome.outcome, outcome.euid) == ("matched" if name == "b/1" else "held", desk.euid(name))


def test_a_change_to_an_entity_that_it_read_makes_it_decide_again(desk, people):
    for name in ("a/1", "a/2"):
        desk.put(name, people["ann"])
    (outcome,) = overtaken(desk, [desk.command("Put", "b/1", values=people["ann"])], lambda: desk.split("a/2"))
    assert (outcome.outcome, len(outcome.potential_duplicates)) == ("flagged", 2)


def test_a_later_receipt_of_the_same_values_is_not_overwritten(desk, people):
    desk.put("b/1", people["ann"])
    late = desk.command("Put", "b/1", values=people["ann"] | {"note": "old"}, received_at=datetime.now(UTC))
    assert overtaken(desk, [late], lambda: desk.put("b/1", people["ann"]))[0].outcome == "outdated"


def test_the_work_of_a_batch_of_one_person_grows_in_step_with_it(desk, people, monkeypatch):
    rules, compared = type(desk.index.rules("person")), []
    pool, golden = rules.pool, rules.golden
    monkeypatch.setattr(rules, "pool", lambda self, some, *rest: compared.append(len(some)) or pool(self, some, *rest))
    monkeypatch.setattr(
        rules, "golden", lambda self, some, *rest: compared.append(len(some)) or golden(self, some, *rest)
    )
    monkeypatch.setattr(rules, "max_block", 30)
    outcomes = desk.index.apply([desk.command("Put", f"a/{number}", values=people["ann"]) for number in range(200)])
    assert len({outcome.euid for outcome in outcomes}) == 1
    assert sum(compared) < 60 * 200
    assert len(desk.entity("a/0").records) == 200


def test_runs_shorten_as_each_write_reads_more_records(open_desk, people, decisions, monkeypatch):
    desk, at_once = open_desk(), open_desk()
    commands = [desk.command("Put", f"a/{number}", values=people["ann"]) for number in range(8)]
    earlier = [desk.command("Put", f"b/{number}", values=people["ann"]) for number in range(12)]
    at_once.index.apply(earlier)
    desk.index.apply(earlier)
    expected = at_once.index.apply(commands)
    monkeypatch.setattr(drafting, "_TELLING_RUN", 1)
    monkeypatch.setattr("mdm.model.memory.Budget.writes_at_once", lambda _, reach: max(int(16 / reach), 1))
    desk.index.rules("person").reach = 4
    decisions.clear()
    assert desk.index.apply(commands) == expected
    assert decisions == ["0", "4"]
    assert desk.index.rules("person").most_writes == 3
