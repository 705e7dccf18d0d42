from desks import PEOPLE, Desk

from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.pipelines.rule_changes.rollback import roll_back
from mdm.services.hub import Hub


def test_a_review_that_was_dismissed_and_raised_again_comes_back(tmp_path, editing):
    desk = Desk(tmp_path, "sqlite:///index.db")
    with desk.index:
        desk.put("a/1", PEOPLE["ann"])
        desk.put("a/2", PEOPLE["twin"])
        desk.do("DecideDuplicate", duplicate_id=desk.reviews()[0].duplicate_id, decision="dismiss")
        desk.put("a/2", PEOPLE["twin"], street="12 Larch Rd")
        before = desk.state()
        with editing(tmp_path) as config:
            strict = {"match_threshold": {"weight": 90}, "duplicate_threshold": {"weight": 80}}
            config["entity_types"]["person"]["matching"] = strict
        make_plan(hub := Hub.open(tmp_path))
        apply_plan(hub)
        assert before["reviews"] != desk.state()["reviews"]
        roll_back(hub)
        assert desk.state() == before
