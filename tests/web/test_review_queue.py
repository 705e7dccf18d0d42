"""Handing out, deciding, approving and undoing, on both databases where they differ."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select
from starlette.testclient import TestClient

from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.model.access import Caller, ForbiddenError
from mdm.services.live import commands
from mdm.services.live.errors import ConflictError, StaleError
from mdm.stewardship.review import assignment
from mdm.stewardship.review.deciding import Decisions
from mdm.stewardship.review.proposals import list_proposals
from mdm.store import schema
from mdm.store.cases import CaseFilter, Cases, is_free
from mdm.store.database import Database


def steward(world, name):
    return Decisions(world.master.live, world.master.of(world.type, Caller(name, "steward", via="pages")))


def read(world, query):
    with world.master.live.database.reading() as connection:
        return query(connection)


def test_stewards_who_ask_at_once_never_get_the_same_case(people_on_both):
    dealers = [steward(people_on_both, f"steward{number}").assignments for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        handed = list(pool.map(lambda assignments: assignments.next_case(CaseFilter()), dealers))
    assert sorted(case.case_id for case in handed if case) == sorted(case.case_id for case in people_on_both.cases())


def test_a_case_is_kept_for_its_steward_until_the_lease_ends(people, monkeypatch):
    ann, bob = steward(people, "ann"), steward(people, "bob")
    first = ann.assignments.next_case(CaseFilter())
    with pytest.raises(ConflictError, match="with ann"):
        bob.decide(people.cases()[0], "same", None)
    monkeypatch.setattr(assignment, "LEASE", timedelta(seconds=-1))
    ann.assignments.claim(first)
    assert bob.assignments.next_case(CaseFilter()).case_id == first.case_id


def test_assigned_cases_come_first_and_go_to_nobody_else(people):
    ann, bob = steward(people, "ann"), steward(people, "bob")
    first, second, last = (case.case_id for case in people.cases())
    ann.assignments.assign("duplicate", [first], "bob")
    assert ann.assignments.next_case(CaseFilter()).case_id == second
    ann.assignments.assign("duplicate", [last], "ann")
    assert ann.assignments.next_case(CaseFilter()).case_id == last
    assert bob.assignments.next_case(CaseFilter()).case_id == first


def test_filters_and_orders_on_a_loaded_hub(monkeypatch, loaded_hub, client):
    with MasterIndex(loaded_hub.folder) as master, master.live.database.reading() as connection:
        cases = Cases(connection, "person", "ann")
        doubts, links = cases.page(CaseFilter(), 0, 10_000), cases.page(CaseFilter(kind="assumed"), 0, 10_000)
        assert len(doubts) == master.status()["person"].potential_duplicates > 1
        assert [doubt.weight for doubt in doubts] == sorted((doubt.weight for doubt in doubts), reverse=True)
        assert [link.weight for link in links] == sorted(link.weight for link in links)
        assert cases.count(CaseFilter(least=50)) == sum(doubt.probability >= 0.5 for doubt in doubts)
        assert cases.count(CaseFilter(most=50)) == sum(doubt.probability <= 0.5 for doubt in doubts)
        assert cases.count(CaseFilter(reason=doubts[0].reason)) == sum(o.reason == doubts[0].reason for o in doubts)
        lab = set(connection.scalars(select(schema.records.c.record_id).where(schema.records.c.system == "lab")))
        in_lab = sum(bool(lab & {link.record_a, link.record_b}) for link in links)
        for few in (0, 20_000):  # A large system, and a small one.
            monkeypatch.setattr("mdm.store.cases.FEW_RECORDS", few)
            assert Cases(connection, "person", "ann").count(CaseFilter(kind="assumed", system="lab")) == in_lab
        assert cases.page(CaseFilter(kind="assumed", system="fhir"), 0, 10) == []

        master.access.accounts.create("ann", ["steward"])
        ann = client(master, "ann")
        for kind in ("assumed&sort=sample", "duplicate"):
            case = ann.post(f"/review/next?kind={kind}")
            assert "chance that they are one person" in case.text
        entity = re.search(r'href="(/entities/[^"]+)"', case.text)[1]
        for address in (entity, "/review?kind=assumed&system=lab", "/review/bulk", "/rejects", "/rejects/1"):
            assert ann.get(address).status_code == 200


def test_a_bulk_decision_makes_no_chain_and_is_undone_whole(people):
    people.put("a/1x", 4, hint="hint1@mail.test")
    ann, before = steward(people, "ann"), len(people.cases())
    receipt = ann.decide_in_bulk(people.cases(), "same", "in bulk")
    assert len(receipt.done) == 3
    assert len(receipt.refused) == before - 3 > 0
    assert not people.together("a/1", "b/1", "a/1x")
    assert not ann.undo(receipt.token).refused
    assert len({people.euid(f"{system}/{number}") for system in "ab" for number in (1, 2, 3)}) == 6


def test_a_decision_on_a_stale_view_is_refused(people, client):
    ann = client(people.master, "ann")
    case = ann.post("/review/next")
    seen = re.findall(r'name="seen" value="([^"]+)"', case.text)
    for number in (1, 2, 3):
        people.put(f"a/{number}", number, hint=f"hint{number}@mail.test", remark="changed meanwhile")
    answer = ann.post(str(case.url), data={"verdict": "same", "seen": seen})
    assert answer.status_code == 409
    assert "decide again" in answer.text
    assert len(people.cases()) == 3


def test_nobody_approves_their_own_decision_or_one_that_is_out_of_date(people_on_both):
    people = people_on_both
    people.require_approval()
    ann, bob = steward(people, "ann"), steward(people, "bob")
    a, b = people.entity("a/1"), people.entity("b/1")
    seen = {a.euid: a.version, b.euid: b.version}
    merge = commands.Merge(entity_type="person", actor="ann", euid=a.euid, other=b.euid, seen=seen, reason="sure")

    ann.undo(ann.make(merge).token)
    assert not read(people, lambda connection: list_proposals(connection, "person"))
    ann.make(merge)
    ann.make(merge)
    first, second = (
        proposal.proposal_id for proposal in read(people, lambda connection: list_proposals(connection, "person"))
    )
    with pytest.raises(ForbiddenError):
        ann.approve([first], None)
    assert not people.together("a/1", "b/1")
    approval = bob.approve([first], "agreed")
    done = people.index.history(a.euid)[0]
    assert (done.actor, done.reason) == ("bob", "Proposed by ann: sure. Approved: agreed")
    with pytest.raises(StaleError):
        bob.approve([second], None)
    assert bob.undo(approval.token).proposed == 1
    assert people.together("a/1", "b/1")


def test_only_matches_drawn_at_random_count_as_a_sample(people):
    def verdicts():
        query = select(*schema.match_reviews.c["correct", "sampled"]).order_by("reviewed_at")
        return read(people, lambda connection: [tuple(row) for row in connection.execute(query)])

    ann = steward(people, "ann")
    drawn = ann.assignments.next_case(CaseFilter(kind="assumed", sort="sample"))
    ann.undo(ann.decide(drawn, "different", None).token)
    assert verdicts() == []
    ann.decide(ann.assignments.reopened("assumed", drawn.case_id), "same", None)
    ann.decide_in_bulk(people.cases(kind="assumed"), "same", None)
    assert verdicts() == [(True, True), (True, False)]
    assert people.cases(kind="assumed") == []


def test_a_decision_waits_while_the_queue_is_held(people, client):
    ann = client(people.master, "ann")
    people.master.hold()
    case = ann.post("/review/next")
    following = ann.post(str(case.url), data={"verdict": "same"})
    assert "will be applied when the queue is replayed" in following.text
    assert following.url.path != case.url.path
    people.master.replay()
    assert sum(people.together(f"a/{number}", f"b/{number}") for number in (1, 2, 3)) == 1


def test_the_api_is_no_way_around_the_second_approver(people, mdm):
    people.require_approval()
    token = mdm("token", "create", "script", "--role", "steward", hub=people.folder).stdout.strip()
    api = TestClient(create_app(people.master), headers={"Authorization": f"Bearer {token}"})
    answer = api.post(f"/api/v1/person/entities/{people.euid('a/1')}/merge", json={"euid": people.euid("b/1")})
    assert (answer.status_code, "second approver" in answer.text) == (403, True)
    assert not people.together("a/1", "b/1")


@pytest.mark.parametrize("show", ["open", "unassigned"])
def test_postgresql_expects_most_cases_to_be_free(postgres_url, show):
    """If it expected a few, it would sort them all for each page, and not read the first from an index."""
    with Database(postgres_url) as database, database.writing() as connection:
        connection.exec_driver_sql("""
            SET LOCAL session_replication_role = replica;
            INSERT INTO mdm_assumed_matches (match_id, record_id, partner_id, transaction_id, model_id, weight, status)
            SELECT n, n, n + 1, 1, 1, n / 7, 'active' FROM generate_series(1, 20000) AS n;
            ANALYZE
        """)
        cases = Cases(connection, "person", "ann")
        cases._models = frozenset([1])
        query = cases._ordered(CaseFilter(kind="assumed", show=show), is_free("ann", ())).limit(10)
        statement = query.compile(connection, compile_kwargs={"literal_binds": True})
        assert "mdm_assumed_matches_by_weight" in str(connection.exec_driver_sql(f"EXPLAIN {statement}").all())
