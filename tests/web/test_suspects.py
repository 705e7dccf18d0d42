"""The queue of entities that look wrong. The hub's rule on `code` merges any two people who share one."""

import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mdm.interfaces.export.tables import export_frames
from mdm.services.live.suspects import check_changes
from mdm.store import schema
from mdm.store.database import Database

pytestmark = pytest.mark.slow

QUEUE = "/review?kind=suspect"
CODE = "4410-9276"


def mix(world):
    world.put("a/4", 4, code=CODE)
    world.put("b/5", 5, code=CODE)
    assert world.together("a/4", "b/5")


def listed(world):
    return pl.concat(export_frames(world.master.hub, "suspects"))["euid"].to_list()


def open_case(browser):
    page = browser.post("/review/next?kind=suspect")
    return page, {"seen": re.findall(r'name="seen" value="([^"]+)"', page.text)}


def undo(browser, page):
    form = {name: re.search(rf'name="{name}" value="([^"]+)"', page.text)[1] for name in ("token", "back")}
    return browser.post("/undo", data=form | {"back": form["back"].replace("&amp;", "&")})


def test_an_entity_that_is_right_stays_off_the_list_until_it_changes(people_on_both, client):
    world, ann = people_on_both, client(people_on_both.master, "ann")
    assert listed(world) == []
    mix(world)
    assert "Several given names" in ann.get(QUEUE).text
    page, form = open_case(ann)
    assert [text in page.text for text in ("Priyanka", "Casimir", CODE)] == [True, True, False]
    done = ann.post(page.url, data=form | {"verdict": "same"})
    assert listed(world) == []
    assert "Is all of this one person?" in undo(ann, done).text
    assert listed(world) == [world.euid("a/4")]

    ann.post(page.url, data=open_case(ann)[1] | {"verdict": "same"})
    assert listed(world) == []
    world.put("a/4", 4, code=CODE, street="9 Mill Race")
    assert listed(world) == [world.euid("a/4")]


def test_a_split_ends_the_case_and_its_undo_brings_it_back(people_on_both, client):
    world, ann = people_on_both, client(people_on_both.master, "ann")
    mix(world)
    page, form = open_case(ann)
    assert "Tick the records" in ann.post(page.url, data=form | {"verdict": "different"}).text
    assert "with ann" in client(world.master, "bob").post(page.url, data=form | {"verdict": "same"}).text
    done = ann.post(page.url, data=form | {"verdict": "different", "item": ["b/5"]})
    assert not world.together("a/4", "b/5")
    assert listed(world) == []
    undo(ann, done)
    assert listed(world) == [world.euid("b/5")]


def test_a_merge_excuses_only_what_the_steward_joined(people, client):
    people.index.merge(people.euid("a/1"), people.euid("a/2"))
    assert listed(people) == []
    mix(people)
    assert listed(people) == [people.euid("a/4")]
    people.index.merge(people.euid("a/3"), people.euid("a/4"))
    assert people.cases(kind="suspect") == []
    assert listed(people) == [people.euid("a/3")]


def test_a_stale_page_decides_nothing_and_readers_see_no_queue(people, client):
    mix(people)
    page, form = open_case(ann := client(people.master, "ann"))
    people.put("b/6", 3, code=CODE)
    assert listed(people)
    assert ann.post(page.url, data=form | {"verdict": "same"}).status_code in (409, 412)
    assert client(people.master, "rex").get(QUEUE).status_code == 403


@pytest.mark.parametrize("choice", [{"verdict": "same"}, {"verdict": "different", "item": ["b/5"]}])
def test_a_second_approver_sees_the_decision(people, client, choice):
    mix(people)
    people.master.close()
    people.require_approval()
    people.master.access.accounts.create("ada", ["admin"])
    page, form = open_case(ann := client(people.master, "ann"))
    ann.post(page.url, data=form | choice)
    assert listed(people)
    proposal = (ada := client(people.master, "ada")).get(page.url)
    assert "Casimir" in proposal.text
    ada.post("/review/approvals", data={"verdict": "approve", "proposal": proposal.url.path.rpartition("/")[2]})
    assert listed(people) == []


def test_a_decision_in_a_held_queue_takes_effect_at_the_replay(people, client):
    mix(people)
    page, form = open_case(ann := client(people.master, "ann"))
    people.master.hold()
    ann.post(page.url, data=form | {"verdict": "same"})
    people.master.replay()
    assert listed(people) == []
    people.put("a/4", 4, code=CODE, street="9 Mill Race")
    assert "Priyanka" in ann.get(QUEUE).text


def test_erasure_takes_the_case_and_its_note(people, client):
    mix(people)
    page, form = open_case(ann := client(people.master, "ann"))
    ann.post(page.url, data=form | {"verdict": "later", "note": "ask her sister"})
    people.master["person"].erase(people.euid("a/4"), reason="on request")
    assert listed(people) == []
    with people.master.live.database.reading() as connection:
        for table in ("mdm_suspects", "mdm_review_cases"):
            assert connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() == 0


def test_a_check_of_some_changes_sees_no_other_entity(people):
    mix(people)
    last = people.master.live.events()[1]
    assert check_changes(people.master.live, "person", 0, last).named == [
        (people.euid("a/4"), "several given names; several birth dates")
    ]
    people.put("b/0y", 0, code="7301-5528")
    check = check_changes(people.master.live, "person", last, last + 100)
    assert (check.merges, check.suspects) == (3, 0)


def test_a_load_lists_the_suspects_that_examining_the_index_finds(loaded_hub):
    def exported():
        return pl.concat(export_frames(loaded_hub, "suspects")).select("euid", "records", "reason").sort("euid")

    from_the_load = exported()
    with Database(loaded_hub.database_url) as database, database.writing() as connection:
        for table in (schema.suspects, schema.suspect_marks):
            connection.execute(table.delete())
    assert_frame_equal(exported(), from_the_load)
