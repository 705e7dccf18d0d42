"""Measures what answers teach: chosen pairs against random candidates, answered from each set's truth.

python benchmarks/teaching.py DATA_DIR [SET ...]
"""

import argparse
from pathlib import Path

import polars as pl

from mdm.api import MatchResult, match

SETS = ("historical50k", "chicago_sites", "sec_filers", "cora", "abt_buy", "amazon_google")
"""Those whose F1 is under 0.97."""
UNIQUE = ("abt_buy", "amazon_google", "dblp_acm")
ROUNDS, AT_ONCE, RANDOM = 5, 10, 200


def answered(pairs: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    a, b = (pl.col(f"local_id_{side}").replace_strict(truth["id"], truth["entity"]) for side in "ab")
    return pairs.with_columns(decision=pl.when(a == b).then(pl.lit("same")).otherwise(pl.lit("different")))


def random_candidates(result: MatchResult) -> pl.DataFrame:
    """Among the pairs that share a key, which no public call gives."""
    run = result._run
    blocks, order = run.results.match.matcher.blocks, run.results.match.order
    left, right = blocks.pairs(0, len(order))
    pairs = pl.DataFrame({"a": order[left], "b": order[right]}).sample(RANDOM, seed=1)
    return run.sides(pairs["a"], pairs["b"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET")
    options = parser.parse_args()
    print("| Set | No answers | 50 chosen | Error removed | Matches among them | 200 random |\n" + "|---" * 6 + "|")
    for name in options.sets or SETS:
        frames = {
            file.stem: pl.read_csv(file, infer_schema=False) for file in sorted((options.data / name).glob("*.csv"))
        }
        truth = frames.pop("truth")
        taught = untaught = match(frames, unique=name in UNIQUE)
        matches = 0
        for _ in range(ROUNDS):
            answers = answered(taught.questions(AT_ONCE), truth)
            taught, matches = taught.teach(answers), matches + len(answers.filter(decision="same"))
        by_chance = untaught.teach(answered(random_candidates(untaught), truth))
        before, after, random = (result.evaluate(truth).f1 for result in (untaught, taught, by_chance))
        removed = (after - before) / (1 - before) if before < 1 else 0
        print(f"| {name} | {before:.4f} | {after:.4f} | {removed:.0%} | {matches} | {random:.4f} |", flush=True)


if __name__ == "__main__":
    main()
