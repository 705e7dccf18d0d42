"""Replays a long held queue, and prints its time and peak memory as one line of JSON.

    python benchmarks/held_queue.py FOLDER [--memory 1GB] [--database URL]

A FOLDER is one that population.py wrote. Half of its rows are loaded. The queue then takes a write for every row, in
random order: the others as new records, and the loaded ones with a phone number lost.
"""

import argparse
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from scale import measured, set_operations, sources

LOADED = 0.5


def fill(folder: Path, hub: Path, database: str | None) -> int:
    import polars as pl

    from mdm.api import MasterIndex

    frames = [pl.read_csv(file, infer_schema=False).with_columns(system=pl.lit(file.stem)) for file in sources(folder)]
    rows = pl.concat(frames).sample(fraction=1, shuffle=True, seed=1)
    cut = round(rows.height * LOADED)
    (hub / "data").mkdir(parents=True)
    for (system,), loaded in rows[:cut].sort("id").group_by("system"):
        loaded.drop("system").write_csv(hub / "data" / f"{system}.csv")
    measured("init", hub, *sources(hub / "data"), "--entity", "person", *(["--database", database] if database else []))
    measured("--hub", hub, "load")
    writes = pl.concat([rows[:cut].with_columns(phone=pl.lit(None, pl.String)), rows[cut:]]).sample(
        fraction=1, shuffle=True, seed=2
    )
    with MasterIndex(hub) as index:
        index.hold()
        for part in writes.iter_slices(10_000):
            changes = ({"system": row.pop("system"), "local_id": row["id"], "values": row} for row in part.to_dicts())
            index["person"].batch(changes)
    return writes.height


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--database", metavar="URL", help="of an empty one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as apart:  # A child's peak starts from its parent's.
            count = apart.submit(fill, options.folder, hub := Path(scratch, "hub"), options.database).result()
        set_operations(hub, memory=options.memory)
        print(json.dumps({"writes": count, "memory": options.memory, **measured("--hub", hub, "queue", "replay")}))
