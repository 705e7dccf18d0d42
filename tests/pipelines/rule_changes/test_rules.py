"""Plan, apply and rollback."""

import copy
import random
import signal
import subprocess
import sys
from collections import Counter

import polars as pl
import pytest
from sqlalchemy import func, select

from mdm.api import MasterIndex
from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.plan import PlanFolder
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.pipelines.rule_changes.rollback import roll_back
from mdm.services.live.commands import Put
from mdm.services.queue import queue_state
from mdm.store import schema

STRICT = {"match_threshold": {"weight": 25}}
LOOSE = {"match_threshold": {"weight": -4}, "duplicate_threshold": {"weight": -9}}
BY_SURNAME = {
    "rules": [{"name": "kin", "when": {"person_name.family": "exact", "address.place": "exact"}, "then": "merge"}]
}


def name(local_id):
    return {"system": {"C": "clinic", "B": "billing", "L": "lab"}[local_id[0]], "local_id": local_id}


def planned(site, tmp_path):
    """The plan, and its moves by local id."""
    forecast = site.plan(out=tmp_path / "moves.parquet")
    return forecast, dict(pl.read_parquet(tmp_path / "moves.parquet")["local_id", "new_euid"].rows())


def shorten_memory(site, monkeypatch, room):
    monkeypatch.setattr("mdm.model.memory._LEAST_RECORDS", room)
    monkeypatch.setattr("mdm.store.index_frames._SLICE", 300)
    monkeypatch.setattr("mdm.match.corpus.Corpus.whole", None)
    monkeypatch.setattr("mdm.pipelines.rule_changes.stored.StoredRecords.whole", None)
    monkeypatch.setattr("mdm.services.live.frames.Frames.records", None)
    with site.editing() as config:
        config["operations"] = {"memory": "100MB"}


def count(site, table):
    with site.index.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_a_plan_with_no_rule_change_on_a_fresh_hub_is_empty_even_when_retrained(site):
    before = count(site, schema.transactions)
    for retrain in (False, True):
        plan = make_plan(site.hub, retrain=retrain)
        assert plan.is_empty
        assert not any(plan.entity_types["person"].counts.values())
        assert apply_plan(site.hub) is None
    assert plan.entity_types["person"].retrained
    assert count(site, schema.transactions) == before


def test_a_new_placeholder_changes_the_keys_and_golden_values_that_it_touches(site):
    given = Counter(row[site.lab.header.index("fname")].strip() for row in site.lab.plain)
    with site.editing() as config:
        config["standardization"] = {"placeholders": {"name": [name for name, _ in given.most_common(20) if name]}}
    plan = site.plan()
    assert plan.keys_dropped
    assert plan.golden_changed
    site.apply()
    site.check()


def test_another_date_order_respells_the_golden_dates_of_lone_records_too(site):
    with site.editing() as config:
        config["systems"]["billing"]["date_order"] = "dmy"
    assert site.plan().golden_fields["birth_date"]
    site.apply()
    site.check()


def test_retraining_gives_new_keys_to_a_name_that_is_now_read_the_other_way_round(site):
    names = [("Zorkan", "Blapwick"), *(("Ann", "Zorkan") for _ in range(130))]
    born = (f"19{10 + number % 80}{1 + number % 12:02}{1 + number % 27:02}" for number in range(len(names)))
    values = (
        {"fname": given, "lname": family, "birthdate": day} for (given, family), day in zip(names, born, strict=True)
    )
    who = {"entity_type": "person", "actor": "desk", "system": "lab"}
    site.index.apply([Put(**who, local_id=f"L-z{number}", values=value) for number, value in enumerate(values)])
    assert site.plan(retrain=True).keys_dropped
    site.apply()
    site.check()


@pytest.mark.parametrize(
    ("database_url", "edit"),
    [
        ("postgresql", {"matching": STRICT | BY_SURNAME | {"search": "narrow"}, "survivorship": {"systems": ["lab"]}}),
        ("sqlite", {"matching": STRICT}),
    ],
    indirect=["database_url"],
)
def test_apply_makes_the_planned_changes_and_rollback_gives_everything_back(site, edit, tmp_path):
    before, cursor = site.state(), site.events()[1]
    reviews = {
        (duplicate.euid_a, duplicate.euid_b): duplicate.duplicate_id
        for duplicate in site.index.potential_duplicates("person", 0, 999)
    }
    site.edit(**edit)
    plan, moves = planned(site, tmp_path)
    assert moves
    assert plan.moved == len(moves)
    assert site.state() == before

    done, after = site.apply(), site.state()
    assert {key for key, euid in after["xref"].items() if euid != before["xref"][key]} == set(moves)
    fresh = {(euid, after["xref"][key]) for key, euid in moves.items() if euid.startswith("new")}
    assert all(after["xref"][key] == euid for key, euid in moves.items() if not euid.startswith("new"))
    assert len(fresh) == len({euid for _, euid in fresh} - set(before["xref"].values())) == plan.splits
    counts = ("merges", "splits", "moved", "reviews_opened", "reviews_closed")
    assert [getattr(done, count) for count in counts] == [getattr(plan, count) for count in counts]
    old, new = ({row["euid"]: row for row in state["golden"]} for state in (before, after))
    fields = [*site.hub.config.entity_types["person"].fields, "places"]
    changed = {
        euid for euid in old.keys() & new.keys() if any(old[euid][field] != new[euid][field] for field in fields)
    }
    assert len(changed) == plan.golden_changed
    for duplicate in site.index.potential_duplicates("person", 0, 9999):
        assert reviews.get((duplicate.euid_a, duplicate.euid_b), duplicate.duplicate_id) == duplicate.duplicate_id

    events = site.events(cursor)[0]
    assert {event.local_id: event.euid for event in events if event.kind == "linked"} == {
        k: after["xref"][k] for k in moves
    }
    assert changed <= {event.euid for event in events if event.kind == "updated"}
    assert site.index.history("person", after["xref"][next(iter(moves))])[0].kind == "apply"
    site.check()
    assert site.plan().is_empty

    site.roll_back()
    assert site.state() == before
    site.check()
    with pytest.raises(MdmError, match="nothing to roll back"):
        site.roll_back()


def test_an_apply_writes_only_what_changes(site):
    keys, transactions = count(site, schema.record_keys), count(site, schema.transactions)
    plan, done = site.change(survivorship={"fields": {"phone": {"systems": ["billing"]}}})
    assert list(plan.golden_fields) == ["phone"]
    assert not (plan.retrained)
    assert not (plan.moved)
    assert not (plan.keys_added)
    assert done.rewritten == plan.golden_changed + plan.origins_changed < plan.entities / 2
    assert (count(site, schema.record_keys), count(site, schema.transactions)) == (
        keys,
        transactions + done.rewritten + 1,
    )
    linked = next(euid for euid, cluster in site.clusters().items() if len(cluster) > 1)
    assert all(match.explanation for match in site.index.assumed_matches("person", linked))
    site.check()


def test_judgements_and_locks_hold_and_the_plan_scores_both_models_on_them(site):
    pairs = [sorted(cluster) for cluster in site.clusters().values() if len(cluster) == 2]
    for a, _ in pairs[:20]:
        site.do("ConfirmMatch", match_id=site.index.assumed_matches("person", site.xref()[a])[0].match_id)
    site.do("Split", euid=site.xref()[pairs[20][0]], records=[name(pairs[20][0])])
    for a, b in pairs[21:25]:
        site.do("LockValue", euid=site.xref()[a], group="family_name", record=name(b))
    dismissed = site.index.potential_duplicates("person")[0]
    site.do("DecideDuplicate", duplicate_id=dismissed.duplicate_id, decision="dismiss")
    before = site.state()

    plan, _ = site.change(matching={"match_threshold": {"weight": 200}})
    same, different = plan.judgements
    assert (same.before, same.after, different.before) == ({"link": 20}, {"review": 20}, {"link": 1})
    assert sorted(sorted(cluster) for cluster in site.clusters().values() if len(cluster) > 1) == sorted(pairs[:20])
    report = (site.folder / "reports/plan.html").read_text()
    assert "new model does worse" in report
    assert "Examples of splits" in report
    numbers = {row[6] for row in site.clinic.plain if len(set(row[6])) > 4 and len(row[6]) == 11}
    assert not {number for number in numbers if number in report}
    site.check()

    opened = site.index.potential_duplicates("person", 0, 9999)
    apart = {site.xref()[key] for key in pairs[20]}
    assert not any({duplicate.euid_a, duplicate.euid_b} == apart for duplicate in opened)
    site.roll_back()
    assert site.state() == before
    site.check()


def test_what_arrives_after_the_plan_or_the_apply_is_caught_up_on(site, tmp_path):
    before, rows = site.xref(), {row[0]: row for row in site.lab.plain}
    site.edit(matching={"match_threshold": {"weight": 45}, "search": "narrow"}, survivorship={"systems": ["lab"]})
    _, moves = planned(site, tmp_path)
    pairs = [
        sorted(cluster)
        for cluster in site.clusters().values()
        if len(cluster) == 2 and cluster & moves.keys() and cluster & rows.keys()
    ]
    pairs = [pair for pair in pairs if pair[0][0] != "L"]
    (judged, deleted, updated, later, parted) = pairs[:5]
    site.do("ConfirmMatch", match_id=site.index.assumed_matches("person", before[judged[0]])[0].match_id)
    site.do("Delete", **name(deleted[1]))
    site.put(rows[updated[1]], phone_number="212 555 0188")
    stranger = {"lname": "Quillfeather", "fname": "Ottoline", "birthdate": "19510203", "addr1": "", "e-mail": ""}
    stranger |= {"phone_number": "", "zipcode": ""}
    for number in "12":  # Enough for the live model, and too little for the new one.
        site.put([f"L-{number}", *site.lab.plain[0][1:]], id=f"L-{number}", **stranger)
    assert site.xref()["L-1"] == site.xref()["L-2"]

    assert site.apply().caught_up >= 3
    after = site.xref()
    assert after[judged[0]] == after[judged[1]]
    assert after["L-1"] != after["L-2"]
    assert after[later[0]] != after[later[1]]
    assert after[deleted[0]] == before[deleted[0]]
    assert deleted[1] not in after
    site.check()

    site.put(["L-3", *rows[later[1]][1:]], id="L-3")
    review = next(
        duplicate
        for duplicate in site.index.potential_duplicates("person", 0, 9999)
        if {duplicate.euid_a, duplicate.euid_b} == {after[pair] for pair in parted}
    )
    site.do("DecideDuplicate", duplicate_id=review.duplicate_id, decision="different")
    site.roll_back()
    back = site.xref()
    assert back["L-3"] == before[later[0]]
    assert back["L-1"] == back["L-2"]
    assert back[parted[0]] != back[parted[1]]
    assert {key for key in before if back.get(key) != before[key]} <= {deleted[1], *parted}
    site.check()


def test_rollbacks_go_back_one_apply_at_a_time(site):
    states = [site.state()]
    for matching in (LOOSE | {"rivals": False}, STRICT):
        site.change(matching=matching)
        states.append(site.state())
    last = roll_back(site.hub)
    assert site.state() == states[1] != states[2]
    assert roll_back(site.hub, plan_id=last.details.plan_id).span == last.span
    site.roll_back()
    assert site.state() == states[0]
    site.check()


@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
def test_the_index_serves_during_an_apply_which_resumes_after_a_kill(site):
    before, row = site.xref(), site.lab.plain[0]
    site.edit(matching={"match_threshold": {"weight": 8}})
    plan = site.plan()
    script = (
        "import sys; from mdm.pipelines.rule_changes import applying, session; from mdm.services.hub import Hub\n"
        "session.LONG_COMMIT = 1\n"
        "applying.apply_plan(Hub.open(sys.argv[1]), lambda line: 'regrouping' in line and (print(flush=True), input()))"
    )
    command = [sys.executable, "-c", script, site.folder]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
        MasterIndex(site.folder) as api,
    ):
        assert process.stdout.readline()
        assert site.xref() == before
        assert api["person"].entity(before[row[0]]).euid == before[row[0]]
        values = dict(zip(site.lab.header, row, strict=True))
        assert api["person"].put("lab", "L-new", values).outcome == "queued"
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert site.xref() == before
    site.check()
    assert site.apply().splits >= plan.splits > 0
    assert site.xref()["L-new"] == site.xref()[row[0]]
    assert not queue_state(site.hub).held
    assert apply_plan(site.hub) is None
    site.check()


def test_a_plan_that_no_longer_fits_is_refused(site):
    before = site.xref()
    with pytest.raises(MdmError, match="no plan"):
        site.apply()
    site.edit(matching=STRICT)
    site.plan()
    with pytest.raises(MdmError, match="and not other"):
        site.apply(plan_id="other")
    site.edit(matching=LOOSE)
    with pytest.raises(MdmError, match="edited since"):
        site.apply()
    with site.editing() as config:
        config["euid"]["prefix"] = "P"
    with pytest.raises(MdmError, match="cannot change"):
        site.plan()
    assert site.xref() == before


def test_a_new_field_and_child_list_are_filled_from_the_sources_in_any_memory(site, monkeypatch):
    corrected = site.lab.plain[0]
    site.put(corrected, fname=f"{corrected[2]}a")
    before, original = site.state(), (site.folder / "mdm.yaml").read_text()
    site.lab.header += ["card", "pet"]
    site.lab.rows = site.lab.plain
    for number, row in enumerate(site.lab.rows):
        row += [f"K{row[0][1:]}" * (number % 3 < 2), "Rex" * (number % 2)]
    site.lab.save()
    with site.editing() as config:
        person, lab = config["entity_types"]["person"], config["sources"]["lab"]
        person["fields"]["card"] = {"type": "identifier", "issuer": "card"}
        person["children"]["pets"] = {"fields": {"pet": {"type": "string", "match": False}}}
        person["children"]["places"]["fields"]["zip"] = {"type": "string", "match": False}
        config["sources"]["clinic"]["children"]["places"][0]["zip"] = "zip"
        lab["fields"]["card"], lab["children"] = "card", {"pets": [{"pet": "pet"}]}
    assert site.changed().keys() | site.changed("clinic").keys() <= {"rejected"}
    assert site.state() == before

    whole = site.plan()
    shorten_memory(site, monkeypatch, 500)
    plan, done = site.plan(), site.apply()
    assert plan == whole
    assert plan.retrained
    assert done.updated == plan.filled > len(site.lab.plain) / 2
    assert set(plan.golden_fields) >= {"card", "pets", "places"}
    row, bare = (next(row for row in site.lab.plain[1:] if list(map(bool, row[9:])) == [x, x]) for x in (True, False))
    assert {row[9], str([{"pet": "Rex"}])} <= site.values(row[0])
    assert site.index.entity("person", site.xref()[row[0]]).golden["pets"] == [{"pet": "Rex"}]
    assert all("card" in site.index.entity("person", euid).golden for euid in list(site.clusters())[::50])
    assert site.index.record("person", "lab", bare[0]).values["card"] is None
    site.check()
    site.lab.save()
    assert site.changed() == {} == site.changed("clinic")
    assert f"{corrected[2]}a" in site.values(corrected[0])

    edited = (site.folder / "mdm.yaml").read_text()
    (site.folder / "mdm.yaml").write_text(original)
    assert "would empty it" in site.sync(expect="postponed").problem
    (site.folder / "mdm.yaml").write_text(edited)
    site.roll_back()
    site.lab.save()
    assert site.changed() == {}
    assert site.state() == before
    site.check()


def test_a_removed_field_comes_back_with_a_rollback(site):
    before = site.state()
    with site.editing() as config:
        person = config["entity_types"]["person"]
        del person["fields"]["email"], person["children"], config["sources"]["clinic"]["children"]
        person["cleansing"] = {}
        for source in config["sources"].values():
            source["fields"].pop("email", None)
    assert {"email", "places"} <= set(site.plan().golden_fields)
    site.apply()
    assert "email" not in site.index.entity("person", site.xref()[site.lab.plain[0][0]]).golden
    site.check()
    site.roll_back()
    assert site.state() == before
    site.check()


def test_a_new_system_is_planned_added_and_rolled_back(site):
    before = site.state()
    with site.editing() as config:
        config["systems"]["ward"] = {}
        config["sources"]["ward"] = copy.deepcopy(config["sources"]["lab"]) | {"system": "ward", "path": "ward.csv"}
    rows = [[f"W{row[0]}", *row[1:]] for row in site.lab.plain]
    site.lab.save(
        site.folder / "ward.csv", [*rows, ["W-a", "Quillfeather", "Ottoline", "f", "19510203", "", "", "", ""]]
    )
    plan = site.plan()
    (site.folder / "ward.csv").rename(site.folder / "away.csv")
    with pytest.raises(MdmError, match="'ward' has not been added"):
        site.apply()
    with pytest.raises(MdmError, match="not wholly applied"):
        site.plan()
    (site.folder / "away.csv").rename(site.folder / "ward.csv")
    done = site.apply()
    assert done.added == plan.arrival.records == len(rows) + 1
    assert done.reviews_opened == plan.arrival.reviews

    after = site.xref()
    joined = Counter(euid in before["xref"].values() for key, euid in after.items() if key not in before["xref"])
    assert before["xref"].items() <= after.items()
    assert joined[True] == plan.arrival.matched > 0.9 * len(rows)
    site.check()
    assert site.roll_back().deleted == done.added
    assert site.state() == before
    site.check()


def test_a_new_system_is_rehearsed_alike_in_any_memory(site, monkeypatch):
    with site.editing() as config:
        config["systems"]["ward"] = {}
        config["sources"]["ward"] = copy.deepcopy(config["sources"]["lab"]) | {"system": "ward", "path": "ward.csv"}
    # Few people, each many times and in part, so that later turns meet the records and reviews of earlier ones.
    pick = random.Random(1)
    known = [row[1:] for row in site.lab.plain if all(row[:8])]
    people = known[:20] + [[pick.choice(known)[column] for column in range(len(known[0]))] for _ in range(20)]
    rows = [
        [f"W{number}", person[0], *(value * (pick.random() < 0.6) for value in person[1:])]
        for number, person in enumerate(pick.choices(people, k=300))
    ]
    site.lab.save(site.folder / "ward.csv", rows)
    whole = site.plan().arrival
    assert min(whole.matched, whole.entities, whole.reviews) > 10
    shorten_memory(site, monkeypatch, 150)
    monkeypatch.setattr("mdm.pipelines.rule_changes.rehearsing._LEAST_TURN", 50)
    assert site.plan().arrival == whole


def test_a_plan_is_the_same_in_any_memory(site, monkeypatch):
    first, second = sorted(site.clusters())[:2]
    site.do("Merge", euid=first, other=second)
    site.edit(matching=BY_SURNAME | {"search": "narrow"}, survivorship={"systems": ["lab"]})

    def saved():
        forecast = site.plan(retrain=True)
        files = (PlanFolder(site.hub).folder / "person").glob("*.parquet")
        return forecast, {file.stem: Counter(pl.read_parquet(file).rows()) for file in files}

    whole = saved()
    assert all((whole[0].merges, whole[0].golden_changed, whole[0].keys_dropped))
    shorten_memory(site, monkeypatch, 400)
    assert saved() == whole
    site.apply()
    site.check()
    site.roll_back()
    site.check()
