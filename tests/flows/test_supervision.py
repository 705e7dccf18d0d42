import os

from mdm.flows import supervision
from mdm.flows.history import History
from mdm.flows.listing import every

from mdm.services.hub import Hub


def test_a_views_new_schedule_is_registered_and_an_edit_of_no_schedule_is_not(tmp_path, editing, monkeypatch):
    (tmp_path / "mdm.yaml").write_text("entity_types: {person: {template: person}}")
    registered = []
    monkeypatch.setattr(supervision, "register", lambda hub, *_, **__: registered.append(hub.config.views))
    supervisor = supervision.Supervisor(Hub.open(tmp_path), "pool", History(tmp_path, is_own=True), print)
    for second, view in enumerate([{"description": "All"}, {"export": {"every": "1h"}}, {"export": {"every": "2h"}}]):
        with editing(tmp_path) as config:
            config["views"] = {"all": view}
        os.utime(tmp_path / "mdm.yaml", (second, second))
        supervisor.follow_settings()
    assert [views["all"].export.every.seconds for views in registered] == [3600, 7200]


def test_a_list_is_read_past_its_first_page():
    rows = list(range(450))
    assert every(lambda step, offset: rows[::step][offset : offset + 200], step=2) == rows[::2]
