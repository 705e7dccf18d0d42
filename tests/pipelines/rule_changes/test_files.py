"""Edits of the files that the rules name."""

import pytest

from mdm.admin.check.faults import check_index
from mdm.api import MasterIndex
from mdm.model import plugins
from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.pipelines.rule_changes.rollback import roll_back
from mdm.services.hub import Hub

pytestmark = pytest.mark.slow

CONFIG = """
locale: us
systems: {club: {}}
entity_types:
  person:
    fields: {name: person_name, born: birth_date, card: {type: identifier, standardizer: "own.py:card"}, team: string}
    cleansing: {rules: [{field: card, validator: "own.py:is_real", on_failure: reject}]}
    matching: {keys: [["card"], ["person_name.family:own.py:start"]]}
    survivorship: {fields: {team: "own.py:pick"}}
"""
CODE = """
card = lambda text: text[{n}:]
is_real = lambda text: len(text) > {n}
start = lambda name: name[:2 + {n}]
pick = lambda candidates: sorted(candidates, key=lambda candidate: candidate.values["team"])[{n}]
"""
ANN = {"name": "Annika Quillfeather", "born": "1961-03-27", "card": "7412209"}


def test_an_edited_plug_in_changes_nothing_until_a_plan_is_applied(tmp_path):
    def as_a_new_process(local_id):
        plugins.forget_plugin_files()
        plugins._sources.clear()
        with MasterIndex(tmp_path) as master:
            people = master["person"]
            euid = people.put("club", local_id, ANN | {"team": local_id}).euid
            assert [faults for _, faults in check_index(master.hub) if faults] == []
            entity = people.entity(euid)
            return entity.golden["team"], entity.origins["team"].rule, sorted(people.keys(ANN))

    (tmp_path / "mdm.yaml").write_text(CONFIG)
    (tmp_path / "own.py").write_text(CODE.format(n=0))
    as_a_new_process("a")
    first = as_a_new_process("b")
    assert first[:2] == ("a", "own.py:pick")
    assert make_plan(Hub.open(tmp_path)).is_empty

    (tmp_path / "own.py").write_text(CODE.format(n=2))
    assert as_a_new_process("c") == first
    make_plan(Hub.open(tmp_path))
    (tmp_path / "own.py").write_text(CODE.format(n=1))
    with pytest.raises(MdmError, match="edited since the plan"):
        apply_plan(Hub.open(tmp_path))
    plan = make_plan(Hub.open(tmp_path)).entity_types["person"]
    assert ("fields.card.standardizer" in [edit.setting for edit in plan.edits], plan.golden_changed) == (True, 1)
    apply_plan(Hub.open(tmp_path))
    team, _, keys = as_a_new_process("d")
    assert (team, set(keys) & set(first[2])) == ("b", set())
    roll_back(Hub.open(tmp_path))
    assert as_a_new_process("e") == first


def test_a_plan_notices_edited_labels(site):
    def label(*rows):
        lines = [f"clinic,{a},clinic,{b},different" for a, b in rows]
        (site.hub.folder / "labels.csv").write_text(
            "\n".join(["system_a,local_id_a,system_b,local_id_b,decision", *lines])
        )

    ids = list({euid: key for key, euid in site.xref().items() if key.startswith("C")}.values())
    label(ids[:2])
    site.change(matching={"labels": "labels.csv"})
    assert make_plan(site.hub).is_empty
    label(ids[:2], ids[2:4])
    plan = site.plan()
    assert ([edit.setting for edit in plan.edits], plan.retrained) == (["matching.labels"], True)
    site.apply()
    assert make_plan(site.hub).is_empty
