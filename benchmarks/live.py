"""Times the live index over HTTP, and prints a line of JSON for each measure.

    python benchmarks/live.py FILE... [--database URL] [--splink PYTHON] [--hub DIR] [--only MEASURE...]

The files are those of population.py. Some rows are kept back, the rest are loaded while a writer sends, and the kept
rows then arrive live. The database must be empty. With --hub, the hub stays, and a later run goes on from it.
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
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

MDM = Path(sys.executable).with_name("mdm")
API = "/api/v1/person"
CLIENTS = 8
KEPT = 75_000

Row = dict[str, Any]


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

    def batches(self, rows: list[Row], size: int = 10_000) -> None:
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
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
    def __init__(self, hub: Path, options: argparse.Namespace) -> None:
        self.hub, self.options, self.port = hub, options, 0
        if not (hub / "mdm.yaml").exists():
            self._make_hub()
        self.token = self.mdm("token", "create", f"benchmark-{uuid4().hex[:8]}", "--role", "admin").strip()

    def mdm(self, *arguments: object) -> str:
        done = subprocess.run([MDM, "--hub", self.hub, *map(str, arguments)], capture_output=True, text=True)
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

    def _make_hub(self) -> None:
        files = self.options.files
        frames = [pl.read_csv(file, infer_schema=False).with_columns(system=pl.lit(file.stem)) for file in files]
        rows = pl.concat(frames).sample(fraction=1, shuffle=True, seed=1)
        (self.hub / "data").mkdir(parents=True)
        rows[: self.options.keep].write_parquet(self.hub / "kept.parquet")
        for (system,), system_rows in rows[self.options.keep :].sort("id").group_by("system"):
            system_rows.drop("system").write_csv(self.hub / "data" / f"{system}.csv")
        database = ["--database", self.options.database] if self.options.database else []
        self.mdm("init", self.hub, *sorted((self.hub / "data").iterdir()), "--entity", "person", *database)

    @contextmanager
    def serving(self) -> Iterator[None]:
        command, log = [MDM, "--hub", self.hub, "serve", "--port", "0"], self.hub / "serve.log"
        with log.open("w") as file, subprocess.Popen(command, stderr=file) as server:
            try:
                while not (found := re.search(r"Serving .*:(\d+)\n", log.read_text())):
                    time.sleep(0.1) if server.poll() is None else sys.exit(log.read_text())
                self.port = int(found[1])
                self.client().send("GET", "/healthz")
                yield
            finally:
                server.terminate()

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

    def match(self) -> Row:
        client, rows = self.client(), pl.read_parquet(self.hub / "kept.parquet").tail(1020).to_dicts()
        seconds = [timed(client.send, "POST", f"{API}/match?system={row['system']}", values_of(row)) for row in rows]
        return spread(seconds[20:])

    def writes(self) -> Row:
        def send(rows: list[Row]) -> list[float]:
            client = self.client()
            return [timed(client.put, row) for row in rows]

        rows, started = self.take(4000), time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            seconds = [row for part in pool.map(send, (rows[n::CLIENTS] for n in range(CLIENTS))) for row in part]
        return {"per_second": round(len(rows) / (time.perf_counter() - started)), **spread(seconds)}

    def batch(self) -> Row:
        sent = {size: self.take(count) for size, count in ((10_000, 20_000), (2000, 6000), (200, 2000))}
        rates = {size: len(rows) / timed(self.client().batches, rows, size) for size, rows in sent.items()}
        return {f"per_second_by_{size}": round(rate) for size, rate in rates.items()}

    def replay(self) -> Row:
        """The whole command, its start included."""
        rows = self.take(40_000)
        self.mdm("queue", "hold")
        self.client().batches(rows)
        return {"records": len(rows), "per_second": round(len(rows) / timed(self.mdm, "queue", "replay"))}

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


if __name__ == "__main__":
    measures = ["load", "match", "writes", "batch", "replay", "search", "splink"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--keep", type=int, default=KEPT, help="rows kept back from the load")
    parser.add_argument("--splink", metavar="PYTHON", help="a Python that has Splink")
    parser.add_argument("--hub", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*measures, "check"], default=measures)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench((options.hub or Path(scratch, "hub")).resolve(), options)
        with bench.serving():
            for name in options.only:
                print(json.dumps({"measure": name, **getattr(bench, name)()}), flush=True)
