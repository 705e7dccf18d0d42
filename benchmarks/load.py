"""Times `mdm load` from files to a loaded index, in a new hub, and prints one line of JSON.

    python benchmarks/load.py FILE... [--truth TRUTH.csv] [--database URL] [--check] [--peer-python PATH]
    python benchmarks/load.py --records 1000000          # made-up data, as in the demo

The truth has the columns id and entity. The database must be empty, and is emptied again afterwards.
With --peer-python, a Python that has Splink, it also times Splink's matching of the same folder from population.py.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from mdm.sample.sources import write_sample

MDM = Path(sys.executable).with_name("mdm")

_PEAK_OF = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
"""A child's peak starts from its parent's, so a small process starts the command."""


def run(*arguments: object) -> tuple[float, float, str]:
    """The command's seconds, its peak memory in GB, and its messages."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", _PEAK_OF, MDM, *map(str, arguments)], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return round(time.perf_counter() - started, 1), round(int(done.stdout) * 1024 / 1e9, 2), done.stderr.decode()


def f1(xref: pl.DataFrame, truth: pl.DataFrame) -> float:
    placed = truth.join(xref, left_on="id", right_on="local_id")

    def pairs(frame: pl.DataFrame, *columns: str) -> int:
        sizes = frame.group_by(columns).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    return round(2 * pairs(placed, "euid", "entity") / (pairs(placed, "euid") + pairs(truth, "entity")), 4)


def measure(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    hub, files = folder / "hub", options.files
    truth = pl.read_csv(options.truth, infer_schema=False) if options.truth else None
    if not files:
        sample = write_sample(folder / "sample", options.records)
        files, truth = sample.files, pl.DataFrame({"id": list(sample.truth), "entity": list(sample.truth.values())})
    run("init", hub, *files, *(["--database", options.database] if options.database else []))
    seconds, memory, messages = run("--hub", hub, "load")
    stages = {stage: float(took) for stage, took in re.findall(r"(?m)^(\w+) .*\(([\d.]+) s\)$", messages)}
    result: dict[str, object] = {"seconds": seconds, "peak_gb": memory, "stages": stages}
    result["working_files_gb"] = round(sum(file.stat().st_size for file in hub.rglob("*.parquet")) / 1e9, 2)
    if options.peer_python:
        peer = [options.peer_python, Path(__file__).with_name("splink_baseline.py"), "population", files[0].parent]
        started = time.perf_counter()
        subprocess.run([*peer, folder / "peer.csv"], check=True, capture_output=True)
        took = time.perf_counter() - started
        result |= {"splink_seconds": round(took, 1), "times_splink": round(seconds / took, 2)}
    result["export_seconds"] = run("--hub", hub, "export", "xref", "--out", folder / "xref.csv")[0]
    if options.check:
        result["check_seconds"] = run("--hub", hub, "check")[0]
    run("--hub", hub, "reset", "--yes")
    xref = pl.read_csv(folder / "xref.csv", infer_schema=False)
    return {"records": xref.height, **result, "f1": None if truth is None else f1(xref, truth)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--truth", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--peer-python", type=Path)
    parser.add_argument("--check", action="store_true", help="also time `mdm check`")
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(parser.parse_args(), Path(scratch))))
