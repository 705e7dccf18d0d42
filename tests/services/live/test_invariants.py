import pytest
from sqlalchemy import text


@pytest.mark.parametrize(
    ("invariant", "statement"),
    [
        ("judgements", "UPDATE mdm_judgements SET verdict = 'different' WHERE verdict = 'same'"),
        ("judgements", "UPDATE mdm_judgements SET verdict = 'same'"),
        ("membership", "UPDATE mdm_judgements SET ended_by = 1"),
        ("locks", "UPDATE mdm_locks SET record_id = 4"),
        ("golden records", "UPDATE mdm_locks SET ended_by = 1"),
        ("held updates", "UPDATE mdm_held_updates SET record_id = 5"),
        ("history", "DELETE FROM mdm_record_versions"),
        ("history", "DELETE FROM mdm_events WHERE kind = 'unlinked'"),
        ("history", "UPDATE mdm_entities SET survivor_id = NULL"),
    ],
)
def test_check_finds_damage_to_what_stewards_and_writers_left(desk_class, tmp_path, people, invariant, statement):
    desk = desk_class(tmp_path, "sqlite:///index.db")
    sent = {"a/1": "ann", "a/2": "bob", "a/3": "cy", "a/4": "cy", "a/5": "cy"}
    desk.index.apply([desk.command("Put", name, values=people[who]) for name, who in sent.items()])
    euid = desk.merge("a/1", "a/2").euid
    desk.do("Delete", "a/5")
    desk.split("a/4")
    desk.do("LockValue", euid=euid, group="born", record={"system": "a", "local_id": "2"})
    desk.put("a/3", people["bob"])
    with desk.index, desk.index.database.writing() as connection:
        connection.execute(text(statement))
    assert invariant in desk.faults()
