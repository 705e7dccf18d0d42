"""Times every command, flow, route and page, on a hub of each size in each database, and prints one table.

    python benchmarks/everything.py [--sizes N...] [--databases sqlite URL...] [--only WORD...] [--keep FOLDER]

A URL names a PostgreSQL server, where each hub gets a database of its own. What there is to time is read from the code,
and whatever has no recipe in the timing_*.py files is named below the table. With --keep, the hubs, their databases and
the figures stay for the next run, so that a large hub can be timed in pieces. --only takes kinds, such as `page`, and
recipes, such as `command.changing`.
"""

import argparse
import json
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from statistics import median
from typing import Any

import timing_commands as commands
import timing_flows as flows
import timing_inventory as inventory
import timing_pages as pages
import timing_routes as routes
from mdm.flows.history import prefect_history
from pages import serving
from timing_ageing import age
from timing_links import links
from timing_rig import Rig

from mdm.admin.reporting.keeper import Keeper
from mdm.services.access.audit_search import log_size

KINDS = ("command", "flow", "route", "page")
NOTABLE = 0.25
"""A first time is shown if it took this many seconds longer than the median."""

Recipe = Callable[[Any], None]
Figures = dict[str, dict[str, list[float]]]
"""The seconds, by what was timed and then by hub."""


class Run:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder, self.failed = options, folder, 0
        self.file = folder / "figures.json"
        self.figures: Figures = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.known = {f"command|{name}" for name in inventory.commands()} | {
            f"flow|{flow}" for flow in inventory.flows()
        }

    def chosen(self, kind: str, recipes: Iterable[Recipe]) -> list[Recipe]:
        return [recipe for recipe in recipes if {kind, f"{kind}.{recipe.__name__}"} & set(self.options.only)]

    def follow(self, recipes: Iterable[Recipe], argument: object, times: int = 1) -> None:
        """A recipe that fails stops no other."""
        for recipe in recipes:
            print(f"  {recipe.__module__}.{recipe.__name__}", file=sys.stderr)
            try:
                for _ in range(times):
                    recipe(argument)
            except Exception:
                traceback.print_exc(limit=-4)
                self.failed += 1

    def is_new(self, name: str, size: str = "") -> bool:
        return not any(hub.endswith(size) for hub in self.figures.get(name, ()))

    def time_hub(self, records: int, server: str) -> None:
        kind, size = "SQLite" if server == "sqlite" else "PostgreSQL", f" {records:,}"
        print(hub := kind + size, file=sys.stderr)
        rig = Rig(self.folder / f"{kind.lower()}-{records}", records)
        with rig.opened(server, kept=bool(self.options.keep)):
            served = inventory.Routes(rig.hub)
            self.known |= {"|".join(route) for route in served}
            first = [commands.without_data] * self.is_new("command|mdm --help|")
            first += [commands.without_database] * self.is_new("command|mdm match|", size)
            self.follow(self.chosen("command", first), rig)
            self.follow(self.chosen("flow", [flows.tuning] * self.is_new("flow|profile|", size)), rig)
            if not rig.master.status()["person"].records:
                self.follow(self.chosen("flow", [flows.load]), rig)
                self.follow([commands.load], rig)
            if log_size(rig.master.access.log) < records:
                self.follow([age], rig)
            Keeper(rig.master).catch_up()  # Or the dashboard would only say that it is counting.
            self.time_server(rig, served)
            self.follow(self.chosen("command", [links]), rig)
            self.follow(self.chosen("flow", flows.ON_A_LOADED_HUB), rig)
            self.follow(self.chosen("command", commands.ON_A_LOADED_HUB), rig)
        for name, seconds in rig.seconds.items():
            self.figures.setdefault("|".join(name), {})[hub] = seconds
        self.file.write_text(json.dumps(self.figures))

    def time_server(self, rig: Rig, served: inventory.Routes) -> None:
        sides = [("route", routes, routes.Caller), ("page", pages, pages.Visitor)]
        if sides := [side for side in sides if self.chosen(side[0], (*side[1].REPEATED, *side[1].ONCE))]:
            with serving(rig.hub) as address:
                clients = [(kind, module, make(rig, served, address)) for kind, module, make in sides]
                for kind, module, client in clients:
                    self.follow(self.chosen(kind, module.REPEATED), client, self.options.requests)
                for kind, module, client in clients:
                    self.follow(self.chosen(kind, module.ONCE), client)

    def report(self) -> None:
        hubs = list(dict.fromkeys(hub for figure in self.figures.values() for hub in figure))
        print("| Kind | Name | Case |", " | ".join(f"{hub} (ms)" for hub in hubs), "|")
        print("|---" * (len(hubs) + 3) + "|")
        slowest = sorted(self.figures.items(), key=lambda timing: -max(map(median, timing[1].values())))
        for name, seconds in sorted(slowest, key=lambda timing: KINDS.index(timing[0].partition("|")[0])):
            print("|", " | ".join([*name.split("|"), *(cell(seconds.get(hub)) for hub in hubs)]), "|")
        untimed = self.known - {name.rpartition("|")[0] for name in self.figures}
        for name in sorted(name for name in untimed if name.partition("|")[0] in self.options.only):
            print("Not timed:", name.replace("|", " "))


def cell(seconds: list[float] | None) -> str:
    if not seconds:
        return ""
    usual = median(seconds)
    return f"{1000 * usual:,.0f}" + f" (first {1000 * seconds[0]:,.0f})" * (seconds[0] > usual + NOTABLE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 50_000], help="in records, 1,000 or more")
    parser.add_argument("--databases", nargs="+", default=["sqlite"], help="sqlite, or a PostgreSQL server's URL")
    parser.add_argument("--only", nargs="+", default=KINDS, metavar="WORD")
    parser.add_argument("--requests", type=int, default=3, help="for each route and page")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, prefect_history(Path(scratch), timedelta(days=1)) as history:
        run = Run(options, (options.keep or Path(scratch)).resolve())
        history.wait_until_ready()
        for records in options.sizes:
            for server in options.databases:
                run.time_hub(records, server)
        run.report()
    sys.exit(f"Recipes that failed: {run.failed}." if run.failed else 0)


if __name__ == "__main__":
    main()
