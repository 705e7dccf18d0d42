"""Long random sequences of every command, checked against a simple model and by `mdm check`.

    .venv/bin/python benchmarks/sequences.py [--runs 200] [--steps 60] [--seed 1] [--postgres URL] [--shrink]

It runs the tests' state machine on SQLite, or on a PostgreSQL server where it may create databases. It prints how often
each thing happened, as one line of JSON. It exits non-zero on a fault, with the steps that led to it, or if some
command never took effect.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from index_machine import EFFECTS, run_sequences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", help="postgresql://USER:PASSWORD@HOST:PORT")
    parser.add_argument("--shrink", action="store_true", help="look for the shortest sequence with the same fault")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        try:
            run_sequences(
                Path(folder), options.postgres, tally, options.runs, options.steps, options.seed, options.shrink
            )
        finally:
            print(json.dumps(dict(sorted(tally.items()))))
    if lacking := [effect for effect in EFFECTS if not tally[effect]]:
        sys.exit(f"Too little was exercised. These never happened: {', '.join(lacking)}.")


if __name__ == "__main__":
    main()
