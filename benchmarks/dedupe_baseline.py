"""The peer of benchmarks/teaching.py: `dedupe` chooses fifty pairs, and the truth answers them.

    PYTHON benchmarks/dedupe_baseline.py DATA_DIR/SET [--unique]

PYTHON has the `dedupe` package, and `BTrees<6.2`. The set-up follows its authors' examples: punctuation is removed,
short values are compared as strings, values of several words as text with the column as corpus, and prices as prices.
Two catalogues are joined one to one. A set takes about two minutes, and the run stops at 6 GB of memory.
"""

import argparse
import csv
import random
import re
import resource
from collections import Counter
from pathlib import Path

import dedupe
import numpy as np

ANSWERS, LONG, WORDY, COMMON = 50, 80, 4, 0.1
Row = dict[str, str | float | None]


def cleaned(column: str, text: str) -> str | float | None:
    if column == "price":
        return float(re.sub(r"[^0-9.]", "", text) or 0) or None
    return " ".join(re.sub(r"[/:]", " ", re.sub(r"[-',\"]", "", text)).lower().split()) or None


def read(path: Path) -> dict[str, Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return {row["id"]: {name: cleaned(name, text) for name, text in row.items()} for row in csv.DictReader(file)}


def variables(column: str, rows: list[Row]) -> list[object]:
    values = [str(row[column]) for row in rows if row[column]]
    gaps = len(values) < len(rows)
    if column == "price":
        return [dedupe.variables.Price(column, has_missing=gaps)]
    # As a string, a value that many rows share makes each of some thirty blocking rules list millions of pairs.
    if Counter(values).most_common(1)[0][1] > max(COMMON * len(rows), 200):
        return [dedupe.variables.Exact(column, has_missing=gaps)]
    found = []
    if np.mean([len(value) for value in values]) <= LONG:
        found.append(dedupe.variables.String(column, has_missing=gaps))
    if np.mean([len(value.split()) for value in values]) >= WORDY:
        found.append(dedupe.variables.Text(column, corpus=values, has_missing=gaps))
    return found


def pairs(labels: list[object]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(labels).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unique", action="store_true", help="link two files one to one")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
    random.seed(1)
    np.random.seed(1)
    files = {path.stem: read(path) for path in sorted(options.folder.glob("*.csv"))}
    truth = {name: row["entity"] for name, row in files.pop("truth").items()}
    rows = {name: row for file in files.values() for name, row in file.items()}
    entity_of = {row["id"]: truth[name] for name, row in rows.items()}
    columns = sorted(set.intersection(*map(set, rows.values())) - {"id"})
    fields = [variable for column in columns for variable in variables(column, [*rows.values()])]
    peer = (dedupe.RecordLink if options.unique else dedupe.Dedupe)(fields, num_cores=1)
    peer.prepare_training(*files.values() if options.unique else [rows])
    for _ in range(ANSWERS):
        a, b = pair = peer.uncertain_pairs()[0]
        same = entity_of[a["id"]] == entity_of[b["id"]]
        peer.mark_pairs({"match": [pair] * same, "distinct": [pair] * (not same)})
    peer.train()
    clusters = peer.join(*files.values(), 0) if options.unique else peer.partition(rows, 0.5)
    found = {name: name for name in rows} | {name: members[0] for members, _ in clusters for name in members}
    right = pairs([(found[name], truth[name]) for name in rows])
    claimed, real = pairs([*found.values()]), pairs([*truth.values()])
    print(
        f"{options.folder.name}: F1 {2 * right / (claimed + real):.4f}, precision {right / max(claimed, 1):.4f}, "
        f"recall {right / real:.4f}; {len(peer.training_pairs['match'])} of its answers were matches"
    )


if __name__ == "__main__":
    main()
