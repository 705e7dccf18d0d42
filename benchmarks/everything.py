"""Times every command, flow, route and page, on a hub of each size in each database, and prints one table.

    python benchmarks/everything.py [--sizes N...] [--databases sqlite URL...] [--only KIND...] [--keep FILE]

A URL names a PostgreSQL server, where each hub gets a database of its own. What there is to time is read from the code,
and whatever has no recipe in the timing_*.py files is named below the table. With --keep, the figures are added to
those that earlier runs left in the file, so that hubs can be timed one at a time.
"""

import argparse
import json
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any

import timing_commands as commands
import timing_inventory as inventory
import timing_pages as pages
import timing_routes as routes
from mdm.flows.history import prefect_history
from pages import serving
from timing_rig import Rig, new_database

from mdm.services.reporting.keeper import Keeper

KINDS = ("command", "flow", "route", "page")
NOTABLE = 0.25
"""A first time is shown if it took this many seconds longer than the median."""

Figures = dict[str, dict[str, list[float]]]
"""The seconds, by what was timed and then by hub."""


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.failed = options, 0
        self.figures: Figures = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
        self.known = {f"command|{name}" for name in inventory.commands()} | {f"flow|{own}" for own in inventory.flows()}

    def follow(self, recipes: Iterable[Callable[[Any], None]], argument: object, times: int = 1) -> None:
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

    def time_hub(self, folder: Path, records: int, server: str) -> None:
        size, only = f" {records:,}", self.options.only
        print(hub := ("SQLite" if server == "sqlite" else "PostgreSQL") + size, file=sys.stderr)
        with new_database(server) as database, (rig := Rig(folder, records, database)).opened():
            served = inventory.Routes(rig.hub)
            self.known |= {"|".join(own) for own in served}
            if "command" in only:
                self.follow([commands.without_data] * self.is_new("command|mdm --help|"), rig)
                self.follow([commands.without_database] * self.is_new("command|mdm match|", size), rig)
                self.follow([commands.load, *commands.ON_A_LOADED_HUB], rig)
            if only != ["command"]:
                self.follow([commands.load_flow], rig)
            if "flow" in only:
                self.follow([commands.tuning_flows] * self.is_new("flow|profile|", size), rig)
                self.follow([commands.other_flows], rig)
            if "route" in only or "page" in only:
                self.time_server(rig, served)
        for name, seconds in rig.seconds.items():
            self.figures.setdefault("|".join(name), {})[hub] = seconds
        if self.options.keep:
            self.options.keep.write_text(json.dumps(self.figures))

    def time_server(self, rig: Rig, served: inventory.Routes) -> None:
        Keeper(rig.master).catch_up()  # Or the dashboard would only say that it is counting.
        with serving(rig.hub) as address:
            clients = {routes: routes.Caller(rig, served, address)} if "route" in self.options.only else {}
            clients |= {pages: pages.Visitor(rig, served, address)} if "page" in self.options.only else {}
            for module, client in clients.items():
                self.follow(module.REPEATED, client, self.options.requests)
            for module, client in clients.items():
                self.follow(module.ONCE, client)

    def report(self) -> None:
        hubs = list(dict.fromkeys(hub for own in self.figures.values() for hub in own))
        print("| Kind | Name | Case |", " | ".join(f"{hub} (ms)" for hub in hubs), "|")
        print("|---" * (len(hubs) + 3) + "|")
        slowest = sorted(self.figures.items(), key=lambda own: -max(map(median, own[1].values())))
        for name, seconds in sorted(slowest, key=lambda own: KINDS.index(own[0].partition("|")[0])):
            print("|", " | ".join([*name.split("|"), *(cell(seconds.get(hub)) for hub in hubs)]), "|")
        for name in sorted(self.known - {name.rpartition("|")[0] for name in self.figures}):
            if name.partition("|")[0] in self.options.only:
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
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--requests", type=int, default=3, help="for each route and page")
    parser.add_argument("--keep", type=Path, metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, prefect_history(Path(scratch)) as history:
        run = Run(options)
        history.wait_until_ready()
        for records in options.sizes:
            for server in options.databases:
                with tempfile.TemporaryDirectory() as folder:
                    run.time_hub(Path(folder), records, server)
        run.report()
    sys.exit(f"Recipes that failed: {run.failed}." if run.failed else 0)


if __name__ == "__main__":
    main()
