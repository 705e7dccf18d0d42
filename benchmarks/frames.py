"""Times matching data frames against matching the same rows from files, and checks that the EUIDs are the same.

python benchmarks/frames.py FOLDER [--runs 3]

FOLDER has a CSV file for each system, as benchmarks/population.py writes them. The frames are typed as their libraries
read them, and reading them is not timed. Each run is four matches, in one process. The best of the runs counts.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.csv

from mdm.api import match
from mdm.pipelines.matching.file_records import read_files
from mdm.pipelines.matching.files import Destinations, match_files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    given = [path for path in sorted(options.folder.glob("*.csv")) if path.name != "truth.csv"]
    readers = {
        "pandas": partial(pd.read_csv, low_memory=False, keep_default_na=False, na_values=[""]),
        "Polars": partial(pl.read_csv, infer_schema_length=None),
        "Arrow": pyarrow.csv.read_csv,
    }
    with tempfile.TemporaryDirectory() as scratch:
        out, files = Path(scratch) / "clusters.csv", [Path(scratch) / path.name for path in given]
        for path, copy in zip(given, files, strict=True):  # So that the files lose the leading zeros that frames do.
            readers["Polars"](path).write_csv(copy)
        ways = {"Files": lambda: match_files(lambda: read_files(files), Destinations(out))}
        for name, read in readers.items():
            frames = {path.stem: read(path) for path in files}
            ways[name] = lambda frames=frames: match(frames).clusters
        times, same = {name: [] for name in ways}, {"Files": True}
        for _ in range(options.runs):
            for name, way in ways.items():
                wall, cpu = time.perf_counter(), time.process_time()
                found = way()
                times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
                if name != "Files":
                    same[name] = pl.Series(found["euid"]).equals(pl.read_csv(out, infer_schema=False)["euid"])
    print("| From | Seconds | CPU seconds | Same EUIDs |\n" + "|---" * 4 + "|")
    for name, taken in times.items():
        wall, cpu = map(min, zip(*taken, strict=True))
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {'Yes' if same[name] else 'No'} |")


if __name__ == "__main__":
    main()
