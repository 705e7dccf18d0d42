"""Times delivery by `mdm serve` to a webhook that checks each signature, and prints one line of JSON.

    python benchmarks/delivery.py HUB FILE [--changes 20000] [--snapshot-seconds 20]

HUB is loaded, and FILE is one of its sources, with a column id. The benchmark changes its records and adds a
subscriber to its mdm.yaml, so use a hub that can be thrown away.
"""

import argparse
import json
import random
import secrets
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import polars as pl
import psutil
import yaml
from standardwebhooks import Webhook

from mdm.api import MasterIndex
from mdm.interfaces.subscribers.controls import send_snapshot
from mdm.interfaces.subscribers.status import read_standings
from mdm.services.access.guard import operator

SECRET, SINGLES, BATCH = f"whsec_{secrets.token_hex(16)}", 60, 2000


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    arrivals: list[tuple[float, int, dict[str, Any]]] = []  # noqa: RUF012
    """Of each batch: when it came, its size and its last message."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        events = Webhook(SECRET).verify(body, dict(self.headers))["events"]
        self.arrivals.append((time.time(), len(events), events[-1]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def wait_until(condition: Callable[[], object], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)


def rate() -> tuple[int, float]:
    """The messages after the first batch, and the seconds that they took."""
    arrivals = Receiver.arrivals[:]
    Receiver.arrivals.clear()
    return sum(size for _, size, _ in arrivals[1:]), arrivals[-1][0] - arrivals[0][0]


def changes(file: Path, count: int) -> list[dict[str, Any]]:
    """Half update a record, from all over the index, and half add a second one like it."""
    rows = pl.read_csv(file, infer_schema=False).sample(count, shuffle=True, seed=1).to_dicts()
    mark, column = secrets.token_hex(3), next(name for name in rows[0] if "mail" in name.lower())
    for number, row in enumerate(rows):
        row |= {column: f"{mark}{number}@example.org"} | ({"id": f"{mark}-{number}"} if number % 2 else {})
    return [{"system": file.stem, "local_id": row["id"], "values": row} for row in rows]


def measure(options: argparse.Namespace, master: MasterIndex, port: int) -> dict[str, object]:
    config = yaml.safe_load((options.hub / "mdm.yaml").read_text())
    name, index = f"bench-{secrets.token_hex(3)}", master[next(iter(config["entity_types"]))]

    def subscribe(**settings: object) -> None:
        webhook = {"url": f"http://127.0.0.1:{port}", "secret": SECRET}
        config["subscribers"] = {name: {"webhook": webhook, "start": "now", **settings}}
        (options.hub / "next.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        (options.hub / "next.yaml").replace(options.hub / "mdm.yaml")

    def waiting() -> int:
        return read_standings(master.opened)[0].waiting_events

    subscribe()
    writes = changes(options.file, options.changes + SINGLES)
    command = [Path(sys.executable).with_name("mdm"), "--hub", options.hub, "serve", "--port", "0"]
    with subprocess.Popen(command) as server:
        try:
            wait_until(lambda: read_standings(master.opened)[0].state == "current")
            wait_until(lambda: psutil.cpu_percent(1) < 20)  # The search index is built first.
            delays = []
            for write in writes[:SINGLES]:
                time.sleep(random.uniform(0.05, 0.25))
                index.batch([write])
                wait_until(lambda: not waiting())
                delays += [at - datetime.fromisoformat(last["time"]).timestamp() for at, _, last in Receiver.arrivals]
                Receiver.arrivals.clear()
            result: dict[str, object] = {"delay_median_ms": round(1000 * statistics.median(delays))}
            result |= {"delay_worst_ms": round(1000 * max(delays)), "delays": len(delays)}

            subscribe(paused=True)
            time.sleep(2)
            for start in range(SINGLES, len(writes), BATCH):
                index.batch(writes[start : start + BATCH])
            wait_until(lambda: psutil.Process(server.pid).cpu_percent(1) < 20)  # It copies them to the audit log.
            result["feed_events"] = waiting()
            subscribe()
            wait_until(lambda: not waiting())
            messages, seconds = rate()
            result |= {"messages": messages, "messages_per_second": round(messages / seconds)}

            send_snapshot(master.opened, operator(), name)
            wait_until(
                lambda: Receiver.arrivals and Receiver.arrivals[-1][2]["type"] == "snapshot_end",
                options.snapshot_seconds,
            )
            messages, seconds = rate()
            return result | {"snapshot_entities": messages, "snapshot_per_second": round(messages / seconds)}
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hub", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--changes", type=int, default=20_000)
    parser.add_argument("--snapshot-seconds", type=float, default=20, help="how long to time the snapshot, at most")
    arguments = parser.parse_args()
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver, MasterIndex(arguments.hub) as opened:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        print(json.dumps(measure(arguments, opened, receiver.server_port)))
