"""Loads most of a population, sends the rest to the live index, and prints one line of JSON.

    python benchmarks/live_services.py FILE... --truth TRUTH.csv [--database URL] [--live 0.2] [--check]

The files have a column id, and the truth has id and entity. The services are called in this process, without HTTP.
The database must be empty, and is emptied again afterwards.
"""

import argparse
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
from load import f1, run

from mdm.interfaces.export.tables import export_frames
from mdm.services.hub import Hub
from mdm.services.live.commands import Put
from mdm.services.live.index import LiveIndex
from mdm.services.live.outcomes import Impact

MATCHES, SINGLES, CLIENTS, BATCH = 1000, 2000, 8, 2000


def hold_back(files: list[Path], share: float, folder: Path) -> tuple[list[Path], list[dict[str, str]]]:
    """The files to load, and the other rows in random order."""
    loaded, held = [], []
    for file in files:
        rows = pl.read_csv(file, infer_schema=False).sample(fraction=1, shuffle=True, seed=1)
        cut = round(rows.height * share)
        loaded.append(folder / file.name)
        rows[cut:].write_csv(loaded[-1])
        held.append(rows[:cut].with_columns(_system=pl.lit(file.stem)))
    return loaded, pl.concat(held, how="diagonal").sample(fraction=1, shuffle=True, seed=2).to_dicts()


def as_puts(hub: Hub, rows: list[dict[str, str]]) -> list[Put]:
    entity_type = next(iter(hub.config.entity_types))
    return [
        Put(entity_type=entity_type, actor="benchmark", system=row.pop("_system"), local_id=row["id"], values=row)
        for row in rows
    ]


def time_services(index: LiveIndex, puts: list[Put]) -> dict[str, object]:
    times = []
    for put in puts[:MATCHES]:
        started = time.perf_counter()
        index.match(put.entity_type, put.values, put.system)
        times.append(1000 * (time.perf_counter() - started))
    centiles = statistics.quantiles(times, n=100)
    result: dict[str, object] = {"match_ms": round(centiles[49], 1), "match_99_ms": round(centiles[98], 1)}

    singles, rest, impact = puts[:SINGLES], puts[SINGLES:], Impact()
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        impact.add(clients.map(index.write, singles))
    result["single_writes_per_second"] = round(len(singles) / (time.perf_counter() - started))

    started = time.perf_counter()
    for start in range(0, len(rest), BATCH):
        impact.add(index.apply(rest[start : start + BATCH]))
    result["batch_records_per_second"] = round(len(rest) / (time.perf_counter() - started))
    return result | {"outcomes": impact.outcomes}


def measure(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    files, rows = hold_back(options.files, options.live, folder)
    run("init", folder / "hub", *files, *(["--database", options.database] if options.database else []))
    run("--hub", folder / "hub", "load")
    hub = Hub.open(folder / "hub")
    with LiveIndex(hub) as index:
        result = time_services(index, as_puts(hub, rows))
    if options.truth:
        truth = pl.read_csv(options.truth, infer_schema=False)
        run("match", *options.files, "--out", folder / "whole.csv")
        result["f1"] = f1(pl.concat(export_frames(hub, "xref")), truth)
        result["f1_all_in_bulk"] = f1(pl.read_csv(folder / "whole.csv", infer_schema=False), truth)
    if options.check:
        result["check_seconds"] = run("--hub", hub.folder, "check")[0]
    run("--hub", hub.folder, "reset", "--yes")
    return {"sent_live": len(rows), **result}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--truth", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--live", type=float, default=0.2, help="the share of the records to send live")
    parser.add_argument("--check", action="store_true", help="also run `mdm check`")
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(parser.parse_args(), Path(scratch))))
