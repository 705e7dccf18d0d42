"""The hub that everything.py works on, and its stopwatch."""

import csv
import random
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl
import psycopg
import yaml
from load import MDM
from sqlalchemy import func, make_url, select
from timing_inventory import command_of

from mdm.api import MasterIndex
from mdm.sample.sources import write_sample
from mdm.store import schema

CHANGES = 100
SETTINGS = """
views:
  partner: {where: {system: billing}, local_ids: [billing], sql: true, export: {cron: "0 5 1 1 *"}}
query_sources:
  orders: {path: orders.csv}
queries:
  orders_of:
    sql: SELECT o.* FROM orders o JOIN xref x USING (system, local_id) WHERE x.euid = $euid
    parameters: {euid: euid}
subscribers:
  files: {files: sent, start: now, every: 0s}
  paused: {files: sent, start: now, paused: true}
"""

Row = dict[str, str]


@contextmanager
def new_database(server: str, kept: bool) -> Iterator[list[str]]:
    """The options of `mdm init` for an empty database, which is dropped afterwards unless it is kept."""
    if server == "sqlite":
        yield []
        return
    name = f"timing_{uuid4().hex[:8]}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield ["--database", make_url(server).set(database=name).render_as_string(hide_password=False)]
        finally:
            if not kept:
                connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Rig:
    def __init__(self, folder: Path, records: int) -> None:
        self.folder, self.hub, self.records = folder, folder / "hub", records
        self.files = [folder / "data" / f"{name}.csv" for name in ("clinic", "billing", "lab")]
        self.seconds: dict[tuple[str, str, str], list[float]] = defaultdict(list)
        """By kind, name and variant."""
        self._strangers = self._make_strangers()

    def _make_hub(self, database: list[str]) -> None:
        sample = write_sample(self.folder / "data", self.records)
        self.mdm("init", self.hub, *self.files, *database)
        with (self.hub / "mdm.yaml").open("a") as file:
            file.write(SETTINGS)
        (self.hub / "sent").mkdir()
        ids = [key for key in sample.truth if key.startswith("L")]
        pl.DataFrame({"local_id": ids}).with_columns(system=pl.lit("lab")).write_csv(self.hub / "orders.csv")

    def _make_strangers(self) -> Iterator[Row]:
        while True:  # Any seed will do, but not that of an earlier run on a kept hub.
            with write_sample(self.folder / "strangers", 5000, uuid4().int).files[-1].open(encoding="utf-8") as file:
                rows = [row for row in csv.DictReader(file) if None not in row and all(row.values())]
            yield from {row["id"]: row for row in rows}.values()  # Some are repeated.

    @contextmanager
    def timing(self, kind: str, name: str, variant: str = "") -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[kind, name, variant].append(time.perf_counter() - started)

    def mdm(self, *arguments: object, variant: str = "", typed: str = "") -> str:
        words = list(map(str, arguments))
        with self.timing("command", command_of(words), variant):
            command = [MDM, "--hub", self.hub, *words]
            done = subprocess.run(command, input=typed, capture_output=True, text=True, cwd=self.folder)
            if done.returncode:
                raise RuntimeError(f"mdm {' '.join(words)}: {done.stderr}")
        return done.stdout.strip()

    def stranger(self) -> Row:
        """A row of the system `lab`, of someone who is not in the index."""
        return next(self._strangers) | {"id": uuid4().hex}

    def add_to_source(self) -> None:
        with (self.folder / "data" / "lab.csv").open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(self.stranger().values() for _ in range(min(CHANGES, self.records // 100)))

    @contextmanager
    def edited(self, **sections: dict[str, Any]) -> Iterator[None]:
        """With these sections in the entity type's settings."""
        settings, draft = self.hub / "mdm.yaml", self.hub / "next.yaml"
        config = yaml.safe_load(original := settings.read_text())
        config["entity_types"]["person"] |= sections
        try:
            draft.write_text(yaml.safe_dump(config, sort_keys=False))
            draft.replace(settings)
            yield
        finally:
            draft.write_text(original)
            draft.replace(settings)

    def someone(self) -> Any:
        """A loaded record of the clinic, at random, with its EUID."""
        records = schema.records.c
        query = select(records.system, records.local_id, records.data, schema.entities.c.euid).join(schema.entities)
        query = query.where(records.system == "clinic", records.status == "active").order_by(records.record_id)
        with self.master.live.database.reading() as connection:
            first = connection.scalar(select(func.min(records.record_id)))
        return self.ask(query.where(records.record_id >= first + random.randrange(self.records * 9 // 10)))

    def newest(self, column: Any, *conditions: Any) -> int:
        return self.ask(select(column).where(*conditions).order_by(column.desc()))[0]

    def ask(self, query: Any) -> Any:
        with self.master.live.database.reading() as connection:
            return connection.execute(query.limit(1)).one()

    def dead_letters(self) -> list[int]:
        """The tickets of two deletes that came before their records, and so can be sent again."""
        people, rows = self.master["person"], [self.stranger(), self.stranger()]
        self.master.hold()
        tickets = [people.delete("lab", row["id"]).ticket for row in rows]
        self.master.replay()
        for row in rows:
            people.put("lab", row["id"], row)
        return tickets

    def queue_writes(self) -> None:
        rows = [self.stranger() for _ in range(CHANGES)]
        self.master["person"].batch({"system": "lab", "local_id": row["id"], "values": row} for row in rows)

    @contextmanager
    def opened(self, server: str, kept: bool) -> Iterator[None]:
        self.server, self.kept = server, kept
        with ExitStack() as stack:
            if not self.hub.exists():
                self._make_hub(stack.enter_context(new_database(server, kept)))
            if not kept:
                stack.callback(shutil.rmtree, self.folder)
            self.master = stack.enter_context(MasterIndex(self.hub))
            yield
