"""The peer of benchmarks/teaching.py: `dedupe` chooses fifty pairs, and the truth answers them.

    PYTHON benchmarks/dedupe_baseline.py DATA_DIR/SET [--unique]

PYTHON has the `dedupe` package, and `BTrees<6.2`. A column is compared as a string, or as text if its values are long.
"""

import argparse
import csv
import random
from collections import Counter
from pathlib import Path

import dedupe
import numpy as np

ANSWERS, LONG = 50, 80


def read(path: Path) -> dict[str, dict[str, str | None]]:
    with path.open(encoding="utf-8", newline="") as file:
        return {row["id"]: {k: v.lower().strip() or None for k, v in row.items()} for row in csv.DictReader(file)}


def pairs(labels: list[object]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(labels).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unique", action="store_true", help="link two files one to one")
    options = parser.parse_args()
    random.seed(1)
    np.random.seed(1)
    files = {path.stem: read(path) for path in sorted(options.folder.glob("*.csv"))}
    truth = {name: row["entity"] for name, row in files.pop("truth").items()}
    rows = {name: row for file in files.values() for name, row in file.items()}
    entity_of = {row["id"]: truth[name] for name, row in rows.items()}
    fields = []
    for column in sorted(set.intersection(*map(set, rows.values())) - {"id"}):
        lengths = [len(row[column] or "") for row in rows.values()]
        kind = dedupe.variables.Text if np.mean(lengths) > LONG else dedupe.variables.String
        fields.append(kind(column, has_missing=not all(lengths)))
    peer = (dedupe.RecordLink if options.unique else dedupe.Dedupe)(fields, num_cores=1)
    peer.prepare_training(*files.values() if options.unique else [rows])
    for _ in range(ANSWERS):
        a, b = pair = peer.uncertain_pairs()[0]
        same = entity_of[a["id"]] == entity_of[b["id"]]
        peer.mark_pairs({"match": [pair] * same, "distinct": [pair] * (not same)})
    peer.train()
    clusters = peer.join(*files.values(), 0.5) if options.unique else peer.partition(rows, 0.5)
    found = {name: name for name in rows} | {name: members[0] for members, _ in clusters for name in members}
    right = pairs([(found[name], truth[name]) for name in rows])
    print(f"{options.folder.name}: F1 {2 * right / (pairs([*found.values()]) + pairs([*truth.values()])):.4f}")


if __name__ == "__main__":
    main()
