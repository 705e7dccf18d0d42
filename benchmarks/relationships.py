"""Times what links add to a load, and the reading of a hierarchy, and prints one line of JSON.

    python benchmarks/relationships.py [--records 1000000] [--database URL]

It loads the demo's companies and contacts twice: without their references, and then with one in every record. All
companies lie below the first. The database must be empty, and is emptied again afterwards.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

import polars as pl
from load import run
from sqlalchemy import func, select, text

from mdm.api import MasterIndex
from mdm.interfaces.export.relationships import relationship_table
from mdm.sample.companies import write_companies
from mdm.store import schema

REFERENCES = {"companies": "parent_company_id", "suppliers": "parent_vendor_no", "contacts": "company_id"}
LOOK_UPS = 100
ROLL_UP = text("SELECT ancestor_euid, count(*) FROM mdm_hierarchy WHERE is_ultimate GROUP BY ancestor_euid")


def write_files(folder: Path, records: int) -> dict[str, list[Path]]:
    linked, _ = write_companies(folder / "linked", records)
    (folder / "plain").mkdir()
    for file in linked:
        rows, column = pl.read_csv(file, infer_schema=False), REFERENCES[file.stem]
        rows.drop(column).write_csv(folder / "plain" / file.name)
        top = pl.when(pl.int_range(pl.len()) > 0).then(pl.lit(rows[0, 0]))
        rows.with_columns(pl.coalesce(column, top)).write_csv(file)
    return {"plain": [folder / "plain" / file.name for file in linked], "linked": linked}


def milliseconds(call: Callable[[str], object], euids: Iterable[str]) -> list[float]:
    """The median and the 95th percentile."""
    times = []
    for euid in euids:
        started = time.perf_counter()
        call(euid)
        times.append(1000 * (time.perf_counter() - started))
    return [round(statistics.median(times), 1), round(statistics.quantiles(times, n=20)[-1], 1)]


def reading(hub: Path) -> dict[str, object]:
    figures: dict[str, object] = {}
    with MasterIndex(hub) as master:
        tables = {}
        for what in ("relationships", "hierarchy", "conflicts"):
            started = time.perf_counter()
            tables[what] = relationship_table(master.hub, what)
            figures[f"export {what}"] = {"rows": tables[what].height, "s": round(time.perf_counter() - started, 1)}
        companies, tree = master["organization"], tables["hierarchy"]
        top, family = tree["ancestor_euid"].value_counts(sort=True).row(0)
        deepest = tree.sort("depth")["euid"].tail(20 * LOOK_UPS).to_list()
        some = Random(1).choices(deepest, k=LOOK_UPS)
        figures |= {
            "descendants": family - 1,
            "levels": tree["depth"].max(),
            "ancestors, ms": milliseconds(companies.hierarchy, some),
            "first page of descendants, ms": milliseconds(companies.hierarchy, [top] * 20),
            "first page of links, ms": milliseconds(companies.relationships, [top] * 20),
        }

        def seconds(call: Callable[[], object]) -> float:
            started = time.perf_counter()
            call()
            return round(time.perf_counter() - started, 2)

        def roll_up() -> None:
            with master.live.database.reading() as connection:
                connection.execute(ROLL_UP).all()

        figures["a roll-up in SQL, with no stored copy, s"] = seconds(roll_up)
        figures["making the stored copy, s"] = seconds(lambda: master.opened.followers.catch_up(hurry=True))
        figures["a roll-up in SQL, s"] = seconds(roll_up)

        def rows_written() -> int:
            with master.live.database.reading() as connection:
                tables = schema.references, schema.record_versions, schema.events
                return sum(connection.scalar(select(func.count()).select_from(table)) or 0 for table in tables)

        other = companies.hierarchy(some[0]).ancestors[0].euid
        before, started = rows_written(), time.perf_counter()
        companies.do("merge", euid=top, other=other)
        figures["merging the top into another parent"] = {
            "ms": round(1000 * (time.perf_counter() - started)),
            "rows of links, versions and events": rows_written() - before,
        }
    return figures


def measure(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    seconds, figures = {}, {}
    for name, files in write_files(folder, options.records).items():
        hub = folder / f"hub-{name}"
        run("init", hub, *files, *(["--database", options.database] if options.database else []))
        seconds[name] = run("--hub", hub, "load")[0]
        try:
            figures = reading(hub) if name == "linked" else {}
        finally:
            run("--hub", hub, "reset", "--yes")
    return {"load, s": seconds, "links add": round(seconds["linked"] / seconds["plain"] - 1, 2), **figures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--database")
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(parser.parse_args(), Path(scratch))))
