"""Any sequence of commands keeps the invariants, and gives the same index in batches as one by one."""

import json
import random
import subprocess
import sys
from collections import Counter

import pytest
from index_machine import CHANGES, EFFECTS, NAMES, WHO, run_sequences

pytestmark = pytest.mark.slow


def same_index(one, other):
    def goldens(desk):
        found = desk.index.entities("person", set(desk.xref().values()))
        return {euid: entity.golden for euid, entity in found.items()}

    assert one.xref() == other.xref()
    assert goldens(one) == goldens(other)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_every_sequence_of_commands_agrees_with_the_model(database, request, tmp_path):
    server, tally = request.getfixturevalue("postgres_server") if database == "postgresql" else None, Counter()
    run_sequences(tmp_path, server, tally, runs=5, steps=40, number=len(database))
    assert sum(tally[effect] > 0 for effect in EFFECTS) >= len(EFFECTS) / 2


@pytest.mark.parametrize("seed", [0, 1])
def test_a_batch_gives_what_single_writes_give(postgres_url, open_desk, people, seed, monkeypatch):
    monkeypatch.setattr("mdm.quality.live._WORTH_A_FRAME", 10)
    monkeypatch.setattr("mdm.services.live.rules.WORTH_A_FRAME", 60)
    monkeypatch.setattr("mdm.services.live.rules._WORTH_GATHERING", 5)
    monkeypatch.setattr("mdm.services.live.golden._WORTH_A_FRAME", 60)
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
