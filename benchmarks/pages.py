"""Times the steward pages over HTTP, and prints a line of JSON for each page.

    python benchmarks/pages.py HUB [--requests N]

The hub is a loaded one of people, such as that of population.py. Each request asks for another entity, case or search.
The run adds a user and some history, and undoes each decision that it times.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import httpx
import numpy as np
from sqlalchemy import func, select

from mdm.admin.reporting.keeper import Keeper
from mdm.api import MasterIndex
from mdm.store import schema
from mdm.web.guard import SESSION, csrf_token
from mdm.web.pages.reports import REPORTS

MDM = Path(sys.executable).with_name("mdm")
SAME_EACH_TIME = (
    "/review", "/review?kind=assumed", "/review?kind=held", "/review?kind=assumed&system={system}&least=90",
    "/review?system={system}&sort=newest", "/review?kind=assumed&show=mine", "/review?kind=assumed&sort=safest",
    "/review?reason=none", "/review/bulk", "/review/approvals", "/search", "/add", "/rejects",
    "/dead-letters", "/", "/sign-in", "/account", "/audit", "/audit?action=put", "/audit?user=nobody",
    "/audit?page=100", "/admin", "/admin/roles", "/admin/tokens", "/admin/systems", "/admin/rules",
    "/reports/activity?step=month", *(f"/reports/{name}" for name in REPORTS),
)  # fmt: skip


@contextmanager
def serving(hub: Path) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("r") as log, Path(log.name).open("w") as file:
        server = subprocess.Popen([MDM, "--hub", hub, "serve", "--port", "0"], stderr=file)
        try:
            while not (found := re.search(r"Serving .* at (\S+)\n", Path(log.name).read_text())):
                time.sleep(0.1) if server.poll() is None else sys.exit(log.read())
            yield found[1]
        finally:
            server.terminate()
            server.wait()


class Steward:
    def __init__(self, address: str, session: str) -> None:
        headers = {"x-csrf-token": csrf_token(session)}
        self._client = httpx.Client(
            base_url=address, cookies={SESSION: session}, headers=headers, follow_redirects=True, timeout=600
        )
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def ask(self, name: str, address: str, form: dict[str, Any] | None = None) -> httpx.Response:
        """A form's time includes the page that it leads to."""
        started = time.perf_counter()
        answer = self._client.get(address) if form is None else self._client.post(address, data=form)
        self.seconds[name].append(time.perf_counter() - started)
        return answer.raise_for_status()

    def look_up(self, record: Any, types: dict[str, str], other: str) -> None:
        values = {kind: record.data.get(name) or "" for kind, name in types.items()}
        given, family = values.get("given_name", ""), values.get("family_name", "")
        searches = {
            "name": f"{given} {family}",
            "mistyped name": f"{given} {family[:2]}{family[3:]}",
            "family name": family,
            "name and birth date": f"{given} {family} {values.get('birth_date', '')}",
            "phone": values.get("phone", ""),
            "local id": record.local_id,
            "EUID": record.euid,
        }
        for name, text in searches.items():
            if text.strip():
                self.ask(f"search by {name}", f"/search?q={quote(text)}")
        fields = "&".join(f"f.{types[kind]}={quote(values[kind])}" for kind in ("family_name", "postcode"))
        self.ask("search by fields", f"/search?{fields}")
        entity, item = f"/entities/person/{record.euid}", quote(f"{record.system}/{record.local_id}")
        page = self.ask("entity", entity).text
        self.ask("audit by person", f"/audit?person={record.euid}")
        self.ask("entity as of a date", f"{entity}?as_of=2999-01-01")
        self.ask("compare", f"/compare?item={record.euid}&item={other}")
        self.ask("edit", f"/records/person/edit?item={item}")
        self.ask("lock", f"{entity}/locks/person_name")
        self.ask("deactivate", f"{entity}/records/deactivate")
        if "Split off" in page:
            self.ask("split", f"{entity}/split?item={item}")
        form = {"system": record.system, "local_id": uuid4().hex, **{f"f.{n}": v or "" for n, v in record.data.items()}}
        if "Split off" in page and record.data.get(types.get("identifier", "")):  # Sure to be warned of, and not added.
            self.ask("add, with a duplicate warning", "/add", form)

    def review(self, kind: str, address: str) -> None:
        case = self.ask(f"{kind}: case", address)
        seen = re.findall(r'name="seen" value="([^"]+)"', case.text)
        following = self.ask(f"{kind}: decision and next case", address, {"verdict": "same", "seen": seen}).text
        offer = {name: unescape(value) for name, value in re.findall(r'name="(token|back)" value="([^"]+)"', following)}
        self.ask("transaction", f"/transactions/person/{offer['token'].rpartition('-')[2]}")
        self.ask(f"{kind}: undo and case", "/undo", offer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hub", type=Path)
    parser.add_argument("--requests", type=int, default=40, help="For each page.")
    options = parser.parse_args()
    rounds = options.requests + 1
    with MasterIndex(options.hub) as master, master.live.database.reading() as connection:
        records, doubts, links = schema.records.c, schema.potential_duplicates.c, schema.assumed_matches.c
        first, last = connection.execute(select(func.min(records.record_id), func.max(records.record_id))).one()
        query = select(records.system, records.local_id, records.data, schema.entities.c.euid).join(schema.entities)
        drawn = random.sample(range(first, last + 1), rounds)
        sample = connection.execute(query.where(records.record_id.in_(drawn), records.status == "active")).all()
        cases = {
            kind: connection.scalars(select(number).where(is_open).order_by(func.random()).limit(rounds)).all()
            for kind, number, is_open in (
                ("duplicate", doubts.duplicate_id, doubts.status == "open"),
                ("assumed", links.match_id, links.status == "active"),
            )
        }
        systems = list(master.hub.config.systems)
        types = {field.type: name for name, field in reversed(master.hub.config.entity_types["person"].fields.items())}
        print(json.dumps(master.status()["person"].model_dump()))
        master.access.accounts.create(user := f"benchmark-{uuid4().hex[:8]}", ["admin"])
        Keeper(master).catch_up()  # Or the dashboard would only say that it is counting.
        session = master.access.accounts.start_session(user)

    with serving(options.hub) as address:
        steward = Steward(address, session)
        for number, record in enumerate(sample):
            steward.look_up(record, types, sample[number - 1].euid)
            for page in SAME_EACH_TIME:
                steward.ask(page, page.format(system=record.system))
            for page in (f"/review?kind={kind}&system={system}" for kind in cases for system in systems):
                steward.ask(page, page)
            steward.ask("/review?kind=assumed&page=N", f"/review?kind=assumed&page={random.randint(2, 400)}")
            steward.ask("assumed: random case", "/review/next?kind=assumed&sort=sample", {})
            for kind, ids in cases.items():
                for case_id in ids[number : number + 1]:
                    steward.review(kind, f"/review/cases/{case_id}?kind={kind}")
            if number == 0:  # It builds the search index and compiles the templates.
                print(json.dumps({"first_round_seconds": round(sum(map(sum, steward.seconds.values())), 1)}))
                steward.seconds.clear()
    for name, seconds in steward.seconds.items():
        median, p95 = (np.percentile(seconds, [50, 95]) * 1000).round(1).tolist()
        print(json.dumps({"page": name, "requests": len(seconds), "median_ms": median, "p95_ms": p95}))


if __name__ == "__main__":
    main()
