"""Mixed writes, syncs, stewards' decisions and erasures, under random kills, database restarts and a full disk.

    sudo .venv/bin/python benchmarks/faults.py [--minutes 10] [--records 20000] [--seed 1] [--logs DIR]

It prints one line of JSON, and exits non-zero if an acknowledged write was lost, a check fails, or some kind of work or
fault was too rare. It needs root, to mount a small disk that only it can see, for its hub and its own PostgreSQL.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from fault_rig import MDM, Postgres, Process, filled, free_port, small_disk
from fault_work import Work

from mdm.sample.sources import write_sample

FAULTS = ("server killed", "sync killed", "database crashed", "database restarted", "disk full")
_INSIDE = "MDM_FAULTS_UNSHARED"


def mdm(*arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([MDM, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
        if check:
            sys.exit(1)
    return done


def run(folder: Path, logs: Path, stack: ExitStack, minutes: float, records: int, seed: int) -> dict[str, object]:
    rng, disk = random.Random(seed), stack.enter_context(small_disk(folder / "disk", 700 + records // 100))
    postgres, hub, port = Postgres(disk, folder / "postgres.log"), disk / "hub", free_port()
    stack.callback(lambda: (logs / "postgres.log").write_bytes((folder / "postgres.log").read_bytes()))
    stack.callback(postgres.stop)
    mdm("init", hub, *write_sample(folder / "sources", records, seed=seed).files, "--database", postgres.url)
    mdm("--hub", hub, "load")
    token = mdm("--hub", hub, "token", "create", "faults", "--role", "admin").stdout.strip()
    server, syncs = Process(logs / "server.log"), Process(logs / "sync.log")
    stack.callback(server.kill)
    stack.callback(syncs.kill)
    work, faults = Work(hub, folder / "sources", port, token, syncs), Counter[str]()
    health_on_full_disk: list[int] = []

    def mend() -> None:
        postgres.start()
        deadline = time.monotonic() + 180
        while work.send("GET", "/api/v1/queue")[0] != 200:
            if time.monotonic() > deadline:
                sys.exit("The server has not recovered.")
            postgres.start()
            if not server.alive:
                server.start(MDM, "--hub", hub, "serve", "--port", port)

    def let_work_resume(end: float) -> None:
        """Faults that come faster than the hub recovers would test nothing but its start."""
        applied, deadline = len(work.applied), min(time.monotonic() + 30, end)
        while len(work.applied) == applied and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(rng.uniform(1, 8))

    def inflict(fault: str) -> bool:
        if fault == "disk full":
            with filled(disk):
                health_on_full_disk.append(work.send("GET", "/healthz")[0])
                time.sleep(rng.uniform(2, 6))
        elif fault.startswith("database"):
            postgres.stop("immediate" if fault == "database crashed" else "fast")
            time.sleep(rng.uniform(0, 2))
        else:
            return (server if fault == "server killed" else syncs).kill()
        return True

    mend()
    with ThreadPoolExecutor(7) as pool:
        jobs = [pool.submit(work.write, name, random.Random(rng.random())) for name in ("Ash", "Elm", "Oak")]
        jobs += [
            pool.submit(job, random.Random(rng.random())) for job in (work.steward, work.operate, work.erase, work.sync)
        ]
        try:
            end, order = time.monotonic() + 60 * minutes, list[str]()
            while time.monotonic() < end and not any(job.done() for job in jobs):
                let_work_resume(end)
                order = order or rng.sample(FAULTS, len(FAULTS))
                fault = order.pop()
                faults[fault] += inflict(fault)
                mend()
        finally:
            work.stopping.set()
        for job in jobs:
            job.result()

    server.kill()
    mdm("--hub", hub, "queue", "replay")
    mdm("--hub", hub, "erasure", "finish")
    checks = {"a last mdm sync": work.sync_once(whole=True), "/healthz on a full disk": 200 not in health_on_full_disk}
    for check in (["check"], ["audit", "verify"]):
        checks[f"mdm {' '.join(check)}"] = not mdm("--hub", hub, *check, check=False).returncode
    losses = work.losses(postgres.url)
    acknowledged = {"applied": work.applied, "queued": work.queued, "synced": work.synced, "erased": work.erased}
    too_few = work.shortfalls(minutes) + [fault for fault in FAULTS if faults[fault] < minutes / 4]
    return {
        "passed": all(checks.values()) and not any(losses.values()) and not too_few,
        "minutes": minutes,
        "faults": faults,
        "acknowledged": {name: len(count) for name, count in acknowledged.items()},
        "requests": dict(sorted(work.counts.items())),
        "losses": losses,
        "checks": checks,
        "too few": too_few,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--records", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", type=Path, help="A folder in which to keep the logs.")
    options = parser.parse_args()
    if os.geteuid():
        sys.exit("Run it as root: it mounts a disk, and runs PostgreSQL as the user postgres.")
    if not os.environ.get(_INSIDE):  # With mounts of its own, the disk goes when the run does, however that ends.
        os.execvpe("unshare", ["unshare", "--mount", sys.executable, *sys.argv], os.environ | {_INSIDE: "1"})
    with tempfile.TemporaryDirectory(prefix="mdm-faults-") as name, ExitStack() as stack:
        (folder := Path(name)).chmod(0o755)
        (logs := options.logs or folder / "logs").mkdir(exist_ok=True)
        result = run(folder, logs, stack, options.minutes, options.records, options.seed)
    print(json.dumps(result))
    sys.exit(not result["passed"])


if __name__ == "__main__":
    main()
