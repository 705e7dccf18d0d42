"""The fault run's writers, stewards and syncs. Each notes what the hub acknowledged, and checks it at the end."""

import csv
import http.client
import json
import random
import string
import sys
import threading
import time
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from typing import Any

import psycopg
from fault_rig import MDM, Process

API = "/api/v1/person"
REPLAYS, DECISIONS, SYNCS = "replays finished", "stewards' decisions acknowledged", "syncs that ended well"
# `mdm sync` spends most of its time starting Prefect, where a kill proves little. This is its work alone.
BARE_SYNC = """
import sys
from mdm.model.errors import MdmError
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.pipelines.sync import running
running.LONG_COMMIT = int(sys.argv[2])
try:
    with load_lock(hub := Hub.open(sys.argv[1]), wait=True):
        sys.exit(running.sync_source(hub, "lab").problem)
except (MdmError, OSError) as error:
    sys.exit(str(error))
"""


def made_up(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=11)).title()


class Work:
    def __init__(self, hub: Path, sources: Path, port: int, token: str, syncs: Process) -> None:
        self.hub, self.syncs, self._port, self._token = hub, syncs, port, token
        self.stopping = threading.Event()
        self.counts: Counter[str] = Counter()
        self.applied: dict[str, int] = {}
        """By the reason that a write was sent with, which is its own: its transaction, or 0 if that was not told."""
        self.queued: list[str] = []
        self.created: set[tuple[str, str]] = set()
        """Each new EUID and its person. A deleted record that comes back rightly gets its EUID again."""
        self.states: dict[str, list[str | None]] = defaultdict(list)
        """By local id, the last acknowledged address and those sent in vain since. None is deleted."""
        self.synced: set[str] = set()
        self.erased: list[str] = []
        self._lab = sources / "lab.csv"
        with self._lab.open(newline="") as lab, (sources / "clinic.csv").open(newline="") as clinic:
            self._header, *self._rows = csv.reader(lab)
            self._people = [row for row in csv.DictReader(clinic) if None not in row and row["patient_id"]]
        self._edits: dict[str, str] = {}
        self._deletes: set[str] = set()

    def send(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """The status is 0 if no answer came."""
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)
        try:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"Authorization": f"Bearer {self._token}"})
            response = connection.getresponse()
            status, answer = response.status, json.loads(response.read() or "null")
        except (OSError, http.client.HTTPException):
            status, answer = 0, None
        finally:
            connection.close()
        self.counts[f"answered {status}" if status else "unanswered"] += 1
        # Queueing is far quicker than applying. At full speed, no replay would catch up between two faults.
        time.sleep({0: 0.3, 503: 0.3, 202: 0.6}.get(status, 0.02))
        return status, answer

    def insist(self, method: str, path: str, body: object = None) -> Any:
        """Sends it until it is answered 200. None if the run ends first."""
        while not self.stopping.is_set():
            status, answer = self.send(method, path, body)
            if status == 200:
                return answer
            time.sleep(0.3)
        return None

    def _note(self, reason: str, person: str, answer: dict[str, Any]) -> None:
        if answer.get("outcome") == "queued":
            self.queued.append(reason)
        elif answer.get("transaction_id"):
            self.applied[reason] = answer["transaction_id"]
        if answer.get("outcome") in ("created", "flagged"):
            self.created.add((answer["euid"], person))

    def write(self, name: str, rng: random.Random) -> None:
        """Adds, updates and deletes records of its own, singly and in batches. They are copies of loaded people."""
        numbers = count()
        while not self.stopping.is_set():
            changes = []
            for place in rng.sample(range(min(len(self._people), 1500)), rng.choice([1, 1, 1, 1, 20])):
                local_id, number = f"{name}-{place}", next(numbers)
                change = {"system": "clinic", "local_id": local_id, "reason": f"{name}-{number}"}
                if any(self.states[local_id]) and rng.random() < 0.2:
                    changes.append(change | {"kind": "delete"})
                    self._deletes.add(change["reason"])
                else:
                    values = {"patient_id": local_id, "address": f"{number + 1} {name} Road", "updated_at": None}
                    changes.append(change | {"values": self._people[place] | values})
            if len(changes) > 1:
                status, answer = self.send("POST", f"{API}/batch", {"changes": changes})
            else:
                path = f"{API}/records/clinic/{changes[0]['local_id']}?reason={changes[0]['reason']}"
                status, answer = self.send(
                    "PUT" if "values" in changes[0] else "DELETE", path, changes[0].get("values")
                )
            answers = answer.get("results", [answer]) if status in (200, 202) else [None] * len(changes)
            for change, values in zip(changes, answers, strict=True):
                state, states = change.get("values", {}).get("address"), self.states[change["local_id"]]
                if values and values["outcome"] != "refused":
                    states[:] = [state]
                    self._note(change["reason"], change["local_id"].partition("-")[2], values)
                else:
                    states[:] = [*(states or [None]), state]

    def steward(self, rng: random.Random) -> None:
        """Merges, splits, locks and decides."""
        for number in count():
            if self.stopping.wait(0.1):
                return
            found = [
                self.send("GET", f"{API}/records/clinic/{person['patient_id']}")
                for person in rng.sample(self._people, 2)
            ]
            if any(status != 200 for status, _ in found) or found[0][1]["euid"] == found[1][1]["euid"]:
                continue
            (_, one), (_, other) = found
            entity, reason = f"{API}/entities/{one['euid']}", f"steward-{number}"
            choices = [
                ("POST", f"{entity}/merge", {"euid": other["euid"]}),
                ("POST", f"{entity}/split", {"records": [{"system": "clinic", "local_id": one["local_id"]}]}),
                ("PUT", f"{entity}/locks/email", {"values": {"email": f"{reason}@example.org"}}),
            ]
            status, pairs = self.send("GET", f"{API}/duplicates?limit=1")
            for pair in next(iter(pairs.values())) if status == 200 else ():
                decision = {"decision": rng.choice(["same", "different", "dismiss"])}
                choices.append(("POST", f"{API}/duplicates/{pair['duplicate_id']}/decide", decision))
            method, path, body = rng.choice(choices)
            status, _ = self.send(method, path, body | {"reason": reason})
            self.counts[DECISIONS] += status in (200, 202)
            if status == 200:
                self.applied[reason] = 0
            elif status == 202:
                self.queued.append(reason)

    def operate(self, rng: random.Random) -> None:
        while not self.stopping.wait(rng.uniform(10, 25)):
            self.insist("POST", "/api/v1/queue/hold")
            time.sleep(rng.uniform(1, 3))
            self.counts[REPLAYS] += self.insist("POST", "/api/v1/queue/replay") is not None

    def erase(self, rng: random.Random) -> None:
        for number in count():
            if self.stopping.wait(8):
                return
            values = {"first_name": made_up(rng), "last_name": (name := made_up(rng))}
            answer = self.insist("PUT", record := f"{API}/records/clinic/erased-{number}", values)
            if answer and self.insist("POST", f"{API}/entities/{answer['euid']}/erase"):
                self.erased.append(name)
                self.created.update([(answer["euid"], name)] * (answer["outcome"] == "created"))
                self.send("PUT", record, values)  # Were this taken, the name would be found at the end.

    def sync(self, rng: random.Random) -> None:
        ids, place = Counter(row[0] for row in self._rows), self._header.index("addr1")
        plain = [row for row in self._rows if row[0] and ids[row[0]] == 1 and len(row) == len(self._header) and row[1]]
        for number in count():
            if self.stopping.is_set():
                return
            for position, row in enumerate(rng.sample(plain, min(200, len(plain)))):
                row[place] = self._edits[row[0]] = f"{number * 1000 + position + 1} Sync Lane"
            with self._lab.with_suffix(".new").open("w", newline="") as file:
                csv.writer(file).writerows([self._header, *self._rows])
            self._lab.with_suffix(".new").replace(self._lab)
            time.sleep(1.2)  # A file that has only just been written is left for the next run.
            self.sync_once(whole=number % 4 == 3, holding=number % 4 == 1)

    def sync_once(self, whole: bool, holding: bool = False) -> bool:
        """With `holding`, it holds the queue as a large sync does."""
        bare = sys.executable, "-c", BARE_SYNC, self.hub, 0 if holding else sys.maxsize
        command = (MDM, "--hub", self.hub, "sync", "lab") if whole else bare
        done = self.syncs.start(*command).wait() == 0
        self.counts[SYNCS if done else "syncs killed, failed or postponed"] += 1
        if done:
            self.synced.update(self._edits.values())
        return done

    def shortfalls(self, minutes: float) -> list[str]:
        """What was done too seldom for the run to prove anything."""
        done_and_least_a_minute = {
            "direct writes": (len(self.applied), 100),
            "queued writes": (len(self.queued), 5),
            "erasures": (len(self.erased), 0.5),
            REPLAYS: (self.counts[REPLAYS], 0.5),
            SYNCS: (self.counts[SYNCS], 0.5),
            DECISIONS: (self.counts[DECISIONS], 10),
        }
        short = [name for name, (done, least) in done_and_least_a_minute.items() if done < least * minutes]
        return short + ["direct writes, beside queued ones"] * (len(self.applied) < len(self.queued))

    def losses(self, url: str) -> dict[str, int]:
        """Read straight from the tables."""
        with psycopg.connect(url) as database:
            reasons = database.execute("SELECT reason, transaction_id FROM mdm_transactions").fetchall()
            dead = {row[0] for row in database.execute("SELECT command ->> 'reason' FROM mdm_dead_letters")}
            query = "SELECT local_id, CASE WHEN status <> 'deleted' THEN data ->> 'address' END FROM mdm_records"
            now = dict(database.execute(query).fetchall())
            query = "SELECT data::text FROM mdm_records UNION ALL SELECT data::text FROM mdm_record_versions"
            ever = [json.loads(row[0]) for row in database.execute(query)]
        stored, times = dict(reasons), Counter(reason for reason, _ in reasons)
        addresses, names = ({record.get(field) for record in ever} for field in ("address", "last_name"))
        # A queued merge of what is by then one entity, or a delete of what is gone, rightly leaves no trace.
        expected = [key for key in self.queued if not key.startswith("steward") and key not in self._deletes]
        return {
            "acknowledged writes missing from the history": sum(
                key not in stored or number not in (0, stored[key]) for key, number in self.applied.items()
            ),
            "queued writes neither applied nor dead letters": sum(
                address not in stored and address not in dead for address in expected
            ),
            "writes applied twice": sum(times[key] > 1 for key in (*self.applied, *self.queued)),
            "records not as last acknowledged": sum(
                now.get(local_id) not in states for local_id, states in self.states.items() if states
            ),
            "synced values missing from the history": len(self.synced - addresses),
            "records not as in their source": sum(
                now.get(local_id) != address for local_id, address in self._edits.items()
            ),
            "EUIDs issued twice": len(self.created) - len(dict(self.created)),
            "erased names still held": len(names.intersection(self.erased)),
        }
