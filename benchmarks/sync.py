"""Times `mdm sync`, and prints a line of JSON for each measure.

    python benchmarks/sync.py changes FILE... [--changes 10000] [--database URL] [--hub DIR]
    python benchmarks/sync.py small FILE... --against OTHER/.venv/bin/mdm [--records N] [--database SERVER]
    python benchmarks/sync.py join FILE... [--new 1000000] [--truth TRUTH.csv] [--database URL] [--check]

The files are those of population.py, and the database must be empty. `changes` loads them, then twice rewrites them
all with 40% updates, 40% new rows and 20% deletes, and syncs them as full snapshots. `join` loads all but `--new`
random rows, and syncs those as a new system. The seconds are from the start of the first run to the end of the last.

`small` loads a hub for each of two `mdm` commands, and times each in turn from its start: a sync of ten rows that have
just been added to a source, with a Prefect server running and with none. Its --database is a PostgreSQL server, where
each hub gets a database for the while. After the two loads it takes about a minute.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from statistics import median

import polars as pl
import yaml
from load import MDM, f1, run
from mdm.flows.history import prefect_history
from scale import set_operations
from timing_rig import new_database

from mdm.interfaces.export.tables import export_frames
from mdm.pipelines.sync.runs import list_runs
from mdm.services.hub import Hub

COUNTS = ("read", "added", "matched", "updated", "held", "deleted", "merges", "potential_duplicates")


def write_files(rows: pl.DataFrame, hub: Path) -> list[Path]:
    (hub / "data").mkdir(parents=True, exist_ok=True)
    for (system,), system_rows in rows.sort("id").group_by("system"):
        system_rows.drop("system").write_csv(hub / "data" / f"{system}.csv")
    return sorted((hub / "data").iterdir())


def load(rows: pl.DataFrame, hub: Path, options: argparse.Namespace) -> float:
    database = ["--database", options.database] if options.database else []
    run("init", hub, *write_files(rows, hub), "--entity", "person", *database)
    if options.memory:
        set_operations(hub, memory=options.memory)
    return run("--hub", hub, "load")[0]


def sync(hub: Path, *sources: str) -> dict[str, object]:
    started = datetime.now().astimezone()
    command, memory, _ = run("--hub", hub, "sync", *sources)
    runs = [past_run for past_run in list_runs(Hub.open(hub)) if past_run.started_at > started]
    seconds = round((runs[0].ended_at - runs[-1].started_at).total_seconds(), 1)
    counts = {name: sum(getattr(run.counts, name) for run in runs) for name in COUNTS}
    return {"seconds": seconds, "command_seconds": command, "peak_gb": memory, **counts}


def changes(rows: pl.DataFrame, hub: Path, options: argparse.Namespace) -> None:
    fifth = options.changes // 5
    spare, rows = rows[: 4 * fifth], rows[4 * fifth :]
    load(rows, hub, options)
    config = yaml.safe_load((hub / "mdm.yaml").read_text())
    for source in config["sources"].values():
        source["sync"] = "snapshot"
    (hub / "mdm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    for arrivals in spare.iter_slices(2 * fifth):
        moved, rest = rows[fifth : 3 * fifth], rows[3 * fifth :]
        moved = moved.with_columns(rest["address", "city", "state", "zip", "phone"].tail(moved.height).reverse())
        rows = pl.concat([moved, arrivals, rest]).reverse()
        write_files(rows, hub)
        time.sleep(1)  # A sync watches a file that is younger, in case it is still being written.
        print(json.dumps({"measure": "changes", **sync(hub)}), flush=True)
    print(json.dumps({"measure": "no changes", **sync(hub)}), flush=True)


def join(rows: pl.DataFrame, hub: Path, options: argparse.Namespace) -> None:
    count = options.new or rows.height // 2
    load_seconds = load(rows[count:], hub, options)
    before = pl.concat(export_frames(Hub.open(hub), "xref"))
    write_files(rows[:count].with_columns(system=pl.lit("new")), hub)
    config = yaml.safe_load((hub / "mdm.yaml").read_text())
    config["systems"]["new"] = {}
    config["sources"]["new"] = next(iter(config["sources"].values())) | {"system": "new", "path": "data/new.csv"}
    (hub / "mdm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    result = {"measure": "join", "index": before.height, "load_seconds": load_seconds, **sync(hub, "new")}
    after = pl.concat(export_frames(Hub.open(hub), "xref"))
    result["euids_changed"] = before.join(after, on=before.columns, how="anti").height
    if options.truth:
        result["f1"] = f1(after, pl.read_csv(options.truth, infer_schema=False))
    print(json.dumps(result), flush=True)


def small(rows: pl.DataFrame, folder: Path, options: argparse.Namespace) -> None:
    spare, rows = rows[:1000].drop("system").iter_slices(10), rows[1000:].sort("id")[: options.records]
    commands = {"this": MDM, "other": options.against}
    quiet = {"check": True, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def compare(prefect: str) -> None:
        seconds = defaultdict(list)
        for added in islice(spare, options.rounds + 1):
            for name, command in commands.items():
                with (file := max((folder / name / "data").iterdir())).open("a") as source:
                    added.write_csv(source, include_header=False)
                started = time.perf_counter()
                subprocess.run([command, "--hub", folder / name, "sync", file.stem], **quiet)
                seconds[name].append(time.perf_counter() - started)
        if (count := list_runs(Hub.open(folder / "this"), limit=1)[0].counts.added) != 10:
            sys.exit(f"The last sync added {count} rows.")
        medians = {name: round(median(times[1:]), 2) for name, times in seconds.items()}
        ratio = round(medians["other"] / medians["this"], 2)
        print(json.dumps({"measure": "small", "records": rows.height, "prefect": prefect, **medians, "ratio": ratio}))

    with ExitStack() as stack:
        folder.mkdir(parents=True)
        with prefect_history(folder, timedelta(days=1)) as history:
            history.wait_until_ready()
            for name, command in commands.items():
                database = stack.enter_context(new_database(options.database or "sqlite", kept=False))
                files = write_files(rows, folder / name)
                subprocess.run([command, "init", folder / name, *files, "--entity", "person", *database], **quiet)
                subprocess.run([command, "--hub", folder / name, "load"], **quiet)
            compare("running")
        compare("none")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["changes", "small", "join"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--changes", type=int, default=10_000)
    parser.add_argument("--new", type=int, help="default: half of the rows")
    parser.add_argument("--against", type=Path, help="the `mdm` command of another version")
    parser.add_argument("--records", type=int, help="default: all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--truth", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--memory", metavar="SIZE", help="operations.memory, for `changes` and `join`")
    parser.add_argument("--hub", type=Path, help="a new folder for the hub, which then stays")
    parser.add_argument("--check", action="store_true", help="run `mdm check` afterwards")
    arguments = parser.parse_args()
    frames = [pl.read_csv(file, infer_schema=False).with_columns(system=pl.lit(file.stem)) for file in arguments.files]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.hub or Path(scratch, "hub")).resolve()
        measure = {"changes": changes, "small": small, "join": join}[arguments.measure]
        measure(pl.concat(frames).sample(fraction=1, shuffle=True, seed=1), folder, arguments)
        if arguments.check:
            run("--hub", folder, "check")
