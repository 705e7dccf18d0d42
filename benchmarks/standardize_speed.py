"""Times the address parser beside usaddress, on the same distinct one-line addresses.

python benchmarks/standardize_speed.py DATA/reference [--peer PYTHON_WITH_USADDRESS]
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from mdm.standardize import ValueStandardizer
from mdm.standardize.kinds import KINDS

TYPES = ("Street", "St", "St.", "Avenue", "Ave", "Road", "Rd", "Drive", "Dr", "Lane", "Court", "Place", "Blvd", "Way")
DIRECTIONS = ("N ", "S ", "E. ", "West ", "North ", "SW ", *[""] * 18)
PEER = """
import sys, time, usaddress
lines = open(sys.argv[1], encoding="utf-8").read().splitlines()
start = time.perf_counter()
for line in lines:
    usaddress.parse(line)
print(time.perf_counter() - start)
"""


def make_addresses(reference: Path, count: int) -> list[str]:
    def table(name: str) -> list[dict[str, str]]:
        with (reference / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    streets, places, rng = table("us_street_names.csv"), table("us_northeast_zips.csv"), random.Random(1)
    addresses: dict[str, None] = {}
    while len(addresses) < count:
        place = rng.choice(places)
        unit = f" {rng.choice(('Apt ', 'Unit ', '#'))}{rng.randint(1, 30)}{rng.choice('AB')}" * (rng.random() < 0.25)
        street = f"{rng.choice(DIRECTIONS)}{rng.choice(streets)['name']} {rng.choice(TYPES)}"
        addresses[f"{rng.randint(1, 20000)} {street}{unit}, {place['city']}, {place['state']} {place['zip']}"] = None
    return list(addresses)


def slowest_hostile(size: int) -> float:
    """The longest that any kind takes over one long repetitive value."""
    slowest = 0.0
    for kind in KINDS:
        standardizer = ValueStandardizer(kind)
        standardizer.one("Zoë &amp; Co")
        for piece in ("a", "1", "a ", "1 ", "a,", "1-", "a.", "(", "&amp;", "é", "a@", "jr md ", "st n "):
            start = time.perf_counter()
            standardizer.one(piece * (size // len(piece)))
            slowest = max(slowest, time.perf_counter() - start)
    return slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--peer", default=sys.executable, help="a Python that has usaddress")
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--peer-count", type=int, default=1_000_000)
    arguments = parser.parse_args()
    addresses = make_addresses(arguments.reference, arguments.count)

    start, cpu = time.perf_counter(), time.process_time()
    parsed = ValueStandardizer("address", "us").many(pl.Series(addresses))
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"bulk: {len(parsed):,} in {seconds:.2f} s ({cpu:.2f} s of CPU), {len(addresses) / seconds:,.0f} a second")

    standardizer, some = ValueStandardizer("address", "us"), addresses[:10_000]
    start = time.perf_counter()
    for address in some:
        standardizer.one(address)
    print(f"one at a time: {(time.perf_counter() - start) / len(some) * 1e6:.0f} microseconds each")

    for size in (10_000, 100_000, 1_000_000):
        print(f"slowest hostile value of {size:,} characters: {slowest_hostile(size) * 1e3:.0f} ms")

    if theirs := addresses[: arguments.peer_count]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "addresses.txt")
            path.write_text("\n".join(theirs), encoding="utf-8")
            rate = len(theirs) / float(subprocess.check_output([arguments.peer, "-c", PEER, path]))
        print(f"usaddress: {rate:,.0f} a second; bulk is {len(addresses) / seconds / rate:.1f} times as fast")


if __name__ == "__main__":
    main()
