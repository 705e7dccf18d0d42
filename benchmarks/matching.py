"""Measures `mdm match` with no configuration: accuracy on each labelled set, and speed beside Splink.

    python benchmarks/matching.py DATA_DIR [--runs 3] [--seed 1] [--peer-python PATH]

DATA_DIR holds a folder per set, each with one CSV file per system and truth.csv (id, entity), and `reference`, the
lists that population.py draws from. Splink gets an environment of its own under build/, unless one is named.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from mdm.resolve.accuracy import Accuracy

HERE = Path(__file__).resolve().parent
MDM = Path(sys.executable).with_name("mdm")
SETS = ("febrl3", "febrl4", "historical50k", "chicago_sites", "dblp_acm", "abt_buy", "hard_cases")
DUPLICATE_FREE = ("dblp_acm", "abt_buy")


def timed(*command: object) -> tuple[float, float]:
    """The whole process's seconds and peak gigabytes."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as messages:
        _, status, usage = os.wait4(subprocess.Popen(list(map(str, command)), stderr=messages).pid, 0)
        if status:
            messages.seek(0)
            sys.exit(messages.read())
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def sources(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*.csv")) if path.name != "truth.csv"]


def placed(clusters: Path, folder: Path) -> pl.DataFrame:
    truth = pl.read_csv(folder / "truth.csv", infer_schema=False)
    return truth.join(pl.read_csv(clusters, infer_schema=False), left_on="id", right_on="local_id", how="left")


def accuracy(rows: pl.DataFrame) -> Accuracy:
    return Accuracy.of(*(rows[name].rank("dense").cast(pl.Int64).to_numpy() for name in ("euid", "entity")))


def accuracy_row(name: str, folder: Path, scratch: Path) -> str:
    out, review = scratch / "out.csv", scratch / "review.csv"
    timed(MDM, "match", *sources(folder), "--out", out, "--review", review, *["--unique"] * (name in DUPLICATE_FREE))
    rows, cases = placed(out, folder), pl.read_csv(review, infer_schema=False)
    own, parts = accuracy(rows), rows.group_by("euid", "entity").len()
    reviewed = cases.join(parts, left_on="euid_a", right_on="euid").join(
        parts, left_on=["euid_b", "entity"], right_on=["euid", "entity"]
    )
    missed = own.real - own.right
    covered = f"{(reviewed['len'] * reviewed['len_right']).sum() / missed:.0%}" if missed else ""
    figures = (f"{figure:.4f}" for figure in (own.precision, own.recall, own.f1))
    return f"| {name} | {len(rows):,} | {' | '.join(figures)} | {len(cases):,} | {covered} |"


def speed_row(model: str, folder: Path, scratch: Path, peer: Path, runs: int) -> str:
    ours, theirs = [], []
    for _ in range(runs):
        ours.append(timed(MDM, "match", *sources(folder), "--out", scratch / "out.csv"))
        theirs.append(timed(peer, HERE / "splink_baseline.py", model, folder, scratch / "peer.csv"))
    (seconds, memory), (peer_seconds, peer_memory) = (
        map(statistics.median, zip(*own, strict=True)) for own in (ours, theirs)
    )
    return (
        f"| {model} | {seconds:.2f} s, {memory:.2f} GB | {peer_seconds:.2f} s, {peer_memory:.2f} GB "
        f"| {peer_seconds / seconds:.1f} | {accuracy(placed(scratch / 'peer.csv', folder)).f1:.4f} |"
    )


def peer_python() -> Path:
    folder = HERE.parent / "build" / "peer"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", "splink>=5,<6"], check=True)
    return folder / "bin" / "python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peer-python", type=Path)
    options = parser.parse_args()
    peer = options.peer_python or peer_python()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        population = scratch / "population"
        timed(sys.executable, HERE / "population.py", options.data / "reference", population, "--seed", options.seed)
        # Speed comes first: a child's peak memory starts from its parent's, which scoring raises.
        print("| Set | mdm match | Splink | Times faster | Splink's F1 |\n|---|---|---|---|---|")
        print(speed_row("historical50k", options.data / "historical50k", scratch, peer, options.runs), flush=True)
        print(speed_row("population", population, scratch, peer, options.runs), flush=True)
        print("\n| Set | Records | Precision | Recall | F1 | Reviews | Missed pairs in review |\n" + "|---" * 7 + "|")
        for folder in (*(options.data / name for name in SETS), population):
            print(accuracy_row(folder.name, folder, scratch), flush=True)


if __name__ == "__main__":
    main()
