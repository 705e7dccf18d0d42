"""Scores and times the households of a hub that holds population.py's files, and prints one line of JSON.

    python benchmarks/groupings.py HUB REFERENCE_DIR [--records 100000] [--seed 1]

The population is made again, to learn the true home behind each record. Two entities are truly of one household if
their golden addresses came from records of one home, and it is no care home.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import polars as pl
from population import Home, Person, World

from mdm.api import MasterIndex
from mdm.interfaces.export.tables import export_frames

LOOK_UPS = 200


class WorldWithHomes(World):
    def __init__(self, reference: Path, seed: int) -> None:
        super().__init__(reference, seed)
        self.homes: list[Home] = []
        self.care_homes: set[Home] = set()

    def household(self) -> list[Person]:
        members = super().household()
        if len(members) > 20:
            self.care_homes.add(members[0].home)
        return members

    def record(self, person: Person, relative: Person, source: str) -> list[str]:
        self.homes.append(person.home)
        return super().record(person, relative, source)


def true_homes(reference: Path, records: int, seed: int) -> pl.DataFrame:
    world = WorldWithHomes(reference, seed)
    stream = world.records()
    made = [(next(stream)[1], world.homes[-1]) for _ in range(records)]
    world.rng.shuffle(made)
    rows = [(f"{source}/R{n:08}", repr(home), home in world.care_homes) for n, (source, home) in enumerate(made)]
    return pl.DataFrame(rows, ["address_from", "home", "in_care"], orient="row")


def pairs(frame: pl.DataFrame, *columns: str) -> int:
    return frame.group_by(columns).len().select((pl.col("len") * (pl.col("len") - 1) // 2).sum()).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hub", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with MasterIndex(options.hub) as master:
        started = time.perf_counter()
        groups = pl.concat(export_frames(master.hub, "groups", "person")).filter(grouping="household")
        seconds, people, times = time.perf_counter() - started, master["person"], []
        people.prepare_search()
        for euid, group_id, size in groups.sample(LOOK_UPS, seed=1).select("euid", "group_id", "size").rows():
            started = time.perf_counter()
            found = people.groups(euid)[0]
            times.append(1000 * (time.perf_counter() - started))
            assert (found.group_id, len(found.members)) == (group_id, size), euid
        golden = pl.concat(export_frames(master.hub, "golden", "person", origins=True))
    placed = golden.filter(pl.col("zip").is_not_null()).select("euid", "address_from").join(groups, on="euid")
    placed = placed.join(true_homes(options.reference, options.records, options.seed), on="address_from")
    at_home = placed.filter(~pl.col("in_care"))
    right = pairs(at_home, "home", "group_id")
    figures = {
        "entities": len(groups),
        "households of several": groups.filter(pl.col("size") > 1)["group_id"].n_unique(),
        "precision": round(right / pairs(placed, "group_id"), 4),
        "recall": round(right / pairs(at_home, "home"), 4),
        "in care": placed["in_care"].sum(),
        "in care and grouped": placed.filter(pl.col("size") > 1)["in_care"].sum(),
        "all, s": round(seconds, 2),
        "one, median ms": round(statistics.median(times), 1),
        "one, 95th percentile ms": round(statistics.quantiles(times, n=20)[-1], 1),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
