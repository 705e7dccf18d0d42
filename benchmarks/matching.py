"""Measures `mdm match` with no configuration: accuracy and calibration on each labelled set, and speed beside Splink.

    python benchmarks/matching.py DATA_DIR [SET ...] [--quick] [--mdm PATH] [--keep DIR]

DATA_DIR holds a folder per set, and `reference`, the lists that population.py draws from. Naming sets, or --quick,
leaves out the million and Splink. Splink gets an environment of its own under build/, unless one is named.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from matching_scores import TABLES, Run, accuracy
from matching_sets import HERE, SETS, LabelledSet, read, with_truth, write_population

MILLION = 1_000_000


def timed(*command: object) -> tuple[float, float, str]:
    """The whole process's seconds, peak gigabytes and messages."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as messages:
        _, status, usage = os.wait4(subprocess.Popen(list(map(str, command)), stderr=messages).pid, 0)
        seconds = time.perf_counter() - started
        messages.seek(0)
        if status:
            sys.exit(messages.read())
        return seconds, usage.ru_maxrss * 1024 / 1e9, messages.read()


def matched(mdm: Path, labelled: LabelledSet, scratch: Path, self_check: bool) -> Run:
    folder = scratch / "results" / re.sub(r"\W+", "_", labelled.name)
    folder.mkdir(parents=True, exist_ok=True)
    files = {option: folder / f"{option}.csv" for option in ("out", "explain", "review", "suspects")}
    if not self_check:
        del files["suspects"]
    outputs = (f"--{option}={path}" for option, path in files.items())
    *_, messages = timed(mdm, "match", *labelled.files, *labelled.options, *outputs)
    return Run(labelled, messages, *map(read, files.values()))


def speed_row(mdm: Path, model: str, folder: Path, scratch: Path, peer: Path, runs: int) -> list[object]:
    ours, theirs = [], []
    files = sorted(set(folder.glob("*.csv")) - {folder / "truth.csv"})
    for _ in range(runs):
        ours.append(timed(mdm, "match", *files, "--out", scratch / "out.csv")[:2])
        theirs.append(timed(peer, HERE / "splink_baseline.py", model, folder, scratch / "peer.csv")[:2])
    medians = [[statistics.median(figures) for figures in zip(*side, strict=True)] for side in (ours, theirs)]
    placed = read(folder / "truth.csv").join(read(scratch / "peer.csv"), left_on="id", right_on="local_id")
    costs = (f"{seconds:.2f} s, {memory:.2f} GB" for seconds, memory in medians)
    return [model, *costs, f"{medians[1][0] / medians[0][0]:.1f}", f"{accuracy(placed).f1:.4f}"]


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if lines := [" | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row) for row in rows]:
        print(f"| Set | {' | '.join(headings)} |", "|---" * (len(headings) + 1) + "|", sep="\n")
        print(*(f"| {line} |" for line in lines), "", sep="\n", flush=True)


def peer_python() -> Path:
    folder = HERE.parent / "build" / "peer"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", "splink>=5,<6"], check=True)
    return folder / "bin" / "python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--quick", action="store_true", help="every set but the million, and no Splink")
    parser.add_argument("--mdm", type=Path, default=Path(sys.executable).with_name("mdm"), help="the program to run")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each set's clusters, merges and reviews here")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1, help="of the million")
    parser.add_argument("--peer-python", type=Path)
    options = parser.parse_intermixed_args()
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"no such set: {', '.join(sorted(unknown))}. There are: {', '.join(SETS)}.")
    with tempfile.TemporaryDirectory() as name:
        scratch = options.keep or Path(name)
        scratch.mkdir(parents=True, exist_ok=True)
        million = []
        if not options.quick and not options.sets:
            peer = options.peer_python or peer_python()
            population = write_population(options.data, scratch / "population", MILLION, options.seed)
            # Speed comes first: a child's peak memory starts from its parent's, which scoring raises.
            folders = {"historical50k": options.data / "historical50k", "population": population}
            rows = (speed_row(options.mdm, *timed_set, scratch, peer, options.runs) for timed_set in folders.items())
            print_table(("mdm match", "Splink", "Times faster", "Splink's F1"), rows)
            million.append(with_truth(population))
        sets = [labelled for chosen in options.sets or SETS for labelled in SETS[chosen](options.data, scratch)]
        usage = subprocess.run([options.mdm, "match", "--help"], capture_output=True, text=True, check=True).stdout
        runs = [matched(options.mdm, labelled, scratch, "suspects" in usage) for labelled in (*sets, *million)]
    for rows_of, headings in TABLES:
        print_table(headings, ((run.set.name, *row) for run in runs for row in rows_of(run)))


if __name__ == "__main__":
    main()
