"""Times exports, views and federated queries, and prints a line of JSON for each measure.

    python benchmarks/views.py FILE... [--database URL] [--hub DIR] [--only MEASURE...]

The files are those of population.py, and the database must be empty. The views are published before the load. With
--hub, the hub stays, and a later run uses it as it is.
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import polars as pl
from live import spread, timed
from load import MDM, run
from sqlalchemy import event

from mdm.api import MasterIndex
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub
from mdm.store.database import Database

SETTINGS = """
views:
  everyone: {sql: true}
  partner:
    where: {system: billing, dob: {max: 2008-12-31}, sex: {present: true}}
    fields: [first_name, last_name, dob, ssn, city]
    local_ids: [billing]
    sql: true
query_sources:
  orders: {path: orders.csv, types: {amount: decimal, placed: date}}
queries:
  orders_of:
    sql: SELECT o.* FROM orders o JOIN xref x USING (system, local_id) WHERE x.euid = $euid
    parameters: {euid: euid}
"""
BY_STATE = """
    SELECT state, count(DISTINCT euid), sum(amount) FROM orders JOIN xref USING (system, local_id)
    JOIN person USING (euid) GROUP BY state
"""

Row = dict[str, Any]


def make_hub(hub: Path, options: argparse.Namespace) -> Row:
    run("init", hub, *options.files, *(["--database", options.database] if options.database else []))
    with (hub / "mdm.yaml").open("a") as file:
        file.write(SETTINGS)
    ids = (
        pl.read_csv(file, infer_schema=False).select(system=pl.lit(file.stem), local_id="id") for file in options.files
    )
    number = pl.int_range(pl.len())
    orders = pl.concat(ids).with_columns(amount=number % 9973 / 100, placed=(18_000 + number % 2000).cast(pl.Date))
    orders.write_csv(hub / "orders.csv")
    run("--hub", hub, "view", "publish")
    seconds, _, messages = run("--hub", hub, "load")
    return {"measure": "load", "seconds": seconds, "staged": "staging" in messages}


def command(hub: Path, *arguments: object) -> Row:
    seconds, memory, messages = run("--hub", hub, *arguments)
    return {"seconds": seconds, "peak_gb": memory, "said": messages.strip().partition(" to ")[0]}


def exports(hub: Path) -> Iterator[Row]:
    for kind in ("csv", "parquet"):
        yield {"measure": f"export golden {kind}", **command(hub, "export", "golden", "--out", hub / f"out.{kind}")}
    for view, kind in [*(("everyone", kind) for kind in ("csv", "json", "xml", "parquet")), ("partner", "csv")]:
        yield {"measure": f"export {view} {kind}", **command(hub, "view", "export", view, "--out", hub / f"out.{kind}")}


@contextmanager
def serving(hub: Path) -> Iterator[http.client.HTTPConnection]:
    log = hub / "serve.log"
    with log.open("w") as file, subprocess.Popen([MDM, "--hub", hub, "serve", "--port", "0"], stderr=file) as server:
        try:
            while not (found := re.search(r"Serving .*:(\d+)\n", log.read_text())):
                time.sleep(0.1) if server.poll() is None else sys.exit(log.read_text())
            yield http.client.HTTPConnection("127.0.0.1", int(found[1]))
        finally:
            server.terminate()


def over_http(hub: Path) -> Iterator[Row]:
    tokens = {role: create_token(Hub.open(hub), uuid4().hex, role) for role in ("view:partner", "reader")}
    with serving(hub) as connection:

        def get(path: str) -> bytes:
            token = tokens["view:partner" if path.startswith("views/partner") else "reader"]
            connection.request("GET", f"/api/v1/{path}", headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            return response.read() if response.status == 200 else sys.exit(f"{path}: {response.read()!r}")

        people = pl.read_parquet(get("views/partner?format=parquet")).drop_nulls().sample(500, seed=1).to_dicts()
        yield {"measure": "download everyone json", "seconds": round(timed(get, "views/everyone"), 1)}
        yield {
            "measure": "look-up",
            **spread([timed(get, f"views/partner/entities/{person['euid']}") for person in people]),
        }
        pages = [timed(get, f"views/partner/entities?after={person['euid']}") for person in people[:50]]
        yield {"measure": "page of 100", **spread(pages)}
        texts = [quote(f"{person['first_name']} {person['last_name']} {person['dob'][:4]}") for person in people[:200]]
        first, *rest = [timed(get, f"views/partner/search?q={text}") for text in texts]
        yield {"measure": "search", "first_seconds": round(first, 1), **spread(rest)}
        for name, asked in (("saved query", people[:8]), ("saved query, cached", people[:8] * 20)):
            yield {
                "measure": name,
                **spread([timed(get, f"queries/orders_of?euid={question['euid']}") for question in asked]),
            }


def plans(hub: Path) -> Iterator[Row]:
    """How PostgreSQL runs a look-up's own statements, and one through the SQL view."""
    with MasterIndex(hub) as master:
        engine, sent = master.live.database.engine, []
        caller = master.hub.config.access.caller("benchmark", ["view:partner"])
        euid = master.views.page(caller, "partner", "", 1000).entities[-1]["euid"]
        event.listen(engine, "before_cursor_execute", lambda *arguments: sent.append(arguments[2:4]))
        master.views.entity(caller, "partner", euid)
        for name, statements in (
            ("look-up", sent[:]),
            ("SQL view", [(f"SELECT * FROM view_partner WHERE euid = '{euid}'", {})]),
        ):
            with engine.connect() as connection:
                explained = (
                    connection.exec_driver_sql(f"EXPLAIN (ANALYZE, BUFFERS) {sql}", timing)
                    for sql, timing in statements
                    if re.search("euid|mdm_records", sql)
                )
                texts = ["\n".join(result.scalars()) for result in explained]
            scans = sorted({scan for text in texts for scan in re.findall(r"(\w+ Scan (?:using|on) mdm\w+)", text)})
            pages = sum(int(n) for text in texts for n in re.findall(r"\d+", re.findall("Buffers: .*", text)[0]))
            yield {"measure": f"plan of {name}", "pages_read": pages, "scans": scans}


def sql_views(hub: Path) -> Iterator[Row]:
    with Database(Hub.open(hub).database_url) as database, database.reading() as connection:
        for sql in ("SELECT state, count(*) FROM view_everyone GROUP BY 1", "SELECT min(dob) FROM view_everyone"):
            yield {
                "measure": sql,
                "seconds": round(timed(lambda statement: connection.exec_driver_sql(statement).all(), sql), 1),
            }


def queries(hub: Path) -> Iterator[Row]:
    yield {"measure": "query: orders by state", **command(hub, "query", BY_STATE)}
    yield {"measure": "query: one entity", **command(hub, "query", "FROM person WHERE euid = '0000000018'")}


MEASURES = {"exports": exports, "http": over_http, "plans": plans, "sql": sql_views, "queries": queries}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--hub", type=Path)
    parser.add_argument("--only", nargs="*", choices=MEASURES, default=list(MEASURES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.hub or Path(scratch, "hub")).resolve()
        if not (folder / "mdm.yaml").exists():
            print(json.dumps(make_hub(folder, options)), flush=True)
        for measure in options.only:
            if measure != "plans" or Hub.open(folder).database_url.startswith("postgres"):
                for row in MEASURES[measure](folder):
                    print(json.dumps(row), flush=True)
