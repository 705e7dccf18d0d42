"""Times the live index over HTTP, and prints a line of JSON for each measure.

    python benchmarks/live.py FILE... [--database URL] [--peer-python PYTHON] [--only MEASURE...]

The files are those of population.py. 75,000 rows are kept back, the rest are loaded while a writer sends, and the kept
rows then arrive live. A peer is another installation, such as the last release. It gets a hub of its own with the same
rows, the two take turns, and each line has their ratio. With a PostgreSQL URL, each hub gets a new database on that
server, which is dropped at the end. With --hubs they stay, and a later run goes on from them.
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl
import psutil
import psycopg
from sqlalchemy import make_url

API = "/api/v1/person"
CLIENTS, ROUNDS = 16, 3
KEPT = 75_000
RATES = ("match", "writes", "batches", "replay")

Row = dict[str, Any]
Round = tuple[int, Callable[[], list[float]]]
"""A number of records, and what sends them and gives each request's seconds."""


class Client:
    """The standard library's, which takes the least of the two cores away from the server."""

    def __init__(self, port: int, token: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        self._connection.request(method, path, json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        answer = json.loads(response.read())
        if response.status not in (200, 202, 422):
            sys.exit(f"{method} {path}: {answer}")
        return response.status, answer

    def put(self, row: Row) -> int:
        return self.send("PUT", f"{API}/records/{row['system']}/{row['id']}", values_of(row))[0]

    def batches(self, rows: list[Row]) -> None:
        for start in range(0, len(rows), 10_000):
            part = rows[start : start + 10_000]
            changes = [{"system": row["system"], "local_id": row["id"], "values": values_of(row)} for row in part]
            self.send("POST", f"{API}/batch", {"changes": changes})


def values_of(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "system"}


def timed(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def spread(seconds: list[float]) -> Row:
    figures = (np.percentile(seconds, [50, 95, 99, 100]) * 1000).round(1).tolist()
    return {"requests": len(seconds), **dict(zip(("median_ms", "p95_ms", "p99_ms", "max_ms"), figures, strict=True))}


class Bench:
    def __init__(self, python: Path, hub: Path, database: str | None, options: argparse.Namespace) -> None:
        self.command = [python.with_name("mdm"), "--hub", hub]
        self.hub, self.database, self.options, self.port = hub, database, options, 0
        self.is_new = not (hub / "mdm.yaml").exists()
        if self.is_new:
            self._make_hub(database)
        self.token = self.mdm("token", "create", f"benchmark-{uuid4().hex[:8]}", "--role", "admin").strip()

    def mdm(self, *arguments: object) -> str:
        done = subprocess.run([*self.command, *map(str, arguments)], capture_output=True, text=True)
        return sys.exit(done.stderr) if done.returncode else done.stdout

    def client(self) -> Client:
        return Client(self.port, self.token)

    def take(self, count: int) -> list[Row]:
        """Some of the kept rows, each of which is sent only once."""
        kept, count = pl.read_parquet(self.hub / "kept.parquet"), count * self.options.keep // KEPT
        if kept.height < count:
            sys.exit("The kept rows are used up. Start from a new hub.")
        kept[count:].write_parquet(self.hub / "kept.parquet")
        return kept[:count].to_dicts()

    def _make_hub(self, database: str | None) -> None:
        files = self.options.files
        frames = [pl.read_csv(file, infer_schema=False).with_columns(system=pl.lit(file.stem)) for file in files]
        rows = pl.concat(frames).sample(fraction=1, shuffle=True, seed=1)
        (self.hub / "data").mkdir(parents=True)
        rows[: self.options.keep].write_parquet(self.hub / "kept.parquet")
        for (system,), system_rows in rows[self.options.keep :].sort("id").group_by("system"):
            system_rows.drop("system").write_csv(self.hub / "data" / f"{system}.csv")
        where = ["--database", database] if database else []
        self.mdm("init", self.hub, *sorted((self.hub / "data").iterdir()), "--entity", "person", *where)

    @contextmanager
    def serving(self) -> Iterator[None]:
        command, log = [*self.command, "serve", "--port", "0"], self.hub / "serve.log"
        with log.open("w") as file, subprocess.Popen(command, stderr=file) as server:
            try:
                while not (found := re.search(r"Serving .*:(\d+)\n", log.read_text())):
                    time.sleep(0.1) if server.poll() is None else sys.exit(log.read_text())
                self.port, self.server = int(found[1]), psutil.Process(server.pid)
                self.client().send("GET", "/healthz")
                yield
            finally:
                server.terminate()

    def cpu_seconds(self) -> float:
        """Of the server, the processes that it starts and the commands that have ended, but not of PostgreSQL."""
        seconds = sum(psutil.Process().cpu_times()[2:4]) + sum(self.server.cpu_times()[:4])
        for child in self.server.children():
            with suppress(psutil.NoSuchProcess):
                seconds += sum(child.cpu_times()[:2])
        return float(seconds)

    def settle(self, quiet: float) -> None:
        """Waits until the server has done what it does by itself, such as building search's index."""
        while True:
            before = self.cpu_seconds()
            time.sleep(quiet)
            if self.cpu_seconds() - before < 0.1 * quiet and not self.server.children():
                return

    def warm(self) -> None:
        """Or the hub that was loaded first would be timed from disk, and beside the other's checkpoint."""
        for file in self.hub.glob("work/standard/*"):
            file.read_bytes()
        if self.database:
            with psycopg.connect(self.database, autocommit=True) as connection:
                connection.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm; CHECKPOINT")
                connection.execute("""
                    SELECT pg_prewarm(oid, 'read') FROM pg_class
                    WHERE relname LIKE 'mdm%' AND relkind IN ('r', 'i')
                """)

    def load(self) -> Row:
        """Ten writes a second, from the moment that the load holds the queue until it has reopened the index."""
        client, rows, seconds = self.client(), self.take(1800), []
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(timed, self.mdm, "load")
            while not loading.done() and not client.send("GET", "/api/v1/queue")[1]["held"]:
                time.sleep(0.05)
            while not loading.done():
                started = time.perf_counter()
                if client.put(rows[len(seconds) % len(rows)]) == 202:
                    seconds.append(time.perf_counter() - started)
                time.sleep(0.1)
        status = json.loads(self.mdm("status", "--json"))["person"]
        return {"load_seconds": round(loading.result(), 1), "answered_202": spread(seconds), **status}

    def match(self) -> Round:
        client, rows = self.client(), self.take(300)
        paths = [f"{API}/match?system={row['system']}" for row in rows]
        return len(rows), lambda: [
            timed(client.send, "POST", path, values_of(row)) for path, row in zip(paths, rows, strict=True)
        ]

    def writes(self) -> Round:
        def send(first: int) -> list[float]:
            client = self.client()
            return [timed(client.put, row) for row in rows[first::CLIENTS]]

        def send_all() -> list[float]:
            with ThreadPoolExecutor(CLIENTS) as pool:
                return [seconds for part in pool.map(send, range(CLIENTS)) for seconds in part]

        rows = self.take(1280)
        return len(rows), send_all

    def batches(self, size: int = 200, count: int = 2000) -> Round:
        client, rows = self.client(), self.take(count)
        return len(rows), lambda: [timed(client.batches, rows[at : at + size]) for at in range(0, len(rows), size)]

    def large_batches(self) -> Round:
        return self.batches(10_000, 20_000)

    def replay(self) -> Round:
        """The whole command, its start included."""
        rows = self.take(40_000)
        self.mdm("queue", "hold")
        self.client().batches(rows)
        return len(rows), lambda: [timed(self.mdm, "queue", "replay")]

    def search(self) -> Row:
        client, rows = self.client(), pl.read_parquet(self.hub / "kept.parquet").tail(100).to_dicts()
        first = timed(client.send, "POST", f"{API}/search", {"q": "smith"})
        typed = [
            ("last_name",),
            ("first_name", "last_name"),
            ("last_name", "dob"),
            ("phone",),
            ("last_name", "address"),
        ]
        texts = [" ".join(row[name] or "" for name in names).strip() for row in rows for names in typed]
        seconds = [timed(client.send, "POST", f"{API}/search", {"q": text}) for text in texts if text]
        return {"first_seconds": round(first, 1), **spread(seconds)}

    def splink(self) -> Row:
        if not self.options.splink:
            return {}
        pl.read_parquet(self.hub / "kept.parquet").tail(100).write_csv(self.hub / "new.csv")
        script = Path(__file__).with_name("splink_live.py")
        return dict(json.loads(subprocess.check_output([self.options.splink, script, "data", "new.csv"], cwd=self.hub)))

    def check(self) -> Row:
        return {"passed_in_seconds": round(timed(self.mdm, "check"), 1)}


def rates(benches: dict[str, Bench], measure: str) -> Row:
    """The hubs take turns, so that whatever else slows the machine slows both."""
    totals = {name: np.zeros(3) for name in benches}
    requests: dict[str, list[float]] = {name: [] for name in benches}
    for _ in range(1 if measure in ("replay", "large_batches") else ROUNDS):
        for name, bench in benches.items():
            records, send = getattr(bench, measure)()
            cpu, started = bench.cpu_seconds(), time.perf_counter()
            requests[name] += send()
            seconds = time.perf_counter() - started
            bench.settle(0.7)
            totals[name] += records, seconds, bench.cpu_seconds() - cpu
    found: Row = {
        name: {"per_second": round(records / seconds), "cpu_ms": round(float(1000 * cpu / records), 2)}
        | spread(requests[name])
        for name, (records, seconds, cpu) in totals.items()
    }
    if "peer" in totals:
        found["ratio"], found["cpu_ratio"] = (totals["peer"][1:] / totals["ours"][1:]).round(2).tolist()
    return found


@contextmanager
def new_database(server: str, keep: bool) -> Iterator[str]:
    name = f"mdm_live_{uuid4().hex[:8]}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            if not keep:
                connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def run(options: argparse.Namespace, stack: ExitStack) -> Iterator[Row]:
    folder = (options.hubs or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
    benches = {}
    for name, python in {"ours": Path(sys.executable), "peer": options.peer_python}.items():
        if python:
            wanted = options.database and not (folder / name).exists()
            database = stack.enter_context(new_database(options.database, bool(options.hubs))) if wanted else None
            bench = benches[name] = Bench(python.absolute(), folder / name, database, options)
            stack.enter_context(bench.serving())
            if bench.is_new:
                yield {"measure": "load", name: bench.load()}
            bench.settle(2.5)
            bench.client().batches(bench.take(200))
    for bench in benches.values():
        bench.warm()
    for measure in options.only:
        if measure in (*RATES, "large_batches"):
            yield {"measure": measure, **rates(benches, measure)}
        else:
            yield {"measure": measure, **{name: getattr(bench, measure)() for name, bench in benches.items()}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--database", metavar="URL", help="of a superuser")
    parser.add_argument("--peer-python", type=Path, metavar="PYTHON", help="the Python of another installation")
    parser.add_argument("--keep", type=int, default=KEPT, help="rows kept back. Each measure sends its share of them")
    parser.add_argument("--splink", metavar="PYTHON", help="a Python that has Splink")
    parser.add_argument("--hubs", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--only", nargs="+", choices=[*RATES, "large_batches", "search", "splink", "check"], default=RATES
    )
    with ExitStack() as resources:
        for line in run(parser.parse_args(), resources):
            print(json.dumps(line), flush=True)
