"""Loads most of a population, sends the rest as HL7 messages over 1 and then 8 connections, and prints a line of JSON.

    python benchmarks/hl7_feed.py FILE... [--database URL] [--messages 5000]

The files are those of population.py. Each message is a new record, and waits for its ACK. The database must be empty.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
from hl7.client import MLLPClient
from load import run

from mdm.connectors.hl7.message import escaped
from mdm.interfaces.fhir.layout import PatientLayout
from mdm.interfaces.fhir.to_patient import demographics, identifiers
from mdm.interfaces.hl7.replies import encoded
from mdm.interfaces.hl7.to_pid import pid_of
from mdm.services.hub import Hub
from mdm.services.live.index import LiveIndex

WARM_UP, CONNECTIONS = 100, (1, 8)


def hold_back(files: list[Path], count: int, folder: Path) -> tuple[list[Path], list[dict[str, str]]]:
    loaded, held = [folder / file.name for file in files], []
    for file, copy in zip(files, loaded, strict=True):
        rows = pl.read_csv(file, infer_schema=False).sample(fraction=1, shuffle=True, seed=1)
        cut = -(-count // len(files))
        rows[cut:].write_csv(copy)
        held.append(rows[:cut].with_columns(_system=pl.lit(file.stem)))
    return loaded, pl.concat(held, how="diagonal").sample(fraction=1, shuffle=True, seed=2).to_dicts()


def as_messages(hub: Hub, rows: list[dict[str, str]]) -> list[bytes]:
    with LiveIndex(hub) as index:
        rules = index.rules("person")
    layout, messages = PatientLayout(hub.config, rules), []
    for row in rows:
        values = rules.read(row, system := row.pop("_system")).record
        ssn = next((found["value"] for found in identifiers(layout, values) if "ssn" in found["system"]), None)
        pid = pid_of(1, [f"{escaped(row['id'])}^^^{system}^MR"], demographics(layout, values, []), ssn)
        messages.append(encoded("ADT^A04^ADT_A01", {}, ["EVN|A04", pid, "PV1||O"]))
    return messages


def rate(port: int, messages: list[bytes], connections: int) -> dict[str, int]:
    def feed(share: list[bytes]) -> int:
        with MLLPClient("127.0.0.1", port) as client:
            return sum(b"MSA|AA|" in client.send_message(message) for message in share)

    started = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        accepted = sum(pool.map(feed, [messages[first::connections] for first in range(connections)]))
    return {"per_second": round(len(messages) / (time.perf_counter() - started)), "refused": len(messages) - accepted}


def measure(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    files, rows = hold_back(options.files, WARM_UP + len(CONNECTIONS) * options.messages, folder)
    run("init", folder / "hub", *files, *(["--database", options.database] if options.database else []))
    run("--hub", folder / "hub", "load")
    messages, log = as_messages(Hub.open(folder / "hub"), rows), folder / "serve.log"
    command = [
        Path(sys.executable).with_name("mdm"),
        "--hub",
        folder / "hub",
        "serve",
        "--port",
        "0",
        "--mllp-port",
        "0",
    ]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not (found := re.search(r"MLLP at \S+:(\d+)", log.read_text())):
                if server.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.2)
            rate(port := int(found[1]), messages[:WARM_UP], 1)
            time.sleep(options.settle)
            return {
                f"connections_{count}": rate(port, messages[WARM_UP + number :: len(CONNECTIONS)], count)
                for number, count in enumerate(CONNECTIONS)
            }
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--messages", type=int, default=5000, help="For each number of connections.")
    parser.add_argument("--settle", type=float, default=30, help="Seconds for the server to build its search index.")
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(parser.parse_args(), Path(scratch))))
