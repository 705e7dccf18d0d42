"""Times reading, profiling and cleansing: `python benchmarks/intake.py FILE...`.

Each step runs in a process of its own, so that its CPU time and peak memory are its alone.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from mdm.quality.live import RecordCleanser
from mdm.services.hub import Hub
from mdm.standardize import Conventions, Standardizer

_LIVE_RECORDS = 5_000
_IMPORTS = "import sys, polars; from pydantic import BaseModel"
_READ = f"{_IMPORTS}; from mdm.pipelines.matching.file_records import read_files; read_files(sys.argv[1:])"
_PARSE = f"{_IMPORTS}; [polars.read_csv(file, infer_schema=False) for file in sys.argv[1:]]"
_EXTRACT = (
    "import sys; from mdm.pipelines.intake.extract import extract; from mdm.services.hub import Hub; "
    "hub = Hub.open(sys.argv[1]); [extract(hub, name, hub.work) for name in hub.config.sources]"
)


def measure(label: str, *command: str | Path) -> None:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{label:<28} {wall:6.2f} s wall {cpu:6.2f} s CPU {usage.ru_maxrss / 1024:6.0f} MB")


def measure_live(hub: Hub, file: Path) -> None:
    cleanser = RecordCleanser(hub.config, file.stem, Standardizer(hub.config, Conventions()))
    with file.open(encoding="utf-8", newline="") as stream:
        rows = list(islice(csv.DictReader(stream), _LIVE_RECORDS))
    cleanser.cleanse(rows[0])
    started = time.perf_counter()
    for row in rows:
        cleanser.cleanse(row)
    print(f"{'one live record':<28} {(time.perf_counter() - started) / len(rows) * 1e6:6.0f} µs")


def main(files: list[str]) -> None:
    python, mdm = sys.executable, Path(sys.executable).with_name("mdm")
    measure("importing Polars, pydantic", python, "-c", _IMPORTS)
    measure("polars.read_csv", python, "-c", _PARSE, *files)
    measure("read_files", python, "-c", _READ, *files)
    with tempfile.TemporaryDirectory() as folder:
        measure("mdm init", mdm, "init", folder, *files)
        measure("extract", python, "-c", _EXTRACT, folder)
        measure("mdm profile", mdm, "--hub", folder, "profile")
        measure("mdm cleanse", mdm, "--hub", folder, "cleanse")
        measure_live(Hub.open(folder), Path(files[0]))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
