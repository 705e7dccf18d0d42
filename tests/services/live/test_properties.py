"""Any sequence of commands keeps the invariants, and gives the same index in batches as one by one."""

import json
import random
import subprocess
import sys
from itertools import combinations, product

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mdm.services.live.errors import ConflictError, NotFoundError, StaleError
from mdm.store.bulk import empty_index

pytestmark = pytest.mark.slow

NAMES = [f"{system}/{number}" for system in "abu" for number in range(3)]
WHO = ["ann", "ann", "ann_home", "ann_card", "twin", "bob"]
CHANGES = [{}, {"note": "x"}, {"phone": None}, {"pets": [{"pet": "Rex"}]}, {"born": "1961-03-28"}]

names, picks = st.sampled_from(NAMES), st.integers(0, 11)


def same_index(one, other):
    def goldens(desk):
        found = desk.index.entities("person", set(desk.xref().values()))
        return {euid: entity.golden for euid, entity in found.items()}

    assert one.xref() == other.xref()
    assert goldens(one) == goldens(other)


def machine_for(desk, people):
    class Machine(RuleBasedStateMachine):
        """Beside the index it keeps, by itself, what stewards have said of each pair and what each EUID was."""

        def __init__(self):
            super().__init__()
            empty_index(desk.index.database)
            self.said, self.past, self.xref, self.undoable = {}, {}, {}, None

        def pick(self, choices, number):
            return choices[number % len(choices)] if choices else None

        def euid(self, number):
            return self.pick(sorted(set(self.xref.values())), number) or "none"

        def members(self, euid):
            return [name for name, its_euid in self.xref.items() if its_euid == euid]

        def attempt(self, kind, name=None, **options):
            before = dict(self.said), self.xref
            try:
                outcome = desk.do(kind, name, **options)
            except (ConflictError, NotFoundError, StaleError):
                assert desk.xref() == self.xref
                return None
            if outcome.transaction_id:
                self.undoable = None if name and kind[:2] in ("Pu", "De", "Re") else (outcome.transaction_id, *before)
            self.xref = desk.xref()
            return outcome

        def say(self, a, b, same):
            self.said |= {frozenset(pair): same for pair in product(a, b)}

        def forget(self, name):
            self.said = {pair: same for pair, same in self.said.items() if name not in pair}

        def decide(self, kind, name=None, **options):
            """What a steward's command joins is the same from then on, and what it parts is different."""
            before = self.xref
            outcome = self.attempt(kind, name, **options)
            for a, b in combinations(before.keys() & self.xref.keys(), 2):
                if (before[a] == before[b]) != (together := self.xref[a] == self.xref[b]):
                    self.say([a], [b], together)
            if outcome and outcome.outcome == "split":  # It overrules what was said of records that are away.
                self.said = {pair: same for pair, same in self.said.items() if not same or pair <= self.xref.keys()}
            return outcome

        @initialize(who=st.lists(st.sampled_from(WHO), min_size=6, max_size=6))
        def start(self, who):
            desk.index.apply([desk.command("Put", n, values=people[w]) for n, w in zip(NAMES[1:], who, strict=False)])
            self.xref = desk.xref()

        @rule(name=names, who=st.sampled_from(WHO), change=st.sampled_from(CHANGES))
        def put(self, name, who, change):
            if name not in self.xref:
                self.forget(name)
            self.attempt("Put", name, values=people[who] | change)

        @rule(name=names, kind=st.sampled_from(["Delete", "Deactivate", "Reactivate", "Reactivate"]))
        def set_status(self, name, kind):
            if name not in self.xref:
                self.said = {pair: same for pair, same in self.said.items() if not same or name not in pair}
            self.attempt(kind, name)

        @rule(a=picks, b=picks)
        def merge(self, a, b):
            outcome = self.decide("Merge", euid=self.euid(a), other=self.euid(b))
            assert not outcome or outcome.euid == min([outcome.euid, *outcome.retired])

        @rule(entity=picks, chosen=st.sets(picks, min_size=1, max_size=2))
        def split(self, entity, chosen):
            if members := self.members(self.euid(entity)):
                part = {self.pick(members, number) for number in chosen}
                records = [dict(zip(("system", "local_id"), name.split("/"), strict=True)) for name in part]
                if outcome := self.decide("Split", euid=self.euid(entity), records=records):
                    assert set(self.members(outcome.euid)) == part

        @rule(number=picks)
        def unmerge(self, number):
            retired = [event.euid for event in desk.index.events()[0] if event.kind == "merged"]
            if retired and (outcome := self.decide("Unmerge", euid=self.pick(retired, number))):
                assert outcome.euid == self.pick(retired, number)

        @rule(name=names, survivor=st.sampled_from("012"), back=st.booleans())
        def merge_records(self, name, survivor, back):
            self.decide("MergeRecords", name, survivor=survivor)
            if back:
                self.forget(name)
                self.decide("UnmergeRecord", name)

        @rule(entity=picks, number=picks, kind=st.sampled_from(["UndoMatch", "ConfirmMatch"]))
        def review_match(self, entity, number, kind):
            if self.xref and (match := self.pick(desk.index.assumed_matches("person", self.euid(entity)), number)):
                self.decide(kind, match_id=match.match_id)

        @rule(number=picks, decision=st.sampled_from(["same", "different", "dismiss"]))
        def review_duplicate(self, number, decision):
            if review := self.pick(desk.reviews(), number):
                assert self.decide("DecideDuplicate", duplicate_id=review.duplicate_id, decision=decision)
                if decision == "different":
                    self.say(self.members(review.euid_a), self.members(review.euid_b), False)

        @rule(number=picks, decision=st.sampled_from(["same", "different", "discard"]))
        def review_held(self, number, decision):
            if held := self.pick(desk.index.held_updates("person"), number):
                assert self.attempt("DecideHeld", hold_id=held.hold_id, decision=decision)
                if decision == "different":
                    self.forget(f"{held.record.system}/{held.record.local_id}")

        @rule(name=names, group=st.sampled_from(["given", "pets"]), how=st.sampled_from(["record", "typed", "off"]))
        def lock(self, name, group, how):
            record = dict(zip(("system", "local_id"), name.split("/"), strict=True))
            options = {"record": {"record": record}, "typed": {"values": {group: None}}, "off": {}}[how]
            self.attempt(
                "LockValue" if options else "UnlockValue", euid=self.xref.get(name, ""), group=group, **options
            )

        @rule()
        def undo(self):
            if self.undoable:
                number, said, xref = self.undoable
                assert self.attempt("Undo", transaction_id=number)
                assert self.xref == xref
                self.said = said

        @invariant()
        def judgements_last(self):
            for (a, b), same in self.said.items():
                assert a not in self.xref or b not in self.xref or (self.xref[a] == self.xref[b]) == same

        @invariant()
        def remember(self):
            if events := desk.index.events()[0]:
                self.past[events[-1].committed_at] = desk.index.entities("person", set(self.xref.values()))

        def teardown(self):
            assert desk.faults() == {}
            for time, entities in list(self.past.items())[::3]:
                for euid, entity in entities.items():
                    entity.records = [record for record in entity.records if record.status == "active"]
                    assert desk.index.entity("person", euid, time) == entity

    return Machine


def test_every_sequence_of_operations_keeps_the_invariants(either_desk, people):
    limits = settings(
        max_examples=8, stateful_step_count=30, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    run_state_machine_as_test(machine_for(either_desk, people), settings=limits)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_batch_gives_what_single_writes_give(postgres_url, open_desk, people, seed, monkeypatch):
    monkeypatch.setattr("mdm.quality.live._WORTH_A_FRAME", 10)
    monkeypatch.setattr("mdm.store.postgresql._CHUNK", 2)
    monkeypatch.setattr("mdm.services.live.drafting.LARGE_RUN", 10)
    urls = None, postgres_url if seed else None
    single, batched = (open_desk(url, stewardship={"decision_key": ["born"], "auto_merge": bool(seed)}) for url in urls)
    pick, commands = random.Random(seed).choice, []
    for _ in range(120):
        town = pick(range(4))  # The same people again, with nothing in common from town to town.
        local = {"family": f"{'Abcd'[town] * 4}son", "ssn": f"53{town}-{town + 1}2-81{town}4", "zip": f"0213{town}"}
        values = {name: local.get(name, value) for name, value in people[pick(WHO)].items()} | pick(CHANGES)
        values |= {name: None for name in ("phone", "email") if town}
        name, kind = f"{pick(NAMES)}{town}", pick(["Put"] * 12 + ["Delete", "Deactivate", "Reactivate"])
        commands.append(single.command(kind, name, **({"values": values} if kind == "Put" else {})))
    commands.insert(60, single.command("Merge", euid="0000000018", other="0000000026"))
    assert [single.index.apply([command])[0] for command in commands] == batched.index.apply(commands)
    same_index(single, batched)


CLIENTS = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from mdm.services.hub import Hub
from mdm.services.live.commands import Put
from mdm.services.live.index import LiveIndex

index = LiveIndex(Hub.open(sys.argv[1]))
index.rules("person")
print(flush=True)
with ThreadPoolExecutor(4) as clients:
    print(*(done.euid for done in clients.map(index.write, [Put(**put) for put in json.load(sys.stdin)])))
"""


def test_eight_clients_of_two_processes_get_one_euid(either_desk, people):
    variants = [{}, {"given": "Anika"}, {"phone": None}, {"street": "12 Larch Rd"}]
    command, pipes = [sys.executable, "-c", CLIENTS, either_desk.hub.folder], subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipes, stdout=pipes, text=True) as first,
        subprocess.Popen(command, stdin=pipes, stdout=pipes, text=True) as second,
    ):
        assert first.stdout.readline() == second.stdout.readline() == "\n"
        for system, process in (("a", first), ("b", second)):
            puts = [
                either_desk.command("Put", f"{system}/{n}", values=people["ann"] | v) for n, v in enumerate(variants)
            ]
            json.dump([put.model_dump() for put in puts], process.stdin)
            process.stdin.close()
        euids = first.stdout.read().split() + second.stdout.read().split()
    assert euids == [euids[0]] * 8
