"""A state machine over every command, beside a simple model. `benchmarks/sequences.py` runs it for longer.

The model knows each record's status and values, what stewards have said of each pair of records, and every EUID that
was issued. It does no matching, so it bounds the entities and does not predict them.
"""

import csv
import uuid
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import combinations, product
from unittest.mock import patch

import psycopg
import yaml
from desks import FIELDS, PEOPLE, Desk
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.api import ConflictError, MasterIndex, NotFoundError, StaleError
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.pipelines.rule_changes.rollback import roll_back
from mdm.pipelines.sync.running import sync_source
from mdm.services.live.block_list import standing_marks
from mdm.stewardship.review.deciding import Decisions
from mdm.store.cases import CaseFilter, Cases

NAMES = [f"{system}/{number}" for system in "abu" for number in range(3)]
WHO = ["ann", "ann", "ann_home", "ann_card", "twin", "bob"]
CHANGES = [{}, {"note": "x"}, {"phone": None}, {"pets": [{"pet": "Rex"}]}, {"born": "1961-03-28"}]
FIRST = {"a/1": "ann_home", "a/2": "ann", "b/0": "ann_card", "b/1": "twin", "b/2": "bob", "u/0": "bob", "u/1": "ann"}
THRESHOLDS = [
    {"match_threshold": {"weight": 40}},
    {"match_threshold": {"weight": -4}, "duplicate_threshold": {"weight": -9}},
]
NO_LIMITS = {"max_deletes": 1, "max_merges": 1, "max_emptied": 1}
EFFECTS = [
    *(f"write: {result}" for result in ("created", "matched", "updated", "held", "deleted", "reactivated")),
    *(f"{kind}: {verdict}" for kind in ("assumed", "duplicate", "held") for verdict in ("same", "different")),
    "duplicate: dismiss", "held: dismiss", "bulk", "merge", "unmerge", "split", "merge_records", "unmerge_record",
    "confirm_entity", "lock", "unlock", "undo", "undo refused", "return", "sync", "replay", "erase", "apply",
    "rollback", "restore",
]  # fmt: skip
"""What a long run must have brought about."""
STATUSES = {"delete": "deleted", "deactivate": "inactive", "reactivate": "active"}

names, picks = st.sampled_from(NAMES), st.integers(0, 11)
values = st.tuples(st.sampled_from(WHO), st.sampled_from(CHANGES))
changes = st.dictionaries(names, values | st.sampled_from(list(STATUSES)), min_size=1, max_size=3)


def named(name):
    return dict(zip(("system", "local_id"), name.split("/"), strict=True))


def filled(sent):
    return {name: sent[name] for name in FIELDS if sent.get(name)}


def spelt_out(sent):
    """Values are drawn as a person and a change, so that a failing sequence is short to read."""
    return {name: PEOPLE[each[0]] | each[1] if isinstance(each, tuple) else each for name, each in sent.items()}


def pick(choices, number):
    return choices[number % len(choices)] if choices else None


ACTIONS = []


def action(weight, when=lambda machine: True, **arguments):
    """Hypothesis would switch most rules off in each run. Faults lie where many meet, so one rule draws them all."""

    def register(method):
        ACTIONS.extend([st.tuples(st.just(method.__name__), st.fixed_dictionaries(arguments))] * weight)
        method.is_possible = when
        return method

    return register


@dataclass
class Model:
    records: dict = field(default_factory=dict)
    """By name, the status and values."""
    said: dict = field(default_factory=dict)
    """By pair of names, whether they are the same."""


@dataclass
class Decision:
    span: dict
    model: Model
    before: dict
    after: dict


class IndexMachine(RuleBasedStateMachine):
    def __init__(self, folder, url, tally, stack):
        """`tally` counts what really happened, so that a run which exercises too little can be told."""
        super().__init__()
        self.folder, self.url, self.tally, self.stack = folder, url, tally, stack
        self.model, self.issued, self.erased, self.barred_values = Model(), set(), set(), set()
        self.discarded, self.decisions, self.past, self.backup, self.plans = [], [], {}, None, []

    @initialize(auto_merge=st.booleans())
    def start(self, auto_merge):
        self.desk = Desk(self.folder, self.url, stewardship={"auto_merge": auto_merge})
        self.stack.enter_context(self.desk.index)
        self.edit(lambda config: config["sources"]["a"].update(sync={"mode": "snapshot", **NO_LIMITS}))
        self.master = self.stack.enter_context(MasterIndex(self.folder))
        self.index, self.state, self.auto_merge = self.master["person"], {"xref": {}}, auto_merge
        self.write({name: PEOPLE[who] for name, who in FIRST.items()})

    def teardown(self):
        with self.stack:
            if self.issued:
                assert self.desk.faults() == {}
                for time, entities in list(self.past.items())[::3]:
                    for euid, entity in entities.items():
                        entity.records = [record for record in entity.records if record.status == "active"]
                        assert self.desk.index.entity("person", euid, time) == entity

    # What the rules share.

    @property
    def xref(self):
        return self.state["xref"]

    def euid(self, number):
        return pick(sorted(set(self.xref.values())), number) or "none"

    def members(self, euid):
        return [name for name, its_euid in self.xref.items() if its_euid == euid]

    def edit(self, change):
        change(config := yaml.safe_load((self.folder / "mdm.yaml").read_text()))
        (self.folder / "mdm.yaml").write_text(yaml.safe_dump(config))

    def stored(self, name):
        try:
            record = self.desk.record(name)
        except NotFoundError:
            return None
        return record.status, filled(record.values)

    def expected(self, name):
        record = self.model.records.get(name)
        return record if record and record[0] != "deleted" else None

    def look(self):
        """Reads the index again, and gives its state from before."""
        before, self.state = self.state, self.desk.state()
        self.issued |= set(self.xref.values())
        return before

    def say(self, a, b, same):
        self.model.said |= {frozenset(pair): same for pair in product(a, b)}

    def forget(self, name, verdicts=(True, False)):
        said = self.model.said
        self.model.said = {pair: same for pair, same in said.items() if name not in pair or same not in verdicts}

    # What sources do.

    def commands(self, sent):
        return [
            named(name) | ({"kind": change} if isinstance(change, str) else {"values": change})
            for name, change in spelt_out(sent).items()
        ]

    def expect(self, sent):
        """Brings the model up to date with changes that have reached the index."""
        records, newcomers = self.model.records, sent.keys() - self.model.records.keys()
        issued, before = set(self.issued), self.look()
        held = [filled(values) for _, values in self.state["held"]] + self.discarded
        for name, change in spelt_out(sent).items():
            status, old = records.get(name, ("deleted", None))
            # A record that once described an erased entity is refused those values, and takes others.
            if name in self.erased or (name in self.barred_values and self.stored(name) == self.expected(name)):
                continue
            if not isinstance(change, str):
                if status == "deleted":
                    self.forget(name, (True,) if filled(change) == old else (True, False))
                    records[name] = "active", filled(change)
                elif not (filled(change) in held and self.stored(name) == (status, old)):
                    records[name] = status, filled(change)
            elif name in records and (change == "delete" or status in ("active", "inactive")):
                self.forget(name, (True,) if status == "inactive" else ())
                records[name] = STATUSES[change], old
        if len(sent) == 1 and newcomers and (euid := self.xref.get(*newcomers)):
            assert euid in before["xref"].values() or euid not in issued

    @action(8, sent=changes)
    def write(self, sent):
        outcomes = self.index.batch(self.commands(sent))
        self.tally.update(f"write: {outcome.outcome}" for outcome in outcomes)
        self.expect(sent)

    @action(2, sent=changes)
    def hold_and_replay(self, sent):
        self.master.hold()
        answers = self.index.batch(self.commands(sent))
        assert {answer.outcome for answer in answers} <= {"queued", "refused"}
        assert self.look() == self.state
        self.tally["replay"] += bool(self.master.replay().applied)
        self.expect(sent)

    @action(1, rows=st.dictionaries(st.sampled_from(NAMES[:3]), values, min_size=2))
    def sync(self, rows):
        with (self.folder / "a.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["id", "changed", *FIELDS])
            writer.writeheader()
            writer.writerows(filled(row) | {"id": name[2:]} for name, row in spelt_out(rows).items())
        run = sync_source(self.master.hub, "a", full=True)
        assert run.status in ("applied", "unchanged"), run.problem
        self.tally["sync"] += 1
        present = [name for name in NAMES[:3] if self.model.records.get(name, ("",))[0] in ("active", "inactive")]
        self.expect(dict.fromkeys(present, "delete") | rows)

    @action(
        3,
        when=lambda self: self.xref,
        chosen=st.lists(picks, min_size=1, max_size=3),
        how=st.sampled_from(["delete", "deactivate"]),
    )
    def leave_and_come_back(self, chosen, how):
        leaving = list(dict.fromkeys(pick(sorted(self.xref), number) for number in chosen))
        back = {name: self.desk.record(name).values if how == "delete" else "reactivate" for name in leaving}
        before = self.xref
        self.write(dict.fromkeys(leaving, how))
        self.write(back)
        # A record that no longer fits may part from the rest, but no EUID is lost.
        assert set(before.values()) <= set(self.xref.values()) or self.auto_merge
        self.tally["return changed nothing"] += self.xref == before
        self.tally["return"] += 1

    # What stewards do.

    def decide(self, kind, **arguments):
        def make():
            outcome = self.index.do(kind, **arguments)
            return [outcome] if outcome.transaction_id else []

        return next(iter(self.settle(kind, make)), None)

    def settle(self, label, make):
        """What a steward's commands join is the same from then on, and what they part is different."""
        model = deepcopy(self.model)
        try:
            outcomes = make()
        except (ConflictError, NotFoundError, StaleError):
            outcomes = []
        before = self.look()
        if not outcomes:
            assert self.state == before
            return []
        self.tally[label] += 1
        span = {"transaction_id": outcomes[0].transaction_id, "through": outcomes[-1].transaction_id}
        self.decisions.append(Decision(span, model, before, self.state))
        if "held" not in label and label != "unmerge_record":
            for a, b in combinations(before["xref"].keys() & self.xref.keys(), 2):
                if (before["xref"][a] == before["xref"][b]) != (together := self.xref[a] == self.xref[b]):
                    self.say([a], [b], together)
        if any(outcome.outcome == "split" for outcome in outcomes):  # It overrules what was said of absent records.
            said = self.model.said
            self.model.said = {pair: same for pair, same in said.items() if not same or pair <= self.xref.keys()}
        return outcomes

    @action(4, a=picks, b=picks)
    def merge(self, a, b):
        outcome = self.decide("merge", euid=self.euid(a), other=self.euid(a + b + 1))
        assert not outcome or outcome.euid == min([outcome.euid, *outcome.retired])

    @action(3, when=lambda self: self.xref, chosen=st.lists(picks, min_size=1, max_size=2))
    def split(self, chosen):
        euid = self.xref[pick(sorted(self.xref), chosen[0])]
        members, issued = self.members(euid), set(self.issued)
        part = {pick(members, number) for number in chosen}
        if outcome := self.decide("split", euid=euid, records=[named(name) for name in part]):
            assert set(self.members(outcome.euid)) == part
            (staying,) = {self.xref[name] for name in members if name not in part}
            assert staying == euid or (outcome.euid == euid and staying in issued)

    @action(2, number=picks)
    def unmerge(self, number):
        retired = pick([event.euid for event in self.index.events()[0] if event.kind == "merged"], number)
        if retired and (outcome := self.decide("unmerge", euid=retired)):
            assert outcome.euid == retired

    @action(3, name=names, survivor=st.sampled_from("012"))
    def merge_or_unmerge_records(self, name, survivor):
        name = next((each for each, (status, _) in self.model.records.items() if status == "merged"), name)
        status, old = self.model.records.get(name, (None, None))
        if status == "merged" and self.decide("unmerge_record", **named(name)):
            self.model.records[name] = "active", old
            self.model.said = {pair: same for pair, same in self.model.said.items() if not same and name not in pair}
        elif self.decide("merge_records", **named(name), survivor=survivor):
            self.model.records[name] = "merged", old

    @action(1, number=picks)
    def confirm_entity(self, number):
        if self.decide("confirm_entity", euid=(euid := self.euid(number))):
            for a, b in combinations(self.members(euid), 2):
                self.say([a], [b], True)

    @action(
        8,
        kind=st.sampled_from(["assumed", "duplicate", "held"]),
        verdict=st.sampled_from(["different", "same", "dismiss"]),
        skipped=st.integers(0, 1),
        most=st.sampled_from([1, 10]),
    )
    def review(self, kind, verdict, skipped, most):
        """One case, or many in bulk, as the pages decide them."""
        if kind == "held" and not self.state["held"] and self.xref:
            self.write({pick(sorted(self.xref), skipped * most): ("cy", {})})
        with self.desk.index.database.reading() as connection:
            cases = Cases(connection, "person", "ann").page(CaseFilter(kind=kind), 0, 99)
        cases = (cases[skipped:] or cases)[:most]
        if not cases or (kind, verdict) == ("assumed", "dismiss"):
            return
        ids = [case.case_id for case in cases]
        held = [update for update in self.index.held_updates() if update.hold_id in ids and kind == "held"]
        pairs = [review for review in self.desk.reviews() if review.duplicate_id in ids and kind == "duplicate"]
        decisions = Decisions(self.master.live, self.index)
        done = self.settle(f"{kind}: {verdict}", lambda: decisions.decide_in_bulk(cases, verdict, None).done)
        self.tally["bulk"] += len(done) > 1
        assert len(done) == len(cases) or kind == "assumed" or (done and kind == "duplicate")
        for review in pairs if verdict == "different" else ():
            self.say(self.members(review.euid_a), self.members(review.euid_b), False)
        for update in held:
            name = f"{update.record.system}/{update.record.local_id}"
            if verdict == "dismiss":
                self.discarded.append(filled(update.values))
            else:
                self.model.records[name] = update.record.status, filled(update.values)
                self.forget(name, (True, False) if verdict == "different" else ())

    @action(
        3,
        when=lambda self: self.xref,
        number=picks,
        group=st.sampled_from(["given", "pets"]),
        how=st.sampled_from(["record", "typed", "off"]),
    )
    def lock(self, number, group, how):
        name = pick(sorted(self.xref), number)
        options = {"record": {"record": named(name)}, "typed": {"values": {group: None}}, "off": {}}[how]
        self.decide("lock" if options else "unlock", euid=self.xref[name], group=group, **options)

    @action(7, when=lambda self: self.decisions, count=st.integers(1, 3), skipped=st.sampled_from([0, 0, 1, 2]))
    def undo(self, count, skipped):
        """The last few decisions, the latest first, or those before them."""
        for decision in self.decisions[::-1][skipped : skipped + count]:
            try:
                self.index.do("undo", **decision.span)
            except (StaleError, ConflictError):
                assert self.look() == self.state
                assert self.state != decision.after or decision.before == decision.after or self.is_away(decision)
                self.tally["undo refused"] += 1
                continue
            self.tally["undo"] += 1
            self.decisions.remove(decision)
            if self.look() == decision.after:
                assert self.state == decision.before
            self.take_back(decision)

    def is_away(self, decision):
        """Whether an obstacle may lie with records that the state does not show."""
        return self.erased or any(status != "active" for status, _ in self.model.records.values())

    def take_back(self, decision):
        for name, (status, old) in self.model.records.items():
            if self.stored(name) != (status, old) and status != "deleted":
                self.model.records[name] = decision.model.records[name]
        # Only what was said both before the decision and after it is sure to stand.
        said = decision.model.said
        self.model.said = {pair: same for pair, same in self.model.said.items() if said.get(pair) == same}

    # What administrators do.

    @action(1, when=lambda self: len(self.xref) > 3 and not self.erased, number=picks)
    def erase(self, number):
        entity = self.index.entity(self.euid(number))
        self.index.erase(entity.euid)
        self.tally["erase"] += 1
        self.look()
        self.past.clear()
        marks = standing_marks(self.master.hub)["person"]
        self.erased = {name for name in NAMES if marks.judge(**named(name))}
        self.barred_values = {name for name in NAMES if marks.judge(**named(name)) is None}
        for name in self.erased:
            self.model.records.pop(name, None)
        assert {f"{record.system}/{record.local_id}" for record in entity.records} <= self.erased

    @action(
        1,
        when=lambda self: not self.plans and any(name[0] == "a" for name in self.xref),
        matching=st.sampled_from(THRESHOLDS),
        at_once=st.booleans(),
    )
    def plan_and_apply(self, matching, at_once):
        self.edit(lambda config: config["entity_types"]["person"].update(matching=matching))
        make_plan(self.master.hub)
        assert self.look() == self.state
        self.plans.append(apply_plan(self.master.hub))
        self.tally["apply"] += 1
        before = self.look()
        if at_once:
            self.roll_back()
            assert (self.xref, self.state["reviews"]) == (before["xref"], before["reviews"])

    @action(1, when=lambda self: self.plans and self.plans[-1])
    def roll_back(self):
        roll_back(self.master.hub)
        self.plans.append(None)
        self.tally["rollback"] += 1
        self.look()

    @action(1, when=lambda self: not self.backup)
    def back_up(self):
        back_up(self.master.hub, self.folder.with_suffix(".zip"))
        self.backup = deepcopy((self.model, self.decisions, self.plans, self.erased, self.state))

    @action(1, when=lambda self: isinstance(self.backup, tuple))
    def restore(self):
        (self.model, self.decisions, self.plans, erased, state), self.backup = self.backup, "restored"
        self.desk.index.database.engine.dispose()
        restore(self.folder.with_suffix(".zip"), self.folder, overwrite=True)
        self.tally["restore"] += 1
        self.look()
        self.past.clear()
        for name in self.erased:
            self.model.records.pop(name, None)
        assert erased != self.erased or self.state == state

    @rule(drawn=st.sampled_from(ACTIONS).flatmap(lambda strategy: strategy))
    def step(self, drawn):
        name, arguments = drawn
        if (method := getattr(self, name)).is_possible(self):
            method(**arguments)

    # What holds after every step.

    @invariant()
    def records_are_as_sent(self):
        for name in NAMES:
            assert self.stored(name) == self.expected(name), name
        assert self.xref.keys() == {name for name, (status, _) in self.model.records.items() if status == "active"}

    @invariant()
    def judgements_last(self):
        for (a, b), same in self.model.said.items():
            assert a not in self.xref or b not in self.xref or (self.xref[a] == self.xref[b]) == same

    @invariant()
    def every_euid_answers(self):
        found = self.desk.index.entities("person", self.issued)
        for euid in self.issued - found.keys():
            try:
                self.desk.index.entity("person", euid)
            except NotFoundError as error:
                assert "(transaction " in str(error) or self.backup == "restored"  # noqa: PT017

    @invariant()
    def remember(self):
        if events := self.desk.index.events()[0]:
            self.past[events[-1].committed_at] = self.desk.index.entities("person", set(self.xref.values()))


def run_sequences(folder, server, tally, runs, steps, number=0, shrink=False):
    """Each run has a new hub, on SQLite unless a PostgreSQL server is given."""

    def machine():
        name, stack = f"run_{uuid.uuid4().hex}", ExitStack()
        if server:
            connection = stack.enter_context(psycopg.connect(f"{server}/postgres", autocommit=True))
            connection.execute(f"CREATE DATABASE {name}")
            stack.callback(connection.execute, f"DROP DATABASE {name} WITH (FORCE)")
        stack.enter_context(patch("mdm.pipelines.sync.reading._SETTLE_SECONDS", 0))
        return IndexMachine(folder / name, f"{server}/{name}" if server else "sqlite:///index.db", tally, stack)

    limits = settings(
        max_examples=runs, stateful_step_count=steps, phases=[Phase.generate, *[Phase.shrink] * shrink],
        suppress_health_check=list(HealthCheck), deadline=None, database=None, derandomize=False,
        report_multiple_bugs=False,
    )  # fmt: skip
    run_state_machine_as_test(seed(number)(machine), settings=limits)
